//! Two periods or two runs side by side, by member.

use std::collections::BTreeMap;

use observe_config::period::Period;
use observe_model::metrics::CostSource;
use observe_model::report::{AgentChange, Change, Comparison, Effort};
use observe_model::usage::{Money, Tally};

use super::{Accounts, Names};
use crate::audit::{Entry, EntryKind};

#[derive(Clone, Copy, Default)]
struct Sum {
    tally: Tally,
    tasks: u64,
    failures: u64,
}

impl Sum {
    fn add(&mut self, entry: &Entry, begins_task: bool) {
        self.tally.add(&entry.tally);
        self.tasks += u64::from(begins_task);
        self.failures += u64::from(entry.kind == EntryKind::Failure);
    }

    fn effort(self) -> Effort {
        let estimated_cost = self.tally.cost().map(Money::usd);
        Effort {
            estimated_cost,
            cost_source: CostSource::of(&self.tally),
            api_calls: self.tally.calls,
            tasks: self.tasks,
            cost_per_task: estimated_cost.filter(|_| self.tasks > 0).map(|cost| cost / self.tasks as f64),
            failures: self.failures,
        }
    }
}

/// Each side is its name, and what to take of which accounts. The earlier comes first.
pub fn compare(sides: [(String, &Accounts, Period); 2]) -> Comparison {
    let (mut total, mut names) = ([Sum::default(); 2], Names::default());
    let mut members: BTreeMap<String, [Sum; 2]> = BTreeMap::new();
    for (side, (_, accounts, period)) in sides.iter().enumerate() {
        total[side].tally.is_lower_bound = accounts.is_incomplete;
        for entry in accounts.entries(*period) {
            let begins_task = entry.kind == EntryKind::TaskStart;
            // The members' tasks are parts of the team's.
            total[side].add(entry, begins_task && entry.who.subagent.is_none());
            let sum = &mut members.entry(names.of(entry).into()).or_default()[side];
            sum.add(entry, begins_task);
            sum.tally.is_lower_bound |= entry.is_understated;
        }
    }
    let change = |[before, after]: [Sum; 2]| Change { before: before.effort(), after: after.effort() };
    let mut agents: Vec<_> =
        members.into_iter().map(|(agent, sums)| AgentChange { agent, change: change(sums) }).collect();
    let size = |row: &AgentChange| row.change.difference().map_or(-1.0, f64::abs);
    agents.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let [(before, ..), (after, ..)] = sides;
    Comparison { before, after, total: change(total), agents }
}
