//! One agent or team member with its sub-agents, as `--agent` names it: in any letter case, over all its spawns.

use std::collections::BTreeSet;
use std::sync::Arc;

use observe_model::inference::{MAIN, Roster};
use observe_model::record::Record;
use observe_model::snapshot::{AgentRow, Snapshot};
use observe_model::text::plain;

use super::State;
use super::ledger::Ledger;
use super::session::Session;
use super::view::cost_per_minute;

/// Bounds the list of names in an error.
const MAX_NAMES: usize = 20;

pub struct Focus {
    given: String,
    lowercase: String,
}

impl Focus {
    pub fn on(name: &str) -> Self {
        Self { given: name.into(), lowercase: name.to_lowercase() }
    }

    fn is(&self, name: &str) -> bool {
        name.chars().flat_map(char::to_lowercase).eq(self.lowercase.chars()) || name == self.given
    }

    fn holds(&self, session: &Session, index: usize) -> bool {
        let mut lineage = std::iter::successors(Some(index), |&index| session.agents[index].parent);
        lineage.any(|index| self.is(session.agents[index].who().name()))
    }

    /// Whether the record comes from the named agent or one of its sub-agents. Apply the record to `state` first,
    /// since a sub-agent has no name until its start has been applied.
    pub fn takes(&self, record: &Record, state: &State) -> bool {
        let sessions =
            state.by_id.get(record.session).into_iter().flatten().map(|&index| &state.sessions[index]);
        let has_sender = |session: &Session| {
            let index = record.subagent.and_then(|id| session.find_subagent(id));
            self.holds(session, index.unwrap_or(MAIN))
        };
        self.is(record.agent)
            || sessions.filter(|session| session.who().agent == record.agent).any(has_sender)
    }

    /// The part of `whole`, the snapshot of `state`, that is about the named agent.
    pub fn narrow(&self, whole: Snapshot, state: &State) -> Snapshot {
        let mut ledger = Ledger::default();
        for session in &state.sessions {
            let provisional = session.provisional();
            for (index, agent) in
                session.agents.iter().enumerate().filter(|(index, _)| self.holds(session, *index))
            {
                ledger.merge(&agent.ledger.with(provisional.get(&index).into_iter().flatten()));
            }
        }
        let mut part = Snapshot { agents: self.rows(whole.agents), totals: ledger.metrics(), ..whole };
        let agents = &part.agents;
        let has = |session: &str, agent: &str, subagent: Option<&String>| {
            let name = subagent.map_or(agent, String::as_str);
            agents.iter().any(|row| row.session_id == session && row.agent_name == name)
        };
        part.diagnostics
            .retain(|found| has(&found.session_id, &found.agent_name, found.subagent_name.as_ref()));
        part.failure
            .take_if(|first| !has(&first.session_id, &first.agent_name, first.subagent_name.as_ref()));
        part.sessions.retain(|session| self.is(&session.agent_name));
        part.interrupted_sessions.retain(|session| self.is(&session.agent_name));
        part.costliest_prompts.retain(|prompt| self.is(&prompt.agent_name));
        part.budgets.retain(|budget| budget.agent_name.as_ref().is_none_or(|name| self.is(name)));
        part.cost_per_minute = cost_per_minute(&part.totals, part.elapsed_ms);
        // Recent spend is not kept by agent, so the agent's average is shown in its place.
        part.recent_cost_per_minute = part.recent_cost_per_minute.and(part.cost_per_minute);
        part
    }

    /// The rows of the named agent and its sub-agents, with the named agent at depth 0.
    fn rows(&self, all: Vec<Arc<AgentRow>>) -> Vec<Arc<AgentRow>> {
        let mut root_depth = None;
        let take = |row: Arc<AgentRow>| {
            root_depth.take_if(|depth| row.depth <= *depth);
            root_depth = root_depth.or(self.is(&row.agent_name).then_some(row.depth));
            Some(Arc::new(AgentRow { depth: row.depth - root_depth?, ..Arc::unwrap_or_clone(row) }))
        };
        all.into_iter().filter_map(take).collect()
    }

    /// Fails if nobody in the snapshot has the name.
    pub fn check(&self, whole: &Snapshot) -> Result<(), String> {
        let names = whole.agent_rows().filter(|row| row.is_agent()).map(|row| row.agent_name.as_str());
        if names.clone().any(|name| self.is(name)) {
            return Ok(());
        }
        let names: BTreeSet<_> = names.map(|name| plain(name, 60)).collect();
        let names = names.into_iter().take(MAX_NAMES).collect::<Vec<_>>().join(", ");
        Err(format!(
            "the log has no agent named {:?}; it has {}",
            self.given,
            if names.is_empty() { "none" } else { &names }
        ))
    }
}
