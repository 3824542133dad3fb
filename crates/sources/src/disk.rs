//! Quick looks at a runtime's files and processes, for what must be known before a transcript is read.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use memchr::memmem::Finder;

const BLOCK_BYTES: usize = 64 << 10;

/// What can't be read is passed over here, and reported when the file is read for its figures.
pub fn each_raw_line(log: &Path, mut take: impl FnMut(&[u8]) -> ControlFlow<()>) {
    let Ok(file) = File::open(log) else { return };
    let (mut reader, mut line) = (BufReader::with_capacity(BLOCK_BYTES, file), Vec::new());
    while reader.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        if take(&line).is_break() {
            return;
        }
        line.clear();
    }
}

/// Whether the file has these bytes anywhere. It is several times as quick as a look at each line.
pub fn holds(log: &Path, wanted: &[u8]) -> bool {
    let Ok(mut file) = File::open(log) else { return false };
    let (finder, mut block, mut kept) = (Finder::new(wanted), vec![0; BLOCK_BYTES], 0);
    while let Ok(count @ 1..) = file.read(&mut block[kept..]) {
        let filled = kept + count;
        if finder.find(&block[..filled]).is_some() {
            return true;
        }
        kept = filled.min(wanted.len() - 1);
        block.copy_within(filled - kept..filled, 0);
    }
    false
}

pub fn each_line(log: &Path, mut take: impl FnMut(&str) -> ControlFlow<()>) {
    each_raw_line(log, |line| take(text(line).unwrap_or_default()));
}

pub fn text(line: &[u8]) -> Option<&str> {
    Some(simdutf8::basic::from_utf8(line).ok()?.trim_start_matches('\u{feff}'))
}

#[cfg(unix)]
pub fn is_alive(pid: u32) -> bool {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: signal 0 sends nothing, and the call takes no pointer.
    let found = unsafe { libc::kill(pid, 0) } == 0;
    found || std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

#[cfg(windows)]
pub fn is_alive(pid: u32) -> bool {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle};

    const SYNCHRONIZE: u32 = 0x0010_0000;
    const WAIT_TIMEOUT: u32 = 258;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn OpenProcess(access: u32, inherit: i32, pid: u32) -> RawHandle;
        fn WaitForSingleObject(handle: RawHandle, ms: u32) -> u32;
    }
    let process = OpenProcess(SYNCHRONIZE, 0, pid);
    if process.is_null() {
        return std::io::Error::last_os_error().kind() == std::io::ErrorKind::PermissionDenied;
    }
    // SAFETY: the handle was just opened, and nothing else owns it.
    let process = unsafe { OwnedHandle::from_raw_handle(process) };
    // SAFETY: the handle is open, with the right to wait.
    unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_wherever_a_block_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for before in BLOCK_BYTES - 5..=BLOCK_BYTES {
            std::fs::write(&file, " ".repeat(before) + "fork").unwrap();
            assert_eq!([holds(file.path(), b"fork"), holds(file.path(), b"form")], [true, false]);
        }
    }
}
