//! `squad-observe statusline`
//!
//! It runs twice a second, so the JS side calls [`text`] directly, without the command's thread and terminal.

use observe_config::{Host, Settings};
use observe_model::metrics::{CostSource, Metrics};
use observe_model::snapshot::Snapshot;
use observe_render::{Line, Style, status_line};
use observe_sources::Rules;
use observe_sources::copilot::cli::{self, StatusInput};

use super::context::note_line;
use super::{Outcome, Stop};
use crate::clock::now_ms;
use crate::jobs::bookmark;

/// The CLI doesn't say how wide its window is.
const DEFAULT_COLUMNS: usize = 100;

/// Print a Copilot CLI session's cost and members, as the CLI's status line
#[derive(clap::Args)]
#[command(after_help = "\
The CLI runs this itself, once `squad-observe install` has set it up. It always exits 0.

Examples:
  squad-observe statusline                 With the CLI's JSON on standard input")]
pub struct Args {}

/// Only a flag before the command's name leads here.
pub fn run() -> Outcome {
    Err(Stop::Usage("statusline takes no options".into()))
}

/// What to show for the CLI's `input`. A failure is shown too, since the CLI would hide an error.
pub fn text(input: &str, host: Host) -> String {
    let style = Style::new(host.var("NO_COLOR").is_none());
    lines(input, host).map_or_else(|why| note_line(&why), |lines| Line::paint_all(&lines, style))
}

fn lines(input: &str, host: Host) -> Result<Vec<Line>, String> {
    let input =
        StatusInput::parse(input).ok_or("statusline needs the Copilot CLI's JSON on standard input")?;
    let columns = host.var("COLUMNS").and_then(|text| text.parse().ok()).filter(|&columns| columns > 0);
    let home = cli::home(&host)?;
    let mut settings = Settings::for_runtime(&home, Host { cwd: input.cwd.unwrap_or(host.cwd), ..host })?;
    let rules = Rules::new(&mut settings)?;

    let mut snapshot = Snapshot::default();
    if input.transcript.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        let whole_view = |snapshot: &Snapshot| status_line::lines(snapshot, &[], usize::MAX);
        let mut reading = bookmark::read(&input.transcript, &settings, rules, whole_view)?;
        reading.state.advance(now_ms(), &mut Vec::new());
        if reading.records.skipped_lines() > 0 {
            reading.state.lose_lines(None);
        }
        snapshot = reading.snapshot();
    }
    // Older versions log their cost only when a prompt ends.
    // A fork's total begins as its parent's, so it is no guide before the fork's first call.
    let Metrics { estimated_cost, cost_source, api_calls, .. } = &mut snapshot.totals;
    if matches!(cost_source, CostSource::Partial | CostSource::Unavailable)
        && *api_calls > 0
        && input.billed.usd() > estimated_cost.unwrap_or(0.0)
    {
        (*estimated_cost, *cost_source) = (Some(input.billed.usd()), CostSource::Billed);
    }
    let note = (!settings.problems.is_empty())
        .then_some("a setting is ignored: `squad-observe list --copilot` says why");
    Ok(status_line::lines(&snapshot, note.as_slice(), columns.unwrap_or(DEFAULT_COLUMNS)))
}
