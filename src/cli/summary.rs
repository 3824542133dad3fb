//! `squad-observe summary`

use jiff::tz::TimeZone;
use observe_render::{self as render, Style};

use super::context::Context;
use super::gate::Gate;
use super::logs::LogArg;
use super::{Outcome, Stop};

/// Show how a batch ended, what it cost and where its time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe summary                                     The latest batch
  squad-observe summary nightly --json | jq .totals         One batch's totals
  squad-observe summary --markdown >> \"$GITHUB_STEP_SUMMARY\"
  squad-observe summary --max-cost 5 --fail-on error,crash  Exit 3 if a check fails")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request: names and figures only
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Let the Markdown quote prompts, commands, errors and paths
    #[arg(long, requires = "markdown", conflicts_with = "json")]
    content: bool,
    #[command(flatten)]
    gate: Gate,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let (summary, state) = context.summarize(&context.find_log(&args.log)?)?;
    let (snapshot, terminal) = (&summary.snapshot, context.terminal());
    let output = if args.json {
        summary.to_json()
    } else if args.content {
        render::summary::markdown(snapshot, &TimeZone::system())
    } else if args.markdown {
        render::summary::markdown(&render::summary::without_text(snapshot.clone()), &TimeZone::system())
    } else {
        render::summary::text(snapshot, &TimeZone::system(), terminal.columns, Style::new(terminal.color))
    };
    let failures = args.gate.failures(snapshot, &state);
    if !failures.is_empty() {
        // Sent first, so that a pipe that closes early, as into `head`, can't turn the verdict into a pass.
        context.outlet.send("exit", "3")?;
    }
    context.write(output)?;
    context.stop_with(Stop::Check, failures)
}
