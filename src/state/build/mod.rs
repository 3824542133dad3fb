//! A build's state. It follows from two kinds of record alone, emissions and changes to the feature list, so
//! a reader rebuilds it without deriving anything. Only a live engine runs [`derive`], and logs what comes of it.

mod clock;
pub mod derive;
mod features;
mod pace;
#[cfg(test)]
pub mod simulation;
pub mod snapshot;
#[cfg(test)]
mod tests;
mod view;
mod wording;
mod work;

use std::collections::VecDeque;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use self::clock::WorkClock;
use self::features::Features;
use self::pace::Pace;
use self::snapshot::{BuildStatus, FeedRow, ProblemRow};
use self::work::Work;
use crate::event::emission::feature_list::ListChange;
use crate::event::emission::{
    Body, Draft, Emission, ErrorFields, ErrorSeverity, FeatureStep, Identifier, LifecycleFields,
    LifecycleStep, Logged, ProgressFields, SessionStep, Strip, format_time, parse_time,
};
use crate::event::text::plain;

const MAX_FEED: usize = 50;
const MAX_PROBLEMS: usize = 10;
const MAX_TEXT: usize = 240;

#[derive(Default)]
pub struct Build {
    /// The number of the latest emission; 0 while the batch is no build.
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
    /// The most features that have passed at once, so that mending a regression is not taken for progress.
    high_water: u32,
    told: Option<Told>,
    harness: Harness,
    work: Work,
    feed: VecDeque<FeedRow>,
    problems: Vec<ProblemRow>,
}

/// The progress that the harness last published.
struct Told {
    news: ProgressFields,
    /// The time of work at that moment.
    at: i64,
}

/// What the harness has taken over in this run, by publishing it.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is taken over on its own")]
struct Harness {
    /// Whether the build's present status is the harness's word.
    status: bool,
    sessions: bool,
    iterations: bool,
    current_feature: bool,
    progress: bool,
    /// The latest session that it has given a phase.
    phases_until: Option<u32>,
}

impl Build {
    pub fn is_running(&self) -> bool {
        self.count > 0 && self.status == BuildStatus::Running
    }

    pub fn is_second_start(&self, body: &Body) -> bool {
        self.is_running()
            && matches!(body, Body::BuildLifecycle(news) if news.event == LifecycleStep::BuildStarted)
    }

    /// Whether an emission has this id already.
    pub fn has_id(&self, id: &str, batch_id: &str) -> bool {
        let number = id.strip_prefix(batch_id).and_then(|rest| rest.strip_prefix(':')?.parse::<u64>().ok());
        number.is_some_and(|number| number <= self.count) || self.given_ids.contains(&xxh3_64(id.as_bytes()))
    }

    /// Makes the draft the build's next emission. An id that is taken gives way to a new one.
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

    /// Another process takes the build up.
    pub fn start_run(&mut self) {
        self.harness = Harness::default();
        self.clock.start_run();
        self.work.doing = None;
    }

    pub fn apply_change(&mut self, change: &ListChange, now: i64) {
        self.features.apply_change(change);
        self.told = None;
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
        // A harness that is run again may tell of the start again.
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
        if !is_second_start && let Some((tone, text)) = wording::feed_line(&emission.body, published) {
            if self.feed.len() == MAX_FEED {
                self.feed.pop_front();
            }
            self.feed.push_back(FeedRow { ts, tone, text: plain(&text, MAX_TEXT) });
        }
        self.work.apply(&emission.body, published);
        match &emission.body {
            Body::BuildLifecycle(news) => self.lifecycle(news, published, now),
            Body::Session(news) => {
                self.harness.sessions |= published && news.event == SessionStep::SessionStarted;
            }
            Body::Phase(news) if published => self.harness.phases_until = Some(news.session_number),
            Body::Iteration(_) => self.harness.iterations |= published,
            Body::Feature(news) => {
                self.harness.current_feature |= published && news.event == FeatureStep::FeatureStarted;
                self.features.apply(news, published, self.clock.read(now));
                self.note_passes(true, now);
            }
            Body::Progress(news) if published => {
                // What passes at the harness's first word may have passed before the build began.
                let is_first = self.told.is_none() && !self.harness.progress;
                self.harness.progress = true;
                self.tell(news, now);
                self.note_passes(!is_first, now);
            }
            Body::Error(news) => self.problem(news, ts),
            _ => {}
        }
    }

    fn tell(&mut self, news: &ProgressFields, now: i64) {
        self.told = Some(Told { news: view::bounded(news), at: self.clock.read(now) });
    }

    fn lifecycle(&mut self, news: &LifecycleFields, published: bool, now: i64) {
        self.status = match news.event {
            LifecycleStep::BuildStarted | LifecycleStep::BuildResumed => BuildStatus::Running,
            LifecycleStep::BuildCompleted => BuildStatus::Completed,
            LifecycleStep::BuildFailed => BuildStatus::Failed,
            LifecycleStep::BuildCancelled => BuildStatus::Cancelled,
            LifecycleStep::BuildPaused => BuildStatus::Paused,
        };
        self.harness.status = published;
        self.clock.set_running(self.status == BuildStatus::Running, now);
        let about = news.metadata.clone().unwrap_or_default();
        self.reason = about.reason.map(|reason| plain(&reason, MAX_TEXT));
        self.name = about.name.or(self.name.take());
        if published && (about.final_progress.is_some() || about.total_duration.is_some()) {
            let mut last = ProgressFields {
                progress: self.progress(),
                timing: self.timing(now),
                ..ProgressFields::default()
            };
            if let Some(end) = about.final_progress {
                last.progress = view::progress(end.completed, end.total);
            }
            last.timing.elapsed = about.total_duration.unwrap_or(last.timing.elapsed);
            self.tell(&last, now);
        }
    }

    fn note_passes(&mut self, is_our_work: bool, now: i64) {
        let progress = self.progress();
        if progress.completed > self.high_water && is_our_work {
            self.pace.note(self.clock.read(now), progress.completed - self.high_water);
        }
        // A list that was replaced by a shorter one starts afresh.
        let is_reachable = is_our_work && self.high_water <= progress.total;
        self.high_water = progress.completed.max(if is_reachable { self.high_water } else { 0 });
    }

    fn problem(&mut self, news: &ErrorFields, ts: i64) {
        let mut recovery = news.recovery.clone();
        if let Some(recovery) = &mut recovery {
            // What a harness adds here is unbounded.
            recovery.strip();
        }
        let new = ProblemRow {
            ts,
            problem_id: news.problem_id.as_deref().map(Into::into),
            severity: news.severity,
            code: news.error.code.as_deref().map(Into::into),
            message: plain(&news.error.message, MAX_TEXT),
            recovery,
        };
        self.problems.retain(|old| {
            old.problem_id != new.problem_id
                || (new.problem_id.is_none() && (&old.code, &old.message) != (&new.code, &new.message))
        });
        if self.problems.len() == MAX_PROBLEMS {
            let slight = self.problems.iter().position(|old| old.severity == ErrorSeverity::Warning);
            self.problems.remove(slight.unwrap_or(0));
        }
        self.problems.push(new);
    }
}
