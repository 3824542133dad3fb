//! What a report is asked for.

use jiff::tz::TimeZone;
use observe_config::period::{Bound, Period};
use observe_model::report::Key;

use crate::clock::now_ms;

pub const DAY_MS: i64 = 24 * 3_600_000;

pub struct Question {
    pub by: Vec<Key>,
    pub period: Period,
    pub compares: bool,
    pub zone: TimeZone,
}

impl Question {
    /// A comparison needs a period with both ends. By default that is the last seven days.
    pub fn new(by: &[Key], [since, until]: [Option<Bound>; 2], compares: bool) -> Result<Self, String> {
        let (now, zone) = (now_ms(), TimeZone::system());
        let mut period = Period::new(since, until, now, &zone)?;
        if compares {
            period.until = if until.is_some() { period.until } else { now.max(period.since + 1) };
            period.since = if since.is_some() { period.since } else { period.until - 7 * DAY_MS };
        }
        let mut keys = Vec::new();
        for key in by.iter().chain(by.is_empty().then_some(&Key::Day)) {
            if !keys.contains(key) {
                keys.push(*key);
            }
        }
        Ok(Self { by: keys, period, compares, zone })
    }

    /// A period in local time, without the time of day where it is whole days.
    pub fn words(&self, period: Period) -> String {
        let write = |ts: i64, is_end: bool| {
            let time = self.zone.to_datetime(jiff::Timestamp::from_millisecond(ts).ok()?);
            let day = if is_end { time.date().yesterday().ok()? } else { time.date() };
            Some(if time.time() == jiff::civil::Time::midnight() {
                day.to_string()
            } else {
                time.strftime("%F %R").to_string()
            })
        };
        match (write(period.since, false), write(period.until, true)) {
            (Some(since), Some(until)) if since == until => since,
            (Some(since), Some(until)) => format!("{since} to {until}"),
            (Some(since), None) => format!("Since {since}"),
            (None, Some(until)) => format!("Until {until}"),
            (None, None) => "In all".into(),
        }
    }
}
