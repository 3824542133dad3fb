//! What one agent did, in order: what `show` prints.

use serde::Serialize;

use crate::metrics::CostSource;
use crate::snapshot::AgentRow;

/// One agent, or one spawn of a member.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Story {
    #[serde(flatten)]
    pub row: AgentRow,
    /// Its session's working folder.
    pub cwd: Option<String>,
    /// False if `metadata` capture kept no text of some of it.
    pub has_text: bool,
    /// How many of its first entries are left out.
    #[serde(skip)]
    pub left_out: usize,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub ts: i64,
    pub kind: EntryKind,
    /// The tool, `permission` or `user_input` for a wait, the model of a retry, or the status at an end.
    pub name: Option<String>,
    /// What was said or asked, a tool's main argument, or an error.
    pub text: Option<String>,
    /// All of a tool's arguments.
    pub arguments: Option<serde_json::Value>,
    pub output: Option<String>,
    pub outcome: Outcome,
    /// How it failed: an exit code, a status or a kind.
    pub error: Option<String>,
    /// How often it happened in a row.
    pub count: u64,
    /// Of all those times.
    pub duration_ms: Option<u64>,
    /// USD that the agent had spent by then.
    pub cost_so_far: Option<f64>,
    pub cost_source: CostSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Prompt,
    Said,
    Tool,
    /// For a person.
    Wait,
    /// A model call that failed.
    Retry,
    Compaction,
    /// The agent has stopped working.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Running,
    Done,
    Failed,
    Unfinished,
}

/// A text that a line may hold. Records keep only the start of such texts, or nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage<'a> {
    Prompt,
    Answer,
    /// Of the tool call with this id, as JSON.
    Arguments(&'a str),
    /// Of the tool call with this id.
    Output(&'a str),
}

/// Gives a passage of the current line, redacted.
pub type FindPassage<'a> = &'a dyn Fn(Passage) -> Option<String>;

/// The latest call that failed shortly before its agent did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCall {
    /// The tool and its main argument.
    pub label: String,
    /// The end of its output.
    pub output: String,
}
