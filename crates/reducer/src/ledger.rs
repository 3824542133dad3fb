//! The usage of one agent, session or batch, by model.

use observe_model::by_model::ByModel;
use observe_model::metrics::{Metrics, ModelMetrics};
use observe_model::usage::{Charge, Tally};

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    models: ByModel<Tally>,
    /// Whether more was spent than any model's tally holds.
    pub is_lower_bound: bool,
    /// Whether more was spent, and the runtime's next totals will say how much.
    pub awaits_totals: bool,
    /// Whether it covers a session of which no event was understood, and which may have spent anything.
    pub is_opaque: bool,
    pub lost_lines: LostLines,
}

impl Ledger {
    pub fn add(&mut self, model: &str, tally: &Tally) {
        self.models.entry(model).add(tally);
    }

    pub fn with<'a>(&self, charges: impl IntoIterator<Item = &'a Charge>) -> Self {
        let mut sum = self.clone();
        charges.into_iter().for_each(|charge| sum.add(&charge.model, &charge.tally));
        sum
    }

    pub fn merge(&mut self, other: &Self) {
        other.models.iter().for_each(|(model, tally)| self.add(model, tally));
        self.is_lower_bound |= other.is_lower_bound;
        self.awaits_totals |= other.awaits_totals;
        self.is_opaque |= other.is_opaque;
        self.lost_lines = self.lost_lines.max(other.lost_lines);
    }

    pub fn by_model(&self) -> &ByModel<Tally> {
        &self.models
    }

    pub fn of_model(&self, model: &str) -> Tally {
        self.models.get(model).copied().unwrap_or_default()
    }

    pub fn total(&self) -> Tally {
        let unknown = u64::from(self.is_opaque);
        let mut sum = self.marked(Tally {
            calls_without_usage: unknown,
            calls_without_price: unknown,
            is_lower_bound: self.is_lower_bound,
            ..Tally::default()
        });
        self.models.values().for_each(|tally| sum.add(tally));
        sum.never_free()
    }

    fn marked(&self, tally: Tally) -> Tally {
        let lacks_some = self.awaits_totals || self.lost_lines != LostLines::None;
        Tally { is_lower_bound: tally.is_lower_bound || lacks_some, ..tally }
    }

    /// A later charge has paid for this many of the model's calls that were booked without a price.
    pub fn note_priced(&mut self, model: &str, calls: u64) {
        if let Some(tally) = self.models.get_mut(model) {
            tally.calls_without_price = tally.calls_without_price.saturating_sub(calls);
        }
    }

    /// No more totals will come.
    pub fn give_up_on_totals(&mut self) {
        self.is_lower_bound |= std::mem::take(&mut self.awaits_totals);
    }

    pub fn metrics(&self) -> Metrics {
        Metrics {
            model_breakdown: self.models.map(|tally| ModelMetrics::of(&self.marked(*tally))),
            ..Metrics::of(&self.total())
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
