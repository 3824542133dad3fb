//! Work on a thread of its own, whose items another thread pulls, and which that thread can cancel.
//!
//! The queue is bounded, so work whose items nobody takes comes to a stop. The last item is always
//! `end` or `error`.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

/// A sender waits while this much is queued.
const MAX_QUEUED_BYTES: usize = 256 << 10;
/// Added to the size of each item, so that the number of empty items is bounded too.
const ITEM_BYTES: usize = 64;
/// As much as a main thread has, whatever `RUST_MIN_STACK` says.
const STACK_BYTES: usize = 8 << 20;

/// A kind, such as `"stdout"` or `"record"`, and its text.
type Item = (&'static str, String);

/// The job was cancelled or dropped, so the work should stop.
#[derive(Debug, PartialEq, Eq)]
pub struct Cancelled;

impl From<Cancelled> for String {
    fn from(_: Cancelled) -> Self {
        "cancelled".into()
    }
}

#[derive(Default)]
struct Queue {
    items: Vec<Item>,
    bytes: usize,
    input: String,
    keys: VecDeque<String>,
}

/// The worker thread's end of the queue.
pub struct Outlet {
    queue: Mutex<Queue>,
    changed: Condvar,
    cancelled: AtomicBool,
    ring: Box<dyn Fn() + Send + Sync>,
}

impl Outlet {
    /// Queues an item, waiting for room first.
    pub fn send(&self, kind: &'static str, text: impl Into<String>) -> Result<(), Cancelled> {
        let is_full = |queue: &mut Queue| queue.bytes >= MAX_QUEUED_BYTES && self.check().is_ok();
        let queue = self.changed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        self.check()?;
        self.push(queue, (kind, text.into()));
        Ok(())
    }

    /// Ends early when the work is cancelled.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cancelled> {
        drop(self.changed.wait_timeout_while(self.lock(), duration, |_| self.check().is_ok()));
        self.check()
    }

    /// The next key given to [`Job::press`], if one comes within `limit`.
    pub fn next_key(&self, limit: Duration) -> Result<Option<String>, Cancelled> {
        let has_none = |queue: &mut Queue| queue.keys.is_empty() && self.check().is_ok();
        let waited = self.changed.wait_timeout_while(self.lock(), limit, has_none);
        let key = waited.unwrap_or_else(PoisonError::into_inner).0.keys.pop_front();
        self.check().map(|()| key)
    }

    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    /// For code that takes a plain flag.
    pub fn cancel_flag(&self) -> &AtomicBool {
        &self.cancelled
    }

    /// The latest text given to [`Job::set_input`]; empty before the first.
    pub fn input(&self) -> String {
        self.lock().input.clone()
    }

    fn push(&self, mut queue: MutexGuard<Queue>, item: Item) {
        let was_empty = queue.items.is_empty();
        queue.bytes += ITEM_BYTES + item.1.len();
        queue.items.push(item);
        drop(queue);
        if was_empty {
            (self.ring)();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The consumer's end of the queue. Dropping it cancels the work.
pub struct Job(Arc<Outlet>);

impl Job {
    /// `ring` is called when an item enters the empty queue.
    pub fn start(
        ring: impl Fn() + Send + Sync + 'static,
        work: impl FnOnce(&Outlet) -> Result<(), String> + Send + 'static,
    ) -> io::Result<Self> {
        let outlet = Arc::new(Outlet {
            queue: Mutex::default(),
            changed: Condvar::new(),
            cancelled: AtomicBool::new(false),
            ring: Box::new(ring),
        });
        let job = Self(Arc::clone(&outlet));
        thread::Builder::new().name("observe-work".into()).stack_size(STACK_BYTES).spawn(move || {
            let last = match catch_unwind(AssertUnwindSafe(|| work(&outlet))) {
                Ok(Ok(())) => ("end", String::new()),
                Ok(Err(message)) => ("error", message),
                Err(panic) => {
                    ("error", format!("this is a bug, please report it: {}", panic_message(&*panic)))
                }
            };
            outlet.push(outlet.lock(), last);
        })?;
        Ok(job)
    }

    /// All that is queued. Never waits.
    pub fn pull(&self) -> Vec<Item> {
        let mut queue = self.0.lock();
        queue.bytes = 0;
        self.0.changed.notify_all();
        std::mem::take(&mut queue.items)
    }

    /// Passes on something that changes while the work runs, such as the terminal's size.
    pub fn set_input(&self, text: String) {
        self.0.lock().input = text;
    }

    pub fn press(&self, key: String) {
        self.0.lock().keys.push_back(key);
        self.0.changed.notify_all();
    }

    pub fn cancel(&self) {
        // Under the lock, so that the flag can't be set between a sender's check of it and the start of its wait.
        let _queue = self.0.lock();
        self.0.cancelled.store(true, Relaxed);
        self.0.changed.notify_all();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.cancel();
    }
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data")
}

pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref().copied()).unwrap_or("a panic")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The job, and a function that waits for its next items.
    fn start(
        work: impl FnOnce(&Outlet) -> Result<(), String> + Send + 'static,
    ) -> (Job, impl Fn(&Job) -> Vec<Item>) {
        let (ring, bell) = crossbeam_channel::unbounded();
        let job = Job::start(move || _ = ring.send(()), work).unwrap();
        (job, move |job: &Job| bell.recv().map(|()| job.pull()).unwrap())
    }

    #[test]
    fn items_come_in_order_and_never_more_than_the_bound_at_once() {
        let (job, next) =
            start(|outlet| Ok((0..5000).try_for_each(|n| outlet.send("n", format!("{n:1000}")))?));
        let mut all = Vec::new();
        while all.len() <= 5000 {
            let items = next(&job);
            assert!(items.len() <= MAX_QUEUED_BYTES / 1000 + 2);
            all.extend(items);
        }
        assert_eq!(all.pop().unwrap().0, "end");
        assert!(all.iter().map(|(_, text)| text.trim().parse::<u32>().unwrap()).eq(0..5000));
    }

    #[test]
    fn cancelling_ends_a_sleep() {
        let (job, next) = start(|outlet| Ok(outlet.sleep(Duration::MAX)?));
        job.cancel();
        assert_eq!(next(&job), [("error", "cancelled".into())]);
    }

    #[test]
    fn dropping_the_job_frees_a_sender_that_waits_for_room() {
        let (done, ended) = crossbeam_channel::bounded(1);
        let (job, _next) = start(move |outlet| {
            while outlet.send("n", "").is_ok() {}
            done.send(()).map_err(|error| error.to_string())
        });
        drop(job);
        assert_eq!(ended.recv(), Ok(()));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let (job, next) = start(|_| panic!("oops"));
        assert_eq!(next(&job), [("error", "this is a bug, please report it: oops".into())]);
    }
}
