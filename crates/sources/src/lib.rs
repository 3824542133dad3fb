//! All that knows a vendor, and the way from a line of a log to its records.
//!
//! A **source** is one folder here, such as [`copilot`]. It knows its vendor's event and tool names, how that vendor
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
//! The other modules serve every source: reading a payload's `fields`, its `facts`, the `price` of a call, what a
//! `shell` command is for, and redacting ([`masking`], [`reread`]) or copying ([`recapture`]) what a log holds.

pub mod copilot;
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

use std::path::{Path, PathBuf};

use observe_capture::{EventType, Role, Vocabulary};

pub use self::facts::Facts;
pub use self::interpret::{Interpreter, NewerFormat};
pub use self::price::load_price_list;
pub use self::recorder::{Recorder, encoder_hints};
pub use self::rules::Rules;
pub use self::source::*;

/// The first one also takes the lines that no other source claims.
pub static SOURCES: &[&dyn Source] = &[&copilot::Copilot];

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
