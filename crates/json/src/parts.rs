//! Splits a JSON object or array into its keys and values without parsing them.
//!
//! Payloads are valid JSON by the time they get here, so only quotes and brackets matter. On other text it
//! ends early or splits oddly, and no worse.

use crate::block::{BLOCK, Block, Escapes, between, offsets};
use crate::escape::plain_run;

/// The JSON text of each item of an array, or of each key and value of an object in turn.
pub struct Parts<'a>(&'a str);

impl<'a> Parts<'a> {
    /// Empty unless `json` begins with `bracket`.
    pub fn of(json: &'a str, bracket: char) -> Self {
        Self(json.strip_prefix(bracket).unwrap_or_default())
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let is_between = |byte: &u8| matches!(byte, b',' | b':' | ..=b' ');
        let rest = &self.0[self.0.bytes().position(|byte| !is_between(&byte))?..];
        let bytes = rest.as_bytes();
        let end = match bytes[0] {
            b'"' => string_end(bytes)?,
            b'{' | b'[' => group_end(bytes)?,
            b'}' | b']' => return None,
            _ => bytes.iter().position(|byte| is_between(byte) || matches!(byte, b'}' | b']'))?,
        };
        let part;
        (part, self.0) = rest.split_at(end);
        Some(part)
    }
}

/// The offset after the string that `bytes` begins with.
#[inline]
fn string_end(bytes: &[u8]) -> Option<usize> {
    let mut at = 1 + plain_run(&bytes[1..]);
    if *bytes.get(at)? == b'"' {
        return Some(at + 1);
    }
    let mut escapes = Escapes::default();
    loop {
        let block = Block::at(bytes, at)?;
        if let Some(offset) = offsets(block.find(b'"') & !escapes.of(&block)).next() {
            return Some(at + offset + 1);
        }
        at += BLOCK;
    }
}

/// The offset after the object or array that `bytes` begins with.
fn group_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut escapes) = (1, 1_usize, Escapes::default());
    // All ones while a string runs on from the block before.
    let mut runs_on = 0;
    loop {
        let block = Block::at(bytes, at)?;
        let quotes = block.find(b'"') & !escapes.of(&block);
        if quotes != 0 || runs_on == 0 {
            let in_string = between(quotes) ^ runs_on;
            runs_on = (in_string >> 63).wrapping_neg();
            let [opening, closing] = block.brackets();
            for offset in offsets((opening | closing) & !in_string) {
                depth = if opening >> offset & 1 == 1 { depth + 1 } else { depth - 1 };
                if depth == 0 {
                    return Some(at + offset + 1);
                }
            }
        }
        at += BLOCK;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::Parts;

    const TRICKY: &str = r#"([a{}\[\]":,\\\n é😀]{0,12}|a{0,150}){0,3}"#;

    fn values() -> impl Strategy<Value = Value> {
        let leaf =
            prop_oneof![TRICKY.prop_map(Value::from), any::<f64>().prop_map(Value::from), Just(Value::Null)];
        leaf.prop_recursive(3, 20, 4, |inner| {
            let object = prop::collection::vec((TRICKY, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(300))]

        #[test]
        fn the_parts_are_those_that_a_parser_finds(items in prop::collection::vec(values(), 0..5)) {
            for json in [serde_json::to_string(&items)?, serde_json::to_string_pretty(&items)?] {
                let parts: Result<Vec<Value>, _> = Parts::of(&json, '[').map(serde_json::from_str).collect();
                prop_assert_eq!(&parts?, &items);
            }
        }

        #[test]
        fn any_text_ends(text in TRICKY) {
            let json = format!("{{{text}");
            let count = Parts::of(&json, '{').count();
            prop_assert!(count <= text.len());
        }
    }
}
