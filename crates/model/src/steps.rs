//! The steps of a timeline, as `timeline --json` prints them.

use serde::Serialize;

use crate::metrics::CostSource;
use crate::snapshot::AgentRow;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// When it began, by the time of day.
    pub ts: i64,
    /// When it began, by the batch's elapsed time, which leaves out sleeps.
    pub offset_ms: u64,
    pub duration_ms: u64,
    /// The session's own agent.
    pub agent_name: String,
    pub session_id: String,
    pub subagent_id: Option<String>,
    pub subagent_name: Option<String>,
    pub kind: StepKind,
    /// The model, the tool, or `permission` or `user_input`.
    pub name: String,
    pub detail: Option<String>,
    pub outcome: StepOutcome,
    pub error: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// USD.
    pub cost: Option<f64>,
    /// `None` for a step that is no paid call.
    pub cost_source: Option<CostSource>,
    #[serde(skip)]
    pub span_id: u64,
}

impl Step {
    pub fn is_of(&self, row: &AgentRow) -> bool {
        // A session of a transcript learns its agent's name late, so a sub-agent goes by its id alone.
        (&self.session_id, &self.subagent_id) == (&row.session_id, &row.subagent_id)
            && (self.subagent_id.is_some() || self.agent_name == row.agent_name)
    }
}

/// Where steps overlap, the one listed first is what held the agent up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Person,
    Tool,
    Retry,
    #[default]
    Model,
    Compaction,
    /// A tool call that started a sub-agent.
    Subagent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    #[default]
    Done,
    Failed,
    Unfinished,
}
