//! Every change that a cleanup makes to the folder, each made safely and entered in the report.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::archive::pack;
use super::survey::{Batch, OwnFile};
use super::{
    Action, ActionKind, CleanupReport, DeleteReason, Failure, Progress, SkipReason, Skipped, Task,
    fault_point,
};
use crate::batch_id::BatchId;
use crate::files::{Draft, failed, remove_if_present, sync_folder};
use crate::folder::Folder;
use crate::lock::{GATE, GATE_WAIT, LOCK, Sidecar, has_writer};

/// How long to wait for another cleanup of the folder.
const CLEANUP_LOCK_WAIT: Duration = Duration::from_mins(2);
const RETRY: Duration = Duration::from_millis(2);

/// Why a change was not made.
enum NotDone {
    Skip(SkipReason),
    Fail(io::Error),
}

impl From<io::Error> for NotDone {
    fn from(error: io::Error) -> Self {
        Self::Fail(error)
    }
}

pub struct Changes<'a> {
    folder: &'a Folder,
    task: Task<'a>,
    /// By how many bytes the actions so far have changed the folder's size.
    growth: i64,
    pub report: CleanupReport,
}

impl<'a> Changes<'a> {
    pub fn new(folder: &'a Folder, task: Task<'a>) -> Self {
        let dir = folder.path().display().to_string();
        let report = CleanupReport { dir, dry_run: task.dry_run, ..CleanupReport::default() };
        Self { folder, task, growth: 0, report }
    }

    /// Waits for the folder's cleanup lock. A dry run doesn't take it, since that would create a file.
    pub fn lock_folder(&self, path: &Path) -> io::Result<Option<Sidecar>> {
        if self.task.dry_run {
            return Ok(None);
        }
        if let Some(lock) = Sidecar::try_take(path.to_owned())? {
            return Ok(Some(lock));
        }
        (self.task.on_progress)(Progress::Waiting);
        self.wait_for(path, CLEANUP_LOCK_WAIT, "another cleanup is still at work; try again later").map(Some)
    }

    /// Removes a draft or a sidecar that a killed process left. An empty one isn't worth a mention.
    pub fn clear(&mut self, id: &BatchId, path: &Path, bytes: u64) {
        // `behind_gate` removes the gate's file as it releases it. Removing it sooner would let a writer in.
        let is_gate = path == self.folder.file(id, GATE);
        match self.behind_gate(id, &[], || if is_gate { Ok(()) } else { remove_if_present(path) }) {
            Ok(()) if bytes > 0 => self.report_action(action(ActionKind::Clear, id, path, bytes, 0)),
            Ok(()) | Err(NotDone::Skip(_)) => {}
            Err(NotDone::Fail(error)) => self.fail(Some(id), &error),
        }
    }

    /// Turns the log into its archive, after writing its summary. If the summary fails, the log stays as it is.
    pub fn archive(&mut self, batch: &mut Batch) {
        let outcome = self.summarize(batch).and_then(|()| self.swap(batch));
        self.report_outcome(batch, outcome);
    }

    /// Deletes the batch's log and archive, and its summary too if asked.
    pub fn delete(&mut self, batch: &mut Batch, reason: DeleteReason, with_summary: bool) {
        // A summary that can't be written is no reason to keep the log: the disk may be full.
        if !with_summary && let Err(NotDone::Fail(error)) = self.summarize(batch) {
            self.fail(Some(&batch.id), &error);
        }
        // The archive goes first: if we are killed in between, the log that is left holds at least as much.
        let outcome = self
            .remove(&batch.id, &mut batch.archive, batch.log.as_ref(), reason)
            .and_then(|()| self.remove(&batch.id, &mut batch.log, None, reason))
            .and_then(|()| {
                if with_summary { self.remove(&batch.id, &mut batch.summary, None, reason) } else { Ok(()) }
            });
        self.report_outcome(batch, outcome);
    }

    pub fn skip(&mut self, path: &Path, reason: SkipReason) {
        let file = name(path);
        if !self.report.skipped.iter().any(|skipped| skipped.file == file) {
            self.report.skipped.push(Skipped { file, reason });
        }
    }

    pub fn fail(&mut self, id: Option<&BatchId>, error: &io::Error) {
        // Cancelling stops the work by way of an error, which is not a failure to report.
        if !self.task.is_cancelled() {
            self.report
                .errors
                .push(Failure { batch_id: id.map(BatchId::to_string), message: error.to_string() });
        }
    }

    /// Writes the summary if there is none, or if the log went on after it was written.
    fn summarize(&mut self, batch: &mut Batch) -> Result<(), NotDone> {
        let Some(log) = batch.records() else { return Ok(()) };
        self.require_idle(&batch.id, &[])?;
        let path = self.folder.summary_path(&batch.id);
        let is_due = match &batch.summary {
            Some(summary) => summary.modified < log.modified,
            // A file of that name which isn't ours is left alone.
            None => fs::symlink_metadata(&path).is_err(),
        };
        if !is_due {
            return Ok(());
        }
        let json = (self.task.summarize)(&log.path)
            .map_err(io::Error::other)
            .map_err(failed("summarize", &log.path))?;
        let mut draft = (!self.task.dry_run).then(|| Draft::of(&path)).transpose()?;
        if let Some(draft) = &mut draft {
            let written = draft.file.write_all(&json).and_then(|()| fault_point("summary written"));
            written.and_then(|()| draft.seal_like(&log.metadata)).map_err(failed("write", &path))?;
        }
        self.behind_gate(&batch.id, &[log], || draft.map_or(Ok(()), Draft::publish))?;
        let (before, bytes) = (batch.summary.as_ref().map_or(0, |summary| summary.bytes), json.len() as u64);
        self.report_action(action(ActionKind::Summarize, &batch.id, &path, before, bytes));
        batch.summary = Some(log.derived(path, bytes));
        Ok(fault_point("summarized")?)
    }

    fn swap(&mut self, batch: &mut Batch) -> Result<(), NotDone> {
        let Some(log) = &batch.log else { return Ok(()) };
        let path = self.folder.archive_path(&batch.id);
        let mut packed = match pack(log, &path, self.task) {
            Ok(packed) => packed,
            // Packing can fail because a writer reopened the log meanwhile and cut off its torn last line.
            Err(_) if !log.is_unchanged() => return Err(NotDone::Skip(SkipReason::Changed)),
            Err(error) => return Err(failed("archive", &log.path)(error).into()),
        };
        self.behind_gate(&batch.id, &[log], || {
            packed.draft.take().map_or(Ok(()), Draft::publish)?;
            fault_point("renamed")?;
            sync_folder(self.folder.dir_of(&batch.id))?;
            remove_if_present(&log.path)?;
            fault_point("removed")
        })?;
        let before = log.bytes + batch.archive.as_ref().map_or(0, |archive| archive.bytes);
        self.report_action(action(ActionKind::Archive, &batch.id, &log.path, before, packed.bytes));
        batch.archive = Some(log.derived(path, packed.bytes));
        batch.log = None;
        Ok(())
    }

    /// Removes the file in `slot`, unless it or the batch's `log` has changed.
    fn remove(
        &mut self,
        id: &BatchId,
        slot: &mut Option<OwnFile>,
        log: Option<&OwnFile>,
        reason: DeleteReason,
    ) -> Result<(), NotDone> {
        let Some(file) = slot.as_ref() else { return Ok(()) };
        fault_point("deleting")?;
        self.behind_gate(id, &[file, log.unwrap_or(file)], || remove_if_present(&file.path))?;
        self.report_action(Action {
            reason: Some(reason),
            ..action(ActionKind::Delete, id, &file.path, file.bytes, 0)
        });
        *slot = None;
        Ok(())
    }

    /// Runs `change` while holding the gate, unless the batch is live or its files have changed. A dry run only checks.
    fn behind_gate(
        &self,
        id: &BatchId,
        files: &[&OwnFile],
        change: impl FnOnce() -> io::Result<()>,
    ) -> Result<(), NotDone> {
        if self.task.dry_run {
            return self.require_idle(id, &[]);
        }
        let _gate =
            self.wait_for(&self.folder.file(id, GATE), GATE_WAIT, "an observer is stuck opening the batch")?;
        self.require_idle(id, files)?;
        Ok(change()?)
    }

    /// A lock that can't be tested is an error here: the batch might be live.
    fn require_idle(&self, id: &BatchId, files: &[&OwnFile]) -> Result<(), NotDone> {
        self.task.stop_if_cancelled()?;
        if has_writer(&self.folder.file(id, LOCK))? {
            return Err(NotDone::Skip(SkipReason::Live));
        }
        if files.iter().all(|file| file.is_unchanged()) {
            Ok(())
        } else {
            Err(NotDone::Skip(SkipReason::Changed))
        }
    }

    fn wait_for(&self, path: &Path, limit: Duration, why: &str) -> io::Result<Sidecar> {
        let deadline = Instant::now() + limit;
        while Instant::now() < deadline {
            self.task.stop_if_cancelled()?;
            if let Some(sidecar) = Sidecar::try_take(path.to_owned())? {
                return Ok(sidecar);
            }
            thread::sleep(RETRY);
        }
        Err(failed("lock", path)(io::Error::new(io::ErrorKind::TimedOut, why)))
    }

    fn report_outcome(&mut self, batch: &Batch, outcome: Result<(), NotDone>) {
        match (outcome, batch.files().next()) {
            (Err(NotDone::Fail(error)), _) => self.fail(Some(&batch.id), &error),
            (Err(NotDone::Skip(reason)), Some(file)) => self.skip(&file.path, reason),
            _ => {}
        }
    }

    fn report_action(&mut self, action: Action) {
        self.growth += action.bytes_after as i64 - action.bytes_before as i64;
        self.report.freed_bytes = (-self.growth).max(0) as u64;
        (self.task.on_progress)(Progress::Done(&action));
        self.report.actions.push(action);
    }
}

fn action(action: ActionKind, id: &BatchId, path: &Path, bytes_before: u64, bytes_after: u64) -> Action {
    Action { action, batch_id: id.to_string(), file: name(path), bytes_before, bytes_after, reason: None }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
