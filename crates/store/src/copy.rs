//! A copy of a log, at a path that the user chose. It is 0600, and appears only once it is whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::files::{Draft, failed, is_same_file};
use super::reader::is_live;

pub struct CopyFile {
    draft: Draft,
    path: PathBuf,
    out: Out,
}

/// The copy's format, chosen by the extension of its name.
enum Out {
    Plain(File),
    Zstd(zstd::Encoder<'static, File>),
    Gzip(GzEncoder<File>),
}

impl CopyFile {
    /// `source` is the log that is copied; `None` for standard input.
    pub fn create(path: &Path, source: Option<&Path>) -> io::Result<Self> {
        let source = source.map_or_else(standard_input, |source| {
            // Opening a pipe a second time would wait for a writer.
            source.is_file().then(|| File::open(source).ok())?
        });
        let refusal = match fs::symlink_metadata(path) {
            _ if names_live_log(path) => Some("a live run is writing it"),
            Err(_) => None,
            Ok(_) if source.is_some_and(|source| is_same_file(&source, path)) => {
                Some("it is the log being read")
            }
            Ok(file) => (!file.is_file()).then_some("it is not a regular file"),
        };
        let fail = failed("write", path);
        if let Some(why) = refusal {
            return Err(fail(io::Error::other(why)));
        }
        // Only the error's kind is kept: its message names the temporary file, which would mean nothing to the user.
        let draft = Draft::of(path).map_err(|error| fail(error.kind().into()))?;
        let file = draft.file.try_clone().map_err(&fail)?;
        let out = match path.extension().map(std::ffi::OsStr::to_ascii_lowercase) {
            Some(extension) if extension == "zst" => Out::Zstd(zstd::Encoder::new(file, 0).map_err(fail)?),
            Some(extension) if extension == "gz" => Out::Gzip(GzEncoder::new(file, Compression::default())),
            _ => Out::Plain(file),
        };
        Ok(Self { draft, path: path.into(), out })
    }

    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        match &mut self.out {
            Out::Plain(file) => file.write_all(lines),
            Out::Zstd(packer) => packer.write_all(lines),
            Out::Gzip(packer) => packer.write_all(lines),
        }
        .map_err(failed("write", &self.path))
    }

    pub fn finish(self) -> io::Result<()> {
        let file = match self.out {
            Out::Plain(file) => Ok(file),
            Out::Zstd(packer) => packer.finish(),
            Out::Gzip(packer) => packer.finish(),
        };
        file.and_then(|file| file.sync_all()).map_err(failed("write", &self.path))?;
        self.draft.publish()
    }
}

/// Windows and macOS take a name in any letter case, but a log is known to be live only by its own spelling.
fn names_live_log(path: &Path) -> bool {
    let lowercase = |path: &Path| path.file_name().map(|name| name.to_string_lossy().to_lowercase());
    let entries = path.parent().and_then(|folder| fs::read_dir(folder.canonicalize().ok()?).ok());
    let mut files = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    files.any(|file| lowercase(&file) == lowercase(path) && is_live(&file))
}

/// Standard input as a file, to catch a shell that has redirected it from the very file that is to be written.
fn standard_input() -> Option<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.ok().map(File::from)
}
