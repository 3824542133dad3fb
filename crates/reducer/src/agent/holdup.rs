//! What holds an agent up at this moment.

use observe_model::record::{AskKind, ToolClass};
use xxhash_rust::xxh3::xxh3_64;

use super::Agent;
use super::calls::{Announced, Awaiting};
use super::timeline::{Holdup, Wait};
use super::tools::Tool;

impl Agent {
    /// Brings the timeline up to date with what the agent now waits for.
    pub fn update_timeline(&mut self, now: i64, window: i64) {
        let holdup = self.holdup();
        if holdup != self.timeline.holdup() {
            self.timeline.switch_to(holdup.map(|holdup| (holdup, self.subject(holdup.wait))), now, window);
        }
    }

    /// What has held the agent up since its timeline was last updated.
    pub fn current_holdup(&self) -> Option<Holdup> {
        self.timeline.holdup()
    }

    /// What holds the agent up. Where waits overlap, the first that this function tests for wins.
    pub(super) fn holdup(&self) -> Option<Holdup> {
        let busy_since = self.phase.busy_since()?;
        let holdup = |wait, since| Some(Holdup { wait, since, call: None });
        let is_calling = matches!(self.calls.awaiting, Awaiting::Call(_) | Awaiting::Stream(_));
        if let Some(ask) = self.tools.asks.first().filter(|ask| !(is_calling && ask.is_beside_work())) {
            let wait = if ask.kind == AskKind::Permission { Wait::Permission } else { Wait::UserInput };
            return Some(Holdup { wait, since: ask.since, call: Some(xxh3_64(ask.request_id.as_bytes())) });
        }
        if let Some(tool) = self.foreground_tool() {
            let wait = if tool.start.class == ToolClass::AskUser { Wait::UserInput } else { Wait::Tool };
            return Some(Holdup { wait, since: tool.since(), call: Some(tool.span_id) });
        }
        match (self.calls.awaiting, self.calls.compacting_since) {
            (Awaiting::Retry(since), _) => holdup(Wait::Retry, since),
            (Awaiting::Call(since) | Awaiting::Stream(since), _) => holdup(Wait::Model, since),
            (Awaiting::Presumed(_) | Awaiting::Nothing, _) if self.busy_children > 0 => {
                holdup(Wait::Subagent, busy_since)
            }
            (Awaiting::Turn(since) | Awaiting::Presumed(since), None)
                if self.calls.announced != Announced::Calls =>
            {
                holdup(Wait::Model, since)
            }
            (_, Some(since)) => holdup(Wait::Compaction, since),
            (Awaiting::Nothing, None) if !self.tools.background.is_empty() => {
                holdup(Wait::Tool, self.tools.background[0].since())
            }
            _ => holdup(Wait::Nothing, busy_since),
        }
    }

    /// The longest-running tool that does work of its own. A call that only polls a background command
    /// gives that command instead.
    pub(super) fn foreground_tool(&self) -> Option<&Tool> {
        let running = &self.tools.running;
        let tool = running.iter().find(|tool| match tool.start.class {
            ToolClass::Spawn | ToolClass::AgentPoll => self.busy_children == 0,
            // Its completion is held back until the slowest call beside it ends.
            ToolClass::File => {
                running.iter().all(|other| matches!(other.start.class, ToolClass::File | ToolClass::Intent))
            }
            class => class != ToolClass::Intent,
        })?;
        Some(
            self.tools.background.last().filter(|_| tool.start.class == ToolClass::ShellPoll).unwrap_or(tool),
        )
    }

    /// What a wait is about.
    pub(super) fn subject(&self, wait: Wait) -> Option<String> {
        let tool = self.foreground_tool();
        match wait {
            Wait::Permission | Wait::UserInput => match self.tools.asks.first() {
                Some(ask) => ask.text.clone(),
                None => tool?.start.argument.clone(),
            },
            Wait::Tool => tool.map(Tool::label).or_else(|| Some(self.tools.background.first()?.label())),
            Wait::Model => self.calls.model.clone(),
            Wait::Retry => self.calls.failures.as_ref().map(|failures| failures.latest.clone()),
            Wait::Compaction | Wait::Subagent | Wait::Nothing => None,
        }
    }

    pub(super) fn pending(&self) -> Vec<String> {
        let tools = self.tools.running.iter().chain(&self.tools.background).map(Tool::label);
        let asks = self
            .tools
            .asks
            .iter()
            .map(|ask| format!("an answer to {}", ask.text.as_deref().unwrap_or("a question")));
        let model = self.calls.model.as_deref().unwrap_or("the model");
        let call =
            self.holdup().filter(|holdup| holdup.wait == Wait::Model).map(|_| format!("a call to {model}"));
        tools.chain(asks).chain(call).collect()
    }
}
