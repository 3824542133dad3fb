//! `squad-observe summary`

use jiff::tz::TimeZone;
use observe_config::period::Period;
use observe_model::snapshot::Summary;
use observe_reducer::report::{Accounts, compare};
use observe_render::{self as render, Style};

use super::context::Context;
use super::gate::Gate;
use super::logs::LogArg;
use super::report::form;
use super::{Outcome, Stop};

/// Show how a batch ended, what it cost and where its time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe summary                                     The latest batch
  squad-observe summary nightly --json | jq .totals         One batch's totals
  squad-observe summary new --compare old                   What changed, by member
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
    /// Set it beside this earlier log, by member, in place of the summary
    #[arg(long, value_name = "OTHER", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    compare: Option<String>,
    #[command(flatten)]
    gate: Gate,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let (text, failures) = if args.json && args.compare.is_none() {
        let (summary, state) = context.summarize(&context.find_log(&args.log)?)?;
        (summary.to_json(), args.gate.failures(&summary.snapshot, &state))
    } else {
        let (accounts, summary, failures) = audit(&args.log, &args.gate, context)?;
        (output(args, &accounts, &summary, context)?, failures)
    };
    if !failures.is_empty() {
        // Sent first, so that a pipe that closes early, as into `head`, can't turn the verdict into a pass.
        context.outlet.send("exit", "3")?;
    }
    context.write(text)?;
    context.stop_with(Stop::Check, failures)
}

/// A log's calls, its summary, and the checks that it fails.
fn audit(log: &LogArg, gate: &Gate, context: &Context) -> Outcome<(Accounts, Summary, Vec<String>)> {
    let log = context.find_log(log)?;
    let mut reading = context.open(&log)?;
    let (books, (failures, summary)) = reading.audit(&context.rules, context.go_on(), |reading| {
        let summary = reading.summary();
        (gate.failures(&summary.snapshot, &reading.state), summary)
    })?;
    context.note_doubts(&log, &reading, &summary)?;
    Ok((Accounts::of_one(books), summary, failures))
}

fn output(
    args: &Args,
    accounts: &Accounts,
    Summary { snapshot, .. }: &Summary,
    context: &Context,
) -> Outcome<String> {
    let (zone, terminal) = (&TimeZone::system(), context.terminal());
    if let Some(other) = &args.compare {
        let (before, other, _) = audit(&LogArg { log: Some(other.clone()) }, &args.gate, context)?;
        let comparison = compare([
            (other.snapshot.batch_id, &before, Period::ALL),
            (snapshot.batch_id.clone(), accounts, Period::ALL),
        ]);
        return Ok(if args.json {
            serde_json::to_string_pretty(&comparison).expect("plain data") + "\n"
        } else {
            render::report::comparison(&comparison, form(args.markdown.then_some(false), context))
        });
    }
    let report = &accounts.report(Period::ALL, &[], zone);
    Ok(if args.content {
        render::summary::markdown(snapshot, report, true, zone)
    } else if args.markdown {
        render::summary::markdown(&render::summary::without_text(snapshot.clone()), report, false, zone)
    } else {
        render::summary::text(snapshot, report, zone, terminal.columns, Style::new(terminal.color))
    })
}
