//! What waits for one destination. It never blocks whoever fills it: when it is full, the oldest goes.
//!
//! Every item that is pushed ends up counted once, as delivered or as undelivered.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

const MAX_BYTES: usize = 16 << 20;
/// The most that one request takes, unless a single parcel is larger.
const LOAD_BYTES: usize = 512 << 10;
/// How long a parcel waits for others to share its request.
const LINGER: Duration = Duration::from_millis(500);

/// Something encoded for its destination.
pub struct Parcel {
    /// What it shares with others in a request: an OTLP resource.
    pub group: Option<Arc<[u8]>>,
    pub bytes: Vec<u8>,
    /// The spans, data points, lines or webhook items in it.
    pub items: u64,
}

impl Parcel {
    pub fn item(bytes: impl Into<Vec<u8>>) -> Self {
        Self { group: None, bytes: bytes.into(), items: 1 }
    }

    fn weight(&self) -> usize {
        self.bytes.len() + size_of::<Self>()
    }
}

/// What has happened since the last report.
#[derive(Default)]
pub struct Report {
    pub delivered: u64,
    pub undelivered: u64,
    /// The first cause of a loss, or of a long delay.
    pub trouble: Option<String>,
}

#[derive(Default)]
pub struct Queue {
    inner: Mutex<Inner>,
    /// For the sender, which is async.
    has_news: Notify,
    /// For whoever waits on the sender.
    has_moved: Condvar,
}

#[derive(Default)]
struct Inner {
    parcels: VecDeque<Parcel>,
    bytes: usize,
    in_flight: u64,
    /// Why the request in flight has not got through so far.
    obstacle: Option<String>,
    is_hurried: bool,
    is_closed: bool,
    report: Report,
}

impl Inner {
    fn lose(&mut self, items: u64, why: &str) {
        if items > 0 {
            self.report.undelivered += items;
            self.report.trouble.get_or_insert_with(|| self.obstacle.as_deref().unwrap_or(why).into());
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
        if before == 0 || (before < LOAD_BYTES && inner.bytes >= LOAD_BYTES) {
            self.has_news.notify_one();
        }
    }

    /// The parcels of the next request. The sender then owes one [`Self::settle`].
    pub async fn take(&self) -> Vec<Parcel> {
        self.until(|inner| inner.bytes > 0).await;
        let _ =
            tokio::time::timeout(LINGER, self.until(|inner| inner.is_hurried || inner.bytes >= LOAD_BYTES))
                .await;
        let mut inner = self.lock();
        let (mut load, before) = (Vec::new(), inner.bytes);
        while before - inner.bytes < LOAD_BYTES
            && let Some(parcel) = inner.pop()
        {
            inner.in_flight += parcel.items;
            load.push(parcel);
        }
        load
    }

    async fn until(&self, is_met: impl Fn(&Inner) -> bool) {
        while !is_met(&self.lock()) {
            self.has_news.notified().await;
        }
    }

    pub fn is_hurried(&self) -> bool {
        self.lock().is_hurried
    }

    pub async fn hurried(&self) {
        self.until(|inner| inner.is_hurried).await;
    }

    /// The request in flight has failed and will be tried again.
    pub fn delay(&self, why: &str, is_worth_telling: bool) {
        let mut inner = self.lock();
        inner.obstacle = Some(why.into());
        if is_worth_telling {
            inner.report.trouble.get_or_insert_with(|| why.into());
        }
    }

    /// The request in flight is over. `lost` is how many of its items did not arrive, at most, and why.
    pub fn settle(&self, lost: Option<(u64, &str)>) {
        let mut inner = self.lock();
        let (items, (lost, why)) = (std::mem::take(&mut inner.in_flight), lost.unwrap_or_default());
        inner.obstacle = None;
        inner.report.delivered += items.saturating_sub(lost);
        inner.lose(items.min(lost), why);
        self.has_moved.notify_all();
    }

    /// Nothing more will come, so nothing need linger.
    pub fn hurry(&self) {
        self.lock().is_hurried = true;
        self.has_news.notify_one();
    }

    /// Gives up on all that waits, is in flight or is yet to come.
    pub fn close(&self, why: &str) {
        let mut inner = self.lock();
        let waiting: u64 = std::mem::take(&mut inner.parcels).iter().map(|parcel| parcel.items).sum();
        let in_flight = std::mem::take(&mut inner.in_flight);
        inner.lose(waiting + in_flight, why);
        (inner.bytes, inner.is_closed) = (0, true);
        inner.obstacle.get_or_insert_with(|| why.into());
        self.has_moved.notify_all();
    }

    pub fn wait_until_empty(&self, deadline: Instant) -> bool {
        self.wait(deadline, |inner| inner.bytes == 0 && inner.in_flight == 0)
    }

    pub fn wait_for_room(&self, deadline: Instant) -> bool {
        self.wait(deadline, |inner| inner.bytes < MAX_BYTES / 4)
    }

    fn wait(&self, deadline: Instant, is_met: impl Fn(&Inner) -> bool) -> bool {
        let limit = deadline.saturating_duration_since(Instant::now());
        let waited = self.has_moved.wait_timeout_while(self.lock(), limit, |inner| !is_met(inner));
        is_met(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    pub fn report(&self) -> Report {
        std::mem::take(&mut self.lock().report)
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
        let report = queue.report();
        assert_eq!((report.delivered, report.undelivered), (1, 100));
        assert_eq!(report.trouble.as_deref(), Some("the receiver is too slow"));
    }
}
