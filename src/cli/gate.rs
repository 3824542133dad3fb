//! The checks of `squad-observe summary`, which make it a gate for CI.

use std::sync::Arc;

use observe_config::units::parse_usd;
use observe_model::snapshot::{AgentRow, BatchState, Health, Snapshot, Status};
use observe_model::spend::Spend;
use observe_model::text::{counted, usd};
use observe_model::validation::ValidationStatus;
use observe_reducer::State;
use observe_render::cost;

#[derive(clap::Args)]
pub struct Gate {
    /// Exit 3 unless the cost is known to be at most this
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

impl Gate {
    /// A message for each check that fails. `snapshot` must have been made from `state`.
    pub fn failures(&self, snapshot: &Snapshot, state: &State) -> Vec<String> {
        let asked = |fault| self.fail_on.contains(&fault);
        let checks = [
            ("--max-cost", self.max_cost.and_then(|limit| overspent(snapshot, state, limit))),
            ("--fail-on error", error(&snapshot.agents).filter(|_| asked(Fault::Error))),
            ("--fail-on crash", crash(snapshot, state).filter(|_| asked(Fault::Crash))),
            ("--fail-on mismatch", mismatch(snapshot).filter(|_| asked(Fault::Mismatch))),
        ];
        checks.into_iter().filter_map(|(flag, why)| Some(format!("{flag}: {}", why?))).collect()
    }
}

fn overspent(snapshot: &Snapshot, state: &State, limit: f64) -> Option<String> {
    let spend = Spend::of(&snapshot.totals);
    let (marked, shown) = (cost::marked(spend.usd(), spend.source), usd(limit));
    let doubt = match spend.usd() {
        // Where rounding would hide the excess, the figures are given in full.
        Some(cost) if cost > limit && usd(cost) == shown => {
            return Some(format!("${cost} is above ${limit}"));
        }
        Some(cost) if cost > limit => return Some(format!("{marked} is above {shown}")),
        _ => why_incomplete(snapshot, state).or_else(|| match spend.usd() {
            _ if spend.is_known() => None,
            Some(_) => Some(format!("the cost is partial ({marked})")),
            None => Some("the cost is unknown".into()),
        })?,
    };
    Some(format!("{doubt}, so it may be above {shown}"))
}

/// Why the log may lack some calls or tokens, in which case the true cost may be higher than it shows.
fn why_incomplete(snapshot: &Snapshot, state: &State) -> Option<String> {
    let Health { skipped_lines, dropped_events, invalid_usage, .. } = snapshot.health;
    if snapshot.started_at.is_none() {
        return Some("the cost is unknown without any record".into());
    }
    let losses = [
        (skipped_lines + state.unreadable_records(), "damaged line"),
        (dropped_events, "dropped event"),
        (invalid_usage, "bad token count"),
    ];
    let why = match losses.into_iter().find(|(count, _)| *count > 0) {
        Some((count, noun)) => counted(count, noun),
        None if state.has_lost_lines() => "the log has lost lines".into(),
        None if state.lacks_end() => "the run never closed its log".into(),
        None => return None,
    };
    Some(format!("the cost is in doubt ({why})"))
}

fn error(agents: &[Arc<AgentRow>]) -> Option<String> {
    let is_unresolved = |(at, row): &(usize, &Arc<AgentRow>)| {
        row.status == Status::Failed && !was_retried_with_success(row, &agents[at + 1..])
    };
    let (_, row) = agents.iter().enumerate().find(is_unresolved)?;
    Some(format!("{} failed: {}", row.agent_name, row.activity.as_deref().unwrap_or("an error")))
}

/// Whether a later sub-agent of the same name completed in the same session. The summary's `failure` has the same rule.
fn was_retried_with_success(failed: &AgentRow, later: &[Arc<AgentRow>]) -> bool {
    let is_retry =
        |row: &&Arc<AgentRow>| (&row.session_id, &row.agent_name) == (&failed.session_id, &failed.agent_name);
    failed.depth > 0 && later.iter().filter(is_retry).any(|row| row.status == Status::Completed)
}

fn crash(snapshot: &Snapshot, state: &State) -> Option<String> {
    if snapshot.state == BatchState::Crashed {
        return Some("the run ended without closing its batch".into());
    }
    Some(format!("{} was at work when its runtime or its coordinator died", state.crashed_agent()?))
}

fn mismatch(snapshot: &Snapshot) -> Option<String> {
    let row = snapshot.sessions.iter().find(|row| row.validation.status == ValidationStatus::Mismatch)?;
    Some(format!("the usage of {} differs from the runtime's count", row.agent_name))
}
