//! One agent's hooks, skills and custom agent: what they add to its status and its spans.

use observe_model::extension::{DeniedBy, Extension};
use observe_model::output::{Ending, Span, SpanKind};
use observe_model::record::{ToolEnd, ToolStart};

use super::Agent;
use super::spans::emit;
use crate::clock::Moment;

/// A hook's end may never be reported, so the list of running hooks is bounded.
const MAX_RUNNING: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Hooks {
    running: Vec<Hook>,
    /// A denial or a skill, which is shown beside the status until the agent's next tool call.
    pub latest_note: Option<String>,
}

#[derive(Clone, Debug)]
struct Hook {
    id: String,
    name: String,
    since: i64,
}

impl Hooks {
    /// The one that has run longest.
    pub fn awaited(&self) -> Option<&str> {
        self.running.first().map(|hook| hook.name.as_str())
    }
}

impl Agent {
    pub fn apply_extension(&mut self, extension: &Extension, at: &mut Moment) {
        match extension {
            Extension::HookStart { id, name, opens_prompt } => {
                if *opens_prompt {
                    self.wake(None, at.now);
                }
                if self.hooks.running.len() < MAX_RUNNING {
                    self.hooks.running.push(Hook { id: id.clone(), name: name.clone(), since: at.now });
                }
            }
            Extension::HookEnd { id, success, error } => {
                if let Some(index) = self.hooks.running.iter().position(|hook| hook.id == *id) {
                    let hook = self.hooks.running.remove(index);
                    let failed = Ending::Failed { code: "failed".into(), message: error.clone() };
                    self.close_hook(&hook, if *success { Ending::Done } else { failed }, at);
                }
            }
            Extension::Skill(name) => {
                self.hooks.latest_note = Some(format!("with the skill {name}"));
                emit(self.spans.step(SpanKind::Skill, name, at.now, at), at);
            }
            Extension::CustomAgent(name) => self.spans.custom_agent.clone_from(name),
            Extension::McpServers(_) => {}
        }
    }

    pub fn custom_agent(&self) -> Option<&String> {
        self.spans.custom_agent.as_ref()
    }

    /// The call that `end` is about, while it is under way.
    pub fn call_of(&self, end: &ToolEnd) -> Option<&ToolStart> {
        self.tools.running.iter().map(|tool| &tool.start).find(|start| start.call_id == end.call_id)
    }

    pub(super) fn note_denial(&mut self, end: &ToolEnd) {
        if let Some(by) = end.denied_by
            && let Some(call) = self.call_of(end)
        {
            let how = if by == DeniedBy::Hook { " by a hook" } else { "" };
            self.hooks.latest_note = Some(format!("{} was denied{how}", call.name));
        }
    }

    pub(super) fn abandon_hooks(&mut self, at: &mut Moment) {
        for hook in std::mem::take(&mut self.hooks.running) {
            self.close_hook(&hook, Ending::Unfinished, at);
        }
    }

    fn close_hook(&mut self, hook: &Hook, ending: Ending, at: &mut Moment) {
        emit(Span { ending, ..self.spans.step(SpanKind::Hook, &hook.name, hook.since, at) }, at);
    }
}
