//! From a build's state to its progress and its snapshot.

use super::snapshot::{BuildSnapshot, BuildStatus};
use super::{Build, MAX_TEXT};
use crate::event::emission::{
    Amount, BuildProgress, BuildTiming, CurrentWork, OMITTED, ProgressFields, Strip,
};
use crate::event::text::plain;
use crate::state::State;
use crate::state::metrics::Metrics;
use crate::state::snapshot::BatchState;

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

/// Without what a harness has added, which has no bound.
pub fn bounded(news: &ProgressFields) -> ProgressFields {
    let mut kept = news.clone();
    kept.strip();
    if let Some((kept, given)) = kept.current_work.as_mut().zip(news.current_work.as_ref()) {
        kept.feature_description = given.feature_description.as_deref().map(|text| plain(text, MAX_TEXT));
    }
    kept
}

impl State {
    /// The build as it will stand at the time of day `ts`, if nothing happens until then.
    pub fn build_at(&self, ts: i64) -> Option<BuildSnapshot> {
        self.build.snapshot(self.batch_state, &self.ledger.metrics(), { self.clock }.at(ts))
    }
}

impl Build {
    /// The harness's own progress, until more features than that have passed.
    fn standing_word(&self) -> Option<&ProgressFields> {
        self.told
            .as_ref()
            .map(|told| &told.news)
            .filter(|news| news.progress.completed >= self.features.passed())
    }

    pub(super) fn progress(&self) -> BuildProgress {
        let total = self.features.total().max(self.told.as_ref().map_or(0, |told| told.news.progress.total));
        self.standing_word()
            .map_or_else(|| progress(self.features.passed(), total), |news| news.progress.clone())
    }

    pub(super) fn timing(&self, now: i64) -> BuildTiming {
        let (progress, worked) = (self.progress(), self.clock.read(now));
        let mut timing = self.pace.timing(worked, progress.total.saturating_sub(progress.completed));
        if let Some(told) = &self.told {
            timing.elapsed = Amount((told.news.timing.elapsed.0 + (worked - told.at) as f64).min(9e15));
        }
        if let Some(BuildTiming { estimated_remaining, average_feature_duration, current_pace, .. }) =
            self.standing_word().map(|news| &news.timing)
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
        let told = self.standing_word().and_then(|news| news.current_work.as_ref());
        let (feature_id, feature_description) = match (self.features.current(), told) {
            (Some(feature), _) => (Some(feature.id.clone()), Some(feature.details.description.clone())),
            (None, Some(told)) => (told.feature_id.clone(), told.feature_description.clone()),
            (None, None) => (None, None),
        };
        let activity = work.doing.clone().or_else(|| work.phase_message.clone());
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

    /// `None` if the batch is no build.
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
