//! The notes under the table: why agents are slow, what is running out, and what went wrong.

use std::collections::BTreeSet;

use observe_model::budget::{BudgetLevel, BudgetRow};
use observe_model::snapshot::{AgentRow, Cause, CompactionRow, ContextUse, Diagnostic, Health, Snapshot};
use observe_model::text::{counted, duration};

use super::agents::{full_name, gauge};
use super::words::{joined, seconds};
use super::{Line, Tone, cost};

const MAX_LINES_A_NOTE: usize = 4;
/// Only the latest warnings are shown; the summary has them all.
const MAX_WARNINGS: usize = 3;
/// Warning codes to skip. `notes` reports these conditions from the current state, so they vanish once they end.
const SHOWN_FROM_STATE: [&str; 2] = ["context_nearly_full", "quota_low"];

/// At most `room` lines. Where that is too few, notes are cut short before any is left out.
pub fn lines(snapshot: &Snapshot, width: usize, room: usize) -> Vec<Line> {
    let mut notes = notes(snapshot);
    if notes.len() > room {
        let kept = if room > 1 { room - 1 } else { room };
        let rest = Line::dim(format!("… {}", counted((notes.len() - kept) as u64, "more note")));
        notes.truncate(kept);
        return notes.into_iter().chain([rest]).take(room).collect();
    }
    let mut spare = room - notes.len();
    let wrap = |note: &Line| {
        let lines = note.wrap(width, 2, (1 + spare).min(MAX_LINES_A_NOTE));
        spare -= lines.len() - 1;
        lines
    };
    notes.iter().flat_map(wrap).collect()
}

/// Most pressing first.
fn notes(snapshot: &Snapshot) -> Vec<Line> {
    let standing = snapshot
        .diagnostics
        .iter()
        .filter(|diagnostic| diagnostic.cleared_at.is_none() && diagnostic.waited_ms.is_none());
    let (working, held_up): (Vec<_>, Vec<_>) =
        standing.partition(|diagnostic| diagnostic.cause == Cause::Working);
    let aged =
        |raised: &Diagnostic| diagnostic(raised).with(Tone::Dim, age(raised, snapshot).unwrap_or_default());

    let ended: BTreeSet<_> =
        snapshot.sessions.iter().filter(|row| row.shutdown.is_some()).map(|row| &row.session_id).collect();
    let can_go_on =
        |row: &&AgentRow| row.busy_ms.is_some() || (row.depth == 0 && !ended.contains(&row.session_id));
    let contexts = snapshot.agent_rows().filter(can_go_on).filter_map(|row| {
        let context = row.context.filter(ContextUse::is_nearly_full)?;
        Some(warning(format!("{} is nearly full: ", full_name(row))).then(&gauge(context)))
    });
    let quota = snapshot.quota.iter().filter(|quota| quota.low).map(|quota| {
        let day = quota.reset_date.as_ref().and_then(|date| date.get(..10));
        let reset = day.map(|day| format!("; it resets on {day}")).unwrap_or_default();
        warning(format!("{}% of the {} quota is left{reset}.", quota.remaining_percentage, quota.name))
    });
    let warnings =
        snapshot.warnings.iter().rev().filter(|given| !SHOWN_FROM_STATE.contains(&given.code.as_str()));
    let compactions = snapshot.agent_rows().filter_map(|row| Some((row, row.compactions.last()?)));

    (snapshot.budgets.iter().filter_map(budget))
        .chain(held_up.into_iter().map(aged))
        .chain(health(snapshot.health))
        .chain(contexts)
        .chain(quota)
        .chain(warnings.take(MAX_WARNINGS).map(|given| warning(&given.message)))
        .chain(working.into_iter().map(aged))
        .chain(compactions.max_by_key(|(_, done)| done.ts).map(|(row, done)| compaction(row, done)))
        .collect()
}

pub fn warning(message: impl AsRef<str>) -> Line {
    Line::new(Tone::Warn, "! ").with(Tone::Normal, message)
}

/// A note for a limit that is near or reached. A limit that can't be measured gets a warning elsewhere.
pub fn budget(row: &BudgetRow) -> Option<Line> {
    matches!(row.level, BudgetLevel::Warning | BudgetLevel::Exceeded).then(|| warning(row.sentence()))
}

pub fn remark(message: impl AsRef<str>) -> Line {
    Line::dim("· ").with(Tone::Dim, message)
}

pub fn diagnostic(diagnostic: &Diagnostic) -> Line {
    let usual = diagnostic.history.filter(|history| history.ratio >= 1.5);
    let usual = usual.map(|history| format!(" It has spent {:.1} times its median.", history.ratio));
    let message = format!("{}{}", diagnostic.message, usual.unwrap_or_default());
    if diagnostic.cause == Cause::Working { remark(message) } else { warning(message) }
}

/// A diagnostic's sentence gives times as of when it was raised, so an old one says how old it is.
fn age(diagnostic: &Diagnostic, snapshot: &Snapshot) -> Option<String> {
    let rows = snapshot.agent_rows().filter(|row| row.session_id == diagnostic.session_id);
    let age = rows.filter_map(|row| row.busy_ms).max()?.checked_sub(diagnostic.elapsed_ms)?;
    (age >= 5000 && diagnostic.cause != Cause::Loop).then(|| format!(" (as of {} ago)", seconds(age)))
}

pub fn compaction(row: &AgentRow, done: &CompactionRow) -> Line {
    let (name, time) = (full_name(row), duration(done.duration_ms));
    let cost = done.cost.map(|amount| format!(", for {}", cost::of_call(amount, &row.metrics)));
    let cost = cost.unwrap_or_default();
    if !done.success {
        return warning(format!("{name} failed to compact its context after {time}{cost}."));
    }
    let tokens = done.tokens_removed.map(|number| counted(number, "token"));
    let messages = done.messages_removed.map(|number| counted(number, "message"));
    let removed =
        joined([tokens, messages], " and ").map(|what| format!(": {what} removed")).unwrap_or_default();
    remark(format!("{name} compacted its context in {time}{removed}{cost}."))
}

/// A note on the events and lines that are missing from the log.
pub fn health(health: Health) -> Option<Line> {
    let dropped = (health.dropped_events > 0)
        .then(|| format!("{} dropped from the log", counted(health.dropped_events, "event")));
    let skipped = (health.skipped_lines > 0)
        .then(|| format!("{} damaged and skipped", counted(health.skipped_lines, "line")));
    joined([dropped, skipped], "; ").map(|losses| warning(format!("{losses}.")))
}
