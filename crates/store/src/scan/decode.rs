//! Turns UTF-16 content, as PowerShell and Notepad write it, into UTF-8. All else passes unchanged.

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

use super::Cause;
use super::archive::{Source, is_archive};

/// The least room that [`Text::read`] needs.
pub const MIN_READ_BYTES: usize = 64 << 10;
const HEAD_BYTES: usize = 4;

/// A log starts with ASCII, so without a byte order mark every other byte of its head is zero.
pub fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Whether a file with these first bytes is plain text: neither an archive nor UTF-16.
pub fn is_plain(head: &[u8]) -> bool {
    !is_archive(head) && utf16(head).is_none()
}

enum Format {
    /// Holds how many of the first bytes have been read.
    Unknown(usize),
    Utf8,
    Utf16(Decoder),
}

pub struct Text {
    pub source: Source,
    format: Format,
    input: Vec<u8>,
}

impl Text {
    pub fn new(source: Source) -> Self {
        Self { source, format: Format::Unknown(0), input: vec![0; HEAD_BYTES] }
    }

    /// Fills the start of `out`. Zero means that there is no more, for now.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize, Cause> {
        loop {
            let written = match &mut self.format {
                Format::Utf8 => return self.source.read(out),
                Format::Utf16(decoder) => match self.source.read(&mut self.input)? {
                    0 => return Ok(0),
                    count => decoder.decode_to_utf8(&self.input[..count], out, false).2,
                },
                Format::Unknown(held) => {
                    let count = self.source.read(&mut self.input[*held..])?;
                    *held += count;
                    match (count, *held) {
                        (0, _) if self.source.following => return Ok(0),
                        (0, held) | (_, held @ HEAD_BYTES) => self.judge_format(held, out),
                        _ => 0,
                    }
                }
            };
            if written > 0 {
                return Ok(written);
            }
        }
    }

    /// Decides the format from the first `len` bytes, and writes them to `out` as UTF-8.
    fn judge_format(&mut self, len: usize, out: &mut [u8]) -> usize {
        let head = &self.input[..len];
        let Some(encoding) = utf16(head) else {
            out[..len].copy_from_slice(head);
            self.format = Format::Utf8;
            return len;
        };
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let written = decoder.decode_to_utf8(head, out, false).2;
        self.format = Format::Utf16(decoder);
        // Two bytes become at most three, so this much always fits in `out`.
        self.input = vec![0; MIN_READ_BYTES / 2];
        written
    }
}
