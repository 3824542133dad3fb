//! Sessions that end without a shutdown, and those whose work was cut off.

use serde::Serialize;

use super::State;
use super::agent::{Agent, Outcome};
use super::output::Moment;
use crate::event::own::SessionEnd;
use crate::event::record::Record;

/// A session that was at work when its runtime or its coordinator went away, and has not been prompted since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct InterruptedSession {
    /// What `resumeSession` takes.
    pub session_id: String,
    pub agent_name: String,
    pub ts: i64,
}

impl State {
    /// Whether the end of a session would change anything. Most have shut down in good order by then.
    pub fn is_ended_by(&self, session: &str, reason: SessionEnd) -> bool {
        let mut rows = self.by_id.get(session).into_iter().flatten().map(|&index| &self.sessions[index]);
        rows.any(|row| row.is_open || (reason == SessionEnd::Deleted && row.ended != Some(reason)))
    }

    pub(super) fn end_session(&mut self, record: &Record, reason: SessionEnd, at: &mut Moment) {
        let outcome: fn(&Agent) -> Option<Outcome> = match reason {
            SessionEnd::Closed | SessionEnd::Deleted => |agent| agent.cut_off().map(|_| Outcome::Aborted),
            SessionEnd::Detached => |_| None,
            SessionEnd::RuntimeStopped | SessionEnd::RuntimeLost => Agent::cut_off,
        };
        for index in self.by_id.get(record.session).cloned().unwrap_or_default() {
            self.update(index, at, |session, at| {
                session.leave(outcome, at);
                session.ended = Some(reason);
                session.interrupted_at.take_if(|_| reason == SessionEnd::Deleted);
            });
        }
    }

    /// The session `id` is resumed in the row `index`, which ends what it did under other agents' names.
    pub(super) fn take_over(&mut self, id: &str, index: usize, at: &mut Moment) {
        let Some(rows) = self.by_id.get_mut(id) else { return };
        if let Some(&latest) = rows.last().filter(|&&latest| latest != index) {
            let successor = self.sessions[latest].validator.successor();
            self.sessions[index].validator.catch_up(successor);
        }
        rows.retain(|&row| row != index);
        let open: Vec<_> = rows.iter().copied().filter(|&row| self.sessions[row].is_open).collect();
        rows.push(index);
        for row in open {
            self.update(row, at, |session, at| session.leave(Agent::cut_off, at));
        }
    }

    pub(super) fn interrupted_sessions(&self) -> Vec<InterruptedSession> {
        let sessions = self.sessions.iter().enumerate().filter_map(|(index, session)| {
            let (ts, who) = (session.interrupted_at?, session.who());
            // One that went on under another agent's name has a later row.
            (self.by_id.get(&who.session)?.last() == Some(&index)).then(|| InterruptedSession {
                session_id: who.session.clone(),
                agent_name: who.agent.clone(),
                ts,
            })
        });
        sessions.collect()
    }
}
