//! One cleanup: decides what is due, and in which order.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::changes::Changes;
use super::survey::{Batch, OwnFile, Verdict, is_archive, is_log, is_summary, judge, leftover_of};
use super::{DeleteReason, Policy, SkipReason, Task};
use crate::batch_id::BatchId;
use crate::folder::{BatchFiles, Folder};
use crate::lock::BatchLock;

/// The file that is locked so that one cleanup at a time works on the folder. No batch's file starts with a dot.
const CLEANUP_LOCK: &str = ".observe-cleanup.lock";

pub struct Sweep<'a> {
    pub folder: &'a Folder,
    pub policy: &'a Policy,
    pub task: Task<'a>,
    pub changes: Changes<'a>,
}

impl Sweep<'_> {
    pub fn all(&mut self) -> io::Result<()> {
        self.folder.refuse_cloned_links()?;
        let dirs = self.folder.dirs().filter(|dir| dir.is_dir());
        let locks: Vec<_> = dirs.map(|dir| dir.join(CLEANUP_LOCK)).collect();
        // The usual cleanup, at an observer's start, finds nothing due and writes nothing.
        if self.leftovers()?.is_empty()
            && self.candidates()?.is_empty()
            && !locks.iter().any(|lock| lock.exists())
        {
            return Ok(());
        }
        let _locks: Vec<_> =
            locks.iter().map(|lock| self.changes.lock_folder(lock)).collect::<Result<_, _>>()?;

        for (id, path, bytes) in self.leftovers()? {
            self.task.stop_if_cancelled()?;
            self.changes.clear(&id, &path, bytes);
        }
        let mut batches = Vec::new();
        for files in self.candidates()?.into_iter().rev() {
            self.task.stop_if_cancelled()?;
            let mut batch = self.survey(files);
            self.apply_ages(&mut batch);
            batches.push(batch);
        }
        self.policy.max_size.map_or(Ok(()), |limit| self.apply_size(&mut batches, limit))
    }

    fn leftovers(&self) -> io::Result<Vec<(BatchId, PathBuf, u64)>> {
        let files = self.folder.regular_files()?.into_iter().filter_map(|(dir, name, metadata)| {
            let id = leftover_of(&name, metadata.len()).filter(|id| !BatchLock::is_live(self.folder, id))?;
            // A batch's locks guard only the folder that holds the batch, so a file in the other one is left alone.
            (self.folder.dir_of(&id) == dir).then(|| (id, dir.join(name), metadata.len()))
        });
        Ok(files.collect())
    }

    /// The batches that the policy may concern, going by names and times. Only these are opened.
    fn candidates(&self) -> io::Result<Vec<BatchFiles>> {
        let mut batches = self.folder.batches()?;
        batches.retain(|batch| {
            let has_aged = |age| self.task.has_aged(batch.modified, age);
            let is_deletable = batch.log.is_some() || batch.archive.is_some() || self.policy.summaries;
            self.policy.max_size.is_some()
                || (batch.log.is_some() && has_aged(self.policy.compress_after))
                || (is_deletable && self.policy.delete_after.is_some_and(has_aged))
        });
        Ok(batches)
    }

    fn survey(&mut self, files: BatchFiles) -> Batch {
        let id = files.id;
        Batch {
            log: files.log.and_then(|path| self.ours(&id, &path, is_log)),
            archive: files.archive.and_then(|path| self.ours(&id, &path, is_archive)),
            summary: files.summary.and_then(|path| self.ours(&id, &path, is_summary)),
            id,
        }
    }

    fn ours(&mut self, id: &BatchId, path: &Path, is_ours: fn(File) -> io::Result<bool>) -> Option<OwnFile> {
        match judge(path, is_ours) {
            Ok(Verdict::Ours(judged)) => return Some(*judged),
            Ok(Verdict::Foreign) if BatchLock::is_live(self.folder, id) => {
                self.changes.skip(path, SkipReason::Live);
            }
            Ok(Verdict::Foreign) => self.changes.skip(path, SkipReason::Foreign),
            Ok(Verdict::Gone) => {}
            Err(error) => self.changes.fail(Some(id), &error),
        }
        None
    }

    fn is_expired(&self, batch: &Batch) -> bool {
        batch
            .modified()
            .zip(self.policy.delete_after)
            .is_some_and(|(time, age)| self.task.has_aged(time, age))
    }

    /// Deletes or archives the batch if it is old enough.
    fn apply_ages(&mut self, batch: &mut Batch) {
        let is_old = |log: &OwnFile| self.task.has_aged(log.modified, self.policy.compress_after);
        if self.is_expired(batch) {
            self.changes.delete(batch, DeleteReason::DeleteAfter, self.policy.summaries);
        } else if batch.log.as_ref().is_some_and(is_old) {
            self.changes.archive(batch);
        }
    }

    /// Deletes the oldest batches until the rest fit.
    fn apply_size(&mut self, batches: &mut [Batch], limit: u64) -> io::Result<()> {
        batches.sort_by_key(Batch::modified);
        let mut total: u64 = batches.iter().map(Batch::bytes).sum();
        for batch in &mut *batches {
            self.task.stop_if_cancelled()?;
            if total <= limit {
                break;
            }
            total -= batch.bytes();
            // Deleting an expired batch has been tried already.
            if !self.is_expired(batch) {
                self.changes.delete(batch, DeleteReason::MaxSize, self.policy.summaries);
            }
            // A log that could not be deleted counts as deleted, so that no newer log is deleted in its place.
            if batch.records().is_none() || BatchLock::is_live(self.folder, &batch.id) {
                total += batch.bytes();
            }
        }
        self.changes.report.over_limit_bytes =
            batches.iter().map(Batch::bytes).sum::<u64>().saturating_sub(limit);
        Ok(())
    }
}
