//! `squad-observe watch` with no log named.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use observe_store::reader::is_live;

use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::logs::log_of;

/// The folder's batches: those that are live, and those that are written to from now on.
pub struct Batches {
    /// The logs that ended before the watch began, have been shown, or are not ours. One whose modification time
    /// changes is looked at again.
    settled: HashMap<PathBuf, SystemTime>,
    /// Those that are being followed.
    shown: HashSet<PathBuf>,
    is_waiting: bool,
}

impl Batches {
    pub fn new(context: &Context) -> Outcome<Self> {
        let logs =
            context.folder.batches()?.into_iter().filter_map(|batch| Some((batch.log?, batch.modified)));
        Ok(Self {
            settled: logs.filter(|(log, _)| !is_live(log)).collect(),
            shown: HashSet::new(),
            is_waiting: false,
        })
    }

    /// The log is no longer followed.
    pub fn settle(&mut self, log: &Path) {
        self.shown.remove(log);
        self.settled
            .extend(fs::metadata(log).and_then(|file| file.modified()).map(|time| (log.into(), time)));
    }

    /// The logs to show. Unless `takes_all`, that is the next one, once the one before it is settled.
    pub fn arrivals(&mut self, takes_all: bool, context: &Context) -> Outcome<Vec<PathBuf>> {
        if !takes_all && !self.shown.is_empty() {
            return Ok(Vec::new());
        }
        let (mut ended, mut live) = (Vec::new(), Vec::new());
        for batch in context.folder.batches()? {
            let Some(log) = batch
                .log
                .clone()
                .filter(|log| self.settled.get(log) != Some(&batch.modified) && !self.shown.contains(log))
            else {
                continue;
            };
            match log_of(&batch) {
                Some(_) if is_live(&log) => live.push(log),
                Some(_) => ended.push(log),
                None => self.settle(&log),
            }
        }
        // Batches that began and ended without being shown go first, oldest first. Then comes the live one that was
        // written last.
        if !takes_all && ended.is_empty() && live.len() > 1 {
            context.note(&format!(
                "{} batches are live, and this is the latest; name them to see them together",
                live.len()
            ))?;
        }
        let arrivals: Vec<_> = if takes_all {
            live.into_iter().chain(ended).rev().collect()
        } else {
            Vec::from_iter(ended.pop().or(live.into_iter().next()))
        };
        self.shown.extend(arrivals.iter().cloned());
        if self.shown.is_empty() && !self.is_waiting {
            let what = format!("a batch in {}", context.folder.path().display());
            context.note_waiting(&what, &context.transcript_hint(None))?;
        }
        self.is_waiting = self.shown.is_empty();
        Ok(arrivals)
    }
}
