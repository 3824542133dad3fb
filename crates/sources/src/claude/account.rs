//! Compares the calls that a session has booked with the runtime's totals, and charges what only the totals hold.
//!
//! That is the output of calls that came with a placeholder, all of a compaction or a side call, and the calls of
//! sub-agents that the stream leaves out. A call can also be booked before the totals have it, since a sub-agent in the
//! background may be in mid-call at a result. It then stays unconfirmed, and is set against the next totals.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use observe_model::settlement::{Coverage, LateCharge, Settlement};
use observe_model::usage::{Call, Charge, Money, Price, PriceSource, Tally};
use observe_model::validation::{CREDITS_FIELD, Difference};

use super::figures::{Figures, ModelFigures};
use super::totals::Gain;
use crate::price::Pricing;

/// A sub-agent's id, or `None` for the session's own agent.
pub type AgentId = Option<String>;

/// Some models cost more once a request passes 200,000 tokens. A sum of requests is priced as pieces below that.
const TOKENS_PER_REQUEST: u64 = 190_000;
/// The runtime adds up dollars as floating-point numbers, so its sum can differ from ours by this much.
const ROUNDING: Money = Money(1000);

#[derive(Default)]
pub struct Account {
    /// By the model's name in its answers.
    models: BTreeMap<String, ModelAccount>,
    /// The agents that may have spent more since the latest totals than they reported, each with the model if known.
    pub suspects: BTreeSet<(AgentId, Option<String>)>,
    /// How many calls since the latest totals are known to have been made, though no message reports them.
    pub hidden_calls: u64,
    /// Whether a kill or a stop may have kept booked calls out of the totals. A shortfall then proves no miscount.
    pub was_cut_short: bool,
}

/// One model's figures since the session was last settled whole.
#[derive(Default)]
struct ModelAccount {
    /// Booked, and not yet in the totals.
    unconfirmed: Figures,
    /// Booked before what looked like a kill. The next totals have it only if the runtime was not killed after all.
    doubtful: Figures,
    reported: Figures,
    booked_cost: Money,
    spenders: BTreeSet<AgentId>,
    pricing: PricedBy,
    runtime_knows_price: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum PricedBy {
    #[default]
    PriceList,
    Rates,
    Nothing,
}

impl Account {
    /// Prices a call, or more of a call, and notes that it is booked.
    pub fn book(&mut self, agent: &AgentId, model: &str, figures: Figures, price: Option<Price>) {
        let account = self.models.entry(model.into()).or_default();
        account.unconfirmed = account.unconfirmed.plus(figures);
        account.note_price(price);
        account.spenders.insert(agent.clone());
    }

    pub fn has_unconfirmed(&self) -> bool {
        self.models.values().any(|account| account.unconfirmed.has_usage())
    }

    /// A killed runtime never saves its totals, so those of the next leg lack what this one has booked.
    pub fn note_kill(&mut self) {
        for account in self.models.values_mut() {
            account.doubtful = account.doubtful.plus(std::mem::take(&mut account.unconfirmed));
            account.booked_cost = account.reported.cost;
        }
        (self.suspects, self.hidden_calls, self.was_cut_short) = (BTreeSet::new(), 0, true);
    }

    /// The charges for what `gain` holds beyond the booked calls. `main_output` is the model of the session's own
    /// agent, and the output that the agent is known to have had beyond what it reported.
    pub fn charge_rest(
        &mut self,
        gain: &Gain,
        main_output: Option<(&str, u64)>,
        pricing: Pricing,
    ) -> Vec<LateCharge> {
        let mut charges = Vec::new();
        for (name, model) in self.match_models(&gain.figures) {
            let (gained, account) = (
                gain.figures.get(name).copied().unwrap_or_default(),
                self.models.entry(model.clone()).or_default(),
            );
            let with_doubtful = account.unconfirmed.plus(std::mem::take(&mut account.doubtful));
            let booked = if gained.covers(with_doubtful) { with_doubtful } else { account.unconfirmed };
            account.unconfirmed = booked.minus(gained);
            account.reported = account.reported.plus(gained);
            account.runtime_knows_price = gain.knows_price.get(name).copied();

            let mut rest = gained.minus(booked);
            if let Some((_, output)) = main_output.filter(|(main_model, _)| *main_model == model) {
                let part = Figures::of_output(output.min(rest.output));
                rest = rest.minus(part);
                charges.extend(account.charge(&model, part, vec![None], pricing));
            }
            let may_use = |used: &Option<String>| used.as_ref().is_none_or(|used| *used == model);
            let suspects = self.suspects.iter().filter(|(_, used)| may_use(used));
            let mut spenders: Vec<_> = suspects.map(|(agent, _)| agent.clone()).collect();
            spenders.dedup();
            spenders.extend(spenders.is_empty().then_some(None));
            charges.extend(account.charge(&model, rest, spenders, pricing));
        }
        // The totals count no calls, so those that we know of go with the most input.
        let with_input =
            charges.iter_mut().map(|late| &mut late.charge.tally).filter(|tally| tally.tokens.input > 0);
        if let Some(tally) = with_input.max_by_key(|tally| tally.tokens.input) {
            tally.calls = std::mem::take(&mut self.hidden_calls);
        }
        charges
    }

    /// Each name in the totals, with the name that the same model has in its answers. The totals can have an alias,
    /// a cloud's id or a deployment's name. Taking that for another model would count every call twice.
    fn match_models<'a>(&self, gained: &'a ModelFigures) -> Vec<(&'a String, String)> {
        let mut unmatched: Vec<_> =
            self.models.iter().filter(|(model, _)| gained.get(model).is_none()).collect();
        let mut names: Vec<_> = gained.iter().collect();
        names.sort_by_key(|(_, figures)| Reverse(figures.input()));
        let is_alike = |name: &str, model: &str| name.contains(model) || model.contains(name);
        let matched = names.into_iter().map(|(name, figures)| {
            let by_name = unmatched.iter().position(|(model, _)| is_alike(name, model));
            let by_figures = unmatched.iter().position(|(model, account)| {
                account.unconfirmed.has_usage()
                    && figures.covers(account.unconfirmed)
                    && !gained.keys().any(|other| is_alike(other, model))
            });
            let has_own_calls = self.models.get(name).is_some_and(|account| account.unconfirmed.has_usage());
            let index = by_name.or(by_figures).filter(|_| !has_own_calls);
            (name, index.map_or(name, |index| unmatched.remove(index).0).clone())
        });
        matched.collect()
    }

    /// Nothing is under way, so the totals should now hold all that was booked. Completes `settlement`.
    pub fn close(&mut self, settlement: &mut Settlement) {
        let lacks_calls = self.has_unconfirmed();
        settlement.coverage = if lacks_calls { Coverage::Lacking } else { Coverage::Whole };
        for (model, account) in &mut self.models {
            let account = std::mem::take(account);
            if !self.was_cut_short {
                settlement.differences.extend(account.differences(model));
            }
            // Our list can lack a model or a surcharge, and the price of a sum of requests is only an estimate.
            let rest = account.reported.cost.minus(account.booked_cost);
            if account.takes_runtimes_price() && !lacks_calls && rest > ROUNDING {
                let mut tally = Tally::default();
                tally.estimate_at(Some(rest));
                settlement
                    .priced_models
                    .extend((account.pricing == PricedBy::Nothing).then(|| model.clone()));
                let spenders = account.spenders.into_iter().collect();
                settlement.charges.push(LateCharge { spenders, charge: Charge::new(model, tally) });
            }
        }
        (self.hidden_calls, self.was_cut_short) = (0, false);
    }
}

impl ModelAccount {
    fn note_price(&mut self, price: Option<Price>) {
        self.booked_cost = self.booked_cost.plus(price.map(|price| price.nano_credits).unwrap_or_default());
        self.pricing = match price.map(|price| price.source) {
            Some(PriceSource::PriceList) => PricedBy::PriceList,
            Some(_) => PricedBy::Rates,
            None => PricedBy::Nothing,
        };
    }

    /// The user's rates come first. A runtime that doesn't say whether it knows a model is believed if we know it too.
    fn takes_runtimes_price(&self) -> bool {
        self.pricing != PricedBy::Rates
            && self.runtime_knows_price.unwrap_or(self.pricing == PricedBy::PriceList)
    }

    fn charge(
        &mut self,
        model: &str,
        figures: Figures,
        spenders: Vec<AgentId>,
        pricing: Pricing,
    ) -> Option<LateCharge> {
        if !figures.has_usage() {
            return None;
        }
        let price = pricing
            .price(&Call { more_requests: figures.input() / TOKENS_PER_REQUEST, ..figures.call(model) });
        self.note_price(price);
        self.spenders.extend(spenders.iter().cloned());
        let tally = Tally {
            tokens: figures.tokens(),
            money: Tally::money_of(price),
            is_lower_bound: price.is_none() && !self.takes_runtimes_price(),
            ..Tally::default()
        };
        Some(LateCharge { spenders, charge: Charge::new(model, tally) })
    }

    /// The figures in which we have booked more than the totals hold.
    fn differences(&self, model: &str) -> Vec<Difference> {
        let (ours, theirs) = (self.reported.plus(self.unconfirmed).tokens(), self.reported.tokens());
        let cost = if self.takes_runtimes_price() { self.booked_cost.minus(ROUNDING) } else { Money(0) };
        let figures = [
            ("inputTokens", ours.input, theirs.input),
            ("outputTokens", ours.output, theirs.output),
            (
                CREDITS_FIELD,
                if cost > self.reported.cost { self.booked_cost.0 } else { 0 },
                self.reported.cost.0,
            ),
        ];
        let exceeding = figures.into_iter().filter(|(_, observed, reported)| observed > reported);
        exceeding
            .map(|(field, observed, reported)| Difference {
                model: model.into(),
                field: field.into(),
                observed,
                reported,
            })
            .collect()
    }
}
