//! What the lines that a log has lost held. This is stored data, like the rest of the observer's own records.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::own::Subagent;
use super::usage::{Charge, Money, Tally};

/// Lines that are not in the log, with the usage that they held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Gap {
    pub events: u64,
    pub usage: Vec<GapUsage>,
    /// Whether `usage` is all of the batch's so far. Then only what the lines before it lack is to be counted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_total: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GapUsage {
    pub agent: String,
    pub session: String,
    pub subagent: Option<Subagent>,
    #[serde(flatten)]
    pub charge: Charge,
}

/// Adds up a gap, with one entry of usage for each spender however many lines it stands for.
#[derive(Default)]
pub struct GapSum {
    pub gap: Gap,
    /// The index of each spender's entry in `gap.usage`.
    entries: HashMap<Spender, usize>,
}

/// The agent, session, sub-agent id and model, and the charge's `compaction` and `aside`.
type Spender = (String, String, Option<String>, String, bool, bool);

impl GapSum {
    /// Starts a gap of this many events, whose record is to carry the batch's totals.
    pub fn totals(events: u64) -> Self {
        Self { gap: Gap { events, usage: Vec::new(), is_total: true }, ..Self::default() }
    }

    pub fn add(&mut self, events: u64, usage: impl IntoIterator<Item = GapUsage>) {
        self.gap.events = self.gap.events.saturating_add(events);
        for new in usage {
            let GapUsage { agent, session, subagent, charge } = new.clone();
            let subagent = subagent.map(|known| known.id);
            let spender = (agent, session, subagent, charge.model, charge.compaction, charge.aside);
            let index = *self.entries.entry(spender).or_insert(self.gap.usage.len());
            match self.gap.usage.get_mut(index) {
                Some(old) => old.charge.tally.add(&new.charge.tally),
                None => self.gap.usage.push(new),
            }
        }
    }
}

impl Tally {
    /// Takes out of both what they have in common.
    pub fn cancel(&mut self, other: &mut Self) {
        (*self, *other) = (self.less(other), other.less(self));
    }

    /// The difference, never below zero. Money that comes to zero becomes `None`.
    pub fn less(&self, other: &Self) -> Self {
        let rest = |ours: Option<u64>, theirs: Option<u64>| match theirs {
            Some(theirs) => ours?.checked_sub(theirs).filter(|&rest| rest > 0),
            None => ours,
        };
        let amount = |tally: &Self, source: usize| tally.money[source].map(|money| money.0);
        Self {
            calls: self.calls.saturating_sub(other.calls),
            calls_without_usage: self.calls_without_usage.saturating_sub(other.calls_without_usage),
            calls_without_price: self.calls_without_price.saturating_sub(other.calls_without_price),
            tokens: self.tokens.zip(other.tokens, u64::saturating_sub),
            duration_ms: self.duration_ms.saturating_sub(other.duration_ms),
            money: std::array::from_fn(|source| rest(amount(self, source), amount(other, source)).map(Money)),
            sdk_cost: rest(self.sdk_cost, other.sdk_cost),
            ..*self
        }
    }
}
