//! Which of a session's events are copies that another session accounts for.
//!
//! A fork begins with its parent's events, ids and times included, and then a note that names the parent. Each
//! copied event belongs to the oldest session that still has it. That is the parent, or with the parent gone, the
//! first of its forks.

use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashSet;
use memchr::memmem::Finder;
use observe_json::Envelope;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::first_line;
use crate::TranscriptFile;
use crate::copilot::transcript::fork_note;
use crate::disk::{each_raw_line, holds, text};

/// A session's first event. A fork keeps its id and gives it a new time.
pub struct Start {
    pub file: TranscriptFile,
    id: Option<String>,
    at: Option<jiff::Timestamp>,
}

impl Start {
    pub fn of(file: TranscriptFile) -> Self {
        let line = first_line(&file.log).unwrap_or_default();
        let event = Envelope::parse(&line);
        let at = event.as_ref().and_then(|event| event.timestamp.as_ref()?.parse().ok());
        Self { id: event.and_then(|event| event.id.map(Into::into)), at, file }
    }
}

/// The id of the last event of `log` that an older session accounts for. `starts` gives those of all sessions.
pub fn last_copied<'a>(log: &Path, starts: impl FnOnce() -> &'a [Start]) -> Option<String> {
    let notes = fork_notes(log);
    if notes.is_empty() {
        return None;
    }
    let starts = starts();
    let own = starts.iter().find(|start| start.file.log == log)?;
    let is_related = |other: &&Start| {
        (own.id.is_some() && other.id == own.id) || notes.iter().any(|note| names(note, &other.file.id))
    };
    // Of two that started in the same millisecond, the parent has been through fewer forks.
    let is_older = |other: &&Start| {
        let by_forks =
            || (fork_notes(&other.file.log).len(), &other.file.id).cmp(&(notes.len(), &own.file.id));
        other.at.cmp(&own.at).then_with(by_forks).is_lt()
    };
    let others = starts.iter().filter(|other| other.file.log != log);
    let older: Vec<_> = others.filter(is_related).filter(is_older).map(|start| &start.file).collect();

    let mut held = HashSet::default();
    for relative in &older {
        each_raw_line(&relative.log, |line| {
            held.extend(parse(line).as_ref().and_then(key));
            ControlFlow::Continue(())
        });
    }
    let (mut last, mut notes_left, mut is_start) = (None, notes.len(), true);
    each_raw_line(log, |line| {
        let Some(event) = parse(line).filter(|_| !std::mem::take(&mut is_start)) else {
            return ControlFlow::Continue(());
        };
        let note = fork_note(&event);
        // A parent that has since been rewound lacks some of the events, but it did pay for them.
        let names_older =
            note.as_ref().is_some_and(|note| older.iter().any(|relative| names(note, &relative.id)));
        if names_older || key(&event).is_some_and(|key| held.contains(&key)) {
            last = event.id.map(Into::into).or(last.take());
        }
        notes_left = notes_left.saturating_sub(note.is_some().into());
        if notes_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    last
}

/// Whether a note names a session: `Forked from "A title" (ID) as …`.
fn names(note: &str, id: &str) -> bool {
    note.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')).any(|word| word == id)
}

fn key(event: &Envelope) -> Option<u64> {
    let time = event.timestamp.as_deref().unwrap_or_default();
    Some(xxh3_64_with_seed(event.id.as_ref()?.as_bytes(), xxh3_64(time.as_bytes())))
}

fn fork_notes(log: &Path) -> Vec<String> {
    /// A note is a sentence, and most of a log's bytes are in longer lines.
    const MAX_NOTE_BYTES: usize = 8192;
    let (mut notes, word) = (Vec::new(), Finder::new("\"fork\""));
    if !holds(log, word.needle()) {
        return notes;
    }
    each_raw_line(log, |line| {
        if line.len() <= MAX_NOTE_BYTES && word.find(line).is_some() {
            notes.extend(parse(line).as_ref().and_then(fork_note));
        }
        ControlFlow::Continue(())
    });
    notes
}

fn parse(line: &[u8]) -> Option<Envelope<'_>> {
    Envelope::parse(text(line)?)
}
