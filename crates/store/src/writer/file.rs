//! The open log file. It always ends with a whole line, since a write that fails is cut off again.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::files::{failed, is_same_file, open_regular};
use crate::tail::line_start;

const BLOCK: usize = 64 << 10;

pub struct LogFile {
    /// Open for reading and appending. If the file is removed, its content can still be read through this handle.
    file: File,
    path: PathBuf,
    /// The file's length after our last write.
    length: u64,
    /// The lines that [`Self::cover_end`] wrote over.
    covered: Option<Tail>,
}

/// The last lines of the file.
pub struct Tail {
    offset: u64,
    pub lines: Vec<u8>,
}

impl LogFile {
    pub fn new(file: File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file, path, covered: None })
    }

    /// Whether `path` still names this file, and nothing has truncated it.
    pub fn is_in_place(&self) -> bool {
        is_same_file(&self.file, &self.path) && self.is_whole()
    }

    fn is_whole(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() >= self.length)
    }

    /// Adds all of the parts, or none.
    pub fn append(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        self.extend(|mut file| {
            parts.iter().try_fold(0, |sum, part| file.write_all(part).map(|()| sum + part.len() as u64))
        })
    }

    /// If this file is empty or a copy of the start of `former`, adds the rest. Returns whether it did.
    pub fn catch_up_with(&mut self, mut former: Self) -> bool {
        let has_caught_up = former.is_whole()
            && self.skip_shared_start(&former).unwrap_or(false)
            && self.extend(|mut file| io::copy(&mut former.file, &mut file)).is_ok();
        self.covered = former.covered.filter(|_| has_caught_up);
        has_caught_up
    }

    /// Reads as many bytes of `other` as this file has, leaving its cursor after them. Returns whether they match.
    fn skip_shared_start(&self, other: &Self) -> io::Result<bool> {
        let (mut ours, mut theirs) = (vec![0; BLOCK], vec![0; BLOCK]);
        (&other.file).rewind()?;
        for offset in (0..self.length).step_by(BLOCK) {
            let count = BLOCK.min((self.length - offset) as usize);
            self.read_at(offset, &mut ours[..count])?;
            other.read_at(offset, &mut theirs[..count])?;
            if ours[..count] != theirs[..count] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The fewest last lines that together take up at least `bytes`; all lines if the file is shorter.
    pub fn tail(&self, bytes: usize) -> io::Result<Tail> {
        let offset = line_start(&self.file, self.length.saturating_sub(bytes as u64))?;
        let mut lines = vec![0; (self.length - offset) as usize];
        self.read_at(offset, &mut lines)?;
        Ok(Tail { offset, lines })
    }

    /// Writes `lines` in place of the tail, which needs no more room on the disk unless they are longer.
    pub fn replace(&mut self, tail: &Tail, lines: &[u8]) -> io::Result<()> {
        let (within, beyond) = lines.split_at(lines.len().min(tail.lines.len()));
        let mut file = self.for_overwriting()?;
        self.append(&[beyond])?;
        file.seek(SeekFrom::Start(tail.offset))?;
        file.write_all(within)?;
        self.length = tail.offset + lines.len() as u64;
        file.set_len(self.length)
    }

    /// Writes `line` over the file's last lines, which [`Self::uncover`] puts back. It is padded to their length, so
    /// that a reader who follows the file stays at the start of a line.
    pub fn cover_end(&mut self, line: &[u8]) -> io::Result<()> {
        let tail = self.tail(line.len())?;
        let mut padded = line.strip_suffix(b"}\n").unwrap_or(line).to_vec();
        padded.resize(tail.lines.len().max(line.len()) - 2, b' ');
        padded.extend(b"}\n");
        self.replace(&tail, &padded)?;
        self.covered = Some(tail).filter(|tail| tail.lines.len() == padded.len());
        Ok(())
    }

    pub fn uncover(&mut self) -> io::Result<()> {
        if let Some(tail) = &self.covered {
            let mut file = self.for_overwriting()?;
            file.seek(SeekFrom::Start(tail.offset))?;
            file.write_all(&tail.lines)?;
            self.covered = None;
        }
        Ok(())
    }

    /// Runs `write`, which returns how many bytes it appended. If it fails, whatever it wrote is removed.
    fn extend(&mut self, write: impl FnOnce(&File) -> io::Result<u64>) -> io::Result<()> {
        match write(&self.file) {
            Ok(added) => self.length += added,
            Err(error) => {
                self.cut_back();
                return Err(failed("write", &self.path)(error));
            }
        }
        Ok(())
    }

    /// Removes what a failed write left. If even that fails, the reader passes over the torn line.
    fn cut_back(&self) {
        if self.file.metadata().is_ok_and(|file| file.len() > self.length) {
            let _ = self.file.set_len(self.length).or_else(|_| self.for_overwriting()?.set_len(self.length));
        }
    }

    /// Opens a second handle, since one in append mode can't write elsewhere, nor truncate the file on Windows.
    fn for_overwriting(&self) -> io::Result<File> {
        let file = open_regular(&self.path, OpenOptions::new().write(true))?;
        if self.is_in_place() { Ok(file) } else { Err(io::Error::other("the log has just been changed")) }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        (&self.file).read_exact(buffer)
    }
}
