//! A session's usage from the runtime's running totals, for logs that have no record of each call.
//!
//! A leg is booked once, when it ends. Until then the calls that were seen and the latest checkpoint's credits
//! stand in for it, since only a shutdown can say whose they were.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use observe_model::inference::{Charges, MAIN, Payer};
use observe_model::record::{Breakdown, Owner, Share, Shutdown};
use observe_model::usage::{Call, Charge, Money, PriceSource, Tally, Tokens, UNKNOWN_MODEL};

use super::credits::RunningCredits;
use super::shares::{
    add_share, calls, calls_of, exceeds, find, less, share_of, share_of_charge, tally, wholes,
};
use super::turn::Answer;

#[derive(Clone, Default)]
pub struct Recount {
    /// The agents that have worked in this leg. With a sub-agent among them, a sum is not all the main agent's.
    pub workers: BTreeSet<usize>,
    pub credits: RunningCredits,
    /// The answers of this leg that had no usage, by agent and model.
    unreported: BTreeMap<(usize, String), Unreported>,
    /// The calls of this leg that are booked one by one, as shares of the session.
    reported: Vec<Share>,
    /// What was booked for the legs that were killed since the latest shutdown. Some runtimes include those legs in
    /// their next totals.
    booked_before_kill: Vec<Share>,
    /// In a fork, the copied answers that had no usage.
    copied: Unreported,
    /// The latest shutdown's figures.
    base: Breakdown,
}

#[derive(Clone, Copy, Default)]
struct Unreported {
    calls: u64,
    /// Those that the latest checkpoint has paid for.
    paid: u64,
    output_tokens: u64,
}

impl Recount {
    pub fn count_unreported(&mut self, agent: usize, answer: &Answer) {
        let unreported = self.unreported.entry((agent, answer.model.clone())).or_default();
        unreported.calls += 1;
        unreported.output_tokens = unreported.output_tokens.saturating_add(answer.output_tokens);
    }

    /// A call's usage has come after its answer.
    pub fn forget_unreported(&mut self, agent: usize, answer: &Answer) {
        if let Entry::Occupied(mut entry) = self.unreported.entry((agent, answer.model.clone())) {
            let unreported = entry.get_mut();
            unreported.calls -= 1;
            unreported.paid = unreported.paid.min(unreported.calls);
            unreported.output_tokens = unreported.output_tokens.saturating_sub(answer.output_tokens);
            if unreported.calls == 0 {
                entry.remove();
            }
        }
    }

    pub fn count_reported(&mut self, call: &Call) {
        self.credits.book(call.billed);
        add_share(&mut self.reported, &share_of(call));
    }

    pub fn checkpoint(&mut self, total: Money) {
        self.set_credits(total, self.unpaid() > 0);
    }

    fn set_credits(&mut self, total: Money, is_afresh: bool) {
        let mut models = self
            .unreported
            .iter()
            .filter(|(_, unreported)| unreported.paid < unreported.calls)
            .map(|((_, model), _)| model);
        let only_model = models.next().filter(|first| models.all(|model| model == *first));
        if self.credits.set(total, is_afresh, only_model.map(String::as_str)) {
            self.unreported.values_mut().for_each(|unreported| unreported.paid = unreported.calls);
        }
    }

    /// Ends the leg of a fork's copied events, and gives the fork's starting point.
    pub fn for_fork(mut self) -> Self {
        let copied = Unreported {
            calls: self.unreported_calls(),
            paid: self.unreported_calls() - self.unpaid(),
            output_tokens: 0,
        };
        self.close(None, self.unreported.is_empty());
        Self { copied, ..self }
    }

    pub fn has_unreported_calls(&self) -> bool {
        !self.unreported.is_empty()
    }

    fn unreported_calls(&self) -> u64 {
        self.unreported.values().map(|unreported| unreported.calls).sum()
    }

    fn unpaid(&self) -> u64 {
        self.unreported.values().map(|unreported| unreported.calls - unreported.paid).sum()
    }

    /// Whether all of this leg's calls are booked one by one, which leaves its totals free to check them.
    pub fn is_itemised(&self, has_usage_events: bool) -> bool {
        self.unreported.is_empty() && (has_usage_events || !self.reported.is_empty())
    }

    /// What the leg has cost, as far as is known without its totals.
    pub fn provisional(&self) -> Charges {
        let seen = self.unreported.iter().map(|((agent, model), unreported)| {
            let tally =
                without_usage(unreported.calls, unreported.output_tokens, unreported.calls - unreported.paid);
            (Payer::Agent(*agent), Charge::new(model, tally))
        });
        let mut charges: Vec<_> = seen.collect();
        self.add_credits(&mut charges, self.credits.owed(Money(0)));
        charges
    }

    /// Ends the leg. Returns what is yet to be booked for it, and whether its totals were counted afresh.
    pub fn close(&mut self, shutdown: Option<&Shutdown>, is_itemised: bool) -> (Charges, bool) {
        let breakdown =
            shutdown.map(|shutdown| &shutdown.breakdown).filter(|breakdown| !breakdown.shares.is_empty());
        let paid_before = self.unreported_calls() - self.unpaid();
        if let Some(total) = shutdown.and_then(|shutdown| shutdown.billed) {
            // A total below the checkpoint's is a fresh count only if all its calls came after that checkpoint.
            self.set_credits(total, self.unpaid() >= breakdown.map_or(1, calls_of).max(1));
        }
        let has_restarted = breakdown.is_some_and(|breakdown| self.has_restarted(breakdown));
        let charges = match breakdown {
            _ if is_itemised => Vec::new(),
            Some(breakdown) => self.charges_of(breakdown, has_restarted, paid_before),
            None => self.provisional(),
        };
        let (mut booked_before_kill, mut copied) = Default::default();
        if breakdown.is_none() {
            (booked_before_kill, copied) = (std::mem::take(&mut self.booked_before_kill), self.copied);
            let booked = charges.iter().map(|(_, charge)| share_of_charge(charge));
            self.reported
                .iter()
                .cloned()
                .chain(booked)
                .for_each(|share| add_share(&mut booked_before_kill, &share));
        }
        *self = Self {
            base: breakdown.cloned().unwrap_or_else(|| std::mem::take(&mut self.base)),
            credits: self.credits.next_leg(shutdown.is_some()),
            booked_before_kill,
            copied,
            ..Self::default()
        };
        (charges, has_restarted)
    }

    /// What the breakdown has gained since the latest shutdown, and whether that holds the killed legs between.
    fn gained(&self, breakdown: &Breakdown) -> (Vec<Share>, bool) {
        let base = if self.has_restarted(breakdown) { &[][..] } else { &self.base.shares };
        let gained = |share: &Share| {
            let before = find(base, share).filter(|before| !exceeds(before, share));
            before.map_or_else(|| share.clone(), |before| less(share, before))
        };
        let shares: Vec<_> = breakdown.shares.iter().map(gained).collect();
        let of_session = shares.iter().filter(|share| share.owner.is_none());
        let has_killed_legs = calls(of_session) >= self.seen() + calls(&self.booked_before_kill);
        (shares, has_killed_legs)
    }

    /// What the breakdown holds of this leg, less what is booked already.
    pub fn unbooked(&self, breakdown: &Breakdown) -> Vec<Share> {
        let (mut shares, has_killed_legs) = self.gained(breakdown);
        for booked in self.reported.iter().chain(self.booked_before_kill.iter().filter(|_| has_killed_legs)) {
            // What is left can't be split by the agents' figures, which hold the booked calls too.
            shares.retain(|share| share.owner.is_none());
            let place = shares.iter().position(|share| share.model == booked.model).unwrap_or(0);
            if let Some(share) = shares.get_mut(place) {
                *share = less(share, booked);
            }
        }
        shares
    }

    /// A fork's totals include the calls that it copied, whose own usage is unknown. This takes out their share, in
    /// proportion to the number of calls.
    fn leave_out_copies(&self, charges: &mut Charges) {
        let own: u64 = charges.iter().map(|(_, charge)| charge.tally.calls).sum();
        let part = |sum: u64, copies: u64| {
            (u128::from(sum) * u128::from(own) / u128::from((own + copies).max(1))) as u64
        };
        let unpaid = self.copied.calls - self.copied.paid;
        for (_, Charge { tally, .. }) in charges {
            let tokens = tally.tokens.zip(Tokens::default(), |count, _| part(count, self.copied.calls));
            tally.tokens = Tokens { output: tally.tokens.output, ..tokens };
            if let Some(cost) = tally.cost().filter(|_| unpaid > 0) {
                tally.estimate_at(Some(Money(part(cost.0, unpaid))));
            }
        }
    }

    fn seen(&self) -> u64 {
        self.unreported_calls() + calls(&self.reported)
    }

    /// `paid_before` answers were covered by a checkpoint before the shutdown came.
    fn charges_of(&mut self, breakdown: &Breakdown, has_restarted: bool, paid_before: u64) -> Charges {
        let (wholes, parts): (Vec<_>, Vec<_>) =
            self.unbooked(breakdown).into_iter().partition(|share| share.owner.is_none());
        let is_billed = self.credits.is_known();
        let mut charges = Vec::new();
        for whole in &wholes {
            let mut parts: Vec<_> = parts.iter().filter(|part| part.model == whole.model).collect();
            // Agents' figures that reach further back than the session's are no split of them.
            if calls(parts.iter().copied()) > whole.counted.calls {
                parts.clear();
            }
            let rest = parts.iter().fold(whole.clone(), |rest, part| less(&rest, part));
            for share in parts.into_iter().chain([&rest]) {
                if share.counted.calls > 0 || share.counted.tokens.total() > 0 {
                    let payer = share.owner.clone().map_or_else(|| self.default_payer(), Payer::Named);
                    charges.push((payer, Charge::new(&share.model, tally(share, is_billed))));
                }
            }
        }

        let by_model =
            charges.iter().filter_map(|(_, charge)| charge.tally.billed()).fold(Money(0), Money::plus);
        if has_restarted && by_model.0 == 0 {
            self.credits.restart();
        }
        let owed = self.credits.owed(by_model);
        if is_billed {
            // Some runtimes put a compaction's credits among a model's. They are booked already, so they come out here.
            let mut excess = by_model.minus(owed).min(self.credits.booked());
            charges.sort_by_key(|(payer, _)| *payer != Payer::Named(Owner::Main));
            for billed in charges.iter_mut().filter_map(|(_, charge)| credits_of(charge).as_mut()) {
                let taken = excess.min(*billed);
                (*billed, excess) = (billed.minus(taken), excess.minus(taken));
            }
        }
        // Credits cover the forgotten calls if they exceed the models' own, or else if a checkpoint came after them.
        let paid = match by_model.0 {
            0 => paid_before,
            _ if owed > by_model => u64::MAX,
            _ => 0,
        };
        self.add_forgotten(&mut charges, paid);
        self.add_credits(&mut charges, owed.minus(by_model));
        if self.copied.calls > 0 && self.gained(breakdown).1 {
            self.leave_out_copies(&mut charges);
        }
        charges
    }

    /// Adds the answers, and the output, that the log shows and the totals lack. Credits cover `paid` of them.
    fn add_forgotten(&self, charges: &mut Charges, paid: u64) {
        let mut shortfall = BTreeMap::<&str, (i128, i128)>::new();
        for ((_, model), unreported) in &self.unreported {
            let (calls, output) = shortfall.entry(model).or_default();
            (*calls, *output) =
                (*calls + i128::from(unreported.calls), *output + i128::from(unreported.output_tokens));
        }
        for (_, Charge { model, tally, .. }) in charges.iter() {
            let (calls, output) = shortfall.entry(model).or_default();
            (*calls, *output) = (*calls - i128::from(tally.calls), *output - i128::from(tally.tokens.output));
        }
        // Answers and totals can name one model differently, so only the sum tells whether anything is missing.
        let mut calls_left = shortfall.values().map(|(calls, _)| calls).sum::<i128>().max(0);
        let mut output_left = shortfall.values().map(|(_, output)| output).sum::<i128>().max(0);
        let is_paid = calls_left.max(1) <= i128::from(paid);
        let mut forgotten = Vec::new();
        for (model, (calls, output)) in shortfall {
            let (calls, output) = (calls.clamp(0, calls_left), output.clamp(0, output_left));
            (calls_left, output_left) = (calls_left - calls, output_left - output);
            if calls > 0 || output > 0 {
                let (calls, output) = (calls as u64, output as u64);
                let tally = without_usage(calls, output, if is_paid { 0 } else { calls });
                forgotten.push((
                    self.default_payer(),
                    Charge::new(model, Tally { is_lower_bound: !is_paid, ..tally }),
                ));
            }
        }
        charges.extend(forgotten);
    }

    /// Whether the runtime began its totals afresh when it resumed the session.
    fn has_restarted(&self, breakdown: &Breakdown) -> bool {
        let has_fallen = |before| find(&breakdown.shares, before).is_none_or(|now| exceeds(before, now));
        if wholes(&self.base).any(has_fallen) {
            return true;
        }
        // Totals that have grown may still be a longer leg's own. The answers that were seen tell which.
        let (seen, total) = (self.seen(), calls_of(breakdown));
        let gained = total.saturating_sub(calls_of(&self.base));
        let starts = self.base.counted_since.zip(breakdown.counted_since);
        total.abs_diff(seen) < gained.abs_diff(seen)
            || ((seen == 0 || gained != seen) && starts.is_some_and(|(before, now)| before != now))
    }

    /// Adds credits that the runtime gave for the session as a whole, under the models that are known to have
    /// cost them.
    fn add_credits(&self, charges: &mut Charges, mut credits: Money) {
        let first = charges.first().map(|(_, charge)| charge.model.clone());
        let only_model = first.filter(|first| charges.iter().all(|(_, charge)| charge.model == *first));
        let mut parts = Vec::new();
        for (model, rise) in self.credits.by_model.iter().filter(|_| only_model.is_none()) {
            let of_model = charges.iter().filter(|(_, charge)| charge.model == *model);
            let booked = of_model.filter_map(|(_, charge)| charge.tally.billed()).fold(Money(0), Money::plus);
            let part = rise.minus(booked).min(credits);
            credits = credits.minus(part);
            parts.push((model.as_str(), part));
        }
        parts.push((only_model.as_deref().unwrap_or(UNKNOWN_MODEL), credits));
        for (model, part) in parts.into_iter().filter(|(_, part)| part.0 > 0) {
            let mut sum = Charge::new(model, Tally::default());
            *credits_of(&mut sum) = Some(part);
            charges.push((self.default_payer(), sum));
        }
        if self.credits.has_fallen || (self.credits.is_known() && self.unpaid() > 0) {
            let billed = charges.iter_mut().filter(|(_, charge)| charge.tally.billed().is_some());
            billed.for_each(|(_, charge)| charge.tally.is_lower_bound = true);
        }
    }

    fn default_payer(&self) -> Payer {
        if self.workers.iter().any(|&agent| agent != MAIN) { Payer::Unattributed } else { Payer::Agent(MAIN) }
    }
}

fn without_usage(calls: u64, output: u64, calls_without_price: u64) -> Tally {
    let tokens = Tokens { output, ..Tokens::default() };
    Tally { calls, calls_without_usage: calls, calls_without_price, tokens, ..Tally::default() }
}

fn credits_of(charge: &mut Charge) -> &mut Option<Money> {
    &mut charge.tally.money[PriceSource::Credits as usize]
}
