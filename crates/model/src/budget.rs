//! A budget's limits as users get them.

use observe_config::budget::{BudgetAction, is_same_name};
use serde::Serialize;

use crate::text::{counted, plain, usd};

/// One limit, and the spend against it.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct BudgetRow {
    /// Null for a limit on the whole batch.
    pub agent_name: Option<String>,
    /// Present if the limit is that of the sub-agents with this name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub is_subagent: bool,
    pub unit: BudgetUnit,
    pub limit: f64,
    /// Null when no call could be measured, and a lower bound when only some could.
    pub spent: Option<f64>,
    /// Shown before `spent` if it is an estimate or a lower bound.
    #[serde(skip)]
    pub mark: &'static str,
    /// Whether known calls are why `spent` is a lower bound. Otherwise the runtime never reported all that it spent.
    #[serde(skip)]
    pub has_unmeasured_calls: bool,
    pub level: BudgetLevel,
    pub action: BudgetAction,
}

/// A limit has come to a new level. Each level of each limit is told at most once in a batch.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
pub struct BudgetEvent {
    pub ts: i64,
    #[serde(flatten)]
    pub budget: BudgetRow,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum BudgetUnit {
    Usd,
    Tokens,
}

impl BudgetUnit {
    pub fn write(self, amount: f64) -> String {
        match self {
            Self::Usd => usd(amount),
            Self::Tokens => counted(amount as u64, "token"),
        }
    }
}

/// `unknown` means that some calls could not be measured, so the limit may be passed unnoticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum BudgetLevel {
    Ok,
    Unknown,
    Warning,
    Exceeded,
}

impl BudgetRow {
    /// `~$4.10`, `≥1,100 tokens` or `unknown`
    pub fn spend(&self) -> String {
        self.spent.map_or("unknown".into(), |spent| format!("{}{}", self.mark, self.unit.write(spent)))
    }

    /// The share that is spent, rounded down.
    pub fn percent(&self) -> u64 {
        (self.spent.unwrap_or(0.0) / self.limit * 100.0 + 1e-9) as u64
    }

    /// `Stopped dallas: it has reached its budget of $5.00 with $5.10.`
    pub fn stop_sentence(&self, stopped: &str) -> String {
        let (limit, spent) = (self.unit.write(self.limit), self.spend());
        let who = match self.agent_name.as_deref() {
            Some(name) if is_same_name(name, stopped) => "it",
            name => name.unwrap_or("the batch"),
        };
        format!(
            "Stopped {}: {} has reached its budget of {limit} with {spent}.",
            plain(stopped, 200),
            plain(who, 200)
        )
    }

    /// `Ripley has used $4.10, 82% of its budget of $5.00.`
    pub fn sentence(&self) -> String {
        let who = plain(self.agent_name.as_deref().unwrap_or("The batch"), 200);
        let (limit, spent) = (self.unit.write(self.limit), self.spend());
        match (self.level, self.unit) {
            (BudgetLevel::Unknown, _) if !self.has_unmeasured_calls => {
                format!(
                    "{who} may have spent more than was reported, which its budget of {limit} can't count."
                )
            }
            (BudgetLevel::Unknown, BudgetUnit::Usd) => format!(
                "{who} has calls of unknown cost, which its budget of {limit} can't count; give `rates`, or a budget in tokens."
            ),
            (BudgetLevel::Unknown, BudgetUnit::Tokens) => {
                format!("{who} has calls that report no usage, which its budget of {limit} can't count.")
            }
            (BudgetLevel::Exceeded, _) => {
                let outcome = if self.action == BudgetAction::Abort { ", and must stop" } else { "" };
                format!("{who} has reached its budget of {limit} with {spent}{outcome}.")
            }
            _ => format!("{who} has used {spent}, {}% of its budget of {limit}.", self.percent()),
        }
    }
}
