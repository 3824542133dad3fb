//! From a build's state to its progress and its snapshot.

use observe_model::build::{BuildSnapshot, BuildStatus};
use observe_model::emission::{
    Amount, BuildProgress, BuildTiming, CurrentWork, OMITTED, ProgressFields, Strip,
};
use observe_model::metrics::Metrics;
use observe_model::snapshot::BatchState;
use observe_model::text::plain;

use super::{Build, MAX_TEXT};
use crate::State;

/// Rounded down, so that it reads 100 only when all have passed.
pub fn progress(completed: u32, total: u32) -> BuildProgress {
    let tenths = (u64::from(completed) * 1000).checked_div(total.into()).unwrap_or(0).min(1000);
    BuildProgress {
        completed,
        total,
        percent_complete: Amount(tenths as f64 / 10.0),
        ..BuildProgress::default()
    }
}

/// A copy of bounded size: drops extra fields and text, except for a shortened feature description.
pub fn bounded(fields: &ProgressFields) -> ProgressFields {
    let mut kept = fields.clone();
    kept.strip();
    if let Some((kept, given)) = kept.current_work.as_mut().zip(fields.current_work.as_ref()) {
        kept.feature_description = given.feature_description.as_deref().map(|text| plain(text, MAX_TEXT));
    }
    kept
}

impl State {
    /// The build as it will stand at the time of day `ts`, if nothing happens until then.
    pub fn build_at(&self, ts: i64) -> Option<BuildSnapshot> {
        self.build.snapshot(self.batch_state, &self.ledger_so_far().metrics(), { self.clock }.at(ts))
    }
}

impl Build {
    /// The progress that the harness last published, unless more features have passed than it counts.
    fn published_progress(&self) -> Option<&ProgressFields> {
        self.published
            .as_ref()
            .map(|published| &published.fields)
            .filter(|fields| fields.progress.completed >= self.features.passed())
    }

    pub(super) fn progress(&self) -> BuildProgress {
        let total = self
            .features
            .total()
            .max(self.published.as_ref().map_or(0, |published| published.fields.progress.total));
        self.published_progress()
            .map_or_else(|| progress(self.features.passed(), total), |fields| fields.progress.clone())
    }

    pub(super) fn timing(&self, now: i64) -> BuildTiming {
        let (progress, worked) = (self.progress(), self.clock.read(now));
        let mut timing = self.pace.timing(worked, progress.total.saturating_sub(progress.completed));
        if let Some(published) = &self.published {
            timing.elapsed =
                Amount((published.fields.timing.elapsed.0 + (worked - published.at) as f64).min(9e15));
        }
        if let Some(BuildTiming { estimated_remaining, average_feature_duration, current_pace, .. }) =
            self.published_progress().map(|fields| &fields.timing)
        {
            timing.estimated_remaining = estimated_remaining.or(timing.estimated_remaining);
            timing.average_feature_duration = average_feature_duration.or(timing.average_feature_duration);
            timing.current_pace = current_pace.or(timing.current_pace);
        }
        timing.estimated_remaining = timing.estimated_remaining.map(|ms| Amount(ms.0.min(9e15)));
        timing
    }

    pub(super) fn current_work(&self) -> CurrentWork {
        let work = &self.work;
        let published = self.published_progress().and_then(|fields| fields.current_work.as_ref());
        let (feature_id, feature_description) = match (self.features.current(), published) {
            (Some(feature), _) => (Some(feature.id.clone()), Some(feature.details.description.clone())),
            (None, Some(published)) => (published.feature_id.clone(), published.feature_description.clone()),
            (None, None) => (None, None),
        };
        let activity = work.activity.clone().or_else(|| work.phase_message.clone());
        let activity = activity.or_else(|| work.phase.map(|phase| format!("{phase:?}")));
        CurrentWork {
            session_number: work.session,
            iteration_number: work.iteration,
            activity: activity.unwrap_or_else(|| "Working".into()),
            feature_id,
            feature_description: feature_description.filter(|text| text != OMITTED),
            ..CurrentWork::default()
        }
    }

    /// `None` if the batch is not a build.
    pub fn snapshot(&self, batch: BatchState, totals: &Metrics, now: i64) -> Option<BuildSnapshot> {
        let status = match (self.status, batch) {
            (BuildStatus::Running, BatchState::Finished) => BuildStatus::Stopped,
            (BuildStatus::Running | BuildStatus::Paused, BatchState::Crashed) => BuildStatus::Crashed,
            (status, _) => status,
        };
        (self.count > 0).then(|| BuildSnapshot {
            build_id: self.id.to_string(),
            name: self.name.as_deref().map(Into::into),
            status,
            reason: self.reason.clone(),
            progress: self.progress(),
            timing: self.timing(now),
            current_work: self.current_work(),
            estimated_cost: totals.estimated_cost,
            cost_source: totals.cost_source,
            max_iterations: self.work.max_iterations,
            phase: self.work.phase,
            features: self.features.rows(),
            feed: self.feed.iter().cloned().collect(),
            errors: self.problems.clone(),
            last_emission_id: self.latest.0.to_string(),
            updated_at: self.latest.1,
        })
    }
}
