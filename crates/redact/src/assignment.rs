//! A value given to a secret-looking name: `NAME=value`, `name: value`, `"name":"value"`,
//! `--name value` and HTTP headers.

use std::ops::Range;

use super::names::{self, Kind, Name};
use super::value::{self, Quote, SAMPLE};
use super::{ends_with_one_of, head, is_one_of, is_word, lines, looks, run, run_back, tail};

/// Authorization schemes followed by one credential, and those followed by a list of parameters.
const SCHEMES: &[&str] =
    &["bearer", "basic", "token", "apikey", "bot", "negotiate", "ntlm", "sharedkey", "ssws"];
const LIST_SCHEMES: &[&str] = &["digest", "oauth", "aws4-hmac-sha256", "signature"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `name=value` or `--name=value`
    Tight,
    /// `name: value` or `name = value`, as prose and code are also written.
    Spaced,
    /// `--name value`
    Flag,
}

pub struct Assignment<'a> {
    pub name: &'a Name<'a>,
    pub form: Form,
    /// Where the value, or its opening quote, starts.
    pub value: usize,
}

/// The form and the width of the assignment operator at the start of `text`, if there is one.
pub fn sign(text: &[u8], touches_name: bool) -> Option<(Form, usize)> {
    Some(match text {
        [b'=', b'=', b' ' | b'=', ..] | [b':', b':', ..] => return None,
        [b':' | b'?' | b'+', b'=', ..]
        | [b'<', b'-', b' ', ..]
        | [b'=' | b'-', b'>', b' ' | b'"' | b'\'', ..] => (Form::Spaced, 2),
        // A full-width colon.
        [0xef, 0xbc, 0x9a, ..] => (Form::Spaced, 3),
        [b'=', ..] if touches_name => (Form::Tight, 1),
        [b'=' | b':', ..] => (Form::Spaced, 1),
        _ => return None,
    })
}

impl<'a> Assignment<'a> {
    pub fn after(text: &[u8], name: &'a Name<'a>) -> Option<Self> {
        let (rest, before) = (&text[name.next..], &text[..name.place.start]);
        let touches_name = name.next == name.place.end;
        let (form, width) = match (rest, sign(rest, touches_name)) {
            // `${PASSWORD:-value}` gives a default value, but `${PASSWORD:?text}` only an error message.
            ([b':', b'-' | b'=', ..], _) if before.ends_with(b"${") => (Form::Tight, 2),
            ([b':', b'?' | b'+', ..], _) if before.ends_with(b"${") => return None,
            // A bold label in Markdown: `**Password:** value`.
            ([b':', b'*', b'*', b' ', ..], _) => (Form::Spaced, 3),
            // PowerShell's `-Password:value`.
            ([b':', b'!'..=b'9' | b';'.., ..], _) if name.is_flag() && touches_name => (Form::Flag, 1),
            (_, Some(sign)) => sign,
            _ if name.is_flag() && !name.is_quoted() && !touches_name => (Form::Flag, 0),
            _ => return None,
        };
        let value = name.next + width;
        let value = value + if form == Form::Spaced { lines::blanks(&text[value..]) } else { 0 };
        Some(Self { name, form, value })
    }

    pub fn secret(&self, text: &[u8]) -> Option<Range<usize>> {
        let start = self.value + literal_prefix(&text[self.value..]);
        match Quote::at(&text[start..]) {
            Some(quote) => self.quoted(text, quote, start + quote.width()),
            None => self.bare(text, start),
        }
    }

    fn quoted(&self, text: &[u8], quote: Quote, start: usize) -> Option<Range<usize>> {
        let value = &text[start..quote.end(head(text, start + SAMPLE), start)];
        // In `log("token: ", token)`, the quote after the colon closes a string and opens no value.
        let closes = match value {
            [b' ', ..] | [b',' | b')' | b';' | b'+' | b'}' | b']' | b'\r' | b'\\'] => true,
            [b',' | b')' | b';' | b'}' | b']', next, ..] if b" ,;)}]\r\n\\".contains(next) => {
                !looks::is_secret(value, 8)
            }
            [b'+' | b',' | b'.', rest @ ..] => rest.ends_with(&value[..1]) && !looks::is_random(value),
            _ => false,
        };
        let is_secret =
            (self.name.is_quoted() || !closes) && is_secret_literal(self.name, without_scheme(value));
        is_secret.then(|| start..quote.end(text, start))
    }

    fn bare(&self, text: &[u8], start: usize) -> Option<Range<usize>> {
        let (window, kind) = (head(text, start + SAMPLE), self.name.kind);
        let rest = &window[start..];
        let is_list = match kind {
            Kind::Authorization => scheme(rest, LIST_SCHEMES) > 0,
            Kind::Cookie => {
                matches!(
                    rest[run(rest, |byte| is_word(byte) || byte == b'.').max(1).min(rest.len())..],
                    [b'=', b'!'..=b'<' | b'?'.., ..]
                )
            }
            _ => false,
        };
        if is_list {
            return Some(start..value::header_end(text, start));
        }
        let scheme = if kind == Kind::Password { 0 } else { scheme(rest, SCHEMES) };
        let (start, separators) = (start + scheme, self.separators(text));
        let end = value::bare_end(window, start, separators);
        let (value, after) = (&text[start..end], &window[end..]);
        let is_secret = is_secret_literal(self.name, value)
            && if scheme > 0 && kind == Kind::Authorization {
                !looks::is_common_word(value)
            } else {
                self.is_data(text, value, after)
            };
        is_secret.then(|| start..value::bare_end(text, start, separators))
    }

    /// The separators that end the value where another `name=` follows, guessed from the one before this name.
    fn separators(&self, text: &[u8]) -> &'static [u8] {
        match text[..self.name.place.start] {
            [.., b'?' | b'&'] => b"&",
            [.., b';'] | [.., b';', b' '] => b";",
            [.., b','] => b",",
            _ if self.name.is_variable() || self.form != Form::Tight => b"",
            _ => b"&;,",
        }
    }

    /// Whether an unquoted value is data, rather than code or the next word of a sentence.
    fn is_data(&self, text: &[u8], value: &[u8], after: &[u8]) -> bool {
        let (name, kind) = (self.name, self.name.kind);
        let is_count = (kind != Kind::Password && value.len() < 10 && value.iter().all(u8::is_ascii_digit))
            || (value.starts_with(b"0x") && value.len() <= 6);
        // `==`, `=>` and `::` are other operators.
        if is_count
            || (matches!(value[0], b'=' | b':' | b'>')
                && (looks::is_code(&value[1..]) || !looks::is_generated(value)))
        {
            return false;
        }
        // The name is part of an expression: `headers[token] = …`, or `e.accessToken=…` in minified code.
        let before = &text[..name.place.start];
        let is_in_code = (name.closed == name.place.end + 1 && text[name.place.end] == b']')
            || (kind != Kind::Password
                && before.ends_with(b".")
                && name.text[0].is_ascii_lowercase()
                && name.is_compound());
        if is_in_code {
            return kind.fits(value) && !looks::is_code(value);
        }
        if self.form == Form::Tight && name.is_variable() {
            return !value.ends_with(b"()");
        }
        // In `token: Secret = …`, the word after the colon is a type.
        if after.starts_with(b" = ")
            || looks::is_common_word(value)
            || (!name.is_flag() && looks::is_code(value))
        {
            return false;
        }
        let is_name = value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_$".contains(&byte));
        if is_name && value.len() >= 12 && looks::is_random(value) {
            return true;
        }
        match self.form {
            Form::Flag => {
                let is_metavariable =
                    is_name && names::kind(value).is_some() && !value[0].is_ascii_lowercase();
                !is_flag(value)
                    && !is_metavariable
                    && (kind == Kind::Password || !is_name || value.len() >= 8)
            }
            // A variable that is passed as an argument is no secret: `login(password=password)`.
            Form::Tight => {
                !(is_name && matches!(after, [b',' | b')', ..] | [b';', b'\r' | b'\n' | b'}', ..]))
            }
            Form::Spaced if !is_name => {
                let shortest = if kind == Kind::Password { 4 } else { 6 };
                // More text on the line suggests prose or an expression, but a password with a digit counts anyway.
                let stands_alone = kind == Kind::Password && value.iter().any(u8::is_ascii_digit);
                value.len() >= shortest
                    && value.iter().any(u8::is_ascii_alphanumeric)
                    && (stands_alone || ends_line(after) || kind.fits(value))
            }
            Form::Spaced => {
                let is_plain_word = value.iter().all(u8::is_ascii_lowercase);
                let is_reference = names::kind(value).is_some() && (!is_plain_word || value == name.text);
                let is_statement = ends_with_one_of(before, &["self.", "this.", "const ", "let ", "var "]);
                ends_line(after)
                    && !is_reference
                    && !is_statement
                    && (kind == Kind::Password || name.is_variable() || (value.len() >= 16 && is_plain_word))
            }
        }
    }
}

/// Whether `word` is a command-line flag. A leading dash is not enough, since some random values have one too.
pub fn is_flag(word: &[u8]) -> bool {
    word.starts_with(b"-") && (word.len() < 12 || word[1] == b'-' || !looks::is_generated(word))
}

fn ends_line(after: &[u8]) -> bool {
    lines::is_at_end(after) || matches!(after, [b'\r' | b'\\' | b'"', ..] | [b' ', b'#', ..])
}

/// Whether a value that is known to be data, and to belong to `name`, is a secret.
pub fn is_secret_literal(name: &Name, value: &[u8]) -> bool {
    let is_any = |part: &[u8]| name.kind.fits(part);
    if !name.kind.is_certain() {
        return is_any(value)
            || value.split(|&byte| byte == b',').take(8).any(|part| is_any(part.trim_ascii()));
    }
    if looks::is_placeholder(value) || looks::is_version(value) || is_label(name, value) {
        return false;
    }
    match name.kind {
        // Only a path is exempt, not a bare file name: a password such as `my.pass` looks like one.
        Kind::Password => {
            let is_folder = tail(name.text, 3).eq_ignore_ascii_case(b"pwd")
                && !name.is_compound()
                && !looks::is_key(value);
            !(looks::is_path(value) && (is_folder || looks::is_location(value)))
        }
        Kind::Cookie => value.contains(&b'=') || is_any(value),
        // A bare `token` is often a parser's, whose value is a word or punctuation, so more evidence is needed.
        Kind::Token if name.text.eq_ignore_ascii_case(b"token") && !name.is_variable() => {
            is_any(value)
                || (value.len() >= 5 && value.iter().any(u8::is_ascii_digit) && !looks::is_location(value))
                || (value.len() >= 12 && value.contains(&b'-'))
        }
        _ => value.len() > 2 && !looks::is_location(value) && value.iter().any(u8::is_ascii_alphanumeric),
    }
}

/// Whether `value` only names or describes the secret: `PASSWORD = "password"`, or `"Enter your password"`.
fn is_label(name: &Name, value: &[u8]) -> bool {
    let letters = |text: &[u8]| -> Vec<u8> {
        text.iter().filter(|byte| !b"_- ".contains(byte)).map(u8::to_ascii_lowercase).collect()
    };
    let words = || value.split(|&byte| byte == b' ');
    let is_sentence = || {
        let is_label_word = |word: &[u8]| {
            let word = &word[..word.len() - run_back(word, |byte| byte.is_ascii_punctuation())];
            word.eq_ignore_ascii_case(names::last_word(name.text)) || looks::is_common_word(word)
        };
        value[0].is_ascii_uppercase()
            && words().any(is_label_word)
            && !words().any(|word| looks::is_secret(word, 6))
    };
    let last_step = tail(name.text, run_back(name.text, is_word));
    (value.len() <= 2 * last_step.len() && letters(value) == letters(last_step))
        || (words().count() > 1 && is_sentence())
}

/// The width of what may stand between the operator and a literal: the type in `password: string = "…"`, a YAML tag or
/// anchor, the letter in `b"…"`, or the first two quotes of `"""`.
fn literal_prefix(text: &[u8]) -> usize {
    let name = run(head(text, 64), |byte| is_word(byte) || byte == b'&');
    let tag = run(head(text, 2), |byte| byte == b'!' || byte == b'&');
    let tag_end = tag + run(head(&text[tag..], 16), |byte| byte.is_ascii_lowercase() || byte == b'_');
    let annotation = match &text[name..] {
        [b' ', b'=', b' ', next, ..] if name > 0 && !next.is_ascii_digit() => name + 3,
        _ if tag > 0
            && tag_end > tag
            && matches!(text[tag_end..], [b' ', b'/'..=b'9' | b'A'..=b'z' | b'"' | b'+', ..])
            && !text.starts_with(b"&mut ")
            && !text.starts_with(b"!secret ") =>
        {
            tag_end + 1
        }
        _ => 0,
    };
    annotation
        + match &text[annotation..] {
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => 2,
            [b'b' | b'f' | b'r' | b'u' | b'L' | b'N' | b'@' | b'$', rest @ ..] => {
                usize::from(Quote::at(rest).is_some())
            }
            _ => 0,
        }
}

/// The credential of `Bearer …`, or else all of `value`.
pub fn without_scheme(value: &[u8]) -> &[u8] {
    &value[scheme(value, SCHEMES)..]
}

/// The width of an authorization scheme and its space, at the start of `text`.
fn scheme(text: &[u8], schemes: &[&str]) -> usize {
    let word = run(head(text, 24), is_word);
    if text.get(word) == Some(&b' ') && is_one_of(&text[..word], schemes) { word + 1 } else { 0 }
}
