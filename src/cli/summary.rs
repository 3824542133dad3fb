//! `squad-observe summary`

use jiff::tz::TimeZone;

use super::context::Context;
use super::logs::LogArg;
use super::{Outcome, Stop};
use crate::event::text::usd;
use crate::render::{self, Style, cost};
use crate::state::snapshot::{AgentRow, BatchState, Snapshot, Status};
use crate::state::sums::Spend;
use crate::state::validation::ValidationStatus;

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
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Exit 3 if the cost is above this, or is unknown or partial
    #[arg(long, value_name = "USD", value_parser = parse_usd, allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// Exit 3 on any of these, separated by commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<Fault>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Fault {
    Error,
    Crash,
    Mismatch,
}

pub fn parse_usd(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount
        .filter(|usd: &f64| usd.is_finite() && *usd >= 0.0)
        .ok_or("expected US dollars from 0 up, such as 2.50")
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let summary = context.summarize(&context.find_log(&args.log)?)?;
    let (snapshot, terminal) = (&summary.snapshot, context.terminal());
    let output = if args.json {
        summary.to_json()
    } else if args.markdown {
        render::summary::markdown(snapshot, &TimeZone::system())
    } else {
        render::summary::text(snapshot, &TimeZone::system(), terminal.columns, Style::new(terminal.color))
    };
    let faults = [Fault::Error, Fault::Crash, Fault::Mismatch]
        .into_iter()
        .filter(|fault| args.fail_on.contains(fault));
    let overspent = args.max_cost.and_then(|limit| overspent(snapshot, limit));
    let reasons: Vec<_> =
        overspent.into_iter().chain(faults.filter_map(|fault| fault.find(snapshot))).collect();
    let Some((last, others)) = reasons.split_last() else { return context.write(output) };
    // Sent first, so that a pipe that closes early, as into `head`, can't turn the verdict into a pass.
    context.outlet.send("exit", "3")?;
    context.write(output)?;
    others.iter().try_for_each(|reason| context.note(reason))?;
    Err(Stop::Check(last.clone()))
}

fn overspent(snapshot: &Snapshot, limit: f64) -> Option<String> {
    let spend = Spend::of(&snapshot.totals);
    let (marked, shown) = (cost::marked(spend.cost, spend.source), usd(limit));
    match spend.cost {
        // Where rounding would hide the excess, the figures are given in full.
        Some(cost) if cost > limit && usd(cost) == shown => {
            Some(format!("--max-cost: ${cost} is above ${limit}"))
        }
        Some(cost) if cost > limit => Some(format!("--max-cost: {marked} is above {shown}")),
        _ if spend.is_known() => None,
        Some(_) => Some(format!("--max-cost: the cost is partial ({marked}), so it may be above {shown}")),
        None => Some(format!("--max-cost: the cost is unknown, so it may be above {shown}")),
    }
}

impl Fault {
    /// The first case of it.
    fn find(self, snapshot: &Snapshot) -> Option<String> {
        let agents = &snapshot.agents;
        match self {
            Self::Error => {
                let (_, row) = (agents.iter().enumerate()).find(|(at, row)| {
                    row.status == Status::Failed && !is_made_good(row, &agents[at + 1..])
                })?;
                let error = row.activity.as_deref().unwrap_or("an error");
                Some(format!("--fail-on error: {} failed: {error}", row.agent_name))
            }
            Self::Crash if snapshot.state == BatchState::Crashed => {
                Some("--fail-on crash: the run ended without closing its batch".into())
            }
            Self::Crash => {
                let row = agents.iter().find(|row| row.status == Status::Interrupted)?;
                Some(format!("--fail-on crash: the run ended while {} was at work", row.agent_name))
            }
            Self::Mismatch => {
                let row = snapshot
                    .sessions
                    .iter()
                    .find(|row| row.validation.status == ValidationStatus::Mismatch)?;
                Some(format!(
                    "--fail-on mismatch: the usage of {} differs from the runtime's count",
                    row.agent_name
                ))
            }
        }
    }
}

/// As for the summary's `failure`: a later sub-agent of the same name, in the same session, completed.
fn is_made_good(failed: &AgentRow, later: &[AgentRow]) -> bool {
    let is_retry =
        |row: &&AgentRow| (&row.session_id, &row.agent_name) == (&failed.session_id, &failed.agent_name);
    failed.depth > 0 && later.iter().filter(is_retry).any(|row| row.status == Status::Completed)
}
