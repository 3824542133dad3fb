//! Finds an agent in the state, for those who look on from outside the reducer.

use observe_model::inference::{MAIN, Roster};
use observe_model::record::Record;

use crate::State;

/// The indices of a session, and of an agent within it.
pub type Place = (usize, usize);

impl State {
    /// When an agent failed, if it has not recovered since.
    pub fn failed_at(&self, session: &str, agent: &str, subagent: Option<&str>) -> Option<i64> {
        let (session, agent) = self.place_of(session, agent, subagent)?;
        Some(self.sessions[session].agents[agent].failure.as_ref()?.ts)
    }

    /// The agent that a record came from, unless the record was dropped as a repeat or a copy.
    pub(crate) fn sender_of(&self, record: &Record) -> Option<Place> {
        let is_applied = record.line == self.latest.1 && record.own().is_none();
        is_applied.then(|| self.place_of(record.session, record.agent, record.subagent))?
    }

    pub(crate) fn place_of(&self, session: &str, agent: &str, subagent: Option<&str>) -> Option<Place> {
        let indices = self.by_id.get(session)?;
        let mut latest_first = indices.iter().rev().copied();
        if let Some(id) = subagent {
            return latest_first.find_map(|index| Some((index, self.sessions[index].find_subagent(id)?)));
        }
        let named = latest_first.find(|&index| self.sessions[index].who().agent == agent);
        Some((named.or(indices.last().copied())?, MAIN))
    }
}
