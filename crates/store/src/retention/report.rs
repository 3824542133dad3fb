//! What a cleanup did: the result of `cleanup(options)` and the command's `--json` output.

use serde::Serialize;

/// What a cleanup did, or in a dry run, would do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct CleanupReport {
    /// The log folder. Every `file` in the report is a name within it.
    pub dir: String,
    /// Whether this is only a plan, and nothing was changed.
    pub dry_run: bool,
    /// The changes, in order.
    pub actions: Vec<Action>,
    /// Files that the settings would have covered, but that were left alone on purpose.
    pub skipped: Vec<Skipped>,
    /// What went wrong. The other files were still dealt with.
    pub errors: Vec<Failure>,
    /// By how many bytes the folder shrank; 0 if it didn't.
    #[ts(type = "number")]
    pub freed_bytes: u64,
    /// By how many bytes the files that stay still exceed `maxSize`; 0 if they fit or there is no limit.
    #[ts(type = "number")]
    pub over_limit_bytes: u64,
}

/// One change to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupAction")]
#[serde(rename_all = "camelCase")]
pub struct Action {
    /// What was done.
    pub action: ActionKind,
    /// The batch that the file belongs to.
    pub batch_id: String,
    /// The summary that was written, the log that was archived, or the file that was removed.
    pub file: String,
    /// The size of what was removed or replaced.
    #[ts(type = "number")]
    pub bytes_before: u64,
    /// The size of what took its place.
    #[ts(type = "number")]
    pub bytes_after: u64,
    /// For `delete`, the setting that asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub reason: Option<DeleteReason>,
}

/// `summarize` writes a crashed batch's summary, `archive` turns a log into `<file>.zst`, `delete`
/// removes a log, archive or summary, and `clear` removes a temporary file that a killed process left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupActionKind")]
#[serde(rename_all = "camelCase")]
pub enum ActionKind {
    Summarize,
    Archive,
    Delete,
    Clear,
}

/// The setting that asked for a deletion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupDeleteReason")]
#[serde(rename_all = "camelCase")]
pub enum DeleteReason {
    DeleteAfter,
    MaxSize,
}

/// A file that was left alone on purpose.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupSkipped")]
pub struct Skipped {
    /// The file's name.
    pub file: String,
    /// Why it was left.
    pub reason: SkipReason,
}

/// `live`: an observer is writing the batch. `changed`: the file changed during the cleanup.
/// `foreign`: it is named like one of ours, but its content is something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupSkipReason")]
#[serde(rename_all = "camelCase")]
pub enum SkipReason {
    Live,
    Changed,
    Foreign,
}

/// Something that a cleanup could not do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ts_rs::TS)]
#[ts(rename = "CleanupError")]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The batch concerned; null where it is the folder as a whole.
    pub batch_id: Option<String>,
    /// What failed, on which path, and why.
    pub message: String,
}
