//! Finds the team's folder by Squad's own rule.
//!
//! Squad takes the first `.squad/` that it meets, whatever is in it. So a `.squad/` that we made in any other
//! place could hide the team from Squad itself.

use std::fs;
use std::path::{Path, PathBuf};

use super::git::{enclosing_worktree, main_checkout, worktree_root};

const SQUAD: &str = ".squad";
/// The names of a team's folder, in the order that Squad tries them.
const NAMES: [&str; 2] = [SQUAD, ".ai-team"];
const LOGS: &str = "logs";

#[derive(Clone, Debug)]
pub struct Team {
    /// The team's folder. Where there is no team yet, it equals `top` and need not exist.
    dir: PathBuf,
    /// The `.squad/` at the top of the worktree. Release 0.1 kept its logs there, wherever the team was.
    top: PathBuf,
    /// A `.squad/` that holds only our logs, but that Squad finds before `dir` and mistakes for the team.
    hidden_by: Option<PathBuf>,
}

impl Team {
    pub fn find(cwd: &Path) -> Self {
        let top = worktree_root(cwd).join(SQUAD);
        let found = folders_in_reach(cwd);
        let dir =
            found.iter().find(|dir| !holds_only_our_logs(dir)).or(found.first()).unwrap_or(&top).clone();
        Self { hidden_by: found.into_iter().next().filter(|first| *first != dir), dir, top }
    }

    /// The files that may hold our settings, the team's own first.
    pub fn config_files(&self) -> impl Iterator<Item = PathBuf> {
        [Some(&self.dir), self.other_top()].into_iter().flatten().map(|dir| dir.join("config.json"))
    }

    pub fn exists(&self) -> bool {
        self.dir.is_dir()
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join(LOGS)
    }

    /// The log folder at the top of the worktree, if it exists and is not the team's.
    pub fn former_logs(&self) -> Option<FormerLogs> {
        let top = self.other_top()?;
        let dir = Some(top.join(LOGS)).filter(|dir| dir.is_dir())?;
        Some(FormerLogs { dir, is_another_teams: !holds_only_our_logs(top) })
    }

    /// The warning to give if a folder of our logs hides the team from Squad.
    pub fn hidden_warning(&self) -> Option<String> {
        let (hider, team, logs) = (self.hidden_by.as_ref()?.display(), self.dir.display(), self.logs());
        Some(format!(
            "{hider} holds only logs, and hides the team in {team} from Squad. \
             Move the logs to {}, and remove it.",
            logs.display()
        ))
    }

    fn other_top(&self) -> Option<&PathBuf> {
        Some(&self.top).filter(|top| **top != self.dir)
    }
}

/// A folder that may hold earlier batches of this team.
#[derive(Clone, Debug)]
pub struct FormerLogs {
    pub dir: PathBuf,
    /// Whether another team writes its batches there too.
    pub is_another_teams: bool,
}

/// Whether a path is a team's folder, going by its name.
pub fn is_team_folder(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}

/// Whether a path is a team's log folder, going by its name.
pub fn is_team_logs(path: &Path) -> bool {
    path.ends_with(LOGS) && path.parent().is_some_and(is_team_folder)
}

/// The team folders that exist, in Squad's order: from `cwd` up to the worktree's top, then in the main checkout.
fn folders_in_reach(cwd: &Path) -> Vec<PathBuf> {
    let worktree = enclosing_worktree(cwd);
    let main = worktree.and_then(main_checkout);
    let places = cwd.ancestors().take_while(|dir| worktree.is_none_or(|top| dir.starts_with(top)));
    let folders = places.chain(main.as_deref()).flat_map(|place| NAMES.map(|name| place.join(name)));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// Whether `dir` is a `.squad/` that we may have made: it is at the top of a worktree, and holds only `logs`.
fn holds_only_our_logs(dir: &Path) -> bool {
    // macOS leaves a `.DS_Store` in any folder that the Finder has shown.
    let names = || {
        let names = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter(|name| name != ".DS_Store")
    };
    dir.ends_with(SQUAD) && dir.parent().is_some_and(|at| at == worktree_root(at)) && names().eq([LOGS])
}
