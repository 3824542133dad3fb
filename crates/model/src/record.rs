//! Records: what a log says, in the terms that the reducer knows. Each source translates its events into these.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::extension::{DeniedBy, Extension, McpTool};
use super::inference::Inference;
use super::own::Own;
use super::settlement::Settlement;
use super::usage::{Call, Counted, Money, Price, TokenRates, Totals};

/// One thing that happened. A line of a log gives at least one record, and a message that holds several things gives
/// one for each.
pub struct Record<'a> {
    /// Milliseconds since the epoch.
    pub ts: i64,
    /// Its line in the log, from 1. It is 0 for a record that the reader has added.
    pub line: u64,
    /// Its place among the records of that line, from 0. They all have the line's `id`.
    pub part: usize,
    pub agent: &'a str,
    pub session: &'a str,
    pub type_name: &'a str,
    pub id: Option<&'a str>,
    pub subagent: Option<&'a str>,
    pub origin: Origin,
    /// Whether a source knows the line's type.
    pub is_known: bool,
    pub event: Event,
}

/// Who wrote a record down.
#[derive(Clone, Copy)]
pub enum Origin {
    /// An observer, which heard every event.
    Observer,
    /// A runtime, whose transcript leaves some events out. The function makes what infers them for one session.
    Transcript(fn() -> Box<dyn Inference>),
}

impl<'a> Record<'a> {
    /// One of the observer's own records.
    pub fn of_own(own: Own, ts: i64, line: u64, agent: &'a str, session: &'a str) -> Self {
        let (origin, event) = (Origin::Observer, Event::Own(Box::new(own)));
        Self {
            ts,
            line,
            part: 0,
            agent,
            session,
            type_name: "",
            id: None,
            subagent: None,
            origin,
            is_known: true,
            event,
        }
    }

    pub fn own(&self) -> Option<&Own> {
        if let Event::Own(own) = &self.event { Some(own) } else { None }
    }
}

/// What happened. Text in here is redacted, short and on one line; it is `None` under `metadata` capture.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    SessionStart {
        resumed: bool,
        model: Option<String>,
        workspace: Option<Workspace>,
        /// Whether an event will say when the session ends. If not, it may just never be heard of again.
        announces_end: bool,
    },
    WorkspaceChange(Workspace),
    /// The same folder is on another branch, or on none.
    BranchChange(Option<String>),
    ModelChange(Option<String>),
    Context {
        tokens: u64,
        limit: u64,
    },
    Prompt {
        text: Option<String>,
        automatic: bool,
        /// The size of its whole text.
        bytes: u64,
    },
    /// The agent needs nothing more for its next turn, whose start may be reported only along with the answer.
    TurnDue,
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
    /// A model's raw response. Most repeat a usage event, but a side call has nothing else.
    Response(Box<Response>),
    Message(Box<Message>),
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
        /// How it failed, if it did: an exit code or a kind.
        failure: Option<String>,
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
        /// Whether the person has declined to raise the session's limit.
        keeps_limit: bool,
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
        scope: ErrorScope,
    },
    /// The work under way can't be completed.
    Obstacle(Obstacle),
    /// The user has left autopilot, so the work no longer has to end with [`Event::TaskDone`].
    AutopilotOff,
    /// Credits that are reported outside any call.
    Credits(Credits),
    /// The agent spends more than its events report. The cost is a lower bound until the totals are [`Event::Settled`].
    TotalsDue,
    Settled(Box<Settlement>),
    Shutdown(Box<Shutdown>),
    /// The runtime has died, or has started again without having ended the work under way.
    RuntimeLost,
    /// The session's credits so far.
    Checkpoint(Money),
    /// The agent has declared its task done, so no turn follows this one.
    TaskDone,
    Extension(Box<Extension>),
    Own(Box<Own>),
    /// It only shows that the agent is alive.
    Other,
}

/// Where a session works.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
pub struct Workspace {
    pub cwd: Option<String>,
    pub repository: Option<String>,
    pub branch: Option<String>,
}

impl Workspace {
    /// The repository, or else the name of the working folder.
    pub fn project(&self) -> Option<&str> {
        self.repository
            .as_deref()
            .or_else(|| self.cwd.as_deref()?.rsplit(['/', '\\']).find(|name| !name.is_empty()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallOutcome {
    Success,
    Error,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub call: Call,
    /// Newer runtimes report a call twice: as it happens, and again for their transcript. This marks the second.
    pub durable: bool,
    pub call_id: Option<String>,
    /// The most input that the call could have had.
    pub prompt_limit: Option<u64>,
    /// Whether the answer is known to ask for no tool, so that it ends the agent's work.
    pub is_last: bool,
    /// The rates at which it was billed.
    pub rates: Option<TokenRates>,
    /// How much of its input was the definitions of tools.
    pub tool_tokens: Option<u64>,
    /// Whether its provider said how much of the input was cached, even if that was nothing.
    pub reports_cache: bool,
    pub quota: Option<Quota>,
}

/// A model's answer, or one part of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub calls_tools: bool,
    pub model: Option<String>,
    pub call_id: Option<String>,
    /// The output tokens of the whole call. Only older runtimes give them.
    pub output_tokens: Option<u64>,
    /// Whether an earlier message held the start of the same answer.
    pub is_later_part: bool,
}

impl Message {
    pub fn names_its_call(&self) -> bool {
        self.model.is_some() || self.call_id.is_some() || self.output_tokens.is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub call: Call,
    pub call_id: Option<String>,
    /// Whether it says that a user or an agent began the call, as those of the conversation do.
    pub has_initiator: bool,
}

/// What an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorScope {
    /// A prompt, which may have failed before its work began.
    Prompt,
    /// Whatever work is under way.
    Work,
    /// Something that the work may well do without, such as an MCP server.
    Service,
    /// No work at all: the host or an extension has only logged a message.
    Log,
}

/// Why an agent's work will be a failure if it ends now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The agent has declared that it can't go on, for this reason.
    Blocked(String),
    /// The runtime will make no further call, for this reason.
    Limit(String),
    /// Autopilot has stopped for this reason, whatever the agent last said.
    Stopped(String),
    /// This error has come, and no answer since.
    Error(String),
    /// Autopilot has had to prompt the agent or has rejected its claim, and the task has not been declared done.
    Autopilot,
}

impl Obstacle {
    pub fn reason(&self) -> String {
        match self {
            Self::Blocked(reason) => format!("blocked: {reason}"),
            Self::Limit(reason) | Self::Stopped(reason) => format!("cut off: {reason}"),
            Self::Error(message) => message.clone(),
            Self::Autopilot => "autopilot ran out of turns before the task was done".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credits {
    /// A sum over calls that should each have had their own usage event.
    Subtotal(Money),
    /// They are in an event of a type that we don't know.
    NotUnderstood,
}

/// The account's quota that is closest to running out.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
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
    /// Ends a command that runs in the background.
    ShellStop,
    /// Starts a sub-agent.
    Spawn,
    /// Looks in on a sub-agent.
    AgentPoll,
    AskUser,
    /// Only says what the agent means to do.
    Intent,
    /// Reads or writes a file, which is always quick.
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
    /// The shell that it ends.
    pub stops_shell: Option<String>,
    pub mcp: Option<McpTool>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolEnd {
    /// The size of the whole text that the model was given.
    pub bytes: Option<u64>,
    pub call_id: String,
    pub success: bool,
    pub error: Option<String>,
    pub exit_code: Option<i64>,
    pub denied_by: Option<DeniedBy>,
    /// The shell that the result is about. Without an exit code, it runs on in the background.
    pub shell: Option<String>,
    pub fingerprint: Option<u64>,
    /// Whether the runtime skipped the call because the session has reached its limit.
    pub is_over_limit: bool,
    /// The tokens in the agent's context, and their limit.
    pub context: Option<(u64, u64)>,
    pub metered: Option<Box<Metered>>,
}

/// What a tool that has a price of its own, such as one that draws a picture, was charged.
#[derive(Clone, Debug, PartialEq)]
pub struct Metered {
    /// The runtime can report one request several times.
    pub request_id: String,
    pub call: Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AskKind {
    Permission,
    UserInput,
}

impl AskKind {
    /// As the public JSON spells it.
    pub fn word(self) -> &'static str {
        if self == Self::Permission { "permission" } else { "user_input" }
    }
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shutdown {
    pub error: Option<String>,
    pub totals: Option<Totals>,
    pub billed: Option<Money>,
    pub premium_requests: Option<f64>,
    pub api_duration_ms: Option<u64>,
    pub code_changes: Option<CodeChanges>,
    /// It is read only from a transcript, which may have no other record of usage.
    pub breakdown: Breakdown,
}

impl Shutdown {
    /// With the figures of `earlier`, for a runtime that has counted afresh since.
    pub fn after(mut self, earlier: &Self) -> Self {
        fn sum<T>(a: Option<T>, b: Option<T>, add: impl Fn(T, T) -> T) -> Option<T> {
            a.into_iter().chain(b).reduce(add)
        }
        for (model, counted) in earlier.totals.iter().flat_map(Totals::iter) {
            let total = self.totals.get_or_insert_default().entry(model);
            *total = total.zip(*counted, u64::saturating_add);
        }
        self.billed = sum(self.billed, earlier.billed, Money::plus);
        self.premium_requests = sum(self.premium_requests, earlier.premium_requests, |a, b| a + b);
        self.api_duration_ms = sum(self.api_duration_ms, earlier.api_duration_ms, u64::saturating_add);
        self
    }
}

/// A shutdown's running totals, in as much detail as it gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Breakdown {
    pub shares: Vec<Share>,
    /// When the runtime began to count. It changes if the totals start from zero on a resume.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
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
