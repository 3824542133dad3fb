//! One folder that a report takes logs from, and the books of each of them.

use std::io;
use std::path::{Path, PathBuf};

use observe_config::Settings;
use observe_reducer::audit::Books;
use observe_sources::{FindSurroundings, Presence, Rules, Surroundings, TranscriptFile, reads_payload};
use observe_store::folder::{BatchFiles, Folder};
use observe_store::reader::{Reading, is_live, scan};
use observe_store::scan::Access;
use observe_store::sequel;
use observe_store::summary_file::SummaryFile;
use observe_store::transcripts::Transcripts;

use super::question::DAY_MS;
use super::shelf::{self, Packed, Shared, Shelf, Stamp};
use crate::clock::to_ms;

pub struct Origin {
    /// `None` for the log folder.
    runtime: Option<(Transcripts, Box<FindSurroundings>)>,
    /// Those that may have calls in the period. The oldest come first, so that a call which is in two logs counts for
    /// the one that had it first.
    pub items: Vec<Item>,
    all_logs: Vec<PathBuf>,
    shelf: Shelf,
    /// Of the files that all sessions share. While it stays the same, they need not be read.
    shared_stamp: Option<Stamp>,
}

pub struct Item {
    path: PathBuf,
    pub bytes: u64,
    kind: Kind,
}

enum Kind {
    Batch {
        summary: Option<PathBuf>,
    },
    /// The summary file of a batch that has no log any more.
    Summary,
    Transcript,
}

#[derive(Default)]
pub struct Read {
    pub books: Books,
    pub problems: Vec<String>,
    /// Why a file that belongs to the log could not be read.
    pub unreadable: Option<String>,
    /// The books, if they are new and will hold for as long as the log's files stay as they are.
    pub to_keep: Option<Packed>,
}

impl Origin {
    /// A file that was last written before `since` holds no later call.
    pub fn of_batches(folder: &Folder, since: i64, settings: &Settings, rules: &Rules) -> io::Result<Self> {
        let item = |files: BatchFiles| {
            let has_content = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() > 0);
            let (path, kind) = match files.log.filter(has_content).or(files.archive) {
                Some(log) => (log, Kind::Batch { summary: files.summary }),
                None => (files.summary?, Kind::Summary),
            };
            // A sequel's log holds the records of the batch that it continues.
            sequel::latest(folder, &files.id).is_none().then_some(Item { path, bytes: files.bytes, kind })
        };
        let batches = folder.batches()?;
        let all_logs =
            batches.iter().flat_map(|files| files.log.iter().chain(&files.archive)).cloned().collect();
        let recent = batches.into_iter().rev().filter(|files| to_ms(files.modified) >= since);
        let shelf = Shelf::of(folder.path(), settings, &rules.redactor);
        Ok(Self {
            runtime: None,
            items: recent.filter_map(item).collect(),
            all_logs,
            shelf,
            shared_stamp: None,
        })
    }

    pub fn of_transcripts(
        asked: &Transcripts,
        since: i64,
        settings: &Settings,
        rules: &Rules,
    ) -> io::Result<Self> {
        let files = asked.files()?;
        let all_logs = files.iter().map(|file| file.log.clone()).collect();
        // A sub-agent may write to its own file long after its session's was last written.
        let is_recent = |file: &TranscriptFile| to_ms(file.modified) >= since.saturating_sub(DAY_MS);
        let wanted = files.into_iter().rev().filter(is_recent).filter(|file| asked.includes(file));
        Ok(Self {
            items: wanted
                .map(|file| Item { path: file.log, bytes: file.bytes, kind: Kind::Transcript })
                .collect(),
            runtime: Some((asked.clone(), asked.source.files().surroundings_of_many(&asked.dir, rules))),
            all_logs,
            shelf: Shelf::of(&asked.dir, settings, &rules.redactor),
            shared_stamp: shelf::stamp(&asked.source.files().shared_files(&asked.dir), ()),
        })
    }

    pub fn is_runtimes(&self) -> bool {
        self.runtime.is_some()
    }

    /// From the shelf, if the log has not changed since an earlier report.
    pub fn books_of(&self, item: &Item, rules: &Rules) -> Result<Read, String> {
        // The stamp is taken first, so that it is out of date if the log changes while it is read.
        let stamp = self.stamp(item);
        let kept = self.shelf.get(&item.path).filter(|kept| Some(kept.stamp) == stamp);
        kept.and_then(|kept| self.unpack(kept, &item.path)).map_or_else(|| self.read(item, rules, stamp), Ok)
    }

    /// `None` if the shared files now say something else of the session.
    fn unpack(&self, kept: &Packed, log: &Path) -> Option<Read> {
        let mut to_keep = None;
        // They change with every call of any session, and must then be read to see whether this one is concerned.
        if let Some(then) = kept.shared.filter(|then| then.stamp.is_none() || then.stamp != self.shared_stamp)
        {
            let now = self.shared(log).filter(|now| now.fingerprint == then.fingerprint)?;
            to_keep = now.stamp.map(|_| Packed { shared: Some(now), ..kept.clone() });
        }
        Some(Read { books: kept.books()?, to_keep, ..Read::default() })
    }

    /// Without a `stamp`, the books are not to be kept.
    pub fn read(
        &self,
        Item { path, kind, .. }: &Item,
        rules: &Rules,
        stamp: Option<Stamp>,
    ) -> Result<Read, String> {
        if matches!(kind, Kind::Summary) {
            let summary =
                SummaryFile::read(path, SummaryFile::MAX_BYTES).filter(|summary| summary.state.is_some());
            let summary =
                summary.ok_or_else(|| format!("{} is no summary that can be read", path.display()))?;
            return Ok(Read { books: summary.books(&rules.redactor), ..Read::default() });
        }
        let scanner = scan(path, Access::Stream)?.skim(reads_payload);
        let mut reading = Reading::within(self.surroundings(path), scanner, rules, Some(path));
        let (books, ()) = reading.audit(rules, |_, _| true, |_| {}, |_| ())?;
        let (records, problems) = (&reading.records, reading.records.problems());
        // The stamp of a transcript that was copied into the log folder lacks its sub-agents' files.
        let is_stamped_whole =
            !records.has_read_relatives() && (self.is_runtimes() || !records.is_translated());
        let stamp = stamp.filter(|_| problems.is_empty() && is_stamped_whole);
        let to_keep = stamp.and_then(|stamp| Packed::new(&books, stamp, self.shared(path)));
        Ok(Read { books, problems, unreadable: records.unreadable().map(Into::into), to_keep })
    }

    /// `new` has what is to be kept of each item.
    pub fn keep(self, new: Vec<Option<Packed>>) {
        let new = self.items.iter().zip(new).filter_map(|(item, packed)| Some((&*item.path, packed?)));
        self.shelf.update(&self.all_logs, new);
    }

    fn surroundings(&self, log: &Path) -> Option<Box<dyn Surroundings>> {
        self.runtime.as_ref().and_then(|(_, find)| find(log))
    }

    fn shared(&self, log: &Path) -> Option<Shared> {
        Some(Shared { fingerprint: self.surroundings(log)?.fingerprint(), stamp: self.shared_stamp })
    }

    /// `None` for a log that may be changing.
    fn stamp(&self, Item { path, kind, .. }: &Item) -> Option<Stamp> {
        let (mut files, presence) = match (kind, &self.runtime) {
            (Kind::Batch { summary }, _) if !is_live(path) => {
                (Vec::from_iter(summary.clone()), Presence::Unmarked)
            }
            (Kind::Transcript, Some((asked, _))) => {
                (asked.source.files().own_files(path), asked.source.files().presence(path))
            }
            _ => return None,
        };
        files.push(path.clone());
        // A session whose runtime was killed ends differently from one that was left.
        shelf::stamp(&files, presence == Presence::Dead).filter(|_| presence != Presence::Running)
    }
}
