//! Records that are read from a transcript, which lacks the idle events and may lack each call's usage.
//!
//! A transcript is one session after another, each in legs from a start or resume to a shutdown or a kill. What it
//! leaves out is worked out by its source's [`Inference`].

use observe_model::inference::{Inference, MAIN, Payer, StoredCalls};
use observe_model::output::Output;
use observe_model::record::{Event, Obstacle, Record};
use observe_model::snapshot::BatchState;
use observe_model::usage::Tally;

use crate::State;
use crate::clock::Moment;
use crate::ledger::Ledger;
use crate::session::{InterruptedBy, Leaving};

/// Autopilot prompts itself within moments of a turn's end. Once this has passed, it has given up.
const AUTOPILOT_PAUSE_MS: i64 = 5000;

impl State {
    pub(super) fn apply_from_transcript(
        &mut self,
        record: &Record,
        infer: fn() -> Box<dyn Inference>,
        out: &mut Vec<Output>,
    ) {
        if !self.seen.note_for_ever(record) || self.copies.set_aside(record) {
            return;
        }
        if record.subagent.is_none() && matches!(record.event, Event::SessionStart { .. }) {
            // The previous leg ended at its last record, and the time since then is not part of the batch.
            let at = &mut self.clock.moment(self.latest.1, out);
            self.end_pause(at);
            if let Some(index) = self.current {
                self.update(index, at, |session, at| {
                    session.leave(Leaving::Interrupted(InterruptedBy::Crash), at);
                });
            }
            self.clock.skip_to(record.ts);
        }
        self.advance(record.ts, out);
        self.latest = (self.clock.now, record.line);
        let at = &mut self.clock.moment(record.line, out);
        let known = self.by_id.get(record.session).and_then(|rows| rows.last().copied());
        let index = known.unwrap_or_else(|| self.session(record.agent, record.session));
        self.current = Some(index);
        self.sessions[index].read_as_transcript(infer, record.agent);
        self.inherit(index, at);
        let session = &mut self.sessions[index];
        let agent = session.agent_of(record, at.now);
        session.agents[agent].note_event(record.type_name, at.now);
        match record.event {
            Event::Other => return,
            Event::Shutdown(_) => self.end_pause(at),
            _ => {}
        }
        self.apply_record(index, agent, record, at);
        self.update(index, at, |session, at| session.follow(agent, &record.event, at));

        let session = &self.sessions[index];
        let may_go_on =
            session.agents[MAIN].obstacle == Some(Obstacle::Autopilot) && session.has_finished(MAIN);
        self.pause = may_go_on.then(|| self.pause.unwrap_or((index, at.now + AUTOPILOT_PAUSE_MS)));
        self.update(index, at, |session, at| session.idle_if_finished(agent, at));
    }

    /// Ends a pause that has run out by `target`.
    pub(super) fn end_pause_if_due(&mut self, target: i64, out: &mut Vec<Output>) {
        if let Some((_, due)) = self.pause.filter(|&(_, due)| due <= target) {
            if due > self.clock.now {
                self.check_until(due, out);
                self.clock.now = due;
            }
            self.end_pause(&mut self.clock.moment(self.latest.1, out));
        }
    }

    /// Autopilot has not prompted itself again, so its work is over.
    pub(super) fn end_pause(&mut self, at: &mut Moment) {
        if let Some((index, _)) = self.pause.take() {
            self.update(index, at, |session, at| session.go_idle(MAIN, at));
        }
    }

    /// Whether the runtime's latest session has yet to shut down.
    pub fn has_open_session(&self) -> bool {
        self.current.is_some_and(|index| self.sessions[index].phase.is_open())
    }

    /// The runtime's process is known to have died. Unless the session had shut down, the batch counts as
    /// crashed even if no agent was at work.
    pub fn kill(&mut self, out: &mut Vec<Output>) {
        let was_open = self.has_open_session();
        self.cut_off(out);
        if was_open {
            self.batch_state = BatchState::Crashed;
        }
    }

    /// Gives a session the calls that its runtime's database holds.
    pub(super) fn add_stored_calls(&mut self, record: &Record) {
        if let Some(&index) = self.by_id.get(record.session).and_then(|rows| rows.last()) {
            self.sessions[index].follow(MAIN, &record.event, &mut self.clock.moment(0, &mut Vec::new()));
        }
    }

    /// The stored calls of the transcript's latest session.
    pub fn stored_calls(&mut self) -> Option<&mut dyn StoredCalls> {
        self.sessions[self.current?].stored_calls()
    }

    /// The log has been read to its end, for now. From here on, the stored calls that it lacks count.
    pub fn catch_up(&mut self) {
        for session in self.sessions.iter_mut().filter(|_| self.current.is_some()) {
            if session.stored_calls().is_some_and(StoredCalls::catch_up) {
                // The sub-agent that made those calls may have been erased too, so they need this row.
                session.agent_for(&Payer::Unattributed, self.clock.now);
            }
        }
    }

    /// The sum of the calls that the log lacks and that were made before `ts`.
    pub(super) fn erased_before(&self, ts: i64) -> Tally {
        let mut sum = Tally::default();
        for session in &self.sessions {
            session.inference.iter().for_each(|inference| sum.add(&inference.erased_before(ts, session)));
        }
        sum
    }

    /// What is booked, with what stands in for the runtime's totals and with the doubts of each session.
    pub(super) fn ledger_so_far(&self) -> Ledger {
        let provisional = self.current.map(|index| self.sessions[index].provisional()).unwrap_or_default();
        let mut ledger = self.ledger.with(provisional.values().flatten());
        ledger.awaits_totals = self.sessions.iter().any(|session| session.ledger.awaits_totals);
        ledger.is_opaque = self.sessions.iter().any(|session| session.ledger.is_opaque);
        ledger
    }
}
