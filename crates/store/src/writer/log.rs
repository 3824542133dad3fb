//! One batch's files, as the writer thread holds them. Every call here may block on the disk.
//!
//! A log that has lost lines must never read as cheaper than its batch was. So:
//! - Lines that can't be written are added to a gap record, which carries their usage.
//! - For as long as lines are being lost, the log ends with a loss record, in case the process is killed.
//! - The room for those records comes from the reserve, and failing that from the log's own last lines.
//! - A log that was removed, or replaced by an older copy, is restored from the open file. One that was truncated gets
//!   a gap record with the batch's totals.

use std::io;
use std::path::Path;

use observe_model::gap::GapSum;
use observe_model::own::Header;
use observe_sources::Rules;

use super::Chunk;
use super::account::Account;
use super::claim::Claim;
use super::contents::{Contents, Past, read_past};
use super::file::LogFile;
use super::reserve::{Reserve, is_disk_full};
use crate::batch_id::BatchId;
use crate::files::failed;
use crate::folder::Folder;

pub struct Log {
    pub claim: Claim,
    pub account: Account,
    /// How many events another program has cut from the log, since the engine was last told.
    pub cut_events: u64,
    /// Whether the account includes what earlier runs left in the batch.
    knows_past: bool,
    file: Option<LogFile>,
    reserve: Option<Reserve>,
    state: WriteState,
    has_ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WriteState {
    Writing,
    /// The latest write failed, and the log has no loss record to show it.
    LossUnmarked,
    /// The log ends with a loss record.
    LossMarked,
}

impl Log {
    pub fn new(folder: Folder, id: BatchId, ts: i64, header: Header) -> Self {
        Self {
            claim: Claim::new(folder, id),
            account: Account::new(ts, header),
            cut_events: 0,
            knows_past: true,
            file: None,
            reserve: None,
            state: WriteState::Writing,
            has_ended: false,
        }
    }

    /// Opens the batch and reads what earlier runs left. A failure to open is reported by the first write, not here.
    pub fn reopen(&mut self, rules: &Rules, on_progress: &dyn Fn()) -> Option<Past> {
        self.claim.go_to_sequel(self.account.header.budget.is_some());
        let read = |path: &Path| read_past(path, rules, on_progress);
        let log = self.claim.log_path();
        let existed = log.is_file();
        let found = if let Ok((file, found)) = self.claim.take(read) {
            self.file = Some(file);
            // Rotation leaves an empty log, whose summary file still tells what the batch has spent.
            let is_rotated = existed && log == self.claim.log_path();
            found.or_else(|| is_rotated.then(|| read(&log).ok())?)
        } else {
            // What the batch has spent counts against its budget, even if nothing can be written.
            let found = self.claim.folder.records_path(&self.claim.id).map(|path| read(&path)).transpose();
            self.knows_past = found.is_ok();
            found.unwrap_or_default()
        };
        let (past, sum) = found?;
        (self.account.sum, self.account.has_earlier_loss) = (sum, past.state.has_lost_lines());
        Some(past)
    }

    /// Call this if the engine timed out waiting for the past. Its totals lack the past, so the run needs a new batch.
    pub fn forget_past(&mut self) {
        (self.account.sum, self.account.has_earlier_loss) = (GapSum::default(), false);
        self.knows_past = false;
        self.release();
    }

    /// Closes the log, and releases its lock and its reserve.
    pub fn release(&mut self) {
        (self.file, self.reserve) = (None, None);
        self.claim.release();
    }

    /// Whether the log has been tampered with, or is owed a record.
    pub fn needs_repair(&self) -> bool {
        !self.is_in_place() || self.account.owes_header || self.account.owes_gap()
    }

    /// Writes the chunk, or counts it as lost. Even an empty chunk restores the log, and writes any header or gap
    /// record that it lacks.
    pub fn append(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        self.account.ts = self.account.ts.max(chunk.first_ts);
        self.account.lose(chunk.gap_before.take().unwrap_or_default());
        let contents = std::mem::take(&mut chunk.contents);
        let opened = self.restore();
        let is_open = opened.is_ok();
        if chunk.ends_run {
            (self.reserve, self.has_ended) = (None, true);
        }
        let result = opened.and_then(|()| self.write(&chunk.bytes));
        if result.is_ok() || (is_open && chunk.ends_run && self.write_over_end(&chunk.bytes).is_ok()) {
            self.account.sum.add(contents.events, contents.usage);
            self.state = WriteState::Writing;
            if self.reserve.is_none() && !self.has_ended {
                self.reserve = Reserve::beside(&self.claim.log_path()).ok();
            }
        } else {
            self.account.lost_events += contents.events;
            self.account.lose(contents);
            if is_open {
                self.mark_loss();
            }
        }
        result
    }

    pub fn write_summary(&mut self, json: &[u8]) -> io::Result<()> {
        self.restore()?;
        self.claim.folder.write_summary(&self.claim.id, json)
    }

    fn is_in_place(&self) -> bool {
        self.file.as_ref().is_some_and(LogFile::is_in_place) && self.claim.is_held()
    }

    /// Reopens the log if it or its lock was removed, replaced or truncated. What can't be copied back becomes a gap.
    fn restore(&mut self) -> io::Result<()> {
        if self.is_in_place() {
            return Ok(());
        }
        let (knows_past, started_at) = (self.knows_past, self.account.started_at);
        let (mut file, contents) = self.claim.take(|path| {
            let contents = Contents::of_file(path)?;
            let is_ours = knows_past && contents.started_at.is_none_or(|ts| ts <= started_at);
            if is_ours {
                Ok(contents)
            } else {
                Err("its log holds records that this run has not read".into())
            }
        })?;
        if !self.file.take().is_some_and(|former| file.catch_up_with(former)) {
            let contents = contents.unwrap_or_default();
            self.cut_events += self.account.compare_with(contents.events);
            self.account.owes_header = contents.started_at != Some(started_at);
            if self.state == WriteState::LossMarked {
                self.state = WriteState::LossUnmarked;
            }
        }
        (self.file, self.knows_past) = (Some(file), true);
        Ok(())
    }

    fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        // After a failure the reserve is refilled first, so that ordinary lines don't take the room that it has freed
        // for the totals.
        if let Some(reserve) = self.reserve.as_mut().filter(|_| self.state != WriteState::Writing) {
            reserve.refill().map_err(failed("write", &self.claim.log_path()))?;
        }
        self.write_after_owed(lines)
    }

    fn write_after_owed(&mut self, lines: &[u8]) -> io::Result<()> {
        let file = self.file.as_mut().ok_or_else(not_open)?;
        file.append(&[&self.account.owed_lines(&self.claim.id), lines])?;
        self.account.settle();
        // If this fails, the loss record stays, and readers report the cost as a lower bound.
        let _ = file.uncover();
        Ok(())
    }

    /// Ends the log with a loss record, after a gap record with the usage so far if there is room for one.
    fn mark_loss(&mut self) {
        let was_marked = self.state == WriteState::LossMarked;
        if !was_marked {
            self.state = WriteState::LossUnmarked;
        }
        if !self.account.owes_gap() || (was_marked && !self.account.owes_usage()) {
            return;
        }
        let loss = self.account.loss_line();
        let has_written_gap = loop {
            match self.write_after_owed(&loss) {
                Err(error) if is_disk_full(&error) && self.reserve.as_ref().is_some_and(Reserve::draw) => {}
                result => break result.is_ok(),
            }
        };
        // No gap record cancels a loss record that precedes this run's header. So until the header is written, the loss
        // record may only cover existing lines, which can be undone.
        let may_append = !self.account.owes_header;
        let mark = |file: &mut LogFile| {
            (may_append && file.append(&[&loss]).is_ok()) || file.cover_end(&loss).is_ok()
        };
        if has_written_gap || was_marked || self.file.as_mut().is_some_and(mark) {
            self.state = WriteState::LossMarked;
            self.account.owe_gap();
        }
    }

    /// For a log that can't grow: overwrites its last lines with the batch's totals and the run's last record.
    fn write_over_end(&mut self, last: &[u8]) -> io::Result<()> {
        let (file, id) = (self.file.as_mut().ok_or_else(not_open)?, &self.claim.id);
        file.uncover()?;
        self.state = WriteState::LossUnmarked;
        let tail = file.tail(self.account.lines_in_place_of(id, u64::MAX, true).len() + last.len())?;
        let Contents { events, started_at } = Contents::of_lines(&tail.lines).map_err(io::Error::other)?;
        let totals = self.account.lines_in_place_of(id, events, started_at.is_some());
        file.replace(&tail, &[&totals, last].concat())?;
        self.account.settle();
        self.account.lost_events += events;
        Ok(())
    }
}

fn not_open() -> io::Error {
    io::Error::other("the log is not open")
}
