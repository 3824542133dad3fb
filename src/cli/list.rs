//! `squad-observe list`

use std::cmp::Reverse;
use std::fs;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use observe_config::units::parse_duration;
use observe_model::listing::{BatchRow, Listing};
use observe_model::snapshot::BatchState;
use observe_reducer::period::Period;
use observe_render::Line;
use observe_store::folder::BatchFiles;
use observe_store::lock::BatchLock;
use observe_store::reader::Reading;
use observe_store::sequel;
use observe_store::summary_file::SummaryFile;

use super::context::Context;
use super::logs::{Log, log_of};
use super::{Outcome, Stop, transcripts};
use crate::clock::to_ms;

/// List the batches in the log folder, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe list
  squad-observe list --since 7d                  What the last week cost
  squad-observe list --json | jq '.batches[] | select(.state == \"crashed\") | .batchId'")]
pub struct Args {
    /// Only what was spent within this time, such as 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = parse_duration, allow_hyphen_values = true)]
    since: Option<Duration>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

/// A row, and when its batch was last written.
pub struct Dated {
    pub row: BatchRow,
    pub modified: i64,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let cutoff = args.since.and_then(|age| SystemTime::now().checked_sub(age)).map_or(i64::MIN, to_ms);
    let (dir, rows) = match &context.transcripts {
        Some(asked) => (&*asked.dir, transcripts::list::rows(asked, cutoff, context)?),
        None => (context.folder.path(), rows(cutoff, context)?),
    };
    let mut dated: Vec<_> =
        rows.into_iter().map(|Dated { row, modified }| (row.started_at.unwrap_or(modified), row)).collect();
    dated.retain(|(began, row)| {
        row.state == Some(BatchState::Live) || *began >= cutoff || !row.spend().is_nothing()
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
    let when = if args.since.is_some() { " in that time" } else { "" };
    if let Some(asked) = &context.transcripts {
        return format!("No {}.", transcripts::lack(asked, when));
    }
    let hint = context.transcript_hint(None);
    format!("No batches in {}{when}{hint}.", context.folder.path().display())
}

/// A row for each batch that is live or was written since `cutoff`.
fn rows(cutoff: i64, context: &Context) -> Outcome<Vec<Dated>> {
    let mut rows = Vec::new();
    for files in context.folder.batches()? {
        context.outlet.check()?;
        let (is_live, modified) = (BatchLock::is_live(&context.folder, &files.id), to_ms(files.modified));
        // A batch spends nothing after its last write, so an older one need not be read. A batch that has a sequel is
        // left out, since the sequel's log holds its records too.
        if is_live || (modified >= cutoff && sequel::latest(&context.folder, &files.id).is_none()) {
            rows.extend(row(&files, is_live, cutoff, context)?.map(|row| Dated { row, modified }));
        }
    }
    Ok(rows)
}

/// `None` if the files are named like a batch's, but hold neither a log nor a summary.
fn row(files: &BatchFiles, is_live: bool, cutoff: i64, context: &Context) -> Outcome<Option<BatchRow>> {
    let stored = if is_live { None } else { stored_row(files) };
    let log =
        if stored.is_some() { files.log.as_deref().or(files.archive.as_deref()) } else { log_of(files) };
    let figures = match (stored, log) {
        (Some(stored), _) if stored.started_at.is_none_or(|began| began >= cutoff) => stored,
        (Some(stored), None) => stored.share_since(cutoff),
        (None, None) => return Ok(None),
        (_, Some(log)) => match logged_row(&Log::File(log.into()), cutoff, context) {
            Ok(row) => row,
            Err(Stop::Failed(why)) => context.note(&why).map(|()| BatchRow::default())?,
            Err(stop) => return Err(stop),
        },
    };
    Ok(Some(BatchRow {
        batch_id: files.id.to_string(),
        archived: files.log.is_none() && files.archive.is_some(),
        log_path: log.map(|log| log.display().to_string()),
        bytes: files.bytes,
        // Redacted again, since the redaction rules may have changed since the summary file was written.
        agent_names: figures
            .agent_names
            .iter()
            .map(|name| context.rules.redactor.name(name).into())
            .collect(),
        ..figures
    }))
}

fn logged_row(log: &Log, cutoff: i64, context: &Context) -> Outcome<BatchRow> {
    let mut reading = context.open(log)?;
    let row = read_row(&mut reading, cutoff, context.go_on())?;
    context.note_read_problems(&reading.records)?;
    Ok(row)
}

/// Reads a whole log for its row, whose calls and cost are those from `cutoff` on.
pub fn read_row(
    reading: &mut Reading,
    cutoff: i64,
    go_on: impl FnMut(u64, Option<u64>) -> bool,
) -> Result<BatchRow, String> {
    reading.period = (cutoff > i64::MIN).then(|| Period::since(cutoff));
    let row = SummaryFile::parse(reading.summarize(go_on)?.to_json().as_bytes()).unwrap_or_default().row();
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
