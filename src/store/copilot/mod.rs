//! The Copilot runtime's folder of sessions, `session-state/<id>/events.jsonl`. It is only ever read.

mod presence;

use std::path::Path;

pub use self::presence::{Presence, presence};

const EVENTS: &str = "events.jsonl";

/// The id of the session whose folder holds `log`.
pub fn session_id(log: &Path) -> Option<&str> {
    log.parent().filter(|_| log.ends_with(EVENTS))?.file_name()?.to_str()
}

/// Whether `path` is, or links to, a file with the name that the runtime gives its logs.
pub fn is_runtime_file(path: &Path) -> bool {
    path.ends_with(EVENTS) || path.canonicalize().is_ok_and(|path| path.ends_with(EVENTS))
}
