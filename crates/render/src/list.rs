//! The batches of a folder, as a table.

use jiff::tz::TimeZone;
use observe_model::listing::{BatchRow, Listing};
use observe_model::snapshot::BatchState;
use observe_model::text::{count, counted, duration, short_id};

use super::columns::{Column, lay_out_whole, without_empty};
use super::words::local_time;
use super::{Line, Tone, cost, status};

/// A wider terminal also has room for the year, the time taken and the agents.
const NARROW: usize = 110;

pub fn lines(listing: &Listing, zone: &TimeZone, columns: usize) -> Vec<Line> {
    let titles = [
        Column::text("Batch"),
        Column::text("Started"),
        Column::figure("Took"),
        Column::text("State"),
        Column::figure("Cost"),
        Column::text("Repo").shrinks_to(6),
        Column::text("Branch").shrinks_to(6),
        Column::text("Agents").shrinks_to(6),
        Column::text("Prompt").shrinks_to(6),
    ];
    let first_repository = listing.batches.iter().find_map(|batch| batch.repository.as_ref());
    let has_others = listing
        .batches
        .iter()
        .filter_map(|batch| batch.repository.as_ref())
        .any(|other| Some(other) != first_repository);
    let has_prompts = listing.batches.iter().any(|batch| batch.first_prompt.is_some());
    let is_wide = columns >= NARROW;
    let layout =
        Layout { is_wide, shows_repository: is_wide || has_others, shows_agents: is_wide || !has_prompts };
    let (titles, rows) =
        without_empty(&titles, listing.batches.iter().map(|batch| row(batch, layout, zone)).collect());
    let mut lines = lay_out_whole(&titles, rows, columns);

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

#[derive(Clone, Copy)]
struct Layout {
    is_wide: bool,
    shows_repository: bool,
    shows_agents: bool,
}

fn row(batch: &BatchRow, layout: Layout, zone: &TimeZone) -> Vec<Line> {
    let failed = format!("{} failed", batch.failed_agents.len());
    let (word, tone) = match batch.state {
        None => ("unreadable", Tone::Bad),
        Some(BatchState::Finished) if !batch.failed_agents.is_empty() => (&*failed, Tone::Bad),
        Some(BatchState::Finished) if batch.archived => ("archived", Tone::Dim),
        Some(BatchState::Finished) if batch.log_path.is_none() => ("deleted", Tone::Dim),
        Some(state) => status::of_batch(state),
    };
    let spent = if batch.spend().is_nothing() {
        "–".into()
    } else {
        cost::marked(batch.estimated_cost, batch.cost_source)
    };
    let text = |text: Option<&str>| Line::plain(text.unwrap_or_default());
    let started =
        batch.started_at.map(|ts| local_time(ts, zone, if layout.is_wide { "%F %R" } else { "%m-%d %R" }));
    let repository = batch.repository.as_deref().filter(|_| layout.shows_repository);
    vec![
        Line::plain(short_id(&batch.batch_id)),
        text(started.as_deref()),
        text(batch.elapsed_ms.filter(|_| layout.is_wide).map(duration).as_deref()),
        Line::new(tone, word),
        Line::plain(spent),
        text(repository.and_then(|name| if layout.is_wide { Some(name) } else { name.rsplit('/').next() })),
        text(batch.branch.as_deref()),
        match batch.agent_names.as_slice() {
            _ if !layout.shows_agents => Line::default(),
            names @ ([] | [_]) => Line::plain(names.concat()),
            names => Line::dim(format!("{}: ", names.len())).with(Tone::Normal, names.join(", ")),
        },
        text(batch.first_prompt.as_deref()),
    ]
}
