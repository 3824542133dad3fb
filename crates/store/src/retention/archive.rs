//! Packs a log into a verified draft of its archive, a block at a time.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::survey::OwnFile;
use super::{Progress, Task, fault_point};
use crate::files::{Draft, failed, open_if_present, open_regular};

const LEVEL: i32 = 3;
const BLOCK: usize = 128 * 1024;
/// A sync can't be cancelled, so the archive is synced every so many bytes to keep each sync short.
const SYNC_EVERY: u64 = 2 << 20;

pub struct Packed {
    /// Synced and verified, with the log's time. A dry run has none.
    pub draft: Option<Draft>,
    pub bytes: u64,
    /// Removing a large file is slow unless it is still open. Keeping the log open here moves that cost to after the
    /// batch's gate has been released.
    _log: File,
}

pub fn pack(log: &OwnFile, target: &Path, task: Task<'_>) -> io::Result<Packed> {
    let file = open_regular(&log.path, OpenOptions::new().read(true))?;
    if let Some(earlier) = open_if_present(target)? {
        // A kill between the rename and the removal leaves an archive of this log, or of its start.
        if !matches!(compare(&earlier, &file, log, task), Ok(Unpacked::Same | Unpacked::Start)) {
            let reason = format!("{} exists and holds something else; move one away", target.display());
            return Err(io::Error::other(reason));
        }
    }
    let draft = (!task.dry_run).then(|| Draft::of(target)).transpose()?;
    fault_point("created")?;
    let bytes = compress(&file, log, draft.as_ref().map(|draft| &draft.file), task)?;
    if let Some(draft) = &draft {
        fault_point("written")?;
        draft.seal_like(&log.metadata).map_err(failed("write", target))?;
        fault_point("synced")?;
        if compare(&draft.file, &file, log, task)? != Unpacked::Same {
            return Err(io::Error::other("the new archive doesn't unpack to the log"));
        }
        fault_point("verified")?;
    }
    Ok(Packed { draft, bytes, _log: file })
}

/// Returns the archive's size.
fn compress(mut from: &File, log: &OwnFile, to: Option<&File>, task: Task<'_>) -> io::Result<u64> {
    let total = log.bytes;
    let mut encoder = zstd::Encoder::new(Output { file: to, bytes: 0, synced: 0 }, LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.set_pledged_src_size(Some(total))?;
    let mut buffer = vec![0; BLOCK];
    let mut done = 0;
    from.rewind()?;
    while done < total {
        task.stop_if_cancelled()?;
        let block = &mut buffer[..(total - done).min(BLOCK as u64) as usize];
        from.read_exact(block)?;
        encoder.write_all(block)?;
        done += block.len() as u64;
        (task.on_progress)(Progress::Compressing { log: &log.path, done, total });
    }
    Ok(encoder.finish()?.bytes)
}

/// Counts what is written, to a file or in a dry run to nowhere.
struct Output<'a> {
    file: Option<&'a File>,
    bytes: u64,
    synced: u64,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len() as u64;
        if let Some(mut file) = self.file {
            file.write_all(bytes)?;
            fault_point("writing")?;
            if self.bytes - self.synced >= SYNC_EVERY {
                file.sync_data()?;
                self.synced = self.bytes;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What an archive unpacks to, compared with the log.
#[derive(PartialEq)]
enum Unpacked {
    /// The log, byte for byte, under a good checksum.
    Same,
    /// The start of the log, or an archive of it that was cut short.
    Start,
    Other,
}

fn compare(mut archive: &File, mut original: &File, log: &OwnFile, task: Task<'_>) -> io::Result<Unpacked> {
    archive.rewind()?;
    original.rewind()?;
    let mut decoder = zstd::Decoder::new(archive)?;
    let (mut unpacked, mut expected) = (vec![0; BLOCK], vec![0; BLOCK]);
    let (mut done, total) = (0, log.bytes);
    loop {
        task.stop_if_cancelled()?;
        let length = match decoder.read(&mut unpacked) {
            Ok(0) if done == total => return Ok(Unpacked::Same),
            Ok(0) => return Ok(Unpacked::Start),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(Unpacked::Start),
            read => read?,
        };
        done += length as u64;
        if done > total {
            return Ok(Unpacked::Other);
        }
        original.read_exact(&mut expected[..length])?;
        if unpacked[..length] != expected[..length] {
            return Ok(Unpacked::Other);
        }
        (task.on_progress)(Progress::Verifying { log: &log.path, done, total });
    }
}
