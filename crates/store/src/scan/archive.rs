//! A file's content: its own bytes or, if it is a zstd or gzip archive, what they unpack to within limits.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use flate2::bufread::MultiGzDecoder;
use zstd::stream::raw::{DParameter, Decoder, Operation};

use super::Cause;

/// 128 MiB: the largest window that `zstd -d` accepts by default.
pub const MAX_WINDOW_LOG: u32 = 27;
/// Guards against decompression bombs; real logs shrink 5 to 20 times. It applies only beyond the two sizes below.
pub const MAX_RATIO: u64 = 200;
pub const FREE_BYTES: u64 = 1 << 30;
/// Blank and damaged lines are far slower to scan than records, so their allowance is smaller.
pub const FREE_WASTE_BYTES: u64 = 16 << 20;

const MAGIC_BYTES: usize = 4;
const INPUT_BYTES: usize = 128 << 10;

pub fn is_archive(head: &[u8]) -> bool {
    is_zstd(head) || is_gzip(head)
}

/// Whether a file starts with a zstd frame, or with a skippable one as pzstd writes.
fn is_zstd(head: &[u8]) -> bool {
    matches!(head, [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..])
}

fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&[0x1F, 0x8B, 0x08])
}

enum Format {
    Unknown(Input),
    Plain(Input),
    Zstd(Input, Decoder<'static>),
    Gzip(Box<MultiGzDecoder<Input>>),
}

pub struct Source {
    format: Format,
    inside_frame: bool,
    unpacked: u64,
    /// Whether the file is still being written, so that an empty read is not its end.
    pub following: bool,
}

impl Source {
    pub fn new(reader: Box<dyn Read + Send>) -> Self {
        Self {
            format: Format::Unknown(Input::new(reader)),
            inside_frame: false,
            unpacked: 0,
            following: false,
        }
    }

    /// Fills the start of `out`, which is not empty. Zero means that there is no more, for now.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize, Cause> {
        let count = match &mut self.format {
            Format::Unknown(input) => {
                if !input.fill_head()? && self.following {
                    return Ok(0);
                }
                self.format = Format::of(std::mem::replace(input, Input::new(Box::new(io::empty()))))?;
                return self.read(out);
            }
            Format::Plain(input) => return Ok(input.read(out)?),
            Format::Zstd(input, decoder) => unpack_zstd(input, decoder, out, &mut self.inside_frame)?,
            Format::Gzip(decoder) => match decoder.read(out) {
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.inside_frame = true;
                    0
                }
                Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
                Err(error) => return Err(Cause::CorruptArchive(error.to_string())),
            },
        };
        self.unpacked += count as u64;
        if self.exceeds(self.unpacked, FREE_BYTES) { Err(Cause::ArchiveTooLarge) } else { Ok(count) }
    }

    /// The bytes taken from the reader.
    pub fn taken(&self) -> u64 {
        self.input().taken
    }

    /// Whether the file is a truncated archive. Meaningful only once it has been read to its end.
    pub fn is_cut_short(&self) -> bool {
        self.inside_frame
    }

    /// Refuses an archive that has unpacked to `waste` bytes outside any record, if that is too many.
    pub fn check_waste(&self, waste: u64) -> Result<(), Cause> {
        if self.unpacked > 0 && self.exceeds(waste, FREE_WASTE_BYTES) {
            Err(Cause::ArchiveOfFiller)
        } else {
            Ok(())
        }
    }

    fn exceeds(&self, bytes: u64, allowance: u64) -> bool {
        bytes > allowance && bytes / MAX_RATIO > self.taken() - self.input().unread.len() as u64
    }

    fn input(&self) -> &Input {
        match &self.format {
            Format::Unknown(input) | Format::Plain(input) | Format::Zstd(input, _) => input,
            Format::Gzip(decoder) => decoder.get_ref(),
        }
    }
}

impl Format {
    fn of(input: Input) -> io::Result<Self> {
        Ok(if is_zstd(input.held()) {
            let mut decoder = Decoder::new()?;
            decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
            Self::Zstd(input, decoder)
        } else if is_gzip(input.held()) {
            Self::Gzip(Box::new(MultiGzDecoder::new(input)))
        } else {
            Self::Plain(input)
        })
    }
}

fn unpack_zstd(
    input: &mut Input,
    decoder: &mut Decoder<'static>,
    out: &mut [u8],
    inside_frame: &mut bool,
) -> Result<usize, Cause> {
    loop {
        // Even without new input, the decoder may hold output back from the last call.
        let step = decoder.run_on_buffers(input.held(), out).map_err(|error| fault(&error))?;
        input.consume(step.bytes_read);
        if step.bytes_read + step.bytes_written > 0 {
            *inside_frame = step.remaining > 0;
        }
        if step.bytes_written > 0 || input.fill_buf()?.is_empty() {
            return Ok(step.bytes_written);
        }
    }
}

/// The file's own bytes, counted.
struct Input {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    taken: u64,
}

impl Input {
    fn new(reader: Box<dyn Read + Send>) -> Self {
        Self { reader, buffer: vec![0; MAGIC_BYTES], unread: 0..0, taken: 0 }
    }

    fn held(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Reads the first bytes, which tell the format. Returns false if the file doesn't have enough of them yet.
    fn fill_head(&mut self) -> io::Result<bool> {
        while self.unread.end < MAGIC_BYTES {
            match take(&mut self.reader, &mut self.buffer[self.unread.end..], &mut self.taken)? {
                0 => return Ok(false),
                count => self.unread.end += count,
            }
        }
        Ok(true)
    }
}

impl Read for Input {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            return take(&mut self.reader, out, &mut self.taken);
        }
        let count = self.held().read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.buffer.resize(INPUT_BYTES, 0);
            self.unread = 0..take(&mut self.reader, &mut self.buffer, &mut self.taken)?;
        }
        Ok(self.held())
    }

    fn consume(&mut self, count: usize) {
        self.unread.start += count;
    }
}

fn take(reader: &mut dyn Read, out: &mut [u8], taken: &mut u64) -> io::Result<usize> {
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
            Err(error) => return Err(error),
        }
    }
}

/// The zstd crate keeps only the text of an error.
fn fault(error: &io::Error) -> Cause {
    let why = error.to_string().to_lowercase();
    if why.contains("too much memory") { Cause::ArchiveWindowTooLarge } else { Cause::CorruptArchive(why) }
}
