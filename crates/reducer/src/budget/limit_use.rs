//! One limit, and how much of it is used.

use observe_config::budget::{BudgetAction, Limits};
use observe_model::budget::{BudgetLevel, BudgetRow, BudgetUnit};
use observe_model::metrics::CostSource;
use observe_model::usage::{Money, Tally};

/// Whose limit it is.
#[derive(Clone, Copy)]
pub enum Spender<'a> {
    Batch,
    Agent(&'a str),
    /// All sub-agents of this name.
    Subagents(&'a str),
}

/// One limit and the spend against it, in the unit's integers.
pub struct LimitUse<'a> {
    spender: Spender<'a>,
    limits: &'a Limits,
    unit: BudgetUnit,
    limit: u64,
    spent: u64,
    calls: u64,
    unmeasured_calls: u64,
    /// Whether `spent` leaves something out: the unmeasured calls, or usage that belongs to no known call.
    is_lower_bound: bool,
    cost_source: CostSource,
}

impl<'a> LimitUse<'a> {
    /// One for each unit in which there is a limit.
    pub fn all(
        spender: Spender<'a>,
        limits: &'a Limits,
        tally: &Tally,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let used = |unit, limit, spent, unmeasured_calls: u64| Self {
            spender,
            limits,
            unit,
            limit,
            spent,
            calls: tally.calls,
            unmeasured_calls,
            is_lower_bound: unmeasured_calls > 0 || tally.is_lower_bound,
            cost_source: CostSource::of(tally),
        };
        let cost = tally.cost().unwrap_or_default().0;
        let dollars = limits
            .usd
            .map(|usd| used(BudgetUnit::Usd, Money::from_usd(usd).0, cost, tally.calls_without_price));
        let tokens = (limits.tokens)
            .map(|limit| used(BudgetUnit::Tokens, limit, tally.tokens.total(), tally.calls_without_usage));
        dollars.into_iter().chain(tokens)
    }

    /// The levels that it is at, from the mildest. A limit that is reached is no longer near.
    pub fn levels(&self) -> impl Iterator<Item = BudgetLevel> + use<> {
        let warn_at = ((self.limit as f64 * self.limits.warn_at).round() as u64).max(1);
        let levels = [
            (BudgetLevel::Unknown, self.is_lower_bound),
            (BudgetLevel::Warning, (warn_at..self.limit).contains(&self.spent)),
            (BudgetLevel::Exceeded, self.is_reached()),
        ];
        levels.into_iter().filter_map(|(level, is_reached)| is_reached.then_some(level))
    }

    pub fn is_reached(&self) -> bool {
        self.spent >= self.limit
    }

    pub fn stops(&self) -> bool {
        self.limits.action == BudgetAction::Abort && self.is_reached()
    }

    pub fn row(&self, level: BudgetLevel) -> BudgetRow {
        let shown = |amount| if self.unit == BudgetUnit::Usd { Money(amount).usd() } else { amount as f64 };
        let is_known = !self.is_lower_bound || self.spent > 0 || self.unmeasured_calls < self.calls;
        let mark = match self.unit {
            _ if self.is_lower_bound => CostSource::Partial.mark(),
            BudgetUnit::Usd if self.spent > 0 => self.cost_source.mark(),
            _ => "",
        };
        BudgetRow {
            agent_name: match self.spender {
                Spender::Batch => None,
                Spender::Agent(name) | Spender::Subagents(name) => Some(name.into()),
            },
            is_subagent: matches!(self.spender, Spender::Subagents(_)),
            unit: self.unit,
            limit: shown(self.limit),
            spent: is_known.then(|| shown(self.spent)),
            mark,
            has_unmeasured_calls: self.unmeasured_calls > 0,
            level,
            action: self.limits.action,
        }
    }
}
