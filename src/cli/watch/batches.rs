//! `squad-observe watch` with no log named.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use observe_store::reader::is_live;

use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::logs::log_of;

/// The folder's batches, one at a time: those that are live, and those that are written to from now on.
pub struct Batches {
    /// The logs that ended before the watch began, have been shown, or are not ours. One whose modification time
    /// changes is looked at again.
    settled: HashMap<PathBuf, SystemTime>,
    shown: Option<PathBuf>,
    is_waiting: bool,
}

impl Batches {
    pub fn new(context: &Context) -> Outcome<Self> {
        let logs =
            context.folder.batches()?.into_iter().filter_map(|batch| Some((batch.log?, batch.modified)));
        Ok(Self { settled: logs.filter(|(log, _)| !is_live(log)).collect(), shown: None, is_waiting: false })
    }

    fn settle(&mut self, log: &Path) {
        self.settled
            .extend(fs::metadata(log).and_then(|file| file.modified()).map(|time| (log.into(), time)));
    }

    /// The next log to show, if there is one. Call it only while the table is empty.
    pub fn arrivals(&mut self, context: &Context) -> Outcome<Vec<PathBuf>> {
        if let Some(log) = self.shown.take() {
            self.settle(&log);
        }
        let (mut ended, mut live) = (Vec::new(), Vec::new());
        for batch in context.folder.batches()? {
            let Some(log) = batch.log.clone().filter(|log| self.settled.get(log) != Some(&batch.modified))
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
        if ended.is_empty() && live.len() > 1 {
            context.note(&format!(
                "{} batches are live, and this is the latest; name them to see them together",
                live.len()
            ))?;
        }
        self.shown = ended.pop().or(live.into_iter().next());
        if self.shown.is_none() && !self.is_waiting {
            let hint = context.transcript_hint(None);
            context.note(&format!(
                "waiting for a batch in {} (Ctrl-C ends){hint}",
                context.folder.path().display()
            ))?;
        }
        self.is_waiting = self.shown.is_none();
        Ok(self.shown.iter().cloned().collect())
    }
}
