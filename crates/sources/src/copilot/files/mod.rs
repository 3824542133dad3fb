//! The Copilot CLI's folder of sessions, `session-state/<id>/events.jsonl`. It is only ever read.
//!
//! The first versions of the CLI wrote `session-state/<id>.jsonl` instead.

mod database;
mod forks;
mod home;
mod presence;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use observe_json::Envelope;

use self::home::Home;
use super::transcript;
use crate::{Files, FindSurroundings, Place, Presence, Rules, Surroundings, TranscriptFile};

const SESSIONS: &str = "session-state";
pub const EVENTS: &str = "events.jsonl";
/// What the runtime notes of a session beside its log.
const NOTES: &str = "workspace.yaml";
/// A longer first line is no start of a session.
const MAX_START_BYTES: u64 = 1 << 20;

pub struct CliFolder;

impl Files for CliFolder {
    fn sessions_in(&self, home: &Path) -> PathBuf {
        home.join(SESSIONS)
    }

    fn list(&self, sessions: &Path) -> io::Result<Vec<TranscriptFile>> {
        let file = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (id, log) = match name.strip_suffix(".jsonl").filter(|_| !entry.path().is_dir()) {
                // A session that was resumed by a later version has moved into a folder.
                Some(id) if sessions.join(id).join(EVENTS).exists() => return None,
                Some(id) => (id.into(), entry.path()),
                None => (name, entry.path().join(EVENTS)),
            };
            // A link to nothing is listed, so that whoever reads it says that it is missing.
            let about = fs::metadata(&log).or_else(|_| fs::symlink_metadata(&log)).ok();
            let about = about.filter(|about| !about.is_dir() && about.len() > 0)?;
            Some(TranscriptFile { id, log, modified: about.modified().ok()?, bytes: about.len() })
        };
        Ok(fs::read_dir(sessions)?.flatten().filter_map(file).collect())
    }

    fn has_worked_in(&self, log: &Path, wanted: &dyn Fn(&Place) -> bool) -> bool {
        [first_place, latest_place].iter().filter_map(|find| find(log)).any(|place| wanted(&place))
    }

    fn transcript_in(&self, folder: &Path) -> Option<PathBuf> {
        Some(folder.join(EVENTS))
    }

    fn session_id<'a>(&self, log: &'a Path) -> Option<&'a str> {
        log.parent().filter(|_| log.ends_with(EVENTS))?.file_name()?.to_str()
    }

    fn is_transcript(&self, path: &Path) -> bool {
        let is_named_so = |path: &Path| path.ends_with(EVENTS) || locate(path).is_some();
        is_named_so(path) || path.canonicalize().is_ok_and(|path| is_named_so(&path))
    }

    fn presence(&self, log: &Path) -> Presence {
        presence::presence(log)
    }

    fn is_read_in_brief(&self, line: &Envelope) -> bool {
        transcript::is_read_in_brief(line)
    }

    fn surroundings(&self, log: &Path, rules: &Rules) -> Option<Box<dyn Surroundings>> {
        Arc::new(Home::at(locate(log)?.0, rules)).around(log)
    }

    fn surroundings_of_many(&self, sessions: &Path, rules: &Rules) -> Box<FindSurroundings> {
        let home = Arc::new(Home::for_many(sessions, rules));
        Box::new(move |log| home.around(log))
    }

    fn shared_files(&self, sessions: &Path) -> Vec<PathBuf> {
        database::files(&sessions.with_file_name(database::FILE_NAME))
    }
}

fn first_line(log: &Path) -> Option<String> {
    let mut line = String::new();
    BufReader::new(File::open(log).ok()?.take(MAX_START_BYTES)).read_line(&mut line).ok()?;
    Some(line.trim_start_matches('\u{feff}').into())
}

fn first_place(log: &Path) -> Option<Place> {
    transcript::place(&Envelope::parse(&first_line(log)?)?)
}

/// From the notes that the runtime keeps beside the log.
fn latest_place(log: &Path) -> Option<Place> {
    let notes = fs::read_to_string(log.with_file_name(NOTES)).ok()?;
    let dir = notes.lines().find_map(|line| line.strip_prefix("cwd: "))?;
    Some(Place { dir: dir.trim().trim_matches(['"', '\'']).into(), repository: None })
}

/// The folder of sessions that `log` is in, and its session's id.
fn locate(log: &Path) -> Option<(&Path, &str)> {
    let (entry, id) = match CliFolder.session_id(log) {
        Some(id) => (log.parent()?, id),
        None => (log, log.file_name()?.to_str()?.strip_suffix(".jsonl")?),
    };
    Some((entry.parent().filter(|folder| folder.ends_with(SESSIONS))?, id))
}
