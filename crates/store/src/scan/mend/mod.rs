//! The slow path: finds the whole records in lines that are reformatted or damaged, in one pass.
//!
//! An object is copied until it closes or its syntax breaks. A crash can tear a record, and the next record is then
//! glued to it on the same line. That shows in one of three ways, depending on where the tear is:
//! - in a string, `{"a":"te{"ts":2…`: the string ends with `{`, and the new record's first key breaks the syntax;
//! - where no value may stand, `{"a":1{"ts":2…`: the new record's `{` breaks the syntax;
//! - where a value may stand, `{"a":{"ts":2…}`: the new record reads as that value, and then nothing follows.
//!
//! An object found after damage may also be an event that a payload quotes; the bytes before and after it decide. The
//! third case looks just like a tear right after a quoted event, so there the times decide: a real record is newer than
//! the one it is glued to, and a quoted event is not.

mod copier;

use std::collections::VecDeque;

use observe_json::Envelope;
use observe_sources::files_with_row;

use super::{Cause, Skipped};
use copier::{Copier, CopyEnd, Line, Place};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Whether an object may be a record, going by the bytes before it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    /// It starts a line or follows a whole record.
    #[default]
    TopLevel,
    /// It follows damage.
    Doubtful,
    /// It follows a key, a comma or a bracket of a damaged record.
    Nested,
}

/// A file may hold its records as the items of a JSON array, or of several in a row.
#[derive(Clone, Copy, Default, PartialEq)]
enum Array {
    #[default]
    Outside,
    Inside,
}

#[derive(Default)]
pub struct Mender {
    pub skipped: Skipped,
    array: Array,
    records: VecDeque<(u64, String)>,
    copier: Copier,
    first_line: u64,
    standing: Standing,
    /// The last two bytes skipped as damage, white space aside. `None` if there was no damage since the last record.
    debris: Option<[u8; 2]>,
    last_filled_line: u64,
    last_line_terminated: bool,
    /// The time of the last record: its `ts`, or else its `timestamp`.
    last_ts: Option<i64>,
    last_timestamp: String,
    bytes_fed: u64,
    bytes_kept: u64,
}

impl Mender {
    pub fn is_between_records(&self) -> bool {
        self.copier.depth() == 0
    }

    pub fn has_record(&self) -> bool {
        !self.records.is_empty()
    }

    /// The next record found, with its first line. [`Envelope::parse_untimed`] accepts it.
    pub fn take(&mut self) -> Option<(u64, String)> {
        self.records.pop_front()
    }

    /// How many of the bytes fed belong to no record.
    pub fn waste(&self) -> u64 {
        self.bytes_fed.saturating_sub(self.bytes_kept + self.copier.text.len() as u64)
    }

    /// Remembers the time of a whole record, for judging the damage that may follow it.
    #[inline]
    pub fn note_record(&mut self, record: &Envelope<'_>) {
        self.debris = None;
        self.last_ts = record.ts;
        if let (None, Some(timestamp)) = (record.ts, &record.timestamp) {
            timestamp.as_ref().clone_into(&mut self.last_timestamp);
        }
    }

    /// Reads one line, given without its line feed.
    pub fn feed(&mut self, number: u64, bytes: &[u8], terminated: bool) -> Result<(), Cause> {
        let bytes =
            bytes.strip_prefix(BYTE_ORDER_MARK).filter(|_| self.is_between_records()).unwrap_or(bytes);
        self.bytes_fed += bytes.len() as u64 + u64::from(terminated);
        let indent = bytes.len() - bytes.trim_ascii_start().len();
        let line = Line { number, bytes, indent, previous: self.last_filled_line };
        let mut at = 0;
        while !self.is_between_records() || self.seek(&line, &mut at) {
            match self.copier.copy(&line, &mut at) {
                CopyEnd::EndOfLine => break,
                CopyEnd::Closed => self.close(&line, at),
                CopyEnd::Broken => self.resume(&line, &mut at),
                CopyEnd::TooLong => return Err(Cause::LineTooLong(self.first_line)),
            }
        }
        if indent < bytes.len() {
            (self.last_filled_line, self.last_line_terminated) = (number, terminated);
        }
        Ok(())
    }

    /// Gives up on an object that the end of the file leaves open. False if there is none.
    pub fn finish(&mut self) -> bool {
        let open = !self.is_between_records();
        if open {
            self.abandon(self.last_filled_line, self.last_line_terminated);
        }
        // An array that never closes has lost its last items.
        if std::mem::take(&mut self.array) == Array::Inside {
            self.skipped.add(self.last_filled_line);
        }
        open
    }

    /// Skips to the next `{` of the line and begins an object there. False if there is none.
    fn seek(&mut self, line: &Line<'_>, at: &mut usize) -> bool {
        while let Some(&byte) = line.bytes.get(*at) {
            if byte == b'{' {
                let standing = match self.debris {
                    None => Standing::TopLevel,
                    Some(_) if *at == 0 => Standing::TopLevel,
                    Some([b'"', b':'] | [_, b'[' | b',']) => Standing::Nested,
                    Some(_) => Standing::Doubtful,
                };
                self.begin(line, at, standing);
                return true;
            }
            if line.bytes[*at..].starts_with(BYTE_ORDER_MARK) {
                *at += BYTE_ORDER_MARK.len();
                continue;
            }
            if !byte.is_ascii_whitespace() && !self.take_array_syntax(&line.bytes[*at..]) {
                self.debris = Some([self.debris.map_or(0, |[_, last]| last), byte]);
                self.skipped.add(line.number);
            }
            *at += 1;
        }
        false
    }

    /// If `rest` starts with a bracket or comma of an array of records, tracks it and returns true: it is not damage.
    fn take_array_syntax(&mut self, rest: &[u8]) -> bool {
        let opens_objects = matches!(rest[1..].trim_ascii_start(), [] | [b'{' | b']', ..]);
        self.array = match (self.array, rest[0]) {
            _ if self.debris.is_some() => return false,
            (Array::Outside, b'[') if opens_objects => Array::Inside,
            (Array::Inside, b',') => Array::Inside,
            (Array::Inside, b']') => Array::Outside,
            _ => return false,
        };
        true
    }

    fn begin(&mut self, line: &Line<'_>, at: &mut usize, standing: Standing) {
        self.copier.begin(line.place(*at));
        (self.first_line, self.standing) = (line.number, standing);
        *at += 1;
    }

    /// Keeps or drops the object that ends before `at`.
    fn close(&mut self, line: &Line<'_>, at: usize) {
        let after = line.bytes[at..].trim_ascii_start();
        let ends_array = self.array == Array::Inside && after.starts_with(b"]");
        let stands_alone = (ends_array || !matches!(after, [b'}' | b']', ..] | [b',', b'"', ..]))
            && match self.standing {
                Standing::TopLevel => true,
                Standing::Doubtful => self.copier.just_closed.is_some() && !after.starts_with(b","),
                Standing::Nested => false,
            };
        if stands_alone && self.keep(0, self.first_line, |_, _| true) {
            self.copier.clear();
        } else {
            self.discard(line.number);
        }
    }

    /// Drops the object that broke at `at`, and begins the one that broke it, if any.
    fn resume(&mut self, line: &Line<'_>, at: &mut usize) {
        let Place { line_before, .. } = line.place(*at);
        if let Some(brace) = self.copier.trailing_brace.filter(|_| self.copier.is_after_quote())
            && line.bytes[*at].is_ascii_alphabetic()
        {
            self.discard(brace.line_before);
            self.copier.begin_in_key(brace);
            (self.first_line, self.standing) = (brace.line, Standing::Doubtful);
        } else if line.bytes[*at] == b'{' {
            self.abandon(line_before, true);
            self.begin(line, at, Standing::Doubtful);
        } else {
            self.abandon(line_before, line_before < line.number);
        }
    }

    /// Drops the open object, but keeps its last value if that is really a record glued on after a tear. That is only
    /// possible if the object stops `at_boundary`: at a line's end or at the start of another record.
    fn abandon(&mut self, last_line: u64, at_boundary: bool) {
        match self.copier.just_closed.filter(|_| at_boundary) {
            Some(value) if self.keep(value.offset, value.place.line, Self::was_glued) => {
                self.discard(value.place.line_before);
                self.debris = None;
            }
            _ => self.discard(last_line),
        }
    }

    /// Whether the last value of the open object was written after that object was torn.
    fn was_glued(&self, value: &Envelope<'_>) -> bool {
        let in_envelope = self.copier.depth() == 1 && self.standing == Standing::TopLevel;
        match (value.ts, leading_ts(&self.copier.text).or(self.last_ts)) {
            // The value is a direct field of the torn record, and no such field is itself a record with a `ts`.
            (Some(_), _) if in_envelope => true,
            (Some(ts), Some(torn)) => ts > torn,
            (None, None) if !self.last_timestamp.is_empty() => {
                value.timestamp.as_deref() > Some(self.last_timestamp.as_str())
            }
            _ => false,
        }
    }

    /// Queues the copied text from `offset` on, if that is a record and `accept` agrees.
    fn keep(&mut self, offset: usize, line: u64, accept: fn(&Self, &Envelope<'_>) -> bool) -> bool {
        // Failing a parse is slow, and debris can hold millions of tiny objects.
        const SHORTEST_RECORD: &str = r#"{"ts":0,"type":""}"#;
        let bytes = self.copier.text[offset..].trim_ascii_end();
        if bytes.len() < SHORTEST_RECORD.len() {
            return false;
        }
        let Ok(text) = String::from_utf8(bytes.to_vec()) else { return false };
        // Only a whole line can be a transcript's row without a time. Within damage, that is more likely a payload.
        let is_line = offset == 0 && self.standing == Standing::TopLevel;
        let is_record =
            |record: &Envelope| record.has_time() || (is_line && files_with_row(record).is_some());
        let record =
            Envelope::parse_untimed(&text).filter(|record| is_record(record) && accept(self, record));
        let Some(record) = record else { return false };
        self.note_record(&record);
        self.bytes_kept += text.len() as u64;
        self.records.push_back((line, text));
        true
    }

    fn discard(&mut self, last_line: u64) {
        for line in self.first_line..=last_line.max(self.first_line) {
            self.skipped.add(line);
        }
        self.debris = Some([0, 0]);
        self.copier.clear();
    }
}

fn leading_ts(text: &[u8]) -> Option<i64> {
    let rest = text.strip_prefix(br#"{"ts":"#)?.trim_ascii_start();
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}
