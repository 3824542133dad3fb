//! The insides of JSON strings.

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
