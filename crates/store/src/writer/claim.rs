//! Locks a batch for writing: the one that was asked for, or else the first free one of `<id>-2`, `<id>-3` and so on.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use super::file::LogFile;
use crate::batch_id::BatchId;
use crate::files::open_regular;
use crate::folder::Folder;
use crate::lock::BatchLock;
use crate::sequel;

/// A file this long holds more than white space or a torn header, and is never emptied.
const MAX_REMNANT_BYTES: u64 = 4 << 10;

pub struct Claim {
    pub folder: Folder,
    pub id: BatchId,
    /// Why the batch has another id than the one that was asked for.
    pub moved_because: Option<String>,
    lock: Option<BatchLock>,
}

impl Claim {
    pub fn new(folder: Folder, id: BatchId) -> Self {
        Self { folder, id, moved_because: None, lock: None }
    }

    /// Also false once the lock's file has been removed, since readers then take the batch for a crashed one.
    pub fn is_held(&self) -> bool {
        self.lock.as_ref().is_some_and(BatchLock::is_in_place)
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.log_path(&self.id)
    }

    pub fn release(&mut self) {
        self.lock = None;
    }

    /// Switches to the batch's latest [`sequel`], and starts a new one if that log is read-only. A log that the user
    /// has compressed or re-encoded gets a sequel only if `has_budget`, since a budget must count earlier spending.
    pub fn go_to_sequel(&mut self, has_budget: bool) {
        if let Some(id) = sequel::latest(&self.folder, &self.id) {
            (self.id, self.moved_because) = (id, Some("an earlier run could not add to its log".into()));
        }
        let obstacle = match open_regular(&self.log_path(), OpenOptions::new().append(true)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Some("its log is read-only".into())
            }
            _ => self.folder.check_appendable(&self.id).err().filter(|_| has_budget),
        };
        // An error is ignored here: `take` runs into the same obstacle, and reports it.
        if let Some(why) = obstacle
            && let Ok(Some(id)) = sequel::start(&self.folder, &self.id)
        {
            (self.id, self.moved_because) = (id, Some(why));
        }
    }

    /// Locks a batch and opens its log. If the log has records, `read` gets its path, and can refuse it with an error.
    pub fn take<T>(&mut self, read: impl Fn(&Path) -> Result<T, String>) -> io::Result<(LogFile, Option<T>)> {
        self.folder.prepare()?;
        let asked = self.id.clone();
        for id in std::iter::once(asked.clone()).chain(sequel::siblings(&asked)) {
            if id != asked || !self.is_held() {
                self.release();
                self.lock = BatchLock::for_writing(&self.folder, &id)?;
                if self.lock.is_none() {
                    self.moved_because.get_or_insert("another observer is writing this batch".into());
                    continue;
                }
            }
            if id == asked {
                self.clear_remnant();
            }
            let found = match self.folder.records_path(&id) {
                Some(_) if id != asked => continue,
                records => records.map(|path| self.folder.check_appendable(&id).and_then(|()| read(&path))),
            };
            match found.transpose() {
                Ok(found) => {
                    self.id = id;
                    sequel::unpack_gzipped(&self.folder, &self.id)?;
                    let file = LogFile::new(self.folder.open_log(&self.id)?, self.log_path())?;
                    return Ok((file, found));
                }
                Err(why) => drop(self.moved_because.get_or_insert(why)),
            }
        }
        self.release();
        Err(io::Error::other(format!("batch {asked} and those that are named after it are all taken")))
    }

    /// Empties a log that holds only white space, as after `echo > log`, or only a torn first line.
    fn clear_remnant(&self) {
        let path = self.log_path();
        let is_remnant = |text: Vec<u8>| {
            let is_torn =
                || serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_err_and(|e| e.is_eof());
            text.trim_ascii().is_empty() || (text.starts_with(br#"{"ts":"#) && is_torn())
        };
        if fs::symlink_metadata(&path)
            .is_ok_and(|log| log.is_file() && (1..MAX_REMNANT_BYTES).contains(&log.len()))
            && fs::read(&path).is_ok_and(is_remnant)
        {
            // If this fails, `take` treats the file like any other existing log.
            let _ = open_regular(&path, OpenOptions::new().write(true).truncate(true));
        }
    }
}
