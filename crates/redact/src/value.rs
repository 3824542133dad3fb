//! Where a value ends.

use std::ops::Range;

use super::{head, is_word, looks, run, run_back, tail};

/// Only this many bytes of a value decide whether it is a secret, so that rejecting one takes bounded time.
pub const SAMPLE: usize = 128;

/// An opening quote, with the backslashes that it gained each time its text was put in a JSON string.
#[derive(Clone, Copy)]
pub struct Quote {
    mark: u8,
    backslashes: usize,
}

impl Quote {
    pub fn at(text: &[u8]) -> Option<Self> {
        let backslashes = run(head(text, 15), |byte| byte == b'\\');
        text.get(backslashes).filter(|&&mark| is_quote(mark)).map(|&mark| Self { mark, backslashes })
    }

    pub fn width(self) -> usize {
        self.backslashes + 1
    }

    /// Where the value that starts at `start` ends: at the closing quote, or else with its line.
    pub fn end(self, text: &[u8], start: usize) -> usize {
        let mut from = start;
        while let Some(offset) = memchr::memchr2(self.mark, b'\n', &text[from..]) {
            let at = from + offset;
            // At this depth of JSON nesting, each backslash of the value is written as `2 * width` backslashes.
            let is_escaped =
                || run_back(&text[start..at], |byte| byte == b'\\') % (2 * self.width()) != self.backslashes;
            from = at
                + match text[at..] {
                    [b'\n', ..] => return at,
                    // How shells and SQL write a quote inside quotes.
                    [b'\'', b'\\', b'\'', b'\'', ..] => 4,
                    [b'\'', b'"', b'\'', b'"', b'\'', ..] => 5,
                    [b'\'', b'\'', next, ..] if at > start && next != b'\'' => 2,
                    _ if is_escaped() => 1,
                    _ => return at - self.backslashes,
                };
        }
        text.len()
    }
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// What stands between the quotes at `at`, or else the unquoted value there. It is cut after `most` bytes.
pub fn at(text: &[u8], at: usize, most: usize) -> Range<usize> {
    let text = head(text, at.saturating_add(most));
    match Quote::at(&text[at..]) {
        Some(quote) => at + quote.width()..quote.end(text, at + quote.width()),
        None => at..bare_end(text, at, b""),
    }
}

/// The range of the whole value at `at`, if its first [`SAMPLE`] bytes pass `is_secret`.
pub fn if_secret(text: &[u8], at: usize, is_secret: impl FnOnce(&[u8]) -> bool) -> Option<Range<usize>> {
    let start = &text[self::at(text, at, SAMPLE)];
    (!start.is_empty() && is_secret(start)).then(|| self::at(text, at, usize::MAX))
}

/// Where the unquoted value that starts at `start` ends. `separators` are the signs that may open a next
/// pair, as `&` does in a query.
pub fn bare_end(text: &[u8], start: usize, separators: &[u8]) -> usize {
    let opens_pair = |rest: &[u8]| {
        let name = &rest[..run(head(rest, 32), is_word)];
        // With several possible separators the format is unknown, so only a plain word counts as the next name.
        let is_plain = name.len() > 2
            && name
                .windows(2)
                .all(|pair| matches!(pair, [_, b'a'..=b'z' | b'_'] | [b'a'..=b'z', b'A'..=b'Z']));
        (is_plain || (separators.len() == 1 && !name.is_empty()))
            && rest.get(name.len()) == Some(&b'=')
            && !looks::is_random(name)
    };
    let mut end = start;
    loop {
        end += match &text[end..] {
            [b'\\', b' ', ..] => 2,
            []
            | [..=b' ', ..]
            | [b'\\', b'n' | b'r' | b'"', ..]
            | [b'\\', b'\\', b'\\', b'"', ..]
            | [b'&', b'&']
            | [b'&', b'&', b' ', ..]
            | [b'<', b'/', ..] => break,
            [byte, more @ ..] if separators.contains(byte) && opens_pair(more) => break,
            [byte, more @ ..] if is_quote(*byte) && closes(more) => break,
            _ => 1,
        };
    }
    // Punctuation at the end belongs to the text around, unless it closes the value's own bracket.
    let value = &text[start..end];
    let has_bracket = value.iter().any(|byte| b"([{".contains(byte));
    end - run_back(tail(value, 4), |byte| b",;.:".contains(&byte) || (!has_bracket && b")]}".contains(&byte)))
}

/// Whether a quote that is followed by `text` ends a string around the value, rather than being part of it.
fn closes(text: &[u8]) -> bool {
    match text {
        [] | [..=b' ' | b'\\' | b',' | b'"' | b'\'' | 0x80.., ..] | [b'/', b'>', ..] => true,
        [b')' | b']' | b'}' | b';' | b':' | b'.' | b'>' | b'+', rest @ ..] => {
            !looks::is_random(&rest[..run(head(rest, 32), |byte| byte > b' ')])
        }
        _ => false,
    }
}

/// Where the header whose value starts at `start` ends: with its line, or with the quote around it.
pub fn header_end(text: &[u8], start: usize) -> usize {
    let mut in_quotes = false;
    for at in start..text.len() {
        match text[at..] {
            [b'\r' | b'\n', ..] | [b'\\', b'n' | b'r', ..] => return at,
            [b'"', ..] if in_quotes => in_quotes = false,
            [byte, ..] if is_quote(byte) && !in_quotes => {
                let end = at - run_back(&text[start..at], |byte| byte == b'\\');
                let opens = byte == b'"'
                    && text[..end].ends_with(b"=")
                    && text.get(at + 1).is_some_and(|&next| is_word(next) || next == b'/');
                if !opens {
                    return end;
                }
                in_quotes = true;
            }
            _ => {}
        }
    }
    text.len()
}
