//! What a log spent from some moment on: its sum at the end, less its sum at that moment.

use observe_model::metrics::CostSource;
use observe_model::own::Own;
use observe_model::record::{Event, Record};
use observe_model::spend::Spend;
use observe_model::usage::{Money, Tally};

use super::State;

pub struct Period {
    since: i64,
    /// `None` until a record of the period has come.
    before: Option<Tally>,
}

impl Period {
    pub fn since(since: i64) -> Self {
        Self { since, before: None }
    }

    /// Call it before each record is applied, and with `None` at the end of the log.
    pub fn note(&mut self, record: Option<&Record>, state: &State) {
        // These records are out of the order of time. A fork's start is later than the copied events that follow it,
        // and the two records that the reader adds have the time of that start.
        let is_in_order = |record: &Record| match &record.event {
            Event::Own(own) => !matches!(**own, Own::Fork { .. } | Own::StoredCalls { .. }),
            event => !matches!(event, Event::SessionStart { resumed: false, .. }),
        };
        if self.before.is_none() && record.is_none_or(|record| record.ts >= self.since && is_in_order(record))
        {
            self.before = Some(state.total());
        }
    }

    /// For the state at the end of the log.
    pub fn spend(&self, state: &State) -> Spend {
        let (mut before, all) = (self.before.unwrap_or_default(), state.total());
        before.add(&state.erased_before(self.since));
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
