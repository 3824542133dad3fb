//! A batch's name, which is also the stem of its files' names.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;

/// Leaves room for the longest suffix within the 255 bytes that file systems allow a name.
const MAX_BYTES: usize = 200;

/// A name that is safe as the stem of a file name on Linux, macOS and Windows.
///
/// No suffix of a batch's files is the end of another, so two ids never share a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BatchId(String);

impl BatchId {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("a batch id can be at most {MAX_BYTES} bytes long, not {}", text.len()));
        }
        match fault(text) {
            None => Ok(Self(text.to_owned())),
            Some(fault) => Err(format!("{text:?} can't be a batch id: {fault}")),
        }
    }

    /// A new id that sorts by time, such as `20261225-081700-3fa9c1`. The time is UTC.
    pub fn generate() -> Self {
        Self(format!("{}-{:06x}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), random() >> 8))
    }
}

impl fmt::Display for BatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Random bits for unique file names, which need not be secret. Each `RandomState` has new keys.
pub(super) fn random() -> u32 {
    RandomState::new().hash_one(()) as u32
}

fn fault(text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    if let Some(c) = text.chars().find(|&c| is_forbidden(c)) {
        return Some(format!("it names files, so it can't contain {c:?}"));
    }
    let fault = if text.is_empty() {
        "it is empty"
    } else if text.starts_with(['.', '-', ' ']) {
        "it can't start with a dot, a dash or a space"
    } else if text.ends_with(['.', ' ']) {
        "it can't end with a dot or a space"
    } else if is_windows_device(&lower) {
        "Windows keeps that name for a device"
    } else if [".jsonl", ".jsonl.zst", "-summary.json"].iter().any(|suffix| lower.ends_with(suffix)) {
        "that is the name of a batch's file; leave the extension out"
    } else {
        return None;
    };
    Some(fault.to_owned())
}

/// What some system forbids in a name, and what is invisible or reorders text on a screen.
fn is_forbidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|')
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Windows ignores the extension here: `nul.jsonl` is the device too.
fn is_windows_device(lower: &str) -> bool {
    let stem = lower.split('.').next().unwrap_or_default().trim_end();
    let port = stem.strip_prefix("com").or_else(|| stem.strip_prefix("lpt"));
    matches!(stem, "con" | "prn" | "aux" | "nul" | "conin$" | "conout$")
        || port.and_then(|n| n.parse().ok()).is_some_and(|n: char| matches!(n, '0'..='9' | '¹' | '²' | '³'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_are_kept_as_given() {
        for name in ["b", "build-42", "v1.2.3", "Nightly run #7", "构建", "console", "com10", "a-summary"] {
            assert_eq!(BatchId::parse(name).unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_name_that_is_unsafe_anywhere_is_refused_with_the_reason() {
        let long = "x".repeat(201);
        for (name, reason) in [
            ("", "empty"),
            ("..", "start with"),
            ("../x", "'/'"),
            ("a\\b", "contain"),
            ("c:x", "':'"),
            ("a\0", "contain"),
            ("a\u{202e}b", "contain"),
            ("--json", "start with"),
            ("a.", "end with"),
            ("NUL", "device"),
            ("con .txt", "device"),
            ("Lpt¹", "device"),
            ("a.JSONL", "extension"),
            (&long, "200 bytes"),
        ] {
            let error = BatchId::parse(name).unwrap_err();
            assert!(error.contains(reason), "{name:?}: {error}");
        }
    }

    #[test]
    fn a_generated_id_is_valid_and_starts_with_the_time() {
        let now = || Timestamp::now().to_string()[..19].replace(['-', ':'], "").replace('T', "-");
        let (before, id, after) = (now(), BatchId::generate().to_string(), now());
        assert!((before.as_str()..=after.as_str()).contains(&&id[..15]), "{id}");
        assert_eq!(id.len(), 22);
        assert_eq!(BatchId::parse(&id), Ok(BatchId(id)));
    }
}
