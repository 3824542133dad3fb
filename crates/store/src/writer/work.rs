//! The writer thread's loop.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use observe_sources::Rules;

use super::log::Log;
use super::{Chunk, Past, weight};
use crate::batch_id::BatchId;

/// How often an idle writer checks that its log is in place. A check takes five calls of `stat`.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

pub enum Job {
    Append(Chunk),
    Summary { json: String, is_last: bool },
}

pub enum Done {
    Opening,
    /// `buffer` is the chunk's, emptied.
    Chunk {
        buffer: Vec<u8>,
        weight: usize,
        events: u64,
    },
    Summary,
    /// Not a job: the idle thread found that the log needed repair, and tried it.
    Repair,
}

pub struct Completion {
    pub done: Done,
    pub error: Option<String>,
    /// The batch's new id, and why it has one.
    pub moved: Option<(BatchId, String)>,
    /// Events whose lines were lost. `cut_events` counts those among them that another program cut from the log.
    pub lost_events: u64,
    pub cut_events: u64,
}

pub fn work(
    mut log: Log,
    rules: &Rules,
    heartbeat: &AtomicU64,
    past: &Sender<Option<Past>>,
    jobs: &Receiver<Job>,
    completions: &Sender<Completion>,
) {
    let report = |log: &mut Log, done, result: io::Result<()>| {
        // Sending fails only if the engine has dropped its `Writer`.
        let _ = completions.send(Completion {
            done,
            error: result.err().map(|error| error.to_string()),
            moved: log.claim.moved_because.take().map(|why| (log.claim.id.clone(), why)),
            lost_events: std::mem::take(&mut log.account.lost_events),
            cut_events: std::mem::take(&mut log.cut_events),
        });
    };
    if past.send(log.reopen(rules, &|| _ = heartbeat.fetch_add(1, Relaxed))).is_err() {
        log.forget_past();
    }
    let result = log.append(&mut Chunk::default());
    report(&mut log, Done::Opening, result);

    let mut needed_repair = false;
    loop {
        match jobs.recv_timeout(CHECK_INTERVAL) {
            Ok(Job::Append(mut chunk)) => {
                let (weight, events) = (weight(&chunk.bytes), chunk.contents.events);
                let result = log.append(&mut chunk);
                chunk.bytes.clear();
                report(&mut log, Done::Chunk { buffer: chunk.bytes, weight, events }, result);
            }
            Ok(Job::Summary { json, is_last }) => {
                let result = log.write_summary(json.as_bytes());
                // Release before reporting, so that whoever reopens the batch next finds it unlocked.
                if is_last {
                    log.release();
                    return report(&mut log, Done::Summary, result);
                }
                report(&mut log, Done::Summary, result);
            }
            Err(RecvTimeoutError::Timeout) => {
                // Repair only at the second check in a row, so that a program that is rotating files can finish.
                let needs_repair = log.needs_repair();
                if std::mem::replace(&mut needed_repair, needs_repair) && needs_repair {
                    let result = log.append(&mut Chunk::default());
                    needed_repair = false;
                    report(&mut log, Done::Repair, result);
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
