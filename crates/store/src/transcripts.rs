//! The transcripts that one source's runtime keeps: those of one repository, or of all.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use observe_config::Host;
use observe_sources::{Source, TranscriptFile};

use crate::files::failed;
use crate::repository::Repository;

#[derive(Clone)]
pub struct Transcripts {
    pub source: &'static dyn Source,
    pub dir: PathBuf,
    repository: Option<Repository>,
}

impl Transcripts {
    /// Fails for a user with no home folder.
    pub fn of(source: &'static dyn Source, host: &Host, all: bool) -> Result<Self, String> {
        let dir = source.files().sessions_in(&source.names().home(host)?);
        Ok(Self { source, dir, repository: (!all).then(|| Repository::around(&host.cwd)) })
    }

    /// Only the sessions that ran in `folder` or below it, if that is less than the repository.
    pub fn within(&self, folder: &Path) -> Self {
        let narrowed = |repository: &Repository| {
            let is_part = folder != repository.root && folder.starts_with(&repository.root);
            if is_part { Repository::of_folder(folder.into()) } else { repository.clone() }
        };
        Self {
            source: self.source,
            dir: self.dir.clone(),
            repository: self.repository.as_ref().map(narrowed),
        }
    }

    /// `None` if the sessions of all repositories are wanted.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_ref().map(|repository| &*repository.root)
    }

    /// Those of every repository, the last written first. No file is opened.
    pub fn files(&self) -> io::Result<Vec<TranscriptFile>> {
        let mut files = match self.source.files().list(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            files => files.map_err(failed("read the folder", &self.dir))?,
        };
        files.sort_by_cached_key(|file| Reverse((file.modified, file.id.clone())));
        Ok(files)
    }

    /// Whether the session began in the repository, or has moved there.
    pub fn includes(&self, file: &TranscriptFile) -> bool {
        let has_worked_in = |repository: &Repository| {
            self.source.files().has_worked_in(&file.log, &|place| repository.holds(place))
        };
        self.repository.as_ref().is_none_or(has_worked_in)
    }

    /// The one that was written last.
    pub fn latest(&self) -> io::Result<Option<TranscriptFile>> {
        Ok(self.files()?.into_iter().find(|file| self.includes(file)))
    }
}
