//! Gets at any part of a file from any thread, by mapping it or by copying it.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use super::MAX_LINE_BYTES;

/// How much is copied at a time in search of a line's end.
const STEP_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Fetcher {
    pub file: Arc<File>,
    /// As of when it was opened. What has been added since is left out.
    pub size: u64,
    /// A mapped file that shrinks kills the process.
    pub may_shrink: bool,
}

pub enum Fetched {
    Mapped(Mmap),
    Copied(Vec<u8>),
}

impl Deref for Fetched {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Copied(bytes) => bytes,
        }
    }
}

impl Fetcher {
    /// The `length` bytes at `offset`, and at least the rest of their last line unless that is past the limit.
    /// A line that began before them is an earlier stretch's, and may be cut short.
    pub fn fetch(&self, offset: u64, length: usize) -> io::Result<Fetched> {
        let most = (self.size - offset).min((length + MAX_LINE_BYTES + 1) as u64) as usize;
        if self.may_shrink {
            return self.copy(offset, length, most).map(Fetched::Copied);
        }
        // SAFETY: whoever asks for `Access::Closed` vouches that a log of ours is closed, so its bytes don't change.
        let map = unsafe { MmapOptions::new().offset(offset).len(most).map(&*self.file) }?;
        // Only a hint: one call is cheaper than a fault for every few pages.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::PopulateRead, 0, length.min(most));
        Ok(Fetched::Mapped(map))
    }

    fn copy(&self, offset: u64, length: usize, most: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; most.min(length + STEP_BYTES)], 0);
        loop {
            let count = read_at(&self.file, &mut bytes[filled..], offset + filled as u64)?;
            let past_length = bytes.get(filled.max(length - 1)..filled + count).unwrap_or_default();
            filled += count;
            let starts_no_line = || offset > 0 && filled >= length && !bytes[..length].contains(&b'\n');
            if count == 0 || past_length.contains(&b'\n') || starts_no_line() {
                bytes.truncate(filled);
                return Ok(bytes);
            }
            bytes.resize(most.min(filled.max(length) + STEP_BYTES), 0);
        }
    }
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, bytes, offset)
}

/// This moves the file's position.
#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, bytes, offset)
}
