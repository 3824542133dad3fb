//! `squad-observe cleanup`

use std::time::Duration;

use observe_config::options::{Age, Size};
use observe_config::units::{parse_duration, parse_size};
use observe_model::text::bytes;
use observe_render::{Line, Tone};
use observe_sources::Names;
use observe_store::retention::{Action, ActionKind, CleanupReport, DeleteReason, Progress, SkipReason};

use super::context::Context;
use super::{Outcome, Stop, transcripts};
use crate::jobs::cleanup::{Cleanup, Request};

/// Archive old logs, and delete them if asked
#[derive(clap::Args)]
#[command(args = transcripts::flags().map(|flag| flag.hide(true)))]
#[command(after_help = "\
Examples:
  squad-observe cleanup                                 Archive logs older than a day
  squad-observe cleanup --delete-after 30d --dry-run    Show the plan, and change nothing
  squad-observe cleanup --max-size 500MB --json")]
pub struct Args {
    /// Archive a log last modified this long ago [default: 24h]
    #[arg(long, value_name = "AGE", value_parser = parse_duration, allow_hyphen_values = true)]
    compress_after: Option<Duration>,
    /// Delete a log last modified this long ago, such as 30d [default: never]
    #[arg(long, value_name = "AGE", value_parser = parse_duration, allow_hyphen_values = true)]
    delete_after: Option<Duration>,
    /// Delete the oldest logs until the rest fit in this, such as 500MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    max_size: Option<u64>,
    /// Delete a log's summary with it
    #[arg(long)]
    summaries: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    if let Some(Names { flag, runtime, .. }) = context.transcripts.as_ref().map(|asked| asked.source.names())
    {
        return Err(Stop::Usage(format!("cleanup takes no --{flag}: {runtime}'s folder is only ever read")));
    }
    let request = Request {
        compress_after: args.compress_after.map(Age),
        delete_after: args.delete_after.map(Age),
        max_size: args.max_size.map(Size),
        summaries: Some(args.summaries),
        ..Request::default()
    };
    let cleanup = Cleanup {
        folder: &context.folder,
        rules: &context.rules,
        retention: request.retention(&context.settings),
        dry_run: args.dry_run,
    };
    // `show` fails only after a cancel, which the cleanup also learns of from its flag.
    let report = cleanup.run(context.outlet.cancel_flag(), &|progress| _ = show(progress, args, context));
    context.outlet.check()?;
    if args.json {
        context.write_json(&report)?;
    } else {
        context.write_lines(&closing_lines(&report))?;
    }
    context.stop_with(Stop::Failed, report.errors.into_iter().map(|error| error.message).collect())
}

fn show(progress: Progress, args: &Args, context: &Context) -> Outcome {
    let (doing, log, done, total) = match progress {
        Progress::Waiting => return context.note("waiting for another cleanup of this folder"),
        Progress::Done(_) if args.json => return Ok(()),
        Progress::Done(action) => return context.write_lines(&[action_line(action, args.dry_run)]),
        Progress::Summarizing { log, done, total } => ("Summarizing", log, done, total),
        Progress::Compressing { log, done, total } => ("Compressing", log, done, total),
        Progress::Verifying { log, done, total } => ("Verifying", log, done, total),
    };
    context
        .progress(&format!("{doing} {}", log.file_name().unwrap_or_default().display()), (done, Some(total)))
}

fn action_line(action: &Action, dry_run: bool) -> Line {
    let (before, after) = (bytes(action.bytes_before), bytes(action.bytes_after));
    let (planned, done, detail) = match (action.action, action.reason) {
        (ActionKind::Summarize, _) => ("write", "Wrote", "the batch had no current summary".into()),
        (ActionKind::Archive, _) => ("archive", "Archived", format!("{before} to {after}")),
        (ActionKind::Clear, _) => ("remove", "Removed", format!("{before}, left by a killed process")),
        (_, Some(DeleteReason::MaxSize)) => ("delete", "Deleted", format!("{before}, for --max-size")),
        (ActionKind::Delete, _) => ("delete", "Deleted", format!("{before}, for --delete-after")),
    };
    let verb = if dry_run { format!("Would {planned}") } else { done.into() };
    Line::plain(format!("{verb} {} ", action.file)).with(Tone::Dim, format!("({detail})"))
}

fn closing_lines(report: &CleanupReport) -> Vec<Line> {
    let skipped = report.skipped.iter().map(|skipped| {
        let why = match skipped.reason {
            SkipReason::Live => "an observer is writing it",
            SkipReason::Changed => "it changed during the cleanup",
            SkipReason::Foreign => "not ours",
        };
        Line::dim(format!("Left {} ({why})", skipped.file))
    });
    let (freed, dir) = (bytes(report.freed_bytes), &report.dir);
    let total = match (report.actions.is_empty(), report.dry_run) {
        (true, _) if report.errors.is_empty() => format!("Nothing to clean up in {dir}."),
        (true, _) => "Nothing was changed.".into(),
        (_, true) => format!("Would free {freed} in {dir}. Nothing was changed."),
        (_, false) => format!("Freed {freed} in {dir}."),
    };
    let over = (report.over_limit_bytes > 0).then(|| {
        Line::new(Tone::Warn, format!("What stays is {} above --max-size.", bytes(report.over_limit_bytes)))
    });
    skipped.chain([Line::new(Tone::Bold, total)]).chain(over).collect()
}
