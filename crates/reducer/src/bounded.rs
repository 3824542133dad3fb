//! The reducer's memory must not grow with the length of a run, so its lists keep only their latest items.

use std::collections::VecDeque;

/// Adds `item`, and returns the oldest one if that had to make room for it.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, max: usize, item: T) -> Option<T> {
    let oldest = if queue.len() == max { queue.pop_front() } else { None };
    queue.push_back(item);
    oldest
}
