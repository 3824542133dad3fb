//! Whether an agent is going round in circles.

use std::collections::VecDeque;

use observe_model::snapshot::Repeats;
use observe_model::usage::{Money, Tally};

/// How many finished tool calls are remembered, and so the longest cycle that is noticed.
const MEMORY: usize = 24;
/// Twice may be a check; three times is a loop.
const ROUNDS: u64 = 3;
/// A call that has failed in the same way this often, with nothing between, is a loop however quick it is.
const FAILURES: u64 = 5;

#[derive(Clone, Debug, Default)]
pub struct Loops {
    /// Each call's fingerprint, mixed with its outcome's.
    recent: VecDeque<u64>,
    /// The calls since the last one that was new.
    repeated: Streak,
    distinct: Vec<u64>,
    last_repeat: Option<(i64, String)>,
    /// Prompts that autopilot has given itself since the last progress.
    autopilot: Streak,
    progressed: bool,
    /// The latest call if it failed, and how often in a row it has failed like that.
    failing: Option<(u64, Streak)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Streak {
    count: u64,
    cost: Option<Money>,
}

impl Streak {
    fn repeats(self, count: u64) -> Option<Repeats> {
        (count >= ROUNDS).then(|| Repeats { count, cost: self.cost.map(Money::usd) })
    }
}

impl Loops {
    pub fn prompt(&mut self, automatic: bool) {
        if !automatic {
            *self = Self::default();
        } else if !std::mem::take(&mut self.progressed) {
            self.autopilot.count += 1;
        }
    }

    pub fn spend(&mut self, tally: &Tally) {
        let failing = self.failing.as_mut().map(|(_, streak)| streak);
        for streak in [&mut self.repeated, &mut self.autopilot]
            .into_iter()
            .chain(failing)
            .filter(|streak| streak.count > 0)
        {
            streak.cost = streak.cost.into_iter().chain(tally.cost()).reduce(Money::plus);
        }
    }

    /// `fingerprint` is `None` for a call that can't be compared, which counts as progress.
    pub fn tool_done(
        &mut self,
        fingerprint: Option<u64>,
        has_failed: bool,
        now: i64,
        label: impl FnOnce() -> String,
    ) {
        self.failing = fingerprint.filter(|_| has_failed).map(|print| {
            let streak = self
                .failing
                .filter(|(latest, _)| *latest == print)
                .map_or_else(Streak::default, |(_, streak)| streak);
            (print, Streak { count: streak.count + 1, ..streak })
        });
        if let Some(repeat) = fingerprint.filter(|print| self.recent.contains(print)) {
            self.repeated.count += 1;
            if !self.distinct.contains(&repeat) {
                self.distinct.push(repeat);
            }
            self.last_repeat = Some((now, label()));
        } else {
            (self.repeated, self.autopilot, self.progressed) = (Streak::default(), Streak::default(), true);
            self.distinct.clear();
        }
        if self.recent.len() == MEMORY {
            self.recent.pop_front();
        }
        self.recent.extend(fingerprint);
    }

    /// A cycle of calls whose latest round ended at or after `since`.
    pub fn tool_loop(&self, since: i64) -> Option<Repeats> {
        self.last_repeat.as_ref().filter(|(at, _)| *at >= since)?;
        let rounds = 1 + self.repeated.count.checked_div(self.distinct.len() as u64)?;
        self.repeated.repeats(rounds)
    }

    pub fn failing_loop(&self) -> Option<Repeats> {
        let (_, streak) = self.failing.filter(|(_, streak)| streak.count >= FAILURES)?;
        streak.repeats(streak.count)
    }

    /// The latest call that repeated an earlier one.
    pub fn repeated_call(&self) -> Option<&str> {
        self.last_repeat.as_ref().map(|(_, label)| label.as_str())
    }

    pub fn autopilot_loop(&self) -> Option<Repeats> {
        self.autopilot.repeats(self.autopilot.count)
    }
}
