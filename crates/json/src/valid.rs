//! Checks a payload without parsing it. It is several times quicker than serde on long strings, and stricter:
//! whatever it declines is left to the mender.

use super::syntax::{Escape, escape};
use crate::block::{BLOCK, Block, Escapes, offsets};
use crate::escape::plain_run;

/// The offset after the valid JSON object that opens at `start`. `json` must hold no control byte.
pub fn object_end(json: &[u8], start: usize) -> Option<usize> {
    word_end(json, start, *b"{").and_then(|_| value_end(json, start))
}

/// The same for a value of any type.
pub fn value_end(json: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    // A bit for each open bracket, set for a brace, below one that marks the top.
    let mut open = 1_u128;
    loop {
        if open > 1 && open & 1 == 1 {
            at = key_end(json, at)?;
        }
        at = match *json.get(at)? {
            b'"' => string_end(json, at)?,
            bracket @ (b'{' | b'[') if json.get(at + 1) == Some(&(bracket + 2)) => at + 2,
            bracket @ (b'{' | b'[') => {
                open = open.checked_mul(2)? | u128::from(bracket == b'{');
                at += 1;
                continue;
            }
            b't' => word_end(json, at, *b"true")?,
            b'f' => word_end(json, at, *b"false")?,
            b'n' => word_end(json, at, *b"null")?,
            _ => number_end(json, at)?,
        };
        loop {
            if open == 1 {
                return Some(at);
            }
            at += 1;
            match (*json.get(at - 1)?, open & 1) {
                (b',', _) => break,
                (b'}', 1) | (b']', 0) => open /= 2,
                _ => return None,
            }
        }
    }
}

#[inline]
fn key_end(json: &[u8], start: usize) -> Option<usize> {
    word_end(json, start, *b"\"")?;
    word_end(json, string_end(json, start)?, *b":")
}

#[inline]
fn word_end<const N: usize>(json: &[u8], start: usize, word: [u8; N]) -> Option<usize> {
    (json.get(start..)?.first_chunk() == Some(&word)).then_some(start + N)
}

#[inline(always)]
#[expect(clippy::inline_always, reason = "most strings take less time than a call")]
fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let at = start + 1 + plain_run(&json[start + 1..]);
    if *json.get(at)? == b'"' { Some(at + 1) } else { escaped_string_end(json, at) }
}

#[inline(never)]
fn escaped_string_end(json: &[u8], mut at: usize) -> Option<usize> {
    let (mut backslashes, mut checked_to) = (Escapes::default(), 0);
    loop {
        let block = Block::at(json, at)?;
        let (escaped, quotes) = (backslashes.of(&block), block.find(b'"'));
        let ends = quotes & !escaped;
        let within = ends.wrapping_sub(1) & !ends;
        // Nearly every escape is a line feed or a quote.
        for offset in offsets(escaped & within & !quotes & !block.find(b'n')) {
            let backslash = at + offset - 1;
            if backslash >= checked_to {
                let Escape::Valid(len) = escape(&json[backslash..]) else { return None };
                checked_to = backslash + len;
            }
        }
        if ends != 0 {
            return Some(at + ends.trailing_zeros() as usize + 1);
        }
        at += BLOCK;
    }
}

#[inline]
fn number_end(json: &[u8], start: usize) -> Option<usize> {
    let past = |at: usize, wanted: &[u8]| json.get(at).filter(|byte| wanted.contains(byte)).map(|_| at + 1);
    let digits = |at: usize| {
        Some(at + json[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()).filter(|&end| end > at)
    };
    let mut at = past(start, b"-").unwrap_or(start);
    at = past(at, b"0").or_else(|| digits(at))?;
    if let Some(fraction) = past(at, b".") {
        at = digits(fraction)?;
    }
    if let Some(exponent) = past(at, b"eE") {
        at = digits(past(exponent, b"+-").unwrap_or(exponent))?;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use serde_json::Value;

    use super::object_end;

    fn objects() -> impl Strategy<Value = String> {
        let string = r#""([a:,{}\[\]é]{0,40}|\\[nt"\\/]|\\u00e9|\\ud83d\\ude00){0,9}""#;
        let leaf = prop_oneof![string, r"-?(0|[1-9][0-9]?)(\.[0-9])?([eE][+-]?[0-9])?|true|false|null"];
        let object = move |values| {
            let members = prop::collection::vec((string, values), 0..4);
            members.prop_map(|members: Vec<(String, String)>| {
                let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}:{value}")).collect();
                format!("{{{}}}", members.join(","))
            })
        };
        let values = leaf.prop_recursive(3, 12, 3, move |inner| {
            let items = prop::collection::vec(inner.clone(), 0..4);
            prop_oneof![items.prop_map(|items| format!("[{}]", items.join(","))), object(inner)]
        });
        object(values.boxed())
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(1500))]

        #[test]
        fn it_agrees_with_serde_on_a_compact_object_however_damaged(
            object in objects(),
            edits in prop::collection::vec((any::<Index>(), 0..2usize, select(&b"{}[]\",:\\0.-udx"[..])), 0..3),
        ) {
            let mut json = object.into_bytes();
            for (at, len, byte) in edits {
                let at = 1 + at.index(json.len() - 1);
                json.splice(at..at + len, [byte]);
            }
            let json = String::from_utf8_lossy(&json);
            let mut values = serde_json::Deserializer::from_str(&json).into_iter::<Value>();
            let end = match values.next() {
                Some(Ok(_)) => Some(values.byte_offset()),
                Some(Err(error)) if error.to_string().contains("out of range") => return Ok(()),
                _ => None,
            };
            prop_assert_eq!(object_end(json.as_bytes(), 0), end, "{}", json);
        }
    }

    #[test]
    fn it_declines_what_is_nested_too_deeply_to_follow() {
        let nested = |depth| format!(r#"{{"a":{}1{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert_eq!(object_end(nested(126).as_bytes(), 0), Some(nested(126).len()));
        assert_eq!(object_end(nested(127).as_bytes(), 0), None);
    }
}
