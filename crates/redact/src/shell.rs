//! The words of a command line, and what is piped into it.

use std::ops::Range;

use super::value::{self, Quote};
use super::{head, is_word, lines, position, run, run_back, tail};

/// How far a command is read.
const LONGEST: usize = 1024;

/// The words of a command from `at` on, without their quotes. Also reads a list in code: `["mysql", "-p…"]`.
pub fn words(text: &[u8], mut at: usize) -> Vec<Range<usize>> {
    let limit = text.len().min(at + LONGEST);
    let closing = Quote::at(&text[at..]).map_or(0, Quote::width);
    let is_list = closing > 0 && text[at + closing..].starts_with(b",");
    let mut words = Vec::new();
    at += closing;
    while at < limit {
        let rest = &text[at..limit];
        at += match rest {
            [b' ' | b'\t', ..] => 1,
            [b',' | b'\r' | b'\n' | b'[', ..] if is_list => 1,
            // A line continuation, in a POSIX shell or in PowerShell.
            [b'\\' | b'`', b'\n', ..] => 2,
            [b'\\' | b'`', b'\r', b'\n', ..] => 3,
            [..=b' ' | b';' | b'|' | b'&' | b')' | b']' | b'>', ..] => break,
            _ if lines::break_width(rest).is_some() => break,
            _ => {
                let quote = Quote::at(rest).map_or(0, Quote::width);
                if is_list && quote == 0 {
                    break;
                }
                let word = if quote > 0 {
                    value::at(text, at, LONGEST)
                } else {
                    at..word_end(head(text, at + LONGEST), at)
                };
                let width = word.end + quote - at;
                words.extend((!word.is_empty()).then_some(word));
                width.max(1)
            }
        };
    }
    words
}

/// Where an unquoted word ends, which may hold a quoted part, as `-p'a b'` does.
fn word_end(text: &[u8], start: usize) -> usize {
    let flag = run(head(&text[start..], 64), |byte| is_word(byte) || b"=:%/".contains(&byte));
    match Quote::at(&text[start + flag..]) {
        Some(quote)
            if text
                .get(start + flag + quote.width())
                .is_some_and(|next| *next > b' ' && !b",)]}".contains(next))
                && (flag <= 2 || !is_word(text[start + flag - 1])) =>
        {
            (quote.end(text, start + flag + quote.width()) + quote.width()).min(text.len())
        }
        _ => value::bare_end(text, start, b""),
    }
}

pub fn unquoted(text: &[u8], word: Range<usize>) -> Range<usize> {
    if Quote::at(&text[word.clone()]).is_some() {
        value::at(head(text, word.end), word.start, usize::MAX)
    } else {
        word
    }
}

/// What `echo` pipes into the command at `at`, or what follows `<<<` among its `words`.
pub fn input(text: &[u8], at: usize, words: &[Range<usize>]) -> Option<Range<usize>> {
    if let Some(sign) = words.iter().position(|word| &text[word.clone()] == b"<<<") {
        return words.get(sign + 1).cloned();
    }
    let before = tail(&text[..=at], LONGEST);
    let pipe =
        at + 1 - before.len() + memchr::memrchr2(b'|', b'\n', before).filter(|&pipe| before[pipe] == b'|')?;
    // PowerShell pipes a literal without `echo`: `"…" | ConvertTo-SecureString`.
    let is_literal = |word: &Range<usize>| {
        text[at..].starts_with(b"Convert") && text[..word.start].last().copied().is_some_and(value::is_quote)
    };
    echoed(text, pipe).or_else(|| last_word(text, pipe).filter(is_literal))
}

/// The last argument of the `echo` or `printf` that ends at `end`.
pub fn echoed(text: &[u8], end: usize) -> Option<Range<usize>> {
    let word = last_word(text, end)?;
    let command = tail(&text[..word.start], 24);
    ["echo ", "printf "].iter().any(|name| position(command, name.as_bytes()).is_some()).then_some(word)
}

/// The word before `end`, without its quotes.
fn last_word(text: &[u8], end: usize) -> Option<Range<usize>> {
    let before = tail(&text[..end], LONGEST);
    let source = before.trim_ascii_end();
    let start = match *source.last()? {
        mark if value::is_quote(mark) => memchr::memrchr(mark, &source[..source.len() - 1])?,
        _ => source.len() - run_back(source, |byte| byte > b' '),
    };
    Some(value::at(head(text, end), end - before.len() + start, usize::MAX))
}
