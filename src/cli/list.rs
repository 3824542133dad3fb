//! `squad-observe list`

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use observe_config::period::{Bound, Period};
use observe_model::listing::{BatchRow, Listing};
use observe_model::snapshot::BatchState;
use observe_reducer::period::PeriodSpend;
use observe_render::Line;
use observe_store::folder::BatchFiles;
use observe_store::lock::BatchLock;
use observe_store::reader::Reading;
use observe_store::scan::Access;
use observe_store::sequel;
use observe_store::summary_file::SummaryFile;

use super::context::Context;
use super::logs::{Log, log_of};
use super::{Outcome, Stop, transcripts};
use crate::clock::{now_ms, to_ms};

/// List the batches in the log folder, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe list
  squad-observe list --since 7d                  What the last week cost
  squad-observe list --json | jq '.batches[] | select(.state == \"crashed\") | .batchId'")]
pub struct Args {
    #[command(flatten)]
    period: PeriodArgs,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct PeriodArgs {
    /// Only what was spent from this age or day on, such as 7d or 2026-11-02
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub since: Option<Bound>,
    /// Only what was spent up to this age, or to the end of this day
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    pub until: Option<Bound>,
}

/// A row, and when its batch was last written.
pub struct Dated {
    pub row: BatchRow,
    pub modified: i64,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let period = Period::new(args.period.since, args.period.until, now_ms(), &TimeZone::system())
        .map_err(Stop::Usage)?;
    let (dir, rows) = match &context.transcripts {
        Some(asked) => (&*asked.dir, transcripts::list::rows(asked, period, context)?),
        None => (context.folder.path(), rows(period, context)?),
    };
    let mut dated: Vec<_> =
        rows.into_iter().map(|Dated { row, modified }| (row.started_at.unwrap_or(modified), row)).collect();
    dated.retain(|(began, row)| {
        let is_live = row.state == Some(BatchState::Live) && *began < period.until;
        is_live || period.contains(*began) || !row.spend().is_nothing()
    });
    dated.sort_by_key(|(began, _)| Reverse(*began));
    let listing = Listing::new(dir.display().to_string(), dated.into_iter().map(|(_, row)| row).collect());

    if args.json {
        context.write_json(&listing)
    } else if listing.batches.is_empty() {
        context.write_lines(&[Line::plain(no_batches_message(args, context))])
    } else {
        context.write_lines(&observe_render::list::lines(
            &listing,
            &TimeZone::system(),
            context.terminal().columns,
        ))
    }
}

fn no_batches_message(args: &Args, context: &Context) -> String {
    let when = if args.period.since.or(args.period.until).is_some() { " in that time" } else { "" };
    if let Some(asked) = &context.transcripts {
        return format!("No {}.", transcripts::lack(asked, when));
    }
    let hint = context.transcript_hint(None);
    format!("No batches in {}{when}{hint}.", context.folder.path().display())
}

/// A row for each batch that is live or was written since `period` began.
fn rows(period: Period, context: &Context) -> Outcome<Vec<Dated>> {
    let mut rows = Vec::new();
    for files in context.folder.batches()? {
        context.outlet.check()?;
        let (is_live, modified) = (BatchLock::is_live(&context.folder, &files.id), to_ms(files.modified));
        // A batch spends nothing after its last write, so an older one need not be read. A batch that has a sequel is
        // left out, since the sequel's log holds its records too.
        if is_live || (modified >= period.since && sequel::latest(&context.folder, &files.id).is_none()) {
            rows.extend(row(&files, is_live, period, context)?.map(|row| Dated { row, modified }));
        }
    }
    Ok(rows)
}

/// `None` if the files are named like a batch's, but hold neither a log nor a summary.
fn row(files: &BatchFiles, is_live: bool, period: Period, context: &Context) -> Outcome<Option<BatchRow>> {
    let stored = if is_live { None } else { stored_row(files) };
    let log =
        if stored.is_some() { files.log.as_deref().or(files.archive.as_deref()) } else { log_of(files) };
    // A reopened batch spans more than its elapsed time, so where the log is left, its last write is the end.
    let is_within = |stored: &BatchRow| {
        let end = |began: i64| {
            log.map_or(began.saturating_add_unsigned(stored.elapsed_ms.unwrap_or(0)), |_| {
                to_ms(files.modified)
            })
        };
        stored.started_at.is_none_or(|began| period.contains(began) && end(began) < period.until)
    };
    let figures = match (stored, log) {
        (Some(stored), _) if is_within(&stored) => {
            BatchRow { first_prompt: log.and_then(|log| first_prompt(log, context)), ..stored }
        }
        (Some(stored), None) => stored.share_in(period),
        (None, None) => return Ok(None),
        (_, Some(log)) => match logged_row(&Log::File(log.into()), period, context) {
            Ok(row) => row,
            Err(Stop::Failed(why)) => context.note(&why).map(|()| BatchRow::default())?,
            Err(stop) => return Err(stop),
        },
    };
    let masked = |name: &String| context.rules.redactor.name(name).into_owned();
    Ok(Some(BatchRow {
        batch_id: files.id.to_string(),
        archived: files.log.is_none() && files.archive.is_some(),
        log_path: log.map(|log| log.display().to_string()),
        bytes: files.bytes,
        // Redacted again, since the redaction rules may have changed since the summary file was written.
        agent_names: figures.agent_names.iter().map(masked).collect(),
        failed_agents: figures.failed_agents.iter().map(masked).collect(),
        repository: figures.repository.as_ref().map(masked),
        branch: figures.branch.as_ref().map(masked),
        ..figures
    }))
}

/// From the start of a log, since a summary file doesn't have it.
fn first_prompt(log: &Path, context: &Context) -> Option<String> {
    const MAX_LINES: u64 = 500;
    let mut reading = Reading::open(log, Access::Stream, &context.rules).ok()?;
    while reading.state.first_prompt().is_none() && reading.line < MAX_LINES && reading.step().ok()? {}
    reading.state.first_prompt().map(Into::into)
}

fn logged_row(log: &Log, period: Period, context: &Context) -> Outcome<BatchRow> {
    let mut reading = context.open(log)?;
    let row = read_row(&mut reading, period, context.go_on())?;
    context.note_read_problems(&reading.records)?;
    Ok(row)
}

/// Reads a whole log for its row, whose calls and cost are those within `period`.
pub fn read_row(
    reading: &mut Reading,
    period: Period,
    go_on: impl FnMut(u64, Option<u64>) -> bool,
) -> Result<BatchRow, String> {
    reading.period = (period != Period::ALL).then(|| PeriodSpend::new(period));
    let row = SummaryFile::parse(reading.summarize(go_on)?.to_json().as_bytes()).unwrap_or_default().row();
    let row = BatchRow { first_prompt: reading.state.first_prompt().map(Into::into), ..row };
    Ok(match &reading.period {
        Some(period) => row.with_spend(period.spend(&reading.state)),
        None => row,
    })
}

/// The row from the batch's summary file, unless the log was written after that file. A log that rotation has emptied
/// doesn't count as written.
fn stored_row(files: &BatchFiles) -> Option<BatchRow> {
    let path = files.summary.as_ref()?;
    let file = fs::metadata(path).ok()?;
    let is_log_empty = files.bytes == file.len();
    let is_current = is_log_empty || file.modified().ok()? >= files.modified;
    let row = is_current.then(|| SummaryFile::read(path, SummaryFile::MAX_BYTES))??.row();
    row.state.is_some_and(|state| state != BatchState::Live).then_some(row)
}
