//! A record: one line of a log, in the terms that the reducer knows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::extension::{DeniedBy, Extension, McpTool};
use super::own::Own;
use super::usage::{Call, Counted, Money, Price, Totals};

pub struct Record<'a> {
    /// Milliseconds since the epoch.
    pub ts: i64,
    /// Its line in the log, from 1.
    pub line: u64,
    pub agent: &'a str,
    pub session: &'a str,
    pub type_name: &'a str,
    pub id: Option<&'a str>,
    pub subagent: Option<&'a str>,
    /// Whether it is from the runtime's own log or a copy of one, and so lacks its ephemeral neighbours.
    pub from_runtime: bool,
    pub event: Event,
}

/// What happened. Text in here is redacted, short and on one line; it is `None` under `metadata` capture.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    SessionStart {
        resumed: bool,
        model: Option<String>,
        workspace: Option<Workspace>,
    },
    WorkspaceChange(Workspace),
    ModelChange(Option<String>),
    Context {
        tokens: u64,
        limit: u64,
    },
    Prompt {
        text: Option<String>,
        automatic: bool,
    },
    TurnStart,
    TurnEnd,
    CallStart {
        model: Option<String>,
    },
    Streaming,
    CallFailure {
        status: Option<u64>,
        message: Option<String>,
    },
    CallEnd(CallOutcome),
    Usage(Box<Usage>),
    Message {
        calls_tools: bool,
    },
    Intent(Option<String>),
    ToolStart(Box<ToolStart>),
    ToolProgress {
        call_id: String,
        message: Option<String>,
    },
    ToolEnd(Box<ToolEnd>),
    /// How long a tool really took: the completions of parallel tools all wait for the slowest.
    ToolTime {
        call_id: String,
        ms: u64,
    },
    BackgroundEnd {
        shell: String,
    },
    Ask {
        kind: AskKind,
        request_id: String,
        call_id: Option<String>,
        text: Option<String>,
    },
    Answer {
        request_id: String,
        denied: bool,
    },
    SubagentStart(Box<SubagentStart>),
    SubagentEnd {
        error: Option<String>,
        cancelled: bool,
    },
    CompactionStart,
    CompactionEnd(Box<CompactionEnd>),
    /// The conversation was rewound, after which the runtime's totals are only a lower bound.
    Rewind,
    Idle {
        aborted: bool,
    },
    Abort,
    Error {
        message: String,
    },
    Shutdown(Box<Shutdown>),
    /// The session's credits so far. Like the next, it is read only from the runtime's own log.
    Checkpoint(Money),
    /// The agent has declared its task done, so no turn follows this one.
    LastTurn,
    Extension(Box<Extension>),
    Own(Box<Own>),
    /// A sign of life, and no more.
    Other,
}

/// Where a session works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Workspace {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOutcome {
    Success,
    Error,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    pub call: Call,
    /// Newer runtimes tell of a call twice: once as it happens, and once as a durable record.
    pub durable: bool,
    pub call_id: Option<String>,
    pub quota: Option<Quota>,
}

/// The account's quota that is closest to running out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Quota {
    pub name: String,
    pub remaining_percentage: f64,
    /// ISO 8601; null when it is not given or has passed.
    pub reset_date: Option<String>,
    /// Whether a fifth or less is left.
    pub low: bool,
}

/// What a tool is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolClass {
    Shell,
    /// Looks in on a command that runs in the background.
    ShellPoll,
    /// Starts a sub-agent.
    Spawn,
    /// Looks in on a sub-agent.
    AgentPoll,
    AskUser,
    /// Only says what the agent means to do.
    Intent,
    /// Reads or writes a file, which takes no time to speak of.
    File,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolStart {
    pub call_id: String,
    pub name: String,
    pub class: ToolClass,
    /// The argument that a person would ask about: the command, the path, the question.
    pub argument: Option<String>,
    pub fingerprint: Option<u64>,
    pub subagent_name: Option<String>,
    pub mcp: Option<McpTool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolEnd {
    pub call_id: String,
    pub success: bool,
    pub error: Option<String>,
    pub exit_code: Option<i64>,
    pub denied_by: Option<DeniedBy>,
    /// The shell that the result speaks of. Without an exit code, it runs on in the background.
    pub shell: Option<String>,
    pub fingerprint: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskKind {
    Permission,
    UserInput,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SubagentStart {
    pub call_id: Option<String>,
    pub parent: Option<String>,
    /// Used when the call that started it gave no name.
    pub fallback_name: Option<String>,
    pub task: Option<String>,
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CompactionEnd {
    pub success: bool,
    pub automatic: bool,
    pub tokens_removed: Option<u64>,
    pub messages_removed: Option<u64>,
    pub call: Option<Call>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shutdown {
    pub error: Option<String>,
    pub totals: Option<Totals>,
    pub billed: Option<Money>,
    pub premium_requests: Option<f64>,
    pub api_duration_ms: Option<u64>,
    pub code_changes: Option<CodeChanges>,
    /// Empty but in the runtime's own log.
    pub report: Report,
}

/// A shutdown's running totals, in as much detail as it gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub shares: Vec<Share>,
    pub counted_since: Option<u64>,
}

/// One model's totals.
#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    /// `None` for the whole session, of which the agents' shares are parts.
    pub owner: Option<Owner>,
    pub model: String,
    pub counted: Counted,
    pub billed: Option<Money>,
    pub estimate: Option<Price>,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Main,
    Subagent { id: String, name: Option<String> },
}

/// The runtime's count of a session's edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CodeChanges {
    pub lines_added: u64,
    pub lines_removed: u64,
    pub file_count: u64,
    /// The first 200 paths; none under `metadata` capture.
    pub files_modified: Vec<String>,
}

/// What an agent usually spends in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Median {
    pub batches: u64,
    pub tokens: u64,
    pub nano_credits: Option<Money>,
}

pub type Medians = BTreeMap<String, Median>;
