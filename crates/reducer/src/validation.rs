//! Checks our count of a session against the runtime's own.
//!
//! A session runs in legs, each from a start or resume to a shutdown. The runtime's totals are cumulative,
//! so what it counted in a leg is the shutdown's totals less those at the leg's start.

use std::collections::BTreeSet;

use observe_model::own::Baseline;
use observe_model::settlement::{Coverage, Settlement};
use observe_model::usage::{Charge, Counted, Money, PriceSource, Tally, Totals};
use observe_model::validation::{CREDITS_FIELD, Difference, Validation, ValidationStatus};

const NO_SHUTDOWN: &str = "the session reported no totals at a shutdown";
const CUT_SHORT: &str = "a leg of the session ended without a shutdown";
const WITHHELD: &str = "the provider reported no usage for some calls";
const ONLY_TOTALS: &str = "the log holds no usage per call to compare with the totals";
const UNKNOWN_PAST: &str = "the totals from before the session was resumed or attached are unknown";
const BILLED_MORE: &str = "the runtime has billed more than the calls account for";
const TOTALS_LACK: &str = "the runtime's totals lack some of the session's calls";
const REWOUND: &str = "the session was rewound";

#[derive(Clone, Debug, Default)]
pub struct Validator {
    /// The runtime's totals when this leg began.
    base: Totals,
    /// The credits that go with `base`. It is `None` if they are unknown or if `base` is empty.
    base_credits: Option<Money>,
    /// Why `base` may be wrong, in which case a difference proves nothing.
    doubt: Option<&'static str>,
    /// The calls that we have counted in this leg.
    leg: Totals,
    /// The same calls in one sum.
    leg_sum: Tally,
    /// What the leg has paid for beside its conversation. The runtime counts some of that, and versions differ.
    aside: Totals,
    aside_credits: Money,
    /// The largest total of credits that the runtime has given in this leg, and that our count must reach.
    floor: Option<Money>,
    /// Whether the runtime has billed more than the calls that we saw add up to.
    pub is_short_of_bill: bool,
    /// Whether we know how the session stood before this leg.
    has_past: bool,
    /// Whether a leg has begun and not shut down, though it may have made no call.
    is_in_leg: bool,
    /// Why the session can't be checked in full, whatever its legs show.
    caveat: Option<&'static str>,
    verdict: Validation,
}

impl Validator {
    /// For a session that carries on under another agent's name.
    pub fn successor(&self) -> Self {
        let doubt = self.doubt.or((!self.leg.is_empty()).then_some(CUT_SHORT));
        Self {
            base: self.base.clone(),
            base_credits: self.base_credits,
            doubt,
            has_past: self.has_past,
            ..Self::default()
        }
    }

    /// For a session that returns to this agent after a leg under another name. `successor` comes from that leg.
    pub fn continue_from(&mut self, successor: Self) {
        (self.base, self.doubt, self.has_past) = (successor.base, successor.doubt, successor.has_past);
        self.base_credits = successor.base_credits;
    }

    /// For a fork, whose totals go on from where those of its copied events stand.
    pub fn inherit(&mut self, expected: &Baseline) {
        self.baseline(expected);
        self.is_in_leg = false;
    }

    fn take_leg(&mut self) -> Totals {
        (self.leg_sum, self.aside, self.aside_credits, self.floor) = Default::default();
        std::mem::take(&mut self.leg)
    }

    fn base_credits(&self) -> Option<Money> {
        self.base_credits.or(self.base.is_empty().then_some(Money(0)))
    }

    pub fn start(&mut self, resumed: bool) {
        if std::mem::replace(&mut self.is_in_leg, true) && resumed {
            self.caveat = self.caveat.or(Some(CUT_SHORT));
        }
        if !self.leg.is_empty() {
            self.take_leg();
            self.caveat = self.caveat.or(Some(CUT_SHORT));
            self.doubt = Some(CUT_SHORT);
        }
        if !resumed {
            (self.base, self.base_credits, self.doubt) = (Totals::default(), None, None);
        } else if !self.has_past {
            self.doubt = Some(UNKNOWN_PAST);
        }
        self.has_past = true;
    }

    /// The runtime's totals as of now, which include what this leg has counted so far.
    pub fn baseline(&mut self, Baseline { totals, credits, is_guess, .. }: &Baseline) {
        self.has_past = true;
        self.doubt = (totals.is_none() || *is_guess).then_some(UNKNOWN_PAST);
        if let Some(totals) = totals {
            self.base = combine(totals, &self.leg, u64::saturating_sub);
            self.base_credits =
                credits.map(|credits| credits.minus(self.leg_sum.billed().unwrap_or_default()));
        }
    }

    /// What the runtime's totals should be by now.
    pub fn expected(&self) -> Baseline {
        let credits = self.base_credits().filter(|_| self.aside_credits.0 == 0);
        Baseline {
            totals: Some(combine(&self.base, &self.leg, u64::saturating_add)),
            credits: credits.map(|base| base.plus(self.leg_sum.billed().unwrap_or_default())),
            is_guess: self.doubt.is_some(),
            ..Baseline::default()
        }
    }

    pub fn count(&mut self, charge: &Charge) {
        let counted = Counted { calls: charge.tally.calls, tokens: charge.tally.tokens };
        if charge.compaction || charge.aside {
            self.aside_credits = self.aside_credits.plus(charge.tally.billed().unwrap_or_default());
            if charge.aside {
                let sum = self.aside.entry(&charge.model);
                *sum = sum.zip(counted, u64::saturating_add);
            }
            return;
        }
        self.leg_sum.add(&charge.tally);
        let sum = self.leg.entry(&charge.model);
        *sum = sum.zip(counted, u64::saturating_add);
        if charge.tally.calls_without_usage > 0 {
            self.caveat = self.caveat.or(Some(WITHHELD));
            self.doubt = self.doubt.or(Some(WITHHELD));
        }
    }

    /// Ends a leg whose usage, if it `had_any`, could only be taken from the runtime's totals.
    pub fn end_leg_from_totals(&mut self, totals: Option<&Totals>, credits: Option<Money>, had_any: bool) {
        self.take_leg();
        self.is_in_leg = false;
        if had_any {
            self.caveat = Some(ONLY_TOTALS);
        }
        if let Some(totals) = totals {
            (self.base, self.doubt, self.has_past) = (totals.clone(), None, true);
            self.base_credits = credits;
        }
    }

    pub fn rewind(&mut self) {
        self.doubt = Some(REWOUND);
    }

    pub fn checkpoint(&mut self, total: Money) {
        self.floor = self.floor.max(Some(total));
    }

    /// Takes a shutdown's credits. If each call was billed by itself, they only check our sum. Otherwise they are the
    /// only bill that there is, and our cost is raised to meet them.
    pub fn note_bill(&mut self, total: Money) {
        if !self.is_all_billed() {
            self.checkpoint(total);
        }
    }

    fn is_all_billed(&self) -> bool {
        !self.leg_sum.lacks_cost() && self.leg_sum.cost() == self.leg_sum.billed()
    }

    /// What the runtime's credits hold beyond the leg's calls. It is asked at the end of the leg, since a total can
    /// come before the usage of a call that is in it.
    pub fn take_unbooked_credits(&mut self) -> Option<Tally> {
        let is_base_known = self.has_past && self.doubt.is_none_or(|doubt| doubt == WITHHELD);
        let reported = self.floor.take().filter(|_| is_base_known)?.minus(self.base_credits()?);
        let observed = self.leg_sum.cost().unwrap_or_default().plus(self.aside_credits);
        if reported < observed || !is_off(observed.0, reported.0) {
            return None;
        }
        self.caveat = self.caveat.or(Some(BILLED_MORE));
        let mut tally = Tally { is_lower_bound: self.is_all_billed(), ..Tally::default() };
        tally.money[PriceSource::Credits as usize] = Some(reported.minus(observed));
        Some(tally)
    }

    /// Ends a leg that the source has compared with the totals itself.
    pub fn settle(&mut self, settlement: &Settlement) {
        self.take_leg();
        (self.is_in_leg, self.has_past) = (false, true);
        let is_wide = |found: &&Difference| is_off(found.observed, found.reported);
        let differences: Vec<_> = settlement.differences.iter().filter(is_wide).cloned().collect();
        let status =
            if differences.is_empty() { ValidationStatus::Match } else { ValidationStatus::Mismatch };
        if status > self.verdict.status {
            self.verdict = Validation { status, reason: None, differences };
        }
        self.caveat = self.caveat.or((settlement.coverage == Coverage::Lacking).then_some(TOTALS_LACK));
    }

    /// Calls were paid for that the log and its totals no longer hold.
    pub fn note_erased_calls(&mut self) {
        self.caveat = self.caveat.or(Some(REWOUND));
    }

    /// Checks the leg. Returns whether the runtime began its totals afresh with it, as some do on a resume.
    pub fn shutdown(&mut self, totals: &Totals, credits: Option<Money>) -> bool {
        let mut differences = self.compare(&combine(totals, &self.base, u64::saturating_sub));
        let has_restarted = !differences.is_empty() && self.compare(totals).is_empty();
        if has_restarted {
            (differences, self.base_credits) = (Vec::new(), Some(Money(0)));
        }
        let of_credits = credits.and_then(|credits| self.compare_credits(credits));
        self.is_short_of_bill |= self.doubt.is_none()
            && of_credits.as_ref().is_some_and(|credits| credits.observed < credits.reported);
        differences.extend(of_credits);
        self.take_leg();
        let (status, reason) = match self.doubt.take() {
            _ if differences.is_empty() => (ValidationStatus::Match, None),
            Some(doubt) => (ValidationStatus::Incomplete, Some(doubt.into())),
            None => (ValidationStatus::Mismatch, None),
        };
        if status > self.verdict.status {
            self.verdict = Validation { status, reason, differences };
        }
        (self.base, self.has_past, self.is_in_leg) = (totals.clone(), true, false);
        self.base_credits = credits;
        has_restarted
    }

    fn compare(&self, reported: &Totals) -> Vec<Difference> {
        let with_aside = compare(&combine(&self.leg, &self.aside, u64::saturating_add), reported);
        let mut differences = compare(&self.leg, reported);
        differences.retain(|found| with_aside.iter().any(|other| other.model == found.model));
        differences
    }

    /// An estimate is no count of credits, so only a leg whose every call was billed is compared.
    fn compare_credits(&self, total: Money) -> Option<Difference> {
        let observed = self.leg_sum.billed().unwrap_or_default();
        if !self.is_all_billed() {
            return None;
        }
        let reported = total.minus(self.base_credits()?);
        let nearest = reported.clamp(observed, observed.plus(self.aside_credits));
        is_off(nearest.0, reported.0).then(|| Difference {
            model: "all models".into(),
            field: CREDITS_FIELD.into(),
            observed: nearest.0,
            reported: reported.0,
        })
    }

    pub fn validation(&self) -> Validation {
        let because = |status, reason: &str| Validation {
            status,
            reason: Some(reason.into()),
            differences: Vec::new(),
        };
        let is_unfinished = self.is_in_leg || !self.leg.is_empty();
        match (self.verdict.status, self.caveat.or(is_unfinished.then_some(CUT_SHORT))) {
            (ValidationStatus::Unavailable, Some(ONLY_TOTALS)) => {
                because(ValidationStatus::Unavailable, ONLY_TOTALS)
            }
            (ValidationStatus::Unavailable, _) => because(ValidationStatus::Unavailable, NO_SHUTDOWN),
            (ValidationStatus::Match, Some(caveat)) => because(ValidationStatus::Incomplete, caveat),
            _ => self.verdict.clone(),
        }
    }
}

fn pairs<'a>(a: &'a Totals, b: &'a Totals) -> impl Iterator<Item = (&'a String, Counted, Counted)> {
    let models: BTreeSet<_> = a.keys().chain(b.keys()).collect();
    let of = |totals: &Totals, model| totals.get(model).copied().unwrap_or_default();
    models.into_iter().map(move |model| (model, of(a, model), of(b, model)))
}

fn combine(a: &Totals, b: &Totals, operation: fn(u64, u64) -> u64) -> Totals {
    pairs(a, b).map(|(model, a, b)| (model.clone(), a.zip(b, operation))).collect()
}

fn is_off(observed: u64, reported: u64) -> bool {
    observed.abs_diff(reported) > reported / 100
}

fn compare(observed: &Totals, reported: &Totals) -> Vec<Difference> {
    const FIELDS: [&str; 5] =
        ["apiCalls", "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
    let figures = |Counted { calls, tokens }| {
        [calls, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
    };
    let mut differences = Vec::new();
    for (model, ours, mut theirs) in pairs(observed, reported) {
        // Where a provider counts reasoning beside the output, so does the runtime.
        let beside = ours.tokens.output.checked_sub(theirs.tokens.output);
        if ours.tokens.input == theirs.tokens.input
            && beside.is_some_and(|beside| beside <= ours.tokens.reasoning)
        {
            theirs.tokens.output = ours.tokens.output;
        }
        for (field, (observed, reported)) in
            FIELDS.into_iter().zip(figures(ours).into_iter().zip(figures(theirs)))
        {
            if is_off(observed, reported) {
                differences.push(Difference {
                    model: model.clone(),
                    field: field.into(),
                    observed,
                    reported,
                });
            }
        }
    }
    differences
}
