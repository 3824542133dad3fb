//! Lines of text, whose ends may be written as `\n` where the text is itself inside a string.

use std::ops::Range;

use super::{head, run, run_back, tail};

/// No rule looks further along a line than this.
const LONGEST: usize = 1024;

/// The width of the spaces and tabs, escaped or not, at the start of `text`.
pub fn blanks(text: &[u8]) -> usize {
    let text = head(text, 256);
    let mut rest = text;
    while let [b' ' | b'\t', more @ ..] | [b'\\', b't', more @ ..] = rest {
        rest = more;
    }
    text.len() - rest.len()
}

/// The width of the line break at the start of `text`.
pub fn break_width(text: &[u8]) -> Option<usize> {
    match text {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] | [b'\\', b'n', ..] => Some(2),
        [b'\\', b'r', b'\\', b'n', ..] => Some(4),
        _ => None,
    }
}

/// Whether nothing but blanks is left of the line.
pub fn is_at_end(rest: &[u8]) -> bool {
    let rest = &rest[blanks(rest)..];
    rest.is_empty() || break_width(rest).is_some()
}

/// Where the line that holds `at` starts, unless that is far back.
pub fn start(text: &[u8], at: usize) -> Option<usize> {
    let before = tail(&text[..at], LONGEST);
    let mut ends = memchr::memrchr2_iter(b'\n', b'\\', before);
    let start = ends.find_map(|end| Some(end + break_width(&before[end..])?));
    start.map(|start| at - before.len() + start).or((before.len() == at).then_some(0))
}

/// Where the line that holds `at` ends, unless that is far off.
pub fn end(text: &[u8], at: usize) -> Option<usize> {
    let rest = head(&text[at..], LONGEST);
    let end =
        memchr::memchr3_iter(b'\n', b'\r', b'\\', rest).find(|&end| break_width(&rest[end..]).is_some());
    end.map(|end| at + end).or((at + rest.len() == text.len()).then_some(text.len()))
}

/// The lines after the one that holds `at`, up to the first very long one.
pub fn after(text: &[u8], at: usize) -> impl Iterator<Item = Range<usize>> {
    let next = |line_end: usize| {
        let start = line_end + break_width(&text[line_end..])?;
        Some(start..end(text, start)?)
    };
    std::iter::successors(end(text, at).and_then(next), move |line| next(line.end))
}

/// The lines before the one that holds `at`, nearest first, up to the first very long one.
pub fn before(text: &[u8], at: usize) -> impl Iterator<Item = Range<usize>> {
    let previous = |line_start: usize| {
        let end = (line_start.saturating_sub(4)..line_start)
            .find(|&end| break_width(&text[end..]) == Some(line_start - end))?;
        Some(start(text, end)?..end)
    };
    std::iter::successors(start(text, at).and_then(previous), move |line| previous(line.start))
}

/// A line without its indentation, a list's dash, or the prefix that `cat -n`, `grep -n` or a diff adds.
pub fn content(text: &[u8], line: &Range<usize>) -> Range<usize> {
    let end = line.end - run_back(&text[line.clone()], |byte| matches!(byte, b' ' | b'\t'));
    let mut start = line.start;
    loop {
        start += blanks(&text[start..end]);
        let word = &text[start..end][..run(&text[start..end], |byte| byte > b' ')];
        let is_gutter =
            word.iter().all(|byte| byte.is_ascii_digit() || !byte.is_ascii() || b"+-<>|.:#".contains(byte))
                || is_file_and_number(word);
        if !is_gutter || start + word.len() == end {
            return start..end;
        }
        start += word.len().max(1);
    }
}

/// Whether `word` is a prefix of `grep -n`, such as `app.yaml:12:` or `app.yaml-13-`.
fn is_file_and_number(word: &[u8]) -> bool {
    let [rest @ .., sign @ (b'-' | b':')] = word else { return false };
    let digits = run_back(rest, |byte| byte.is_ascii_digit());
    digits > 0 && rest[..rest.len() - digits].ends_with(&[*sign])
}
