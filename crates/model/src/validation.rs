//! How our count of a session compares with the runtime's own.

use serde::{Deserialize, Serialize};

pub const CREDITS_FIELD: &str = "nanoCredits";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, ts_rs::TS)]
pub struct Validation {
    pub status: ValidationStatus,
    /// Why it is `incomplete` or `unavailable`.
    pub reason: Option<String>,
    /// The figures that are more than 1% apart.
    pub differences: Vec<Difference>,
}

/// From the mildest to the worst. A session that was resumed gets the worst status of its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum ValidationStatus {
    #[default]
    Unavailable,
    Match,
    Incomplete,
    Mismatch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
pub struct Difference {
    /// `all models` for Copilot's credits.
    pub model: String,
    /// A count of calls or tokens, or `nanoCredits`: billionths of a credit.
    pub field: String,
    /// What we counted.
    pub observed: u64,
    /// What the runtime counted.
    pub reported: u64,
}
