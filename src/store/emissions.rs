//! Reads a log's emissions. They are records like any other, so every reader gets the same ones with the same ids.

use std::path::Path;
use std::time::Duration;

use super::reader::{Records, is_live};
use super::scan::{Access, Scanner};
use crate::event::adapter;
use crate::event::emission::Emission;
use crate::event::interpret::Rules;
use crate::event::own::Own;
use crate::event::record::Event;

const POLL: Duration = Duration::from_millis(50);
/// An observer creates its log, and writes what its listeners have heard, within this many polls.
const PATIENCE: u32 = 60;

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
    rules: Rules,
    wait: impl Fn(Duration) -> Result<(), String>,
    mut take: impl FnMut(&Emission) -> Result<(), String>,
) -> Result<(), String> {
    let archive = path.with_added_extension("zst");
    for _ in (0..PATIENCE).take_while(|_| follow && !path.exists() && !archive.exists()) {
        wait(POLL)?;
    }
    let path = if !path.exists() && archive.exists() { &archive } else { path };
    let name = path.display().to_string();
    let scanner =
        Scanner::open(path, Access::Stream).map_err(|error| error.to_string())?.skim(adapter::is_read);
    // Asked before each pass, so that the last pass has all that the observer wrote.
    let mut was_live = is_live(path);
    let mut records = Records::new(&name, if was_live { scanner.follow() } else { scanner }, rules);
    for pass in 0.. {
        while let Some(taken) = records.next(|record, _| match &record.event {
            Event::Own(own) => match &**own {
                Own::Emission(logged) if after.is_none() => take(&logged.emission),
                Own::Emission(logged) => {
                    after.take_if(|id| **id == *logged.emission.id);
                    Ok(())
                }
                _ => Ok(()),
            },
            _ if record.line % 4096 == 0 => wait(Duration::ZERO),
            _ => Ok(()),
        })? {
            taken?;
        }
        let goes_on = if after.is_some() { pass < PATIENCE } else { follow };
        if !was_live || !goes_on {
            break;
        }
        wait(POLL)?;
        was_live = is_live(path);
    }
    after.map_or(Ok(()), |id| Err(format!("`after`: {name} has no emission with the id {id:?}")))
}
