//! The fast path: one whole record on one line, with only known keys, and no space or escape
//! outside its payload.
//!
//! Whatever it accepts, [`Envelope::parse`] reads the same way. It may decline anything.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::survey::{Survey, survey};
use super::syntax::has_lone_surrogate;
use crate::event::envelope::Envelope;
use crate::event::escape::plain_run;

const UUID_BYTES: usize = 36;
const TIMESTAMP_BYTES: usize = "2026-01-01T00:00:00.000Z".len();

/// A stretch of the line. No field starts at offset 0, so that stands for an absent one.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    fn of(self, text: &str) -> Option<&str> {
        if self.start == 0 { None } else { text.get(self.start as usize..self.end as usize) }
    }
}

/// Where a record's fields lie in its line. It borrows nothing, so the scanner can decide on it first.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    len: usize,
    ts: Option<i64>,
    timestamp: Span,
    agent: Span,
    session: Span,
    kind: Span,
    id: Span,
    agent_id: Span,
    data: Span,
    observe: Span,
}

impl Layout {
    /// # Safety
    /// `line` must be the bytes that [`read`] made this layout from.
    #[inline]
    pub unsafe fn envelope<'a>(&self, line: &'a [u8]) -> Envelope<'a> {
        // SAFETY: `read` found these bytes to be UTF-8.
        let text = unsafe { str::from_utf8_unchecked(&line[..self.len]) };
        Envelope {
            ts: self.ts,
            timestamp: self.timestamp.of(text).map(Cow::Borrowed),
            agent: self.agent.of(text).map(Cow::Borrowed),
            session: self.session.of(text).map(Cow::Borrowed),
            kind: Cow::Borrowed(self.kind.of(text).unwrap_or_default()),
            id: self.id.of(text).map(Cow::Borrowed),
            agent_id: self.agent_id.of(text).map(Cow::Borrowed),
            data: self.data.of(text).unwrap_or("{}"),
            observe: self.observe.of(text),
            text,
        }
    }
}

/// Whether the payload of a type must be validated.
pub type Reads = fn(&str) -> bool;

/// Where the record's fields lie, if the line is of that kind.
#[inline]
pub fn read(line: &[u8], reads: Reads) -> Option<Layout> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.first() != Some(&b'{') || line.last() != Some(&b'}') {
        return None;
    }
    let Survey { is_plain_ascii, looks_whole } = survey(line);
    let text = if is_plain_ascii {
        // SAFETY: ASCII is UTF-8.
        unsafe { str::from_utf8_unchecked(line) }
    } else {
        simdutf8::basic::from_utf8(line).ok()?
    };
    let mut cursor = Cursor { text, at: 1, looks_whole };
    let mut layout = Layout { len: line.len(), ..Layout::default() };
    loop {
        member(&mut cursor, &mut layout, reads)?;
        if !cursor.eat(b",") {
            break;
        }
    }
    let timed = layout.ts.is_some() || layout.timestamp.start > 0;
    (cursor.at + 1 == line.len() && layout.kind.start > 0 && timed).then_some(layout)
}

#[inline]
fn member(cursor: &mut Cursor<'_>, layout: &mut Layout, reads: Reads) -> Option<()> {
    if cursor.eat(br#""ts":"#) {
        layout.ts = Some(cursor.integer()?);
    } else if cursor.eat(br#""agent":""#) {
        layout.agent = cursor.string()?;
    } else if cursor.eat(br#""session":""#) {
        layout.session = cursor.string()?;
    } else if cursor.eat(br#""type":""#) {
        layout.kind = cursor.string()?;
    } else if cursor.eat(br#""id":""#) {
        layout.id = cursor.string_of::<UUID_BYTES>()?;
    } else if cursor.eat(br#""timestamp":""#) {
        layout.timestamp = cursor.string_of::<TIMESTAMP_BYTES>()?;
    } else if cursor.eat(br#""parentId":""#) {
        cursor.string_of::<UUID_BYTES>()?;
    } else if cursor.eat(br#""data":"#) {
        layout.data = if may_skim(cursor, layout, reads) { cursor.rest() } else { cursor.object()? };
    } else if cursor.eat(br#""agentId":""#) {
        layout.agent_id = cursor.string()?;
    } else if cursor.eat(br#""observe":"#) {
        layout.observe = cursor.object()?;
    } else if !(cursor.eat(br#""ephemeral":true"#)
        || cursor.eat(br#""parentId":null"#)
        || cursor.eat(br#""ephemeral":false"#))
    {
        return None;
    }
    Some(())
}

/// Whether the rest of the line is an unread payload that shows no sign of damage. Only in our
/// own layout does the payload follow the envelope's fields.
#[inline]
fn may_skim(cursor: &Cursor<'_>, layout: &Layout, reads: Reads) -> bool {
    cursor.looks_whole
        && layout.ts.is_some()
        && cursor.ahead().ends_with(b"}}")
        && !layout.kind.of(cursor.text).is_none_or(reads)
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    looks_whole: bool,
}

impl Cursor<'_> {
    #[inline]
    fn ahead(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn eat<const N: usize>(&mut self, literal: &[u8; N]) -> bool {
        let found = self.ahead().first_chunk() == Some(literal);
        if found {
            self.at += N;
        }
        found
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        const MAX_DIGITS: usize = 18;
        let ahead = self.ahead();
        let digits = ahead.iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit());
        let (count, value) =
            digits.fold((0, 0), |(count, sum), byte| (count + 1, sum * 10 + i64::from(byte - b'0')));
        let valid = count == 1 || (count > 1 && ahead[0] != b'0');
        self.at += count;
        valid.then_some(value)
    }

    /// The rest of a string that has no escape.
    #[inline]
    fn string(&mut self) -> Option<Span> {
        let start = self.at;
        self.at += plain_run(self.ahead());
        let span = Span::new(start, self.at);
        self.eat(b"\"").then_some(span)
    }

    /// As [`Self::string`], and quicker if the string has the usual `N` bytes.
    #[inline]
    fn string_of<const N: usize>(&mut self) -> Option<Span> {
        let special = |byte: u8| u8::from(byte == b'"') | u8::from(byte == b'\\') | u8::from(byte < b' ');
        match self.ahead().split_first_chunk::<N>() {
            Some((text, [b'"', ..])) if text.iter().fold(0, |any, &byte| any | special(byte)) == 0 => {
                let start = self.at;
                self.at += N + 1;
                Some(Span::new(start, start + N))
            }
            _ => self.string(),
        }
    }

    fn object(&mut self) -> Option<Span> {
        let start = self.at;
        if !self.eat(b"{}") {
            let json = self.text.get(start..).filter(|json| json.starts_with('{'))?;
            let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            self.at += values.byte_offset();
            if has_lone_surrogate(&json.as_bytes()[..values.byte_offset()]) {
                return None;
            }
        }
        Some(Span::new(start, self.at))
    }

    /// All up to the record's closing brace.
    fn rest(&mut self) -> Span {
        let start = std::mem::replace(&mut self.at, self.text.len() - 1);
        Span::new(start, self.at)
    }
}
