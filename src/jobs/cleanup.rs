//! Runs a cleanup of the log folder, for an observer, the command or the library.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use observe_config::options::{Age, Size};
use observe_config::{RetentionOptions, Settings};
use observe_sources::Rules;
use observe_store::folder::Folder;
use observe_store::reader;
use observe_store::retention::{self, CleanupReport, Progress, Task};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    pub dir: Option<String>,
    pub compress_after: Option<Age>,
    pub delete_after: Option<Age>,
    pub max_size: Option<Size>,
    pub summaries: Option<bool>,
    pub dry_run: Option<bool>,
}

impl Request {
    /// Only the age for archiving falls back on the settings: what is deleted has to be asked for each time.
    pub fn retention(&self, settings: &Settings) -> RetentionOptions {
        let Self { delete_after, max_size, summaries, .. } = *self;
        let configured = settings.retention.and_then(|retention| retention.compress_after);
        RetentionOptions {
            compress_after: self.compress_after.or(configured),
            delete_after,
            max_size,
            summaries,
        }
    }
}

pub struct Cleanup<'a> {
    pub folder: &'a Folder,
    /// Needed to write the missing summary of a batch that crashed.
    pub rules: &'a Rules,
    pub retention: RetentionOptions,
    pub dry_run: bool,
}

impl Cleanup<'_> {
    pub fn run(&self, cancel: &AtomicBool, on_progress: &dyn Fn(Progress<'_>)) -> CleanupReport {
        let summarize = &|log: &Path| {
            reader::missing_summary(log, self.rules, |done, total| {
                on_progress(Progress::Summarizing { log, done, total: total.unwrap_or(done) });
                !cancel.load(Relaxed)
            })
        };
        let task = Task { dry_run: self.dry_run, now: SystemTime::now(), cancel, on_progress, summarize };
        retention::cleanup(self.folder, &self.retention.into(), task)
    }
}
