//! The ends of a period as people write them: an age or a date.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::de::{Deserialize, Deserializer, Error as _};

use crate::units::parse_duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    AgeMs(i64),
    Day(Date),
}

impl std::str::FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.starts_with(|c: char| c.is_ascii_digit()) && text.contains(['-', '/']) {
            let day = Date::strptime("%Y-%m-%d", text).ok().filter(|day| day.year() >= 1970);
            return day.map(Self::Day).ok_or_else(|| format!("{text:?} is no date: write one as 2026-11-02"));
        }
        let age = parse_duration(text).map_err(|fault| format!("{fault}, or a date such as 2026-11-02"))?;
        Ok(Self::AgeMs(age.as_millis() as i64))
    }
}

impl<'de> Deserialize<'de> for Bound {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// From `since` up to `until`, which is not part of it, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub since: i64,
    pub until: i64,
}

impl Period {
    pub const ALL: Self = Self { since: i64::MIN, until: i64::MAX };

    /// A day at either end is part of the period.
    pub fn new(
        since: Option<Bound>,
        until: Option<Bound>,
        now: i64,
        zone: &TimeZone,
    ) -> Result<Self, String> {
        let moment = |bound, days_later| match bound {
            Bound::AgeMs(age) => Some(now - age),
            Bound::Day(day) => start_of(day, days_later, zone),
        };
        let since = since.and_then(|bound| moment(bound, 0)).unwrap_or(i64::MIN);
        let until = until.and_then(|bound| moment(bound, 1)).unwrap_or(i64::MAX);
        if since < until { Ok(Self { since, until }) } else { Err("`since` must be before `until`".into()) }
    }

    pub fn contains(self, ts: i64) -> bool {
        (self.since..self.until).contains(&ts)
    }

    /// The period of the same length that ends where this one begins. Whole days stay whole when the clocks change.
    pub fn previous(self, zone: &TimeZone) -> Self {
        let day_at = |ts| local_day(ts, zone).filter(|&day| start_of(day, 0, zone) == Some(ts));
        let by_days = day_at(self.since).zip(day_at(self.until));
        let since = by_days.and_then(|(first, end)| start_of(first, -(end - first).get_days(), zone));
        Self { since: since.unwrap_or(self.since - (self.until - self.since)), until: self.since }
    }
}

pub fn local_day(ts: i64, zone: &TimeZone) -> Option<Date> {
    Some(zone.to_datetime(jiff::Timestamp::from_millisecond(ts).ok()?).date())
}

fn start_of(day: Date, days_later: i32, zone: &TimeZone) -> Option<i64> {
    let day = day.checked_add(jiff::Span::new().try_days(days_later).ok()?).ok()?;
    Some(zone.to_timestamp(day.into()).ok()?.as_millisecond())
}
