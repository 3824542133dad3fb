//! The fast path, for a compact line: one whole record, with no space outside its strings, and no escape in the
//! fields of its envelope.
//!
//! Whatever it accepts, [`Envelope::parse_untimed`] reads the same way. It may decline any line.

use std::borrow::Cow;

use super::survey::{Survey, survey};
use super::valid::{object_end, value_end};
use crate::Envelope;
use crate::escape::plain_run;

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

    /// # Safety
    /// `text` must be the line that this is a stretch of.
    #[inline]
    unsafe fn of(self, text: &str) -> Option<&str> {
        // SAFETY: a cursor made it, which stops only within the line and next to an ASCII byte.
        (self.start > 0).then(|| unsafe { text.get_unchecked(self.start as usize..self.end as usize) })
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
    type_name: Span,
    id: Span,
    agent_id: Span,
    data: Span,
    observe: Span,
}

impl Layout {
    /// `None` unless the line is compact. A payload that `reads` declines is only checked for signs of damage.
    #[inline]
    pub fn read(line: &[u8], reads: Reads) -> Option<Self> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.first() != Some(&b'{') || line.last() != Some(&b'}') {
            return None;
        }
        let Survey { is_ascii, looks_whole } = survey(line)?;
        let text = if is_ascii {
            // SAFETY: ASCII is UTF-8.
            unsafe { str::from_utf8_unchecked(line) }
        } else {
            simdutf8::basic::from_utf8(line).ok()?
        };
        let mut cursor = Cursor { text, at: 1, looks_whole };
        let mut layout = Self { len: line.len(), ..Self::default() };
        loop {
            member(&mut cursor, &mut layout, reads)?;
            if !cursor.eat(b",") {
                break;
            }
        }
        (cursor.at + 1 == line.len() && layout.type_name.start > 0).then_some(layout)
    }

    #[inline]
    pub fn has_time(&self) -> bool {
        self.ts.is_some() || self.timestamp.start > 0
    }

    /// # Safety
    /// `line` must be the bytes that [`Self::read`] made this layout from.
    #[inline]
    pub unsafe fn envelope<'a>(&self, line: &'a [u8]) -> Envelope<'a> {
        // SAFETY: `read` found these bytes to be UTF-8.
        let text = unsafe { str::from_utf8_unchecked(&line[..self.len]) };
        // SAFETY: and made each span of them.
        let field = |span: Span| unsafe { span.of(text) };
        Envelope {
            ts: self.ts,
            timestamp: field(self.timestamp).map(Cow::Borrowed),
            agent: field(self.agent).map(Cow::Borrowed),
            session: field(self.session).map(Cow::Borrowed),
            type_name: Cow::Borrowed(field(self.type_name).unwrap_or_default()),
            id: field(self.id).map(Cow::Borrowed),
            agent_id: field(self.agent_id).map(Cow::Borrowed),
            data: field(self.data).unwrap_or("{}"),
            observe: field(self.observe),
            text,
        }
    }
}

impl<'a> Envelope<'a> {
    /// As [`Self::parse_untimed`], for a line whose payload is known to be valid and to be its last field.
    pub fn of_sound_line(text: &'a str) -> Option<Self> {
        let layout = Layout::read(text.as_bytes(), |_| false);
        // SAFETY: the layout was just read from this line.
        layout.map(|layout| unsafe { layout.envelope(text.as_bytes()) }).or_else(|| Self::parse_untimed(text))
    }
}

/// Whether the payload of a type must be validated.
pub type Reads = fn(&str) -> bool;

#[inline]
fn member(cursor: &mut Cursor<'_>, layout: &mut Layout, reads: Reads) -> Option<()> {
    match cursor.ahead().first_chunk()? {
        br#""ts""# => layout.ts = Some(cursor.past(br#""ts":"#)?.integer()?),
        br#""age"# if cursor.eat(br#""agent":""#) => layout.agent = cursor.string()?,
        br#""age"# if cursor.eat(br#""agentId":""#) => layout.agent_id = cursor.string()?,
        br#""ses"# if cursor.eat(br#""session":""#) => layout.session = cursor.string()?,
        br#""typ"# if cursor.eat(br#""type":""#) => layout.type_name = cursor.string()?,
        br#""id""# => layout.id = cursor.past(br#""id":""#)?.string()?,
        br#""tim"# if cursor.eat(br#""timestamp":""#) => layout.timestamp = cursor.string()?,
        br#""obs"# if cursor.eat(br#""observe":"#) => layout.observe = cursor.object()?,
        br#""dat"# if cursor.eat(br#""data":"#) => {
            layout.data = if may_skim(cursor, layout, reads) { cursor.rest() } else { cursor.object()? };
        }
        _ => {
            let Span { start, end } = cursor.past(b"\"")?.string()?;
            let key = &cursor.text.as_bytes()[start as usize..end as usize];
            // A field of the envelope gets here if its value is no string. It must then undo any earlier one.
            if matches!(key, b"agent" | b"agentId" | b"session" | b"type" | b"timestamp") {
                return None;
            }
            cursor.past(b":")?;
            cursor.at = value_end(cursor.text.as_bytes(), cursor.at)?;
        }
    }
    Some(())
}

/// Whether the rest of the line is an unread payload that shows no sign of damage. Only in our
/// own layout does the payload follow the envelope's fields.
#[inline]
fn may_skim(cursor: &Cursor<'_>, layout: &Layout, reads: Reads) -> bool {
    // SAFETY: this cursor made the span.
    let type_name = unsafe { layout.type_name.of(cursor.text) };
    cursor.looks_whole
        && layout.ts.is_some()
        && cursor.ahead().ends_with(b"}}")
        && !type_name.is_none_or(reads)
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    looks_whole: bool,
}

#[expect(clippy::inline_always, reason = "a call keeps the cursor out of the registers")]
impl<'a> Cursor<'a> {
    #[inline(always)]
    fn ahead(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, literal: &[u8; N]) -> bool {
        let found = self.ahead().starts_with(literal);
        if found {
            self.at += N;
        }
        found
    }

    #[inline(always)]
    fn past<const N: usize>(&mut self, literal: &[u8; N]) -> Option<&mut Self> {
        self.eat(literal).then_some(self)
    }

    #[inline(always)]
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
    #[inline(always)]
    fn string(&mut self) -> Option<Span> {
        let start = self.at;
        self.at += plain_run(self.ahead());
        let span = Span::new(start, self.at);
        self.eat(b"\"").then_some(span)
    }

    #[inline(always)]
    fn object(&mut self) -> Option<Span> {
        let start = self.at;
        self.at = object_end(self.text.as_bytes(), start)?;
        Some(Span::new(start, self.at))
    }

    /// All up to the record's closing brace.
    #[inline(always)]
    fn rest(&mut self) -> Span {
        let start = std::mem::replace(&mut self.at, self.text.len() - 1);
        Span::new(start, self.at)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;

    const LINE: &str = concat!(
        r#"\{("ts":[1-9][0-9]{0,12},)?"type":"[a-z.é]{1,9}""#,
        r#"(,"(agent|agentId|session|id|timestamp|type|tim|sessionId|other)":("[a-z{}é\\]{0,40}"|null|true|7|\[(\{"id":1\})?\]))*"#,
        r#"(,"(data|observe)":\{("[a-z]{0,3}":("([a-z{}:,]|\\[n"\\]){0,70}"|-?[0-9]\.5|\{\}|\[null\]))?\}){0,2}\}"#,
    );

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn a_line_that_is_accepted_reads_as_serde_reads_it(
            line in LINE,
            edits in prop::collection::vec((any::<Index>(), 0..2usize, select(&b"{}[]\",:\\0 .\xff"[..])), 0..3),
        ) {
            let mut line = line.into_bytes();
            for (at, len, byte) in edits {
                let at = at.index(line.len());
                line.splice(at..at + len, [byte]);
            }
            if let Some(layout) = Layout::read(&line, |_| true) {
                // SAFETY: the layout was just read from this line.
                let envelope = unsafe { layout.envelope(&line) };
                prop_assert_eq!(Some(envelope), Envelope::parse_untimed(str::from_utf8(&line)?));
            }
        }
    }

    #[test]
    fn other_keys_are_passed_over() {
        let line = br#"{"type":"x","data":{"a":1},"timestamp":"t","parent":null,"sessionId":"s\n","list":[{"n":1}]}"#;
        assert!(Layout::read(line, |_| true).is_some());
    }
}
