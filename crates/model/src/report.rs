//! Where the money of many runs went: what `report` gives.

use serde::{Deserialize, Serialize};

use crate::metrics::{CostSource, Metrics};
use crate::text::{count, counted, plain};

/// How much of a command or a path a message quotes.
const MAX_SUBJECT: usize = 80;

#[derive(Clone, Debug, Default, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub total: Metrics,
    /// In the order of time if they are by a time, and otherwise the costliest first.
    pub rows: Vec<ReportRow>,
    /// The findings that would save the most, the largest first. No dollar is in two of them.
    pub waste: Vec<Finding>,
    pub input: InputSplit,
    /// The files that could not be read, each with the reason. With any, the total is a lower bound.
    pub unreadable: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
#[ts(rename = "ReportKey")]
pub enum Key {
    Day,
    Week,
    Month,
    Agent,
    Model,
    Branch,
    Repository,
    Session,
}

impl Key {
    pub fn title(self) -> &'static str {
        match self {
            Self::Day => "Day",
            Self::Week => "Week",
            Self::Month => "Month",
            Self::Agent => "Agent",
            Self::Model => "Model",
            Self::Branch => "Branch",
            Self::Repository => "Repository",
            Self::Session => "Session",
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

/// It has each key that was asked for. A day is `YYYY-MM-DD`, a week the day of its Monday, and a month `YYYY-MM`. A
/// branch or a repository that is unknown is null.
#[derive(Clone, Debug, Serialize, ts_rs::TS)]
#[ts(
    type = "Metrics & { [key in 'day' | 'week' | 'month' | 'agent' | 'model' | 'session']?: string } & { [key in 'branch' | 'repository']?: string | null }"
)]
pub struct ReportRow {
    #[serde(flatten, serialize_with = "as_map")]
    pub keys: Vec<(Key, Option<String>)>,
    #[serde(flatten)]
    pub metrics: Metrics,
}

fn as_map<S: serde::Serializer>(keys: &[(Key, Option<String>)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(keys.iter().map(|(key, value)| (key, value)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum WasteKind {
    CacheMiss,
    Loop,
    LargeResult,
    SharedFile,
}

#[derive(Clone, Debug, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub kind: WasteKind,
    /// Who caused it, the costliest first.
    pub agents: Vec<String>,
    pub usd: f64,
    /// `billed` if it rests on billed rates alone, and otherwise `estimated`.
    pub cost_source: CostSource,
    /// The evidence, and what to do.
    pub message: String,
    /// The command or the file, where the log has it.
    pub subject: Option<String>,
    /// The calls that paid for it.
    pub calls: u64,
    /// How often the step was run, or the result was read.
    pub times: u64,
    /// The tokens that missed the cache, or those of the largest result.
    pub tokens: u64,
    pub sessions: Vec<String>,
}

impl Finding {
    /// The message, with or without the subject, which is text from a payload.
    pub fn sentence(&self, quotes: bool) -> String {
        let who = match self.agents.split_last() {
            Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
            _ => self.agents.concat(),
        };
        let subject = |unnamed: &str| {
            self.subject
                .as_ref()
                .filter(|_| quotes)
                .map_or(unnamed.into(), |subject| format!("`{}`", plain(subject, MAX_SUBJECT)))
        };
        let (calls, tokens) = (counted(self.calls, "call"), count(self.tokens));
        let times = if self.times == 2 { "twice".into() } else { counted(self.times, "time") };
        match self.kind {
            WasteKind::CacheMiss => format!(
                "{who} missed the cache on {calls}, and paid in full for {tokens} tokens that had just been sent. \
                 Keep the start of its prompt and its tools the same from call to call."
            ),
            WasteKind::Loop => format!(
                "{who} ran {} {times} with the same failure. Mend that, or tell it to stop and report.",
                subject("one step")
            ),
            WasteKind::LargeResult => format!(
                "{who} got {tokens} tokens from {}, and {calls} carried them. Have it read or print only the part \
                 that it needs.",
                subject("one tool call")
            ),
            WasteKind::SharedFile => format!(
                "{who} read {} ({tokens} tokens) {times}, and {calls} carried it. Shorten it, or split it so \
                 that each reads only its part.",
                subject("one file")
            ),
        }
    }
}

/// The input tokens, by what they were. The parts add up to all of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct InputSplit {
    pub system_prompt: u64,
    pub tool_definitions: u64,
    /// Those two together, where the runtime doesn't count the definitions.
    pub system_and_tools: u64,
    pub tool_results: u64,
    /// Prompts and answers.
    pub conversation: u64,
    /// What the logs don't tell, as for a conversation whose start they lack.
    pub unknown: u64,
}

impl InputSplit {
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.system_prompt, other.system_prompt),
            (&mut self.tool_definitions, other.tool_definitions),
            (&mut self.system_and_tools, other.system_and_tools),
            (&mut self.tool_results, other.tool_results),
            (&mut self.conversation, other.conversation),
            (&mut self.unknown, other.unknown),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

/// Two periods or two runs, by member.
#[derive(Clone, Debug, Default, Serialize, ts_rs::TS)]
pub struct Comparison {
    /// What each of the two is: a period in local time, or a batch's id.
    pub before: String,
    pub after: String,
    pub total: Change,
    /// The largest change of cost first.
    pub agents: Vec<AgentChange>,
}

#[derive(Clone, Debug, Serialize, ts_rs::TS)]
pub struct AgentChange {
    pub agent: String,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, Default, Serialize, ts_rs::TS)]
pub struct Change {
    pub before: Effort,
    pub after: Effort,
}

#[derive(Clone, Debug, Default, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Effort {
    pub estimated_cost: Option<f64>,
    pub cost_source: CostSource,
    pub api_calls: u64,
    /// A task is a prompt from outside, or for a member the work that it is given.
    pub tasks: u64,
    pub cost_per_task: Option<f64>,
    pub failures: u64,
}

impl Change {
    /// In USD; `None` if either cost is unknown.
    pub fn difference(&self) -> Option<f64> {
        let cost = |effort: &Effort| effort.estimated_cost.or((effort.api_calls == 0).then_some(0.0));
        Some(cost(&self.after)? - cost(&self.before)?)
    }
}
