//! What the Copilot CLI's status line and extension need of the binding.

use napi::{Error, Result};
use napi_derive::napi;
use observe_config::{Host, Settings};
use observe_sources::copilot::cli;
use observe_store::batch_id::BatchId;
use observe_store::folder::Folder;

use super::parse_json;

/// The status line for the CLI's `input`.
#[napi(catch_unwind)]
pub fn status_line(input: String, host: String) -> Result<String> {
    Ok(crate::cli::statusline::text(&input, parse_json(&host)?))
}

/// The path of the CLI's transcript of a session, if it has begun one.
#[napi(catch_unwind)]
pub fn cli_transcript(session: String, host: String) -> Result<Option<String>> {
    let log = cli::transcript(&cli::home(&parse_json(&host)?).map_err(Error::from_reason)?, &session);
    Ok(log.is_file().then(|| log.display().to_string()))
}

pub fn users_settings(host: Host) -> std::result::Result<Settings, String> {
    Settings::for_runtime(&cli::home(&host)?, host)
}

/// The settings of an observer of one of the CLI's sessions. The session is the batch, so that its budget holds when
/// it is resumed.
pub fn settings(session: String, host: Host) -> std::result::Result<Settings, String> {
    let home = cli::home(&host)?;
    let mut settings = Settings::for_runtime(&home, host)?;
    // A `.squad/` of our making could hide a team from Squad. A team that is made in mid-session doesn't move the log.
    let teamless = cli::our_folder(&home).join("logs");
    let has_begun_there = Folder::at(teamless.clone()).records_path(&BatchId::parse(&session)?).is_some();
    if has_begun_there || (settings.dir.is_none() && !settings.team.exists()) {
        settings.dir = Some(teamless);
    }
    Ok(Settings { batch_id: Some(session), ..settings })
}
