//! Derives a build's emissions, so that nobody has to instrument an agent. It has no I/O and no clock.
//!
//! The engine feeds events to the [`Deriver`], then takes drafts from [`Deriver::next`]. It must log and apply each
//! draft before it asks for another, since the next one depends on the [`Build`]. Anything that must survive a restart
//! is read from the [`Build`], not kept here.

mod browser;
mod commits;
mod failing_tests;
mod files;
mod problems;
mod runners;
mod session;
mod tools;

use std::collections::{BTreeMap, VecDeque};

use observe_config::build::BuildOptions;
use observe_model::build::{BuildStatus, FeatureStatus};
use observe_model::clue::Clue;
use observe_model::emission::feature_list::{Entry, ListChange};
use observe_model::emission::{
    Amount, Body, Draft, FeatureFields, FeatureMetadata, FeatureStep, FinalProgress, Identifier,
    LifecycleFields, LifecycleMetadata, LifecycleStep, ProgressFields,
};
use observe_model::record::{Event, Record};

use self::failing_tests::FailingTests;
use self::files::KnownFiles;
use self::session::Session;
use super::Build;
use super::features::{Feature, Omitted};
use crate::State;
use crate::seen::{Seen, Sighting};

const PROGRESS_INTERVAL_MS: i64 = 30_000;

pub struct Deriver {
    name: Option<Identifier>,
    max_iterations: Option<u32>,
    due: VecDeque<Draft>,
    seen: Seen,
    sessions: BTreeMap<String, Session>,
    /// The session number that was last assigned.
    last_session: u32,
    has_seen_list: bool,
    omitted: Option<Omitted>,
    failing_tests: FailingTests,
    known_files: KnownFiles,
    /// The latest guess at the current feature, and its emission's number. Keeps a guess from repeating for ever.
    guessed: Option<(Identifier, u64)>,
    /// The completed and total features in the latest progress emission, and its work time.
    reported_counts: (u32, u32),
    reported_at: i64,
    /// Whether `follow_up` has nothing more to emit until the features or the build's status change.
    is_caught_up: bool,
}

/// What a [`Session`] needs from the deriver: the build, the time, and the queue that its drafts go to.
struct DeriveContext<'a> {
    build: &'a Build,
    now: i64,
    due: &'a mut VecDeque<Draft>,
    failing_tests: &'a mut FailingTests,
    known_files: &'a mut KnownFiles,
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
            known_files: KnownFiles::default(),
            guessed: None,
            reported_counts: (progress.completed, progress.total),
            reported_at: build.clock.read(state.clock.now),
            is_caught_up: false,
        };
        if build.count == 0 {
            deriver.due.push_back(deriver.lifecycle_draft(LifecycleStep::BuildStarted));
        } else if build.status != BuildStatus::Completed || !is_done(build) {
            deriver.due.push_back(deriver.lifecycle_draft(LifecycleStep::BuildResumed));
        }
        deriver
    }

    fn lifecycle_draft(&self, event: LifecycleStep) -> Draft {
        let metadata =
            self.name.clone().map(|name| LifecycleMetadata { name: Some(name), ..Default::default() });
        Body::BuildLifecycle(LifecycleFields { event, metadata, ..Default::default() }).into()
    }

    /// Takes in an event that `state` has applied.
    pub fn observe(&mut self, record: &Record, clue: Option<Clue>, state: &State) {
        let is_irrelevant = matches!(record.event, Event::Other | Event::Streaming) && clue.is_none();
        if is_irrelevant || self.seen.note(record) != Sighting::First {
            return;
        }
        let cx = &mut DeriveContext {
            build: &state.build,
            now: state.clock.now,
            due: &mut self.due,
            failing_tests: &mut self.failing_tests,
            known_files: &mut self.known_files,
        };
        // A session attached late starts at its first work. Other events start none, since they may follow a shutdown.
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
            let is_left =
                |id: &String, earlier: &mut Session| earlier.is_left_by(record.agent, state.outcome_of(id));
            for (id, earlier) in self.sessions.extract_if(.., is_left) {
                earlier.end(state.outcome_of(&id), cx);
            }
            let work = &state.build.work;
            self.last_session = if state.build.taken_over.sessions {
                work.session
            } else {
                self.last_session.max(work.highest_session).saturating_add(1)
            };
            let session = Session::start(self.last_session, record.agent, self.max_iterations, cx);
            self.sessions.insert(record.session.into(), session);
        }
        if matches!(record.event, Event::Shutdown(_) | Event::RuntimeLost) {
            if let Some(session) = self.sessions.remove(record.session) {
                session.end(state.outcome_of(record.session), cx);
            }
        } else if let Some(session) = self.sessions.get_mut(record.session) {
            session.observe(record, clue, cx);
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
        self.is_caught_up = false;
        let is_first_list = baseline && features.all.iter().all(|feature| feature.in_list.is_none());
        if !is_first_list {
            self.emit_feature_changes(&change, state);
        }
        Some(change)
    }

    /// Queues an emission for each feature that the change makes pass or fail, unless it has that status already.
    fn emit_feature_changes(&mut self, change: &ListChange, state: &State) {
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
            let started = before.current.as_ref().filter(|(id, _)| *id == feature.id && !change.baseline);
            let duration = started.map(|(_, at)| Amount::whole(state.build.clock.read(state.clock.now) - at));
            let metadata = duration.map(|_| FeatureMetadata { duration, ..Default::default() });
            self.due.push_back(
                Body::Feature(FeatureFields { metadata, ..feature_fields(feature, event, after.total()) })
                    .into(),
            );
            if event == FeatureStep::FeaturePassed {
                self.sessions.values_mut().for_each(|session| session.note_passed(&feature.id));
            }
        }
    }

    /// Queues the file emissions that were held back for merging and are due by `now`.
    fn release_writes(&mut self, now: i64, state: &State) {
        let (sessions, mut cx) = self.sessions_and_context(now, state);
        for session in sessions.values_mut() {
            session.release_due_writes(&mut cx);
        }
    }

    /// Queues the held file emissions that are due by now, or all of them with `is_flush`.
    pub fn advance(&mut self, is_flush: bool, state: &State) {
        self.release_writes(if is_flush { i64::MAX } else { state.clock.now }, state);
    }

    /// Ends a session that has gone without a shutdown event.
    pub fn end_lost_session(&mut self, id: &str, state: &State) {
        if let Some(session) = self.sessions.remove(id) {
            session.end(state.outcome_of(id), &mut self.sessions_and_context(state.clock.now, state).1);
        }
    }

    /// The batch ends, and with it the sessions that are still open.
    pub fn finish(&mut self, state: &State) {
        let (sessions, mut cx) = self.sessions_and_context(state.clock.now, state);
        for (id, session) in std::mem::take(sessions) {
            session.end(state.outcome_of(&id), &mut cx);
        }
    }

    fn sessions_and_context<'a>(
        &'a mut self,
        now: i64,
        state: &'a State,
    ) -> (&'a mut BTreeMap<String, Session>, DeriveContext<'a>) {
        let Self { sessions, due, failing_tests, known_files, .. } = self;
        (sessions, DeriveContext { build: &state.build, now, due, failing_tests, known_files })
    }

    /// Call this after the harness has published an emission, which may make derived ones due.
    pub fn note_published(&mut self) {
        self.is_caught_up = false;
    }

    /// The next emission that is due.
    pub fn next(&mut self, state: &State) -> Option<Draft> {
        let (build, now) = (&state.build, state.clock.now);
        while let Some(draft) = self.due.pop_front() {
            if !is_taken_over(&draft.body, build) {
                return Some(draft);
            }
        }
        let progress_due =
            build.is_running() && build.clock.read(now) - self.reported_at >= PROGRESS_INTERVAL_MS;
        if self.is_caught_up && !progress_due {
            return None;
        }
        let draft = self.follow_up(build, progress_due, now);
        self.is_caught_up = draft.is_none();
        draft
    }

    /// The next emission that the build's state calls for: a resume, a guess at the feature, progress, or completion.
    fn follow_up(&mut self, build: &Build, progress_due: bool, now: i64) -> Option<Draft> {
        let (progress, is_done) = (build.progress(), is_done(build));
        let counts = (progress.completed, progress.total);
        if build.status == BuildStatus::Completed && !is_done && !build.taken_over.status {
            return Some(self.lifecycle_draft(LifecycleStep::BuildResumed));
        }
        let is_open =
            |feature: &&Feature| !matches!(feature.status, FeatureStatus::Passed | FeatureStatus::Skipped);
        // The list is in order of priority, so the first open feature is probably the one being worked on.
        if build.is_running()
            && !build.taken_over.current_feature
            && counts == self.reported_counts
            && let Some(next) =
                build.features.all.iter().filter(|feature| feature.in_list.is_some()).find(is_open)
            && build.features.current.as_ref().is_none_or(|(id, _)| *id != next.id)
            && self.guessed.replace((next.id.clone(), build.count + 1))
                != Some((next.id.clone(), build.count))
        {
            let fields = feature_fields(next, FeatureStep::FeatureStarted, build.features.total());
            return Some(Draft::from(Body::Feature(fields)).inferred());
        }
        if progress_due || counts != self.reported_counts {
            (self.reported_counts, self.reported_at) = (counts, build.clock.read(now));
            if build.taken_over.progress {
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

fn is_taken_over(body: &Body, Build { taken_over, .. }: &Build) -> bool {
    match body {
        Body::Session(_) => taken_over.sessions,
        Body::Iteration(_) => taken_over.iterations,
        Body::Phase(fields) => taken_over.phases_until.is_some_and(|last| fields.session_number <= last),
        _ => false,
    }
}

fn feature_fields(feature: &Feature, event: FeatureStep, total_features: u32) -> FeatureFields {
    FeatureFields {
        event,
        feature_id: feature.id.clone(),
        feature_index: feature.index,
        total_features,
        feature: feature.details.clone(),
        ..FeatureFields::default()
    }
}
