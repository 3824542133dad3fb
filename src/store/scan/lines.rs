//! Splits a file into lines, through a window that slides over it: a buffer, or a mapped stretch.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use memmap2::{Mmap, MmapOptions};

use super::archive::{Source, is_archive};
use super::decode::{MIN_READ_BYTES, Text, utf16};
use super::{Access, Cause, MAX_LINE_BYTES, MAX_PREAMBLE_BYTES};

/// Mapping a stretch at a time keeps the resident memory flat.
const MAP_BYTES: usize = 8 << 20;

struct Mapped {
    map: Mmap,
    /// Where the map starts in the file.
    offset: u64,
}

pub struct Lines {
    text: Text,
    /// The file, if it is a regular one.
    file: Option<File>,
    mapped: Option<Mapped>,
    buffer: Vec<u8>,
    filled: usize,
    /// The current line, without its line feed. This and the next two are offsets in the window.
    line: Range<usize>,
    next: usize,
    /// There is no line feed from `next` up to here.
    searched: usize,
    number: u64,
    terminated: bool,
    ended: bool,
}

impl Lines {
    pub fn of_reader(reader: Box<dyn Read + Send>) -> Self {
        Self {
            text: Text::new(Source::new(reader)),
            file: None,
            mapped: None,
            buffer: Vec::new(),
            filled: 0,
            line: 0..0,
            next: 0,
            searched: 0,
            number: 0,
            terminated: true,
            ended: false,
        }
    }

    pub fn of_file(file: File, access: Access) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Self::of_reader(Box::new(file)));
        }
        // Some file systems cannot map, and those are streamed.
        let mapped = (access == Access::Map && metadata.len() > 0)
            .then(|| map(&file, 0, metadata.len().min(MAP_BYTES as u64) as usize).ok())
            .flatten()
            .filter(|mapped| !is_archive(&mapped.map) && utf16(&mapped.map).is_none());
        Ok(Self { file: Some(file.try_clone()?), mapped, ..Self::of_reader(Box::new(file)) })
    }

    pub fn follow(&mut self) {
        self.text.source.following = true;
    }

    pub fn is_following(&self) -> bool {
        self.text.source.following
    }

    pub fn source(&self) -> &Source {
        &self.text.source
    }

    /// The current line, without its line feed.
    pub fn current(&self) -> &[u8] {
        &self.window()[self.line.clone()]
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// False on a last line that has no line feed.
    pub fn is_terminated(&self) -> bool {
        self.terminated
    }

    pub fn progress(&self) -> (u64, Option<u64>) {
        let read =
            self.mapped.as_ref().map_or(self.source().taken, |mapped| mapped.offset + self.next as u64);
        (read, self.file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| metadata.len()))
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool, Cause> {
        loop {
            let window = self.window();
            let feed = memchr::memchr(b'\n', &window[self.searched..]).map(|at| self.searched + at);
            let end = feed.unwrap_or(window.len());
            if (end - self.next) as u64 > MAX_PREAMBLE_BYTES {
                self.check_long_line(&window[self.next..end])?;
            }
            if feed.is_some() || (self.ended && self.next < end) {
                self.terminated = feed.is_some();
                self.line = self.next..end;
                self.next = end + usize::from(self.terminated);
                self.searched = self.next;
                self.number += 1;
                return Ok(true);
            }
            self.searched = end;
            if self.ended {
                return Ok(false);
            }
            if !self.slide()? {
                if self.is_following() {
                    return Ok(false);
                }
                self.ended = true;
            }
        }
    }

    fn window(&self) -> &[u8] {
        self.mapped.as_ref().map_or_else(|| &self.buffer[..self.filled], |mapped| &mapped.map)
    }

    fn check_long_line(&self, line: &[u8]) -> Result<(), Cause> {
        // Enough for a byte order mark and an indent.
        const HEAD_BYTES: usize = 64;
        if self.number == 0 && !line[..HEAD_BYTES].contains(&b'{') {
            Err(Cause::NotALog)
        } else if line.len() > MAX_LINE_BYTES {
            Err(Cause::LineTooLong(self.number + 1))
        } else {
            Ok(())
        }
    }

    /// Drops the finished lines from the window and adds to its end. False if nothing came.
    fn slide(&mut self) -> Result<bool, Cause> {
        let kept = self.window().len() - self.next;
        if let (Some(mapped), Some(file)) = (&mut self.mapped, &self.file) {
            let offset = mapped.offset + self.next as u64;
            let left = file.metadata()?.len().saturating_sub(offset);
            if left <= kept as u64 {
                return Ok(false);
            }
            *mapped = map(file, offset, left.min((kept + MAP_BYTES) as u64) as usize)?;
            (self.line, self.next, self.searched) = (0..0, 0, kept);
            return Ok(true);
        }
        if self.next > 0 {
            self.buffer.copy_within(self.next..self.filled, 0);
        }
        (self.line, self.next, self.searched, self.filled) = (0..0, 0, kept, kept);
        if self.buffer.len() < kept + MIN_READ_BYTES {
            self.buffer.resize(kept + 2 * MIN_READ_BYTES, 0);
        }
        self.filled += self.text.read(&mut self.buffer[kept..kept + MIN_READ_BYTES])?;
        Ok(self.filled > kept)
    }
}

fn map(file: &File, offset: u64, len: usize) -> io::Result<Mapped> {
    // SAFETY: whoever asks for `Access::Map` vouches that the log is closed, so its bytes don't change.
    let map = unsafe { MmapOptions::new().offset(offset).len(len).populate().map(file)? };
    Ok(Mapped { map, offset })
}
