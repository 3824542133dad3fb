//! Chooses the few lines of a transcript that give each member's present state again.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use observe_model::extension::Extension;
use observe_model::record::{Event, Record, ToolClass};
use observe_model::snapshot::AgentRow;

/// How many turns of an agent at work are kept. That is enough to find a loop again.
const TURNS_AT_WORK: usize = 12;

#[derive(Default)]
pub struct Keeper {
    /// By the sub-agent's id, or `None` for the session's own agent.
    agents: HashMap<Option<String>, Lines>,
    /// The start and the end of each tool call that starts a sub-agent, by the call's id.
    spawns: HashMap<String, Vec<u64>>,
}

/// The numbers of one agent's lines.
#[derive(Default)]
struct Lines {
    /// Those that say who it is.
    identity: Vec<u64>,
    spawned_by: Option<String>,
    prompt: Option<u64>,
    turns: VecDeque<Vec<u64>>,
}

/// Whether the event counts all that came before it, so that it can't be applied to a part of a transcript.
pub fn is_cumulative(event: &Event) -> bool {
    matches!(event, Event::Shutdown(_) | Event::Checkpoint(_) | Event::Credits(_) | Event::Rewind)
}

impl Keeper {
    pub fn note(&mut self, Record { event, subagent, line, .. }: &Record) {
        if matches!(event, Event::Other | Event::Own(_)) || is_cumulative(event) {
            return;
        }
        let lines = self.agents.entry(subagent.map(Into::into)).or_default();
        match event {
            Event::SessionStart { .. } => lines.identity.push(*line),
            Event::Extension(extension) if matches!(**extension, Extension::CustomAgent(_)) => {
                lines.identity.push(*line);
            }
            Event::SubagentStart(start) => {
                lines.identity = vec![*line];
                lines.spawned_by.clone_from(&start.call_id);
            }
            Event::Prompt { .. } => lines.prompt = Some(*line),
            Event::ToolStart(start) if start.class == ToolClass::Spawn => {
                self.spawns.insert(start.call_id.clone(), vec![*line]);
            }
            Event::ToolEnd(end) => {
                if let Some(call) = self.spawns.get_mut(&end.call_id) {
                    call.push(*line);
                }
            }
            _ => {}
        }
        if matches!(event, Event::TurnStart) || lines.turns.is_empty() {
            lines.turns.push_back(Vec::new());
            lines.turns.drain(..lines.turns.len().saturating_sub(TURNS_AT_WORK));
        }
        lines.turns.back_mut().expect("a turn").push(*line);
    }

    /// The lines of each agent that is at work, and of the last one with each name.
    pub fn kept(&self, rows: &[Arc<AgentRow>]) -> BTreeSet<u64> {
        let is_known = |row: &&Arc<AgentRow>| self.agents.contains_key(&row.subagent_id);
        let last: HashMap<_, _> = rows
            .iter()
            .filter(is_known)
            .map(|row| ((row.depth > 0, row.agent_name.to_lowercase()), row))
            .collect();
        let mut kept = BTreeSet::new();
        for row in rows.iter().filter(|row| row.busy_ms.is_some()).chain(last.into_values()) {
            let Some(lines) = self.agents.get(&row.subagent_id) else { continue };
            let spawn = lines.spawned_by.as_ref().and_then(|call| self.spawns.get(call));
            let turns = lines.turns.iter().rev().take(if row.busy_ms.is_some() { TURNS_AT_WORK } else { 1 });
            kept.extend(turns.chain(spawn).chain([&lines.identity]).flatten().chain(&lines.prompt));
        }
        kept
    }
}
