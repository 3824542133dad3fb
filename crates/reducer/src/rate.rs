//! How fast money is being spent now. An average over the whole batch would hide a burst behind its idle time.

use std::collections::VecDeque;

use observe_model::usage::Money;

const WINDOW_MS: i64 = 60_000;
/// A rate over less time than this would be mostly noise, so none is shown.
pub const MIN_RATE_MS: i64 = 1000;
/// A shorter rest, such as one between two prompts of a script, is part of the work.
const REST_MS: i64 = 1000;

#[derive(Default)]
pub struct SpendRate {
    /// What was spent in each of the latest seconds, under the time of its first call.
    spent: VecDeque<(i64, Money)>,
    /// When work last began after a rest.
    working_since: Option<i64>,
    resting_since: Option<i64>,
}

impl SpendRate {
    pub fn spend(&mut self, cost: Money, now: i64) {
        while self.spent.pop_front_if(|(at, _)| *at < now - WINDOW_MS).is_some() {}
        match self.spent.back_mut().filter(|(at, _)| now - *at < 1000) {
            Some((_, sum)) => *sum = sum.plus(cost),
            None => self.spent.push_back((now, cost)),
        }
    }

    /// A wait for a person is idle time too, unless others spent meanwhile.
    pub fn end_wait(&mut self, length_ms: i64, now: i64) {
        if length_ms >= REST_MS && self.spent.back().is_none_or(|(at, _)| *at <= now - length_ms + REST_MS) {
            self.working_since = Some(now);
        }
    }

    pub fn set_busy(&mut self, is_busy: bool, now: i64) {
        if !is_busy {
            self.resting_since = Some(now);
        } else if self
            .resting_since
            .take()
            .map_or(self.working_since.is_none(), |since| now - since >= REST_MS)
        {
            self.working_since = Some(now);
        }
    }

    /// USD a minute, for a batch that began at `start`.
    pub fn per_minute(&self, start: i64, now: i64) -> Option<f64> {
        let since = self.working_since.unwrap_or(start).max(now - WINDOW_MS);
        let spent =
            self.spent.iter().filter(|(at, _)| *at >= since).map(|(_, cost)| *cost).reduce(Money::plus)?;
        (now - since >= MIN_RATE_MS).then(|| spent.usd() * 60_000.0 / (now - since) as f64)
    }
}
