//! The status card: how far the build has come, what it is doing and when it will finish.

use jiff::tz::TimeZone;
use observe_model::build::{BuildSnapshot, BuildStatus};
use observe_model::emission::{BuildPace, BuildProgress};
use observe_model::metrics::Metrics;

use super::Origin;
use crate::words::{joined, local_time, seconds};
use crate::{Line, Tone, cost};

const MAX_BAR: usize = 40;
const MIN_BAR: usize = 8;
/// A border and a space on each side.
const FRAME: usize = 4;

/// Exactly `width` wide.
pub fn card(totals: &Metrics, build: &BuildSnapshot, width: usize) -> Vec<Line> {
    let inner = width.saturating_sub(FRAME);
    let mut body = vec![bar(&build.progress, inner)];
    body.extend(work(build));
    let spent =
        (!cost::has_no_usage(totals)).then(|| Line::dim("Cost: ").with(Tone::Normal, cost::cell(totals)));
    body.extend(Line::flow(timing(build).into_iter().chain(position(build)).chain(spent), inner));

    let title = Line::dim("┌─ ").then(&title(build).fit(inner.saturating_sub(2))).with(Tone::Dim, " ");
    let rest = Line::rule(width.saturating_sub(title.width() + 1));
    let body = body.into_iter().map(|line| Line::dim("│ ").then(&line.left(inner)).with(Tone::Dim, " │"));
    let bottom = Line::dim("└").then(&Line::rule(width.saturating_sub(2))).with(Tone::Dim, "┘");
    [title.then(&rest).with(Tone::Dim, "┐")]
        .into_iter()
        .chain(body)
        .chain([bottom])
        .map(|line| line.fit(width))
        .collect()
}

/// The card's main facts as short phrases, for where the card doesn't fit.
pub fn phrases(build: &BuildSnapshot) -> Vec<Line> {
    let estimate = timing(build).into_iter().skip(1);
    [title(build), count(&build.progress)].into_iter().chain(estimate).collect()
}

/// Why a build that has not ended is not moving.
pub fn notice(build: &BuildSnapshot, origin: Origin, zone: &TimeZone) -> Option<Line> {
    let (tone, what) = match (build.status, origin) {
        (BuildStatus::Crashed, Origin::Log) => (Tone::Bad, "The build's process died"),
        (BuildStatus::Stopped, Origin::Log) => (Tone::Warn, "The build's process stopped before it was done"),
        (BuildStatus::Crashed, Origin::Transcripts) => (Tone::Bad, "The build's latest session was killed"),
        (BuildStatus::Stopped, Origin::Transcripts) => (Tone::Warn, "The build has no running session"),
        _ => return None,
    };
    let last = local_time(build.updated_at, zone, "%Y-%m-%d %H:%M:%S");
    let advice = if origin == Origin::Log { " A run with the same batchId carries it on." } else { "" };
    Some(Line::new(tone, format!("{what}. Its last news was at {last}.{advice}")))
}

fn title(build: &BuildSnapshot) -> Line {
    let (tone, word) = match build.status {
        BuildStatus::Running => (Tone::Accent, "Building"),
        BuildStatus::Paused => (Tone::Warn, "Paused"),
        BuildStatus::Completed => (Tone::Good, "Completed"),
        BuildStatus::Failed => (Tone::Bad, "Failed"),
        BuildStatus::Cancelled => (Tone::Warn, "Cancelled"),
        BuildStatus::Stopped => (Tone::Warn, "Stopped"),
        BuildStatus::Crashed => (Tone::Bad, "Crashed"),
    };
    Line::new(tone, format!("{word}: ")).with(Tone::Bold, build.name.as_ref().unwrap_or(&build.build_id))
}

fn count(&BuildProgress { completed, total, percent_complete, .. }: &BuildProgress) -> Line {
    if total == 0 {
        return Line::dim("No features listed yet");
    }
    Line::new(Tone::Bold, format!("{completed}/{total} features"))
        .with(Tone::Normal, format!(" ({}%)", percent_complete.0.floor()))
}

fn bar(progress: &BuildProgress, width: usize) -> Line {
    let count = count(progress);
    let cells = width.saturating_sub(count.width() + 2).min(MAX_BAR);
    if progress.total == 0 || cells < MIN_BAR {
        return count;
    }
    let filled = (cells * progress.completed as usize / progress.total as usize).min(cells);
    Line::new(Tone::Good, "█".repeat(filled)).with(Tone::Dim, "░".repeat(cells - filled) + "  ").then(&count)
}

fn work(build: &BuildSnapshot) -> Vec<Line> {
    let work = &build.current_work;
    let labelled = |label: &str, text: &str| Line::dim(format!("{label:10}")).with(Tone::Normal, text);
    let name = work.feature_id.as_ref().map(|id| {
        let row = build.features.iter().find(|row| row.feature_id == **id);
        row.map_or_else(|| id.to_string(), |row| format!("Feature {}", row.feature_index))
    });
    let feature = joined([name, work.feature_description.clone()], " - ");
    let mut lines = Vec::new();
    if build.status != BuildStatus::Completed {
        lines.extend(feature.map(|feature| labelled("Current:", &feature)));
        lines.push(labelled(
            if build.status == BuildStatus::Running { "Activity:" } else { "Last:" },
            &work.activity,
        ));
    }
    lines.extend(build.reason.as_ref().map(|reason| labelled("Reason:", reason)));
    lines
}

/// The time elapsed, and then the time remaining if the build can go on.
fn timing(build: &BuildSnapshot) -> Vec<Line> {
    let timing = &build.timing;
    let mut phrases = vec![Line::dim("Elapsed: ").with(Tone::Normal, seconds(timing.elapsed.0 as u64))];
    if !matches!(build.status, BuildStatus::Completed | BuildStatus::Failed | BuildStatus::Cancelled) {
        let remaining =
            timing.estimated_remaining.map_or("unknown".into(), |ms| format!("~{}", seconds(ms.0 as u64)));
        let pace = if timing.current_pace == Some(BuildPace::Slow) { " (slow)" } else { "" };
        phrases.push(Line::dim("Remaining: ").with(Tone::Normal, remaining).with(Tone::Warn, pace));
    }
    phrases
}

fn position(build: &BuildSnapshot) -> impl Iterator<Item = Line> {
    let work = &build.current_work;
    let limit = build.max_iterations.map(|max| format!("/{max}")).unwrap_or_default();
    let session = (work.session_number > 0).then(|| format!("Session {}", work.session_number));
    let iteration =
        (work.iteration_number > 0).then(|| format!("Iteration {}{limit}", work.iteration_number));
    session.into_iter().chain(iteration).map(Line::plain)
}
