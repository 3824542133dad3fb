//! Derives a build's emissions, so that nobody has to instrument an agent. It has no I/O and no clock.
//!
//! The engine tells it what happens, then takes drafts from [`Deriver::next`] and logs each before it asks for
//! another: what is due depends on the build as the log has it. Whatever must outlast a restart is read from there.

mod failing_tests;
mod files;
mod problems;
mod session;
mod tools;

use std::collections::{BTreeMap, VecDeque};

use self::failing_tests::FailingTests;
use self::session::Session;
use super::Build;
use super::features::{Feature, Omitted};
use super::snapshot::{BuildStatus, FeatureStatus};
use crate::config::build::BuildOptions;
use crate::event::adapter::Clue;
use crate::event::emission::feature_list::{Entry, ListChange};
use crate::event::emission::{
    Amount, Body, Draft, FeatureFields, FeatureMetadata, FeatureStep, FinalProgress, Identifier,
    LifecycleFields, LifecycleMetadata, LifecycleStep, ProgressFields,
};
use crate::event::record::{Event, Record};
use crate::state::State;
use crate::state::seen::{Seen, Sighting};

const PROGRESS_INTERVAL_MS: i64 = 30_000;

pub struct Deriver {
    name: Option<Identifier>,
    max_iterations: Option<u32>,
    due: VecDeque<Draft>,
    seen: Seen,
    sessions: BTreeMap<String, Session>,
    /// The highest session number that it has given.
    last_session: u32,
    has_seen_list: bool,
    omitted: Option<Omitted>,
    failing_tests: FailingTests,
    /// The latest guess at the feature in hand, and the number of its emission. It is never made twice in a row.
    guessed: Option<(Identifier, u64)>,
    /// The counts and the time of work of the latest progress.
    reported: ((u32, u32), i64),
    /// Whether all that follows from the features and the build's status has been told.
    is_reviewed: bool,
}

/// What a session's part of the deriving needs.
struct Scene<'a> {
    build: &'a Build,
    now: i64,
    due: &'a mut VecDeque<Draft>,
    failing_tests: &'a mut FailingTests,
}

impl Deriver {
    pub fn new(options: &BuildOptions, state: &State) -> Self {
        let build = &state.build;
        let progress = build.progress();
        let mut deriver = Self {
            name: options.name.as_deref().map(Into::into),
            max_iterations: options.max_iterations.map(Into::into),
            due: VecDeque::new(),
            seen: Seen::default(),
            sessions: BTreeMap::new(),
            last_session: 0,
            has_seen_list: false,
            omitted: None,
            failing_tests: FailingTests::default(),
            guessed: None,
            reported: ((progress.completed, progress.total), build.clock.read(state.clock.now)),
            is_reviewed: false,
        };
        if build.count == 0 {
            deriver.due.push_back(deriver.opening(LifecycleStep::BuildStarted));
        } else if build.status != BuildStatus::Completed || !is_done(build) {
            deriver.due.push_back(deriver.opening(LifecycleStep::BuildResumed));
        }
        deriver
    }

    fn opening(&self, event: LifecycleStep) -> Draft {
        let metadata =
            self.name.clone().map(|name| LifecycleMetadata { name: Some(name), ..Default::default() });
        Body::BuildLifecycle(LifecycleFields { event, metadata, ..Default::default() }).into()
    }

    /// Takes in an event that `state` has applied.
    pub fn observe(&mut self, record: &Record, clue: Option<Clue>, state: &State) {
        let is_slight = matches!(record.event, Event::Other | Event::Streaming) && clue.is_none();
        if is_slight || self.seen.note(record) != Sighting::First {
            return;
        }
        let scene = &mut Scene {
            build: &state.build,
            now: state.clock.now,
            due: &mut self.due,
            failing_tests: &mut self.failing_tests,
        };
        // A session that is attached late begins with its first work. Stragglers after a shutdown begin none.
        let is_work = matches!(
            record.event,
            Event::SessionStart { .. }
                | Event::Prompt { .. }
                | Event::TurnStart
                | Event::Message { .. }
                | Event::Intent(_)
                | Event::ToolStart(_)
                | Event::CallFailure { .. }
                | Event::Error { .. }
        );
        if (is_work || matches!(clue, Some(Clue::Thought(_)))) && !self.sessions.contains_key(record.session)
        {
            let work = &state.build.work;
            self.last_session = if state.build.harness.sessions {
                work.session
            } else {
                self.last_session.max(work.sessions).saturating_add(1)
            };
            let session = Session::start(self.last_session, record.agent, self.max_iterations, scene);
            self.sessions.insert(record.session.into(), session);
        }
        if let Event::Shutdown(shutdown) = &record.event {
            if let Some(session) = self.sessions.remove(record.session) {
                session.end(Some(shutdown), scene);
            }
        } else if let Some(session) = self.sessions.get_mut(record.session) {
            session.observe(record, clue, scene);
        }
    }

    /// Takes in the feature list, and returns the record to log before anything else, if it has changed.
    pub fn read_list(&mut self, entries: Vec<Entry>, keeps_text: bool, state: &State) -> Option<ListChange> {
        if !keeps_text {
            self.omitted.get_or_insert_default();
        }
        let features = &state.build.features;
        let baseline = !std::mem::replace(&mut self.has_seen_list, true);
        let change = features.change(entries, &mut self.omitted, baseline)?;
        self.release_writes(i64::MAX, state);
        self.is_reviewed = false;
        let is_first_list = baseline && features.all.iter().all(|feature| feature.listing.is_none());
        if !is_first_list {
            self.tell_of(&change, state);
        }
        Some(change)
    }

    /// Tells of each feature that the change makes pass or fail, unless the harness has said so already.
    fn tell_of(&mut self, change: &ListChange, state: &State) {
        let before = &state.build.features;
        let mut after = before.clone();
        after.apply_change(change);
        let old: BTreeMap<_, _> = before.all.iter().map(|feature| (&*feature.id, feature.status)).collect();
        for feature in &after.all {
            let event = match feature.status {
                status if old.get(&*feature.id) == Some(&status) => continue,
                FeatureStatus::Passed => FeatureStep::FeaturePassed,
                FeatureStatus::Failed => FeatureStep::FeatureFailed,
                _ => continue,
            };
            let taken_up = before.current.as_ref().filter(|(id, _)| *id == feature.id && !change.baseline);
            let duration =
                taken_up.map(|(_, at)| Amount::whole(state.build.clock.read(state.clock.now) - at));
            let metadata = duration.map(|_| FeatureMetadata { duration, ..Default::default() });
            self.due.push_back(
                Body::Feature(FeatureFields { metadata, ..news_of(feature, event, after.total()) }).into(),
            );
            if event == FeatureStep::FeaturePassed {
                self.sessions.values_mut().for_each(|session| session.credit(&feature.id));
            }
        }
    }

    /// Lets go of the writes that were held back to be merged, and are due by `now`.
    fn release_writes(&mut self, now: i64, state: &State) {
        let (sessions, mut scene) = self.scene(now, state);
        for session in sessions.values_mut() {
            session.release_due_writes(&mut scene);
        }
    }

    /// Lets time pass. With `is_flush`, nothing is held back.
    pub fn advance(&mut self, is_flush: bool, state: &State) {
        self.release_writes(if is_flush { i64::MAX } else { state.clock.now }, state);
    }

    /// The session has gone without a shutdown, so why is unknown.
    pub fn lose(&mut self, session: &str, state: &State) {
        if let Some(session) = self.sessions.remove(session) {
            session.end(None, &mut self.scene(state.clock.now, state).1);
        }
    }

    /// The batch ends, and with it the sessions that are still open.
    pub fn finish(&mut self, state: &State) {
        let (sessions, mut scene) = self.scene(state.clock.now, state);
        for session in std::mem::take(sessions).into_values() {
            session.end(None, &mut scene);
        }
    }

    fn scene<'a>(&'a mut self, now: i64, state: &'a State) -> (&'a mut BTreeMap<String, Session>, Scene<'a>) {
        let Self { sessions, due, failing_tests, .. } = self;
        (sessions, Scene { build: &state.build, now, due, failing_tests })
    }

    /// The harness has published something, which may make more fall due.
    pub fn review(&mut self) {
        self.is_reviewed = false;
    }

    /// The next emission that is due.
    pub fn next(&mut self, state: &State) -> Option<Draft> {
        let (build, now) = (&state.build, state.clock.now);
        while let Some(draft) = self.due.pop_front() {
            if !is_taken_over(&draft.body, build) {
                return Some(draft);
            }
        }
        let is_time = build.is_running() && build.clock.read(now) - self.reported.1 >= PROGRESS_INTERVAL_MS;
        if self.is_reviewed && !is_time {
            return None;
        }
        let draft = self.follow_up(build, is_time, now);
        self.is_reviewed = draft.is_none();
        draft
    }

    fn follow_up(&mut self, build: &Build, is_time: bool, now: i64) -> Option<Draft> {
        let (progress, is_done) = (build.progress(), is_done(build));
        let counts = (progress.completed, progress.total);
        if build.status == BuildStatus::Completed && !is_done && !build.harness.status {
            return Some(self.opening(LifecycleStep::BuildResumed));
        }
        let is_open =
            |feature: &&Feature| !matches!(feature.status, FeatureStatus::Passed | FeatureStatus::Skipped);
        // The list is in order of priority, so the first that is open is likely to be the one in hand.
        if build.is_running()
            && !build.harness.current_feature
            && counts == self.reported.0
            && let Some(next) =
                build.features.all.iter().filter(|feature| feature.listing.is_some()).find(is_open)
            && build.features.current.as_ref().is_none_or(|(id, _)| *id != next.id)
            && self.guessed.replace((next.id.clone(), build.count + 1))
                != Some((next.id.clone(), build.count))
        {
            let news = news_of(next, FeatureStep::FeatureStarted, build.features.total());
            return Some(Draft::from(Body::Feature(news)).inferred());
        }
        if is_time || counts != self.reported.0 {
            self.reported = (counts, build.clock.read(now));
            if build.harness.progress {
                return self.follow_up(build, false, now);
            }
            let (timing, current_work) = (build.timing(now), Some(build.current_work()));
            return Some(
                Body::Progress(ProgressFields { progress, timing, current_work, ..Default::default() })
                    .into(),
            );
        }
        (build.is_running() && is_done).then(|| {
            let metadata = Some(LifecycleMetadata {
                total_duration: Some(build.timing(now).elapsed),
                final_progress: Some(FinalProgress {
                    completed: counts.0,
                    total: counts.1,
                    ..Default::default()
                }),
                ..Default::default()
            });
            Body::BuildLifecycle(LifecycleFields {
                event: LifecycleStep::BuildCompleted,
                metadata,
                ..Default::default()
            })
            .into()
        })
    }
}

fn is_done(build: &Build) -> bool {
    let progress = build.progress();
    progress.total > 0 && progress.completed >= progress.total
}

fn is_taken_over(body: &Body, Build { harness, .. }: &Build) -> bool {
    match body {
        Body::Session(_) => harness.sessions,
        Body::Iteration(_) => harness.iterations,
        Body::Phase(news) => harness.phases_until.is_some_and(|last| news.session_number <= last),
        _ => false,
    }
}

fn news_of(feature: &Feature, event: FeatureStep, total_features: u32) -> FeatureFields {
    FeatureFields {
        event,
        feature_id: feature.id.clone(),
        feature_index: feature.index,
        total_features,
        feature: feature.details.clone(),
        ..FeatureFields::default()
    }
}
