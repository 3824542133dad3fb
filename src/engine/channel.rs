//! The queue from the JS thread to the engine: lock-free, and bounded in bytes.
//!
//! Waking the engine costs the JS thread more than the rest of `record()`. So while events keep coming, the engine
//! polls on a timer. The JS thread wakes it only from its idle sleep, for every hundredth event, and for urgent events.
//! In a burst the engine takes 1 ms naps that can't be interrupted, so waking it costs next to nothing.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use observe_config::budget::Budget;
use observe_model::own::{EndReason, Own};
use observe_store::batch_id::BatchId;

use super::packet::Packet;
use crate::clock::now_ms;

const MAX_QUEUED_BYTES: u64 = 8 << 20;
pub const EVENTS_PER_WRITE: u64 = 100;
/// How long the JS thread waits for an engine that makes no progress. It is longer than any wait for the writer.
const HANG_LIMIT: Duration = Duration::from_secs(5);

/// Names a request, so that JS can match the answer to it.
pub type Ticket = u32;

pub enum Message {
    Event(Packet),
    /// The next object key that tapes will name by number.
    Key(String),
    Own {
        ts: i64,
        agent: String,
        session: String,
        own: Box<Own>,
    },
    /// A transcript of a session that has spent something while no observer listened.
    CatchUp(std::path::PathBuf),
    /// The budget as the settings now have it.
    Budget(Option<Box<Budget>>),
    Flush(Ticket),
    /// Asks for the name that the batch knows a session by.
    AgentOf {
        session: String,
        ticket: Ticket,
    },
    NextBatch {
        ts: i64,
        id: BatchId,
        ticket: Ticket,
    },
    Close {
        ts: i64,
        reason: EndReason,
    },
    #[cfg(test)]
    Panic,
}

/// What a packet counts for against [`MAX_QUEUED_BYTES`].
fn weight(packet: &Packet) -> u64 {
    (packet.size() + size_of::<Message>()) as u64
}

/// Counts that both threads see.
#[derive(Default)]
pub struct SharedCounts {
    /// Rises while the engine waits for the disk, to show that it is alive though it takes no message.
    pub heartbeat: Arc<AtomicU64>,
    pub refused_events: AtomicU64,
    pub altered_events: AtomicU64,
    /// Events that the JS thread dropped because the queue stayed full. The reducer never saw them.
    pub dropped_events: AtomicU64,
    is_asleep: AtomicBool,
    taken_bytes: AtomicU64,
}

pub fn channel() -> (Sender<Message>, Inbox) {
    let (sender, receiver) = crossbeam_channel::unbounded();
    (sender, Inbox { receiver, counts: Arc::default(), taken_bytes: 0, published_bytes: 0 })
}

/// Sends a message from any thread, and wakes the engine. Events go through [`Producer`], which bounds them.
#[derive(Clone)]
pub struct EngineSender {
    pub sender: Sender<Message>,
    pub engine: Thread,
}

impl EngineSender {
    pub fn send(&self, message: Message) {
        // Sending fails only after the engine has closed, when there is nothing left to do.
        let _ = self.sender.send(message);
        self.engine.unpark();
    }

    pub fn send_own(&self, agent: &str, session: &str, own: Own) {
        self.send(Message::Own {
            ts: now_ms(),
            agent: agent.into(),
            session: session.into(),
            own: Box::new(own),
        });
    }
}

/// The JS thread's end.
pub struct Producer {
    pub to_engine: EngineSender,
    pub counts: Arc<SharedCounts>,
    sent_events: Cell<u64>,
    sent_bytes: Cell<u64>,
    /// The engine's progress when a wait last timed out. Until that changes, events are dropped without waiting.
    hung_at: Cell<Option<u64>>,
}

impl Producer {
    pub fn new(to_engine: EngineSender, counts: Arc<SharedCounts>) -> Self {
        Self {
            to_engine,
            counts,
            sent_events: Cell::new(0),
            sent_bytes: Cell::new(0),
            hung_at: Cell::new(None),
        }
    }

    #[inline]
    pub fn send(&self, packet: Packet, is_urgent: bool) {
        if self.queued_bytes() > MAX_QUEUED_BYTES && !self.wait_for_room(HANG_LIMIT) {
            self.counts.dropped_events.fetch_add(1, Relaxed);
            return;
        }
        self.sent_bytes.set(self.sent_bytes.get() + weight(&packet));
        self.sent_events.set(self.sent_events.get() + 1);
        let _ = self.to_engine.sender.send(Message::Event(packet));
        let take_asleep = || self.counts.is_asleep.load(SeqCst) && self.counts.is_asleep.swap(false, SeqCst);
        if is_urgent || self.sent_events.get().is_multiple_of(EVENTS_PER_WRITE) || take_asleep() {
            self.to_engine.engine.unpark();
        }
    }

    fn queued_bytes(&self) -> u64 {
        self.sent_bytes.get() - self.counts.taken_bytes.load(Relaxed)
    }

    #[cold]
    fn wait_for_room(&self, limit: Duration) -> bool {
        let progress = || self.counts.taken_bytes.load(Relaxed) + self.counts.heartbeat.load(Relaxed);
        let (mut seen, mut advanced_at) = (progress(), Instant::now());
        self.to_engine.engine.unpark();
        while self.queued_bytes() > MAX_QUEUED_BYTES * 3 / 4 {
            if progress() != seen {
                (seen, advanced_at) = (progress(), Instant::now());
            } else if self.hung_at.get() == Some(seen) || advanced_at.elapsed() > limit {
                self.hung_at.set(Some(seen));
                return false;
            }
            thread::sleep(Duration::from_micros(500));
        }
        true
    }
}

/// The engine's end.
pub struct Inbox {
    pub counts: Arc<SharedCounts>,
    receiver: Receiver<Message>,
    taken_bytes: u64,
    published_bytes: u64,
}

impl Inbox {
    #[inline]
    pub fn take(&mut self) -> Option<Message> {
        let message = self.receiver.try_recv().ok();
        if let Some(Message::Event(packet)) = &message {
            self.taken_bytes += weight(packet);
        }
        // The count is shared in steps of 64 KiB, so that the producer's reads of it seldom miss the CPU cache.
        if message.is_none() || self.taken_bytes - self.published_bytes > 64 << 10 {
            self.counts.taken_bytes.store(self.taken_bytes, Relaxed);
            self.published_bytes = self.taken_bytes;
        }
        message
    }

    pub fn is_empty(&self) -> bool {
        self.receiver.is_empty()
    }

    /// Sleeps without parking, so that the producer's `unpark` needs no system call.
    pub fn nap() {
        thread::sleep(Duration::from_millis(1));
    }

    /// Parks the engine for up to `time`. With `wake_on_event`, any event wakes it, and not only an urgent one.
    pub fn sleep(&self, time: Duration, wake_on_event: bool) {
        self.counts.is_asleep.store(wake_on_event, SeqCst);
        if self.receiver.is_empty() {
            thread::park_timeout(time);
        }
        self.counts.is_asleep.store(false, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::packet::Slab;

    fn megabyte() -> Packet {
        Slab::default().packet_of(&vec![0; 1 << 18], b"")
    }

    #[test]
    fn a_producer_gives_up_on_a_hung_engine_once_and_resumes_when_it_moves() {
        let (sender, mut inbox) = channel();
        let producer =
            Producer::new(EngineSender { sender, engine: thread::current() }, Arc::clone(&inbox.counts));
        (0..8).for_each(|_| producer.send(megabyte(), false));
        assert!(!producer.wait_for_room(Duration::from_millis(1)));

        (0..3).for_each(|_| producer.send(megabyte(), false));
        assert_eq!(inbox.counts.dropped_events.load(Relaxed), 3);

        assert_eq!(std::iter::from_fn(|| inbox.take()).count(), 8);
        producer.send(megabyte(), false);
        assert!(inbox.take().is_some());
    }
}
