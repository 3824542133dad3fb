//! Tokens and money, in integers.

use serde::{Deserialize, Serialize};

use crate::by_model::ByModel;

/// An amount of money in billionths of an AI credit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Money(pub u64);

impl Money {
    const PER_CREDIT: f64 = 1e9;
    /// A credit is one US cent.
    const PER_USD: f64 = 1e11;

    pub fn from_usd(usd: f64) -> Self {
        Self((usd * Self::PER_USD).round() as u64)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / Self::PER_USD
    }

    pub fn credits(self) -> f64 {
        self.0 as f64 / Self::PER_CREDIT
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// Never below zero.
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Where the price of a call came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub enum PriceSource {
    Credits,
    SdkCost,
    Rates,
    PriceList,
}

impl PriceSource {
    pub const ALL: [Self; 4] = [Self::Credits, Self::SdkCost, Self::Rates, Self::PriceList];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub nano_credits: Money,
    pub source: PriceSource,
}

/// `input` includes both cache counts, and `output` includes `reasoning`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
}

impl Tokens {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            reasoning: combine(self.reasoning, other.reasoning),
        }
    }
}

/// What one token costs, in the units of [`Money`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenRates {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl TokenRates {
    pub fn cost_of(self, tokens: Tokens) -> f64 {
        let fresh = tokens.input.saturating_sub(tokens.cache_read + tokens.cache_write);
        let parts = [
            (fresh, self.input),
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.output, self.output),
        ];
        parts.iter().map(|(count, rate)| *count as f64 * rate).sum()
    }
}

/// One successful model call, as its usage event reports it.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate field of the event")]
pub struct Call {
    pub model: Option<String>,
    /// The counts that were given and valid; the others are zero.
    pub tokens: Tokens,
    /// Whether both the input and the output count are known.
    pub has_usage: bool,
    /// Whether a count was given but was no whole number of tokens.
    pub has_invalid_count: bool,
    pub duration_ms: u64,
    /// Whether it went to a provider of the user's own, rather than through the runtime's own plan.
    pub own_provider: Option<bool>,
    /// Who served it, for traces. It is the name in OpenTelemetry's conventions, where they have one.
    pub provider: Option<String>,
    /// The price list's id of that provider, if the list's prices for it should be tried first.
    pub seller: Option<String>,
    /// Whether the model runs on the user's own machine, where no list price applies.
    pub is_local: bool,
    /// The part of `tokens.cache_write` that stays for an hour, which costs more.
    pub hour_cache_write: u64,
    /// The searches that the provider made for it, each of which has a price.
    pub web_searches: u64,
    /// For a compaction that took several requests, how many more than one.
    pub more_requests: u64,
    /// Whose API a provider of the user's own speaks: `openai`, `azure` or `anthropic`.
    pub api: Option<String>,
    pub billed: Option<Money>,
    /// Whether `billed` leaves out some of the requests.
    pub is_billed_in_part: bool,
    pub sdk_cost: Option<f64>,
    pub price: Option<Price>,
}

/// The sum of some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tally {
    pub calls: u64,
    pub calls_without_usage: u64,
    pub calls_without_price: u64,
    pub tokens: Tokens,
    pub duration_ms: u64,
    /// The money by its source, in the order of [`PriceSource::ALL`]. `None` is not the same as free.
    pub money: [Option<Money>; 4],
    /// The SDK's `cost` field, in billionths.
    pub sdk_cost: Option<u64>,
    /// Whether more is known to have been spent than this tally holds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_lower_bound: bool,
}

impl Tally {
    pub fn of(call: &Call) -> Self {
        let calls = 1 + call.more_requests;
        Self {
            calls,
            calls_without_usage: if call.has_usage { 0 } else { calls },
            calls_without_price: if call.price.is_some() { 0 } else { calls },
            tokens: call.tokens,
            duration_ms: call.duration_ms,
            money: Self::money_of(call.price),
            sdk_cost: call.sdk_cost.map(|cost| (cost * 1e9).round() as u64),
            is_lower_bound: call.is_billed_in_part && call.billed.is_some(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.calls_without_usage = self.calls_without_usage.saturating_add(other.calls_without_usage);
        self.calls_without_price = self.calls_without_price.saturating_add(other.calls_without_price);
        self.tokens = self.tokens.zip(other.tokens, u64::saturating_add);
        self.duration_ms = self.duration_ms.saturating_add(other.duration_ms);
        for (mine, theirs) in self.money.iter_mut().zip(other.money) {
            *mine = mine.iter().copied().chain(theirs).reduce(Money::plus);
        }
        self.sdk_cost = self.sdk_cost.into_iter().chain(other.sdk_cost).reduce(u64::saturating_add);
        self.is_lower_bound |= other.is_lower_bound;
    }

    /// The `money` of a tally that has only this price, or none.
    pub fn money_of(price: Option<Price>) -> [Option<Money>; 4] {
        let mut money = [None; 4];
        if let Some(price) = price {
            money[price.source as usize] = Some(price.nano_credits);
        }
        money
    }

    /// Makes `cost` all of its money, as an estimate.
    pub fn estimate_at(&mut self, cost: Option<Money>) {
        let price = cost.map(|nano_credits| Price { nano_credits, source: PriceSource::PriceList });
        self.money = Self::money_of(price);
    }

    /// Gives a lower bound without calls a cost of zero, since no calls and no cost would read as nothing spent.
    pub fn never_free(mut self) -> Self {
        if self.is_lower_bound && self.calls == 0 {
            self.money[PriceSource::Credits as usize].get_or_insert_default();
        }
        self
    }

    /// Whether the cost leaves something out.
    pub fn lacks_cost(&self) -> bool {
        self.calls_without_price > 0 || self.is_lower_bound
    }

    /// What the calls with a known price cost.
    pub fn cost(&self) -> Option<Money> {
        self.money.into_iter().flatten().reduce(Money::plus)
    }

    pub fn billed(&self) -> Option<Money> {
        self.money[PriceSource::Credits as usize]
    }
}

/// Calls to book against one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Charge {
    pub model: String,
    /// The runtime leaves compaction out of its own totals, so validation must too.
    pub compaction: bool,
    /// Whether it is paid beside the conversation: a side call, a metered tool, or a call that was rewound.
    /// The runtime's totals may lack it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aside: bool,
    /// When its call was made, for one that is booked long after that.
    #[serde(skip)]
    pub made_at: Option<i64>,
    pub tally: Tally,
}

impl Charge {
    /// For calls of the conversation itself.
    pub fn new(model: &str, tally: Tally) -> Self {
        Self { model: model.into(), compaction: false, aside: false, made_at: None, tally }
    }
}

/// The name of a model that the events don't name.
pub const UNKNOWN_MODEL: &str = "unknown";

/// A priced call as a log keeps it: in a line's facts, or as a row of a runtime's database.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredCall {
    pub ts: i64,
    /// The sub-agent's id, or that of the tool call that started it.
    pub subagent: Option<String>,
    pub model: String,
    pub compaction: bool,
    pub tokens: Tokens,
    pub duration_ms: u64,
    pub price: Option<Price>,
}

impl StoredCall {
    pub fn billed(&self) -> Option<Money> {
        self.price.filter(|price| price.source == PriceSource::Credits).map(|price| price.nano_credits)
    }

    pub fn call(&self) -> Call {
        Call {
            model: Some(self.model.clone()),
            tokens: self.tokens,
            has_usage: self.tokens.total() > 0,
            duration_ms: self.duration_ms,
            billed: self.billed(),
            price: self.price,
            ..Call::default()
        }
    }
}

/// What the runtime itself has counted for one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counted {
    pub calls: u64,
    pub tokens: Tokens,
}

impl Counted {
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self { calls: combine(self.calls, other.calls), tokens: self.tokens.zip(other.tokens, combine) }
    }
}

/// A session's cumulative counts, by model.
pub type Totals = ByModel<Counted>;
