//! Notices when an agent starts to need a person, fails, loops or passes a budget, and says so in a terminal.

use observe_model::alert::{Alert, AlertCause};
use observe_model::snapshot::Snapshot;
use observe_model::text::plain;
use observe_reducer::State;

use crate::cli::Outcome;
use crate::cli::context::Context;

/// A rule or a hook answers many requests within moments, and those need no person.
const PERSON_AFTER_MS: i64 = 700;
const PROGRAM: &str = "squad-observe";
const MAX_TITLE: usize = 100;

/// The alerts of one log.
pub struct Alerts {
    /// When the watch began. What went wrong before that is no news.
    since: i64,
    /// Whether the log was there then.
    was_there: bool,
    /// Each with whether it has been told. `None` before the first look.
    known: Option<Vec<(Alert, bool)>>,
}

impl Alerts {
    pub fn new(since: i64, was_there: bool) -> Self {
        Self { since, was_there, known: None }
    }

    /// The alerts that are new in the snapshot of `state`.
    pub fn look(&mut self, snapshot: &Snapshot, state: &State, now: i64) -> Vec<Alert> {
        let is_first_look = self.known.is_none();
        let (mut before, mut news) = (self.known.take().unwrap_or_default(), Vec::new());
        let follow = |alert: Alert| {
            let earlier =
                before.iter().position(|(known, _)| known.is(&alert)).map(|index| before.swap_remove(index));
            let new = || (alert.ts, is_first_look && self.is_old(&alert, state));
            let (ts, was_told) = earlier.map_or_else(new, |(known, was_told)| (known.ts, was_told));
            let (is_due, alert) =
                (!alert.needs_a_person() || now - ts >= PERSON_AFTER_MS, Alert { ts, ..alert });
            news.extend((is_due && !was_told).then(|| alert.clone()));
            (alert, was_told || is_due)
        };
        self.known = Some(Alert::all(snapshot, now).into_iter().map(follow).collect());
        news
    }

    /// Whether the trouble is from before the watch, and needs nobody now.
    fn is_old(&self, alert: &Alert, state: &State) -> bool {
        let failed_at = || {
            state.failed_at(
                alert.session_id.as_ref()?,
                alert.agent_name.as_ref()?,
                alert.subagent_id.as_deref(),
            )
        };
        match alert.cause {
            AlertCause::Permission | AlertCause::UserInput => false,
            AlertCause::Loop => !alert.is_standing && alert.ts < self.since,
            AlertCause::Failed => failed_at().is_none_or(|ts| ts < self.since),
            AlertCause::Budget | AlertCause::Crashed => self.was_there,
        }
    }

    pub fn has_any(&self) -> bool {
        self.told().next().is_some()
    }

    /// Those that still hold, and a loop that has ended during the watch.
    fn told(&self) -> impl Iterator<Item = &Alert> {
        let told = self.known.iter().flatten().filter(|(_, was_told)| *was_told).map(|(alert, _)| alert);
        told.filter(|alert| alert.is_standing || alert.ts >= self.since)
    }
}

/// The terminal's title, which is left alone until there is something to say.
#[derive(Default)]
pub struct Title(Option<String>);

impl Title {
    /// `also` is what else the user should know.
    pub fn show<'a>(
        &mut self,
        logs: impl Iterator<Item = &'a Alerts>,
        also: Option<&str>,
        context: &Context,
    ) -> Outcome {
        let mut alerts: Vec<_> = logs.flat_map(Alerts::told).collect();
        alerts.sort_by_key(|alert| (!alert.needs_a_person(), std::cmp::Reverse(alert.ts)));
        let phrases: Vec<_> = alerts.iter().map(|alert| alert.phrase()).chain(also.map(Into::into)).collect();
        let title = match &phrases[..] {
            [] if self.0.is_none() => return Ok(()),
            [] => PROGRAM.into(),
            [only] => format!("{} · {PROGRAM}", plain(only, MAX_TITLE)),
            [first, rest @ ..] => format!("{} (+{}) · {PROGRAM}", plain(first, MAX_TITLE), rest.len()),
        };
        if self.0.replace(title.clone()).as_ref() != Some(&title) {
            context.outlet.send("title", title)?;
        }
        Ok(())
    }
}
