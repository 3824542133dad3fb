//! A build's four views: the status card, the error panel, the activity feed and the feature checklist.

mod card;
mod changes;
mod checklist;
mod errors;
#[cfg(test)]
mod tests;

use jiff::tz::TimeZone;
use observe_model::build::{BuildSnapshot, FeedRow, FeedTone};
use observe_model::metrics::Metrics;
use observe_model::snapshot::Snapshot;

use self::card::{card, phrases};
pub use self::changes::Changes;
use super::words::local_time;
use super::{Line, Tone};

const MAX_COLUMNS: usize = 100;

/// How much of the feed and of the checklist to show.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// The most relevant rows, in about one screen.
    Glance,
    /// As much as fits in this many rows.
    Rows(usize),
    All,
}

/// What the build was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An observer's log, which has each emission as it happened.
    Log,
    /// A runtime's transcripts, and the feature list as it is now.
    Transcripts,
}

pub const UNKNOWN_FROM_FILES: &str = "Transcripts don't say when a feature passed, so those that had passed already \
    count as spread evenly over the sessions. Time in which no agent worked is left out.";

/// All four views. Times of day are in `zone`.
pub fn views(
    totals: &Metrics,
    build: &BuildSnapshot,
    origin: Origin,
    columns: usize,
    extent: Extent,
    zone: &TimeZone,
) -> Vec<Line> {
    let width = columns.min(MAX_COLUMNS);
    let mut lines = card(totals, build, width);
    let caveat = (origin == Origin::Transcripts).then(|| Line::dim(UNKNOWN_FROM_FILES));
    for notice in card::notice(build, origin, zone).into_iter().chain(caveat) {
        lines.extend(notice.wrap(width, 0, 4));
    }
    let (problems, feed_rows, checklist_rows) = match extent {
        Extent::Glance => (3, 10, 18),
        Extent::All => (usize::MAX, usize::MAX, usize::MAX),
        Extent::Rows(rows) => {
            let problems = if rows >= 40 { 3 } else { 1 };
            let panel = errors::panel(build, width, problems, zone).len();
            // Each view has a blank line above it, and the feed a title.
            let room = rows.saturating_sub(lines.len() + panel + usize::from(panel > 0) + 3);
            let checklist = checklist::lines(build, width, room / 2).len();
            (problems, room.saturating_sub(checklist), room / 2)
        }
    };
    let views = [
        errors::panel(build, width, problems, zone),
        feed(build, feed_rows, zone),
        checklist::lines(build, width, checklist_rows),
    ];
    for view in views.into_iter().filter(|view| !view.is_empty()) {
        lines.push(Line::default());
        lines.extend(view);
    }
    lines.into_iter().map(|line| line.fit(width)).collect()
}

/// What the live display shows above its table: the card, or a line of it in a short terminal.
pub fn headline(snapshot: &Snapshot, columns: usize, rows: usize) -> Vec<Line> {
    let Some(build) = &snapshot.build else { return Vec::new() };
    let forms = [card(&snapshot.totals, build, columns), Line::flow(phrases(build), columns)];
    forms.into_iter().find(|lines| lines.len() <= rows / 2).unwrap_or_default()
}

/// The latest first.
fn feed(build: &BuildSnapshot, rows: usize, zone: &TimeZone) -> Vec<Line> {
    let row = |FeedRow { ts, tone, text }: &FeedRow| {
        let (mark, mark_tone, text_tone) = match tone {
            FeedTone::Success => ("✓", Tone::Good, Tone::Normal),
            FeedTone::Failure => ("✗", Tone::Bad, Tone::Normal),
            FeedTone::Warning => ("!", Tone::Warn, Tone::Normal),
            FeedTone::Milestone => ("●", Tone::Accent, Tone::Normal),
            FeedTone::Action => ("›", Tone::Dim, Tone::Normal),
            FeedTone::Thought => ("·", Tone::Dim, Tone::Dim),
        };
        Line::dim(local_time(*ts, zone, "%H:%M:%S "))
            .with(mark_tone, mark)
            .with(text_tone, format!(" {text}"))
    };
    titled("Activity", build.feed.iter().rev().take(rows).map(row).collect())
}

fn titled(title: &str, mut lines: Vec<Line>) -> Vec<Line> {
    if !lines.is_empty() {
        lines.insert(0, Line::new(Tone::Bold, title));
    }
    lines
}
