//! One batch's files, as the writer thread holds them. Every call here may block on the disk.
//!
//! The log always ends with a whole line: a write that fails is cut off again, and its lines join a gap.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};

use super::Chunk;
use crate::event::interpret::Rules;
use crate::event::own::{Gap, Header, Own};
use crate::state::State;
use crate::store::batch_id::BatchId;
use crate::store::folder::{Folder, is_same_file};
use crate::store::lock::{BatchLock, LockError};
use crate::store::reader::Reading;
use crate::store::scan::Access;

/// How many of `id-2`, `id-3` and so on are tried when a batch can't be ours.
const MAX_SIBLINGS: u32 = 64;

/// What earlier runs left in a batch.
pub struct Past {
    pub state: State,
    pub lines: u64,
}

pub struct Log {
    pub id: BatchId,
    /// Why the batch has another id than the one that was asked for.
    pub moved_because: Option<String>,
    folder: Folder,
    /// This run's first record, until it is written.
    header: Option<(i64, Header)>,
    gap: Option<(i64, Gap)>,
    open: Option<Open>,
    /// A log that was deleted can still be read through our handle, until it is copied back.
    deleted: Option<File>,
}

struct Open {
    file: File,
    length: u64,
    _lock: BatchLock,
}

impl Log {
    pub fn new(folder: Folder, id: BatchId, ts: i64, header: Header) -> Self {
        Self {
            id,
            moved_because: None,
            folder,
            header: Some((ts, header)),
            gap: None,
            open: None,
            deleted: None,
        }
    }

    /// Opens the batch and reads what it holds. `on_progress` is called while a long log is read.
    pub fn reopen(&mut self, rules: &Rules, on_progress: &dyn Fn()) -> io::Result<Option<Past>> {
        self.claim(|path| {
            let mut reading = Reading::open(path, Access::Stream, rules.clone())?;
            reading.read_all(|_, _| {
                on_progress();
                true
            })?;
            Ok(Past { state: reading.state, lines: reading.line })
        })
    }

    /// Lets go of the log and its lock.
    pub fn release(&mut self) {
        self.open = None;
    }

    /// Takes the batch, or else the first free one named after it. `read` says whether one that exists may be ours.
    fn claim<T>(&mut self, read: impl Fn(&std::path::Path) -> Result<T, String>) -> io::Result<Option<T>> {
        self.folder.prepare()?;
        let asked = self.id.clone();
        for number in 1..=MAX_SIBLINGS {
            let id = if number == 1 { asked.clone() } else { sibling(&asked, number) };
            let lock = match BatchLock::for_writing(&self.folder, &id) {
                Ok(lock) => lock,
                Err(LockError::Io(error)) => return Err(error),
                Err(held) => {
                    self.moved_because.get_or_insert(held.to_string());
                    continue;
                }
            };
            let holds_records =
                |path: &_| fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
            let existing =
                [self.folder.log_path(&id), self.folder.archive_path(&id)].into_iter().find(holds_records);
            let past = match existing {
                Some(_) if number > 1 => continue,
                existing => existing
                    .map(|path| self.folder.check_appendable(&id).and_then(|()| read(&path)))
                    .transpose(),
            };
            match past {
                Ok(past) => {
                    let file = self.folder.open_log(&id)?;
                    self.open = Some(Open { length: file.metadata()?.len(), file, _lock: lock });
                    self.id = id;
                    return Ok(past);
                }
                Err(why) => drop(self.moved_because.get_or_insert(why)),
            }
        }
        Err(io::Error::other(format!("batch {asked} and the {MAX_SIBLINGS} named after it are all taken")))
    }

    /// Makes sure that the file we hold is the one at the log's path.
    pub fn ensure_open(&mut self) -> io::Result<()> {
        if self.open.as_ref().is_some_and(|open| is_same_file(&open.file, &self.folder.log_path(&self.id))) {
            return Ok(());
        }
        self.deleted = self.deleted.take().or(self.open.take().map(|open| open.file));
        self.claim(|_| Err::<(), _>("its log holds records that this run has not read".into()))?;
        if let (Some(open), Some(deleted)) = (&mut self.open, &mut self.deleted) {
            match deleted.rewind().and_then(|()| io::copy(deleted, &mut open.file)) {
                Ok(length) => (open.length, self.deleted) = (length, None),
                Err(error) => {
                    self.cut_back();
                    self.release();
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// On failure the chunk's events and usage are kept for a gap record.
    pub fn append(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        if let Some(shed) = chunk.gap_before.take() {
            self.gap.get_or_insert((chunk.first_ts, Gap::default())).1.merge(shed);
        }
        let result = self.write_owed().and_then(|()| self.write(&chunk.bytes));
        if result.is_err() && chunk.contents != Gap::default() {
            self.gap
                .get_or_insert((chunk.first_ts, Gap::default()))
                .1
                .merge(std::mem::take(&mut chunk.contents));
        }
        result
    }

    /// Writes the header and the gap record, if they are still to come.
    fn write_owed(&mut self) -> io::Result<()> {
        self.ensure_open()?;
        let mut lines = Vec::new();
        if let Some((ts, header)) = &self.header {
            Own::Start(Header { batch_id: self.id.to_string(), ..header.clone() })
                .write_line(*ts, "", "", &mut lines);
        }
        if let Some((ts, gap)) = &self.gap {
            Own::Gap(gap.clone()).write_line(*ts, "", "", &mut lines);
        }
        self.write(&lines)?;
        (self.header, self.gap) = (None, None);
        Ok(())
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let Some(open) = &mut self.open else { return Err(io::Error::other("the log is not open")) };
        if let Err(error) = open.file.write_all(lines) {
            self.cut_back();
            let path = self.folder.log_path(&self.id);
            return Err(io::Error::new(error.kind(), format!("can't write {}: {error}", path.display())));
        }
        open.length += lines.len() as u64;
        Ok(())
    }

    /// Removes what a failed write left. If even that fails, the reader passes over the torn line.
    fn cut_back(&self) {
        if let Some(Open { file, length, .. }) = &self.open {
            // On Windows a handle that appends can't shorten its file.
            let anew =
                |_| OpenOptions::new().write(true).open(self.folder.log_path(&self.id))?.set_len(*length);
            let _ = file.set_len(*length).or_else(anew);
        }
    }

    pub fn write_summary(&mut self, json: &[u8]) -> io::Result<()> {
        self.ensure_open()?;
        self.folder.write_summary(&self.id, json)
    }
}

fn sibling(id: &BatchId, number: u32) -> BatchId {
    BatchId::parse(&format!("{id}-{number}")).unwrap_or_else(|_| BatchId::generate())
}
