//! Checks our count of a session against the runtime's own.
//!
//! A session runs in legs, each from a start or resume to a shutdown. The runtime's totals are cumulative,
//! so what it counted in a leg is the shutdown's totals less those at the leg's start.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::event::usage::{Charge, Counted, Totals};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Validation {
    pub status: ValidationStatus,
    /// Why it is `incomplete` or `unavailable`.
    pub reason: Option<String>,
    /// The figures that are more than 1% apart.
    pub differences: Vec<Difference>,
}

/// In order of weight: a session gets the gravest status of its legs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum ValidationStatus {
    #[default]
    Unavailable,
    Match,
    Incomplete,
    Mismatch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Difference {
    pub model: String,
    pub field: String,
    /// What we counted.
    pub observed: u64,
    /// What the runtime counted.
    pub reported: u64,
}

const NO_SHUTDOWN: &str = "the session reported no totals at a shutdown";
const CUT_SHORT: &str = "a leg of the session ended without a shutdown";
const WITHHELD: &str = "the provider reported no usage for some calls";
const ONLY_TOTALS: &str = "the log holds no usage per call to compare with the totals";
const UNKNOWN_PAST: &str = "the totals from before the session was resumed or attached are unknown";
const REWOUND: &str = "the session was rewound";

#[derive(Clone, Debug, Default)]
pub struct Validator {
    /// The runtime's totals when this leg began.
    base: Totals,
    /// Why `base` may be wrong, in which case a difference proves nothing.
    doubt: Option<&'static str>,
    leg: Totals,
    has_past: bool,
    /// Whether a leg has begun and not shut down, though it may have made no call.
    is_in_leg: bool,
    /// Why the session can't be checked in full, whatever its legs show.
    gap: Option<&'static str>,
    verdict: Validation,
}

impl Validator {
    /// For a session that carries on under another agent's name.
    pub fn successor(&self) -> Self {
        let doubt = self.doubt.or((!self.leg.is_empty()).then_some(CUT_SHORT));
        Self { base: self.base.clone(), doubt, has_past: self.has_past, ..Self::default() }
    }

    /// For a session that comes back from under another agent's name, with the successor of that one's.
    pub fn catch_up(&mut self, successor: Self) {
        (self.base, self.doubt, self.has_past) = (successor.base, successor.doubt, successor.has_past);
    }

    pub fn start(&mut self, resumed: bool) {
        if std::mem::replace(&mut self.is_in_leg, true) && resumed {
            self.gap = self.gap.or(Some(CUT_SHORT));
        }
        if !self.leg.is_empty() {
            self.leg.clear();
            self.gap = self.gap.or(Some(CUT_SHORT));
            self.doubt = Some(CUT_SHORT);
        }
        if !resumed {
            (self.base, self.doubt) = (Totals::new(), None);
        } else if !self.has_past {
            self.doubt = Some(UNKNOWN_PAST);
        }
        self.has_past = true;
    }

    /// The runtime's totals as of now, which include what this leg has counted so far.
    pub fn baseline(&mut self, totals: Option<&Totals>, is_guess: bool) {
        self.has_past = true;
        self.doubt = (totals.is_none() || is_guess).then_some(UNKNOWN_PAST);
        if let Some(totals) = totals {
            self.base = combine(totals, &self.leg, u64::saturating_sub);
        }
    }

    /// What the runtime's totals should be by now, and whether that is only a guess.
    pub fn expected(&self) -> (Totals, bool) {
        (combine(&self.base, &self.leg, u64::saturating_add), self.doubt.is_some())
    }

    pub fn count(&mut self, charge: &Charge) {
        if charge.compaction {
            return;
        }
        let counted = Counted { calls: charge.tally.calls, tokens: charge.tally.tokens };
        match self.leg.get_mut(&charge.model) {
            Some(sum) => *sum = sum.zip(counted, u64::saturating_add),
            None => drop(self.leg.insert(charge.model.clone(), counted)),
        }
        if charge.tally.calls_without_usage > 0 {
            self.gap = self.gap.or(Some(WITHHELD));
            self.doubt = self.doubt.or(Some(WITHHELD));
        }
    }

    /// Ends a leg whose usage, if it `had_any`, could only be taken from the runtime's totals.
    pub fn adopt(&mut self, totals: Option<&Totals>, had_any: bool) {
        self.leg.clear();
        self.is_in_leg = false;
        if had_any {
            self.gap = Some(ONLY_TOTALS);
        }
        if let Some(totals) = totals {
            (self.base, self.doubt, self.has_past) = (totals.clone(), None, true);
        }
    }

    pub fn rewind(&mut self) {
        self.doubt = Some(REWOUND);
    }

    pub fn shutdown(&mut self, totals: &Totals) {
        let leg = std::mem::take(&mut self.leg);
        let mut differences = compare(&leg, &combine(totals, &self.base, u64::saturating_sub));
        // Some runtimes start their totals afresh on a resume.
        if compare(&leg, totals).is_empty() {
            differences.clear();
        }
        let (status, reason) = match self.doubt.take() {
            _ if differences.is_empty() => (ValidationStatus::Match, None),
            Some(doubt) => (ValidationStatus::Incomplete, Some(doubt.into())),
            None => (ValidationStatus::Mismatch, None),
        };
        if status > self.verdict.status {
            self.verdict = Validation { status, reason, differences };
        }
        (self.base, self.has_past, self.is_in_leg) = (totals.clone(), true, false);
    }

    pub fn validation(&self) -> Validation {
        let because = |status, reason: &str| Validation {
            status,
            reason: Some(reason.into()),
            differences: Vec::new(),
        };
        let is_unfinished = self.is_in_leg || !self.leg.is_empty();
        match (self.verdict.status, self.gap.or(is_unfinished.then_some(CUT_SHORT))) {
            (ValidationStatus::Unavailable, Some(ONLY_TOTALS)) => {
                because(ValidationStatus::Unavailable, ONLY_TOTALS)
            }
            (ValidationStatus::Unavailable, _) => because(ValidationStatus::Unavailable, NO_SHUTDOWN),
            (ValidationStatus::Match, Some(gap)) => because(ValidationStatus::Incomplete, gap),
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

fn compare(observed: &Totals, reported: &Totals) -> Vec<Difference> {
    const FIELDS: [&str; 5] =
        ["apiCalls", "inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
    let figures = |Counted { calls, tokens }| {
        [calls, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
    };
    let mut differences = Vec::new();
    for (model, ours, theirs) in pairs(observed, reported) {
        for (field, (observed, reported)) in
            FIELDS.into_iter().zip(figures(ours).into_iter().zip(figures(theirs)))
        {
            if observed.abs_diff(reported) > reported / 100 {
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
