//! `squad-observe replay`

mod steered;

use std::time::Duration;

use observe_config::units::parse_duration;
use observe_model::snapshot::Snapshot;
use observe_render::{Line, View};
use observe_sources::reread::Lines;
use observe_store::scan::Access;

use super::Outcome;
use super::context::Context;
use super::logs::LogArg;
use super::screen::FullScreen;
use crate::jobs::replay::{Pace, Played, SnapshotTiming, parse_speed, replay};
use crate::jobs::work::Cancelled;

/// Show a batch's live table again, at its original pace
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe replay --speed 10
  squad-observe replay --agent Ripley --max-gap 2s      One agent, without the long waits
  squad-observe replay --json --speed max | jq -r .type")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// How many times as fast, or max
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = parse_speed, allow_hyphen_values = true)]
    speed: f64,
    /// Shorten the log's longer pauses to this, such as 2s
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    max_gap: Option<Duration>,
    /// Only this agent or team member, with its sub-agents
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Print the log's records, redacted, one a line, rather than the table
    #[arg(long)]
    json: bool,
    /// In a terminal, show only the table: take no keys, and exit at the end
    #[arg(long, conflicts_with = "json")]
    plain: bool,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let log = context.find_log(&args.log)?;
    // Not mapped: in the time that a replay takes, a file can shrink.
    let mut reading = context.open_in_full(&log, Access::Stream)?;
    let pace = Pace { speed: args.speed, max_gap: args.max_gap, agent: args.agent.clone() };
    if !args.json
        && !args.plain
        && let Some((path, screen)) = log.path().zip(FullScreen::new(context))
    {
        steered::run(&mut reading, path, &pace, screen, context)?;
        return context.note_read_problems(&reading.records);
    }
    let snapshots = match (args.json, context.terminal().is_interactive) {
        (true, _) => SnapshotTiming::Never,
        (false, true) => SnapshotTiming::ByClock,
        (false, false) => SnapshotTiming::ByLog,
    };
    let mut view = View::default();
    let mut show = |snapshot: &Snapshot, is_last| {
        let name = if snapshot.batch_id.is_empty() { &log.name() } else { &snapshot.batch_id };
        let caption = Line::dim(format!("Replay of {name} at {}", speed_in_words(args.speed)));
        context.frame(&view.frame(snapshot, Some(caption), context.surface(), is_last))
    };
    let lines = args.json.then(|| Lines::new(&context.rules.redactor));
    let last = replay(&mut reading, lines, &pace, snapshots, context.outlet, &mut |played: Played| {
        let written = match played {
            Played::Record(text) => context.write(format!("{text}\n")),
            Played::Snapshot(snapshot) => show(snapshot, false),
        };
        written.map_err(|_| Cancelled)
    })?;
    if !args.json {
        show(&last, true)?;
    }
    context.note_read_problems(&reading.records)
}

fn speed_in_words(speed: f64) -> String {
    if speed.is_finite() { format!("{speed}x") } else { "full speed".into() }
}
