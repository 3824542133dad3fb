//! Whether a session was run in a repository: in any of its worktrees, even one that has since been removed.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::enclosing_worktree;
use crate::event::adapter::runtime::Place;

pub struct Repository {
    /// The worktree that we are in; outside git, the current folder.
    root: PathBuf,
    /// The `.git` folder that all its worktrees share.
    common: Option<PathBuf>,
    /// The linked worktrees that git still lists.
    linked: Vec<PathBuf>,
    /// The addresses of its remotes, in lower case and without `.git`.
    remotes: Vec<String>,
}

impl Repository {
    pub fn around(cwd: &Path) -> Self {
        let cwd = resolved(cwd);
        let worktree = enclosing_worktree(&cwd);
        let common = worktree.and_then(common_dir);
        let entries = common.iter().filter_map(|common| fs::read_dir(common.join("worktrees")).ok());
        let linked = entries
            .flatten()
            .flatten()
            .filter_map(|entry| Some(resolved(pointer(&entry.path(), "gitdir", "")?.parent()?)));
        let config = common.as_ref().and_then(|common| fs::read_to_string(common.join("config")).ok());
        let remotes = config.iter().flat_map(|config| config.lines()).filter_map(|line| {
            let (_, url) = line.split_once('=').filter(|(key, _)| key.trim() == "url")?;
            Some(url.trim().trim_end_matches('/').trim_end_matches(".git").to_lowercase())
        });
        Self {
            root: worktree.unwrap_or(&cwd).into(),
            linked: linked.collect(),
            remotes: remotes.collect(),
            common,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn holds(&self, place: &Place) -> bool {
        let dir = resolved(Path::new(&place.dir));
        if self.common.is_none() {
            return dir.starts_with(&self.root);
        }
        let is_linked = || self.linked.iter().any(|worktree| dir.starts_with(worktree));
        let is_remote = |name: &String| {
            let has_name = |url: &String| {
                url.strip_suffix(&name.to_lowercase()).is_some_and(|host| host.ends_with(['/', ':']))
            };
            self.remotes.iter().any(has_name)
        };
        enclosing_worktree(&dir).and_then(common_dir) == self.common
            || (!dir.exists() && (is_linked() || place.repository.as_ref().is_some_and(is_remote)))
    }
}

fn common_dir(worktree: &Path) -> Option<PathBuf> {
    let git = worktree.join(".git");
    let own = if git.is_dir() { git } else { pointer(worktree, ".git", "gitdir:")? };
    Some(resolved(&pointer(&own, "commondir", "").unwrap_or(own)))
}

/// The path that one of git's one-line files holds after `prefix`.
fn pointer(dir: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    Some(dir.join(fs::read_to_string(dir.join(file)).ok()?.strip_prefix(prefix)?.trim()))
}

/// Without links, as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?).components().collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}
