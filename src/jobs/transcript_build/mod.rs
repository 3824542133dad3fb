//! A build that no observer saw, put together from its sessions' transcripts and its feature list.
//!
//! Each transcript is followed as `watch` follows it, which gives its cost. Its records also go through one more
//! reducer and a [`Deriver`], which all the sessions share. That gives the emissions that an observer would have logged.

mod feature_list;

use std::path::{Path, PathBuf};

use observe_config::build::BuildOptions;
use observe_json::Envelope;
use observe_model::build::{BuildSnapshot, BuildStatus};
use observe_model::clue::Clue;
use observe_model::metrics::Metrics;
use observe_model::own::{Own, SessionEnd};
use observe_model::record::Record;
use observe_model::snapshot::BatchState;
use observe_model::usage::Tally;
use observe_reducer::State;
use observe_reducer::build::derive::Deriver;
use observe_sources::{Rules, clues, reread};
use observe_store::reader::Reading;
use observe_store::scan::Access;

pub use self::feature_list::{FeatureList, feature_list_bytes};
use super::follow::{Follower, GoOn};

/// Which of the build's sessions are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// All of them, so the features that pass have taken all their time.
    Whole,
    /// One, which says nothing of how long those features took.
    OneSession,
}

pub struct TranscriptBuild {
    shared: Shared,
    /// In the order in which they were read.
    transcripts: Vec<Transcript>,
    pub features: FeatureList,
    scope: Scope,
    /// Whether the latest session to end was killed.
    was_killed: bool,
}

struct Transcript {
    log: PathBuf,
    phase: Phase,
    /// How many of its lines the shared reducer has had. A resumed session's transcript is read from its start.
    lines: u64,
    /// The session of the latest of those lines.
    session: String,
    spent: Tally,
}

enum Phase {
    /// It is not opened until its turn, since a long build has more files than a process may hold open.
    Waiting,
    Followed(Box<Follower>),
    Ended,
}

/// What becomes of a transcript that is no longer followed.
pub type Ending = Result<Box<Follower>, String>;

impl TranscriptBuild {
    pub fn new(name: &str, features: FeatureList, scope: Scope, rules: &Rules) -> Self {
        let name: String = rules.redactor.name(name).into();
        let state = State::new(&name);
        let deriver = Deriver::new(&BuildOptions::default(), &state);
        let shared = Shared { state, deriver, rules: rules.clone(), name };
        Self { shared, transcripts: Vec::new(), features, scope, was_killed: false }
    }

    /// Takes transcripts that are new or have grown, in any order.
    pub fn add(&mut self, mut logs: Vec<PathBuf>) {
        logs.sort_by_cached_key(|log| start_of(log, &self.shared.rules));
        for log in logs {
            match self.transcripts.iter_mut().find(|known| known.log == log) {
                Some(Transcript { phase: phase @ Phase::Ended, .. }) => *phase = Phase::Waiting,
                Some(_) => {}
                None => self.transcripts.push(Transcript {
                    log,
                    phase: Phase::Waiting,
                    lines: 0,
                    session: String::new(),
                    spent: Tally::default(),
                }),
            }
        }
    }

    /// Catches up with the files. `on_end` hears of each transcript that has ended or can't be read.
    pub fn poll<E>(
        &mut self,
        now: i64,
        go_on: GoOn,
        mut on_end: impl FnMut(Ending) -> Result<(), E>,
    ) -> Result<(), E> {
        for transcript in &mut self.transcripts {
            let ending = match transcript.poll(&mut self.shared, now, go_on) {
                Ok(None) => continue,
                Ok(Some(follower)) => {
                    self.was_killed = follower.reading().snapshot().state == BatchState::Crashed;
                    let reason = if self.was_killed { SessionEnd::RuntimeLost } else { SessionEnd::Detached };
                    self.shared.end_session(&transcript.session, reason);
                    Ok(follower)
                }
                Err(why) => {
                    transcript.spent.is_lower_bound = true;
                    Err(why)
                }
            };
            on_end(ending)?;
        }
        self.shared.read_features(&mut self.features, self.scope);
        Ok(())
    }

    /// The transcripts that may still grow.
    fn followed(&self) -> impl Iterator<Item = &Reading> {
        self.transcripts.iter().filter_map(|transcript| match &transcript.phase {
            Phase::Followed(follower) => Some(follower.reading()),
            Phase::Waiting | Phase::Ended => None,
        })
    }

    /// `None` until a session has begun.
    pub fn snapshot(&self, now: i64) -> Option<(BuildSnapshot, Metrics)> {
        let mut spent = Tally::default();
        self.transcripts.iter().for_each(|transcript| spent.add(&transcript.spent));
        let (state, totals) = (&self.shared.state, Metrics::of(&spent));
        let is_running = self.followed().any(|reading| reading.state.is_busy() || reading.is_live());
        let (batch, ts) = match (is_running, self.was_killed) {
            (true, _) => (BatchState::Live, now),
            (false, true) => (BatchState::Crashed, state.clock().time_of_day()?),
            (false, false) => (BatchState::Finished, state.clock().time_of_day()?),
        };
        Some((state.build.snapshot(batch, &totals, state.clock().at(ts))?, totals))
    }

    /// Whether no session runs, and no further one is to be expected.
    pub fn is_over(&self, build: Option<&BuildSnapshot>) -> bool {
        let is_done = build.is_some_and(|build| build.status == BuildStatus::Completed);
        self.followed().next().is_none() && (is_done || self.scope == Scope::OneSession)
    }
}

impl Transcript {
    /// Returns the follower once the session has ended.
    fn poll(&mut self, shared: &mut Shared, now: i64, go_on: GoOn) -> Result<Option<Box<Follower>>, String> {
        let mut follower = match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Waiting => Box::new(Follower::open(&self.log, shared.rules.clone(), now)?),
            Phase::Followed(follower) => follower,
            Phase::Ended => return Ok(None),
        };
        follower.poll_with(now, go_on, &mut |earlier_lines, records, line| {
            if earlier_lines >= self.lines {
                self.lines = earlier_lines + 1;
                if records[0].own().is_none() {
                    records[0].session.clone_into(&mut self.session);
                }
                shared.apply(records, line);
            }
        })?;
        self.spent = follower.reading().state.total();
        if follower.end().is_some() {
            return Ok(Some(follower));
        }
        self.phase = Phase::Followed(follower);
        Ok(None)
    }
}

/// The reducer and the deriver that all sessions go through.
struct Shared {
    state: State,
    deriver: Deriver,
    rules: Rules,
    name: String,
}

impl Shared {
    fn apply(&mut self, records: &[Record], line: &Envelope) {
        self.state.apply(records, &mut Vec::new());
        let mut clues = clues(&line.type_name, &|| reread::payload(line.data, &self.rules.redactor));
        for record in records {
            self.deriver.observe(record, Clue::take_for(&record.event, &mut clues), &self.state);
            self.apply_derived();
        }
        self.deriver.advance(false, &self.state);
    }

    fn end_session(&mut self, session: &str, reason: SessionEnd) {
        if self.state.is_ended_by(session, reason) {
            self.apply_own(session, Own::SessionEnd { reason });
        }
        self.deriver.end_lost_session(session, &self.state);
        self.apply_derived();
    }

    fn read_features(&mut self, features: &mut FeatureList, scope: Scope) {
        if self.state.clock().started_at.is_none() {
            return;
        }
        let entries = features.news(&self.rules.redactor);
        if let Some(mut change) = entries.and_then(|list| self.deriver.read_list(list, true, &self.state)) {
            // A baseline is kept out of the pace. These features get no emission all the same, since their time is
            // unknown.
            change.baseline &= scope == Scope::OneSession;
            self.apply_own("", Own::Features(change));
        }
        self.deriver.advance(true, &self.state);
        self.apply_derived();
    }

    fn apply_derived(&mut self) {
        while let Some(ts) = self.state.clock().time_of_day()
            && let Some(draft) = self.deriver.next(&self.state)
        {
            let logged = self.state.build.seal(draft, false, ts, &self.name);
            self.apply_own("", Own::Emission(logged.into()));
        }
    }

    /// Applies it as of the latest record.
    fn apply_own(&mut self, session: &str, own: Own) {
        if let Some(ts) = self.state.clock().time_of_day() {
            self.state.apply(&[Record::of_own(own, ts, 0, "", session)], &mut Vec::new());
        }
    }
}

/// The time of a transcript's first record. A file's own times are no guide, since copying changes them.
fn start_of(log: &Path, rules: &Rules) -> Option<i64> {
    let mut reading = Reading::open(log, Access::Stream, rules).ok()?;
    while reading.state.clock().started_at.is_none() && reading.step().ok()? {}
    reading.state.clock().started_at
}

/// Whether the file is a runtime's transcript rather than an observer's log.
pub fn is_transcript(log: &Path, rules: &Rules) -> bool {
    let look = || {
        let mut records = Reading::open(log, Access::Stream, rules).ok()?.records;
        let is_bare = records.next(|_, line| line.is_bare()).ok()??;
        Some(is_bare || records.is_translated())
    };
    // Reading the start of a pipe would take it from the reader that follows.
    log.is_file() && look() == Some(true)
}
