//! A build as users get it. These are public and stored, and the TypeScript types are written from them.

use serde::Serialize;

use crate::emission::{
    BuildPhase, BuildProgress, BuildTiming, CurrentWork, ErrorSeverity, FeatureCategory, Recovery,
};
use crate::metrics::CostSource;

/// A build at one moment. Only the feature list can make it large.
#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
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
    /// The latest 50 entries of the activity feed, oldest first.
    pub feed: Vec<FeedRow>,
    /// Up to ten problems, each in its latest state, oldest first.
    pub errors: Vec<ProblemRow>,
    /// Pass it to `emissions()` as `after` to get all that follows this snapshot.
    pub last_emission_id: String,
    /// That emission's time, in milliseconds since the epoch.
    pub updated_at: i64,
}

/// `stopped`: its observer was closed before the build ended. `crashed`: its process died.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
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

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct FeatureRow {
    pub feature_id: String,
    pub feature_index: u32,
    pub category: FeatureCategory,
    pub description: String,
    pub status: FeatureStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum FeatureStatus {
    Pending,
    InProgress,
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
pub struct FeedRow {
    pub ts: i64,
    pub tone: FeedTone,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum FeedTone {
    Success,
    Failure,
    Warning,
    Milestone,
    Action,
    Thought,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct ProblemRow {
    pub ts: i64,
    pub problem_id: Option<String>,
    pub severity: ErrorSeverity,
    pub code: Option<String>,
    pub message: String,
    pub recovery: Option<Recovery>,
}
