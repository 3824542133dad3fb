//! A build as users get it. These are public and stored, and the TypeScript types are written from them.

use serde::Serialize;

use crate::event::emission::{
    BuildPhase, BuildProgress, BuildTiming, CurrentWork, ErrorSeverity, FeatureCategory, Recovery,
};
use crate::state::metrics::CostSource;

/// A build at one moment. It grows with the feature list, and with nothing else.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BuildSnapshot {
    pub build_id: String,
    pub name: Option<String>,
    pub status: BuildStatus,
    /// Why it failed, was cancelled or was paused.
    pub reason: Option<String>,
    pub progress: BuildProgress,
    pub timing: BuildTiming,
    /// For a build that is not running, what it did last.
    pub current_work: CurrentWork,
    /// The batch's cost in USD, as in its `totals`.
    pub estimated_cost: Option<f64>,
    pub cost_source: CostSource,
    pub max_iterations: Option<u32>,
    pub phase: Option<BuildPhase>,
    pub features: Vec<FeatureRow>,
    /// The latest 50 things worth telling, oldest first.
    pub feed: Vec<FeedRow>,
    /// Up to ten problems, each as it last stood, oldest first.
    pub errors: Vec<ProblemRow>,
    /// Pass it to `emissions()` as `after` to get all that follows this snapshot.
    pub last_emission_id: String,
    /// That emission's time, in milliseconds since the epoch.
    pub updated_at: i64,
}

/// `stopped`: its observer was closed before the build ended. `crashed`: its process died.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum BuildStatus {
    #[default]
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
    Stopped,
    Crashed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FeatureRow {
    pub feature_id: String,
    pub feature_index: u32,
    pub category: FeatureCategory,
    pub description: String,
    pub status: FeatureStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum FeatureStatus {
    Pending,
    InProgress,
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct FeedRow {
    pub ts: i64,
    pub tone: FeedTone,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum FeedTone {
    Success,
    Failure,
    Warning,
    Milestone,
    Action,
    Thought,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProblemRow {
    pub ts: i64,
    pub problem_id: Option<String>,
    pub severity: ErrorSeverity,
    pub code: Option<String>,
    pub message: String,
    pub recovery: Option<Recovery>,
}
