//! Plays a log's records in their order and at their pace, with the snapshots that went with them.

use std::time::{Duration, Instant};

use observe_json::Envelope;
use observe_model::own::{Losses, Own};
use observe_model::record::{Event, Record};
use observe_model::snapshot::Snapshot;
use observe_reducer::State;
use observe_reducer::focus::Focus;
use observe_sources::reread::Lines;
use observe_store::reader::Reading;

use super::work::{Cancelled, Outlet};

const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(250);
/// A replay that is held up for longer than this continues at its normal pace, instead of rushing to catch up.
const MAX_BEHIND: Duration = Duration::from_secs(1);
const MAX_WAIT: Duration = Duration::from_hours(24 * 365);

pub struct Pace {
    /// Above zero; infinite for no waiting at all.
    pub speed: f64,
    /// Longer pauses in the log are shortened to this, before `speed` applies.
    pub max_gap: Option<Duration>,
    /// Only this agent or team member, with its sub-agents.
    pub agent: Option<String>,
}

/// Reads `2`, `0.5`, `10x` or `max`.
pub fn parse_speed(text: &str) -> Result<f64, String> {
    let speed = if text == "max" { Ok(f64::INFINITY) } else { text.trim_end_matches('x').parse() };
    speed.ok().filter(|speed| *speed > 0.0).ok_or_else(|| "expected a number above 0, or max".into())
}

/// When snapshots are made. There is always one of the last state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SnapshotTiming {
    Never,
    /// Four times a second, however fast the replay.
    ByClock,
    /// At each change, but at most four times in each second of the log's time. The snapshots are the same at any
    /// speed.
    ByLog,
}

pub enum Played<'a> {
    /// Its JSON text, redacted.
    Record(&'a str),
    Snapshot(&'a Snapshot),
}

/// Who gets what is played. A closure takes it all at the pace that was asked for.
pub trait Audience {
    /// `lines` is how many of the log's lines have been played.
    fn take(&mut self, played: Played, lines: u64) -> Result<(), Cancelled>;

    /// Waits up to `length`. A person may end that early, with a cue.
    fn wait(&mut self, length: Duration, outlet: &Outlet) -> Result<Option<Cue>, Cancelled> {
        outlet.sleep(length).map(|()| None)
    }
}

impl<F: FnMut(Played) -> Result<(), Cancelled>> Audience for F {
    fn take(&mut self, played: Played, _: u64) -> Result<(), Cancelled> {
        self(played)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cue {
    /// At this speed.
    Play(f64),
    Pause,
    /// Up to the next thing that an agent does, and then pause.
    Step,
}

/// Returns the last snapshot, which is not given to `audience`. Records are given only if there are `lines` to
/// redact them.
pub fn replay(
    reading: &mut Reading,
    lines: Option<Lines>,
    pace: &Pace,
    snapshots: SnapshotTiming,
    outlet: &Outlet,
    audience: &mut dyn Audience,
) -> Result<Snapshot, String> {
    let is_live = reading.is_live();
    let now = Instant::now();
    let mut player = Player {
        lines,
        pace,
        snapshots,
        outlet,
        audience,
        speed: pace.speed,
        is_stepping: false,
        played: 0,
        focus: pace.agent.as_deref().map(Focus::on),
        passed_over_ms: 0,
        due: None,
        next_snapshot: now,
        shown_ms: None,
        is_dirty: false,
    };
    let Reading { records, state, .. } = reading;
    while let Some(played) = records.next(|records, line| player.play(state, records, line))? {
        played?;
    }
    reading.state.catch_up();
    if !is_live {
        reading.end();
    }
    let last = reading.snapshot();
    let Some(focus) = &player.focus else { return Ok(last) };
    focus.check(&last)?;
    Ok(focus.narrow(last, &reading.state))
}

struct Player<'a> {
    lines: Option<Lines>,
    pace: &'a Pace,
    snapshots: SnapshotTiming,
    outlet: &'a Outlet,
    audience: &'a mut dyn Audience,
    speed: f64,
    is_stepping: bool,
    /// How many lines have been applied.
    played: u64,
    focus: Option<Focus>,
    /// The log's time that records outside the focus have taken since the latest record in focus.
    passed_over_ms: u64,
    /// When the latest record was due; `None` before the first record in focus.
    due: Option<Instant>,
    next_snapshot: Instant,
    /// The log's elapsed time at the latest snapshot, and whether a record has come since.
    shown_ms: Option<u64>,
    is_dirty: bool,
}

impl Player<'_> {
    /// Every record goes through the reducer, but only those in focus are waited for and given.
    fn play(&mut self, state: &mut State, records: &[Record], line: &Envelope) -> Result<(), Cancelled> {
        let record = &records[0];
        // The replay doesn't wait through a sleep of the machine, or through the time between two runs.
        let takes_time = record.line > 0 && !matches!(record.own(), Some(Own::Clock { .. } | Own::Start(_)));

        if self.is_stepping {
            self.passed_over_ms = 0;
        } else if takes_time && self.is_in_focus(record, state) {
            self.wait(state, record.ts)?;
        } else if takes_time && self.due.is_some() {
            self.passed_over_ms += state.clock().until(record.ts);
        }
        state.apply(records, &mut Vec::new());
        self.played += 1;
        self.outlet.check()?;
        if !self.is_in_focus(record, state) {
            return Ok(());
        }
        self.is_dirty = true;
        self.due.get_or_insert_with(Instant::now);
        if self.is_stepping && records.iter().any(|record| is_a_step(&record.event)) {
            self.obey(Cue::Pause, state)?;
        }
        let Some(lines) = &mut self.lines else { return Ok(()) };
        self.audience.take(Played::Record(&lines.redacted(record, line)), self.played)
    }

    /// Returns once the replay is to go on. What was left of the current wait goes by at the new speed.
    fn obey(&mut self, mut cue: Cue, state: &State) -> Result<(), Cancelled> {
        let left =
            self.due.filter(|_| !self.is_stepping).map(|due| due.saturating_duration_since(Instant::now()));
        if cue == Cue::Pause {
            self.show(state)?;
        }
        while cue == Cue::Pause {
            cue = self.audience.wait(SNAPSHOT_INTERVAL, self.outlet)?.unwrap_or(cue);
        }
        self.is_stepping = cue == Cue::Step;
        let mut length = Duration::ZERO;
        if let Cue::Play(speed) = cue {
            let seconds =
                left.unwrap_or_default().as_secs_f64() * std::mem::replace(&mut self.speed, speed) / speed;
            length = Duration::try_from_secs_f64(seconds).unwrap_or_default().min(MAX_WAIT);
        }
        self.due = Some(Instant::now() + length);
        Ok(())
    }

    /// Records that the reader adds, whose line is 0, are never played.
    fn is_in_focus(&self, record: &Record, state: &State) -> bool {
        record.line > 0 && self.focus.as_ref().is_none_or(|focus| focus.takes(record, state))
    }

    /// Waits for the record at `ts`, while the state's time moves towards it.
    fn wait(&mut self, state: &mut State, ts: i64) -> Result<(), Cancelled> {
        let Some(due) = self.due else { return Ok(()) };
        let gap_ms = state.clock().until(ts);
        let pause_ms = gap_ms + std::mem::take(&mut self.passed_over_ms);
        if pause_ms == 0 {
            return Ok(());
        }
        let elapsed_ms = state.clock().elapsed_ms();
        let is_time = self
            .shown_ms
            .is_none_or(|shown| elapsed_ms + gap_ms >= shown + SNAPSHOT_INTERVAL.as_millis() as u64);
        if self.snapshots == SnapshotTiming::ByLog && self.is_dirty && is_time {
            self.show(state)?;
        }
        let gap = Duration::from_millis(pause_ms).min(self.pace.max_gap.unwrap_or(Duration::MAX));
        let length =
            Duration::try_from_secs_f64(gap.as_secs_f64() / self.speed).unwrap_or(MAX_WAIT).min(MAX_WAIT);
        self.due = Some(if due.elapsed() > MAX_BEHIND { Instant::now() } else { due } + length);
        loop {
            let now = Instant::now();
            let left = self.due.map(|due| due.saturating_duration_since(now)).unwrap_or_default();
            let is_shown = self.snapshots == SnapshotTiming::ByClock && now >= self.next_snapshot;
            if is_shown {
                let share =
                    if left.is_zero() { 0.0 } else { (left.div_duration_f64(gap) * self.speed).min(1.0) };
                state.advance(ts - (gap_ms as f64 * share) as i64, &mut Vec::new());
                self.show(state)?;
            }
            // Even at full speed, the audience has a say after each snapshot.
            if left.is_zero() && !is_shown {
                break;
            }
            let until_snapshot = self.next_snapshot.saturating_duration_since(now);
            let length =
                if self.snapshots == SnapshotTiming::ByClock { left.min(until_snapshot) } else { left };
            match self.audience.wait(length, self.outlet)? {
                Some(cue) => self.obey(cue, state)?,
                None if left.is_zero() => break,
                None => {}
            }
        }
        let mut fell_due = Vec::new();
        if self.snapshots == SnapshotTiming::ByLog {
            state.advance(ts, &mut fell_due);
        }
        if fell_due.is_empty() { Ok(()) } else { self.show(state) }
    }

    fn show(&mut self, state: &State) -> Result<(), Cancelled> {
        let whole = state.snapshot(Losses::default());
        let snapshot = match &self.focus {
            Some(focus) => focus.narrow(whole, state),
            None => whole,
        };
        self.audience.take(Played::Snapshot(&snapshot), self.played)?;
        (self.shown_ms, self.is_dirty) = (Some(snapshot.elapsed_ms), false);
        self.next_snapshot = Instant::now() + SNAPSHOT_INTERVAL;
        Ok(())
    }
}

/// Whether the event changes what the table or a story says of an agent.
fn is_a_step(event: &Event) -> bool {
    use Event::{
        Abort, Answer, Ask, CallFailure, CompactionEnd, Error, Idle, Prompt, SubagentEnd, SubagentStart,
        ToolEnd, ToolStart, Usage,
    };
    matches!(
        event,
        Prompt { .. }
            | Usage(_)
            | CallFailure { .. }
            | ToolStart(_)
            | ToolEnd(_)
            | Ask { .. }
            | Answer { .. }
            | SubagentStart(_)
            | SubagentEnd { .. }
            | CompactionEnd(_)
            | Error { .. }
            | Abort
            | Idle { .. }
    )
}
