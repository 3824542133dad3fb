//! The books of one folder's closed logs, kept in the cache folder from one report to the next.

use std::collections::HashSet;
use std::fs;
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use observe_config::Settings;
use observe_redact::{MASK, Redactor};
use observe_reducer::audit::{Books, EntryNames};
use serde::{Deserialize, Serialize};

use crate::jobs::cache::CacheFile;

/// File times can be as coarse as this, so a newer file could change again without showing it.
const SETTLED: Duration = Duration::from_secs(2);

/// A hash that changes when some files do.
pub type Stamp = u64;

/// `None` if one of the `files` is missing or has only just been written. `rest` is whatever else matters.
pub fn stamp(files: &[PathBuf], rest: impl Hash) -> Option<Stamp> {
    let state = |file: &PathBuf| {
        let about = fs::metadata(file).ok()?;
        let modified = about.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > SETTLED))?;
        // Unlike the time of modification, that of the last change can't be set back.
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            (about.ctime(), about.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = about.created().ok();
        Some((key(file), about.len(), modified, changed))
    };
    let states: Vec<_> = files.iter().map(state).collect::<Option<_>>()?;
    Some(FixedState::default().hash_one((states, rest)))
}

/// One log's books, ready for the shelf.
#[derive(Clone, Serialize, Deserialize)]
pub struct Packed {
    /// Of the log's own files.
    pub stamp: Stamp,
    /// What the files that all sessions share say of this one. It is `None` if there are no such files.
    pub shared: Option<Shared>,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shared {
    pub fingerprint: u64,
    /// Of those files, as of when the fingerprint was last found to be true.
    pub stamp: Option<Stamp>,
}

impl Packed {
    /// `None` if a name is masked, since its tag would differ from the one that the next report gives it.
    pub fn new(books: &Books, stamp: Stamp, shared: Option<Shared>) -> Option<Self> {
        let names = EntryNames::of(books);
        let bytes = || rmp_serde::to_vec(&(&names, books)).expect("plain data").into();
        let is_plain = !names.texts().any(|name| name.contains(MASK));
        is_plain.then(|| Self { stamp, shared, bytes: bytes() })
    }

    pub fn books(&self) -> Option<Books> {
        let (names, books): (EntryNames, _) = rmp_serde::from_slice(&self.bytes).ok()?;
        Some(names.restore(books))
    }
}

pub struct Shelf {
    file: CacheFile,
    /// By a hash of the log's path.
    kept: HashMap<u64, Packed>,
}

impl Shelf {
    pub fn of(folder: &Path, settings: &Settings, redactor: &Redactor) -> Self {
        let file = CacheFile::of(folder, "books", settings, redactor);
        Self { kept: file.load().unwrap_or_default(), file }
    }

    pub fn get(&self, log: &Path) -> Option<&Packed> {
        self.kept.get(&key(log))
    }

    /// Adds the `new` books, and forgets those of logs that are not among the folder's `logs` any more.
    pub fn update<'a>(mut self, logs: &[PathBuf], new: impl Iterator<Item = (&'a Path, Packed)>) {
        let (present, count): (HashSet<_>, _) = (logs.iter().map(|log| key(log)).collect(), self.kept.len());
        self.kept.retain(|key, _| present.contains(key));
        let mut has_changed = self.kept.len() != count;
        for (log, packed) in new {
            self.kept.insert(key(log), packed);
            has_changed = true;
        }
        if has_changed {
            self.file.save(&self.kept);
        }
    }
}

fn key(log: &Path) -> u64 {
    FixedState::default().hash_one(log.as_os_str())
}
