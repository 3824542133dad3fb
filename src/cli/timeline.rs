//! `squad-observe timeline`

use observe_model::snapshot::BatchState;
use observe_model::steps::Step;
use observe_reducer::focus::Focus;
use observe_reducer::steps::Steps;
use observe_render::{Style, timeline};
use serde::Serialize;

use super::Outcome;
use super::context::Context;
use super::logs::LogArg;

const RECORDS_PER_CHECK: u64 = 4096;

/// Show where a batch's time went, with a lane for each agent
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe timeline
  squad-observe timeline --text | grep failed
  squad-observe timeline --json | jq '.steps | max_by(.durationMs)'")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Only this agent or team member, with its sub-agents
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Print a line for each step
    #[arg(long, conflicts_with = "json")]
    text: bool,
    /// Print the steps as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Timeline<'a> {
    batch_id: &'a str,
    state: BatchState,
    started_at: Option<i64>,
    elapsed_ms: u64,
    steps: &'a [Step],
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let log = context.find_log(&args.log)?;
    let mut reading = context.open(&log)?;
    let is_live = reading.is_live();
    let (mut steps, mut count) = (Steps::default(), 0_u64);
    while reading.step()? {
        steps.note(&reading.outputs, &reading.state);
        count += 1;
        if count.is_multiple_of(RECORDS_PER_CHECK) {
            context.progress("Reading", reading.records.scanner.progress())?;
        }
    }
    // `end` closes the open steps, so that they show as unfinished. For a live run the snapshot is taken before that,
    // so that its agents don't show as cut off.
    let so_far = is_live.then(|| reading.snapshot());
    reading.end();
    steps.note(&reading.outputs, &reading.state);
    let (mut snapshot, mut steps) = (so_far.unwrap_or_else(|| reading.snapshot()), steps.finish());
    context.note_read_problems(&reading.records)?;

    if let Some(focus) = args.agent.as_deref().map(Focus::on) {
        focus.check(&snapshot)?;
        snapshot = focus.narrow(snapshot, &reading.state);
        steps.retain(|step| snapshot.agent_rows().any(|row| step.is_of(row)));
    }
    if args.json {
        let (batch_id, state) = (&snapshot.batch_id, snapshot.state);
        let (started_at, elapsed_ms) = (snapshot.started_at, snapshot.elapsed_ms);
        context.write_json(&Timeline { batch_id, state, started_at, elapsed_ms, steps: &steps })
    } else if args.text {
        steps.iter().try_for_each(|step| context.write(timeline::step_line(step).paint(Style::Plain) + "\n"))
    } else {
        context.write_lines(&timeline::waterfall(&snapshot, &steps, context.terminal().columns))
    }
}
