//! `--copilot`: the commands, on the Copilot CLI's own sessions.

pub mod list;
pub mod watch;

use super::context::Context;
use super::logs::Log;
use super::{Outcome, Stop};
use crate::config::{Host, absolute};
use crate::store::copilot::{SessionFile, Sessions};

/// How many ids an error names.
const MAX_CANDIDATES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Read the Copilot CLI's own sessions in this repository; an id or its start names one
    #[arg(long, global = true, display_order = 101)]
    copilot: bool,
    /// With --copilot, the sessions of every repository
    #[arg(long, global = true, display_order = 102)]
    all: bool,
}

/// Takes these flags out of the help of a command that has no use for them.
pub fn hidden_flags() -> [clap::Arg; 2] {
    ["copilot", "all"].map(|name| clap::Arg::new(name).long(name).action(clap::ArgAction::SetTrue).hide(true))
}

impl Args {
    /// The sessions to look at, if they were asked for.
    pub fn sessions(&self, host: &Host, has_dir: bool) -> Outcome<Option<Sessions>> {
        if self.all && !self.copilot {
            return Err(Stop::Usage("--all widens --copilot, so give both".into()));
        }
        if self.copilot && has_dir {
            return Err(Stop::Usage(
                "--copilot takes no --dir: set COPILOT_HOME to look in another folder".into(),
            ));
        }
        let homeless =
            || Stop::Failed("no home folder to find Copilot's sessions in: set COPILOT_HOME".into());
        self.copilot.then(|| Sessions::of(host, self.all).ok_or_else(homeless)).transpose()
    }
}

impl Context<'_> {
    /// The session that `name` is the id of, or the start of the id of; by default, the one written last.
    pub fn find_session(&self, sessions: &Sessions, name: Option<&str>) -> Outcome<Log> {
        let Some(name) = name else {
            let latest = sessions.latest()?.ok_or_else(|| format!("no {}", lack(sessions, "")))?;
            return Ok(Log::File(latest.log));
        };
        let path = absolute(&self.settings.host.cwd, name);
        let mut found = named(sessions, name)?;
        // An id is looked for everywhere, and the repository settles a tie.
        if found.len() > 1 && found.iter().any(|file| sessions.includes(file)) {
            found.retain(|file| sessions.includes(file));
        }
        match &found[..] {
            _ if path.is_file() => Ok(Log::File(path)),
            [only] => Ok(Log::File(only.log.clone())),
            [] => Err(format!("{name}: no such file, nor a session in {}", sessions.dir.display()).into()),
            several => {
                let ids: Vec<_> = several.iter().take(MAX_CANDIDATES).map(|file| &*file.id).collect();
                let more = if several.len() > ids.len() { ", …" } else { "" };
                Err(format!("{name} is the start of {} sessions: {}{more}", several.len(), ids.join(", "))
                    .into())
            }
        }
    }

    /// The end of a message for someone who has no log of ours, or none of this `name`. It is empty
    /// unless the Copilot CLI has one.
    pub fn copilot_hint(&self, name: Option<&str>) -> &'static str {
        let Some(sessions) = Sessions::of(&self.settings.host, false) else { return "" };
        match name {
            Some(name) if named(&sessions, name).is_ok_and(|found| !found.is_empty()) => {
                "; add --copilot for the Copilot CLI's session of that id"
            }
            None if sessions.latest().is_ok_and(|latest| latest.is_some()) => {
                "; add --copilot for this repository's Copilot CLI sessions"
            }
            _ => "",
        }
    }
}

fn named(sessions: &Sessions, name: &str) -> std::io::Result<Vec<SessionFile>> {
    let mut files = sessions.files()?;
    let is_exact = files.iter().any(|file| file.id == name);
    files.retain(|file| if is_exact { file.id == name } else { file.id.starts_with(name) });
    Ok(files)
}

/// What there is none of `when`, and where else to look.
pub fn lack(sessions: &Sessions, when: &str) -> String {
    match &sessions.repository {
        Some(repository) if sessions.files().is_ok_and(|files| !files.is_empty()) => {
            format!(
                "Copilot sessions of {}{when}; add --all for those of other folders",
                repository.root().display()
            )
        }
        _ => format!("Copilot sessions in {}{when}", sessions.dir.display()),
    }
}
