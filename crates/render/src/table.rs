//! The live table: the agents, the batch's totals and the notes, sharing the rows of a terminal.

use observe_model::snapshot::Snapshot;
use serde::Deserialize;

use super::{Line, agents, build, notes, totals};

/// In a wider table it is hard to follow a row from the agent to its cost.
pub(crate) const MAX_COLUMNS: usize = 140;
/// The titles and two rules.
const DECORATION_ROWS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Never wider or taller than `size`.
pub fn lines(snapshot: &Snapshot, size: Size) -> Vec<Line> {
    let mut lines = build::headline(snapshot, size.columns.min(MAX_COLUMNS), size.rows);
    // A build that has only published emissions has no agents, so its card is shown without the table.
    if lines.is_empty() || !snapshot.agents.is_empty() || !snapshot.warnings.is_empty() {
        lines.extend(table(snapshot, Size { rows: size.rows - lines.len(), ..size }));
    }
    lines
}

fn table(snapshot: &Snapshot, size: Size) -> Vec<Line> {
    let width = size.columns.min(MAX_COLUMNS);
    // The most important phrases come first, since a short terminal loses the last lines.
    let mut footer = Line::flow(totals::phrases(snapshot, width), width);
    footer.truncate((size.rows / 2).max(1));
    let is_decorated = size.rows >= footer.len() + DECORATION_ROWS + 3;
    let room = size.rows.saturating_sub(footer.len() + if is_decorated { DECORATION_ROWS } else { 0 });

    // The notes get the rows that the agents don't need, and may always take a third.
    let notes =
        notes::lines(snapshot, width, room.saturating_sub(snapshot.agents.len().max(1)).max(room / 3));
    let mut lines = agents::lines(snapshot, width, room - notes.len());
    if is_decorated {
        lines.insert(1, Line::rule(width));
        lines.push(Line::rule(width));
    } else {
        lines.remove(0);
    }
    lines.into_iter().chain(footer).chain(notes).take(size.rows).map(|line| line.fit(width)).collect()
}
