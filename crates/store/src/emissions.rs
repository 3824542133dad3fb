//! Reads a log's emissions. They are records like any other, so every reader gets the same ones with the same ids.

use std::path::Path;
use std::time::Duration;

use observe_model::emission::Emission;
use observe_model::own::Own;
use observe_sources::{Rules, reads_payload};

use super::reader::{Records, is_live};
use super::scan::{Access, Scanner};

const POLL: Duration = Duration::from_millis(50);
/// How many polls to wait for a log that doesn't exist yet, or for the emission that `after` names. Listeners get an
/// emission before it reaches the disk, so a caller may be ahead of the log.
const MAX_POLLS: u32 = 60;

#[derive(Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// The id of the last emission that the caller has.
    pub after: Option<String>,
    /// Whether to go on for as long as the log's observer does.
    pub follow: bool,
}

/// Gives `take` each emission that the query asks for. `wait` sleeps, or fails to end the reading.
pub fn read(
    path: &Path,
    Query { mut after, follow }: Query,
    rules: &Rules,
    wait: impl Fn(Duration) -> Result<(), String>,
    mut take: impl FnMut(&Emission) -> Result<(), String>,
) -> Result<(), String> {
    let archive = path.with_added_extension("zst");
    for _ in (0..MAX_POLLS).take_while(|_| follow && !path.exists() && !archive.exists()) {
        wait(POLL)?;
    }
    let path = if !path.exists() && archive.exists() { &archive } else { path };
    let scanner = Scanner::open(path, Access::Stream)?.skim(reads_payload);
    // This is asked before each pass, so that the last pass has all that the observer wrote.
    let mut was_live = is_live(path);
    let mut records = Records::new(if was_live { scanner.follow() } else { scanner }, rules);
    for pass in 0.. {
        while let Some(taken) = records.next(|records, _| match records[0].own() {
            Some(Own::Emission(logged)) if after.is_none() => take(&logged.emission),
            Some(Own::Emission(logged)) => {
                after.take_if(|id| **id == *logged.emission.id);
                Ok(())
            }
            _ if records[0].line % 4096 == 0 => wait(Duration::ZERO),
            _ => Ok(()),
        })? {
            taken?;
        }
        let goes_on = if after.is_some() { pass < MAX_POLLS } else { follow };
        if !was_live || !goes_on {
            break;
        }
        wait(POLL)?;
        was_live = is_live(path);
    }
    after.map_or(Ok(()), |id| Err(format!("`after`: {} has no emission with the id {id:?}", path.display())))
}
