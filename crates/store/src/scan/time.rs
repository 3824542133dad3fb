//! Reads a `ts` that is not in milliseconds, as other tools write it.
//!
//! The size of a time since the epoch tells its unit. Each range below is the years 2001 to 2286 in its own
//! unit, and as milliseconds would be early in 1970 or after the year 30000.

use std::fmt;

use observe_json::Envelope;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    /// `None` for milliseconds.
    #[inline]
    pub(super) fn of(ts: i64) -> Option<Self> {
        match ts {
            1_000_000_000..10_000_000_000 => Some(Self::Seconds),
            1_000_000_000_000_000..10_000_000_000_000_000 => Some(Self::Microseconds),
            1_000_000_000_000_000_000.. => Some(Self::Nanoseconds),
            _ => None,
        }
    }

    #[cold]
    pub(super) fn milliseconds(self, record: &Envelope) -> Option<i64> {
        #[derive(Deserialize)]
        struct Timed {
            ts: f64,
        }
        let whole = record.ts?;
        Some(match self {
            // The envelope has dropped the fraction.
            Self::Seconds => serde_json::from_str(record.text)
                .map_or(whole * 1000, |Timed { ts }| (ts * 1000.0).round() as i64),
            Self::Microseconds => whole / 1000,
            Self::Nanoseconds => whole / 1_000_000,
        })
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Seconds => "seconds",
            Self::Microseconds => "microseconds",
            Self::Nanoseconds => "nanoseconds",
        })
    }
}
