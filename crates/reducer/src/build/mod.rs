//! A build's state. It is computed from two kinds of record alone, emissions and changes to the feature list, so a
//! reader of the log rebuilds it without deriving anything. Only a live engine runs [`derive`], and logs the results.

mod clock;
pub mod derive;
mod features;
mod pace;
mod view;
mod wording;
mod work;

pub use self::wording::feed_line;

use std::collections::VecDeque;

use foldhash::HashSet;
use observe_model::build::{BuildStatus, FeedRow, ProblemRow};
use observe_model::emission::feature_list::ListChange;
use observe_model::emission::{
    Body, Draft, Emission, ErrorFields, ErrorSeverity, FeatureStep, Identifier, LifecycleFields,
    LifecycleStep, Logged, ProgressFields, SessionStep, Strip, format_time, parse_time,
};
use observe_model::text::plain;
use xxhash_rust::xxh3::xxh3_64;

use self::clock::WorkClock;
use self::features::Features;
use self::pace::Pace;
use self::work::Work;

const MAX_FEED: usize = 50;
const MAX_PROBLEMS: usize = 10;
const MAX_TEXT: usize = 240;

#[derive(Default)]
pub struct Build {
    /// The number of the latest emission; 0 if there is none, and so the batch is not a build.
    count: u64,
    /// The latest emission's id and time.
    latest: (Identifier, i64),
    id: Identifier,
    /// Hashes of the ids that the harness chose.
    given_ids: HashSet<u64>,
    name: Option<Identifier>,
    status: BuildStatus,
    reason: Option<String>,
    clock: WorkClock,
    features: Features,
    pace: Pace,
    /// The most features that have passed at once, so that fixing a regression doesn't count towards the pace.
    most_passed: u32,
    published: Option<PublishedProgress>,
    taken_over: TakenOver,
    work: Work,
    feed: VecDeque<FeedRow>,
    problems: Vec<ProblemRow>,
}

/// The progress that the harness last published.
struct PublishedProgress {
    fields: ProgressFields,
    /// The work time when it was published.
    at: i64,
}

/// The kinds of emission that the harness has published in this run, and that are therefore no longer derived.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is taken over on its own")]
struct TakenOver {
    /// Whether the build's current status was published by the harness.
    status: bool,
    sessions: bool,
    iterations: bool,
    current_feature: bool,
    progress: bool,
    /// The latest session for which the harness has published a phase. Later sessions get derived phases.
    phases_until: Option<u32>,
}

impl Build {
    pub fn is_running(&self) -> bool {
        self.count > 0 && self.status == BuildStatus::Running
    }

    pub fn is_second_start(&self, body: &Body) -> bool {
        self.is_running()
            && matches!(body, Body::BuildLifecycle(fields) if fields.event == LifecycleStep::BuildStarted)
    }

    /// Whether an emission has this id already.
    pub fn has_id(&self, id: &str, batch_id: &str) -> bool {
        let number = id.strip_prefix(batch_id).and_then(|rest| rest.strip_prefix(':')?.parse::<u64>().ok());
        number.is_some_and(|number| number <= self.count) || self.given_ids.contains(&xxh3_64(id.as_bytes()))
    }

    /// Completes the draft as the build's next emission. If its id is already in use, it gets a new one.
    pub fn seal(&self, Draft { head, body }: Draft, published: bool, ts: i64, batch_id: &str) -> Logged {
        let number = self.count.saturating_add(1);
        let mut id = head.id.unwrap_or_else(|| format!("{batch_id}:{number}").as_str().into());
        for spare in 0.. {
            if !self.has_id(&id, batch_id) {
                break;
            }
            id = format!("{number}.{spare}").as_str().into();
        }
        let emission = Emission {
            id,
            timestamp: head.timestamp.unwrap_or_else(|| format_time(ts)),
            build_id: head.build_id.unwrap_or_else(|| batch_id.into()),
            body,
            inferred: head.inferred,
            agent_name: head.agent_name,
        };
        Logged { number, published, emission }
    }

    /// Resets what holds for one run only, when a process reopens the batch.
    pub fn start_run(&mut self) {
        self.taken_over = TakenOver::default();
        self.clock.start_run();
        self.work.activity = None;
    }

    pub fn apply_change(&mut self, change: &ListChange, now: i64) {
        self.features.apply_change(change);
        self.published = None;
        self.note_passes(!change.baseline, now);
    }

    /// `now` is the reducer's time, and `arrival` the time of day of the record.
    pub fn apply(
        &mut self,
        Logged { number, published, emission }: &Logged,
        batch_id: &str,
        now: i64,
        arrival: i64,
    ) {
        let (published, ts) = (*published, parse_time(&emission.timestamp).unwrap_or(arrival));
        // A restarted harness may publish `build_started` again. The feed shows it once.
        let is_second_start = self.is_second_start(&emission.body);
        if self.count == 0 {
            self.id = emission.build_id.clone();
            self.clock.set_running(true, now);
        }
        (self.count, self.latest) = (self.count.saturating_add(1).max(*number), (emission.id.clone(), ts));
        if *emission.id != format!("{batch_id}:{number}") {
            self.given_ids.insert(xxh3_64(emission.id.as_bytes()));
        }
        if ts != arrival {
            self.clock.follow(ts, arrival);
        }
        if !is_second_start && let Some((tone, text)) = feed_line(&emission.body, published) {
            if self.feed.len() == MAX_FEED {
                self.feed.pop_front();
            }
            self.feed.push_back(FeedRow { ts, tone, text: plain(&text, MAX_TEXT) });
        }
        self.work.apply(&emission.body, published);
        match &emission.body {
            Body::BuildLifecycle(fields) => self.apply_lifecycle(fields, published, now),
            Body::Session(fields) => {
                self.taken_over.sessions |= published && fields.event == SessionStep::SessionStarted;
            }
            Body::Phase(fields) if published => self.taken_over.phases_until = Some(fields.session_number),
            Body::Iteration(_) => self.taken_over.iterations |= published,
            Body::Feature(fields) => {
                self.taken_over.current_feature |= published && fields.event == FeatureStep::FeatureStarted;
                self.features.apply(fields, published, self.clock.read(now));
                self.note_passes(true, now);
            }
            Body::Progress(fields) if published => {
                // The features in the first published progress may have passed before the build began.
                let is_first = self.published.is_none() && !self.taken_over.progress;
                self.taken_over.progress = true;
                self.set_published(fields, now);
                self.note_passes(!is_first, now);
            }
            Body::Error(fields) => self.apply_error(fields, ts),
            _ => {}
        }
    }

    fn set_published(&mut self, fields: &ProgressFields, now: i64) {
        self.published = Some(PublishedProgress { fields: view::bounded(fields), at: self.clock.read(now) });
    }

    fn apply_lifecycle(&mut self, fields: &LifecycleFields, published: bool, now: i64) {
        self.status = match fields.event {
            LifecycleStep::BuildStarted | LifecycleStep::BuildResumed => BuildStatus::Running,
            LifecycleStep::BuildCompleted => BuildStatus::Completed,
            LifecycleStep::BuildFailed => BuildStatus::Failed,
            LifecycleStep::BuildCancelled => BuildStatus::Cancelled,
            LifecycleStep::BuildPaused => BuildStatus::Paused,
        };
        self.taken_over.status = published;
        self.clock.set_running(self.status == BuildStatus::Running, now);
        let metadata = fields.metadata.clone().unwrap_or_default();
        self.reason = metadata.reason.map(|reason| plain(&reason, MAX_TEXT));
        self.name = metadata.name.or(self.name.take());
        if published && (metadata.final_progress.is_some() || metadata.total_duration.is_some()) {
            let mut last = ProgressFields {
                progress: self.progress(),
                timing: self.timing(now),
                ..ProgressFields::default()
            };
            if let Some(end) = metadata.final_progress {
                last.progress = view::progress(end.completed, end.total);
            }
            last.timing.elapsed = metadata.total_duration.unwrap_or(last.timing.elapsed);
            self.set_published(&last, now);
        }
    }

    fn note_passes(&mut self, counts_for_pace: bool, now: i64) {
        let progress = self.progress();
        if progress.completed > self.most_passed && counts_for_pace {
            self.pace.note(self.clock.read(now), progress.completed - self.most_passed);
        }
        // Forget the old maximum at a baseline, or if the list has become too short to reach it.
        let is_reachable = counts_for_pace && self.most_passed <= progress.total;
        self.most_passed = progress.completed.max(if is_reachable { self.most_passed } else { 0 });
    }

    fn apply_error(&mut self, fields: &ErrorFields, ts: i64) {
        let mut recovery = fields.recovery.clone();
        if let Some(recovery) = &mut recovery {
            // Drops the harness's extra fields, whose size has no limit.
            recovery.strip();
        }
        let new = ProblemRow {
            ts,
            problem_id: fields.problem_id.as_deref().map(Into::into),
            severity: fields.severity,
            code: fields.error.code.as_deref().map(Into::into),
            message: plain(&fields.error.message, MAX_TEXT),
            recovery,
        };
        self.problems.retain(|old| {
            old.problem_id != new.problem_id
                || (new.problem_id.is_none() && (&old.code, &old.message) != (&new.code, &new.message))
        });
        if self.problems.len() == MAX_PROBLEMS {
            let warning = self.problems.iter().position(|old| old.severity == ErrorSeverity::Warning);
            self.problems.remove(warning.unwrap_or(0));
        }
        self.problems.push(new);
    }
}
