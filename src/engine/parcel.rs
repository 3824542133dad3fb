//! A snapshot or a summary on its way to JS.
//!
//! Parsing the rows of 10,000 sessions would hold up the host's event loop for a sixth of a second, and those of
//! 50,000 can fill its heap. So the JSON of a large snapshot has no rows. JS fetches them once they are read, and then
//! only those that have changed: see `lib/rows.js`.

use std::sync::Arc;

use observe_model::snapshot::{Snapshot, Summary};

use crate::jobs::work::to_json;

/// About 5 ms of parsing.
const MAX_AGENTS_IN_JSON: usize = 500;
/// About what an agent's row and its session's take together.
const BYTES_PER_AGENT: usize = 2000;

#[derive(Default)]
pub struct Parcel {
    pub snapshot: Snapshot,
    pub json: String,
    /// The memory that would be freed with it, as far as that is known.
    pub own_bytes: usize,
}

impl Parcel {
    pub fn of_snapshot(snapshot: Snapshot) -> Self {
        let new_agents = snapshot.agents.iter().filter(|row| Arc::strong_count(row) == 1).count();
        let own_bytes = new_agents * BYTES_PER_AGENT + 2 * size_of_val(&*snapshot.agents);
        Self { json: to_json(&as_sent(&snapshot)), snapshot, own_bytes }
    }

    pub fn of_summary(mut summary: Summary) -> Self {
        let sent = as_sent(&summary.snapshot);
        let snapshot = std::mem::replace(&mut summary.snapshot, sent);
        Self { json: to_json(&summary), own_bytes: snapshot.agents.len() * BYTES_PER_AGENT, snapshot }
    }
}

/// Whether its JSON lacks the rows.
pub fn is_large(snapshot: &Snapshot) -> bool {
    snapshot.agents.len() > MAX_AGENTS_IN_JSON
}

fn as_sent(snapshot: &Snapshot) -> Snapshot {
    let sent = snapshot.clone();
    if is_large(&sent) { Snapshot { agents: Vec::new(), sessions: Vec::new(), ..sent } } else { sent }
}
