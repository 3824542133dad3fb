//! `squad-observe status`

use jiff::tz::TimeZone;
use observe_model::build::BuildSnapshot;
use observe_model::snapshot::{BatchState, Snapshot, Summary};
use observe_render::build::{self, Changes, Extent};
use observe_render::{Frame, Line};

use super::context::Context;
use super::logs::{Log, LogArg};
use super::{Outcome, Stop};
use crate::clock::now_ms;
use crate::jobs::follow::{Follower, POLL};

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
    full: bool,
    /// Print the build as JSON; with --watch, a line for each change
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let log = context.find_log(&args.log)?;
    if args.watch {
        return watch(&log, args.json, context);
    }
    let (Summary { snapshot, .. }, state) = context.summarize(&log)?;
    // A live build's time runs on after its latest record.
    let build =
        if snapshot.state == BatchState::Live { state.build_at(now_ms()) } else { snapshot.build.clone() };
    let build = build.ok_or_else(|| no_build(&log))?;
    if args.json {
        return context.write_json(&build);
    }
    let lines = views(&snapshot, &build, if args.full { Extent::All } else { Extent::Glance }, context);
    context.write_lines(&lines)
}

fn watch(log: &Log, json: bool, context: &Context) -> Outcome {
    let path = log.path().ok_or_else(|| Stop::Usage("--watch follows a file, not standard input".into()))?;
    let mut follower = Follower::open(path, context.rules.clone(), now_ms())?;
    let (mut changes, mut shown_id) = (Changes::default(), None);
    while follower.end().is_none() {
        follower.poll(now_ms(), &context.go_on())?;
        let (snapshot, surface, is_last) =
            (follower.reading().snapshot(), context.surface(), follower.end().is_some());
        if let Some(build) = &snapshot.build {
            let previous_id = shown_id.replace(build.last_emission_id.clone());
            if !json {
                // Without a terminal nothing can be redrawn. The full views are then printed at the start and at the
                // end, with a line for each change in between.
                let lines = match (surface.size, changes.lines(build)) {
                    (Some(size), _) => views(&snapshot, build, Extent::Rows(size.rows), context),
                    _ if is_last || previous_id.is_none() => views(&snapshot, build, Extent::Glance, context),
                    (None, changes) => changes,
                };
                context.frame(&Frame::new(lines, surface, is_last))?;
            } else if is_last || previous_id != shown_id {
                context.write_json_line(build)?;
            }
        } else if !json && surface.size.is_some() {
            let waiting = (!is_last).then(|| Line::dim("Waiting for the build's first emission"));
            context.frame(&Frame::new(waiting.into_iter().collect(), surface, is_last))?;
        }
        if !is_last {
            context.sleep(POLL)?;
        }
    }
    context.check_end(&follower)?;
    shown_id.map(drop).ok_or_else(|| no_build(log))
}

fn views(snapshot: &Snapshot, build: &BuildSnapshot, extent: Extent, context: &Context) -> Vec<Line> {
    build::views(snapshot, build, context.terminal().columns, extent, &TimeZone::system())
}

fn no_build(log: &Log) -> Stop {
    let name = log.name();
    Stop::Failed(format!(
        "{name} holds no build: one needs the `build` option or `publish()`; try `squad-observe summary`"
    ))
}
