//! Whether a session was run in a repository: in any of its worktrees, even one that has since been removed.

use std::path::{Path, PathBuf};

use observe_config::git::{GitDirs, worktree_root};
use observe_sources::Place;

#[derive(Clone)]
pub struct Repository {
    /// The worktree that we are in; outside git, the current folder. It is shown to users, so it is not
    /// resolved: on Windows that would put `\\?\` before it.
    pub root: PathBuf,
    /// The `.git` folder that all its worktrees share.
    common: Option<PathBuf>,
    /// The linked worktrees that git still lists.
    linked: Vec<PathBuf>,
    /// The addresses of its remotes, in lower case and without `.git`.
    remotes: Vec<String>,
}

impl Repository {
    pub fn around(cwd: &Path) -> Self {
        let git = GitDirs::around(&resolved(cwd));
        let remote =
            |(_, url): (_, String)| url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        Self {
            root: worktree_root(cwd).into(),
            linked: git.iter().flat_map(GitDirs::linked_worktrees).map(|path| resolved(&path)).collect(),
            remotes: git.iter().flat_map(GitDirs::remotes).map(remote).collect(),
            common: git.map(|git| resolved(&git.common)),
        }
    }

    /// A folder by itself, whatever repository it is in.
    pub fn of_folder(root: PathBuf) -> Self {
        Self { root, common: None, linked: Vec::new(), remotes: Vec::new() }
    }

    pub fn holds(&self, place: &Place) -> bool {
        let dir = resolved(Path::new(&place.dir));
        if self.common.is_none() {
            return dir.starts_with(resolved(&self.root));
        }
        let is_linked = || self.linked.iter().any(|worktree| dir.starts_with(worktree));
        let is_remote = |name: &String| {
            let has_name = |url: &String| {
                url.strip_suffix(&name.to_lowercase()).is_some_and(|host| host.ends_with(['/', ':']))
            };
            self.remotes.iter().any(has_name)
        };
        GitDirs::around(&dir).map(|git| resolved(&git.common)) == self.common
            || (!dir.exists() && (is_linked() || place.repository.as_ref().is_some_and(is_remote)))
    }
}

/// Without links, as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?).components().collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}
