//! Turns UTF-16 content, as PowerShell and Notepad write it, into UTF-8. All else passes unchanged.

use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

use super::Cause;
use super::archive::{Source, is_archive};

/// The least room that [`Text::read`] needs.
pub const MIN_READ_BYTES: usize = 128 << 10;
const HEAD_BYTES: usize = 4;

/// A log starts with ASCII, so without a byte order mark every other byte of its head is zero.
pub fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Whether a file that starts so holds its lines as they are, neither packed nor as UTF-16.
pub fn is_plain(head: &[u8]) -> bool {
    !is_archive(head) && utf16(head).is_none()
}

enum Format {
    /// Holds how much of the head has come.
    Unknown(usize),
    Utf8,
    Utf16(Wide),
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
                Format::Utf16(wide) => match self.source.read(&mut self.input)? {
                    0 => return Ok(0),
                    count => wide.decode(&self.input[..count], out),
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

    /// Settles the format by the head, and writes the head to `out`.
    fn judge_format(&mut self, len: usize, out: &mut [u8]) -> usize {
        let head = &self.input[..len];
        let Some(encoding) = utf16(head) else {
            out[..len].copy_from_slice(head);
            self.format = Format::Utf8;
            return len;
        };
        let mut wide = Wide::new(encoding);
        let written = wide.decode(head, out);
        self.format = Format::Utf16(wide);
        // Two bytes become at most three, and a tear adds less than as much again, so this always fits in `out`.
        self.input = vec![0; MIN_READ_BYTES / 4];
        written
    }
}

/// Decodes UTF-16. After a tear at an odd byte every unit would be halves of two, so it falls back into
/// step where an object starts in the middle of a unit.
struct Wide {
    decoder: Decoder,
    /// The latest three units' worth of bytes.
    recent: [u8; 6],
    is_mid_unit: bool,
}

impl Wide {
    fn new(encoding: &'static Encoding) -> Self {
        Self { decoder: encoding.new_decoder_without_bom_handling(), recent: [0; 6], is_mid_unit: false }
    }

    fn decode(&mut self, input: &[u8], out: &mut [u8]) -> usize {
        let (mut read, mut written) = (0, 0);
        for (at, &byte) in input.iter().enumerate() {
            self.recent.copy_within(1.., 0);
            (self.recent[5], self.is_mid_unit) = (byte, !self.is_mid_unit);
            let Some([second, third]) = self.stray_start() else { continue };
            written += self.decoder.decode_to_utf8(&input[read..at], &mut out[written..], false).2;
            // Zeros mark the tear, since no record is read across them.
            let mended = [0, 0, b'{', second, third];
            out[written..][..mended.len()].copy_from_slice(&mended);
            (read, written) = (at + 1, written + mended.len());
            *self = Self::new(self.decoder.encoding());
        }
        written + self.decoder.decode_to_utf8(&input[read..], &mut out[written..], false).2
    }

    /// The two characters after a `{` that has just gone by out of step.
    fn stray_start(&self) -> Option<[u8; 2]> {
        let after = match (self.decoder.encoding() == UTF_16LE, self.recent) {
            (true, [b'{', 0, second, 0, third, 0]) | (false, [0, b'{', 0, second, 0, third]) => {
                [second, third]
            }
            _ => return None,
        };
        (self.is_mid_unit && matches!(after, [b'"' | b' ' | b'\r' | b'\n', 1..=0x7F])).then_some(after)
    }
}
