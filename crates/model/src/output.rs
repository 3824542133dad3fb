//! What falls due as records are applied and time passes. Unlike snapshots, none of these is skipped.

use std::sync::Arc;

use serde::Serialize;

use super::budget::BudgetEvent;
use super::snapshot::Diagnostic;
use crate::emission::Emission;
use crate::own::{Subagent, Warning};
use crate::record::ToolClass;
use crate::usage::{Charge, TokenRates};

#[derive(Clone, Debug, PartialEq)]
pub enum Output {
    Span(Box<Span>),
    /// Sent when it is raised, and once more when it clears.
    Diagnostic(Box<Diagnostic>),
    Warning(Warning),
    Budget(Box<BudgetEvent>),
    Emission(Box<Emission>),
    Stop(Box<Stop>),
}

/// A budget wants a session aborted, or only one of its sub-agents. It is sent again at each sign that they spend on.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stop {
    pub agent: String,
    pub session: String,
    pub subagent_id: Option<String>,
    /// What to tell the user once it is done.
    pub message: String,
}

/// An agent, or a sub-agent within its session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub struct Who {
    /// The name of the session's own agent.
    pub agent: String,
    pub session: String,
    pub subagent: Option<Subagent>,
}

impl Who {
    pub fn name(&self) -> &str {
        self.subagent.as_ref().map_or(&self.agent, |subagent| &subagent.name)
    }

    pub fn subagent_id(&self) -> Option<&str> {
        self.subagent.as_ref().map(|subagent| &*subagent.id)
    }
}

/// A stretch of one agent's work that has ended. A span closes before its parent does, as a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Unique in its batch, and the same on every reading of the log.
    pub id: u64,
    /// A step's agent span, or the tool call that started a sub-agent. `None` for a session's own agent.
    pub parent: Option<u64>,
    pub who: Arc<Who>,
    pub kind: SpanKind,
    /// The agent, the model, the tool, the hook, the skill, or `permission` or `user_input`.
    pub name: String,
    /// Text from a payload: a tool's argument, a question, a sub-agent's task.
    pub detail: Option<String>,
    pub tool_call_id: Option<String>,
    /// Whether it is a tool call that only asks a person, whose wait has a span of its own.
    pub is_question: bool,
    /// The server of an MCP tool.
    pub mcp_server: Option<String>,
    /// Who served a call that is charged, as [`Call`](crate::usage::Call) names its provider, or else its API.
    pub provider: Option<String>,
    /// On an agent's span, the custom agent that it acts as.
    pub custom_agent: Option<String>,
    pub start: i64,
    pub end: i64,
    pub ending: Ending,
    /// Every token and cent of the batch is on exactly one span.
    pub charge: Option<Charge>,
    pub content: Content,
}

/// What a step took from its agent's conversation, or added to it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    None,
    Call(CallContent),
    Result {
        bytes: Option<u64>,
        /// Equal for equal tool calls.
        call: Option<u64>,
        /// Equal for equal outcomes.
        outcome: Option<u64>,
        class: ToolClass,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallContent {
    /// A hash of the provider's id for the call.
    pub id: Option<u64>,
    pub rates: Option<TokenRates>,
    pub tool_tokens: Option<u64>,
    /// A hash of who served it.
    pub provider: u64,
    pub reports_cache: bool,
    pub lead: Lead,
}

/// What has led up to a call since the agent's previous one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lead {
    /// Whether the conversation began, so that the call's input has no earlier turn.
    pub is_opening: bool,
    /// The size of the prompts from outside, if there were any.
    pub prompt_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    /// A session from its start or resume to its shutdown, or a sub-agent at its task.
    Agent,
    Model,
    Tool,
    Person,
    Retry,
    Compaction,
    Hook,
    /// The moment at which a skill is invoked. It has no length.
    Skill,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// `code` is a status, an exit code or a kind, and never text from a payload, as `message` is.
    Failed {
        code: String,
        message: Option<String>,
    },
    /// Its end never came: it was aborted, or the run crashed.
    Unfinished,
}
