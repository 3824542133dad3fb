//! What the rest of the Copilot CLI's folder adds to one session's log: which of its events are another
//! session's, and the calls in the database.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use foldhash::quality::FixedState;
use observe_json::Envelope;
use observe_model::own::Own;

use super::database::{self, Calls, Wanted};
use super::forks::{self, Start};
use super::{CliFolder, NOTES, first_line, locate};
use crate::copilot::transcript::keeps_database;
use crate::{Files, Rules, Surroundings};

/// A folder of sessions. What is learnt of it is kept, so that a command that reads many logs learns it once.
pub struct Home {
    sessions: PathBuf,
    rules: Rules,
    starts: OnceLock<Vec<Start>>,
    /// The whole database, if many sessions are to be read.
    calls: Option<OnceLock<Result<Calls, String>>>,
}

impl Home {
    pub fn at(sessions: &Path, rules: &Rules) -> Self {
        Self { sessions: sessions.into(), rules: rules.clone(), starts: OnceLock::new(), calls: None }
    }

    pub fn for_many(sessions: &Path, rules: &Rules) -> Self {
        Self { calls: Some(OnceLock::new()), ..Self::at(sessions, rules) }
    }

    pub fn around(self: &Arc<Self>, log: &Path) -> Option<Box<dyn Surroundings>> {
        let (home, id) = (Arc::clone(self), locate(log)?.1.into());
        let (log, last_row) = (log.into(), i64::MIN);
        Some(Box::new(InHome { home, log, id, last_row, version: None, note: None, is_fork: false }))
    }

    fn database(&self) -> PathBuf {
        self.sessions.with_file_name(database::FILE_NAME)
    }

    fn all_calls(&self) -> Option<&Result<Calls, String>> {
        Some(self.calls.as_ref()?.get_or_init(|| database::read(&self.database(), Wanted::All)))
    }

    fn starts(&self) -> &[Start] {
        self.starts
            .get_or_init(|| CliFolder.list(&self.sessions).into_iter().flatten().map(Start::of).collect())
    }
}

/// One transcript within its folder of sessions.
struct InHome {
    home: Arc<Home>,
    log: PathBuf,
    id: String,
    /// The last row of the database that has been given.
    last_row: i64,
    /// The database's version at the latest look; `None` before the first.
    version: Option<[Option<(u64, SystemTime)>; 2]>,
    note: Option<String>,
    is_fork: bool,
}

impl Surroundings for InHome {
    fn news(&mut self) -> Vec<Own> {
        let starts = || {
            self.is_fork = true;
            self.home.starts()
        };
        let last_copied = self.version.is_none().then(|| forks::last_copied(&self.log, starts));
        let fork = last_copied.flatten().map(|last_copied| Own::Fork { last_copied });
        fork.into_iter().chain(self.new_calls()).collect()
    }

    fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    fn is_unreadable(&self) -> bool {
        self.note.is_some() && self.version.is_some_and(|[database, _]| database.is_some())
    }

    fn fingerprint(&self) -> u64 {
        let rows = self.home.all_calls().map(|calls| calls.as_ref().map(|calls| calls.get(&self.id)));
        FixedState::default().hash_one(rows)
    }

    fn has_read_relatives(&self) -> bool {
        self.is_fork
    }
}

impl InHome {
    /// The session's calls that have not been given yet.
    fn new_calls(&mut self) -> Option<Own> {
        let path = self.home.database();
        let version = database::version(&path);
        if self.version.replace(version) == Some(version) {
            return None;
        }
        let own_rows = |calls: &Calls| calls.get(&self.id).cloned().unwrap_or_default();
        let rows = match self.home.all_calls() {
            _ if version[0].is_none() && !self.expects_database() => return None,
            _ if version[0].is_none() => Err("is missing".into()),
            Some(calls) => calls.as_ref().map(own_rows).map_err(Clone::clone),
            None => {
                database::read(&path, Wanted::Session(&self.id, self.last_row)).map(|calls| own_rows(&calls))
            }
        };
        match rows {
            Ok(rows) => {
                self.last_row = rows.last()?.id;
                Some(Own::StoredCalls {
                    calls: rows.into_iter().map(|row| row.priced(&self.home.rules)).collect(),
                })
            }
            Err(problem) => {
                let lack = "calls that a rewind erased, and an older CLI's cost by member, are left out";
                self.note = Some(format!("{} {problem}, so {lack}", path.display()));
                None
            }
        }
    }

    /// Whether the log is in the CLI's own folder, rather than a copy, and its version of the CLI has a database.
    fn expects_database(&self) -> bool {
        let start =
            first_line(&self.log).filter(|_| self.log.with_file_name(NOTES).exists()).unwrap_or_default();
        Envelope::parse(&start).is_some_and(|start| keeps_database(&start))
    }
}
