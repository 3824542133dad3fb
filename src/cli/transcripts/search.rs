//! Finds the transcripts that have appeared or grown.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use observe_sources::TranscriptFile;
use observe_store::transcripts::Transcripts;

/// A search looks at every session's log, of which there may be thousands.
const SEARCH_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Search {
    /// When the latest search was made, and each log's size then.
    latest: Option<(Instant, HashMap<PathBuf, u64>)>,
}

impl Search {
    pub fn is_first(&self) -> bool {
        self.latest.is_none()
    }

    /// The logs that have changed since the latest search, oldest first. The first search gives those that `at_first`
    /// accepts.
    pub fn changed(
        &mut self,
        transcripts: &Transcripts,
        at_first: impl Fn(&TranscriptFile) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        if self.latest.as_ref().is_some_and(|(at, _)| at.elapsed() < SEARCH_EVERY) {
            return Ok(Vec::new());
        }
        let mut files = transcripts.files()?;
        let sizes = files.iter().map(|file| (file.log.clone(), file.bytes)).collect();
        let before = self.latest.replace((Instant::now(), sizes));
        files.retain(|file| {
            let is_active = match &before {
                Some((_, sizes)) => sizes.get(&file.log) != Some(&file.bytes),
                None => at_first(file),
            };
            is_active && transcripts.includes(file)
        });
        Ok(files.into_iter().rev().map(|file| file.log).collect())
    }
}

/// What a command waits for while there is no session to show.
pub fn awaited(transcripts: &Transcripts) -> String {
    let (vendor, place) =
        (transcripts.source.names().vendor, transcripts.repository().unwrap_or(&transcripts.dir));
    format!("a {vendor} session in {}", place.display())
}
