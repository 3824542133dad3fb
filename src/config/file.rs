//! The `observe` key of `.squad/config.json`.
//!
//! That file arrives with a cloned repository. So it may set rates, thresholds and budgets, but never where anything
//! goes, what is deleted, or less privacy.

use std::io::Read;
use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value};

use super::options::{self, Capture, Options, Switch};

const MAX_BYTES: u64 = 1 << 20;
const TRUSTED: [&str; 7] =
    ["rates", "budget", "sdkCostIsUsd", "slowAfterMs", "capture", "redact", "retention"];

/// The file's options, and what is wrong with it. One bad key doesn't cost the others.
pub fn read(path: &Path) -> (Options, Vec<String>) {
    let mut problems = Vec::new();
    let mut keys = observe_keys(path).unwrap_or_else(|problem| {
        problems.push(problem);
        Map::new()
    });
    if let Some(capture) = keys.get_mut("capture").filter(|capture| !capture.is_null())
        && let Err(problem) = options::parse::<Capture>(capture.clone())
    {
        // A slip in a request for privacy must not give less of it.
        problems.push(format!("under `observe`, `capture`: {problem}; `metadata` is used"));
        *capture = "metadata".into();
    }
    keys.retain(|key, value| {
        let checked = if TRUSTED.contains(&key.as_str()) {
            options::parse::<Options>(Value::Object(Map::from_iter([(key.clone(), value.clone())]))).map(drop)
        } else {
            Err(format!("`{key}` can't be set in this file, which takes only {}", TRUSTED.join(", ")))
        };
        checked.map_err(|problem| problems.push(format!("under `observe`, {problem}"))).is_ok()
    });
    let mut options: Options = options::parse(Value::Object(keys)).unwrap_or_default();
    if options.capture.take_if(|capture| *capture > Capture::Standard).is_some() {
        problems.push("`observe.capture` can't ask for more than `standard` in this file".into());
    }
    if let Some(Switch::With(retention)) = &mut options.retention
        && (retention.delete_after.take().is_some()
            | retention.max_size.take().is_some()
            | retention.summaries.take().is_some())
    {
        problems.push("`observe.retention` can't turn deletion on in this file".into());
    }
    (options, problems.into_iter().map(|problem| format!("{}: {problem}", path.display())).collect())
}

fn observe_keys(path: &Path) -> Result<Map<String, Value>, String> {
    let text = match text(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            String::new()
        }
        text => text.map_err(|error| format!("it can't be read ({error})"))?,
    };
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_str(&text).map_err(|error| format!("it is not valid JSON: {error}"))? {
        Value::Object(mut config) => match config.remove("observe") {
            Some(Value::Object(keys)) => Ok(keys),
            None | Some(Value::Null) => Ok(Map::new()),
            Some(_) => Err("`observe` must be an object".into()),
        },
        _ => Err("it must hold an object".into()),
    }
}

pub(super) fn text(path: &Path) -> io::Result<String> {
    // Opening a pipe or a device could block the host for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(decode(&bytes))
}

/// JSON as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
fn decode(bytes: &[u8]) -> String {
    let encoding = match bytes {
        [0, _, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    };
    encoding.decode(bytes).0.into_owned()
}
