//! A file's content: its own bytes or, if it is a zstd archive, what they unpack to within limits.

use std::io::{self, Read};
use std::ops::Range;

use zstd::stream::raw::{DParameter, Decoder, Operation};

use super::Cause;

/// 128 MiB: the most that `zstd -d` accepts unasked.
pub const MAX_WINDOW_LOG: u32 = 27;
/// Real logs pack 5 to 20 times. The ratio binds only past the two allowances below.
pub const MAX_RATIO: u64 = 200;
pub const FREE_BYTES: u64 = 1 << 30;
/// Blank and damaged lines are far slower to scan than records, so their allowance is smaller.
pub const FREE_WASTE_BYTES: u64 = 16 << 20;

const MAGIC_BYTES: usize = 4;
const INPUT_BYTES: usize = 128 << 10;

/// Whether a file starts with a zstd frame, or with a skippable one as pzstd writes.
pub fn is_archive(head: &[u8]) -> bool {
    matches!(head, [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..])
}

enum Format {
    Unknown,
    Plain,
    Zstd(Decoder<'static>),
}

pub struct Source {
    reader: Box<dyn Read + Send>,
    format: Format,
    input: Vec<u8>,
    unread: Range<usize>,
    inside_frame: bool,
    unpacked: u64,
    /// The bytes taken from the reader.
    pub taken: u64,
    /// Whether more may come after the reader has given nothing.
    pub following: bool,
}

impl Source {
    pub fn new(reader: Box<dyn Read + Send>) -> Self {
        Self {
            reader,
            format: Format::Unknown,
            input: vec![0; MAGIC_BYTES],
            unread: 0..0,
            inside_frame: false,
            unpacked: 0,
            taken: 0,
            following: false,
        }
    }

    /// Fills the start of `out`, which is not empty. Zero means that there is no more, for now.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize, Cause> {
        match self.format {
            Format::Unknown => {
                if self.judge_format()? {
                    self.read(out)
                } else {
                    Ok(0)
                }
            }
            Format::Zstd(_) => self.unpack(out),
            Format::Plain if self.unread.is_empty() => take(&mut self.reader, out, &mut self.taken),
            Format::Plain => {
                let count = (&self.input[self.unread.clone()]).read(out)?;
                self.unread.start += count;
                Ok(count)
            }
        }
    }

    /// At the end of the file: whether it is an archive that lacks its own end.
    pub fn is_cut_short(&self) -> bool {
        self.inside_frame
    }

    /// Refuses an archive that has unpacked to `waste` bytes outside any record, if that is too many.
    pub fn check_waste(&self, waste: u64) -> Result<(), Cause> {
        let refused = matches!(self.format, Format::Zstd(_)) && self.exceeds(waste, FREE_WASTE_BYTES);
        if refused { Err(Cause::ArchiveOfFiller) } else { Ok(()) }
    }

    fn exceeds(&self, bytes: u64, allowance: u64) -> bool {
        bytes > allowance && bytes / MAX_RATIO > self.taken - self.unread.len() as u64
    }

    /// False while too little has come to tell.
    fn judge_format(&mut self) -> Result<bool, Cause> {
        while self.unread.end < MAGIC_BYTES {
            match take(&mut self.reader, &mut self.input[self.unread.end..], &mut self.taken)? {
                0 if self.following => return Ok(false),
                0 => break,
                count => self.unread.end += count,
            }
        }
        self.format = if is_archive(&self.input[self.unread.clone()]) {
            let mut decoder = Decoder::new()?;
            decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
            self.input.resize(INPUT_BYTES, 0);
            Format::Zstd(decoder)
        } else {
            Format::Plain
        };
        Ok(true)
    }

    fn unpack(&mut self, out: &mut [u8]) -> Result<usize, Cause> {
        while let Format::Zstd(decoder) = &mut self.format {
            // Even without new input, the decoder may hold output back from the last call.
            let step =
                decoder.run_on_buffers(&self.input[self.unread.clone()], out).map_err(|e| fault(&e))?;
            self.unread.start += step.bytes_read;
            self.unpacked += step.bytes_written as u64;
            if step.bytes_read + step.bytes_written > 0 {
                self.inside_frame = step.remaining > 0;
            }
            if self.exceeds(self.unpacked, FREE_BYTES) {
                return Err(Cause::ArchiveTooLarge);
            }
            if step.bytes_written > 0 {
                return Ok(step.bytes_written);
            }
            if self.unread.is_empty() {
                self.unread = 0..take(&mut self.reader, &mut self.input, &mut self.taken)?;
                if self.unread.is_empty() {
                    break;
                }
            }
        }
        Ok(0)
    }
}

fn take(reader: &mut dyn Read, out: &mut [u8], taken: &mut u64) -> Result<usize, Cause> {
    loop {
        match reader.read(out) {
            Ok(count) => {
                *taken += count as u64;
                return Ok(count);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            // Node leaves an inherited pipe non-blocking, and std has no way to wait on one.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// The zstd crate keeps only the text of an error.
fn fault(error: &io::Error) -> Cause {
    let why = error.to_string().to_lowercase();
    if why.contains("too much memory") { Cause::ArchiveWindowTooLarge } else { Cause::CorruptArchive(why) }
}
