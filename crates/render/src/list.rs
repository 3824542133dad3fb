//! The batches of a folder, as a table.

use jiff::tz::TimeZone;
use observe_model::listing::{BatchRow, Listing};
use observe_model::snapshot::BatchState;
use observe_model::text::{count, counted, duration};

use super::columns::{Column, lay_out_whole};
use super::words::local_time;
use super::{Line, Tone, cost, status};

const COLUMNS: [Column; 6] = [
    Column::text("Batch"),
    Column::text("Started"),
    Column::figure("Took"),
    Column::text("State"),
    Column::figure("Cost"),
    Column::text("Agents").shrinks_to(8),
];

pub fn lines(listing: &Listing, zone: &TimeZone, columns: usize) -> Vec<Line> {
    let rows = listing.batches.iter().map(|batch| row(batch, zone)).collect();
    let mut lines = lay_out_whole(&COLUMNS, rows, columns);

    let total = &listing.total;
    let batches = format!("{} batch{}", count(total.batches), if total.batches == 1 { "" } else { "es" });
    let spent = match total.estimated_cost {
        None if total.unknown_costs == 0 => "nothing spent".into(),
        cost => cost::marked(cost, total.cost_source),
    };
    let line = Line::new(Tone::Bold, format!("Total: {spent}")).with(Tone::Normal, format!(" in {batches}"));
    let unknown = format!(", {} unknown in whole or in part", counted(total.unknown_costs, "cost"));
    lines.extend([
        Line::default(),
        line.with(Tone::Warn, if total.unknown_costs > 0 { &unknown } else { "" }),
    ]);
    lines
}

fn row(batch: &BatchRow, zone: &TimeZone) -> Vec<Line> {
    let (word, tone) = match batch.state {
        None => ("unreadable", Tone::Bad),
        Some(BatchState::Finished) if batch.archived => ("archived", Tone::Dim),
        Some(BatchState::Finished) if batch.log_path.is_none() => ("deleted", Tone::Dim),
        Some(state) => status::of_batch(state),
    };
    let spent = if batch.spend().is_nothing() {
        "–".into()
    } else {
        cost::marked(batch.estimated_cost, batch.cost_source)
    };
    vec![
        Line::plain(&batch.batch_id),
        Line::plain(batch.started_at.map(|ts| local_time(ts, zone, "%F %R")).unwrap_or_default()),
        Line::plain(batch.elapsed_ms.map(duration).unwrap_or_default()),
        Line::new(tone, word),
        Line::plain(spent),
        match batch.agent_names.as_slice() {
            names @ ([] | [_]) => Line::plain(names.concat()),
            names => Line::dim(format!("{}: ", names.len())).with(Tone::Normal, names.join(", ")),
        },
    ]
}
