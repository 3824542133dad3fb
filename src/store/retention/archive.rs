//! Packs a log into a verified draft of its archive, a block at a time.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use super::survey::Judged;
use super::{Progress, Run, fault_point};
use crate::store::files::{Draft, failed, open_if_present, open_regular};

const LEVEL: i32 = 3;
const BLOCK: usize = 128 * 1024;
/// A sync can't be cancelled, so none is left much to do.
const SYNC_EVERY: u64 = 2 << 20;

pub struct Packed {
    /// Synced and verified, with the log's time. A dry run has none.
    pub draft: Option<Draft>,
    pub bytes: u64,
    /// Held open so that the system frees its blocks, which is slow, only after the gate is left.
    _log: File,
}

pub fn pack(log: &Judged, target: &Path, run: Run<'_>) -> io::Result<Packed> {
    let file = open_regular(&log.path, OpenOptions::new().read(true))?;
    if let Some(earlier) = open_if_present(target)? {
        // A kill between the rename and the removal leaves an archive of this log, or of its start.
        if !matches!(compare(&earlier, &file, log, run), Ok(Unpacked::Same | Unpacked::Start)) {
            let reason = format!("{} exists and holds something else; move one away", target.display());
            return Err(io::Error::other(reason));
        }
    }
    let draft = (!run.dry_run).then(|| Draft::of(target)).transpose()?;
    fault_point("created")?;
    let bytes = compress(&file, log, draft.as_ref().map(|draft| &draft.file), run)?;
    if let Some(draft) = &draft {
        fault_point("written")?;
        draft.seal_like(&log.metadata).map_err(failed("write", target))?;
        fault_point("synced")?;
        if compare(&draft.file, &file, log, run)? != Unpacked::Same {
            return Err(io::Error::other("the new archive doesn't unpack to the log"));
        }
        fault_point("verified")?;
    }
    Ok(Packed { draft, bytes, _log: file })
}

/// Returns the archive's size.
fn compress(mut from: &File, log: &Judged, to: Option<&File>, run: Run<'_>) -> io::Result<u64> {
    let total = log.bytes;
    let mut encoder = zstd::Encoder::new(Output { file: to, bytes: 0, synced: 0 }, LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.set_pledged_src_size(Some(total))?;
    let mut buffer = vec![0; BLOCK];
    let mut done = 0;
    from.rewind()?;
    while done < total {
        run.stop_if_cancelled()?;
        let block = &mut buffer[..(total - done).min(BLOCK as u64) as usize];
        from.read_exact(block)?;
        encoder.write_all(block)?;
        done += block.len() as u64;
        (run.on_progress)(Progress::Compressing { log: &log.path, done, total });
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

#[derive(PartialEq)]
enum Unpacked {
    /// The log, byte for byte, under a good checksum.
    Same,
    /// The start of the log, or an archive of it that was cut short.
    Start,
    Other,
}

fn compare(mut archive: &File, mut original: &File, log: &Judged, run: Run<'_>) -> io::Result<Unpacked> {
    archive.rewind()?;
    original.rewind()?;
    let mut decoder = zstd::Decoder::new(archive)?;
    let (mut unpacked, mut expected) = (vec![0; BLOCK], vec![0; BLOCK]);
    let (mut done, total) = (0, log.bytes);
    loop {
        run.stop_if_cancelled()?;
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
        (run.on_progress)(Progress::Verifying { log: &log.path, done, total });
    }
}
