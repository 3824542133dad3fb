//! Whether a runtime has a session open. It marks one with `inuse.<pid>.lock`, which a kill leaves behind.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use super::{EVENTS, locate};
use crate::Presence;
use crate::disk::is_alive;

const OPEN_SESSIONS: &str = "open-sessions-state.json";
/// A runtime locks the file right after it creates it. Testing the lock of a newer file could get in the way of that.
const SETTLED: Duration = Duration::from_secs(5);

pub fn presence(log: &Path) -> Presence {
    let folder = log.parent().filter(|_| log.ends_with(EVENTS));
    let marked = folder.and_then(|folder| marks(folder).map(|(presence, _)| presence).max());
    marked.unwrap_or_else(|| if is_open_beside_running(log) { Presence::Running } else { Presence::Unmarked })
}

/// What each mark in a session's folder says, and when it was made.
fn marks(folder: &Path) -> impl Iterator<Item = (Presence, Option<SystemTime>)> {
    let of_mark = |mark: fs::DirEntry| {
        let pid = mark.file_name().to_str()?.strip_prefix("inuse.")?.strip_suffix(".lock")?.parse().ok()?;
        let runs = is_held(&mark.path().with_extension("hold")).unwrap_or_else(|| is_alive(pid));
        let made = mark.metadata().and_then(|about| about.modified()).ok();
        Some((if runs { Presence::Running } else { Presence::Dead }, made))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(of_mark)
}

/// After `/resume` or `/fork`, the CLI can work in a session for a while before it marks it. But it lists the
/// session as open, and keeps its mark on the one that it came from.
fn is_open_beside_running(log: &Path) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Open {
        opened_at: String,
    }
    let find = || {
        let (sessions, id) = locate(log)?;
        let listed = fs::read(sessions.with_file_name(OPEN_SESSIONS)).ok()?;
        let open: HashMap<String, Open> = serde_json::from_slice(&listed).ok()?;
        let opened_at: jiff::Timestamp = open.get(id)?.opened_at.parse().ok()?;
        let opened_at = UNIX_EPOCH + Duration::from_millis(opened_at.as_millisecond().try_into().ok()?);
        // A kill leaves the list as it was, so only a process that was running when the session was opened counts.
        let mut others = open
            .keys()
            .filter(|other| *other != id)
            .flat_map(|other| marks(&sessions.join(other)).collect::<Vec<_>>());
        Some(others.any(|(presence, made)| presence == Presence::Running && made <= Some(opened_at)))
    };
    find().unwrap_or(false)
}

/// Newer runtimes keep `inuse.<pid>.hold` locked. Unlike a process id, that can't pass to another process,
/// and it means the same inside and outside a container.
fn is_held(hold: &Path) -> Option<bool> {
    // Only a regular file is opened, since opening a named pipe would wait for its other end.
    let about = fs::symlink_metadata(hold).ok().filter(fs::Metadata::is_file)?;
    about.modified().ok()?.elapsed().ok().filter(|age| *age >= SETTLED)?;
    match File::open(hold).ok()?.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_settled_hold_outranks_the_process_id() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join(EVENTS);
        assert_eq!(presence(&log), Presence::Unmarked);
        let mark = folder.path().join(format!("inuse.{}.lock", std::process::id()));
        File::create(&mark).unwrap();
        assert_eq!(presence(&log), Presence::Running);

        let hold = File::create(mark.with_extension("hold")).unwrap();
        hold.set_modified(SystemTime::now() - SETTLED * 2).unwrap();
        assert_eq!(presence(&log), Presence::Dead);
        hold.lock().unwrap();
        assert_eq!(presence(&log), Presence::Running);
    }
}
