//! Formats times, percentages and lists of names, the same way for every view.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use observe_model::text::{counted, duration};

const MAX_NAMES: usize = 8;

/// In whole seconds: finer digits would only flicker.
pub fn seconds(ms: u64) -> String {
    if ms < 10_000 { format!("{}s", ms / 1000) } else { duration(ms) }
}

/// `format` is as for `strftime`.
pub fn local_time(ts: i64, zone: &TimeZone, format: &str) -> String {
    let time = Timestamp::from_millisecond(ts).map(|time| time.to_zoned_datetime(zone.clone()));
    time.map_or_else(|_| "an unknown time".into(), |time| time.strftime(format).to_string())
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// The parts that are present, with `between` between them. `None` if none is.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>, between: &str) -> Option<String> {
    parts.into_iter().flatten().reduce(|text, part| text + between + &part)
}

/// `Ripley, Dallas ×3`, or `12 sessions` where there are too many to name.
pub fn names<'a>(all: impl ExactSizeIterator<Item = &'a str>, noun: &str) -> String {
    let total = all.len() as u64;
    let mut tally: Vec<(&str, usize)> = Vec::new();
    for name in all {
        match tally.iter().position(|(known, _)| *known == name) {
            Some(at) => tally[at].1 += 1,
            None if tally.len() == MAX_NAMES => return counted(total, noun),
            None => tally.push((name, 1)),
        }
    }
    let entry = |(name, times): (&str, _)| if times > 1 { format!("{name} ×{times}") } else { name.into() };
    tally.into_iter().map(entry).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_said_once_and_too_many_are_only_counted() {
        assert_eq!(names(["Ash", "Kane", "Ash"].into_iter(), "session"), "Ash ×2, Kane");
        let crowd = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "a"];
        assert_eq!(names(crowd.into_iter(), "session"), "10 sessions");
    }
}
