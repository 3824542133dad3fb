//! The events that a fork has copied from another session, which has paid for them.
//!
//! They add nothing to any figure. But the fork's totals go on from theirs, so they are run through a reducer of
//! their own, from which the fork takes its starting point.

use foldhash::HashMap;
use observe_model::record::{Event, Record};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::State;
use crate::clock::Moment;

#[derive(Default)]
pub struct Copies {
    /// The fork's session id and the id of the last event that it copied. It is cleared when that event comes.
    expected: Option<(String, String)>,
    /// The events of every session so far, and whether each was older than its session. A file that someone
    /// collected can hold a fork beside its parent.
    seen: HashMap<u64, bool>,
    /// When the latest session started.
    started_at: i64,
    /// What the copies so far add up to.
    state: Option<Box<State>>,
}

impl Copies {
    pub fn expect(&mut self, session: &str, last_copied: &str) {
        self.expected = Some((session.into(), last_copied.into()));
    }

    /// Returns whether the record is a copy, which is then applied here and must not be applied to the batch.
    /// The caller has already dropped the records that a session itself repeats.
    pub fn set_aside(&mut self, record: &Record) -> bool {
        let is_expected = self.expected.as_ref().is_some_and(|(session, _)| session == record.session);
        self.expected.take_if(|(_, last)| is_expected && Some(&**last) == record.id);
        // A fork has a start of its own, and keeps every other event's id and time.
        if matches!(record.event, Event::SessionStart { resumed: false, .. }) {
            self.started_at = record.ts;
            return false;
        }
        let predates_start = record.ts <= self.started_at;
        let seed = xxh3_64(record.type_name.as_bytes()) ^ record.ts as u64 ^ (record.part as u64) << 56;
        let first =
            record.id.and_then(|id| self.seen.insert(xxh3_64_with_seed(id.as_bytes(), seed), predates_start));
        let is_seen = first.is_some_and(|first_predates_start| first_predates_start || predates_start);
        if is_expected || is_seen {
            self.state.get_or_insert_default().apply_one(record, &mut Vec::new());
        }
        is_expected || is_seen
    }
}

impl State {
    /// Gives the session at `index` the starting point of its copies, if they have just ended.
    pub(super) fn inherit(&mut self, index: usize, at: &mut Moment) {
        let Some(mut copied) = self.copies.state.take() else { return };
        let fork = &mut self.sessions[index];
        if let Some(parent) =
            copied.sessions.last_mut().filter(|parent| parent.who().session == fork.who().session)
        {
            fork.inherit(parent, at);
        }
    }
}
