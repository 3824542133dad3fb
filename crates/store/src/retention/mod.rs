//! Keeps the log folder small: archives old logs, and deletes them only when asked.
//!
//! - A whole copy of each log that is not being deleted is on disk at every moment.
//! - Slow work goes into a temporary file (a draft), without any lock that a writer needs. Files are swapped or removed
//!   only while holding the batch's gate (see `lock`), after checking that it has no writer and hasn't changed.
//! - Only one cleanup works on a folder at a time, so a draft of a batch without a writer was left by a dead process.
//! - A dry run does the same work but discards the output, so its plan and sizes are those of a real cleanup.

mod archive;
mod changes;
mod report;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use observe_config::RetentionOptions;

use self::changes::Changes;
pub use self::report::{Action, ActionKind, CleanupReport, DeleteReason, Failure, SkipReason, Skipped};
use self::sweep::Sweep;
#[cfg(test)]
use self::tests::fault_point;
use super::folder::Folder;

const DEFAULT_COMPRESS_AFTER: Duration = Duration::from_hours(24);

pub struct Policy {
    /// A log last modified at least this long ago is archived.
    pub compress_after: Duration,
    /// A log or archive last modified at least this long ago is deleted.
    pub delete_after: Option<Duration>,
    /// After archiving, the oldest batches are deleted until our files fit in this many bytes.
    pub max_size: Option<u64>,
    /// Whether a batch's summary is deleted with its log.
    pub summaries: bool,
}

impl From<RetentionOptions> for Policy {
    fn from(options: RetentionOptions) -> Self {
        Self {
            compress_after: options.compress_after.map_or(DEFAULT_COMPRESS_AFTER, |age| age.0),
            delete_after: options.delete_after.map(|age| age.0),
            max_size: options.max_size.map(|size| size.0),
            summaries: options.summaries.unwrap_or(false),
        }
    }
}

/// What one cleanup needs from its caller.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub dry_run: bool,
    pub now: SystemTime,
    /// Set it to stop the cleanup. It is read between blocks of 128 KiB.
    pub cancel: &'a AtomicBool,
    /// Never called while a writer could be waiting, so it may be slow.
    pub on_progress: &'a dyn Fn(Progress<'_>),
    /// The summary file's content for a log or an archive. It should give up once `cancel` is set.
    pub summarize: &'a dyn Fn(&Path) -> Result<Vec<u8>, String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// This cleanup is waiting for another one to finish with the folder. Reported once.
    Waiting,
    /// `done` of the log's `total` bytes are read for its summary. The caller's `summarize` reports this itself.
    Summarizing { log: &'a Path, done: u64, total: u64 },
    /// `done` of the log's `total` bytes are compressed. Reported for each block.
    Compressing { log: &'a Path, done: u64, total: u64 },
    /// `done` of the log's `total` bytes are compared with an archive. Reported for each block.
    Verifying { log: &'a Path, done: u64, total: u64 },
    /// An action is complete, or in a dry run, planned.
    Done(&'a Action),
}

/// Applies the policy to the folder. What fails is in the report, and doesn't stop the rest.
pub fn cleanup(folder: &Folder, policy: &Policy, task: Task<'_>) -> CleanupReport {
    let mut sweep = Sweep { folder, policy, task, changes: Changes::new(folder, task) };
    if let Err(error) = sweep.all() {
        sweep.changes.fail(None, &error);
    }
    sweep.changes.report
}

impl Task<'_> {
    fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    fn stop_if_cancelled(&self) -> io::Result<()> {
        if self.is_cancelled() { Err(io::Error::other("cancelled")) } else { Ok(()) }
    }

    /// A time in the future counts as now.
    fn has_aged(&self, modified: SystemTime, age: Duration) -> bool {
        self.now.duration_since(modified).unwrap_or_default() >= age
    }
}

/// A step at which tests kill the process, fail the disk or let a writer in.
#[cfg(not(test))]
#[expect(clippy::unnecessary_wraps, reason = "it fails only under test")]
fn fault_point(_step: &'static str) -> io::Result<()> {
    Ok(())
}
