//! Turns the bytes of a log into whole records, however the file was stored or damaged.
//!
//! ```text
//! file ─▶ archive (zstd, gzip) ─▶ decode (UTF-16) ─▶ lines ─┬▶ compact: a clean line, read in place
//!                                                           └▶ mend: all else, copied and repaired
//! ```
//! A plain, closed file can instead be fetched in stretches, whose clean lines are read ahead on other threads.
//!
//! Each byte is looked at a fixed number of times, and memory is bounded by [`MAX_LINE_BYTES`].

mod archive;
mod decode;
mod error;
mod fetch;
mod lines;
mod mend;
mod skipped;
mod stretches;
#[cfg(test)]
mod tests;
mod time;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use observe_json::{Envelope, Layout, MAX_LINE_BYTES};
use observe_sources::{SOURCES, files_with_row};

pub(crate) use decode::is_plain;
pub use error::{Cause, ScanError};
use lines::Lines;
use mend::Mender;
pub use skipped::Skipped;
pub use time::TimeUnit;

/// A file is not a log if more than this comes before its first record.
const MAX_PREAMBLE_BYTES: u64 = 4 << 20;

/// How a file's bytes are fetched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Stream,
    /// It is read ahead, and mapped unless it is a transcript. A mapped file that shrinks kills the process, so this is
    /// only for the command, on a closed log. A pipe, an archive and UTF-16 are streamed all the same.
    Closed,
}

/// Where the next record is.
enum Found {
    Nothing,
    InPlace,
    /// Holds the number of its first line.
    Mended(u64),
}

/// Reads the records of one log in order.
pub struct Scanner {
    /// How messages refer to the log.
    pub name: String,
    lines: Lines,
    /// Where the fields lie in the last record that was read in place.
    layout: Layout,
    mender: Mender,
    /// The text of the last record that came from the mender.
    mended: String,
    found_record: bool,
    /// The unit of the latest `ts` that was not in milliseconds.
    pub other_unit: Option<TimeUnit>,
}

impl Scanner {
    /// Opens a file or a FIFO. Whether it is an archive is judged by its content.
    pub fn open(path: &Path, access: Access) -> Result<Self, ScanError> {
        let name = path.display().to_string();
        // Asked first, since Windows reports opening a folder as a lack of permission.
        if path.is_dir() {
            return Err(ScanError::new(&name, Cause::Folder));
        }
        // The runtime may resume a closed session at any moment, and a rewind shortens its file.
        let may_shrink =
            access == Access::Closed && SOURCES.iter().any(|source| source.files().is_transcript(path));
        match File::open(path).and_then(|file| Lines::of_file(file, access, may_shrink)) {
            Ok(lines) => Ok(Self::new(name, lines)),
            Err(error) => Err(ScanError::new(&name, error.into())),
        }
    }

    /// Reads a stream such as standard input; `name` stands for it in errors.
    pub fn from_reader(name: &str, reader: Box<dyn Read + Send>) -> Self {
        Self::new(name.to_owned(), Lines::of_reader(reader))
    }

    fn new(name: String, lines: Lines) -> Self {
        Self {
            name,
            lines,
            layout: Layout::default(),
            mender: Mender::default(),
            mended: String::new(),
            found_record: false,
            other_unit: None,
        }
    }

    /// Skips validating the payloads of the types for which `reads` is false. Of such a record,
    /// `data`, `observe` and `text` must not be relied on.
    pub fn skim(mut self, reads: fn(&str) -> bool) -> Self {
        self.lines.reads = reads;
        self
    }

    /// For a file that is still being written: an unfinished last line is held back, and
    /// [`Self::next_record`] gives `None` until more has come.
    pub fn follow(mut self) -> Self {
        self.lines.follow();
        self
    }

    pub fn is_following(&self) -> bool {
        self.lines.is_following()
    }

    /// The next whole record, with the 1-based number of the line it starts on.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(u64, Envelope<'_>)>, ScanError> {
        let mut next = match self.advance()? {
            Found::Nothing => None,
            Found::Mended(number) => Envelope::parse_untimed(&self.mended).map(|envelope| (number, envelope)),
            Found::InPlace => {
                // SAFETY: `layout` was read from this very line.
                let envelope = unsafe { self.layout.envelope(self.lines.current()) };
                self.mender.note_record(&envelope);
                Some((self.lines.number(), envelope))
            }
        };
        if let Some((_, record)) = &mut next
            && let Some(unit) = record.ts.and_then(TimeUnit::of)
        {
            (record.ts, self.other_unit) = (unit.milliseconds(record), Some(unit));
        }
        Ok(next)
    }

    fn advance(&mut self) -> Result<Found, ScanError> {
        loop {
            if let Some((number, text)) = self.mender.take() {
                (self.found_record, self.mended) = (true, text);
                return Ok(Found::Mended(number));
            }
            match self.lines.advance() {
                Ok(true) => {}
                Ok(false) if self.lines.is_following() => return Ok(Found::Nothing),
                Ok(false) if self.mender.finish() => continue,
                Ok(false) => return self.end().map(|()| Found::Nothing),
                Err(cause) => return Err(self.error(cause)),
            }
            if self.mender.is_between_records()
                && let Some(layout) =
                    self.lines.layout().filter(|layout| layout.has_time() || self.is_row(layout))
            {
                (self.found_record, self.layout) = (true, layout);
                return Ok(Found::InPlace);
            }
            self.mend().map_err(|cause| self.error(cause))?;
        }
    }

    /// Whether the current line, which has this layout, is a transcript's row. Only those may have no time.
    fn is_row(&self, layout: &Layout) -> bool {
        // SAFETY: the caller has just read `layout` from this line.
        files_with_row(&unsafe { layout.envelope(self.lines.current()) }).is_some()
    }

    /// The lines that were damaged so far.
    pub fn skipped(&self) -> &Skipped {
        &self.mender.skipped
    }

    /// The bytes of the file read so far, and its size unless it is a pipe.
    pub fn progress(&self) -> (u64, Option<u64>) {
        self.lines.progress()
    }

    fn mend(&mut self) -> Result<(), Cause> {
        self.mender.feed(self.lines.number(), self.lines.current(), self.lines.is_terminated())?;
        self.found_record |= self.mender.has_record();
        let waste = self.mender.waste();
        if !self.found_record && waste > MAX_PREAMBLE_BYTES {
            return Err(Cause::NotALog);
        }
        self.lines.source().check_waste(waste)
    }

    fn end(&mut self) -> Result<(), ScanError> {
        let cut = self.lines.source().is_cut_short();
        if cut {
            self.mender.skipped.add(self.lines.number() + u64::from(self.lines.is_terminated()));
        }
        if self.found_record {
            Ok(())
        } else if cut {
            Err(self.error(Cause::CorruptArchive("it ends before its first record".to_owned())))
        } else if self.mender.waste() > 0 {
            Err(self.error(Cause::NotALog))
        } else {
            Ok(())
        }
    }

    fn error(&self, cause: Cause) -> ScanError {
        ScanError::new(&self.name, cause)
    }
}
