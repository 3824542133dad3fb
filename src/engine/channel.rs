//! The way from the JS thread to the engine: lock-free, and bounded in bytes.
//!
//! Waking the engine costs the JS thread more than all else that `record()` does. So the engine ticks
//! while events come, and is woken only from its idle sleep, for every hundredth event, and for urgent ones.
//! In a burst it naps instead, and is not woken at all.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::clock::now_ms;
use super::packet::Packet;
use crate::event::own::{EndReason, Own};
use crate::store::batch_id::BatchId;

const MAX_QUEUED_BYTES: u64 = 8 << 20;
pub const EVENTS_PER_WRITE: u64 = 100;
/// How long the producer waits for an engine that shows no sign of life. It outlasts the writer's waits.
const PATIENCE: Duration = Duration::from_secs(5);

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
    Flush(Ticket),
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

/// What a packet counts for against the bound.
fn weight(packet: &Packet) -> u64 {
    (packet.size() + size_of::<Message>()) as u64
}

/// Counts that both threads see.
#[derive(Default)]
pub struct Gauges {
    /// Rises whenever the engine is alive but takes no message.
    pub heartbeat: Arc<AtomicU64>,
    pub refused_events: AtomicU64,
    pub altered_events: AtomicU64,
    /// Events that the producer gave up on, and the reducer never saw.
    pub dropped_events: AtomicU64,
    is_asleep: AtomicBool,
    taken_bytes: AtomicU64,
}

pub fn channel() -> (Sender<Message>, Inbox) {
    let (sender, receiver) = crossbeam_channel::unbounded();
    (sender, Inbox { receiver, gauges: Arc::default(), taken_bytes: 0, published_bytes: 0 })
}

/// Sends the rare messages, from any thread.
#[derive(Clone)]
pub struct Courier {
    pub sender: Sender<Message>,
    pub engine: Thread,
}

impl Courier {
    pub fn send(&self, message: Message) {
        // After its close the engine takes nothing more, and nothing more is owed.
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
    pub courier: Courier,
    pub gauges: Arc<Gauges>,
    sent_events: Cell<u64>,
    sent_bytes: Cell<u64>,
    /// The engine's progress when it was given up on.
    hung_at: Cell<Option<u64>>,
}

impl Producer {
    pub fn new(courier: Courier, gauges: Arc<Gauges>) -> Self {
        Self {
            courier,
            gauges,
            sent_events: Cell::new(0),
            sent_bytes: Cell::new(0),
            hung_at: Cell::new(None),
        }
    }

    #[inline]
    pub fn send(&self, packet: Packet, is_urgent: bool) {
        if self.queued_bytes() > MAX_QUEUED_BYTES && !self.wait_for_room(PATIENCE) {
            self.gauges.dropped_events.fetch_add(1, Relaxed);
            return;
        }
        self.sent_bytes.set(self.sent_bytes.get() + weight(&packet));
        self.sent_events.set(self.sent_events.get() + 1);
        let _ = self.courier.sender.send(Message::Event(packet));
        let is_asleep = || self.gauges.is_asleep.load(SeqCst) && self.gauges.is_asleep.swap(false, SeqCst);
        if is_urgent || self.sent_events.get().is_multiple_of(EVENTS_PER_WRITE) || is_asleep() {
            self.courier.engine.unpark();
        }
    }

    fn queued_bytes(&self) -> u64 {
        self.sent_bytes.get() - self.gauges.taken_bytes.load(Relaxed)
    }

    #[cold]
    fn wait_for_room(&self, patience: Duration) -> bool {
        let progress = || self.gauges.taken_bytes.load(Relaxed) + self.gauges.heartbeat.load(Relaxed);
        let (mut seen, mut advanced_at) = (progress(), Instant::now());
        self.courier.engine.unpark();
        while self.queued_bytes() > MAX_QUEUED_BYTES * 3 / 4 {
            if progress() != seen {
                (seen, advanced_at) = (progress(), Instant::now());
            } else if self.hung_at.get() == Some(seen) || advanced_at.elapsed() > patience {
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
    pub gauges: Arc<Gauges>,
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
        // In steps, so that the producer's look at the count seldom misses its cache.
        if message.is_none() || self.taken_bytes - self.published_bytes > 64 << 10 {
            self.gauges.taken_bytes.store(self.taken_bytes, Relaxed);
            self.published_bytes = self.taken_bytes;
        }
        message
    }

    pub fn is_empty(&self) -> bool {
        self.receiver.is_empty()
    }

    /// A sleep so short that nobody need end it, which spares the producer that cost.
    pub fn nap() {
        thread::sleep(Duration::from_millis(1));
    }

    /// Sleeps. With `lightly`, the next event ends the sleep.
    pub fn sleep(&self, time: Duration, lightly: bool) {
        self.gauges.is_asleep.store(lightly, SeqCst);
        if self.receiver.is_empty() {
            thread::park_timeout(time);
        }
        self.gauges.is_asleep.store(false, Relaxed);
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
            Producer::new(Courier { sender, engine: thread::current() }, Arc::clone(&inbox.gauges));
        (0..8).for_each(|_| producer.send(megabyte(), false));
        assert!(!producer.wait_for_room(Duration::from_millis(1)));

        (0..3).for_each(|_| producer.send(megabyte(), false));
        assert_eq!(inbox.gauges.dropped_events.load(Relaxed), 3);

        assert_eq!(std::iter::from_fn(|| inbox.take()).count(), 8);
        producer.send(megabyte(), false);
        assert!(inbox.take().is_some());
    }
}
