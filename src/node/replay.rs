//! `replay(path, options)`, off the JS thread.

use std::time::Duration;

use napi::Result;
use napi::bindgen_prelude::Function;
use napi_derive::napi;
use observe_config::units::parse_duration;
use observe_sources::reread::Lines;
use observe_store::reader::{Reading, scan};
use observe_store::scan::Access;
use serde::Deserialize;
use serde_json::Value;

use super::work::Work;
use super::{bad_option, parse_options};
use crate::jobs::replay::{self, Pace, Played, SnapshotTiming, parse_speed};
use crate::jobs::work::to_json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    speed: Option<Value>,
    max_gap: Option<Value>,
    agent: Option<String>,
}

impl Request {
    fn pace(self) -> Result<Pace> {
        let speed = match self.speed {
            None => Some(1.0),
            // JSON has no infinity, so it comes as text.
            Some(Value::String(text)) => parse_speed(&text).ok().filter(|speed| speed.is_infinite()),
            Some(other) => other.as_f64().filter(|speed| *speed > 0.0),
        };
        let max_gap = self.max_gap.map(|gap| match gap {
            Value::String(text) if text == "Infinity" => Ok(Duration::MAX),
            Value::String(text) => parse_duration(&text),
            other => (other.as_f64().and_then(|ms| Duration::try_from_secs_f64(ms / 1000.0).ok()))
                .ok_or_else(|| "expected milliseconds, or a time such as \"2s\"".into()),
        });
        Ok(Pace {
            speed: speed.ok_or_else(|| bad_option("`speed`: expected a number above 0"))?,
            max_gap: max_gap.transpose().map_err(|problem| bad_option(format!("`maxGap`: {problem}")))?,
            agent: self.agent,
        })
    }
}

/// Its items are each a `record` or, if `with_snapshots`, a `snapshot`, as JSON.
#[napi(catch_unwind)]
pub fn replay(
    path: String,
    options: String,
    with_snapshots: bool,
    host: String,
    bell: Function<(), ()>,
) -> Result<Work> {
    let pace = parse_options::<Request>(&options)?.pace()?;
    Work::on_log(path, &host, &bell, move |path, rules, outlet| {
        let mut reading = Reading::new(scan(path, Access::Stream)?, rules, Some(path));
        let mut send = |played: Played| match played {
            Played::Record(text) => outlet.send("record", text),
            Played::Snapshot(snapshot) => outlet.send("snapshot", to_json(snapshot)),
        };
        let snapshots = if with_snapshots { SnapshotTiming::ByClock } else { SnapshotTiming::Never };
        let lines = Some(Lines::new(&rules.redactor));
        let last = replay::replay(&mut reading, lines, &pace, snapshots, outlet, &mut send)?;
        if with_snapshots {
            send(Played::Snapshot(&last))?;
        }
        Ok(())
    })
}
