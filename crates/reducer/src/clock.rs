//! The reducer's time: the records' own, less sleeps and clock steps. It never runs backwards.

use observe_model::output::Output;

/// A record this much older than the one before shows that the clock was set back. A smaller difference only
/// means that the two are out of order.
const STEP_BACK_MS: i64 = 5000;
/// Keeps all arithmetic on times far from overflow. It is the end of the year 9999.
const MAX_TS: i64 = 253_402_207_200_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub started_at: Option<i64>,
    pub now: i64,
    skew: i64,
}

impl Clock {
    /// The reducer's time at the time of day `ts`.
    pub fn at(&mut self, ts: i64) -> i64 {
        let ts = ts.clamp(0, MAX_TS);
        if self.started_at.is_none() {
            (self.started_at, self.now) = (Some(ts), ts);
        }
        if ts - self.skew < self.now - STEP_BACK_MS {
            self.skew = ts - self.now;
        }
        (ts - self.skew).max(self.now)
    }

    /// Takes `ms` out of the time between the last record and one at `ts`.
    pub fn skip(&mut self, ms: i64, ts: i64) {
        if self.started_at.is_some() {
            self.skew = self.skew.saturating_add(ms.max(-MAX_TS)).min(ts.clamp(0, MAX_TS) - self.now);
        }
    }

    /// Takes out all of the time between the last record and one at `ts`.
    pub fn skip_to(&mut self, ts: i64) {
        self.skip(i64::MAX, ts);
    }

    /// `None` before the first record.
    pub fn time_of_day(&self) -> Option<i64> {
        self.started_at.map(|_| self.now + self.skew)
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.started_at.map_or(0, |start| (self.now - start) as u64)
    }

    /// The elapsed time at the time of day `ts`, which is not before the latest sleep.
    pub fn elapsed_at(&self, ts: i64) -> u64 {
        self.started_at.map_or(0, |start| (ts - self.skew - start).max(0) as u64)
    }

    /// How much time a record at `ts` would let pass.
    pub fn until(mut self, ts: i64) -> u64 {
        (self.at(ts) - self.now) as u64
    }

    pub fn moment<'a>(&self, line: u64, out: &'a mut Vec<Output>) -> Moment<'a> {
        Moment { now: self.now, skew: self.skew, line, out }
    }
}

/// The moment at which the reducer stands, and where its outputs go.
pub struct Moment<'a> {
    /// Time without sleeps and clock steps. Every duration is measured in it.
    pub now: i64,
    /// What to add to such a time to get the time of day.
    pub skew: i64,
    pub line: u64,
    pub out: &'a mut Vec<Output>,
}

impl Moment<'_> {
    pub fn ts(&self) -> i64 {
        self.now + self.skew
    }

    pub fn since(&self, start: i64) -> u64 {
        (self.now - start).max(0) as u64
    }
}
