//! What someone who watches a run should be told at once.

use serde::Serialize;

use crate::budget::BudgetLevel;
use crate::snapshot::{AgentRow, BatchState, Cause, Snapshot, Status};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    /// When it was noticed, or for a loop when that was found.
    pub ts: i64,
    pub cause: AlertCause,
    /// The agent or the member. It is null for the budget of the whole batch.
    pub agent_name: Option<String>,
    pub session_id: Option<String>,
    pub subagent_id: Option<String>,
    /// The request, the question or the error.
    pub activity: Option<String>,
    /// False for a loop that has ended.
    #[serde(skip)]
    pub is_standing: bool,
    /// How many model calls its agent had made. It tells two requests apart that read the same.
    #[serde(skip)]
    pub calls: u64,
}

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertCause {
    Permission,
    UserInput,
    Loop,
    Budget,
    Failed,
    Crashed,
}

impl Alert {
    /// All that hold in the snapshot, which was taken at `now`.
    pub fn all(snapshot: &Snapshot, now: i64) -> Vec<Self> {
        let new = |cause, agent_name| Self {
            ts: now,
            cause,
            agent_name,
            session_id: None,
            subagent_id: None,
            activity: None,
            is_standing: true,
            calls: 0,
        };
        let of_row = |row: &AgentRow| {
            let cause = match row.status {
                Status::Permission => AlertCause::Permission,
                Status::UserInput => AlertCause::UserInput,
                Status::Failed => AlertCause::Failed,
                Status::Interrupted if snapshot.state == BatchState::Crashed && row.depth == 0 => {
                    AlertCause::Crashed
                }
                _ => return None,
            };
            let (session_id, subagent_id) = (Some(row.session_id.clone()), row.subagent_id.clone());
            Some(Self {
                session_id,
                subagent_id,
                activity: row.activity.clone(),
                calls: if cause == AlertCause::Failed { 0 } else { row.metrics.api_calls },
                ..new(cause, Some(row.agent_name.clone()))
            })
        };
        let loops =
            snapshot.diagnostics.iter().filter(|found| found.cause == Cause::Loop).map(|found| Self {
                ts: found.ts,
                session_id: Some(found.session_id.clone()),
                is_standing: found.cleared_at.is_none(),
                ..new(
                    AlertCause::Loop,
                    Some(found.subagent_name.as_ref().unwrap_or(&found.agent_name).clone()),
                )
            });
        let budgets = snapshot.budgets.iter().filter(|row| row.level == BudgetLevel::Exceeded);
        let budgets = budgets.map(|row| new(AlertCause::Budget, row.agent_name.clone()));
        snapshot.agent_rows().filter_map(of_row).chain(loops).chain(budgets).collect()
    }

    /// Whether `other` is the same trouble, seen at another moment.
    pub fn is(&self, other: &Self) -> bool {
        (self.cause, &self.agent_name, &self.session_id, &self.subagent_id)
            == (other.cause, &other.agent_name, &other.session_id, &other.subagent_id)
            && (&self.activity, self.calls) == (&other.activity, other.calls)
            && (self.cause != AlertCause::Loop || self.ts == other.ts)
    }

    pub fn needs_a_person(&self) -> bool {
        matches!(self.cause, AlertCause::Permission | AlertCause::UserInput)
    }

    /// Who, and what, in a few words and with no text from a payload.
    pub fn phrase(&self) -> String {
        let what = match self.cause {
            AlertCause::Permission => "needs permission",
            AlertCause::UserInput => "needs an answer",
            AlertCause::Loop if self.is_standing => "is going round in a loop",
            AlertCause::Loop => "went round in a loop",
            AlertCause::Budget => "is over its budget",
            AlertCause::Failed => "failed",
            AlertCause::Crashed => "was cut off by a crash",
        };
        format!("{} {what}", self.agent_name.as_deref().unwrap_or("The batch"))
    }

    /// `quotes` says whether it may hold the activity.
    pub fn sentence(&self, quotes: bool) -> String {
        match self.activity.as_ref().filter(|_| quotes) {
            Some(activity) => format!("{}: {activity}", self.phrase()),
            None => format!("{}.", self.phrase()),
        }
    }
}
