//! An agent as a row of the snapshot.

use observe_model::snapshot::{AgentRow, Status};

use super::calls::Awaiting;
use super::timeline::Wait;
use super::{Agent, Outcome};

impl Agent {
    /// `waits_for` names its sub-agents that are at work.
    pub fn row(&self, parent: Option<&Self>, depth: u32, waits_for: &[&str], now: i64) -> AgentRow {
        let who = self.who();
        let (status, activity) = self.status(waits_for);
        AgentRow {
            agent_name: who.name().into(),
            session_id: who.session.clone(),
            subagent_id: who.subagent.as_ref().map(|subagent| subagent.id.clone()),
            parent_name: parent.map(|parent| parent.who().name().into()),
            depth,
            task: self.task.clone(),
            custom_agent: self.custom_agent().cloned(),
            status,
            activity,
            busy_ms: self.phase.busy_since().map(|since| (now - since).max(0) as u64),
            model: self.calls.model.clone(),
            context: self.gauge.reading(),
            metrics: self.ledger.metrics(),
            has_unattributed_usage: self.has_unattributed_usage,
            tool_calls: self.tools.calls,
            time: self.timeline.split(now),
            slowest_tools: self.tools.slowest.clone(),
            compactions: self.calls.compactions.iter().cloned().collect(),
        }
    }

    fn status(&self, waits_for: &[&str]) -> (Status, Option<String>) {
        let Some(holdup) = self.holdup() else {
            return match self.phase.outcome() {
                None => (Status::Waiting, None),
                Some(Outcome::Completed) => (Status::Completed, None),
                Some(Outcome::Failed(message)) => (Status::Failed, Some(message.clone())),
                Some(Outcome::Aborted) => (Status::Aborted, None),
                Some(Outcome::Interrupted) => (Status::Interrupted, None),
            };
        };
        let subject = self.subject(holdup.wait);
        let hook = self.hooks.awaited().map(|name| format!("{name} hook"));
        match holdup.wait {
            Wait::Tool | Wait::Nothing if hook.is_some() => (Status::Waiting, hook),
            Wait::Permission => (Status::Permission, subject),
            Wait::UserInput => (Status::UserInput, subject),
            Wait::Retry => (Status::Retrying, subject),
            Wait::Compaction => (Status::Compacting, None),
            Wait::Subagent => (Status::Delegating, Some(waits_for.join(", "))),
            Wait::Tool => (Status::Tool, subject.map(|label| self.with_tool_notes(label))),
            Wait::Model | Wait::Nothing if self.phase.is_planning() => {
                (Status::Planning, self.intent.clone())
            }
            Wait::Nothing if self.calls.awaiting == Awaiting::Nothing && self.tools.calls == 0 => {
                (Status::Waiting, None)
            }
            Wait::Model if self.is_yet_to_begin() => (Status::Waiting, None),
            Wait::Model | Wait::Nothing => (Status::Thinking, self.hooks.latest_note.clone()),
        }
    }

    /// Whether nothing but its start has been heard of a sub-agent.
    fn is_yet_to_begin(&self) -> bool {
        matches!(self.calls.awaiting, Awaiting::Presumed(_))
            && !self.calls.has_late_turns
            && self.prompt.is_none()
            && self.tools.calls == 0
    }

    fn with_tool_notes(&self, label: String) -> String {
        match (self.tools.running.len(), self.foreground_tool().and_then(|tool| tool.progress.as_ref())) {
            (0, _) => format!("{label} (background)"),
            (_, Some(progress)) => format!("{label} ({progress})"),
            (1, None) => label,
            (count, None) => format!("{label} (+{} more)", count - 1),
        }
    }
}
