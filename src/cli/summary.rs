//! `squad-observe summary`

use std::cell::RefCell;

use jiff::tz::TimeZone;
use observe_config::period::Period;
use observe_model::snapshot::Snapshot;
use observe_reducer::report::{Accounts, compare};
use observe_reducer::story::FailedCalls;
use observe_render::summary::Evidence;
use observe_render::{self as render, Style};
use observe_store::reader::Applied;

use super::context::Context;
use super::gate::Gate;
use super::logs::LogArg;
use super::report::form;
use super::{Outcome, Stop, show};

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
        let mut audited = audit(&args.log, &args.gate, context)?;
        let failures = std::mem::take(&mut audited.failures);
        (output(args, audited, context)?, failures)
    };
    if !failures.is_empty() {
        // Sent first, so that a pipe that closes early, as into `head`, can't turn the verdict into a pass.
        context.outlet.send("exit", "3")?;
    }
    context.write(text)?;
    context.stop_with(Stop::Check, failures)
}

struct Audited {
    accounts: Accounts,
    snapshot: Snapshot,
    /// It lacks the report.
    evidence: Evidence,
    /// The checks that the log fails.
    failures: Vec<String>,
}

fn audit(given: &LogArg, gate: &Gate, context: &Context) -> Outcome<Audited> {
    let log = context.find_log(given)?;
    let (mut reading, failed_calls) = (context.open(&log)?, RefCell::new(FailedCalls::default()));
    let note = |line: Applied| {
        failed_calls.borrow_mut().note(line.records, line.state, &line.passages(&context.rules));
    };
    let (books, (failures, failed_call, summary)) =
        reading.audit(&context.rules, context.go_on(), note, |reading| {
            let (summary, state) = (reading.summary(), &reading.state);
            let failure = summary.snapshot.failure.as_ref();
            let failed_call = failure.and_then(|failure| failed_calls.take().before(failure, state));
            (gate.failures(&summary.snapshot, state), failed_call, summary)
        })?;
    context.note_doubts(&log, &reading, &summary)?;
    let show_command = summary.snapshot.failure.as_ref().and_then(|failure| {
        show::command(failure.subagent_name.as_ref().unwrap_or(&failure.agent_name), &log, given, context)
    });
    let evidence = Evidence { failed_call, show_command, ..Evidence::default() };
    Ok(Audited { accounts: Accounts::of_one(books), snapshot: summary.snapshot, evidence, failures })
}

fn output(
    args: &Args,
    Audited { accounts, snapshot, evidence, .. }: Audited,
    context: &Context,
) -> Outcome<String> {
    let (zone, terminal) = (&TimeZone::system(), context.terminal());
    if let Some(other) = &args.compare {
        let other = audit(&LogArg { log: Some(other.clone()) }, &args.gate, context)?;
        let comparison = compare([
            (other.snapshot.batch_id, &other.accounts, Period::ALL),
            (snapshot.batch_id, &accounts, Period::ALL),
        ]);
        return Ok(if args.json {
            serde_json::to_string_pretty(&comparison).expect("plain data") + "\n"
        } else {
            render::report::comparison(&comparison, form(args.markdown.then_some(false), context))
        });
    }
    let report = accounts.report(Period::ALL, &[], zone, &mut |_, _| None);
    Ok(if args.content {
        render::summary::markdown(&snapshot, &Evidence { report, ..evidence }, true, zone)
    } else if args.markdown {
        let evidence = &Evidence { report, ..Evidence::default() };
        render::summary::markdown(&render::summary::without_text(snapshot), evidence, false, zone)
    } else {
        let evidence = &Evidence { report, ..evidence };
        render::summary::text(&snapshot, evidence, zone, terminal.columns, Style::new(terminal.color))
    })
}
