//! Mends the end of a log after a crash.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use serde::Deserialize;
use serde::de::IgnoredAny;

const BLOCK: u64 = 64 * 1024;

/// Makes the file end with a line feed. Removes the half record that a kill leaves, and the zeros that a power cut can
/// leave. Any other unterminated last line may hold a record, so it is kept and terminated.
pub(super) fn mend(mut file: &File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let end = after_last(file, length, |block| block.iter().rposition(|&byte| byte != 0))?;
    let start = line_start(file, end)?;
    if start < end && !is_torn(file, start, end)? {
        file.set_len(end)?;
        file.seek(SeekFrom::Start(end))?;
        file.write_all(b"\n")?;
    } else if start < length {
        file.set_len(start)?;
    }
    Ok(())
}

/// Where the line that holds the byte at `offset` starts.
pub(super) fn line_start(file: &File, offset: u64) -> io::Result<u64> {
    after_last(file, offset, |block| memchr::memrchr(b'\n', block))
}

/// The offset just after the last byte before `end` that `find` picks, or 0.
fn after_last(mut file: &File, mut end: u64, find: impl Fn(&[u8]) -> Option<usize>) -> io::Result<u64> {
    let mut buffer = vec![0; end.min(BLOCK) as usize];
    while end > 0 {
        let start = end.saturating_sub(BLOCK);
        let block = &mut buffer[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(block)?;
        if let Some(index) = find(block) {
            return Ok(start + index as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// Whether the bytes from `start` to `end` are a JSON object that was cut off before its end.
fn is_torn(mut file: &File, start: u64, end: u64) -> io::Result<bool> {
    let mut first = [0];
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut first)?;
    let line = BufReader::new(first.as_slice().chain(file).take(end - start));
    match IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(line)) {
        Err(error) if error.is_io() => Err(error.into()),
        Err(error) => Ok(first == *b"{" && error.column() as u64 >= end - start),
        Ok(_) => Ok(false),
    }
}
