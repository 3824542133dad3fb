//! Why a log cannot be read.

use std::{fmt, io};

use observe_sources::SOURCES;

use super::{MAX_LINE_BYTES, archive};

/// Displays as one line that names the file and the cause.
#[derive(Debug)]
pub struct ScanError {
    pub(crate) name: String,
    pub cause: Cause,
}

#[derive(Debug)]
pub enum Cause {
    Missing,
    Folder,
    NoPermission,
    NotALog,
    /// Holds the line's number.
    LineTooLong(u64),
    ArchiveTooLarge,
    ArchiveOfFiller,
    ArchiveWindowTooLarge,
    CorruptArchive(String),
    Io(io::Error),
}

impl ScanError {
    pub(super) fn new(name: &str, cause: Cause) -> Self {
        Self { name: name.replace(char::is_control, "\u{fffd}"), cause }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::IsADirectory => Self::Folder,
            io::ErrorKind::PermissionDenied => Self::NoPermission,
            _ => Self::Io(error),
        }
    }
}

impl fmt::Display for ScanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNPACK: &str = "if you trust it, unpack it with";
        let (name, ratio) = (&self.name, archive::MAX_RATIO);
        match &self.cause {
            Cause::Missing => write!(f, "{name}: no such file"),
            Cause::Folder => {
                let vendors: Vec<_> = SOURCES.iter().map(|source| source.names().vendor).collect();
                write!(f, "{name} is a folder, not a log or a {} session", vendors.join(" or "))
            }
            Cause::NoPermission => write!(f, "{name}: no permission to read it"),
            Cause::NotALog => {
                write!(f, "{name} is not a log: expected one JSON object a line, with a type and a time")
            }
            Cause::LineTooLong(line) => {
                write!(f, "{name}: line {line} is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)
            }
            Cause::ArchiveTooLarge => write!(
                f,
                "{name}: the archive unpacks past the limit of {} GiB and {ratio} times its size; {UNPACK} `zstd -d` or `gunzip`",
                archive::FREE_BYTES >> 30
            ),
            Cause::ArchiveOfFiller => write!(
                f,
                "{name}: the archive is past the limit of {} MiB that hold no record; {UNPACK} `zstd -d` or `gunzip`",
                archive::FREE_WASTE_BYTES >> 20
            ),
            Cause::ArchiveWindowTooLarge => write!(
                f,
                "{name}: the archive's window is past the limit of {} MiB; {UNPACK} `zstd -d --long=31`",
                1 << (archive::MAX_WINDOW_LOG - 20)
            ),
            Cause::CorruptArchive(why) => write!(f, "{name}: the archive is corrupt ({why})"),
            Cause::Io(error) => write!(f, "{name} cannot be read: {error}"),
        }
    }
}

impl From<ScanError> for String {
    fn from(error: ScanError) -> Self {
        error.to_string()
    }
}

impl std::error::Error for ScanError {}
