//! File operations that never follow a link, never expose half a file, and name the path in errors.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::batch_id::random;

const DRAFT_SUFFIX: &str = ".observe-tmp";
/// How long to wait for a virus scanner to let go of a file. After two seconds the writer would count as stalled.
const HELD_LIMIT: Duration = Duration::from_millis(1500);

/// Adds "can't VERB PATH" to an error, keeping its kind.
pub fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> io::Error + 'a {
    move |error| io::Error::new(error.kind(), format!("can't {verb} {}: {error}", path.display()))
}

/// Opens a regular file, and nothing else. A file that this creates is its owner's alone.
pub(super) fn open_regular(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let error = match open_unless_linked(path, options) {
        Ok(file) if file.metadata().map_err(failed("open", path))?.is_file() => return Ok(file),
        _ if path.is_symlink() => io::Error::other("it is a symbolic link, which is never followed"),
        Ok(_) => io::Error::other("it is not a regular file"),
        Err(error) => error,
    };
    Err(failed("open", path)(error))
}

#[cfg(unix)]
fn open_unless_linked(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    // Without O_NONBLOCK, opening a named pipe would wait for its other end.
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

#[cfg(windows)]
fn open_unless_linked(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    // Checked by hand, since Windows' flag for not following links also breaks cloud and deduplicated files.
    if path.is_symlink() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // Windows denies access to a file while another process is removing it, as happens whenever a lock is released.
    let is_new = !path.exists();
    let file = patiently(Duration::from_millis(20), || options.open(path))?;
    if is_new {
        super::owner_only::restrict(path);
    }
    Ok(file)
}

/// Tries again for about `limit`, while the error is one that Windows gives for a file that another program has open.
fn patiently<T>(limit: Duration, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const SHARING_VIOLATION: i32 = 32;
    let is_held = |error: &io::Error| {
        error.kind() == io::ErrorKind::PermissionDenied
            || (cfg!(windows) && error.raw_os_error() == Some(SHARING_VIOLATION))
    };
    let (deadline, mut pause) = (Instant::now() + limit, Duration::from_millis(1));
    loop {
        match attempt() {
            Err(error) if is_held(&error) && Instant::now() < deadline => std::thread::sleep(pause),
            result => return result,
        }
        pause = (pause * 2).min(limit / 10);
    }
}

/// Opens a regular file for reading, if there is one.
pub(super) fn open_if_present(path: &Path) -> io::Result<Option<File>> {
    match open_regular(path, OpenOptions::new().read(true)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(failed("remove", path)),
    }
}

/// Whether `path` still names the open `file`: false once it was deleted or replaced.
#[cfg(unix)]
pub fn is_same_file(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!(
        (file.metadata(), fs::symlink_metadata(path)),
        (Ok(open), Ok(named)) if (open.dev(), open.ino()) == (named.dev(), named.ino())
    )
}

/// Whether `path` still names the open `file`: false once it was deleted or replaced.
#[cfg(windows)]
pub fn is_same_file(file: &File, path: &Path) -> bool {
    use same_file::Handle;
    matches!(
        (file.try_clone().and_then(Handle::from_file), Handle::from_path(path)),
        (Ok(open), Ok(named)) if open == named && !path.is_symlink()
    )
}

/// Makes the folder's renames durable, so that a later removal can't reach the disk before them.
pub(super) fn sync_folder(dir: &Path) -> io::Result<()> {
    // Windows can't open a folder this way, and NTFS journals renames in order.
    if cfg!(windows) {
        return Ok(());
    }
    match File::open(dir).and_then(|folder| folder.sync_all()) {
        // Some network and shared-folder file systems have no such operation.
        Err(e) if matches!(e.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        synced => synced.map_err(failed("sync", dir)),
    }
}

/// Writes a file that only its owner can read, and its folder if need be. Nobody sees half of it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(failed("create", folder))?;
    }
    let mut draft = Draft::of(path)?;
    draft.file.write_all(bytes).map_err(failed("write", path))?;
    draft.publish()
}

/// A file being written as `<target>.<random>.observe-tmp`. It is removed unless it is published.
pub(super) struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn of(target: &Path) -> io::Result<Self> {
        let mut name = target.as_os_str().to_owned();
        name.push(format!(".{:08x}{DRAFT_SUFFIX}", random()));
        let path = PathBuf::from(name);
        let file = open_regular(&path, OpenOptions::new().read(true).write(true).create_new(true))?;
        Ok(Self { file, path, target: target.to_owned() })
    }

    /// The name of the file that a draft of this name was to become.
    pub fn target_of(name: &str) -> Option<&str> {
        let (target, random) = name.strip_suffix(DRAFT_SUFFIX)?.rsplit_once('.')?;
        (random.len() == 8 && random.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(target)
    }

    /// Gives the file the time and owner of the log that it was made from, and syncs it.
    pub fn seal_like(&self, log: &fs::Metadata) -> io::Result<()> {
        // This fails unless we are root, and only root needs it: root's 0600 file would shut the log's owner out.
        #[cfg(unix)]
        let _ = std::os::unix::fs::fchown(&self.file, Some(std::os::unix::fs::MetadataExt::uid(log)), None);
        self.file.set_modified(log.modified()?)?;
        self.file.sync_all()
    }

    /// Gives the file its real name. Sync it first.
    pub fn publish(self) -> io::Result<()> {
        patiently(HELD_LIMIT, || fs::rename(&self.path, &self.target)).map_err(failed("write", &self.target))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // A draft that stays behind is cleared by the next cleanup.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_held_is_tried_again_and_another_fault_is_not() {
        let outcome = |kind: io::ErrorKind, limit| {
            let mut results = [Err(kind.into()), Err(kind.into()), Ok(())].into_iter();
            patiently(limit, || results.next().unwrap()).is_ok()
        };
        assert!(outcome(io::ErrorKind::PermissionDenied, Duration::from_mins(1)));
        assert!(!outcome(io::ErrorKind::PermissionDenied, Duration::ZERO));
        assert!(!outcome(io::ErrorKind::NotFound, Duration::from_mins(1)));
    }

    #[cfg(windows)]
    #[test]
    fn a_file_is_replaced_once_its_reader_lets_go() {
        use std::os::windows::fs::OpenOptionsExt;
        const FILE_SHARE_READ: u32 = 1;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("summary.json");
        write_whole(&path, b"old").unwrap();
        let reader = OpenOptions::new().read(true).share_mode(FILE_SHARE_READ).open(&path).unwrap();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(100));
            drop(reader);
        });
        write_whole(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }
}
