//! Notices when an agent starts to need a person, fails, loops or passes a budget, and says so in a terminal.

use observe_model::alert::{Alert, AlertCause};
use observe_model::snapshot::Snapshot;
use observe_model::text::plain;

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
    /// Each with whether it has been told. `None` before the first look.
    known: Option<Vec<(Alert, bool)>>,
}

impl Alerts {
    pub fn since(since: i64) -> Self {
        Self { since, known: None }
    }

    /// The alerts that are new in the snapshot.
    pub fn look(&mut self, snapshot: &Snapshot, now: i64) -> Vec<Alert> {
        let is_old_log = self.known.is_none() && snapshot.started_at.is_some_and(|start| start < self.since);
        let (mut before, mut news) = (self.known.take().unwrap_or_default(), Vec::new());
        let follow = |alert: Alert| {
            let earlier =
                before.iter().position(|(known, _)| known.is(&alert)).map(|index| before.swap_remove(index));
            let goes_on = alert.needs_a_person() || (alert.cause == AlertCause::Loop && alert.is_standing);
            let (ts, was_told) =
                earlier.map_or((alert.ts, is_old_log && !goes_on), |(known, was_told)| (known.ts, was_told));
            let (is_due, alert) =
                (!alert.needs_a_person() || now - ts >= PERSON_AFTER_MS, Alert { ts, ..alert });
            news.extend((is_due && !was_told).then(|| alert.clone()));
            (alert, was_told || is_due)
        };
        self.known = Some(Alert::all(snapshot, now).into_iter().map(follow).collect());
        news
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
