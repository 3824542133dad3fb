//! `squad-observe watch` on a runtime's transcripts: every session that runs, in one table.
//!
//! A session that ends stays in the table, since a night's work is many sessions and one total.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use observe_model::snapshot::{BatchState, Snapshot};
use observe_model::text::{count, counted, short_id};
use observe_reducer::view::cost_per_minute;
use observe_render::cost;
use observe_sources::{Presence, presence};
use observe_store::transcripts::Transcripts;

use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::transcripts::search::{Search, awaited};
use crate::jobs::follow::{End, Follower};

pub struct Sessions<'a> {
    transcripts: &'a Transcripts,
    search: Search,
    has_given_note: bool,
    /// The elapsed milliseconds that were shown last and, if a session was running, when they were shown.
    shown: Option<(u64, Option<Instant>)>,
}

impl<'a> Sessions<'a> {
    pub fn new(transcripts: &'a Transcripts) -> Self {
        Self { transcripts, search: Search::default(), has_given_note: false, shown: None }
    }

    /// The logs to follow, oldest first: at first those of running sessions, and then each that has changed,
    /// since a short run may be over before it is seen.
    pub fn arrivals(&mut self, context: &Context) -> Outcome<Vec<PathBuf>> {
        let is_first = self.search.is_first();
        let logs = self.search.changed(self.transcripts, |file| presence(&file.log) == Presence::Running)?;
        if is_first && logs.is_empty() {
            context.note_waiting(&awaited(self.transcripts), "")?;
        }
        Ok(logs)
    }

    /// Call it after each poll. It notes when a session ends, since this table has no final frame to show that. It also
    /// notes, once, if one of the runtime's other files can't be read.
    pub fn note_changes(&mut self, log: &Path, follower: &Follower, context: &Context) -> Outcome {
        if let Some(note) = follower.reading().records.note()
            && !std::mem::replace(&mut self.has_given_note, true)
        {
            context.note(note)?;
        }
        match follower.end() {
            None => Ok(()),
            Some(End::Deleted) => {
                context.note(&format!("{} was deleted before its session ended", log.display()))
            }
            Some(End::Stopped) => {
                let Snapshot { batch_id, state, totals, .. } = follower.reading().snapshot();
                let how = if state == BatchState::Crashed { "was killed" } else { "finished" };
                context.note(&format!("session {} {how}: {}", short_id(&batch_id), cost::phrase(&totals)))
            }
        }
    }

    /// Keeps the table's elapsed time from going back, as a session's own does when the user resumes or rewinds it.
    pub fn keep_time(&mut self, snapshot: &mut Snapshot) {
        if let Some((shown, running_since)) = self.shown {
            let passed = running_since.map_or(0, |since| since.elapsed().as_millis() as u64);
            snapshot.elapsed_ms = snapshot.elapsed_ms.max(shown + passed);
        }
        self.shown = Some((snapshot.elapsed_ms, (snapshot.state == BatchState::Live).then(Instant::now)));
        snapshot.cost_per_minute = cost_per_minute(&snapshot.totals, snapshot.elapsed_ms);
    }

    pub fn caption(&self, running: usize, all: usize) -> String {
        let all = counted(all as u64, &format!("{} session", self.transcripts.source.names().vendor));
        format!(
            "Watching {all}, {} running",
            if running == 0 { "none".into() } else { count(running as u64) }
        )
    }
}

/// Adds the session's id to each agent's name, since as a rule all sessions' agents have the same name.
pub fn label(snapshot: &mut Snapshot) {
    for row in snapshot.agents.iter_mut().filter(|row| row.depth == 0).map(Arc::make_mut) {
        row.agent_name = format!("{} {}", row.agent_name, short_id(&row.session_id));
    }
    for row in snapshot.agents.iter_mut().filter(|row| row.depth == 1).map(Arc::make_mut) {
        row.parent_name = row.parent_name.take().map(|name| format!("{name} {}", short_id(&row.session_id)));
    }
}
