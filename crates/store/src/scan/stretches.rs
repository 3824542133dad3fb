//! Fetches a closed log a stretch at a time, and reads its clean lines ahead on other threads.
//!
//! A stretch holds the lines that start within one fixed span of the file, so each can be prepared
//! without the others. Only a few exist at once, which keeps the resident memory flat.

use std::io;
use std::ops::Range;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, bounded};
use memchr::memchr;
use observe_json::{Layout, Reads};

use super::decode::is_plain;
use super::fetch::{Fetched, Fetcher};

pub const SPAN_BYTES: usize = 2 << 20;
/// More would only wait for whoever takes the records.
const MAX_THREADS: usize = 3;

pub struct Stretch {
    bytes: Fetched,
    lines: Range<usize>,
    /// Where its first line starts in the file.
    pub offset: u64,
    /// The lines that [`Layout::read`] accepts, in order: where each lies in [`Self::bytes`].
    pub clean: Vec<(Range<usize>, Layout)>,
}

impl Stretch {
    /// Whole lines. The last lacks its line feed only if it ends the file or is past the limit.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.lines.clone()]
    }

    /// Another core read these lines, so ours would wait for each. Asks for the start of one a little way on.
    #[inline]
    pub fn prefetch(&self, reached: usize) {
        const LINES_AHEAD: usize = 6;
        if let Some((line, _)) = self.clean.get(reached + LINES_AHEAD) {
            prefetch(&self.bytes()[line.start..], line.len().min(512));
        }
    }

    fn prepare(from: &Fetcher, index: usize, reads: Reads) -> io::Result<Self> {
        // The byte before the span tells whether a line starts on its first.
        let lead = usize::from(index > 0);
        let offset = index as u64 * SPAN_BYTES as u64 - lead as u64;
        let fetched = from.fetch(offset, lead + SPAN_BYTES)?;
        let bytes: &[u8] = &fetched;
        let span_end = bytes.len().min(lead + SPAN_BYTES);

        let start =
            if index == 0 { 0 } else { memchr(b'\n', &bytes[..span_end]).map_or(span_end, |at| at + 1) };
        let (mut end, mut clean) = (start, Vec::with_capacity(span_end / 512));
        while end < span_end {
            let Some(len) = memchr(b'\n', &bytes[end..]) else {
                end = bytes.len();
                break;
            };
            // The processor's own prefetching stops at each page.
            prefetch(bytes.get(end + len + 2048..).unwrap_or_default(), len.min(2048));
            if let Some(layout) = Layout::read(&bytes[end..end + len], reads) {
                clean.push((end - start..end - start + len, layout));
            }
            end += len + 1;
        }
        Ok(Self { bytes: fetched, lines: start..end, offset: offset + start as u64, clean })
    }
}

/// Asks for the first `len` of `bytes` to be cached.
#[inline]
fn prefetch(bytes: &[u8], len: usize) {
    #[cfg(target_arch = "x86_64")]
    for cache_line in 0..=len / 64 {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(cache_line * 64).cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (bytes, len);
}

struct Worker {
    stretches: Receiver<io::Result<Stretch>>,
    thread: JoinHandle<()>,
}

/// The stretches of a file, in order.
pub struct Stretches {
    from: Fetcher,
    next: usize,
    /// Each takes every nth stretch. There are none for a short file or a single core.
    workers: Vec<Worker>,
}

impl Stretches {
    /// `None` unless the file is plain text.
    pub fn of(from: Fetcher) -> Option<Self> {
        let is_in_place = from.size > 0 && is_plain(&from.fetch(0, 16).ok()?);
        is_in_place.then_some(Self { from, next: 0, workers: Vec::new() })
    }

    /// The next stretch that holds a line.
    pub fn next_stretch(&mut self, reads: Reads) -> io::Result<Option<Stretch>> {
        let count = self.from.size.div_ceil(SPAN_BYTES as u64) as usize;
        if self.next == 0 && count > 1 {
            self.start_workers(count, reads)?;
        }
        while self.next < count {
            let stretch = match self.next.checked_rem(self.workers.len()) {
                Some(turn) => self.workers[turn].stretches.recv().map_err(io::Error::other)??,
                None => Stretch::prepare(&self.from, self.next, reads)?,
            };
            self.next += 1;
            if !stretch.lines.is_empty() {
                return Ok(Some(stretch));
            }
        }
        Ok(None)
    }

    fn start_workers(&mut self, count: usize, reads: Reads) -> io::Result<()> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = if cores > 1 { cores.min(MAX_THREADS) } else { 0 };
        for first in self.workers.len()..threads {
            let (sender, stretches) = bounded(1);
            let from = self.from.clone();
            let thread = thread::Builder::new().name("observe-scan".to_owned()).spawn(move || {
                for index in (first..count).step_by(threads) {
                    if sender.send(Stretch::prepare(&from, index, reads)).is_err() {
                        break;
                    }
                }
            })?;
            self.workers.push(Worker { stretches, thread });
        }
        Ok(())
    }
}

impl Drop for Stretches {
    /// Waits until nothing is mapped, since Windows won't delete a mapped file.
    fn drop(&mut self) {
        for Worker { stretches, thread } in self.workers.drain(..) {
            drop(stretches);
            // A worker's panic has already surfaced as a failed `recv`.
            let _ = thread.join();
        }
    }
}
