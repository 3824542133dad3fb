//! A session's sub-agents: which one a record is about, who started it, and what ends it.

use observe_config::budget::is_same_name;
use observe_model::inference::MAIN;
use observe_model::output::Who;
use observe_model::own::Subagent;
use observe_model::record::{Event, Record, SubagentStart};
use observe_model::snapshot::UNATTRIBUTED;

use super::Session;
use crate::agent::{Agent, Outcome};
use crate::clock::Moment;

impl Session {
    /// The agent that a record is about, which is made if it is new.
    pub fn agent_of(&mut self, record: &Record, now: i64) -> usize {
        if let Event::Answer { request_id, .. } = &record.event
            && let Some(&asker) = self.busy.iter().find(|&&index| self.agents[index].has_asked(request_id))
        {
            return asker;
        }
        match (record.subagent, &record.event) {
            (None, _) | (_, Event::Shutdown(_)) => MAIN,
            (Some(id), Event::SubagentStart(start)) => self.start_subagent(id, start, now),
            // At disconnect the runtime cancels every sub-agent that it ever had, those of earlier batches too.
            (Some(id), Event::SubagentEnd { cancelled: true, .. }) => {
                self.subagents.get(id).copied().unwrap_or(MAIN)
            }
            (Some(id), _) => self.subagent(id, None, now),
        }
    }

    /// A sub-agent whose start may not have been seen.
    pub fn subagent(&mut self, id: &str, name: Option<&str>, now: i64) -> usize {
        self.subagents.get(id).copied().unwrap_or_else(|| {
            let name = name.map(Into::into).or_else(|| self.agents[MAIN].name_given_by(id).flatten());
            let index = self.spawn(MAIN, id, name, Some(id), now);
            self.agents[index].join_mid_call(now);
            index
        })
    }

    /// The name of a sub-agent and of each above it, each once. Usage that is unattributed belongs to none.
    pub fn members_of(&self, id: &str) -> Vec<&str> {
        let first = self.subagents.get(id).copied().filter(|_| id != UNATTRIBUTED);
        let mut names: Vec<&str> = Vec::new();
        for index in
            std::iter::successors(first, |&index| self.agents[index].parent).filter(|&index| index != MAIN)
        {
            let name = self.agents[index].who().name();
            if !names.iter().any(|known| is_same_name(known, name)) {
                names.push(name);
            }
        }
        names
    }

    fn start_subagent(&mut self, id: &str, start: &SubagentStart, now: i64) -> usize {
        let call_id = start.call_id.as_deref();
        let named_parent = start.parent.as_ref().and_then(|parent| self.subagents.get(parent).copied());
        let mut candidates = named_parent.into_iter().chain([MAIN]).chain(self.busy.iter().copied());
        let caller = candidates.find_map(|index| Some((index, self.agents[index].name_given_by(call_id?)?)));
        let (parent, name) = caller.unwrap_or((named_parent.unwrap_or(MAIN), None));
        let name = name.or_else(|| start.fallback_name.clone());
        let index = match self.subagents.get(id) {
            Some(&index) => index,
            None => self.spawn(parent, id, name, call_id, now),
        };
        self.agents[index].task.clone_from(&start.task);
        self.subagents.extend(call_id.map(|call_id| (call_id.into(), index)));
        index
    }

    fn spawn(
        &mut self,
        parent: usize,
        id: &str,
        name: Option<String>,
        call_id: Option<&str>,
        now: i64,
    ) -> usize {
        let name = name.unwrap_or_else(|| format!("sub-agent {}", id.chars().take(8).collect::<String>()));
        let who = Who { subagent: Some(Subagent { id: id.into(), name }), ..self.who().clone() };
        let child = self.agents[parent].spawn(parent, who, call_id, now);
        self.subagents.insert(id.into(), self.agents.len());
        self.agents.push(child);
        self.agents.len() - 1
    }

    pub(super) fn end_subagents(&mut self, outcome: fn(&Agent) -> Outcome, at: &mut Moment) {
        while let Some(&index) = self.busy.last().filter(|&&index| index != MAIN) {
            self.update(index, at, |agent, at| agent.leave(Some(outcome(agent)), at));
        }
    }

    /// A cancelled sub-agent takes those below it along, and the runtime may not report their ends.
    pub(super) fn abort_descendants(&mut self, ancestor: usize, at: &mut Moment) {
        let is_below = |&index: &usize| {
            std::iter::successors(self.agents[index].parent, |&above| self.agents[above].parent)
                .any(|above| above == ancestor)
        };
        for index in self.busy.iter().rev().copied().filter(is_below).collect::<Vec<_>>() {
            self.update(index, at, |agent, at| agent.leave(Some(Outcome::Aborted), at));
        }
    }

    /// A sub-agent's failure counts as recovered when a later one of its name completes.
    pub(super) fn clear_namesakes_failures(&mut self, index: usize) {
        let Some(failed) = self.failed.get_mut(self.agents[index].who().name()) else { return };
        for earlier in failed.extract_if(.., |other| *other <= index) {
            self.agents[earlier].failure = None;
        }
    }
}
