//! Many batches in brief: what `list --json` prints.

use observe_config::period::Period;
use serde::Serialize;

use super::metrics::CostSource;
use super::snapshot::BatchState;
use super::spend::Spend;
use super::usage::Money;

#[derive(Serialize)]
pub struct Listing {
    pub dir: String,
    /// Newest first.
    pub batches: Vec<BatchRow>,
    pub total: Total,
}

/// If the log can't be read, the fields that come from it are null.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchRow {
    pub batch_id: String,
    pub state: Option<BatchState>,
    pub archived: bool,
    pub started_at: Option<i64>,
    pub elapsed_ms: Option<u64>,
    pub agent_names: Vec<String>,
    /// The names of those that ended with a failure.
    pub failed_agents: Vec<String>,
    /// Those of its latest session. Where the runtime names no repository, it is the name of the working folder.
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub first_prompt: Option<String>,
    /// With `--since`, this and the cost are those of the period.
    pub api_calls: Option<u64>,
    pub estimated_cost: Option<f64>,
    pub cost_source: CostSource,
    /// Null when only the summary is left.
    pub log_path: Option<String>,
    /// Of the log, archive and summary together.
    pub bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub batches: u64,
    pub estimated_cost: Option<f64>,
    pub cost_source: CostSource,
    /// The batches whose cost is unknown or partial.
    pub unknown_costs: u64,
}

impl Listing {
    pub fn new(dir: String, batches: Vec<BatchRow>) -> Self {
        let spends = batches.iter().map(BatchRow::spend);
        let unknown_costs = spends.clone().filter(|spend| !spend.is_known()).count() as u64;
        let sum = spends.fold(Spend::default(), Spend::plus);
        let total = Total {
            batches: batches.len() as u64,
            estimated_cost: sum.usd(),
            cost_source: sum.source,
            unknown_costs,
        };
        Self { dir, batches, total }
    }
}

impl BatchRow {
    pub fn spend(&self) -> Spend {
        // A log that can't be read may hold a call.
        Spend {
            calls: self.api_calls.unwrap_or(1),
            cost: self.estimated_cost.map(Money::from_usd),
            source: self.cost_source,
        }
    }

    pub fn with_spend(self, Spend { calls, cost, source }: Spend) -> Self {
        Self { api_calls: Some(calls), estimated_cost: cost.map(Money::usd), cost_source: source, ..self }
    }

    /// For a batch of which only the summary is left: its spend within `period`, estimated from its time.
    pub fn share_in(self, period: Period) -> Self {
        let (began, took) = (self.started_at.unwrap_or(period.since), self.elapsed_ms.unwrap_or(0).max(1));
        let within =
            period.until.min(began.saturating_add_unsigned(took)).saturating_sub(period.since.max(began));
        let share = within as f64 / took as f64;
        if share <= 0.0 {
            return self.with_spend(Spend::default());
        }
        let Spend { calls, cost, source } = self.spend();
        let source = if self.spend().is_known() && cost.is_some() { CostSource::Estimated } else { source };
        self.with_spend(Spend {
            calls: (calls as f64 * share).ceil() as u64,
            cost: cost.map(|cost| Money((cost.0 as f64 * share).round() as u64)),
            source,
        })
    }
}
