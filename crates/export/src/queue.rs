//! The send queue of one destination. Pushing never blocks: a full queue drops its oldest parcels.
//!
//! Every item that is pushed ends up counted once, as delivered or as undelivered.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

const MAX_BYTES: usize = 16 << 20;
/// A request takes as many parcels as fit in this.
const REQUEST_BYTES: usize = 512 << 10;
/// How long a parcel waits for others to share its request.
const LINGER: Duration = Duration::from_millis(500);

/// One or more items, already encoded for their destination.
pub struct Parcel {
    /// The encoded OTLP resource. A request groups its parcels by this.
    pub resource: Option<Arc<[u8]>>,
    pub bytes: Vec<u8>,
    /// The spans, data points, lines or webhook items in it.
    pub items: u64,
}

impl Parcel {
    pub fn item(bytes: impl Into<Vec<u8>>) -> Self {
        Self { resource: None, bytes: bytes.into(), items: 1 }
    }

    fn weight(&self) -> usize {
        self.bytes.len() + size_of::<Self>()
    }
}

/// What became of a queue's items since these counts were last taken.
#[derive(Default)]
pub struct Deliveries {
    pub delivered: u64,
    pub undelivered: u64,
    /// The first cause of a loss, or of a long delay.
    pub problem: Option<String>,
}

#[derive(Default)]
pub struct Queue {
    inner: Mutex<Inner>,
    /// Wakes the async sender when parcels arrive or the queue is hurried.
    wake_sender: Notify,
    /// Wakes threads that wait for room or for an empty queue, when a request ends.
    wake_waiters: Condvar,
}

#[derive(Default)]
struct Inner {
    parcels: VecDeque<Parcel>,
    bytes: usize,
    in_flight: u64,
    /// Why the request in flight has not got through so far.
    last_error: Option<String>,
    is_hurried: bool,
    is_closed: bool,
    deliveries: Deliveries,
}

impl Inner {
    fn lose(&mut self, items: u64, why: &str) {
        if items > 0 {
            self.deliveries.undelivered += items;
            self.deliveries.problem.get_or_insert_with(|| self.last_error.as_deref().unwrap_or(why).into());
        }
    }

    fn pop(&mut self) -> Option<Parcel> {
        self.parcels.pop_front().inspect(|parcel| self.bytes -= parcel.weight())
    }
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, mut parcel: Parcel) {
        parcel.bytes.shrink_to_fit();
        let mut inner = self.lock();
        if inner.is_closed {
            return inner.lose(parcel.items, "the exporter has stopped");
        }
        while inner.bytes + parcel.weight() > MAX_BYTES
            && let Some(oldest) = inner.pop()
        {
            inner.lose(oldest.items, "the receiver is too slow");
        }
        let before = inner.bytes;
        inner.bytes += parcel.weight();
        inner.parcels.push_back(parcel);
        if before == 0 || (before < REQUEST_BYTES && inner.bytes >= REQUEST_BYTES) {
            self.wake_sender.notify_one();
        }
    }

    /// Waits for the parcels of the next request. Call [`Self::settle`] once that request is over.
    pub async fn take(&self) -> Vec<Parcel> {
        self.take_up_to(REQUEST_BYTES).await
    }

    /// For a receiver that takes only `room` bytes at once. A parcel that is larger goes alone.
    pub async fn take_up_to(&self, room: usize) -> Vec<Parcel> {
        self.until(|inner| inner.bytes > 0).await;
        let ready = self.until(|inner| inner.is_hurried || inner.bytes >= REQUEST_BYTES);
        let _ = tokio::time::timeout(LINGER, ready).await;
        let mut inner = self.lock();
        let (mut parcels, before) = (Vec::new(), inner.bytes);
        while inner
            .parcels
            .front()
            .is_some_and(|next| parcels.is_empty() || before - inner.bytes + next.weight() <= room)
            && let Some(parcel) = inner.pop()
        {
            inner.in_flight += parcel.items;
            parcels.push(parcel);
        }
        parcels
    }

    async fn until(&self, is_met: impl Fn(&Inner) -> bool) {
        while !is_met(&self.lock()) {
            self.wake_sender.notified().await;
        }
    }

    pub fn is_hurried(&self) -> bool {
        self.lock().is_hurried
    }

    pub async fn hurried(&self) {
        self.until(|inner| inner.is_hurried).await;
    }

    /// The request in flight has failed and will be tried again.
    pub fn note_retry(&self, why: &str, should_warn: bool) {
        let mut inner = self.lock();
        inner.last_error = Some(why.into());
        if should_warn {
            inner.deliveries.problem.get_or_insert_with(|| why.into());
        }
    }

    /// Ends the request in flight. `lost` is how many of its items did not arrive (capped at their number), and why.
    pub fn settle(&self, lost: Option<(u64, &str)>) {
        let mut inner = self.lock();
        let (items, (lost, why)) = (std::mem::take(&mut inner.in_flight), lost.unwrap_or_default());
        inner.last_error = None;
        inner.deliveries.delivered += items.saturating_sub(lost);
        inner.lose(items.min(lost), why);
        self.wake_waiters.notify_all();
    }

    /// From now on parcels are sent at once, without waiting [`LINGER`] for others.
    pub fn hurry(&self) {
        self.lock().is_hurried = true;
        self.wake_sender.notify_one();
    }

    /// Counts as undelivered everything that is queued, in flight, or pushed later.
    pub fn close(&self, why: &str) {
        let mut inner = self.lock();
        let waiting: u64 = std::mem::take(&mut inner.parcels).iter().map(|parcel| parcel.items).sum();
        let in_flight = std::mem::take(&mut inner.in_flight);
        inner.lose(waiting + in_flight, why);
        (inner.bytes, inner.is_closed) = (0, true);
        inner.last_error.get_or_insert_with(|| why.into());
        self.wake_waiters.notify_all();
    }

    pub fn wait_until_empty(&self, deadline: Instant) -> bool {
        self.wait(deadline, |inner| inner.bytes == 0 && inner.in_flight == 0)
    }

    pub fn wait_for_room(&self, deadline: Instant) -> bool {
        self.wait(deadline, |inner| inner.bytes < MAX_BYTES / 4)
    }

    fn wait(&self, deadline: Instant, is_met: impl Fn(&Inner) -> bool) -> bool {
        let limit = deadline.saturating_duration_since(Instant::now());
        let waited = self.wake_waiters.wait_timeout_while(self.lock(), limit, |inner| !is_met(inner));
        is_met(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    pub fn take_deliveries(&self) -> Deliveries {
        std::mem::take(&mut self.lock().deliveries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_sheds_its_oldest_and_every_item_is_counted_once() {
        let queue = Queue::default();
        for number in 0..100 {
            queue.push(Parcel::item(vec![number; 1 << 20]));
            assert!(queue.lock().bytes <= MAX_BYTES);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        assert_eq!(runtime.block_on(queue.take())[0].bytes[0], 85);
        queue.settle(None);
        runtime.block_on(queue.take());
        queue.close("closed");
        queue.settle(None);
        queue.push(Parcel::item("late"));
        let deliveries = queue.take_deliveries();
        assert_eq!((deliveries.delivered, deliveries.undelivered), (1, 100));
        assert_eq!(deliveries.problem.as_deref(), Some("the receiver is too slow"));
    }
}
