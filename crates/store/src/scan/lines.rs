//! Splits a file into lines, through a window that slides over it: a buffer, or a stretch that was read ahead.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use observe_json::{Layout, Reads};

use super::archive::Source;
use super::decode::{MIN_READ_BYTES, Text};
use super::fetch::Fetcher;
use super::stretches::{Stretch, Stretches};
use super::{Access, Cause, MAX_LINE_BYTES, MAX_PREAMBLE_BYTES};

pub struct Lines {
    pub reads: Reads,
    text: Text,
    /// The file, if it is a regular one.
    file: Option<Arc<File>>,
    /// The window is this if the file is read ahead, and otherwise the filled part of the buffer.
    stretch: Option<Stretch>,
    /// How many of the stretch's clean lines have been reached.
    clean_reached: usize,
    stretches: Option<Stretches>,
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
            reads: |_| true,
            text: Text::new(Source::new(reader)),
            file: None,
            stretch: None,
            clean_reached: 0,
            stretches: None,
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

    pub fn of_file(file: File, access: Access, may_shrink: bool) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(Self::of_reader(Box::new(file)));
        }
        let file = Arc::new(file);
        let mut stretches = None;
        if access == Access::Closed {
            stretches = Stretches::of(Fetcher { file: Arc::clone(&file), size: metadata.len(), may_shrink });
            // On Windows, the look at its first bytes has moved the position.
            (&*file).rewind()?;
        }
        Ok(Self { file: Some(Arc::clone(&file)), stretches, ..Self::of_reader(Box::new(file)) })
    }

    pub fn follow(&mut self) {
        self.text.source.following = true;
        if self.stretch.is_none() {
            self.stretches = None;
        }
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

    /// Where the fields of the current line lie, if it is a clean record.
    #[inline]
    pub fn layout(&self) -> Option<Layout> {
        let prepared = self.stretch.as_ref().and_then(|stretch| stretch.clean[..self.clean_reached].last());
        match prepared {
            Some((line, layout)) if *line == self.line => Some(*layout),
            _ => Layout::read(self.current(), self.reads),
        }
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
            self.stretch.as_ref().map_or(self.source().taken(), |stretch| stretch.offset + self.next as u64);
        (read, self.file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| metadata.len()))
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool, Cause> {
        loop {
            let window = self.window();
            let clean = self.stretch.as_ref().and_then(|stretch| stretch.clean.get(self.clean_reached));
            let known = clean.filter(|(line, _)| line.start == self.next).map(|(line, _)| line.end);
            let feed =
                known.or_else(|| Some(self.searched + memchr::memchr(b'\n', &window[self.searched..])?));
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
                self.clean_reached += usize::from(known.is_some());
                if let Some(stretch) = &self.stretch {
                    stretch.prefetch(self.clean_reached);
                }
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
        self.stretch.as_ref().map_or_else(|| &self.buffer[..self.filled], Stretch::bytes)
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
        if let Some(stretches) = &mut self.stretches {
            let Some(stretch) = stretches.next_stretch(self.reads)? else { return Ok(false) };
            self.stretch = Some(stretch);
            (self.line, self.next, self.searched, self.clean_reached) = (0..0, 0, 0, 0);
            return Ok(true);
        }
        let kept = self.filled - self.next;
        if self.next > 0 {
            self.buffer.copy_within(self.next..self.filled, 0);
        }
        (self.line, self.next, self.searched, self.filled) = (0..0, 0, kept, kept);
        self.buffer.resize(self.buffer.len().max(kept + MIN_READ_BYTES), 0);
        self.filled += self.text.read(&mut self.buffer[kept..kept + MIN_READ_BYTES])?;
        Ok(self.filled > kept)
    }
}
