//! The runtime's running total of a session's credits, and how much of it one leg has added.
//!
//! The total goes on from an earlier leg's, or starts afresh on a resume. Within a leg it should only rise, but
//! some runtimes forget it, as at a compaction.

use std::collections::BTreeMap;

use observe_model::usage::Money;

#[derive(Clone, Default)]
pub struct RunningCredits {
    /// The latest total of this leg.
    total: Option<Money>,
    /// What the total was before this leg, most likely first: at the end of the leg before, and at the latest
    /// shutdown. They differ after a kill, which some runtimes forget.
    bases: [Money; 2],
    /// The credits in the total that are booked one by one, and those that have been booked since it was given.
    booked: Money,
    booked_since: Money,
    /// What the leg had added before the total was last forgotten.
    banked: Money,
    /// Whether the total has fallen. More may then have been lost than was ever written down.
    pub has_fallen: bool,
    /// What the total rose by while only one model answered.
    pub by_model: BTreeMap<String, Money>,
}

impl RunningCredits {
    pub fn is_known(&self) -> bool {
        self.total.is_some()
    }

    pub fn book(&mut self, billed: Option<Money>) {
        self.booked_since = self.booked_since.plus(billed.unwrap_or_default());
    }

    pub fn booked(&self) -> Money {
        self.booked
    }

    /// Takes a new total, and returns whether it was used. A total that has fallen is used only if `is_afresh` says that
    /// the runtime has started again from zero, and is then added to the earlier one. `model` is set if only one
    /// model has answered since the previous total.
    pub fn set(&mut self, total: Money, is_afresh: bool, model: Option<&str>) -> bool {
        let owed = self.owed(Money(0));
        if self.total.is_some_and(|before| total < before) {
            self.has_fallen = true;
            if !is_afresh {
                return false;
            }
            (self.banked, self.booked, self.bases) = (owed, Money(0), Default::default());
        }
        self.total = Some(total);
        self.booked = self.booked.plus(std::mem::take(&mut self.booked_since));
        if let Some(model) = model {
            let rise = self.owed(Money(0)).minus(owed);
            let sum = self.by_model.entry(model.into()).or_default();
            *sum = sum.plus(rise);
        }
        true
    }

    /// The runtime began this leg at nothing.
    pub fn restart(&mut self) {
        self.bases = Default::default();
    }

    /// The credits of this leg that are not booked yet. `at_least` is the least that the leg is known to have cost,
    /// which rules out a base that is too high.
    pub fn owed(&self, at_least: Money) -> Money {
        let Some(total) = self.total else { return Money(0) };
        let mut gains = self.bases.iter().filter(|base| **base <= total).map(|base| total.minus(*base));
        let gained = gains.find(|gained| *gained >= at_least).unwrap_or(total);
        self.banked.plus(gained.minus(self.booked))
    }

    /// For the leg after this one.
    pub fn next_leg(&self, has_shut_down: bool) -> Self {
        let latest = self.total.unwrap_or(self.bases[0]).plus(self.booked_since);
        Self { bases: [latest, if has_shut_down { latest } else { self.bases[1] }], ..Self::default() }
    }
}
