//! Usage as Claude counts it, where the input count leaves out what was read from the cache or written to it.

use observe_model::by_model::ByModel;
use observe_model::usage::{Call, Money, Tokens};

use crate::fields::Fields;

/// Of one call, or of many calls to one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    uncached: u64,
    cache_read: u64,
    cache_write: u64,
    hour_cache_write: u64,
    pub output: u64,
    thinking: u64,
    web_searches: u64,
    /// The runtime's own price. Only its totals have one.
    pub cost: Money,
}

pub type ModelFigures = ByModel<Figures>;

impl Figures {
    /// From the API's `usage`.
    pub fn of_call(usage: &Fields) -> Self {
        let count = |fields: &Fields, key| fields.count(key).unwrap_or(0);
        let own = Self {
            uncached: count(usage, "input_tokens"),
            cache_read: count(usage, "cache_read_input_tokens"),
            cache_write: count(usage, "cache_creation_input_tokens"),
            hour_cache_write: count(&usage.object("cache_creation"), "ephemeral_1h_input_tokens"),
            output: count(usage, "output_tokens"),
            thinking: count(&usage.object("output_tokens_details"), "thinking_tokens"),
            web_searches: count(&usage.object("server_tool_use"), "web_search_requests"),
            cost: Money(0),
        };
        // A compaction that the API makes by itself is billed, but is not in the counts above.
        let compactions = usage.list("iterations").filter(|step| step.is("type", "compaction"));
        compactions.fold(own, |sum, step| sum.plus(Self::of_call(&step)))
    }

    /// From one model's entry in the runtime's totals.
    pub fn of_totals(entry: &Fields) -> Self {
        let count = |key| entry.count(key).unwrap_or(0);
        Self {
            uncached: count("inputTokens"),
            cache_read: count("cacheReadInputTokens"),
            cache_write: count("cacheCreationInputTokens"),
            hour_cache_write: count("cacheCreationEphemeral1hInputTokens"),
            output: count("outputTokens"),
            thinking: count("thinkingTokens"),
            web_searches: count("webSearchRequests"),
            cost: Money::from_usd(entry.number("costUSD").unwrap_or(0.0)),
        }
    }

    pub fn of_output(output: u64) -> Self {
        Self { output, ..Self::default() }
    }

    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            uncached: combine(self.uncached, other.uncached),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            hour_cache_write: combine(self.hour_cache_write, other.hour_cache_write),
            output: combine(self.output, other.output),
            thinking: combine(self.thinking, other.thinking),
            web_searches: combine(self.web_searches, other.web_searches),
            cost: Money(combine(self.cost.0, other.cost.0)),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    /// Never below zero.
    pub fn minus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    pub fn input(self) -> u64 {
        self.uncached.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn has_usage(self) -> bool {
        self.input() > 0 || self.output > 0 || self.web_searches > 0
    }

    /// Whether it has at least as many tokens of each kind as `other`.
    pub fn covers(self, other: Self) -> bool {
        other.minus(self).tokens().total() == 0
    }

    pub fn tokens(self) -> Tokens {
        let Self { output, cache_read, cache_write, thinking, .. } = self;
        Tokens { input: self.input(), output, cache_read, cache_write, reasoning: thinking }
    }

    /// For pricing.
    pub fn call(self, model: &str) -> Call {
        Call {
            model: Some(model.into()),
            tokens: self.tokens(),
            has_usage: self.has_usage(),
            hour_cache_write: self.hour_cache_write.min(self.cache_write),
            web_searches: self.web_searches,
            ..Call::default()
        }
    }
}

/// `a` less `b`, model by model.
pub fn difference(a: &ModelFigures, b: &ModelFigures) -> ModelFigures {
    let less = |(model, figures): (&String, &Figures)| {
        (model.clone(), figures.minus(b.get(model).copied().unwrap_or_default()))
    };
    a.iter().map(less).collect()
}

/// Whether `later` can be the running totals that `earlier` has grown into.
pub fn has_grown(earlier: &ModelFigures, later: &ModelFigures) -> bool {
    earlier.iter().all(|(model, figures)| later.get(model).copied().unwrap_or_default().covers(*figures))
}
