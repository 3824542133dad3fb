//! The insides of JSON strings.

use std::sync::LazyLock;

use memchr::memmem::Finder;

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

/// What a backslash starts.
pub enum Escape {
    /// Holds its length in bytes; a surrogate pair is one escape.
    Valid(usize),
    /// Half of a pair, which `JSON.stringify` writes and other parsers refuse.
    LoneSurrogate,
    Invalid,
}

pub const UNIT_ESCAPE_BYTES: usize = r"\u0000".len();

/// Judges the escape at the start of `bytes`.
pub fn escape(bytes: &[u8]) -> Escape {
    if matches!(bytes.get(1), Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')) {
        return Escape::Valid(2);
    }
    match code_unit(bytes) {
        Some(0xD800..=0xDBFF) if matches!(code_unit(&bytes[UNIT_ESCAPE_BYTES..]), Some(0xDC00..=0xDFFF)) => {
            Escape::Valid(2 * UNIT_ESCAPE_BYTES)
        }
        Some(0xD800..=0xDFFF) => Escape::LoneSurrogate,
        Some(_) => Escape::Valid(UNIT_ESCAPE_BYTES),
        None => Escape::Invalid,
    }
}

fn code_unit(bytes: &[u8]) -> Option<u32> {
    let digits = bytes.strip_prefix(br"\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
}

/// Whether valid JSON text has a lone surrogate escape.
pub fn has_lone_surrogate(json: &[u8]) -> bool {
    static UNIT_ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(br"\u"));
    let mut at = 0;
    while let Some(found) = UNIT_ESCAPE.find(&json[at..]) {
        let backslashes_before = json[at..at + found].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += found;
        at += match escape(&json[at..]) {
            Escape::LoneSurrogate if backslashes_before % 2 == 0 => return true,
            Escape::Valid(len) if backslashes_before % 2 == 0 => len,
            _ => 2,
        };
    }
    false
}
