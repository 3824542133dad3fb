//! Redacts what is read from a log before it is shown.
//!
//! No log is trusted to be redacted, not even one of ours: it may have been written by weaker rules, or before a
//! pattern was added. A source redacts the few fields that it reads from an event. Here are the observer's own
//! records, and the whole lines that `replay` gives out.

use std::borrow::Cow;

use foldhash::HashMap;
use observe_capture::tape::{Keys, Tape};
use observe_capture::writer::{JsonWriter, Keep, is_id_key};
use observe_capture::{Role, Texts, Vocabulary};
use observe_json::Envelope;
use observe_model::own::{Own, read_stored};
use observe_model::record::{Event, Record};
use observe_redact::Redactor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::recapture::shallow;
use crate::{AllSources, Facts, masking};

/// How much of a stream a piece is read with. A private key fits in it.
const STREAM_TAIL: usize = 8 << 10;
const MAX_STREAMS: usize = 1024;

/// A line's agent or session, redacted. `clean` is the latest that needed no redacting, which spares a search.
#[inline]
pub fn name<'a>(given: &'a str, clean: &mut String, redactor: Option<&Redactor>) -> Cow<'a, str> {
    let Some(redactor) = redactor.filter(|_| given != clean) else { return given.into() };
    let name = redactor.name(given);
    if matches!(name, Cow::Borrowed(_)) {
        given.clone_into(clean);
    }
    name
}

/// One of the observer's own records, whose JSON is `data`, with its names and texts redacted.
pub fn own(mut own: Own, data: &str, redactor: &Redactor) -> Own {
    // Without escapes, each string stands in the JSON as it is.
    if !data.contains('\\') && redactor.next_suspect(data, 0).is_none() {
        return own;
    }

    match &mut own {
        Own::Warning(warning) => warning.message = redactor.redact(&warning.message).into_owned(),
        Own::Workspace(at) => masking::workspace(at, redactor),
        Own::Emission(logged) => texts(&mut logged.emission, redactor),
        Own::Features(change) => {
            change.list.iter_mut().flatten().for_each(|listed| texts(&mut listed.feature, redactor));
        }
        // A batch's id is also the name of its file, so no pattern could hide it.
        Own::Start(header) => {
            header.budget =
                header.budget.take().map(|budget| budget.renamed(|name| redactor.name(name).into()));
        }
        _ => return masking::figures(&own, redactor).unwrap_or(own),
    }
    own
}

/// Redacts each string of `part`, unless `part` could then not be read back, as when the string is an enum's value.
fn texts<T: Serialize + DeserializeOwned>(part: &mut T, redactor: &Redactor) {
    let mut json = serde_json::to_value(&*part).expect("plain data");
    let mut changes = Vec::new();
    strings(&mut json, "", &mut |pointer, text| {
        let built_in =
            matches!(pointer, "/id" | "/buildId" | "/timestamp").then(|| redactor.without_patterns());
        if let Cow::Owned(redacted) = built_in.as_ref().unwrap_or(redactor).redact(text) {
            changes.push((pointer.to_owned(), redacted));
        }
    });
    for (pointer, redacted) in changes {
        let mut trial = json.clone();
        *trial.pointer_mut(&pointer).expect("it was just found") = redacted.into();
        if let Some(read) = read_stored(&trial.to_string()) {
            (*part, json) = (read, trial);
        }
    }
}

/// Gives `visit` each string in `json`, with its JSON pointer.
fn strings(json: &mut Value, pointer: &str, visit: &mut dyn FnMut(&str, &mut String)) {
    match json {
        Value::String(text) => visit(pointer, text),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                strings(item, &format!("{pointer}/{index}"), visit);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                strings(field, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), visit);
            }
        }
        _ => {}
    }
}

/// Redacts the lines of one log, in their order.
pub struct Lines {
    redactor: Redactor,
    /// For what the observer itself wrote, whose keys and words no pattern of the user's may mask.
    built_in: Redactor,
    /// The latest text of each stream, so that a secret is found though it is split between pieces.
    streams: HashMap<String, String>,
}

impl Lines {
    pub fn new(redactor: &Redactor) -> Self {
        Self {
            redactor: redactor.clone(),
            built_in: redactor.without_patterns(),
            streams: HashMap::default(),
        }
    }

    /// The record's line. It is the log's own text unless that holds a secret.
    pub fn redacted<'a>(&mut self, record: &Record, line: &Envelope<'a>) -> Cow<'a, str> {
        let read: Option<Map<_, _>> = serde_json::from_str(line.text).ok();
        let shallow = || serde_json::from_str(&shallow(line.text)).ok();
        let bare =
            || Map::from_iter([("ts".into(), json!(record.ts)), ("type".into(), json!(record.type_name))]);
        let mut fields = read.clone().or_else(shallow).unwrap_or_else(bare);

        let is_ephemeral = fields.iter().any(|(key, flag)| {
            AllSources.role(key) == Some(Role::Ephemeral) && !matches!(flag, Value::Null | Value::Bool(false))
        });
        if !Texts::are_whole(AllSources.event_type(&line.type_name), is_ephemeral)
            && let Some(data) = fields.get_mut("data")
        {
            self.redact_pieces(record, data);
        }
        let fields: Map<_, _> =
            fields.into_iter().flat_map(|(key, value)| self.field(record, line, key, value)).collect();
        // Of two equal keys only the last was read, so the text itself must be clean too.
        if read.is_some_and(|read| read == fields)
            && matches!(self.redactor.redact(line.text), Cow::Borrowed(_))
        {
            return line.text.into();
        }
        Value::Object(fields).to_string().into()
    }

    fn field(&self, record: &Record, line: &Envelope, key: String, value: Value) -> Map<String, Value> {
        let is_name = matches!(&*key, "agent" | "session")
            || AllSources.role(&key).is_some_and(|role| role != Role::Ephemeral);
        let (value, redactor) = match (&*key, value, &record.event) {
            ("type", ..) => (record.type_name.into(), &self.built_in),
            ("ts", value, _) => (value, &self.built_in),
            (_, Value::String(name), _) if is_name => (self.redactor.name(&name).into(), &self.built_in),
            ("observe", value, _) => {
                let facts = line.observe.and_then(read_stored::<Facts>);
                let masked = facts.clone().map(|facts| masking::facts(facts, &self.redactor));
                (if masked == facts { value } else { json!(masked) }, &self.built_in)
            }
            ("data", value, Event::Own(own)) if **own != Own::Unknown => {
                let is_unchanged = Own::parse(&line.type_name, line.data).is_none_or(|read| read == **own);
                (if is_unchanged { value } else { json!(own)["data"].take() }, &self.built_in)
            }
            ("data", value, _) => return Map::from_iter([(key, redacted_value(value, &self.redactor))]),
            (_, value, _) => (value, &self.redactor),
        };
        match redacted_value(Value::Object(Map::from_iter([(key, value)])), redactor) {
            Value::Object(field) => field,
            _ => Map::new(),
        }
    }

    fn redact_pieces(&mut self, record: &Record, data: &mut Value) {
        let ids = data.as_object().into_iter().flatten().filter(|(key, _)| is_id_key(key));
        let ids: Vec<_> = ids.filter_map(|(_, id)| id.as_str()).collect();
        let stream = format!("{} {:?} {} {ids:?}", record.session, record.subagent, record.type_name);
        strings(data, "", &mut |pointer, piece| {
            if is_id_key(pointer) {
                return;
            }
            let key = format!("{stream} {pointer}");
            if self.streams.len() == MAX_STREAMS && !self.streams.contains_key(&key) {
                self.streams.clear();
            }
            let tail = self.streams.entry(key).or_default();
            let redacted = self.redactor.redact_piece(tail, piece).into_owned();
            tail.push_str(&std::mem::replace(piece, redacted));
            tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(STREAM_TAIL)));
        });
    }
}

/// A whole payload, redacted.
pub fn payload(json: &str, redactor: &Redactor) -> Option<String> {
    Some(redacted_value(serde_json::from_str(json).ok()?, redactor).to_string())
}

/// `value` as `full` capture would write it. One without a secret comes back as it is, to the last digit.
fn redacted_value(value: Value, redactor: &Redactor) -> Value {
    let (tape, keys, mut out) =
        (Tape::of_value(&value), Keys::new(redactor.clone(), &AllSources), Vec::new());
    let mut json = JsonWriter::new(&tape, &keys);
    let written = json.cursor.token().and_then(|first| json.value(first, Keep::Whole, &mut out));
    match written.ok().and_then(|()| serde_json::from_slice(&out).ok()) {
        Some(redacted) if Tape::of_value(&redacted) == tape => value,
        Some(redacted) => redacted,
        None => serde_json::from_str(&shallow(&value.to_string())).map_or(Value::Null, |cut| {
            if cut == value { Value::Null } else { redacted_value(cut, redactor) }
        }),
    }
}
