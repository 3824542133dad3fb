//! Who may touch a batch. Two empty sidecar files carry locks, which the system releases even on
//! SIGKILL. (A lock on the log itself would shut readers out on Windows.)
//!
//! - `<id>.jsonl.lock` is locked by the writer for as long as the batch is live. A reader tests it
//!   with a shared lock, so only a writer ever makes that test fail.
//! - `<id>.jsonl.gate` is locked for a moment: by a writer while it takes the first lock, and by a cleanup while it
//!   swaps or removes the batch's files. So while a cleanup holds the gate, the batch can't become live.
//!
//! A holder removes its sidecar before unlocking it, and whoever takes a lock then checks that the path still names the
//! file that it locked. So two processes never both hold a lock of the same name.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::batch_id::BatchId;
use super::files::{failed, is_same_file, open_if_present, open_regular, remove_if_present};
use super::folder::Folder;

pub(super) const LOCK: &str = ".jsonl.lock";
pub(super) const GATE: &str = ".jsonl.gate";

/// How long a writer waits at the gate. A cleanup holds it for a rename, a sync and a removal.
pub(super) const GATE_WAIT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(1);

/// The right to write a batch's files, until it is dropped.
#[derive(Debug)]
pub struct BatchLock {
    sidecar: Sidecar,
}

impl BatchLock {
    /// Takes the batch; `None` if another writer, in this process or another, has it. The folder must have been prepared.
    pub fn for_writing(folder: &Folder, id: &BatchId) -> io::Result<Option<Self>> {
        let path = folder.file(id, LOCK);
        let deadline = Instant::now() + GATE_WAIT;
        loop {
            let gate = Sidecar::try_take(folder.file(id, GATE))?;
            if has_writer(&path)? {
                return Ok(None);
            }
            if gate.is_some() {
                if let Some(sidecar) = Sidecar::try_take(path.clone())? {
                    return Ok(Some(Self { sidecar }));
                }
                // Only a reader that is testing the lock can be in the way. Remove its file, and retry with a new one.
                remove_if_present(&path)?;
            }
            drop(gate);
            if Instant::now() >= deadline {
                let stuck = io::Error::new(io::ErrorKind::TimedOut, "a cleanup of this batch is stuck");
                return Err(failed("lock", &path)(stuck));
            }
            thread::sleep(RETRY);
        }
    }

    /// False once its file was removed or replaced, since nobody else can see the lock then.
    pub fn is_in_place(&self) -> bool {
        is_same_file(&self.sidecar.file, &self.sidecar.path)
    }

    /// Whether a writer holds the batch. Creates nothing.
    pub fn is_live(folder: &Folder, id: &BatchId) -> bool {
        has_writer(&folder.file(id, LOCK)).unwrap_or(false)
    }
}

pub(super) fn has_writer(path: &Path) -> io::Result<bool> {
    let Some(file) = open_if_present(path)? else { return Ok(false) };
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(failed("test the lock", path)(error)),
    }
}

/// An empty file that exists only to be locked. Dropping this removes the file and releases the lock.
#[derive(Debug)]
pub(super) struct Sidecar {
    file: File,
    path: PathBuf,
}

impl Sidecar {
    /// `None` if someone else holds the lock, or has just released it and removed the file.
    pub fn try_take(path: PathBuf) -> io::Result<Option<Self>> {
        let file = open_regular(&path, OpenOptions::new().read(true).write(true).create(true))?;
        match file.try_lock() {
            Ok(()) => Ok(is_same_file(&file, &path).then(|| Self { file, path })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed("lock", &path)(error)),
        }
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        // If the folder was deleted and made again, the path may now name another holder's file.
        if is_same_file(&self.file, &self.path) {
            let _ = remove_if_present(&self.path);
        }
        // Closing is not enough: a child that the host is spawning shares the file until it execs.
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests;
