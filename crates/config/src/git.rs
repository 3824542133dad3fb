//! Finds a worktree and reads git's own files, since git itself may be missing or slow.

use std::path::{Component, Path, PathBuf};

use super::file::text;

/// The nearest ancestor with a `.git`: a folder, or the file of a linked worktree.
pub fn enclosing_worktree(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// The top of the worktree around `cwd`, or `cwd` itself outside git.
pub fn worktree_root(cwd: &Path) -> &Path {
    enclosing_worktree(cwd).unwrap_or(cwd)
}

/// The checkout that a linked worktree belongs to. Its `.git` file names `<checkout>/.git/worktrees/<name>`.
pub fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let mut own = PathBuf::new();
    // `..` is resolved without the file system, since git may have pruned the folder that the path names.
    for step in read_path(worktree, ".git", "gitdir:")?.components() {
        if step == Component::ParentDir {
            own.pop();
        } else {
            own.push(step);
        }
    }
    own.ancestors().nth(2).filter(|common| common.is_dir())?.parent().map(Into::into)
}

/// Where git keeps a worktree's files.
pub struct GitDirs {
    own: PathBuf,
    /// The `.git` folder that all of the repository's worktrees share.
    pub common: PathBuf,
}

impl GitDirs {
    pub fn around(dir: &Path) -> Option<Self> {
        let worktree = enclosing_worktree(dir)?;
        let own = read_path(worktree, ".git", "gitdir:").unwrap_or_else(|| worktree.join(".git"));
        Some(Self { common: read_path(&own, "commondir", "").unwrap_or_else(|| own.clone()), own })
    }

    pub fn branch(&self) -> Option<String> {
        Some(text(&self.own.join("HEAD")).ok()?.trim().strip_prefix("ref: refs/heads/")?.into())
    }

    /// The name and address of each remote.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let config = text(&self.common.join("config")).unwrap_or_default();
        let mut remote = None;
        let remotes = config.lines().map(str::trim).filter_map(|line| {
            if line.starts_with('[') {
                remote = line.strip_prefix("[remote \"").and_then(|rest| rest.strip_suffix("\"]"));
            }
            let (_, url) = line.split_once('=').filter(|(key, _)| key.trim() == "url")?;
            Some((remote?.into(), url.trim().into()))
        });
        remotes.collect()
    }

    /// The linked worktrees that git still lists, though they may be gone.
    pub fn linked_worktrees(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.common.join("worktrees").read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(read_path(&entry.path(), "gitdir", "")?.parent()?.into()))
    }
}

/// The path that one of git's one-line files holds after `prefix`.
fn read_path(dir: &Path, file: &str, prefix: &str) -> Option<PathBuf> {
    Some(dir.join(text(&dir.join(file)).ok()?.strip_prefix(prefix)?.trim()))
}
