//! `squad-observe status` on a runtime's transcripts: finds the build's feature list and its sessions.

use std::path::{Path, PathBuf};

use observe_config::absolute;
use observe_config::git::worktree_root;
use observe_model::build::BuildSnapshot;
use observe_model::metrics::Metrics;
use observe_store::transcripts::Transcripts;

use super::lack;
use super::search::{Search, awaited};
use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::clock::now_ms;
use crate::jobs::transcript_build::{Ending, FeatureList, Scope, TranscriptBuild};

const FEATURE_LIST: &str = "feature_list.json";

pub struct FoundBuild {
    pub build: TranscriptBuild,
    /// Where further sessions are looked for. `None` if one was named.
    sessions: Option<(Transcripts, Search)>,
    /// The feature list's problem at the latest poll, and the one that the user was last told of.
    problems: (Option<String>, Option<String>),
}

impl FoundBuild {
    /// Of the sessions that ran where the feature list is.
    pub fn of_all(
        transcripts: &Transcripts,
        list: Option<&str>,
        waits: bool,
        context: &Context,
    ) -> Outcome<Self> {
        let (folder, list) = find_list(&context.settings.host.cwd, list);
        let (transcripts, mut search) = (transcripts.within(&folder), Search::default());
        let logs = search.changed(&transcripts, |_| true)?;
        match (logs.is_empty(), waits) {
            (true, false) => return Err(format!("no {}", lack(&transcripts, "")).into()),
            (true, true) => context.note_waiting(&awaited(&transcripts), "")?,
            (false, _) => {}
        }
        Ok(Self {
            sessions: Some((transcripts, search)),
            ..Self::new(&folder, list, logs, Scope::Whole, context)
        })
    }

    /// Whether a feature list shows that the folder is a build's.
    pub fn is_here(context: &Context) -> bool {
        find_list(&context.settings.host.cwd, None).1.exists()
    }

    pub fn of_one(log: &Path, list: Option<&str>, context: &Context) -> Self {
        let (folder, list) = find_list(&context.settings.host.cwd, list);
        Self::new(&folder, list, vec![log.into()], Scope::OneSession, context)
    }

    fn new(folder: &Path, list: PathBuf, logs: Vec<PathBuf>, scope: Scope, context: &Context) -> Self {
        let name = folder.file_name().map_or("build".into(), |name| name.to_string_lossy());
        let mut build = TranscriptBuild::new(&name, FeatureList::at(list), scope, &context.rules);
        build.add(logs);
        Self { build, sessions: None, problems: (None, None) }
    }

    pub fn poll(&mut self, context: &Context) -> Outcome<Option<(BuildSnapshot, Metrics)>> {
        let is_first = self.build.snapshot(now_ms()).is_none();
        if let Some((transcripts, search)) = &mut self.sessions {
            self.build.add(search.changed(transcripts, |_| true)?);
        }
        self.build.poll(now_ms(), &context.go_on(), |ending: Ending| match ending {
            Ok(follower) => context.note_read_problems(&follower.reading().records),
            Err(why) => context.note(&why),
        })?;
        // An agent may be half way through writing the list, so a problem must last for two polls.
        let (problem, (previous, told)) = (&self.build.features.problem, &mut self.problems);
        if problem != told && (is_first || problem == previous) {
            problem.iter().try_for_each(|problem| context.note(problem))?;
            told.clone_from(problem);
        }
        previous.clone_from(problem);
        Ok(self.build.snapshot(now_ms()))
    }
}

/// The build's folder and its feature list. Unless the list is named, it is the nearest one from `cwd` up to the root
/// of the repository.
fn find_list(cwd: &Path, named: Option<&str>) -> (PathBuf, PathBuf) {
    if let Some(named) = named {
        return (worktree_root(cwd).into(), absolute(cwd, named));
    }
    let mut folders = cwd.ancestors().take_while(|folder| folder.starts_with(worktree_root(cwd)));
    let folder = folders.find(|folder| folder.join(FEATURE_LIST).exists()).unwrap_or(cwd);
    (folder.into(), folder.join(FEATURE_LIST))
}
