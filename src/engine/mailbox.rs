//! What the engine has for JS. The engine only calls a callback, the "bell", and JS then pulls, so no stale snapshots
//! pile up behind a blocked event loop. A snapshot replaces the one before. "Notes" are queued in order: they are the
//! values for other listeners, and the answers to requests.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use observe_model::snapshot::{BatchState, Snapshot, Summary};
use observe_render::{Frame, Surface, View};
use serde::Serialize;

use super::channel::Ticket;
use super::parcel::Parcel;
use crate::jobs::work::to_json;

const MAX_NOTE_BYTES: usize = 8 << 20;
const MAX_ENDED: usize = 4;
/// The ticket of the answer to a close.
pub const CLOSE_TICKET: Ticket = 0;

pub struct Mailbox {
    inner: Mutex<Inner>,
    closed: Condvar,
    bell: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct Inner {
    snapshot: Arc<Published>,
    /// The final snapshots of the latest batches that have ended, until a display takes them.
    ended: Vec<Snapshot>,
    /// The surface that the display last rendered for. The next snapshot's table is drawn ahead for it.
    surface: Option<Surface>,
    has_new_snapshot: bool,
    pulled_snapshot_at: Option<Instant>,
    /// JSON objects, each followed by a comma.
    notes: String,
    dropped_notes: u64,
    /// The summaries that answer requests, until JS takes them.
    summaries: HashMap<Ticket, Parcel>,
    is_closed: bool,
}

#[derive(Default)]
pub struct Published {
    pub parcel: Arc<Parcel>,
    /// Its table, drawn ahead so that the JS thread need not.
    table: Option<(Surface, Frame)>,
}

impl Published {
    fn new(snapshot: Snapshot, surface: Option<Surface>) -> Arc<Self> {
        let terminal = surface.filter(|surface| surface.size.is_some() && snapshot.state == BatchState::Live);
        let table = terminal.map(|surface| (surface, View::default().frame(&snapshot, None, surface, false)));
        Arc::new(Self { parcel: Arc::new(Parcel::of_snapshot(snapshot)), table })
    }

    pub fn table_for(&self, surface: Surface) -> Option<&Frame> {
        self.table.as_ref().filter(|(drawn_for, _)| *drawn_for == surface).map(|(_, table)| table)
    }
}

impl Mailbox {
    pub fn new(first: Snapshot, bell: Box<dyn Fn() + Send + Sync>) -> Self {
        let inner = Inner { snapshot: Published::new(first, None), ..Inner::default() };
        Self { inner: Mutex::new(inner), closed: Condvar::new(), bell }
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces the latest snapshot, and rings the bell so that listeners get it.
    pub fn publish(&self, snapshot: Snapshot) {
        let surface = self.lock().surface.take();
        let published = Published::new(snapshot, surface);
        let mut inner = self.lock();
        let _freed_outside_the_lock = std::mem::replace(&mut inner.snapshot, published);
        inner.has_new_snapshot = true;
        drop(inner);
        (self.bell)();
    }

    /// Replaces the latest snapshot without telling listeners.
    pub fn replace(&self, snapshot: Snapshot) {
        let published = Published::new(snapshot, None);
        let _freed_outside_the_lock = std::mem::replace(&mut self.lock().snapshot, published);
    }

    pub fn latest(&self) -> Arc<Published> {
        Arc::clone(&self.lock().snapshot)
    }

    /// `last` is the final snapshot of the batch that has ended, and `first` the first of the next batch.
    pub fn switch_batch(&self, last: Snapshot, first: Snapshot) {
        let published = Published::new(first, None);
        let mut inner = self.lock();
        if inner.ended.len() == MAX_ENDED {
            inner.ended.remove(0);
        }
        inner.ended.push(last);
        inner.snapshot = published;
    }

    /// The last snapshots of the batches that have ended since the last call, and the latest snapshot.
    pub fn take_unshown(&self, surface: Surface) -> (Vec<Snapshot>, Arc<Published>) {
        let mut inner = self.lock();
        inner.surface = Some(surface);
        (std::mem::take(&mut inner.ended), Arc::clone(&inner.snapshot))
    }

    pub fn pulled_snapshot_at(&self) -> Option<Instant> {
        self.lock().pulled_snapshot_at
    }

    /// Queues `value` for the listeners of `name`.
    pub fn notify(&self, name: &str, value: &impl Serialize) {
        self.push(&format!(r#"{{"name":"{name}","value":{}}},"#, to_json(value)), MAX_NOTE_BYTES);
    }

    /// Answers a request. An answer is never dropped, and comes after every note before it.
    pub fn answer(&self, ticket: Ticket, value: &impl Serialize) {
        self.push(&format!(r#"{{"ticket":{ticket},"value":{}}},"#, to_json(value)), usize::MAX);
    }

    /// The answer itself is empty: JS then calls [`Self::take_summary`].
    pub fn answer_with_summary(&self, ticket: Ticket, summary: Summary) {
        let parcel = Parcel::of_summary(summary);
        self.lock().summaries.insert(ticket, parcel);
        self.answer(ticket, &());
    }

    pub fn take_summary(&self, ticket: Ticket) -> Option<Parcel> {
        self.lock().summaries.remove(&ticket)
    }

    fn push(&self, note: &str, limit: usize) {
        let mut inner = self.lock();
        if inner.notes.len() >= limit {
            inner.dropped_notes += 1;
            return;
        }
        let is_first = inner.notes.is_empty();
        inner.notes.push_str(note);
        drop(inner);
        if is_first {
            (self.bell)();
        }
    }

    pub fn take_dropped_notes(&self) -> u64 {
        std::mem::take(&mut self.lock().dropped_notes)
    }

    /// `{ notes, hasSnapshot }` as JSON.
    pub fn pull(&self) -> String {
        let mut inner = self.lock();
        let (notes, has_snapshot) =
            (std::mem::take(&mut inner.notes), std::mem::take(&mut inner.has_new_snapshot));
        if has_snapshot {
            inner.pulled_snapshot_at = Some(Instant::now());
        }
        drop(inner);
        format!(r#"{{"notes":[{}],"hasSnapshot":{has_snapshot}}}"#, notes.trim_end_matches(','))
    }

    pub fn mark_closed(&self) {
        self.lock().is_closed = true;
        self.closed.notify_all();
    }

    pub fn wait_until_closed(&self, limit: Duration) {
        drop(self.closed.wait_timeout_while(self.lock(), limit, |inner| !inner.is_closed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use observe_render::table::Size;
    use observe_testing::Run;

    #[test]
    fn a_table_is_drawn_ahead_only_for_the_terminal_that_showed_the_last() {
        let terminal = |columns| Surface { size: Some(Size { columns, rows: 20 }), color: false };
        let snapshot = Run::default().prompt().call(3).snapshot();
        let mailbox = Mailbox::new(snapshot.clone(), Box::new(|| {}));
        let next = |shown_on: Option<Surface>| {
            let _shown = shown_on.map(|surface| mailbox.take_unshown(surface));
            mailbox.publish(snapshot.clone());
            mailbox.latest()
        };

        let published = next(Some(terminal(80)));
        let drawn_late = View::default().frame(&snapshot, None, terminal(80), false);
        assert_eq!(published.table_for(terminal(80)), Some(&drawn_late));
        assert_eq!(published.table_for(terminal(60)), None);
        assert_eq!(next(None).table_for(terminal(80)), None);
        assert_eq!(next(Some(Surface::default())).table_for(Surface::default()), None);
    }
}
