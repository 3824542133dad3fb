//! From a tape to its line.

use std::borrow::Cow;
use std::ops::Range;

use observe_config::Capture;
use observe_json::{Envelope, MAX_LINE_BYTES, escape};
use observe_model::own::TYPE_PREFIX;
use observe_redact::Redactor;
use serde::Serialize;

use crate::tape::{Keys, Malformed, Slice, Tape, Token};
use crate::writer::{JsonWriter, Keep, close};
use crate::{Allowed, EventType, Role, Texts, Vocabulary};

/// The longest agent name, session id, event type or event id, in bytes.
const MAX_NAME: usize = 512;
/// A buffer that one huge event has grown is shrunk to this.
const MAX_KEPT_BYTES: usize = 1 << 20;

pub struct Capturer {
    capture: Capture,
    keys: Keys,
    /// The keys again without the user's patterns, if there are any. A pattern must not change a price or a count,
    /// so facts are drawn from what the built-in rules leave.
    keys_for_facts: Option<Keys>,
    line: Vec<u8>,
    places: Places,
    whole_data: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    AsAsked,
    /// The line would have passed the reader's limit, so it holds only what `metadata` capture keeps.
    Reduced,
}

/// Where the JSON of each field was written in the line. The range of an absent field is empty.
#[derive(Default)]
struct Places {
    ts: i64,
    agent: Range<usize>,
    session: Range<usize>,
    type_name: Range<usize>,
    id: Range<usize>,
    subagent_id: Range<usize>,
    data: Range<usize>,
    facts: Range<usize>,
}

impl Capturer {
    pub fn new(capture: Capture, redactor: Redactor, vocabulary: &'static dyn Vocabulary) -> Self {
        Self {
            capture,
            keys_for_facts: redactor
                .has_patterns()
                .then(|| Keys::new(redactor.without_patterns(), vocabulary)),
            keys: Keys::new(redactor, vocabulary),
            line: Vec::new(),
            places: Places::default(),
            whole_data: Vec::new(),
        }
    }

    pub fn define_key(&mut self, name: &str) {
        self.keys.define(name);
        self.keys_for_facts.iter_mut().for_each(|keys| keys.define(name));
    }

    /// Writes the tape's line in place of the one before. Unless its facts are `known`, `draw` is given the line with
    /// its whole payload, if its type has facts or is unknown.
    pub fn write<Facts: Serialize>(
        &mut self,
        ts: i64,
        tape: &Tape,
        known: Option<&Facts>,
        mut draw: impl FnMut(&Envelope) -> Option<Facts>,
    ) -> Result<Fit, Malformed> {
        // The facts are drawn only once, since drawing them can change what the source remembers.
        let mut drawn = None;
        for (capture, fit) in [(self.capture, Fit::AsAsked), (Capture::Metadata, Fit::Reduced)] {
            let fresh = self.write_as(capture, ts, tape, known.or(drawn.as_ref()), &mut draw)?;
            drawn = drawn.or(fresh);
            if self.line.len() < MAX_LINE_BYTES {
                return Ok(fit);
            }
        }
        Err(Malformed)
    }

    /// The line that was just written, with its line feed.
    pub fn bytes(&self) -> &[u8] {
        &self.line
    }

    /// The fields of that line. Each is a stretch of the line's own text, as for a line that is read from a log.
    #[inline]
    pub fn envelope(&self) -> Envelope<'_> {
        self.places.envelope(&self.line[..self.line.len() - 1])
    }

    /// The tape's payload as redacted JSON, whatever a line keeps of it. Unless `is_whole`, long strings are
    /// cut as they are in a line.
    pub fn payload(&self, tape: &Tape, is_whole: bool) -> Result<String, Malformed> {
        let keep = if is_whole || self.capture == Capture::Full { Keep::Whole } else { Keep::Short(&[]) };
        let mut out = Vec::new();
        write_payload(tape, &self.keys, keep, &mut out)?;
        String::from_utf8(out).ok().filter(|json| json.len() < MAX_LINE_BYTES / 2).ok_or(Malformed)
    }

    /// Returns the facts that it has drawn.
    fn write_as<Facts: Serialize>(
        &mut self,
        capture: Capture,
        ts: i64,
        tape: &Tape,
        known: Option<&Facts>,
        draw: &mut impl FnMut(&Envelope) -> Option<Facts>,
    ) -> Result<Option<Facts>, Malformed> {
        let Self { line, places, keys, .. } = self;
        line.clear();
        line.shrink_to(MAX_KEPT_BYTES);
        *places = Places { ts, ..Places::default() };
        let mut json = JsonWriter::new(tape, keys);
        let event_type = write_head(&mut json, places, line)?;

        let Outline { payload, is_ephemeral } = Outline::find(&json)?;
        let are_whole = Texts::are_whole(event_type, is_ephemeral);
        let mut flattened = json.fork();
        write_envelope(&mut json, keep(capture, None, are_whole), payload, places, line)?;
        line.extend_from_slice(b"\"data\":");
        let source = if payload == Payload::Flattened { &mut flattened } else { &mut json };
        places.data = write_data(source, payload, keep(capture, event_type, are_whole), line)?;

        let mut drawn = None;
        if known.is_none() && event_type.is_none_or(|known| known.has_facts) {
            let mut whole = places.envelope(line);
            // An unknown type is only searched for numbers, and `standard` capture has kept those.
            let has_enough =
                capture == Capture::Full || (event_type.is_none() && capture == Capture::Standard);
            if !has_enough || self.keys_for_facts.is_some() {
                let keys = self.keys_for_facts.as_ref().unwrap_or(keys);
                write_payload(tape, keys, Keep::Whole, &mut self.whole_data)?;
                whole.data = text(&self.whole_data);
            }
            drawn = draw(&whole);
        }
        if let Some(facts) = known.or(drawn.as_ref()) {
            line.extend_from_slice(b",\"observe\":");
            let start = line.len();
            serde_json::to_writer(&mut *line, facts).map_err(|_| Malformed)?;
            places.facts = start..line.len();
        }
        line.extend_from_slice(b"}\n");
        Ok(drawn)
    }
}

impl Places {
    #[inline]
    fn envelope<'a>(&self, line: &'a [u8]) -> Envelope<'a> {
        let text = text(line);
        let string = |place: &Range<usize>| escape::unescaped(&text[place.clone()]);
        Envelope {
            ts: Some(self.ts),
            timestamp: None,
            agent: string(&self.agent),
            session: string(&self.session),
            type_name: string(&self.type_name).unwrap_or_default(),
            id: string(&self.id),
            agent_id: string(&self.subagent_id),
            data: &text[self.data.clone()],
            observe: Some(&text[self.facts.clone()]).filter(|json| !json.is_empty()),
            text,
        }
    }
}

#[inline]
fn text(json: &[u8]) -> &str {
    simdutf8::basic::from_utf8(json).expect("it was written from strings")
}

/// Writes the fields that every line starts with, and returns the event's type if a source knows it.
fn write_head(
    json: &mut JsonWriter,
    places: &mut Places,
    out: &mut Vec<u8>,
) -> Result<Option<&'static EventType>, Malformed> {
    let mut next_text = || match json.cursor.token()? {
        Token::Text(slice) | Token::Cut(slice, _) => Ok(slice),
        _ => Err(Malformed),
    };
    let (agent, session, given_type) = (next_text()?, next_text()?, next_text()?);
    out.extend_from_slice(b"{\"ts\":");
    out.extend_from_slice(itoa::Buffer::new().format(places.ts).as_bytes());
    out.extend_from_slice(b",\"agent\":");
    places.agent = write_name(agent, json, out);
    out.extend_from_slice(b",\"session\":");
    places.session = write_name(session, json, out);
    out.extend_from_slice(b",\"type\":");
    // The type is looked up before it is redacted, so that no pattern of the user's can hide a call.
    let (event_type, start) = (json.keys.vocabulary.event_type(given_type.text), out.len());
    match event_type {
        Some(event_type) => escape::plain_string(event_type.name, out),
        // An event must not pass for one of the observer's own records.
        None if given_type.text.starts_with(TYPE_PREFIX) => {
            escape::string(&format!("host.{}", name(given_type.text, json.redactor)), out);
        }
        None => drop(write_name(given_type, json, out)),
    }
    places.type_name = start..out.len();
    out.push(b',');
    Ok(event_type)
}

/// Writes a name or an id as a JSON string, and returns where.
#[inline(always)]
#[expect(clippy::inline_always, reason = "it runs six times an event, and nearly always only copies")]
fn write_name(slice: Slice, json: &mut JsonWriter, out: &mut Vec<u8>) -> Range<usize> {
    let start = out.len();
    if slice.text.len() <= MAX_NAME && json.is_clean(slice) {
        escape::plain_string(slice.text, out);
    } else {
        escape::string(&name(slice.text, json.redactor), out);
    }
    start..out.len()
}

/// An agent's name or an id as a line holds it: masked, and of bounded length.
pub fn name<'a>(given: &'a str, redactor: &Redactor) -> Cow<'a, str> {
    match redactor.name(given) {
        Cow::Borrowed(text) => text[..text.floor_char_boundary(MAX_NAME)].into(),
        tagged @ Cow::Owned(_) => tagged,
    }
}

fn keep(capture: Capture, event_type: Option<&'static EventType>, are_whole: bool) -> Keep {
    let allowed = event_type.map_or(Allowed::NOTHING, |known| &known.allowed);
    match capture {
        Capture::Full => Keep::Whole,
        Capture::Standard if are_whole => Keep::Short(event_type.map_or(&[], |known| known.repeated)),
        Capture::Standard => Keep::Textless(allowed),
        Capture::Metadata => Keep::Only(allowed),
    }
}

/// Where an event has its payload. Some have no `data`, and their payload's fields stand on the envelope.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Payload {
    Nested,
    Flattened,
}

/// What must be known of an envelope before any of it is written.
struct Outline {
    payload: Payload,
    is_ephemeral: bool,
}

impl Outline {
    fn find(json: &JsonWriter) -> Result<Self, Malformed> {
        let (mut cursor, mut is_ephemeral) = (json.cursor, false);
        let Token::Object = cursor.token()? else { return Err(Malformed) };
        loop {
            let role = match cursor.token()? {
                Token::Key(id) => json.keys.get(id)?.role,
                Token::Text(name) => json.keys.vocabulary.role(name.text),
                Token::End => break,
                _ => return Err(Malformed),
            };
            let value = cursor.token()?;
            is_ephemeral |=
                role == Some(Role::Ephemeral) && !matches!(value, Token::Null | Token::Bool(false));
            cursor.skip(value)?;
        }
        let payload =
            if matches!(cursor.token()?, Token::End) { Payload::Flattened } else { Payload::Nested };
        Ok(Self { payload, is_ephemeral })
    }
}

fn write_envelope(
    json: &mut JsonWriter,
    keep: Keep,
    payload: Payload,
    places: &mut Places,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let mut spare = None;
    json.cursor.token()?;
    while let Some(key) = json.key(&mut spare)? {
        match (key.role, json.cursor.token()?) {
            (Some(role), Token::Text(slice) | Token::Cut(slice, _)) => {
                let (key, place): (&[u8], _) = match role {
                    Role::Id => (b"\"id\":", &mut places.id),
                    Role::SubagentId => (b"\"agentId\":", &mut places.subagent_id),
                    Role::Ephemeral | Role::Envelope => (&key.json, &mut (0..0)),
                };
                out.extend_from_slice(key);
                *place = write_name(slice, json, out);
                out.push(b',');
            }
            (Some(_), value @ (Token::Null | Token::Bool(_) | Token::Int(_) | Token::Float(_))) => {
                json.field(key, value, Keep::Whole, out)?;
            }
            (None, value) if !key.is_reserved && payload == Payload::Nested => {
                json.field(key, value, keep, out)?;
            }
            (_, value) => json.cursor.skip(value)?,
        }
    }
    Ok(())
}

/// Writes the tape's payload alone, in place of what `out` holds.
fn write_payload(tape: &Tape, keys: &Keys, keep: Keep, out: &mut Vec<u8>) -> Result<(), Malformed> {
    out.clear();
    out.shrink_to(MAX_KEPT_BYTES);
    let mut json = JsonWriter::new(tape, keys);
    for _name in 0..3 {
        json.cursor.token()?;
    }
    let Outline { payload, .. } = Outline::find(&json)?;
    if payload == Payload::Nested {
        let envelope = json.cursor.token()?;
        json.cursor.skip(envelope)?;
    }
    write_data(&mut json, payload, keep, out).map(drop)
}

/// `json` stands before the data if it is nested, and before the envelope if it is flattened.
fn write_data(
    json: &mut JsonWriter,
    payload: Payload,
    keep: Keep,
    out: &mut Vec<u8>,
) -> Result<Range<usize>, Malformed> {
    let start = out.len();
    let first = json.cursor.token()?;
    if payload == Payload::Flattened {
        out.push(b'{');
        let mut spare = None;
        while let Some(key) = json.key(&mut spare)? {
            match (key.role, json.cursor.token()?) {
                (Some(_), value) => json.cursor.skip(value)?,
                (None, value) => json.field(key, value, keep, out)?,
            }
        }
        close(b'}', out);
    } else if matches!(keep, Keep::Only(_) | Keep::Textless(_)) && !matches!(first, Token::Object) {
        out.extend_from_slice(b"{}");
    } else {
        json.value(first, keep, out)?;
    }
    Ok(start..out.len())
}
