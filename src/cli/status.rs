//! `squad-observe status`

use jiff::tz::TimeZone;
use observe_model::build::BuildSnapshot;
use observe_model::metrics::Metrics;
use observe_model::snapshot::{BatchState, Snapshot, Summary};
use observe_render::build::{self, Changes, Extent, Origin, UNKNOWN_FROM_FILES};
use observe_render::{Frame, Line};

use super::context::Context;
use super::logs::{Log, LogArg};
use super::transcripts::build::FoundBuild;
use super::{Outcome, Stop};
use crate::clock::now_ms;
use crate::jobs::follow::{Follower, POLL};
use crate::jobs::transcript_build::is_transcript;

/// Show how far a build has come, what it is doing and when it will finish
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe status                        The latest build, at a glance
  squad-observe status shop --watch           Follow the build in batch `shop`
  squad-observe status --claude --watch       Follow the Claude sessions that build this folder
  squad-observe status --json | jq .progress")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Keep it up to date until the build ends
    #[arg(long)]
    watch: bool,
    /// Show every feature, and all that is kept of the feed and the errors
    #[arg(long, conflicts_with_all = ["watch", "json"])]
    full: bool,
    /// Print the build as JSON; with --watch, a line for each change
    #[arg(long)]
    json: bool,
    #[arg(help = "For a runtime's own sessions [default: the nearest feature_list.json]")]
    #[arg(long, value_name = "FILE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    feature_list: Option<String>,
}

/// A build, with what it has cost.
type Shown = (BuildSnapshot, Metrics);

pub fn run(args: &Args, context: &Context) -> Outcome {
    let list = args.feature_list.as_deref();
    if let Some(transcripts) = context.transcripts.as_ref().filter(|_| args.log.log.is_none()) {
        return of_transcripts(FoundBuild::of_all(transcripts, list, args.watch, context)?, args, context);
    }
    let log = context.find_log(&args.log)?;
    match log.path().filter(|path| is_transcript(path, &context.rules)) {
        Some(path) => of_transcripts(FoundBuild::of_one(path, list, context), args, context),
        None if list.is_some() => Err(Stop::Usage(
            "--feature-list is for a runtime's own sessions; a batch's log has its features".into(),
        )),
        None => of_log(&log, args, context),
    }
}

fn of_log(log: &Log, args: &Args, context: &Context) -> Outcome {
    let no_build = || {
        let name = log.name();
        format!(
            "{name} holds no build: one needs the `build` option or `publish()`; try `squad-observe summary`"
        )
    };
    if !args.watch {
        let (Summary { snapshot, .. }, state) = context.summarize(log)?;
        // A live build's time runs on after its latest record.
        let build =
            if snapshot.state == BatchState::Live { state.build_at(now_ms()) } else { snapshot.build };
        return print(&(build.ok_or_else(no_build)?, snapshot.totals), Origin::Log, args, context);
    }
    let path = log.path().ok_or_else(|| Stop::Usage("--watch follows a file, not standard input".into()))?;
    let mut follower = Follower::open(path, context.rules.clone(), now_ms())?;
    let was_shown = watch(Origin::Log, args.json, context, || {
        follower.poll(now_ms(), &context.go_on())?;
        let Snapshot { build, totals, .. } = follower.reading().snapshot();
        Ok((build.map(|build| (build, totals)), follower.end().is_some()))
    })?;
    context.check_end(&follower)?;
    if was_shown { Ok(()) } else { Err(no_build().into()) }
}

fn of_transcripts(mut found: FoundBuild, args: &Args, context: &Context) -> Outcome {
    let no_work = || Stop::Failed("no session has begun any work yet".into());
    if args.json {
        context.note(UNKNOWN_FROM_FILES)?;
    }
    if !args.watch {
        return print(&found.poll(context)?.ok_or_else(no_work)?, Origin::Transcripts, args, context);
    }
    let was_shown = watch(Origin::Transcripts, args.json, context, || {
        let shown = found.poll(context)?;
        let is_over = found.build.is_over(shown.as_ref().map(|(build, _)| build));
        Ok((shown, is_over))
    })?;
    if was_shown { Ok(()) } else { Err(no_work()) }
}

fn print(shown: &Shown, origin: Origin, args: &Args, context: &Context) -> Outcome {
    if args.json {
        return context.write_json(&shown.0);
    }
    context.write_lines(&views(shown, origin, if args.full { Extent::All } else { Extent::Glance }, context))
}

/// `poll` gives the build, once there is one, and whether it has ended. Returns whether there ever was one.
fn watch(
    origin: Origin,
    json: bool,
    context: &Context,
    mut poll: impl FnMut() -> Outcome<(Option<Shown>, bool)>,
) -> Outcome<bool> {
    let (mut changes, mut latest) = (Changes::default(), None);
    loop {
        let ((shown, is_last), surface) = (poll()?, context.surface());
        if let Some(shown @ (build, _)) = &shown {
            let previous = latest.replace((build.last_emission_id.clone(), build.status));
            if !json {
                // Without a terminal nothing can be redrawn. The full views are then printed at the start and at the
                // end, with a line for each change in between.
                let lines = match (surface.size, changes.lines(build)) {
                    (Some(size), _) => views(shown, origin, Extent::Rows(size.rows), context),
                    _ if is_last || previous.is_none() => views(shown, origin, Extent::Glance, context),
                    (None, changes) => changes,
                };
                context.frame(&Frame::new(lines, surface, is_last))?;
            } else if is_last || previous != latest {
                context.write_json_line(build)?;
            }
        } else if !json && surface.size.is_some() && origin == Origin::Log {
            let waiting = (!is_last).then(|| Line::dim("Waiting for the build's first emission"));
            context.frame(&Frame::new(waiting.into_iter().collect(), surface, is_last))?;
        }
        if is_last {
            return Ok(latest.is_some());
        }
        context.sleep(POLL)?;
    }
}

fn views((build, totals): &Shown, origin: Origin, extent: Extent, context: &Context) -> Vec<Line> {
    build::views(totals, build, origin, context.terminal().columns, extent, &TimeZone::system())
}
