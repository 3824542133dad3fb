//! Usage and cost as users get them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::by_model::ByModel;
use crate::usage::{Money, PriceSource, Tally};

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    /// Includes cache reads and writes.
    pub input_tokens: u64,
    /// Includes reasoning.
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
    /// Successful model calls, compaction included.
    pub api_calls: u64,
    /// Those among them whose tokens are unknown. It is at least 1 if no event of some session was understood.
    pub calls_without_usage: u64,
    pub total_api_duration_ms: u64,
    /// USD; null until a call has a price.
    pub estimated_cost: Option<f64>,
    pub cost_source: CostSource,
    /// The sources that `estimatedCost` draws on.
    pub priced_by: Vec<PriceSource>,
    /// The part of the cost that Copilot billed, in AI credits of one cent each.
    pub billed_credits: Option<f64>,
    /// The sum of the SDK's `cost` field, which is a premium-request multiplier and not dollars.
    pub sdk_cost: Option<f64>,
    /// The share of input tokens that were read from the cache.
    pub cache_hit_rate: Option<f64>,
    #[ts(as = "BTreeMap<String, ModelMetrics>")]
    pub model_breakdown: ByModel<ModelMetrics>,
}

/// `mixed` is part billed and part estimated. `partial` leaves out calls that have no price, so it is a lower bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum CostSource {
    Billed,
    Estimated,
    Mixed,
    Partial,
    #[default]
    Unavailable,
}

impl Metrics {
    /// Without the breakdown by model.
    pub fn of(total: &Tally) -> Self {
        let tokens = total.tokens;
        Self {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            reasoning_tokens: tokens.reasoning,
            api_calls: total.calls,
            calls_without_usage: total.calls_without_usage,
            total_api_duration_ms: total.duration_ms,
            estimated_cost: total.cost().map(Money::usd),
            cost_source: CostSource::of(total),
            priced_by: PriceSource::ALL
                .into_iter()
                .filter(|&source| total.money[source as usize].is_some())
                .collect(),
            billed_credits: total.billed().map(Money::credits),
            sdk_cost: total.sdk_cost.map(|billionths| billionths as f64 / 1e9),
            cache_hit_rate: (tokens.input > 0)
                .then(|| (tokens.cache_read as f64 / tokens.input as f64).min(1.0)),
            model_breakdown: ByModel::default(),
        }
    }
}

impl CostSource {
    pub fn of(tally: &Tally) -> Self {
        let sources = tally.money.iter().flatten().count();
        match (sources, tally.billed()) {
            (0, _) => Self::Unavailable,
            _ if tally.lacks_cost() => Self::Partial,
            (1, Some(_)) => Self::Billed,
            (_, Some(_)) => Self::Mixed,
            (_, None) => Self::Estimated,
        }
    }

    /// What goes before such a cost wherever it is shown.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Billed => "",
            Self::Estimated | Self::Mixed => "~",
            Self::Partial | Self::Unavailable => "≥",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ModelMetrics {
    pub calls: u64,
    /// Those among them whose tokens are unknown.
    pub calls_without_usage: u64,
    /// Input and output together.
    pub tokens: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub reasoning_tokens: u64,
    pub total_api_duration_ms: u64,
    /// USD.
    pub cost: Option<f64>,
    pub cost_source: CostSource,
}

impl ModelMetrics {
    pub fn of(tally: &Tally) -> Self {
        Self {
            calls: tally.calls,
            calls_without_usage: tally.calls_without_usage,
            tokens: tally.tokens.total(),
            input_tokens: tally.tokens.input,
            output_tokens: tally.tokens.output,
            cache_read_tokens: tally.tokens.cache_read,
            cache_write_tokens: tally.tokens.cache_write,
            reasoning_tokens: tally.tokens.reasoning,
            total_api_duration_ms: tally.duration_ms,
            cost: tally.cost().map(Money::usd),
            cost_source: CostSource::of(tally),
        }
    }
}
