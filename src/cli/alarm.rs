//! `watch --max-cost`: a limit that can only be told of, since the run is another process's.

use super::context::{Context, note_line};
use super::{Outcome, Stop};
use crate::event::own::Warning;
use crate::event::text::usd;
use crate::render::cost;
use crate::state::snapshot::Snapshot;
use crate::state::sums::Spend;

const BELL: char = '\u{7}';

pub struct Alarm {
    /// USD.
    limit: Option<f64>,
    has_rung: bool,
    has_doubted: bool,
}

impl Alarm {
    pub fn new(limit: Option<f64>) -> Self {
        Self { limit, has_rung: false, has_doubted: false }
    }

    /// For another batch, which has the whole limit to itself.
    pub fn reset(&mut self) {
        *self = Self::new(self.limit);
    }

    /// Rings once when the limit is passed. On a terminal, the table goes on saying so.
    pub fn check(&mut self, snapshot: &mut Snapshot, context: &Context) -> Outcome {
        let Some(limit) = self.limit else { return Ok(()) };
        let spend = Spend::of(&snapshot.totals);
        if !spend.cost.is_some_and(|cost| cost > limit) {
            if !spend.is_known() && !std::mem::replace(&mut self.has_doubted, true) {
                context
                    .note("--max-cost: some calls have no price yet, so the limit may be passed unseen")?;
            }
            return Ok(());
        }
        let passed = format!("{} is above --max-cost {}", cost::marked(spend.cost, spend.source), usd(limit));
        let is_interactive = context.terminal().is_interactive;
        if !std::mem::replace(&mut self.has_rung, true) {
            let line = note_line(&format!("{passed}; watch can't stop the run"));
            context.outlet.send(if is_interactive { "stdout" } else { "stderr" }, format!("{BELL}{line}"))?;
        }
        snapshot
            .warnings
            .extend(is_interactive.then(|| Warning::new("max_cost_passed", format!("{passed}."))));
        Ok(())
    }

    /// How a watch that has come to its end exits.
    pub fn verdict(&self) -> Outcome {
        match self.limit.filter(|_| self.has_rung) {
            Some(limit) => Err(Stop::Check(format!("--max-cost: the run cost more than {}", usd(limit)))),
            None => Ok(()),
        }
    }
}
