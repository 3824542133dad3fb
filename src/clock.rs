//! The time of day, and the detection of jumps in it: the machine was suspended, or its clock was set.
//!
//! The engine reads the clock at least once a second. So a jump that its own waiting doesn't explain is time in which
//! the process did not run. This works however the platform's clocks treat a suspension.

use std::time::{SystemTime, UNIX_EPOCH};

/// A smaller jump is put down to a busy machine, and counts as time that really passed.
const JUMP_MS: i64 = 2000;

#[inline]
pub fn now_ms() -> i64 {
    to_ms(SystemTime::now())
}

/// Milliseconds since the epoch. An earlier time counts as the epoch.
#[inline]
pub fn to_ms(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

pub struct Stamper {
    latest: i64,
    explained_until: i64,
}

impl Stamper {
    pub fn new(ts: i64) -> Self {
        Self { latest: ts, explained_until: ts }
    }

    /// Declares that the time up to `ts` is the engine's own waiting or work, and so no jump.
    pub fn explain(&mut self, ts: i64) {
        self.explained_until = self.explained_until.max(ts);
    }

    /// Returns the time to record for something that happened at `ts`, and the size of the jump before it, if any.
    /// Times never run backwards, except across a jump.
    #[inline]
    pub fn stamp(&mut self, ts: i64) -> (i64, Option<i64>) {
        let has_jumped = ts < self.latest - JUMP_MS || ts > self.latest.max(self.explained_until) + JUMP_MS;
        if has_jumped {
            let jump = ts - self.latest;
            *self = Self::new(ts);
            return (ts, Some(jump));
        }
        self.latest = self.latest.max(ts);
        (self.latest, None)
    }
}

#[cfg(test)]
mod tests {
    use super::Stamper;

    #[test]
    fn a_sleep_and_a_step_back_are_jumps() {
        let mut stamper = Stamper::new(100_000);
        assert_eq!(stamper.stamp(3_700_000), (3_700_000, Some(3_600_000)));
        assert_eq!(stamper.stamp(100_000), (100_000, Some(-3_600_000)));
    }

    #[test]
    fn the_engines_own_wait_is_no_jump() {
        let mut stamper = Stamper::new(100_000);
        stamper.explain(104_000);
        assert_eq!(stamper.stamp(104_100), (104_100, None));
    }

    #[test]
    fn an_event_that_a_tick_overtook_is_not_put_before_it() {
        let mut stamper = Stamper::new(100_000);
        assert_eq!(stamper.stamp(99_999), (100_000, None));
    }
}
