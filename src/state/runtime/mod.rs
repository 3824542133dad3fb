//! Sessions read from the runtime's own log, which lacks what it counts as ephemeral: idle events, and on
//! older runtimes the usage of each call. Both are worked out here from what the log does hold.
//!
//! Such a log is one session after another, each in legs from a start or resume to a shutdown or a kill.

mod recount;
mod session;

pub use self::session::Inferred;
use super::State;
use super::agent::Agent;
use super::metrics::Ledger;
use super::output::{Moment, Output};
use super::session::MAIN;
use super::snapshot::BatchState;
use crate::event::record::{Event, Record};

/// Autopilot prompts itself within moments of a turn's end. Until this has passed, its loop has not ended.
const AUTOPILOT_PAUSE_MS: i64 = 5000;

impl State {
    pub(super) fn apply_from_runtime(&mut self, record: &Record, out: &mut Vec<Output>) {
        if !self.seen.is_new_for_ever(record) {
            return;
        }
        if record.subagent.is_none() && matches!(record.event, Event::SessionStart { .. }) {
            // The leg before is over, and was as of its last record.
            let at = &mut self.clock.moment(self.latest.1, out);
            if let Some(index) = self.current {
                self.update(index, at, |session, at| session.leave(Agent::cut_off, at));
            }
            self.end_pause(at);
            self.clock.skip(i64::MAX, record.ts);
        }
        self.advance(record.ts, out);
        self.latest = (self.clock.now, record.line);
        let at = &mut self.clock.moment(record.line, out);
        let known = self.by_id.get(record.session).and_then(|rows| rows.last().copied());
        let index = known.unwrap_or_else(|| self.session(record.agent, record.session));
        self.current = Some(index);
        let session = &mut self.sessions[index];
        session.infer(record.agent);
        let agent = session.agent_of(record, at.now);
        session.agents[agent].note_event(record.type_name, at.now);
        if record.event == Event::Other {
            return;
        }
        self.apply_event(index, agent, &record.event, at);

        let session = &mut self.sessions[index];
        session.follow(agent, &record.event);
        let may_loop_on = session.is_open && session.agents[MAIN].autopilot_finding().is_some();
        if may_loop_on && session.agents[MAIN].is_busy() && session.has_finished(MAIN) {
            self.pause = Some((index, at.now + AUTOPILOT_PAUSE_MS));
        } else if !may_loop_on || !session.busy.is_empty() {
            self.end_pause(at);
        }
        self.update(index, at, |session, at| session.rest(agent, at));
    }

    /// Ends a pause that has run out by `target`.
    pub(super) fn outlast_pause(&mut self, target: i64, out: &mut Vec<Output>) {
        if let Some((_, due)) = self.pause.filter(|&(_, due)| due <= target) {
            self.clock.now = self.clock.now.max(due);
            self.end_pause(&mut self.clock.moment(self.latest.1, out));
        }
    }

    pub(super) fn end_pause(&mut self, at: &mut Moment) {
        if let Some((index, _)) = self.pause.take() {
            self.review(index, at);
        }
    }

    /// Whether the records came from the runtime's own log, or from a copy of one.
    pub fn is_from_runtime(&self) -> bool {
        self.current.is_some()
    }

    /// The runtime's process is known to have died. That is a kill even if it was at rest, unless it had shut down.
    pub fn kill(&mut self, out: &mut Vec<Output>) {
        let was_open = self.current.is_some_and(|index| self.sessions[index].is_open);
        self.cut_off(out);
        if was_open {
            self.batch_state = BatchState::Crashed;
        }
    }

    /// What is booked, with what stands in until the runtime gives its totals.
    pub(super) fn ledger_so_far(&self) -> Ledger {
        let provisional = self.current.map(|index| self.sessions[index].provisional()).unwrap_or_default();
        self.ledger.with(provisional.values().flatten())
    }
}
