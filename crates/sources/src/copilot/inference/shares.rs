//! Arithmetic on shares, the parts of a shutdown's totals.

use observe_model::record::{Breakdown, Share};
use observe_model::usage::{Call, Charge, Counted, Money, Price, PriceSource, Tally, UNKNOWN_MODEL};

/// One call, as a share of the whole session.
pub fn share_of(call: &Call) -> Share {
    Share {
        owner: None,
        model: call.model.as_deref().unwrap_or(UNKNOWN_MODEL).into(),
        counted: Counted { calls: 1, tokens: call.tokens },
        billed: call.billed,
        estimate: call.price.filter(|_| call.billed.is_none()),
        duration_ms: call.duration_ms,
    }
}

pub fn share_of_charge(Charge { model, tally, .. }: &Charge) -> Share {
    Share {
        owner: None,
        model: model.clone(),
        counted: Counted { calls: tally.calls, tokens: tally.tokens },
        billed: tally.billed(),
        estimate: None,
        duration_ms: tally.duration_ms,
    }
}

/// Keeps one share for each model.
pub fn add_share(shares: &mut Vec<Share>, more: &Share) {
    let Some(sum) = shares.iter_mut().find(|share| share.model == more.model) else {
        return shares.push(more.clone());
    };
    let add = |a: Price, b: Price| Price { nano_credits: a.nano_credits.plus(b.nano_credits), ..a };
    sum.counted = sum.counted.zip(more.counted, u64::saturating_add);
    sum.billed = sum.billed.into_iter().chain(more.billed).reduce(Money::plus);
    sum.estimate = sum.estimate.into_iter().chain(more.estimate).reduce(add);
    sum.duration_ms = sum.duration_ms.saturating_add(more.duration_ms);
}

pub fn calls<'a>(shares: impl IntoIterator<Item = &'a Share>) -> u64 {
    shares.into_iter().map(|share| share.counted.calls).sum()
}

pub fn calls_of(breakdown: &Breakdown) -> u64 {
    calls(wholes(breakdown))
}

/// The shares of the whole session, without those of its agents.
pub fn wholes(breakdown: &Breakdown) -> impl Iterator<Item = &Share> {
    breakdown.shares.iter().filter(|share| share.owner.is_none())
}

pub fn find<'a>(shares: &'a [Share], like: &Share) -> Option<&'a Share> {
    shares.iter().find(|share| share.owner == like.owner && share.model == like.model)
}

pub fn exceeds(a: &Share, b: &Share) -> bool {
    let (a, b) = (a.counted, b.counted);
    a.calls > b.calls || a.tokens.input > b.tokens.input || a.tokens.output > b.tokens.output
}

pub fn less(share: &Share, other: &Share) -> Share {
    let minus = |sum: Money, other: Option<Money>| sum.minus(other.unwrap_or_default());
    let estimated = other.estimate.map(|price| price.nano_credits);
    Share {
        counted: share.counted.zip(other.counted, u64::saturating_sub),
        billed: share.billed.map(|sum| minus(sum, other.billed)),
        estimate: (share.estimate)
            .map(|price| Price { nano_credits: minus(price.nano_credits, estimated), ..price }),
        duration_ms: share.duration_ms.saturating_sub(other.duration_ms),
        ..share.clone()
    }
}

/// In a session that `is_billed`, the credits cover every call, whether or not they are split.
pub fn tally(share: &Share, is_billed: bool) -> Tally {
    let calls = share.counted.calls;
    let billed = share.billed.filter(|sum| is_billed || sum.0 > 0);
    let price = (billed.map(|nano_credits| Price { nano_credits, source: PriceSource::Credits }))
        .or(share.estimate.filter(|_| !is_billed));

    Tally {
        calls,
        // The runtime counts 0 tokens for a provider that reports none.
        calls_without_usage: if share.counted.tokens.total() == 0 { calls } else { 0 },
        calls_without_price: if is_billed || price.is_some() { 0 } else { calls },
        tokens: share.counted.tokens,
        duration_ms: share.duration_ms,
        money: Tally::money_of(price),
        ..Tally::default()
    }
}
