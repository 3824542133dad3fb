//! The machine, repository and branch that this process runs in.

use std::path::Path;

use crate::git::GitDirs;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Checkout {
    /// `owner/name`
    pub repository: Option<String>,
    pub branch: Option<String>,
}

impl Checkout {
    pub fn of(cwd: &Path) -> Self {
        let Some(git) = GitDirs::around(cwd) else { return Self::default() };
        let origin = git.remotes().into_iter().find(|(name, _)| name == "origin");
        Self { repository: origin.and_then(|(_, url)| repository(&url)), branch: git.branch() }
    }
}

/// The last two segments of a remote's path, which leaves out its host and any credentials.
fn repository(url: &str) -> Option<String> {
    let path = match url.split_once("://") {
        Some((_, rest)) => rest.rsplit('@').next()?.split_once('/')?.1,
        None => url.rsplit(':').next()?,
    };
    let path = path.split(['?', '#']).next()?.trim_matches('/').trim_end_matches(".git");
    Some(path.rmatch_indices(['/', '\\']).nth(1).map_or(path, |(at, _)| &path[at + 1..]).into())
}

#[cfg(unix)]
pub fn host_name() -> Option<String> {
    let mut name = [0_u8; 256];
    // SAFETY: it writes at most the length that it is given, which is within the array.
    let status = unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = std::ffi::CStr::from_bytes_until_nul(&name).ok().filter(|_| status == 0)?;
    Some(name.to_string_lossy().into_owned())
}

#[cfg(not(unix))]
pub fn host_name() -> Option<String> {
    std::env::var("COMPUTERNAME").ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_remote_is_named_without_its_host_or_credentials() {
        for (url, name) in [
            ("https://user:pass@example.com/acme/shop.git", "acme/shop"),
            ("https://user:pass@example.com/shop?key=1", "shop"),
            ("git@example.com:acme/shop.git", "acme/shop"),
            ("ssh://git@example.com:22/group/acme/shop/", "acme/shop"),
        ] {
            assert_eq!(repository(url).as_deref(), Some(name), "{url}");
        }
    }

    #[test]
    fn a_linked_worktree_has_its_own_branch_and_the_common_remote() {
        let dir = tempfile::tempdir().unwrap();
        let config =
            "[remote \"fork\"]\n\turl = x:y/z\n[remote \"origin\"]\n\turl = git@example.com:acme/shop.git\n";
        for (file, content) in [
            ("main/.git/config", config),
            ("main/.git/worktrees/side/HEAD", "ref: refs/heads/fix/cart\n"),
            ("main/.git/worktrees/side/commondir", "../..\n"),
            ("side/.git", "gitdir: ../main/.git/worktrees/side\n"),
        ] {
            let file = dir.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        }
        let found = Checkout::of(&dir.path().join("side"));
        assert_eq!(found, Checkout { repository: Some("acme/shop".into()), branch: Some("fix/cart".into()) });
    }
}
