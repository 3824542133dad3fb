//! `watch --max-cost`: a limit that can only be announced, since another process runs the agents.

use observe_model::own::Warning;
use observe_model::snapshot::Snapshot;
use observe_model::spend::Spend;
use observe_model::text::usd;
use observe_render::cost;

use crate::cli::context::{Context, note_line};
use crate::cli::{Outcome, Stop};

pub const BELL: &str = "\u{7}";

pub struct Alarm {
    /// USD.
    limit: Option<f64>,
    is_quiet: bool,
    has_rung: bool,
    has_noted_unknown_cost: bool,
}

impl Alarm {
    pub fn new(limit: Option<f64>, is_quiet: bool) -> Self {
        Self { limit, is_quiet, has_rung: false, has_noted_unknown_cost: false }
    }

    /// Starts again for the next batch, since the limit applies to each batch by itself.
    pub fn reset(&mut self) {
        *self = Self::new(self.limit, self.is_quiet);
    }

    /// For the terminal's title.
    pub fn phrase(&self) -> Option<&'static str> {
        self.has_rung.then_some("The cost is above --max-cost")
    }

    /// Rings once when the limit is passed. On a terminal, the table goes on saying so.
    pub fn check(&mut self, snapshot: &mut Snapshot, context: &Context) -> Outcome {
        let Some(limit) = self.limit else { return Ok(()) };
        let spend = Spend::of(&snapshot.totals);
        if !spend.usd().is_some_and(|cost| cost > limit) {
            if !spend.is_known() && !std::mem::replace(&mut self.has_noted_unknown_cost, true) {
                context
                    .note("--max-cost: some calls have no price yet, so the limit may be passed unseen")?;
            }
            return Ok(());
        }
        let passed =
            format!("{} is above --max-cost {}", cost::marked(spend.usd(), spend.source), usd(limit));
        let is_interactive = context.terminal().is_interactive;
        if !std::mem::replace(&mut self.has_rung, true) {
            let line = note_line(&format!("{passed}; watch can't stop the run"));
            let bell = if self.is_quiet { "" } else { BELL };
            if is_interactive {
                context.outlet.send("bell", bell)?;
                context.outlet.send("stdout", line)?;
            } else {
                context.outlet.send("stderr", format!("{bell}{line}"))?;
            }
        }
        snapshot
            .warnings
            .extend(is_interactive.then(|| Warning::new("max_cost_passed", format!("{passed}."))));
        Ok(())
    }

    /// The exit status of a watch that has ended: a failed check if the limit was passed.
    pub fn verdict(&self) -> Outcome {
        match self.limit.filter(|_| self.has_rung) {
            Some(limit) => Err(Stop::Check(format!("--max-cost: the run cost more than {}", usd(limit)))),
            None => Ok(()),
        }
    }
}
