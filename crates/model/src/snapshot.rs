//! The state as users get it: plain JSON, the same shape live and in a summary.
//!
//! These are public and stored. The TypeScript types are written from them, comments included. A snapshot shares
//! its unchanged rows with the one before it, since most rows of a long batch are those of finished sessions.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::budget::BudgetRow;
use super::build::BuildSnapshot;
use super::by_model::ByModel;
use super::extension::Extensions;
use super::metrics::{CostSource, Metrics};
use super::validation::Validation;
use crate::own::{FORMAT_VERSION, SessionEnd, Warning};
use crate::record::{CodeChanges, Quota, Workspace};
use crate::text::duration;

/// A batch at one moment. Times are milliseconds since the epoch; null means unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub batch_id: String,
    pub state: BatchState,
    pub started_at: Option<i64>,
    /// Sleep, and the time between a run and the one that reopened its batch, don't count.
    pub elapsed_ms: u64,
    pub totals: Metrics,
    /// USD per minute of `elapsedMs`.
    pub cost_per_minute: Option<f64>,
    /// USD per minute over the last minute, or since work began if that is later. Null unless the batch is live
    /// and has spent in that time.
    pub recent_cost_per_minute: Option<f64>,
    /// Each session's agent, followed by its sub-agents. A row holds its own usage only, so the rows sum to `totals`.
    pub agents: Vec<Arc<AgentRow>>,
    pub sessions: Vec<Arc<SessionRow>>,
    pub interrupted_sessions: Vec<InterruptedSession>,
    /// In the order raised. Past 200, the oldest that have cleared are dropped.
    pub diagnostics: Vec<Diagnostic>,
    /// The first failure that was not recovered.
    pub failure: Option<Failure>,
    /// The five prompts that cost most, sub-agents included.
    pub costliest_prompts: Vec<PromptRow>,
    /// The batch's limits, then those of each agent that has made a call.
    pub budgets: Vec<BudgetRow>,
    pub quota: Option<Quota>,
    /// The latest 50.
    pub warnings: Vec<Warning>,
    /// Present once the batch has an emission.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub build: Option<BuildSnapshot>,
    pub health: Health,
}

impl Snapshot {
    pub fn agent_rows(&self) -> impl DoubleEndedIterator<Item = &AgentRow> + Clone {
        self.agents.iter().map(Arc::as_ref)
    }
}

/// A snapshot of a whole log, with where it is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The version of the log and summary formats.
    pub version: u64,
    #[serde(flatten)]
    pub snapshot: Snapshot,
    pub log_path: Option<String>,
    /// Null when there is no summary file.
    pub summary_path: Option<String>,
}

impl Summary {
    pub fn new(snapshot: Snapshot, log: Option<&Path>, summary: Option<&Path>) -> Self {
        let shown = |path: &Path| path.display().to_string();
        Self { version: FORMAT_VERSION, snapshot, log_path: log.map(shown), summary_path: summary.map(shown) }
    }

    /// The content of its file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain data") + "\n"
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum BatchState {
    #[default]
    Live,
    Finished,
    Crashed,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct AgentRow {
    /// For a sub-agent, the name that its task was given.
    pub agent_name: String,
    pub session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub subagent_id: Option<String>,
    /// The agent or sub-agent that started this one.
    pub parent_name: Option<String>,
    /// 0 for a session's own agent, 1 for its sub-agents, and so on.
    pub depth: u32,
    /// What a sub-agent was asked to do.
    pub task: Option<String>,
    /// The custom agent that it acts as.
    pub custom_agent: Option<String>,
    pub status: Status,
    /// What goes with the status: the tool and its argument, the question, the intent, the error.
    pub activity: Option<String>,
    /// How long it has worked without going idle; null when it is idle.
    pub busy_ms: Option<u64>,
    pub model: Option<String>,
    pub context: Option<ContextUse>,
    #[serde(flatten)]
    pub metrics: Metrics,
    /// True if usage of this agent's is in the session's `unattributed` row, so that its own figures are lower bounds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub has_unattributed_usage: bool,
    pub tool_calls: u64,
    pub time: TimeSplit,
    /// The three slowest, without the time that they waited for a person.
    pub slowest_tools: Vec<ToolRow>,
    /// The latest ten.
    pub compactions: Vec<CompactionRow>,
}

/// The id and name of the row for usage that a transcript doesn't split by agent.
pub const UNATTRIBUTED: &str = "unattributed";

impl AgentRow {
    /// False for the [`UNATTRIBUTED`] row.
    pub fn is_agent(&self) -> bool {
        self.subagent_id.as_deref() != Some(UNATTRIBUTED)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Waiting,
    Thinking,
    Planning,
    Tool,
    Delegating,
    Permission,
    UserInput,
    Retrying,
    Compacting,
    Completed,
    Failed,
    Aborted,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ts_rs::TS)]
pub struct ContextUse {
    pub tokens: u64,
    pub limit: u64,
    /// `tokens / limit`
    pub utilization: f64,
}

impl ContextUse {
    pub fn is_nearly_full(&self) -> bool {
        self.utilization >= 0.85
    }
}

/// Where an agent's busy time went. Each moment counts once, for what held the agent up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct TimeSplit {
    pub model_ms: u64,
    pub tools_ms: u64,
    pub people_ms: u64,
    pub retries_ms: u64,
    pub compaction_ms: u64,
    /// Waiting for sub-agents, whose rows split that time further.
    pub subagents_ms: u64,
    pub other_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ToolRow {
    pub name: String,
    pub argument: Option<String>,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct CompactionRow {
    pub ts: i64,
    pub success: bool,
    pub automatic: bool,
    pub duration_ms: u64,
    pub tokens_removed: Option<u64>,
    pub messages_removed: Option<u64>,
    /// USD.
    pub cost: Option<f64>,
}

/// A session with its sub-agents.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct SessionRow {
    pub session_id: String,
    pub agent_name: String,
    pub workspace: Option<Workspace>,
    /// Null while it is open, and after a plain shutdown.
    pub ended: Option<SessionEnd>,
    #[serde(flatten)]
    pub extensions: Extensions,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub validation: Validation,
    /// The runtime's own figures at its latest shutdown. They are cumulative across resumes, also where the runtime
    /// counted afresh.
    pub shutdown: Option<ShutdownRow>,
}

/// A session that was at work when its runtime or its coordinator went away, and has not been prompted since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct InterruptedSession {
    /// What `resumeSession` takes.
    pub session_id: String,
    pub agent_name: String,
    pub ts: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ShutdownRow {
    pub total_premium_requests: Option<f64>,
    pub total_api_duration_ms: Option<u64>,
    pub billed_credits: Option<f64>,
    #[ts(as = "BTreeMap<String, ShutdownModel>")]
    pub model_metrics: ByModel<ShutdownModel>,
    pub code_changes: Option<CodeChanges>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ShutdownModel {
    pub api_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
}

/// Why an agent is slow.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostic {
    /// Counts from 1 within the batch.
    pub id: u64,
    pub ts: i64,
    /// The session's own agent.
    pub agent_name: String,
    pub session_id: String,
    /// The sub-agent that holds it up, which the fields below then describe.
    pub subagent_name: Option<String>,
    pub cause: Cause,
    pub message: String,
    /// When it ended or gave way to another cause; null while it lasts.
    pub cleared_at: Option<i64>,
    /// The whole length of the wait that it is about, once that is over.
    pub waited_ms: Option<u64>,
    /// How long the agent has been busy.
    pub elapsed_ms: u64,
    pub last_event: String,
    pub last_event_ago_ms: u64,
    pub pending_tools: Vec<ToolRow>,
    pub model: Option<String>,
    pub context: Option<ContextUse>,
    pub compacting: bool,
    /// The session's input and output tokens, sub-agents included.
    pub tokens_so_far: u64,
    /// For a loop, how often it has gone round and what that cost.
    pub repeats: Option<Repeats>,
    /// Absent without earlier summaries of this agent in the folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub history: Option<Comparison>,
}

impl Diagnostic {
    /// Stands in for a diagnostic's own message, which quotes commands, questions and errors.
    pub fn message_without_text(&self) -> String {
        let name = self.subagent_name.as_ref().unwrap_or(&self.agent_name);
        let what = match self.cause {
            Cause::Permission => "is waiting for permission",
            Cause::UserInput => "is waiting for an answer",
            Cause::Tool => "is held up by a tool",
            Cause::Model => "is held up by its model",
            Cause::Retry => "is retrying failed model calls",
            Cause::Compaction => "is held up by compaction",
            Cause::Loop => "is going round in a loop",
            Cause::Working => "is working in many short steps",
            Cause::Silent => "has given no sign",
        };
        let cleared = if self.cleared_at.is_some() { "Cleared: " } else { "" };
        format!("{cleared}{name} {what}, after {} of work.", duration(self.elapsed_ms))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Permission,
    UserInput,
    Tool,
    Model,
    Retry,
    Compaction,
    Loop,
    Working,
    Silent,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ts_rs::TS)]
pub struct Repeats {
    pub count: u64,
    /// USD.
    pub cost: Option<f64>,
}

/// The agent's spend in this batch against its median in earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub batches: u64,
    pub median_tokens: u64,
    /// USD.
    pub median_cost: Option<f64>,
    /// By cost where both are known, else by tokens.
    pub ratio: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// When it began: the first failed call, where retries came before the error.
    pub ts: i64,
    /// That record's line in the log.
    pub line: u64,
    pub agent_name: String,
    pub session_id: String,
    pub subagent_name: Option<String>,
    pub message: String,
    pub prompt: Option<String>,
    /// The last five, oldest first.
    pub recent_actions: Vec<String>,
    pub pending: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct PromptRow {
    pub ts: i64,
    pub agent_name: String,
    pub session_id: String,
    pub prompt: Option<String>,
    pub api_calls: u64,
    /// Those among them whose tokens are unknown.
    pub calls_without_usage: u64,
    pub tokens: u64,
    /// USD.
    pub cost: Option<f64>,
    pub cost_source: CostSource,
}

/// What the observer itself could not keep. All zero in a healthy run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Events that have no line in the log.
    pub dropped_events: u64,
    /// Damaged lines that the reader passed over.
    pub skipped_lines: u64,
    /// Values given to `record()` that were no event.
    pub refused_events: u64,
    /// Events that were too large, too deep or not JSON, and were logged with those parts replaced.
    pub altered_events: u64,
    /// Calls with a token count that was not a whole, positive number.
    pub invalid_usage: u64,
    /// Diagnostics, warnings and the like that listeners missed because JS fell too far behind.
    pub dropped_notifications: u64,
    /// Spans and data points that the OTLP receiver did not get.
    pub undelivered_otlp: u64,
    /// Lines that could not be sent to the statsd server. Most losses of UDP go unseen.
    pub undelivered_statsd: u64,
    /// Items that the webhook did not get.
    pub undelivered_webhook: u64,
}
