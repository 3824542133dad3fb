//! Spend against the limits: which thresholds have been passed, and who must stop.

use std::collections::BTreeMap;

use observe_config::budget::{Budget, BudgetAction, Limits};
use observe_model::budget::{BudgetEvent, BudgetLevel, BudgetRow, BudgetUnit};
use observe_model::metrics::CostSource;
use observe_model::output::Output;
use observe_model::own::Warning;
use observe_model::record::Record;
use observe_model::snapshot::{AgentRow, Status};
use observe_model::usage::{Money, Tally};

use crate::State;
use crate::clock::Moment;

/// One limit and the spend against it, in the unit's integers.
struct LimitUse<'a> {
    agent: Option<&'a str>,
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
    /// One for each limit of `agent`, or of the batch if `agent` is `None`.
    fn all(
        budget: &'a Budget,
        agent: Option<&'a str>,
        tally: &Tally,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let limits = budget.of(agent);
        let used = |unit, limit, spent, unmeasured_calls: u64| Self {
            agent,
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
    fn levels(&self) -> impl Iterator<Item = BudgetLevel> + use<> {
        let warn_at = ((self.limit as f64 * self.limits.warn_at).round() as u64).max(1);
        let levels = [
            (BudgetLevel::Unknown, self.is_lower_bound),
            (BudgetLevel::Warning, (warn_at..self.limit).contains(&self.spent)),
            (BudgetLevel::Exceeded, self.spent >= self.limit),
        ];
        levels.into_iter().filter_map(|(level, is_reached)| is_reached.then_some(level))
    }

    fn stops(&self) -> bool {
        self.limits.action == BudgetAction::Abort && self.spent >= self.limit
    }

    fn row(&self, level: BudgetLevel) -> BudgetRow {
        let shown = |amount| if self.unit == BudgetUnit::Usd { Money(amount).usd() } else { amount as f64 };
        let is_known = !self.is_lower_bound || self.spent > 0 || self.unmeasured_calls < self.calls;
        let mark = match self.unit {
            _ if self.is_lower_bound => CostSource::Partial.mark(),
            BudgetUnit::Usd if self.spent > 0 => self.cost_source.mark(),
            _ => "",
        };
        BudgetRow {
            agent_name: self.agent.map(Into::into),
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

/// The levels that listeners have heard of, by agent, unit and limit. The limit is part of the key because a batch
/// can be reopened with another.
#[derive(Default)]
pub struct ReportedLevels(BTreeMap<(Option<String>, BudgetUnit, u64), Vec<BudgetLevel>>);

impl State {
    fn budget(&self) -> Option<&Budget> {
        self.header.as_ref()?.budget.as_ref()
    }

    /// The limits that bind an agent: its own, then the batch's.
    fn limit_uses<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = LimitUse<'a>> {
        self.budget().into_iter().flat_map(move |budget| {
            let spent = self.spent.get(agent).copied().unwrap_or_default();
            LimitUse::all(budget, Some(agent), &spent).chain(LimitUse::all(
                budget,
                None,
                &self.ledger.total(),
            ))
        })
    }

    fn must_stop(&self, agent: &str) -> bool {
        self.limit_uses(agent).any(|used| used.stops())
    }

    /// Reports each level that is newly reached, and asks for stops. The session at `index` has just spent
    /// something, or is about to.
    #[inline]
    pub(super) fn check_budget(&mut self, index: usize, at: &mut Moment) {
        if self.budget().is_none() {
            return;
        }
        let mut reported_levels = std::mem::take(&mut self.reported_levels);
        let mut events = Vec::new();
        for used in self.limit_uses(&self.sessions[index].who().agent) {
            for level in used.levels() {
                let levels =
                    reported_levels.0.entry((used.agent.map(Into::into), used.unit, used.limit)).or_default();
                if !levels.contains(&level) {
                    levels.push(level);
                    events.push(used.row(level));
                }
            }
        }
        self.reported_levels = reported_levels;

        // A limit that has just been reached may bind other sessions too. The stops come before the
        // budget events, so that a slow listener can't delay them.
        let others = self.busy.iter().filter(|&&other| !events.is_empty() && other != index);
        for session in others.chain([&index]).map(|&index| &self.sessions[index]) {
            if session.phase.is_open() && self.must_stop(&session.who().agent) {
                at.out.push(Output::Stop(session.who().clone()));
            }
        }
        for budget in events {
            let message = budget.sentence();
            if budget.level == BudgetLevel::Unknown {
                let warning = Warning::new("budget_unmeasured", &message);
                self.warnings.keep(warning.clone());
                at.out.push(Output::Warning(warning));
            }
            at.out.push(Output::Budget(Box::new(BudgetEvent { ts: at.ts(), budget, message })));
        }
    }

    /// The agents that have spent something.
    pub fn spenders(&self) -> impl Iterator<Item = &str> {
        self.spent.keys().map(String::as_str)
    }

    /// Counts what was spent as `former` against the budget of the record's agent.
    pub(super) fn rename_spender(&mut self, former: &str, record: &Record, at: &mut Moment) {
        if let Some(spent) = self.spent.remove(former) {
            self.spent.entry(record.agent.into()).or_default().add(&spent);
            let index = self.session(record.agent, record.session);
            self.check_budget(index, at);
        }
    }

    /// The batch's limits, then each agent's.
    pub(super) fn budget_rows(&self) -> Vec<BudgetRow> {
        let Some(budget) = self.budget() else { return Vec::new() };
        let spent: BTreeMap<_, _> = self.spent.iter().collect();
        let of_agents =
            spent.into_iter().flat_map(|(agent, tally)| LimitUse::all(budget, Some(agent), tally));
        let limit_uses = LimitUse::all(budget, None, &self.ledger.total()).chain(of_agents);
        limit_uses.map(|used| used.row(used.levels().last().unwrap_or(BudgetLevel::Ok))).collect()
    }

    /// Says why an agent that a limit stops is aborted.
    pub(super) fn explain_aborts(&self, rows: &mut [AgentRow]) {
        for row in rows.iter_mut().filter(|row| row.depth == 0 && row.status == Status::Aborted) {
            if self.must_stop(&row.agent_name) {
                row.activity = Some("over budget".into());
            }
        }
    }
}
