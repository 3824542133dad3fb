//! What a log spent within a period: its sum at the period's end, less its sum at the period's start.

use observe_config::period::Period;
use observe_model::metrics::CostSource;
use observe_model::own::Own;
use observe_model::record::{Event, Record};
use observe_model::spend::Spend;
use observe_model::usage::{Money, Tally};

use super::State;

pub struct PeriodSpend {
    period: Period,
    /// The sums at the period's start and end. Each is `None` until a later record has come.
    sums: [Option<Tally>; 2],
}

impl PeriodSpend {
    pub fn new(period: Period) -> Self {
        Self { period, sums: [None; 2] }
    }

    /// Call it before each record is applied, and with `None` at the end of the log.
    pub fn note(&mut self, record: Option<&Record>, state: &State) {
        // These records are out of the order of time. A fork's start is later than the copied events that follow it,
        // and the two records that the reader adds have the time of that start.
        let is_in_order = |record: &Record| match &record.event {
            Event::Own(own) => !matches!(**own, Own::Fork { .. } | Own::StoredCalls { .. }),
            event => !matches!(event, Event::SessionStart { resumed: false, .. }),
        };
        for (sum, bound) in self.sums.iter_mut().zip([self.period.since, self.period.until]) {
            if sum.is_none() && record.is_some_and(|record| record.ts >= bound && is_in_order(record)) {
                *sum = Some(state.total());
            }
        }
        if record.is_none() {
            self.sums[0].get_or_insert_with(|| state.total());
        }
    }

    /// For the state at the end of the log.
    pub fn spend(&self, state: &State) -> Spend {
        let with_erased = |sum: Option<Tally>, bound| {
            let mut sum = sum?;
            sum.add(&state.erased_before(bound));
            Some(sum)
        };
        let before = with_erased(self.sums[0], self.period.since).unwrap_or_default();
        let all = with_erased(self.sums[1], self.period.until).unwrap_or_else(|| state.total());
        let mut within = all.less(&before);
        within.is_lower_bound &= !before.is_lower_bound || within.calls > 0;
        // Totals that came within the period also priced earlier calls, so the period gets its share by calls.
        let priced_late = before.calls_without_price.saturating_sub(all.calls_without_price);
        if let Some(cost) = within.cost().filter(|_| priced_late > 0) {
            let share =
                u128::from(cost.0) * u128::from(within.calls) / u128::from(within.calls + priced_late);
            within.estimate_at((within.calls > 0).then_some(Money(share as u64)));
        }
        // Free calls add nothing to the sum, but their cost is known to be zero.
        if within.calls > within.calls_without_price && within.cost().is_none() {
            within.money = all.money.map(|sum| sum.map(|_| Money(0)));
        }
        let within = within.never_free();
        Spend { calls: within.calls, cost: within.cost(), source: CostSource::of(&within) }
    }
}
