//! Many batches in brief: what `list --json` prints.

use serde::{Deserialize, Serialize};

use super::metrics::CostSource;
use super::snapshot::{BatchState, UNATTRIBUTED};
use super::sums::Spend;

#[derive(Serialize)]
pub struct Listing {
    pub dir: String,
    /// Newest first.
    pub batches: Vec<BatchRow>,
    pub total: Total,
}

/// For a log that can't be read, all that it would tell is null.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchRow {
    pub batch_id: String,
    pub state: Option<BatchState>,
    pub archived: bool,
    pub started_at: Option<i64>,
    pub elapsed_ms: Option<u64>,
    pub agent_names: Vec<String>,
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
        let spends = batches.iter().map(|batch| Spend {
            // A log that can't be read may hold a call.
            calls: batch.api_calls.unwrap_or(1),
            cost: batch.estimated_cost,
            source: batch.cost_source,
        });
        let unknown_costs = spends.clone().filter(|spend| !spend.is_known()).count() as u64;
        let Spend { cost, source, .. } = spends.fold(Spend::default(), Spend::plus);
        let total =
            Total { batches: batches.len() as u64, estimated_cost: cost, cost_source: source, unknown_costs };
        Self { dir, batches, total }
    }
}

impl BatchRow {
    /// The figures of a summary's JSON; `None` if it is something else.
    pub fn of_summary(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored {
            state: BatchState,
            started_at: Option<i64>,
            elapsed_ms: u64,
            totals: Totals,
            agents: Vec<Agent>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Totals {
            api_calls: u64,
            estimated_cost: Option<f64>,
            cost_source: CostSource,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Agent {
            agent_name: String,
            subagent_id: Option<String>,
        }
        let Stored { state, started_at, elapsed_ms, totals, agents } = serde_json::from_slice(json).ok()?;
        let mut seen = std::collections::BTreeSet::new();
        let agents = agents.into_iter().filter(|agent| agent.subagent_id.as_deref() != Some(UNATTRIBUTED));
        let names = agents.map(|agent| agent.agent_name);
        Some(Self {
            state: Some(state),
            started_at,
            elapsed_ms: Some(elapsed_ms),
            agent_names: names.filter(|name| seen.insert(name.clone())).collect(),
            api_calls: Some(totals.api_calls),
            estimated_cost: totals.estimated_cost,
            cost_source: totals.cost_source,
            ..Self::default()
        })
    }
}
