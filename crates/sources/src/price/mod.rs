//! The price of one call: the credits billed, else the user's rates, else the bundled price list.

mod list;
mod memo;
mod route;

use std::collections::BTreeMap;
use std::sync::Arc;

use observe_config::{HostPrices, Rate, Settings};
use observe_model::usage::{Call, Money, Price, PriceSource, TokenRates, Tokens};

pub use self::list::load_price_list;
pub use self::memo::PriceMemo;
pub use self::route::{Route, Routes, Sender};
use crate::SOURCES;

#[derive(Clone, Debug, Default)]
pub struct Pricer {
    pub rates: BTreeMap<String, Rate>,
    pub sdk_cost_is_usd: bool,
    /// The host's own prices, where those of the config file may not go below them.
    floor: Option<Box<Pricer>>,
    memo: Option<Arc<PriceMemo>>,
}

/// All that a price depends on besides the call.
#[derive(Clone, Copy)]
pub struct Pricing<'a> {
    pub pricer: &'a Pricer,
    pub route: &'a Route,
    pub ts: i64,
}

impl Pricing<'_> {
    pub fn price(&self, call: &Call) -> Option<Price> {
        self.pricer.price(call, self.route, self.ts)
    }
}

impl Pricer {
    pub fn new(settings: &Settings) -> Self {
        let floor = (settings.price_floor.clone()).map(|HostPrices { rates, sdk_cost_is_usd }| {
            Box::new(Self { rates, sdk_cost_is_usd, ..Self::default() })
        });
        Self { rates: settings.rates.clone(), sdk_cost_is_usd: settings.sdk_cost_is_usd, floor, memo: None }
    }

    pub fn remember_in(&mut self, memo: &Arc<PriceMemo>) {
        self.memo = Some(Arc::clone(memo));
        self.floor.iter_mut().for_each(|floor| floor.remember_in(memo));
    }

    fn list_price(&self, model: &str, call: &Call, vendor: &str, ts: i64) -> Option<Money> {
        let look_up = || list::price(model, call, vendor, ts);
        self.memo.as_ref().map_or_else(look_up, |memo| memo.price(&(model, call, vendor, ts), look_up))
    }

    /// The first use of the price list takes tens of milliseconds, so never call this on the JS thread.
    pub fn price(&self, call: &Call, route: &Route, ts: i64) -> Option<Price> {
        let pricers = self.floor.as_deref().into_iter().chain([self]);
        pricers
            .filter_map(|pricer| pricer.own_price(call, route, ts))
            .max_by_key(|price| price.nano_credits.0)
    }

    /// The rates of a model that the user's rates or the list have, from the prices of calls that have one kind of token.
    pub fn rates_of(&self, model: &str, ts: i64) -> Option<TokenRates> {
        const PROBE: u64 = 10_000;
        let rate = |tokens| {
            let call = Call {
                model: Some(model.into()),
                tokens,
                has_usage: true,
                own_provider: Some(true),
                ..Call::default()
            };
            let price = SOURCES
                .iter()
                .find_map(|source| self.price(&call, &Route::through(source.names().seller), ts))?;
            Some(price.nano_credits.0 as f64 / PROBE as f64)
        };
        let input = Tokens { input: PROBE, ..Tokens::default() };
        Some(TokenRates {
            input: rate(input)?,
            cache_read: rate(Tokens { cache_read: PROBE, ..input })?,
            cache_write: rate(Tokens { cache_write: PROBE, ..input })?,
            output: rate(Tokens { output: PROBE, ..Tokens::default() })?,
        })
    }

    fn own_price(&self, call: &Call, route: &Route, ts: i64) -> Option<Price> {
        let from = |source| move |nano_credits| Price { nano_credits, source };
        // A provider of the user's own leaves the SDK's field at 0, which doesn't mean free.
        let sdk_usd = call.sdk_cost.filter(|&usd| self.sdk_cost_is_usd && usd > 0.0);
        let estimate = || {
            let call = route.complete(call);
            // A deployment is named by its owner, so only the session knows which model it serves.
            let selected = route.selected_model.as_deref().filter(|_| call.own_provider == Some(true));
            call.model.as_deref().into_iter().chain(selected).find_map(|model| {
                let rated = self.rates.get(model).map(|rate| at_rate(rate, call.tokens));
                (rated.map(from(PriceSource::Rates))).or_else(|| {
                    self.list_price(model, &call, route.vendor, ts).map(from(PriceSource::PriceList))
                })
            })
        };
        (call.billed.map(from(PriceSource::Credits)))
            .or_else(|| sdk_usd.map(Money::from_usd).map(from(PriceSource::SdkCost)))
            .or_else(|| call.has_usage.then(estimate).flatten())
    }
}

/// Some providers report cached tokens beside the input count rather than inside it.
fn whole_input(tokens: Tokens) -> u64 {
    let cached = tokens.cache_read + tokens.cache_write;
    if cached > tokens.input { tokens.input + cached } else { tokens.input }
}

fn at_rate(rate: &Rate, tokens: Tokens) -> Money {
    let parts = [
        (whole_input(tokens) - tokens.cache_read - tokens.cache_write, rate.input),
        (tokens.cache_read, rate.cache_read.unwrap_or(rate.input)),
        (tokens.cache_write, rate.cache_write.unwrap_or(rate.input)),
        (tokens.output, rate.output),
    ];
    let per_thousand: u128 =
        parts.iter().map(|&(count, usd)| u128::from(count) * u128::from(Money::from_usd(usd.0).0)).sum();
    Money(u64::try_from((per_thousand + 500) / 1000).unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DECEMBER_2026: i64 = 1_798_000_000_000;

    fn call(model: &str) -> Call {
        let tokens =
            Tokens { input: 10_000, output: 1000, cache_read: 4000, cache_write: 1000, reasoning: 0 };
        Call { model: Some(model.into()), tokens, has_usage: true, ..Call::default() }
    }

    fn with_rates(json: &str) -> Pricer {
        Pricer { rates: serde_json::from_str(json).unwrap(), ..Pricer::default() }
    }

    fn priced(pricer: &Pricer, call: &Call) -> Option<(f64, PriceSource)> {
        pricer
            .price(call, &Route::through("github-copilot"), DECEMBER_2026)
            .map(|price| (price.nano_credits.usd(), price.source))
    }

    #[test]
    fn billed_credits_come_before_rates() {
        let pricer = with_rates(r#"{"m":{"input":1,"output":1}}"#);
        let call = Call { billed: Some(Money(1_650_000_000)), ..call("m") };
        assert_eq!(priced(&pricer, &call), Some((0.0165, PriceSource::Credits)));
    }

    #[test]
    fn cached_tokens_are_priced_once_at_their_own_rate() {
        let pricer =
            with_rates(r#"{"m":{"input":0.003,"output":0.015,"cacheRead":0.0003,"cacheWrite":0.004}}"#);
        assert_eq!(priced(&pricer, &call("m")), Some((0.0352, PriceSource::Rates)));
    }

    #[test]
    fn the_price_list_knows_copilot_models_and_those_listed_only_by_their_maker() {
        let plain = Tokens { input: 1_000_000, ..Tokens::default() };
        let gpt = Call { tokens: plain, ..call("gpt-4.1") };
        assert_eq!(priced(&Pricer::default(), &gpt), Some((2.0, PriceSource::PriceList)));
        for model in ["gpt-5.2-codex", "claude-haiku-4.5", "gpt-4.1"] {
            assert!(priced(&Pricer::default(), &call(model)).unwrap().0 > 0.0, "{model}");
        }
    }

    #[test]
    fn a_model_that_copilot_includes_is_free_only_on_copilot() {
        let on =
            |own_provider| priced(&Pricer::default(), &Call { own_provider, ..call("gpt-4.1") }).unwrap().0;
        assert_eq!(
            [Some(false), Some(true), None].map(on).map(|usd| usd.to_string()),
            ["0", "0.022", "0.022"]
        );
    }

    #[test]
    fn the_sdk_cost_is_dollars_only_when_the_user_says_so() {
        let call = Call { sdk_cost: Some(0.008), ..call("our-own-model") };
        assert_eq!(priced(&Pricer::default(), &call), None);
        let pricer = Pricer { sdk_cost_is_usd: true, ..Pricer::default() };
        assert_eq!(priced(&pricer, &call), Some((0.008, PriceSource::SdkCost)));
    }

    #[test]
    fn a_call_without_usage_gets_no_estimate() {
        assert_eq!(priced(&Pricer::default(), &Call { has_usage: false, ..call("gpt-4.1") }), None);
    }
}
