//! JSON strings, escaped as `JSON.stringify` escapes them.

/// How many bytes come before the first quote, backslash or control byte.
#[inline]
pub fn plain_run(bytes: &[u8]) -> usize {
    // Eight bytes at a time: most runs are too short to repay a call to memchr.
    const ONES: u64 = u64::MAX / 0xFF;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Flipping this bit moves the quote right next to the control bytes.
        let quote_or_control = below(word ^ (ONES * 0x02), 0x21);
        let found = (quote_or_control | below(word ^ (ONES * u64::from(b'\\')), 1)) & (ONES * 0x80);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

#[inline]
pub fn string(text: &str, out: &mut Vec<u8>) {
    json_escape_simd::escape_into(text, out);
}
