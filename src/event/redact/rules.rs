//! The built-in rules, and the checks of those too small for a file of their own.

use std::ops::Range;

use super::names::KEYWORDS;
use super::shapes::{SHAPES, Shape};
use super::{assignment, head, is_word, position, run, run_back, tail, value};

/// What to look for around an anchor.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The anchor is itself a secret, from the environment.
    Known,
    Shape(&'static Shape),
    /// The anchor is the last word of a secret-looking name.
    Assignment,
    Jwt,
    PrivateKey,
    UrlPassword,
    CurlUser,
    Bearer,
}

/// Each built-in anchor with its rule.
pub fn built_in() -> impl Iterator<Item = (&'static str, Rule)> {
    let shapes = SHAPES
        .iter()
        .flat_map(|shape| shape.prefixes.iter().map(move |&prefix| (prefix, Rule::Shape(shape))));
    let keywords = KEYWORDS.iter().map(|&(keyword, _)| (keyword, Rule::Assignment));
    shapes.chain(keywords).chain([
        (".eyJ", Rule::Jwt),
        ("BEGIN ", Rule::PrivateKey),
        ("://", Rule::UrlPassword),
        ("-u ", Rule::CurlUser),
        ("-user ", Rule::CurlUser),
        ("bearer ", Rule::Bearer),
    ])
}

impl Rule {
    pub const FAMILIES: usize = 8;

    /// The variant's number, below [`Self::FAMILIES`].
    pub fn family(self) -> usize {
        match self {
            Self::Known => 0,
            Self::Shape(_) => 1,
            Self::Assignment => 2,
            Self::Jwt => 3,
            Self::PrivateKey => 4,
            Self::UrlPassword => 5,
            Self::CurlUser => 6,
            Self::Bearer => 7,
        }
    }

    pub fn ignores_case(self) -> bool {
        matches!(self, Self::Assignment | Self::Bearer)
    }

    /// Whether there may be a secret at `anchor`. Adding text on either side never makes this false.
    pub fn suspect(self, text: &[u8], anchor: Range<usize>) -> bool {
        let (before, after) = (&text[..anchor.start], &text[anchor.end..]);
        match self {
            Self::Known | Self::Jwt => true,
            Self::Shape(shape) => shape.suspect(after),
            Self::Assignment => assignment::suspect(text, anchor),
            Self::PrivateKey => position(head(after, 32), b"PRIVATE KEY").is_some(),
            Self::UrlPassword => authority(after).contains(&b'@'),
            Self::CurlUser => position(tail(before, 256), b"curl").is_some(),
            Self::Bearer => run(head(after, 16), is_bearer) == 16,
        }
    }

    /// The secret at a suspect `anchor`, if there is one. It starts and ends between characters.
    pub fn secret(self, text: &[u8], anchor: Range<usize>) -> Option<Range<usize>> {
        match self {
            Self::Known => Some(anchor),
            Self::Shape(shape) => shape.secret(text, anchor),
            Self::Assignment => assignment::secret(text, anchor),
            Self::Jwt => jwt(text, anchor.start),
            Self::PrivateKey => private_key(text, anchor.start),
            Self::UrlPassword => url_password(text, anchor.end),
            Self::CurlUser => curl_password(text, anchor.end),
            Self::Bearer => bearer(text, anchor.end),
        }
    }
}

/// A JWT whose header ends at `dot`.
fn jwt(text: &[u8], dot: usize) -> Option<Range<usize>> {
    let word = dot - run_back(&text[..dot], is_word);
    let start = word + position(&text[word..dot], b"eyJ")?;
    let end = dot + run(&text[dot..], |byte| is_word(byte) || byte == b'.');
    Some(start..end - run_back(&text[..end], |byte| byte == b'.'))
}

/// A key from its `BEGIN` line through its `END` line, or through the end of the text.
fn private_key(text: &[u8], begin: usize) -> Option<Range<usize>> {
    let dashes = run_back(tail(&text[..begin], 5), |byte| matches!(byte, b'-' | b' '));
    if !text[begin - dashes..].starts_with(b"----") {
        return None;
    }
    let end = memchr::memmem::find_iter(&text[begin..], "END ").find_map(|at| {
        let label = begin + at;
        let line = head(&text[label..], 48);
        let close = position(line, b"----")?;
        position(&line[..close], b"PRIVATE KEY")?;
        Some(label + close + run(head(&line[close..], 5), |byte| byte == b'-'))
    });
    Some(begin - dashes..end.unwrap_or(text.len()))
}

/// A URL's user, password and host. It ends before the next URL's slashes at the latest.
fn authority(text: &[u8]) -> &[u8] {
    &text[..run(text, |byte| byte > b' ' && !matches!(byte, b'/' | b'"' | b'`'))]
}

fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let authority = authority(&text[start..]);
    let user = &authority[..memchr::memrchr(b'@', authority)?];
    let Some(colon) = memchr::memchr(b':', user) else {
        // A token in the user's place.
        return (user.iter().all(|&byte| is_word(byte)) && value::looks_random(user))
            .then_some(start..start + user.len());
    };
    let password = &user[colon + 1..];
    let digits = run(password, |byte| byte.is_ascii_digit());
    let is_port = digits > 0 && matches!(password.get(digits), Some(b'?' | b',' | b'\'' | b'\\'));
    (!is_port && !value::is_placeholder(password)).then_some(start + colon + 1..start + user.len())
}

/// The password of `curl -u user:password`.
fn curl_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let colon = start + run(head(&text[start..], 128), |byte| byte > b' ' && byte != b':');
    if text.get(colon) != Some(&b':') {
        return None;
    }
    let end = value::bare_end(text, colon + 1);
    let password = &text[colon + 1..end];
    let is_url_or_group = password.starts_with(b"//") || text[start..colon].iter().all(u8::is_ascii_digit);
    (!is_url_or_group && !value::is_placeholder(password)).then_some(colon + 1..end)
}

fn is_bearer(byte: u8) -> bool {
    is_word(byte) || b".~+/=".contains(&byte)
}

fn bearer(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = start + run(&text[start..], is_bearer);
    let end = end - run_back(&text[start..end], |byte| byte == b'.');
    value::looks_random(&text[start..end]).then_some(start..end)
}
