//! A value that is the text of an XML or HTML element. Attributes are left to `assignment` and `pairs`.

use std::ops::Range;

use super::names::Name;
use super::{assignment, head, is_word, position, run, run_back, tail};

/// No rule looks further for the end of a tag.
const LONGEST_TAG: usize = 240;

/// The text of `<password>`, of `<entry key="password">`, or of the element after `<key>password</key>`.
pub fn secret(text: &[u8], name: &Name) -> Option<Range<usize>> {
    let before = &text[..name.place.start];
    let prefix =
        if before.ends_with(b":") { 1 + run_back(tail(&before[..before.len() - 1], 16), is_word) } else { 0 };
    let is_tag = before[..before.len() - prefix].ends_with(b"<");
    let rest = head(&text[name.place.end..], LONGEST_TAG);
    let tag_end =
        memchr::memchr2(b'>', b'\n', rest).filter(|&at| rest[at] == b'>' && !rest[..at].ends_with(b"/"))?;
    if !(is_tag
        || rest.starts_with(b"</")
        || (name.is_quoted() && before.ends_with(b"=\""))
        || name.is_quoted() && name.next == name.place.end + tag_end)
    {
        return None;
    }
    let mut start = name.place.end + tag_end + 1;
    let mut is_own = is_tag;
    for _ in 0..3 {
        start += run(head(&text[start..], LONGEST_TAG), |byte| byte.is_ascii_whitespace());
        let rest = head(&text[start..], LONGEST_TAG);
        if rest.starts_with(b"<![CDATA[") {
            let value = &rest[9..position(rest, b"]]>")?];
            return name.kind.fits(value).then_some(start + 9..start + 9 + value.len());
        } else if rest.starts_with(b"<") && !rest.starts_with(b"</") {
            start += memchr::memchr(b'>', rest)? + 1;
            is_own = false;
        }
    }
    let end = start + run(&text[start..], |byte| !matches!(byte, b'<' | b'>' | b'\n'));
    let closing = head(&text[end..], LONGEST_TAG).trim_ascii_start().strip_prefix(b"</")?;
    let value = text[start..end].trim_ascii_end();
    let is_secret = if is_own {
        closing.get(prefix..)?.starts_with(name.text) && assignment::is_secret_literal(name, value)
    } else {
        name.kind.fits(value)
    };
    is_secret.then_some(start..start + value.len())
}
