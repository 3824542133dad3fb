//! JSON strings, escaped as `JSON.stringify` escapes them.

use std::borrow::Cow;

use wide::u8x16;

/// How many bytes come before the first quote, backslash or control byte.
#[inline(always)]
#[expect(clippy::inline_always, reason = "most runs are too short to repay a call, even to memchr")]
pub fn plain_run(bytes: &[u8]) -> usize {
    let first_in = |lane: &[u8; 16]| {
        // Flipping this bit moves the quote right next to the control bytes.
        let (lane, flipped) = (u8x16::from_array(*lane), u8x16::from_array(*lane) ^ u8x16::splat(0x02));
        let found = flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | lane.simd_eq(u8x16::splat(b'\\'));
        Some(found.to_bitmask()).filter(|&found| found != 0).map(|found| found.trailing_zeros() as usize)
    };
    for (index, lane) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(at) = first_in(lane) {
            return index * 16 + at;
        }
    }
    match bytes.last_chunk() {
        Some(last) => bytes.len() - 16 + first_in(last).unwrap_or(16),
        None => bytes.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count(),
    }
}

/// The text of the JSON string `json`.
#[inline]
pub fn unescaped(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if plain_run(inner.as_bytes()) < inner.len() {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

#[inline]
pub fn string(text: &str, out: &mut Vec<u8>) {
    json_escape_simd::escape_into(text, out);
}

/// As [`string`], for a text that is known to be one plain run.
#[inline]
pub fn plain_string(text: &str, out: &mut Vec<u8>) {
    out.reserve(text.len() + 3);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
