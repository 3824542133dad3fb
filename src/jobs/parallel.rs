//! Reads many files on all cores.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

const MAX_THREADS: usize = 8;

/// The results of `work`, in the order of `items`. `go_on` is asked on the calling thread before each of its items,
/// with how many have been begun. Once it says no, no thread begins another.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    go_on: impl Fn(usize) -> bool,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        Some((index, work(items.get(index)?)))
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS).min(items.len());
    let mut results = thread::scope(|scope| {
        // Without a thread to spare, this one does it all.
        let share = || std::iter::from_fn(take).collect::<Vec<_>>();
        let others: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, share)).collect();
        let mut results: Vec<_> =
            std::iter::from_fn(|| go_on(next.load(Ordering::Relaxed)).then(take)?).collect();
        next.store(items.len(), Ordering::Relaxed);
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
