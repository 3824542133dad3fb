//! What a runtime's totals add to the calls that were booked one by one.
//!
//! Some runtimes report only part of each call as it happens, and some calls not at all. Their source compares what it
//! has booked with the totals when they come, and gives the reducer the result. This is stored data, since a line
//! keeps it among its facts.

use serde::{Deserialize, Serialize};

use crate::usage::Charge;
use crate::validation::Difference;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settlement {
    pub coverage: Coverage,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charges: Vec<LateCharge>,
    /// The models whose calls were booked without a price, and whose whole cost is among the charges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub priced_models: Vec<String>,
    /// The figures in which the booked calls exceed the totals.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// Whether the charges may be those of earlier prompts too, so that the latest prompt must not bear them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spans_prompts: bool,
}

/// How much of the session's spend is booked, once a settlement is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Work goes on, and later totals will hold more.
    #[default]
    SoFar,
    Whole,
    /// Something was spent that no totals will ever hold.
    Lacking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LateCharge {
    /// The agents that may have spent it: a sub-agent's id, or `None` for the session's own agent. If there are
    /// several, it goes to the unattributed row.
    pub spenders: Vec<Option<String>>,
    #[serde(flatten)]
    pub charge: Charge,
}
