//! The usage of one agent, session or batch, by model.

use std::collections::BTreeMap;

use observe_model::metrics::{CostSource, Metrics, ModelMetrics};
use observe_model::usage::{Charge, Money, PriceSource, Tally};

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    models: BTreeMap<String, Tally>,
    /// Whether more was spent than any model's tally holds.
    pub is_lower_bound: bool,
    pub lost_lines: LostLines,
}

impl Ledger {
    pub fn add(&mut self, model: &str, tally: &Tally) {
        match self.models.get_mut(model) {
            Some(sum) => sum.add(tally),
            None => drop(self.models.insert(model.to_owned(), *tally)),
        }
    }

    pub fn with<'a>(&self, charges: impl IntoIterator<Item = &'a Charge>) -> Self {
        let mut sum = self.clone();
        charges.into_iter().for_each(|charge| sum.add(&charge.model, &charge.tally));
        sum
    }

    pub fn merge(&mut self, other: &Self) {
        other.models.iter().for_each(|(model, tally)| self.add(model, tally));
        self.is_lower_bound |= other.is_lower_bound;
        self.lost_lines = self.lost_lines.max(other.lost_lines);
    }

    pub fn of_model(&self, model: &str) -> Tally {
        self.models.get(model).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Tally {
        let mut sum = self.lost_lines.mark(Tally { is_lower_bound: self.is_lower_bound, ..Tally::default() });
        self.models.values().for_each(|tally| sum.add(tally));
        sum.never_free()
    }

    pub fn metrics(&self) -> Metrics {
        let total = self.total();
        let tokens = total.tokens;
        Metrics {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write,
            reasoning_tokens: tokens.reasoning,
            api_calls: total.calls,
            calls_without_usage: total.calls_without_usage,
            total_api_duration_ms: total.duration_ms,
            estimated_cost: total.cost().map(Money::usd),
            cost_source: CostSource::of(&total),
            priced_by: PriceSource::ALL
                .into_iter()
                .filter(|&source| total.money[source as usize].is_some())
                .collect(),
            billed_credits: total.billed().map(Money::credits),
            sdk_cost: total.sdk_cost.map(|billionths| billionths as f64 / 1e9),
            cache_hit_rate: (tokens.input > 0)
                .then(|| (tokens.cache_read as f64 / tokens.input as f64).min(1.0)),
            model_breakdown: self
                .models
                .iter()
                .map(|(model, tally)| (model.clone(), ModelMetrics::of(&self.lost_lines.mark(*tally))))
                .collect(),
        }
    }
}

/// Whether a ledger may lack calls because their lines were lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LostLines {
    #[default]
    None,
    /// The run is losing lines now, and may still write a gap record with their usage.
    UntilGap,
    ForGood,
}

impl LostLines {
    pub fn mark(self, tally: Tally) -> Tally {
        Tally { is_lower_bound: tally.is_lower_bound || self != Self::None, ..tally }
    }
}
