//! Which events have been seen before. An event without an id always counts as new.

use std::collections::VecDeque;

use foldhash::HashSet;
use observe_model::record::{Event, Record};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::bounded::push_bounded;

/// How far back a repeat of an event that carries no money is noticed.
const WINDOW: usize = 4096;

#[derive(Default)]
pub struct Seen {
    /// Whether the latest event that was checked was a recent repeat.
    pub is_repeating: bool,
    /// The events that the totals rest on. These are never forgotten.
    accounted: HashSet<u64>,
    recent: HashSet<u64>,
    order: VecDeque<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    First,
    /// It repeats one of the last [`WINDOW`] events. If a whole stretch is repeated, all of it is noticed.
    Recent,
    /// It repeats an older event that carries money. The other events of that stretch are taken for new ones.
    Old,
}

impl Seen {
    /// Returns whether the record is new. It is for transcripts, which people collect into files that can hold a
    /// whole session twice.
    pub fn note_for_ever(&mut self, record: &Record) -> bool {
        record.id.filter(|id| !id.is_empty()).is_none_or(|id| self.accounted.insert(hash(record, id)))
    }

    pub fn note(&mut self, record: &Record) -> Sighting {
        // Most events are of these two kinds, and a repeat of one changes nothing by itself.
        let is_trivial = matches!(record.event, Event::Other | Event::Streaming);
        let Some(id) = record.id.filter(|id| !is_trivial && !id.is_empty()) else { return Sighting::First };
        let hash = hash(record, id);
        self.is_repeating = !self.recent.insert(hash);
        if self.is_repeating {
            return Sighting::Recent;
        }
        if let Some(oldest) = push_bounded(&mut self.order, WINDOW, hash) {
            self.recent.remove(&oldest);
        }
        let is_accounted = matches!(
            record.event,
            Event::Usage(_)
                | Event::Response(_)
                | Event::CompactionEnd(_)
                | Event::Settled(_)
                | Event::Shutdown(_)
                | Event::SessionStart { .. }
        );
        if is_accounted && !self.accounted.insert(hash) { Sighting::Old } else { Sighting::First }
    }
}

#[inline]
fn hash(record: &Record, id: &str) -> u64 {
    let seed = xxh3_64(record.session.as_bytes()) ^ xxh3_64(record.type_name.as_bytes()) ^ record.part as u64;
    xxh3_64_with_seed(id.as_bytes(), seed)
}
