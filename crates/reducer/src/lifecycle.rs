//! Sessions that end without a shutdown, are cut off, or go on under another name or in another batch.

use observe_model::inference::MAIN;
use observe_model::output::Output;
use observe_model::own::{Baseline, EndReason, SessionEnd};
use observe_model::record::Record;
use observe_model::snapshot::{BatchState, InterruptedSession};

use crate::State;
use crate::agent::Outcome;
use crate::clock::Moment;
use crate::session::{InterruptedBy, Interruption, Leaving, Session};

impl State {
    /// Whether the end of a session would change anything. Most have shut down in good order by then.
    pub fn is_ended_by(&self, session: &str, reason: SessionEnd) -> bool {
        let mut rows = self.by_id.get(session).into_iter().flatten().map(|&index| &self.sessions[index]);
        rows.any(|row| {
            row.phase.is_open() || (reason == SessionEnd::Deleted && row.phase.end() != Some(reason))
        })
    }

    pub(super) fn end_session(&mut self, record: &Record, reason: SessionEnd, at: &mut Moment) {
        for index in self.by_id.get(record.session).cloned().unwrap_or_default() {
            self.update(index, at, |session, at| {
                let leaving = match reason {
                    SessionEnd::Closed | SessionEnd::Deleted => Leaving::Aborted,
                    SessionEnd::Detached => Leaving::Unobserved,
                    SessionEnd::RuntimeStopped => Leaving::Interrupted(InterruptedBy::Stop),
                    SessionEnd::RuntimeLost => Leaving::Interrupted(InterruptedBy::Crash),
                };
                session.leave(leaving, at);
                session.phase.close(Some(reason));
            });
        }
    }

    pub(super) fn end_sessions(&mut self, reason: EndReason, at: &mut Moment) {
        for index in 0..self.sessions.len() {
            self.update(index, at, |session, at| match reason {
                EndReason::Close => session.leave(Leaving::Interrupted(InterruptedBy::Stop), at),
                EndReason::Exit => session.leave(Leaving::Interrupted(InterruptedBy::Crash), at),
                EndReason::NextBatch => session.leave_for_next_batch(at),
            });
            let session = &self.sessions[index];
            if session.ledger.is_opaque {
                at.out.extend(self.warnings.about_opaque(session.who(), &session.agents[MAIN].last_event));
            }
        }
    }

    /// The run has ended and wrote no last record. Closes what it left open, as of its latest record.
    pub fn cut_off(&mut self, out: &mut Vec<Output>) {
        if self.batch_state == BatchState::Live {
            let at = &mut self.clock.moment(self.latest.1, out);
            self.end_pause(at);
            // A log that something else wrote never has a last record, so only unfinished work shows a crash.
            let is_at_work =
                |&index: &usize| self.sessions[index].agents.iter().any(|agent| agent.phase.is_at_work());
            let has_crashed =
                (self.header.is_some() && self.current.is_none()) || self.busy.iter().any(is_at_work);
            for index in 0..self.sessions.len() {
                self.update(index, at, Session::book_erased_calls);
            }
            self.end_sessions(EndReason::Exit, at);
            self.batch_state = if has_crashed { BatchState::Crashed } else { BatchState::Finished };
        }
    }

    /// How the latest work of a session's own agent ended; `None` while it works.
    pub(super) fn outcome_of(&self, session: &str) -> Option<&Outcome> {
        self.sessions[*self.by_id.get(session)?.last()?].agents[MAIN].phase.outcome()
    }

    /// What the next batch must know of each session that is still open: its agent, its id and its baseline.
    pub fn handover(&self) -> impl Iterator<Item = (&str, &str, Baseline)> {
        let open = self.sessions.iter().filter(|session| session.phase.is_open());
        open.map(|session| (session.who().agent.as_str(), session.who().session.as_str(), session.handover()))
    }

    /// The session `id` is resumed in the row `index`, which ends what it did under other agents' names.
    pub(super) fn take_over(&mut self, id: &str, index: usize, at: &mut Moment) {
        let Some(rows) = self.by_id.get_mut(id) else { return };
        if let Some(&latest) = rows.last().filter(|&&latest| latest != index) {
            let successor = self.sessions[latest].validator.successor();
            self.sessions[index].validator.continue_from(successor);
        }
        rows.retain(|&row| row != index);
        let open: Vec<_> = rows.iter().copied().filter(|&row| self.sessions[row].phase.is_open()).collect();
        rows.push(index);
        for row in open {
            self.update(row, at, |session, at| session.leave(Leaving::Interrupted(InterruptedBy::Crash), at));
        }
    }

    /// The row `index` has completed some work. That recovers its own failure, and those that its session had under
    /// earlier names.
    pub(super) fn clear_failures(&mut self, index: usize) {
        let rows = self.by_id.get(&self.sessions[index].who().session).map_or(&[][..], Vec::as_slice);
        for &row in rows {
            if row == index || !self.sessions[row].phase.is_open() {
                self.sessions[row].clear_failures();
            }
        }
    }

    pub(super) fn interrupted_sessions(&self) -> Vec<InterruptedSession> {
        let row = |(session, Interruption { ts, .. }): (&Session, _)| InterruptedSession {
            session_id: session.who().session.clone(),
            agent_name: session.who().agent.clone(),
            ts,
        };
        self.interrupted().map(row).collect()
    }

    /// The agent of the first session that a crash interrupted, rather than `close()` or `forceStop()`.
    pub fn crashed_agent(&self) -> Option<&str> {
        let (session, _) =
            self.interrupted().find(|(_, interruption)| interruption.cause == InterruptedBy::Crash)?;
        Some(&session.who().agent)
    }

    /// How many of the observer's own records were valid JSON, but not what their type says.
    pub fn unreadable_records(&self) -> u64 {
        self.warnings.unreadable_records
    }

    fn interrupted(&self) -> impl Iterator<Item = (&Session, Interruption)> {
        self.sessions.iter().enumerate().filter_map(|(index, session)| {
            let interruption = session.phase.interruption()?;
            // One that went on under another agent's name has a later row.
            (self.by_id.get(&session.who().session)?.last() == Some(&index))
                .then_some((session, interruption))
        })
    }
}
