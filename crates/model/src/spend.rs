//! Adds up figures that have left the reducer: the rows of one member, or the totals of many batches.

use super::metrics::{CostSource, Metrics};
use super::usage::Money;

/// The cost of some calls, and how sure it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub calls: u64,
    pub cost: Option<Money>,
    pub source: CostSource,
}

impl Spend {
    pub fn of(metrics: &Metrics) -> Self {
        Self {
            // A session that was not understood has no known call, and yet may have spent.
            calls: metrics.api_calls.max(metrics.calls_without_usage),
            cost: metrics.estimated_cost.map(Money::from_usd),
            source: metrics.cost_source,
        }
    }

    pub fn usd(&self) -> Option<f64> {
        self.cost.map(Money::usd)
    }

    /// Credits can come without any call, as a checkpoint's do, so both must be missing.
    pub fn is_nothing(&self) -> bool {
        self.calls == 0 && self.cost.is_none()
    }

    /// Whether every call has a price.
    pub fn is_known(&self) -> bool {
        self.is_nothing() || (self.cost.is_some() && self.source != CostSource::Partial)
    }

    pub fn plus(self, other: Self) -> Self {
        let source = match (self.source, other.source) {
            (_, source) if self.is_nothing() => source,
            (source, _) if other.is_nothing() => source,
            (a, b) if a == b => a,
            _ if self.is_known() && other.is_known() => CostSource::Mixed,
            _ => CostSource::Partial,
        };
        let cost = self.cost.into_iter().chain(other.cost).reduce(Money::plus);
        Self { calls: self.calls.saturating_add(other.calls), cost, source }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_only_as_sure_as_its_parts() {
        let spend = |usd: Option<f64>, source| Spend { calls: 1, cost: usd.map(Money::from_usd), source };
        let billed = spend(Some(0.1), CostSource::Billed);
        let sums = [
            Spend::default(),
            billed,
            spend(Some(0.2), CostSource::Estimated),
            spend(None, CostSource::Unavailable),
        ]
        .map(|other| billed.plus(other))
        .map(|sum| (sum.usd().unwrap(), sum.source));
        let expected = [
            (0.1, CostSource::Billed),
            (0.2, CostSource::Billed),
            (0.3, CostSource::Mixed),
            (0.1, CostSource::Partial),
        ];
        assert_eq!(sums, expected);
    }
}
