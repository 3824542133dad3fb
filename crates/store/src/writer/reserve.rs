//! Disk space that is set aside when a batch opens, so that its totals can still be written if the disk fills up.
//!
//! The space is held by a file that is open but already deleted. So no listing shows it, nothing that cleans the folder
//! can take it away, and the system frees it however the process ends.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use crate::files::Draft;

const BYTES: u64 = 128 << 10;
/// File systems free whole blocks, which are seldom larger than this.
const BLOCK: u64 = 4 << 10;
/// A disk that was full counts as usable again once it has this much room besides the reserve.
const HEADROOM: u64 = 4 * BLOCK;

pub struct Reserve {
    file: File,
    /// Its size before [`Self::draw`] has freed any of it.
    full: u64,
}

impl Reserve {
    /// Reserves space on the log's disk. If the disk is nearly full, takes only half of what is free.
    pub fn beside(log: &Path) -> io::Result<Self> {
        let mut reserve = Self { file: Draft::of(log)?.file.try_clone()?, full: BYTES };
        if reserve.grow_to(BYTES).is_err() {
            reserve.full = reserve.size()? / 2;
            reserve.file.set_len(reserve.full)?;
        }
        Ok(reserve)
    }

    /// Frees one block. Returns false once only half of the reserve is left, which is kept for the batch's end.
    pub fn draw(&self) -> bool {
        let left = self.size().ok().and_then(|size| size.checked_sub(BLOCK));
        left.is_some_and(|left| left >= self.full / 2 && self.file.set_len(left).is_ok())
    }

    /// Reserves again the space that [`Self::draw`] has freed. Fails while the disk is still full.
    pub fn refill(&mut self) -> io::Result<()> {
        let grown = self.grow_to(self.full + HEADROOM);
        let _ = self.size().and_then(|size| self.file.set_len(size.min(self.full)));
        // Any other failure, such as a limit on each file's size, says nothing about the log.
        grown.or_else(|error| if is_disk_full(&error) { Err(error) } else { Ok(()) })
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn grow_to(&mut self, size: u64) -> io::Result<()> {
        let mut filler = vec![0; size.saturating_sub(self.file.seek(SeekFrom::End(0))?) as usize];
        // Random bytes, since zeros would take no room on a file system that compresses.
        let _ = getrandom::fill(&mut filler);
        self.file.write_all(&filler)
    }
}

pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
