//! Maps a closed log a stretch at a time, and reads its clean lines ahead on other threads.
//!
//! A stretch holds the lines that start within one fixed span of the file, so each can be prepared
//! without the others. Only a few exist at once, which keeps the resident memory flat.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, bounded};
use memchr::memchr;
use memmap2::{Mmap, MmapOptions};
use observe_json::{Layout, Reads};

use super::MAX_LINE_BYTES;
use super::archive::is_archive;
use super::decode::utf16;

pub const SPAN_BYTES: usize = 2 << 20;
/// More would only wait for whoever takes the records.
const MAX_THREADS: usize = 3;

pub struct Stretch {
    map: Mmap,
    lines: Range<usize>,
    /// Where its first line starts in the file.
    pub offset: u64,
    /// The lines that [`Layout::read`] accepts, in order: where each lies in [`Self::bytes`].
    pub clean: Vec<(Range<usize>, Layout)>,
}

impl Stretch {
    /// Whole lines. The last lacks its line feed only if it ends the file or is past the limit.
    pub fn bytes(&self) -> &[u8] {
        &self.map[self.lines.clone()]
    }

    /// Another core read these lines, so ours would wait for each. Asks for the start of one a little way on.
    #[inline]
    pub fn prefetch(&self, reached: usize) {
        const LINES_AHEAD: usize = 6;
        if let Some((line, _)) = self.clean.get(reached + LINES_AHEAD) {
            prefetch(&self.bytes()[line.start..], line.len().min(512));
        }
    }

    fn prepare(file: &File, size: u64, index: usize, reads: Reads) -> io::Result<Self> {
        // The byte before the span tells whether a line starts on its first.
        let lead = usize::from(index > 0);
        let offset = index as u64 * SPAN_BYTES as u64 - lead as u64;
        let span_end = lead + SPAN_BYTES;
        let map = map(file, offset, (size - offset).min((span_end + MAX_LINE_BYTES + 1) as u64) as usize)?;
        let span_end = span_end.min(map.len());
        // Only a hint: one call is cheaper than a fault for every few pages.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::PopulateRead, 0, span_end);

        let start =
            if index == 0 { 0 } else { memchr(b'\n', &map[..span_end]).map_or(span_end, |at| at + 1) };
        let (mut end, mut clean) = (start, Vec::with_capacity(span_end / 512));
        while end < span_end {
            let Some(len) = memchr(b'\n', &map[end..]) else {
                end = map.len();
                break;
            };
            // The processor's own prefetching stops at each page.
            prefetch(map.get(end + len + 2048..).unwrap_or_default(), len.min(2048));
            if let Some(layout) = Layout::read(&map[end..end + len], reads) {
                clean.push((end - start..end - start + len, layout));
            }
            end += len + 1;
        }
        Ok(Self { map, lines: start..end, offset: offset + start as u64, clean })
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
pub struct Mapped {
    file: Arc<File>,
    size: u64,
    next: usize,
    /// Each takes every nth stretch. There are none for a short file or a single core.
    workers: Vec<Worker>,
}

impl Mapped {
    /// `None` unless the file can be mapped and read in place.
    pub fn new(file: Arc<File>, size: u64) -> Option<Self> {
        let head = map(&file, 0, size.min(16) as usize).ok()?;
        let in_place = size > 0 && !is_archive(&head) && utf16(&head).is_none();
        in_place.then_some(Self { file, size, next: 0, workers: Vec::new() })
    }

    /// The next stretch that holds a line.
    pub fn next_stretch(&mut self, reads: Reads) -> io::Result<Option<Stretch>> {
        let count = self.size.div_ceil(SPAN_BYTES as u64) as usize;
        if self.next == 0 && count > 1 {
            self.start_workers(count, reads)?;
        }
        while self.next < count {
            let stretch = match self.next.checked_rem(self.workers.len()) {
                Some(turn) => self.workers[turn].stretches.recv().map_err(io::Error::other)??,
                None => Stretch::prepare(&self.file, self.size, self.next, reads)?,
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
            let (file, size) = (Arc::clone(&self.file), self.size);
            let thread = thread::Builder::new().name("observe-scan".to_owned()).spawn(move || {
                for index in (first..count).step_by(threads) {
                    if sender.send(Stretch::prepare(&file, size, index, reads)).is_err() {
                        break;
                    }
                }
            })?;
            self.workers.push(Worker { stretches, thread });
        }
        Ok(())
    }
}

impl Drop for Mapped {
    /// Waits until nothing is mapped, since Windows won't delete a mapped file.
    fn drop(&mut self) {
        for Worker { stretches, thread } in self.workers.drain(..) {
            drop(stretches);
            // A worker's panic has already surfaced as a failed `recv`.
            let _ = thread.join();
        }
    }
}

fn map(file: &File, offset: u64, len: usize) -> io::Result<Mmap> {
    // SAFETY: whoever asks for `Access::Map` vouches that the log is closed, so its bytes don't change.
    unsafe { MmapOptions::new().offset(offset).len(len).map(file) }
}
