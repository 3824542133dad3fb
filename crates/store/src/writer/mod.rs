//! The writer thread: the only one that touches a batch's files, so a stalled disk never stops the counting.
//!
//! The engine waits for the writer only while the writer makes progress. After [`STALL_LIMIT`] without any, the writer counts
//! as stalled, and lines that don't fit in its queue are dropped until it makes progress again.

mod account;
mod claim;
mod contents;
mod file;
mod log;
mod reserve;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use observe_model::gap::{Gap, GapSum};
use observe_model::own::{Header, Warning};
use observe_model::text::counted;
use observe_sources::Rules;

pub use self::contents::{Past, usage_of};
use self::log::Log;
use self::work::{Completion, Done, Job, work};
use super::batch_id::BatchId;
use super::folder::Folder;

const STALL_LIMIT: Duration = Duration::from_secs(2);
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// A buffer that an outsize event has grown is not worth keeping.
const MAX_REUSED_BYTES: usize = 1 << 20;

/// Whole lines for the log. `contents` is what a gap record must say if they are lost.
#[derive(Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub contents: Gap,
    pub first_ts: i64,
    /// The lines that were dropped from a full queue between the previous chunk and this one.
    gap_before: Option<Gap>,
    /// Whether it holds the run's last record, which may use the disk space that was reserved.
    pub ends_run: bool,
}

pub struct Writer {
    pub id: BatchId,
    /// Events whose lines are lost for good.
    pub dropped_events: u64,
    /// Events whose lines are queued. After [`Self::drain`], any that are left are stuck behind a stalled disk.
    pub pending_events: u64,
    pub warnings: Vec<Warning>,
    jobs: Sender<Job>,
    completions: Receiver<Completion>,
    /// Raised while the engine waits for the disk, so that the JS thread doesn't take the engine for hung.
    heartbeat: Arc<AtomicU64>,
    pending_jobs: usize,
    pending_bytes: usize,

    spare: Vec<Vec<u8>>,
    /// The lines that were dropped from a full queue, until a chunk carries their gap record.
    dropped: Option<GapSum>,
    is_stalled: bool,
    is_failing: bool,
    has_summary: bool,
}

impl Writer {
    /// Starts the thread for a run that begins at `ts`, and returns what earlier runs left in the batch.
    pub fn open(
        folder: Folder,
        id: BatchId,
        ts: i64,
        header: Header,
        rules: Rules,
        heartbeat: Arc<AtomicU64>,
    ) -> (Self, Option<Past>) {
        let (jobs, job_queue) = crossbeam_channel::unbounded();
        let (completion_sender, completions) = crossbeam_channel::unbounded();
        // Unbuffered, so that the thread's send fails if the engine has stopped waiting for the past.
        let (past_sender, past_receiver) = crossbeam_channel::bounded(0);
        let log = Log::new(folder, id.clone(), ts, header);
        let progress = Arc::clone(&heartbeat);
        let run = move || work(log, &rules, &progress, &past_sender, &job_queue, &completion_sender);
        let spawned = thread::Builder::new().name("observe-writer".into()).spawn(run);
        let mut writer = Self {
            id,
            dropped_events: 0,
            warnings: Vec::new(),
            jobs,
            completions,
            heartbeat,
            pending_jobs: 1,
            pending_bytes: 0,
            pending_events: 0,
            spare: Vec::new(),
            dropped: None,
            is_stalled: false,
            is_failing: false,
            has_summary: false,
        };
        if let Err(error) = spawned {
            writer.fail(&format!("the writer thread can't start: {error}"));
        }
        let past = writer.await_past(&past_receiver);
        drop(past_receiver);
        if !writer.is_stalled {
            writer.drain();
        }
        (writer, past)
    }

    fn await_past(&mut self, past: &Receiver<Option<Past>>) -> Option<Past> {
        loop {
            let before = self.heartbeat.load(Relaxed);
            // Twice the usual limit, since an archive may have to be unpacked first.
            match past.recv_timeout(2 * STALL_LIMIT) {
                Ok(past) => return past,
                Err(RecvTimeoutError::Timeout) if self.heartbeat.load(Relaxed) != before => {}
                Err(_) => {
                    self.stall();
                    return None;
                }
            }
        }
    }

    /// An empty chunk, with a reused buffer if there is one.
    pub fn chunk(&mut self, first_ts: i64) -> Chunk {
        Chunk { bytes: self.spare.pop().unwrap_or_default(), first_ts, ..Chunk::default() }
    }

    /// Queues the chunk. Even an empty one makes the thread repair the log and write any gap record that is owed.
    pub fn append(&mut self, mut chunk: Chunk) {
        if !self.wait_until(|writer| writer.pending_bytes < MAX_QUEUED_BYTES) && !chunk.ends_run {
            self.dropped_events += chunk.contents.events;
            return self.dropped.get_or_insert_default().add(chunk.contents.events, chunk.contents.usage);
        }
        if self.is_stalled && chunk.bytes.is_empty() {
            return;
        }
        chunk.gap_before = self.dropped.take().map(|sum| sum.gap);
        self.pending_bytes += weight(&chunk.bytes);
        self.pending_events += chunk.contents.events;
        self.send(Job::Append(chunk));
    }

    /// Waits until all that is queued is done; false if the disk has stalled.
    pub fn drain(&mut self) -> bool {
        self.wait_until(|writer| writer.pending_jobs == 0)
    }

    /// Writes a summary that [`Self::finish`] will replace.
    pub fn write_interim_summary(&mut self, json: String) {
        self.send(Job::Summary { json, is_last: false });
        self.drain();
    }

    /// Writes the summary and releases the batch's lock. Returns whether the summary is on disk.
    pub fn finish(&mut self, summary: String) -> bool {
        self.send(Job::Summary { json: summary, is_last: true });

        self.drain() && self.has_summary
    }

    /// Applies the results that the thread has sent, without waiting.
    pub fn poll(&mut self) {
        while let Ok(completion) = self.completions.try_recv() {
            self.apply(completion);
        }
    }

    /// Whether lines were dropped during a stall that is now over, so that a chunk should carry their gap record.
    pub fn has_gap_to_write(&self) -> bool {
        self.dropped.is_some() && !self.is_stalled
    }

    pub fn is_idle(&self) -> bool {
        self.pending_jobs == 0
    }

    fn send(&mut self, job: Job) {
        self.pending_jobs += 1;
        // A thread that has died shows as a stall.
        let _ = self.jobs.send(job);
    }

    fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) -> bool {
        self.poll();
        let mut advanced_at = Instant::now();
        while !is_done(self) && !self.is_stalled {
            self.heartbeat.fetch_add(1, Relaxed);
            match self.completions.recv_timeout(STALL_LIMIT / 20) {
                Ok(completion) => {
                    self.apply(completion);
                    advanced_at = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) if advanced_at.elapsed() < STALL_LIMIT => {}
                Err(_) => self.stall(),
            }
        }
        is_done(self)
    }

    fn apply(&mut self, mut completion: Completion) {
        self.is_stalled = false;
        self.dropped_events += completion.lost_events;
        self.pending_jobs -= usize::from(!matches!(completion.done, Done::Repair));
        match completion.done {
            Done::Chunk { buffer, weight, events } => {
                self.pending_bytes -= weight;
                self.pending_events -= events;
                self.is_failing &= completion.error.is_some() || events == 0;
                if buffer.capacity() <= MAX_REUSED_BYTES && self.spare.len() < 8 {
                    self.spare.push(buffer);
                }
            }
            Done::Summary => {
                self.has_summary = completion.error.is_none();
                if let Some(error) = completion.error.take().filter(|_| !self.is_failing) {
                    let message = format!(
                        "The summary file was not written, but `squad-observe summary` reads the log: {error}"
                    );
                    self.warnings.push(Warning::new("log_unwritable", message));
                }
            }
            Done::Opening | Done::Repair => {}
        }
        if let Some((id, why)) = completion.moved {
            let message =
                format!("Batch {} is not available: {why}. This run writes batch {id} instead.", self.id);
            self.warnings.push(Warning::new("batch_unavailable", message));
            self.id = id;
        }
        if completion.cut_events > 0 {
            let events = counted(completion.cut_events, "event");
            let message = format!("The log has lost {events} to another program. Its totals were put back.");
            self.warnings.push(Warning::new("log_truncated", message));
        }
        if let Some(error) = completion.error {
            self.fail(&error);
        }
    }

    /// Warns, unless writes have been failing ever since the last such warning.
    fn fail(&mut self, error: &str) {
        if !std::mem::replace(&mut self.is_failing, true) {
            let message = format!("The log is losing lines, though totals stay exact: {error}");
            self.warnings.push(Warning::new("log_unwritable", message));
        }
    }

    fn stall(&mut self) {
        self.is_stalled = true;
        let message = "The log's disk has stopped answering. Totals stay exact, but lines may be lost.";
        self.warnings.push(Warning::new("log_stalled", message));
    }
}

/// The memory that a queued chunk takes. The job itself counts, so that many small chunks fill the queue too.
fn weight(bytes: &Vec<u8>) -> usize {
    bytes.capacity() + size_of::<Job>()
}
