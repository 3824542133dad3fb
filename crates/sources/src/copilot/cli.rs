//! The two ways in which the Copilot CLI runs us: as its status line, and as an extension.

use std::path::{Path, PathBuf};

use observe_config::Host;
use observe_model::usage::Money;

use super::NAMES;
use super::files::{CliFolder, EVENTS};
use crate::Files;
use crate::fields::Fields;

/// The user's settings, in the CLI's folder. A repository's settings can set neither of the keys below.
pub const SETTINGS: &str = "settings.json";
pub const STATUS_LINE: &str = "statusLine";
/// The key and the flag under it that turn extensions on. `experimental` would turn on much else too.
pub const EXTENSIONS_FLAG: [&str; 2] = ["enabledFeatureFlags", "EXTENSIONS"];

/// The CLI's folder.
pub fn home(host: &Host) -> Result<PathBuf, String> {
    NAMES.home(host)
}

/// Our own folder within the CLI's. It has the installed copy, and the logs of sessions that have no team.
pub fn our_folder(home: &Path) -> PathBuf {
    home.join("squad-observe")
}

pub fn extension_file(home: &Path) -> PathBuf {
    home.join("extensions").join("squad-observe").join("extension.mjs")
}

pub fn transcript(home: &Path, session: &str) -> PathBuf {
    CliFolder.sessions_in(home).join(session).join(EVENTS)
}

/// What the CLI tells its status line.
pub struct StatusInput {
    /// It doesn't exist until the session's first prompt.
    pub transcript: PathBuf,
    pub cwd: Option<PathBuf>,
    /// The CLI's own total. It is zero where Copilot bills nothing.
    pub billed: Money,
}

impl StatusInput {
    pub fn parse(json: &str) -> Option<Self> {
        let json = json.trim_start_matches('\u{feff}').trim();
        serde_json::from_str::<serde::de::IgnoredAny>(json).ok()?;
        let input = Fields::parse(json, None);
        let path = |key| input.string(key).map(|path| PathBuf::from(&*path));
        let named = path("transcript_path")?;
        Some(Self {
            transcript: if named.is_file() { named } else { named.join(EVENTS) },
            cwd: path("cwd"),
            billed: Money(input.object("ai_used").amount("total_nano_aiu").unwrap_or(0)),
        })
    }
}
