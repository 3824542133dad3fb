//! A build that no observer saw, put together from its sessions' transcripts and its feature list.
//!
//! Each transcript is followed as `watch` follows it, which gives its cost. Its records also go through one more
//! reducer and a deriver, which all the sessions share. That gives the emissions that an observer would have logged.

mod feature_list;
mod shared;

use std::path::{Path, PathBuf};

use observe_model::build::{BuildSnapshot, BuildStatus};
use observe_model::metrics::Metrics;
use observe_model::own::{Own, SessionEnd};
use observe_model::record::{Event, Record};
use observe_model::snapshot::BatchState;
use observe_model::usage::Tally;
use observe_sources::Rules;
use observe_store::reader::Reading;
use observe_store::scan::Access;

pub use self::feature_list::{FeatureList, feature_list_bytes};
use self::shared::Shared;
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
    /// The lines that are still to be read begin at this time. It is not opened until then, since a long build has
    /// more files than a process may hold open.
    Waiting(i64),
    Followed(Box<Follower>),
    Ended,
}

/// What becomes of a transcript that is no longer followed.
pub type Ending = Result<Box<Follower>, String>;

impl TranscriptBuild {
    pub fn new(name: &str, features: FeatureList, scope: Scope, rules: &Rules) -> Self {
        Self { shared: Shared::new(name, rules), transcripts: Vec::new(), features, scope, was_killed: false }
    }

    /// Takes transcripts that are new or have grown, in any order.
    pub fn add(&mut self, logs: Vec<PathBuf>) {
        for log in logs {
            match self.transcripts.iter_mut().find(|known| known.log == log) {
                Some(Transcript { phase: phase @ Phase::Ended, .. }) => *phase = Phase::Waiting(i64::MAX),
                Some(_) => {}
                None => self.transcripts.push(Transcript {
                    phase: Phase::Waiting(start_of(&log, &self.shared.rules).unwrap_or(i64::MAX)),
                    log,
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
        let is_followed = |index: &usize| matches!(self.transcripts[*index].phase, Phase::Followed(_));
        let mut earlier = (0..self.transcripts.len()).filter(is_followed).collect::<Vec<_>>().into_iter();
        while let Some(index) = earlier.next().or_else(|| Some(self.waiting().min()?.1)) {
            let horizon =
                self.waiting().filter(|&(_, other)| other != index).min().map_or(i64::MAX, |(ts, _)| ts);
            let transcript = &mut self.transcripts[index];
            let ending = match transcript.poll(&mut self.shared, horizon, now, go_on) {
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

    /// When each transcript that waits for its turn goes on, and its index.
    fn waiting(&self) -> impl Iterator<Item = (i64, usize)> {
        let of_transcript = |(index, transcript): (usize, &Transcript)| match transcript.phase {
            Phase::Waiting(ts) => Some((ts, index)),
            Phase::Followed(_) | Phase::Ended => None,
        };
        self.transcripts.iter().enumerate().filter_map(of_transcript)
    }

    /// The transcripts that may still grow.
    fn followed(&self) -> impl Iterator<Item = &Reading> {
        self.transcripts.iter().filter_map(|transcript| match &transcript.phase {
            Phase::Followed(follower) => Some(follower.reading()),
            Phase::Waiting(_) | Phase::Ended => None,
        })
    }

    /// `None` until a session has begun.
    pub fn snapshot(&self, now: i64) -> Option<(BuildSnapshot, Metrics)> {
        let mut spent = Tally::default();
        self.transcripts.iter().for_each(|transcript| spent.add(&transcript.spent));
        let (state, totals) = (&self.shared.state, Metrics::of(&spent));
        let is_running = self.followed().any(|reading| reading.state.is_busy() || reading.is_live());
        let (batch, ts) = match (is_running, self.was_killed) {
            (true, _) => (BatchState::Live, if state.is_busy() { now } else { state.clock().time_of_day()? }),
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
    /// Returns the follower once the session has ended. If the session was resumed after `horizon`, when another
    /// began, the rest of it waits for its turn.
    fn poll(
        &mut self,
        shared: &mut Shared,
        horizon: i64,
        now: i64,
        go_on: GoOn,
    ) -> Result<Option<Box<Follower>>, String> {
        let mut follower = match std::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Waiting(_) => Box::new(Follower::open(&self.log, shared.rules.clone(), now)?),
            Phase::Followed(follower) => follower,
            Phase::Ended => return Ok(None),
        };
        let (given, mut resumed_at) = (self.lines, None);
        follower.poll_with(now, go_on, &mut |earlier_lines, records, line| {
            if earlier_lines < self.lines || resumed_at.is_some() {
                return;
            }
            let Record { ts, session, event, .. } = &records[0];
            let begins_leg = matches!(event, Event::SessionStart { .. })
                || matches!(records[0].own(), Some(Own::Clock { .. }));
            if begins_leg && *ts > horizon && self.lines > given {
                resumed_at = Some(*ts);
                return;
            }
            if records[0].own().is_none() {
                (*session).clone_into(&mut self.session);
            }
            self.lines = earlier_lines + 1;
            shared.apply(records, line);
        })?;
        if let Some(ts) = resumed_at {
            shared.end_session(&self.session, SessionEnd::RuntimeLost);
            self.phase = Phase::Waiting(ts);
            return Ok(None);
        }
        self.spent = follower.reading().state.total();
        if follower.end().is_some() {
            return Ok(Some(follower));
        }
        self.phase = Phase::Followed(follower);
        Ok(None)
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
