//! `watch --webhook`: posts what an observer would, from the time that the watch began, and the alerts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use observe_config::export::Plan;
use observe_export::{CLOSE_LIMIT, Channel, ExportThread, Exporter, Mode};
use observe_model::alert::{Alert, AlertCause};
use observe_model::output::Output;
use xxhash_rust::xxh3::xxh3_64;

use crate::cli::context::Context;
use crate::cli::{Outcome, send};
use crate::jobs::follow::{End, Follower};

/// After Ctrl-C, the command gets only a second to end.
const AFTER_INTERRUPT: Duration = Duration::from_millis(700);

pub struct Webhook {
    thread: Arc<ExportThread>,
    has_noted_failure: bool,
}

/// What has been posted of one log.
#[derive(Default)]
pub struct Posted {
    exporter: Option<Exporter>,
    /// A hash of each item, since a log that is read again gives its items again.
    items: HashSet<u64>,
}

impl Webhook {
    pub fn start(plan: Plan) -> Self {
        Self { thread: ExportThread::start(plan, Mode::Live), has_noted_failure: false }
    }

    /// Call it after each poll of `follower`, with the alerts that are new.
    pub fn post(&self, follower: &mut Follower, alerts: &[Alert], posted: &mut Posted) {
        let (notices, reading) = (follower.take_notices(), follower.reading());
        let state = &reading.state;
        if state.origin().1.is_none() {
            return;
        }
        let exporter =
            posted.exporter.get_or_insert_with(|| Exporter::for_log(Arc::clone(&self.thread), state, None));
        let mut is_new = |key: String| posted.items.insert(xxh3_64(key.as_bytes()));
        for notice in notices.iter().filter(|notice| key(notice).is_some_and(&mut is_new)) {
            exporter.take(notice, state);
        }
        // A loop and a budget have items of their own.
        let has_no_item = |alert: &&Alert| !matches!(alert.cause, AlertCause::Loop | AlertCause::Budget);
        alerts.iter().filter(has_no_item).for_each(|alert| exporter.alert(alert));
        if follower.end() == Some(End::Stopped) && is_new(format!("summary {}", state.ts())) {
            exporter.end(&reading.summary(), state);
        }
    }

    /// Notes the first failure.
    pub fn check(&mut self, context: &Context) -> Outcome {
        let problem =
            self.thread.take_deliveries(Channel::Webhook).problem.filter(|_| !self.has_noted_failure);
        self.has_noted_failure |= problem.is_some();
        problem.map_or(Ok(()), |why| context.note(&format!("the webhook is failing: {why}")))
    }

    /// Sends what is left, and notes what was not delivered.
    pub fn finish(self, context: &Context) -> Outcome {
        self.thread.drain(if context.outlet.check().is_ok() { CLOSE_LIMIT } else { AFTER_INTERRUPT });
        self.thread.stop();
        let failure = send::failure(&(Channel::Webhook, self.thread.take_deliveries(Channel::Webhook)));
        failure.map_or(Ok(()), |failure| context.note(&failure))
    }
}

/// The same for an item on each reading of its log. `None` for what is not posted.
fn key(notice: &Output) -> Option<String> {
    match notice {
        Output::Diagnostic(found) => {
            Some(format!("diagnostic {} {:?} {}", found.id, found.cause, found.cleared_at.is_some()))
        }
        Output::Budget(event) => Some(format!("budget {}", serde_json::json!(event.budget))),
        Output::Emission(emission) => Some(format!("emission {}", emission.id)),
        Output::Span(_) | Output::Warning(_) | Output::Stop(_) => None,
    }
}
