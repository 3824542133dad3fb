//! `squad-observe status`

use std::time::Duration;

use jiff::tz::TimeZone;

use super::context::Context;
use super::logs::{Log, LogArg};
use super::{Outcome, Stop};
use crate::engine::clock::now_ms;
use crate::engine::follow::{End, Follower};
use crate::render::build::{self, Changes, Extent};
use crate::render::{Frame, Line, Style};
use crate::state::build::snapshot::BuildSnapshot;
use crate::state::snapshot::{BatchState, Snapshot};

const POLL: Duration = Duration::from_millis(250);

/// Show how far a build has come, what it is doing and when it will finish
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe status                        The latest build, at a glance
  squad-observe status shop --watch           Follow the build in batch `shop`
  squad-observe status --json | jq .progress")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Keep it up to date until the build's process ends
    #[arg(long)]
    watch: bool,
    /// Show every feature, and all that is kept of the feed and the errors
    #[arg(long, conflicts_with_all = ["watch", "json"])]
    all: bool,
    /// Print the build as JSON; with --watch, a line for each change
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let log = context.find_log(&args.log)?;
    if args.watch {
        return watch(&log, args.json, context);
    }
    let mut reading = context.open(&log)?;
    let snapshot =
        reading.summarize(|done, total| context.progress("Reading", done, total).is_ok())?.snapshot;
    context.tell_skipped(&log, &reading.records.scanner)?;
    // A live build's time runs on after its latest record.
    let build = if snapshot.state == BatchState::Live {
        reading.state.build_at(now_ms())
    } else {
        snapshot.build.clone()
    };
    let build = build.ok_or_else(|| no_build(&log))?;
    if args.json {
        return context.write_json(&build);
    }
    let lines = views(&snapshot, &build, if args.all { Extent::All } else { Extent::Glance }, context);
    context.write(Line::paint_all(&lines, Style::new(context.terminal().color)))
}

fn watch(log: &Log, json: bool, context: &Context) -> Outcome {
    let path = log.path().ok_or_else(|| Stop::Usage("--watch follows a file, not standard input".into()))?;
    let mut follower = Follower::open(path, context.rules.clone(), now_ms())?;
    let (mut changes, mut shown_id) = (Changes::default(), None);
    while follower.end().is_none() {
        follower.poll(now_ms(), &|done, total| context.progress("Reading", done, total).is_ok())?;
        let (snapshot, surface, is_last) =
            (follower.reading().snapshot(), context.surface(), follower.end().is_some());
        if let Some(build) = &snapshot.build {
            let previous_id = shown_id.replace(build.last_emission_id.clone());
            if !json {
                // Where nothing can be redrawn, the views come first and last, with what changes between them.
                let lines = match (surface.size, changes.lines(build)) {
                    (Some(size), _) => views(&snapshot, build, Extent::Rows(size.rows), context),
                    _ if is_last || previous_id.is_none() => views(&snapshot, build, Extent::Glance, context),
                    (None, changes) => changes,
                };
                context.frame(&Frame::new(lines, surface, is_last))?;
            } else if is_last || previous_id != shown_id {
                context.write(serde_json::to_string(build).expect("plain data") + "\n")?;
            }
        } else if !json && surface.size.is_some() {
            let waiting = (!is_last).then(|| Line::dim("Waiting for the build's first emission"));
            context.frame(&Frame::new(waiting.into_iter().collect(), surface, is_last))?;
        }
        if !is_last {
            context.sleep(POLL)?;
        }
    }
    if follower.end() == Some(End::Deleted) {
        return Err(format!("{} was deleted before its run ended", log.name()).into());
    }
    context.tell_skipped(log, &follower.reading().records.scanner)?;
    shown_id.map(drop).ok_or_else(|| no_build(log))
}

fn views(snapshot: &Snapshot, build: &BuildSnapshot, extent: Extent, context: &Context) -> Vec<Line> {
    build::views(snapshot, build, context.terminal().columns, extent, &TimeZone::system())
}

fn no_build(log: &Log) -> Stop {
    let name = log.name();
    Stop::Failed(format!(
        "{name} holds no build: one needs the `build` option or `publish()`. Try `squad-observe summary`"
    ))
}
