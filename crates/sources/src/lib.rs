//! All that knows a vendor, and the way from a line of a log to its records.
//!
//! A **source** is one folder here, [`copilot`] or [`claude`]. It knows its vendor's event and tool names, how that vendor
//! counts, and where its runtime keeps transcripts. It implements the traits in `source.rs` and is listed in
//! [`SOURCES`]. Outside tests, no other crate names a vendor's events.
//!
//! ```text
//! tape ─▶ Recorder ─▶ line ─┐
//! a log or a transcript ────┴▶ Interpreter ─▶ the source's Decoder ─▶ records
//! ```
//! The [`Recorder`] gives each line that it writes to the same [`Interpreter`] that reads logs. So the reducer sees
//! only what the line holds, and a log gives the figures that were shown live.
//!
//! The other modules serve every source: reading a payload's `fields`, its `facts`, the `price` of a call, `tool_calls`
//! and what a `shell` command is for, a runtime's files on `disk`, and redacting ([`masking`], [`reread`]) or copying ([`recapture`]) what a log holds.

pub mod claude;
pub mod copilot;
mod disk;
mod facts;
mod fields;
mod interpret;
pub mod masking;
mod price;
pub mod recapture;
mod recorder;
pub mod reread;
mod rules;
mod shell;
mod source;
mod tool_calls;

use std::path::{Path, PathBuf};

use observe_capture::{EventType, Role, Vocabulary};
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::story::Passage;
use observe_redact::Redactor;

pub use self::facts::Facts;
pub use self::interpret::{Interpreter, NewerFormat};
pub use self::price::{PriceMemo, load_price_list};
pub use self::recorder::{Recorder, encoder_hints};
pub use self::rules::Rules;
pub use self::source::*;

/// The first one also takes the lines that no other source claims.
pub static SOURCES: &[&dyn Source] = &[&copilot::Copilot, &claude::Claude];

/// The words of all sources together. One observer may hear several vendors.
struct AllSources;

impl Vocabulary for AllSources {
    #[inline]
    fn event_type(&self, name: &str) -> Option<&'static EventType> {
        SOURCES.iter().find_map(|source| source.event_type(name))
    }

    fn role(&self, key: &str) -> Option<Role> {
        SOURCES.iter().find_map(|source| source.role(key))
    }

    fn is_read_key(&self, key: &str) -> bool {
        SOURCES.iter().any(|source| source.is_read_key(key))
    }
}

/// Whether a record depends on the payload of this type. That of an unknown type may hold a charge.
pub fn reads_payload(type_name: &str) -> bool {
    AllSources.event_type(type_name).is_none_or(|known| known.is_read)
}

/// The files of the source whose transcripts have rows like this one, if its rows must be translated.
pub fn files_with_row(line: &Envelope) -> Option<&'static dyn Files> {
    SOURCES.iter().map(|source| source.files()).find(|files| files.is_row(line))
}

/// The clues for a build in an event of this type. `payload` gives its whole payload, redacted.
pub fn clues(type_name: &str, payload: &dyn Fn() -> Option<String>) -> Vec<Clue> {
    SOURCES.iter().flat_map(|source| source.clues(type_name, payload)).collect()
}

/// A text of the line for an agent's story, redacted.
pub fn passage(line: &Envelope, wanted: Passage, redactor: &Redactor) -> Option<String> {
    let text = SOURCES.iter().find_map(|source| source.passage(line, wanted))?;
    match wanted {
        Passage::Arguments(_) => reread::payload(&text, redactor),
        _ => Some(redactor.redact(&text).into_owned()).filter(|text| !text.trim().is_empty()),
    }
}

/// Whether a runtime has the transcript at `log` open.
pub fn presence(log: &Path) -> Presence {
    SOURCES.iter().map(|source| source.files().presence(log)).max().unwrap_or(Presence::Unmarked)
}

/// The log that `path` stands for: itself, or if it is the folder of a runtime's session, the transcript in it.
pub fn log_at(path: PathBuf) -> PathBuf {
    let logs = SOURCES.iter().filter_map(|source| source.files().transcript_in(&path));
    let stored =
        |log: PathBuf| [log.clone(), log.with_added_extension("gz"), log.with_added_extension("zst")];
    let found = logs.flat_map(stored).find(|log| log.is_file());
    found.unwrap_or(path)
}
