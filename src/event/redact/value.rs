//! Where a value ends, and what it looks like.

use super::{MASK, head, is_one_of, is_word, position, run, run_back, tail};

/// Values that say there is no secret here, even in quotes. The last three are `fetch`'s `credentials`.
const EMPTY_WORDS: &[&str] =
    &["null", "nil", "none", "undefined", "true", "false", "include", "omit", "same-origin"];

/// Types, keywords and states, which follow a secret-looking name in code and messages.
const COMMON_WORDS: &[&str] = &[
    "string",
    "str",
    "text",
    "bytes",
    "number",
    "int",
    "bool",
    "boolean",
    "any",
    "unknown",
    "object",
    "buffer",
    "uint8array",
    "secretstr",
    "secretstring",
    "varchar",
    "self",
    "this",
    "await",
    "new",
    "yes",
    "no",
    "read",
    "write",
    "required",
    "optional",
    "missing",
    "invalid",
    "incorrect",
    "expired",
    "empty",
    "unset",
    "set",
    "found",
    "not",
    "is",
    "to",
    "for",
    "and",
    "or",
    "the",
    "flag",
    "option",
    "argument",
    "value",
    "token",
    "header",
];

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
        let end = memchr::memchr2_iter(self.mark, b'\n', &text[start..]).find_map(|at| {
            let at = start + at;
            if text[at] == b'\n' {
                return Some(at);
            }
            // Each backslash of the value itself stands as `2 * width` of them.
            let backslashes = run_back(&text[start..at], |byte| byte == b'\\');
            (backslashes % (2 * self.width()) == self.backslashes).then(|| at - self.backslashes)
        });
        end.unwrap_or(text.len())
    }
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Where the unquoted value that starts at `start` ends.
pub fn bare_end(text: &[u8], start: usize) -> usize {
    let ends = |rest: &[u8]| match rest {
        []
        | [..=b' ', ..]
        | [b'\\', b'n' | b'r' | b'"', ..]
        | [b'\\', b'\\', b'\\', b'"', ..]
        | [b'&', b'&', ..]
        | [b'<', b'/', ..] => true,
        // The next pair of a query or a connection string.
        [b'&' | b';' | b',', more @ ..] => more.get(run(head(more, 32), is_word).max(1)) == Some(&b'='),
        [byte, more @ ..] => is_quote(*byte) && !more.first().is_some_and(u8::is_ascii_alphanumeric),
    };
    let end = (start..text.len()).find(|&at| ends(&text[at..])).unwrap_or(text.len());
    // Punctuation at the end belongs to the text around, unless it closes the value's own bracket.
    let value = &text[start..end];
    let has_bracket = value.iter().any(|byte| b"([{".contains(byte));
    end - run_back(tail(value, 4), |byte| b",;.:".contains(&byte) || (!has_bracket && b")]}".contains(&byte)))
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

/// Whether `value` stands in for a secret: `$TOKEN`, `${{ secrets.X }}`, `<password>`, `%s`, `***`.
pub fn is_placeholder(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        name.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_.:".contains(&byte))
            || (name.contains(&b'_') && name.iter().all(|&byte| is_word(byte) && !byte.is_ascii_lowercase()))
    };
    match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'%', b's' | b'v'] | [b'$', b'0'..=b'9'] => true,
        [b'<', inner @ .., b'>'] => !inner.iter().any(u8::is_ascii_digit),
        [b'$', name @ ..] | [b'{', name @ .., b'}'] | [b'%', name @ .., b'%'] => is_name(name),
        _ => {
            value.iter().all(|byte| b"*.?".contains(byte))
                || value == MASK.as_bytes()
                || is_one_of(value, EMPTY_WORDS)
        }
    }
}

pub fn is_common_word(value: &[u8]) -> bool {
    is_one_of(value, COMMON_WORDS)
}

/// Whether an unquoted `value` is an expression or a type: `getToken()`, `env.TOKEN`, `Option<String>`.
pub fn is_code(value: &[u8]) -> bool {
    if let [b'&' | b'*' | b'!', name @ ..] = value
        && name.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_.:'".contains(&byte))
    {
        return true;
    }
    let value = &value[run(head(value, 1), |byte| b"&*!".contains(&byte))..];
    let (path, rest) =
        value.split_at(run(value, |byte| byte.is_ascii_alphanumeric() || b"_.$?:!".contains(&byte)));
    let has_digit = value.iter().any(u8::is_ascii_digit);
    match rest.first() {
        Some(b'(' | b'[' | b'<' | b'{') => {
            !has_digit
                || position(rest, b"()").is_some()
                || matches!(rest.last(), Some(b')' | b']' | b'>' | b'('))
        }
        Some(_) => false,
        None => {
            is_common_word(path) || (!has_digit && (path.contains(&b'.') || position(path, b"::").is_some()))
        }
    }
}

/// Whether `value` is long and keeps changing between digits, small letters and capitals, as words don't.
pub fn looks_random(value: &[u8]) -> bool {
    let changes = value.windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    });
    value.len() >= 16
        && value.iter().all(|&byte| is_word(byte) || b"+/=%.~".contains(&byte))
        && changes.count() * 6 >= value.len()
        && (value.len() >= 40 || value.iter().any(u8::is_ascii_digit) || value.ends_with(b"="))
}

/// Whether `value` has the form of a UUID or a commit hash.
pub fn is_identifier(value: &[u8]) -> bool {
    matches!(value.len(), 36 | 40) && value.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
}

pub fn is_path(value: &[u8]) -> bool {
    matches!(
        value,
        [b'/', ..] | [b'~' | b'.', b'/' | b'\\', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..]
    )
}
