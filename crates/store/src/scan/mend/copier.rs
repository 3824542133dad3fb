//! Copies one JSON object, fed line by line, into strict JSON on one line.
//!
//! It follows strings and structure, which tell where the object ends or breaks. Numbers and
//! literals are left to the parser that reads the copy.

use observe_json::MAX_LINE_BYTES;
use observe_json::escape::plain_run;
use observe_json::syntax::{Escape, UNIT_ESCAPE_BYTES, escape};

/// Bounds the memory that a line of nothing but `[` can take.
const MAX_DEPTH: usize = 4096;

pub struct Line<'a> {
    pub number: u64,
    pub bytes: &'a [u8],
    /// The offset of the first byte that is not white space.
    pub indent: usize,
    /// The last earlier line that is not blank.
    pub previous: u64,
}

impl Line<'_> {
    pub fn place(&self, at: usize) -> Place {
        Place { line: self.number, line_before: if at <= self.indent { self.previous } else { self.number } }
    }
}

/// The position of a byte, as line numbers.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub line: u64,
    /// The line of the last byte before it that is not white space.
    pub line_before: u64,
}

/// An object or array within the copy.
#[derive(Clone, Copy)]
pub struct Container {
    pub offset: usize,
    pub place: Place,
    is_object: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expect {
    #[default]
    Value,
    Key,
    Colon,
    CommaOrClose,
    RestOfKey,
    RestOfString,
}

/// Why [`Copier::copy`] stopped.
pub enum CopyEnd {
    EndOfLine,
    Closed,
    /// The next byte cannot continue the object.
    Broken,
    TooLong,
}

#[derive(Default)]
pub struct Copier {
    pub text: Vec<u8>,
    open: Vec<Container>,
    expect: Expect,
    /// Set if the last string ends with `{`, white space aside: a new record may start there. The next token clears it.
    pub trailing_brace: Option<Place>,
    /// The object that the last token closed. `None` if its `}` opens an indented line, as in a pretty-printed value.
    pub just_closed: Option<Container>,
}

impl Copier {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Whether the next byte directly follows a string's closing quote.
    pub fn is_after_quote(&self) -> bool {
        matches!(self.expect, Expect::Colon | Expect::CommaOrClose) && self.text.ends_with(b"\"")
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.open.clear();
        (self.trailing_brace, self.just_closed) = (None, None);
    }

    /// Starts after the `{` at `place`.
    pub fn begin(&mut self, place: Place) {
        self.clear();
        self.text.push(b'{');
        self.open.push(Container { offset: 0, place, is_object: true });
        self.expect = Expect::Key;
    }

    /// Starts after the `{` at `place` and the quote that opens its first key.
    pub fn begin_in_key(&mut self, place: Place) {
        self.begin(place);
        self.text.push(b'"');
        self.expect = Expect::RestOfKey;
    }

    /// Copies from `at` on, and leaves `at` on the first byte not taken.
    pub fn copy(&mut self, line: &Line<'_>, at: &mut usize) -> CopyEnd {
        while self.text.len() <= MAX_LINE_BYTES {
            let in_string = matches!(self.expect, Expect::RestOfKey | Expect::RestOfString);
            if *at == line.bytes.len() {
                if in_string {
                    self.text.extend_from_slice(br"\n");
                }
                return CopyEnd::EndOfLine;
            }
            let taken = if in_string { self.string_part(line, *at) } else { self.token(line, *at) };
            let Some(taken) = taken else { return CopyEnd::Broken };
            *at += taken;
            if self.open.is_empty() {
                return CopyEnd::Closed;
            }
        }
        CopyEnd::TooLong
    }

    /// Takes one token or one run of white space, and gives its length.
    fn token(&mut self, line: &Line<'_>, at: usize) -> Option<usize> {
        let rest = &line.bytes[at..];
        let in_object = self.open.last()?.is_object;
        let (mut len, mut closed) = (1, None);
        self.expect = match (rest[0], self.expect) {
            (b' ' | b'\t' | b'\r', _) => {
                len = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
                if at > 0 && len < rest.len() {
                    self.text.extend(rest[..len].iter().filter(|&&byte| byte != b'\r'));
                }
                return Some(len);
            }
            (b'"', Expect::Key) => Expect::RestOfKey,
            (b'"', Expect::Value) => Expect::RestOfString,
            (b',', Expect::CommaOrClose) if in_object => Expect::Key,
            (b',', Expect::CommaOrClose) | (b':', Expect::Colon) => Expect::Value,
            // Pretty printers indent what is nested, so a brace in the first column starts a record.
            (b'{', _) if at == 0 => return None,
            (byte @ (b'{' | b'['), Expect::Value) if self.depth() < MAX_DEPTH => {
                let brace = byte == b'{';
                self.open.push(Container {
                    offset: self.text.len(),
                    place: line.place(at),
                    is_object: brace,
                });
                if brace { Expect::Key } else { Expect::Value }
            }
            (b'}', Expect::Key | Expect::CommaOrClose) if in_object => {
                closed = self
                    .open
                    .pop()
                    .filter(|object| object.place.line == line.number || at != line.indent || at == 0);
                Expect::CommaOrClose
            }
            (b']', Expect::Value | Expect::CommaOrClose) if !in_object => {
                self.open.pop();
                Expect::CommaOrClose
            }
            (b'-' | b'0'..=b'9' | b't' | b'f' | b'n', Expect::Value) => {
                len = rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                    .count();
                Expect::CommaOrClose
            }
            _ => return None,
        };
        self.text.extend_from_slice(&rest[..len]);
        (self.trailing_brace, self.just_closed) = (None, closed);
        Some(len)
    }

    /// Takes one quote, escape, control byte or run of text, and gives its length.
    fn string_part(&mut self, line: &Line<'_>, at: usize) -> Option<usize> {
        let rest = &line.bytes[at..];
        match rest[0] {
            b'"' => {
                self.text.push(b'"');
                self.expect =
                    if self.expect == Expect::RestOfKey { Expect::Colon } else { Expect::CommaOrClose };
                Some(1)
            }
            b'\\' => {
                self.trailing_brace = None;
                let (copy, len) = match escape(rest) {
                    Escape::Valid(len) => (&rest[..len], len),
                    Escape::LoneSurrogate => ("\u{fffd}".as_bytes(), UNIT_ESCAPE_BYTES),
                    Escape::Invalid => return None,
                };
                self.text.extend_from_slice(copy);
                Some(len)
            }
            // Reading across a zero-filled stretch would join one record's head to another's tail.
            0 if self.depth() == 1 || rest.get(1) == Some(&0) => None,
            control @ ..b' ' => {
                let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
                self.text.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(control >> 4), hex(control & 15)]);
                Some(1)
            }
            _ => {
                let run = &rest[..plain_run(rest)];
                if let Some(last) = run.iter().rposition(|&byte| byte != b' ') {
                    self.trailing_brace = (run[last] == b'{').then(|| line.place(at + last));
                }
                for chunk in run.utf8_chunks() {
                    self.text.extend_from_slice(chunk.valid().as_bytes());
                    if !chunk.invalid().is_empty() && self.text.len() <= MAX_LINE_BYTES {
                        self.text.extend_from_slice("\u{fffd}".as_bytes());
                    }
                }
                Some(run.len())
            }
        }
    }
}
