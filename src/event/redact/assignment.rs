//! A value given to a secret-looking name: `NAME=value`, `name: value`, `"name":"value"`,
//! `--name value`, `<name>value</name>` and HTTP headers.

use std::ops::Range;

use super::names::{self, Kind};
use super::value::{self, Quote};
use super::{head, is_one_of, is_word, position, run, run_back, tail};

const LONGEST_NAME: usize = 64;
const LONGEST_GAP: usize = 64;
/// A value is judged by this much of its start, so that refusing one takes bounded time.
const JUDGED: usize = 128;

/// Authorization schemes followed by one credential, and those followed by a list of parameters.
const SCHEMES: &[&str] = &["bearer", "basic", "token", "apikey", "bot", "negotiate", "ntlm", "sharedkey"];
const LIST_SCHEMES: &[&str] = &["digest", "oauth", "aws4-hmac-sha256", "signature"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `name=value` or `--name=value`
    Tight,
    /// `name: value` or `name = value`, as prose and code are also written.
    Spaced,
    /// `--name value`
    Flag,
    /// `<name>value`
    Element,
}

struct Assignment<'a> {
    name: &'a [u8],
    name_is_quoted: bool,
    form: Form,
    /// Where the value, or its opening quote, starts.
    value: usize,
}

pub fn suspect(text: &[u8], keyword: Range<usize>) -> bool {
    parse(text, keyword).is_some()
}

pub fn secret(text: &[u8], keyword: Range<usize>) -> Option<Range<usize>> {
    let assignment = parse(text, keyword)?;
    let kind = names::kind(assignment.name)?;
    let start = assignment.value + lead_in(&text[assignment.value..]);
    if assignment.form == Form::Element {
        let end = start + run(&text[start..], |byte| !matches!(byte, b'<' | b'>' | b'\n'));
        let is_closed = text[end..].strip_prefix(b"</").is_some_and(|rest| rest.starts_with(assignment.name));
        return (is_closed && assignment.literal_is_secret(kind, &text[start..end])).then_some(start..end);
    }
    match Quote::at(&text[start..]) {
        Some(quote) => assignment.quoted(text, kind, quote, start + quote.width()),
        None => assignment.bare(text, kind, start),
    }
}

/// Reads the name around `keyword` and the sign after it. Success depends on nothing past the sign.
fn parse(text: &[u8], keyword: Range<usize>) -> Option<Assignment<'_>> {
    let name_end = keyword.end + run(head(&text[keyword.end..], 24), is_word);
    let after = head(&text[name_end..], LONGEST_GAP);
    let closing = run(after, |byte| b"\\\"'`]".contains(&byte) && !after.starts_with(b"\\t"));
    let sign = closing + blanks(&after[closing..]);
    let name = || {
        let before = run_back(tail(&text[..keyword.start], LONGEST_NAME), is_word);
        (keyword.start - before, &text[keyword.start - before..name_end])
    };
    let (form, width) = match &after[sign..] {
        [b':', b'=', ..] | [b'=', b'>', ..] => (Form::Spaced, 2),
        [b'=', ..] if sign == 0 => (Form::Tight, 1),
        [b'=' | b':', ..] => (Form::Spaced, 1),
        [b'>', ..] if sign == 0 && text[..name().0].ends_with(b"<") => (Form::Element, 1),
        _ if closing == 0 && sign > 0 && position(name().1, b"--").is_some() => (Form::Flag, 0),
        _ => return None,
    };
    if names::stem(&text[keyword.start..name_end])?.len() != keyword.len() {
        return None;
    }
    let mut value = name_end + sign + width;
    if form == Form::Spaced {
        value += blanks(head(&text[value..], LONGEST_GAP));
    }
    Some(Assignment { name: name().1, name_is_quoted: closing > 0, form, value })
}

/// The width of the spaces and tabs, escaped or not, at the start of `text`.
fn blanks(text: &[u8]) -> usize {
    let mut rest = text;
    while let [b' ' | b'\t', more @ ..] | [b'\\', b't', more @ ..] = rest {
        rest = more;
    }
    text.len() - rest.len()
}

/// The width of what code puts between the sign and a literal: the type in `password: string = "…"`, the
/// letter in `b"…"`, or two of three quotes.
fn lead_in(text: &[u8]) -> usize {
    let name = run(head(text, LONGEST_NAME), |byte| is_word(byte) || byte == b'&');
    let annotation = if name > 0 && text[name..].starts_with(b" = ") { name + 3 } else { 0 };
    annotation
        + match &text[annotation..] {
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => 2,
            [b'b' | b'f' | b'r' | b'u' | b'L' | b'@', rest @ ..] => usize::from(Quote::at(rest).is_some()),
            _ => 0,
        }
}

/// The width of an authorization scheme and its space, at the start of `text`.
fn scheme(text: &[u8], schemes: &[&str]) -> usize {
    let word = run(head(text, 24), is_word);
    if text.get(word) == Some(&b' ') && is_one_of(&text[..word], schemes) { word + 1 } else { 0 }
}

impl Assignment<'_> {
    fn quoted(&self, text: &[u8], kind: Kind, quote: Quote, start: usize) -> Option<Range<usize>> {
        let value = &text[start..quote.end(head(text, start + JUDGED), start)];
        // In `log("token: ", token)` the quote closes a string.
        let closes = match value {
            [b' ', ..] | [b',' | b')' | b';' | b'+' | b'}' | b']'] => true,
            [b',' | b')' | b';' | b'}' | b']', next, ..] => b" ,;)}]\r\n\\".contains(next),
            _ => false,
        };
        let is_secret = (self.name_is_quoted || !closes)
            && self.literal_is_secret(kind, &value[scheme(value, SCHEMES)..]);
        is_secret.then(|| start..quote.end(text, start))
    }

    /// Whether a value that is known to be data, not code, is a secret.
    fn literal_is_secret(&self, kind: Kind, value: &[u8]) -> bool {
        if value::is_placeholder(value) {
            return false;
        }
        match kind {
            Kind::Doubtful if is_one_of(self.name, &["pass", "auth", "_auth"]) => {
                let is_mixed =
                    value.iter().any(u8::is_ascii_alphabetic) && value.iter().any(u8::is_ascii_digit);
                (is_mixed && value.len() > 6 && !value.contains(&b' ')) || value::looks_random(value)
            }
            Kind::Doubtful => value::looks_random(value) && !value::is_identifier(value),
            Kind::Password => !(tail(self.name, 3).eq_ignore_ascii_case(b"pwd") && value::is_path(value)),
            Kind::Token | Kind::Authorization | Kind::Cookie => true,
        }
    }

    fn bare(&self, text: &[u8], kind: Kind, start: usize) -> Option<Range<usize>> {
        let window = head(text, start + JUDGED);
        let rest = &window[start..];
        let is_list = match kind {
            Kind::Authorization => scheme(rest, LIST_SCHEMES) > 0,
            Kind::Cookie => rest.get(run(rest, |byte| is_word(byte) || byte == b'.').max(1)) == Some(&b'='),
            _ => false,
        };
        if is_list {
            return Some(start..value::header_end(text, start));
        }
        let scheme = if kind == Kind::Password { 0 } else { scheme(rest, SCHEMES) };
        let start = start + scheme;
        let end = value::bare_end(window, start);
        let (value, after) = (&text[start..end], &window[end..]);
        let is_secret = self.literal_is_secret(kind, value)
            && if scheme > 0 && kind == Kind::Authorization {
                !value::is_common_word(value)
            } else {
                self.is_data(kind, value, after)
            };
        is_secret.then(|| start..value::bare_end(text, start))
    }

    /// Whether an unquoted value is data, rather than code or the next word of a sentence.
    fn is_data(&self, kind: Kind, value: &[u8], after: &[u8]) -> bool {
        let is_count = kind != Kind::Password && value.len() < 10 && value.iter().all(u8::is_ascii_digit);
        // `==` and `::` are other operators.
        if is_count || matches!(value[0], b'=' | b':') {
            return false;
        }
        let is_variable = !self.name[1..].iter().any(u8::is_ascii_lowercase);
        if self.form == Form::Tight && is_variable {
            return !value.ends_with(b"()");
        }
        let is_flag = self.name.starts_with(b"--");
        if value::is_common_word(value) || (!is_flag && value::is_code(value)) {
            return false;
        }
        let is_name = value.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
        match self.form {
            Form::Flag => value[0] != b'-' && (kind == Kind::Password || !is_name || value.len() >= 8),
            // An argument: `login(password=password)`.
            Form::Tight | Form::Element => !(is_name && matches!(after, [b',' | b')', ..])),
            Form::Spaced if !is_name => {
                let shortest = if kind == Kind::Password { 4 } else { 6 };
                value.len() >= shortest
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && !value.starts_with(b"https://")
            }
            Form::Spaced => {
                let ends_line = matches!(after, [] | [b'\r' | b'\n' | b'\\' | b'"', ..] | [b' ', b'#', ..]);
                let is_plain_word = value.iter().all(u8::is_ascii_lowercase);
                let is_reference = names::kind(value).is_some() && (!is_plain_word || value == self.name);
                ends_line && !is_reference && (kind == Kind::Password || is_variable || value.len() >= 16)
            }
        }
    }
}
