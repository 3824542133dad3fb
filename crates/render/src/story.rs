//! An agent's story: a line for each step, with its time and the running cost.

use jiff::tz::TimeZone;
use observe_model::snapshot::Status;
use observe_model::story::{Entry, EntryKind, Outcome, Story};
use observe_model::text::{count, counted, duration};
use serde_json::Value;

use super::words::local_time;
use super::{Line, Tone, cost, paths, status};

const MAX_COLUMNS: usize = 140;
/// In a narrower terminal, the text needs the room of the times.
const COLUMNS_FOR_TIMES: usize = 64;
const CLOCK_COLUMNS: usize = 10;
const DURATION_COLUMNS: usize = 9;
const COST_COLUMNS: usize = 10;
const MARK_COLUMNS: usize = 2;
const TAB: &str = "    ";

/// Whose story it is, how that agent stands, and its task.
pub fn heading(Story { row, entries, .. }: &Story, columns: usize, zone: &TimeZone) -> Vec<Line> {
    let (width, metrics) = (columns.min(MAX_COLUMNS), cost::of_row(row));
    let parent = row.parent_name.as_ref().map(|parent| format!(", a sub-agent of {parent}"));
    let name = Line::new(Tone::Bold, &row.agent_name).with(Tone::Normal, parent.unwrap_or_default());
    let day = entries.first().map(|entry| Line::plain(local_time(entry.ts, zone, "%F")));
    let spent = [counted(metrics.api_calls, "model call"), cost::phrase(&metrics)].map(Line::plain);
    let phrases = [name, status::brief(row.status, None)].into_iter().chain(day).chain(spent);
    let mut lines = Line::flow(phrases, width);
    // Some runtimes give a sub-agent no other task than its prompt.
    let prompt = entries.first().and_then(|entry| entry.text.as_deref()).unwrap_or_default();
    let task = row.task.iter().filter(|task| !prompt.starts_with(task.trim_end_matches('…')));
    lines.extend(task.flat_map(|task| Line::dim("Task: ").with(Tone::Normal, task).wrap(width, 2, 3)));
    lines
}

/// No line is wider than `columns`. Also gives the line of the latest call that kept failing, or that failed before its
/// agent did.
pub fn lines(story: &Story, columns: usize, zone: &TimeZone) -> (Vec<Line>, Option<usize>) {
    let width = columns.min(MAX_COLUMNS);
    let remarks = [
        (!story.has_text)
            .then(|| "The log has `metadata` capture, which keeps no prompt, argument or output.".into()),
        (story.left_out > 0).then(|| {
            format!("`squad-observe show` has the {} before these.", counted(story.left_out as u64, "step"))
        }),
        story.entries.is_empty().then(|| "The log has no step of this agent's.".to_owned()),
    ];
    let mut lines: Vec<_> = remarks
        .into_iter()
        .flatten()
        .flat_map(|remark| Line::dim(remark).wrap(width, 0, usize::MAX))
        .collect();
    let (mut previous, mut trouble): (Option<&Entry>, _) = (None, None);
    let mut failed = None;
    for entry in &story.entries {
        let day = |entry: &Entry| local_time(entry.ts, zone, "%F");
        if previous.is_some_and(|previous| day(previous) != day(entry)) {
            lines.push(Line::dim(day(entry)));
        }
        let has_failed = (entry.kind, entry.outcome) == (EntryKind::Tool, Outcome::Failed);
        if has_failed {
            let is_again = failed.replace((&entry.name, &entry.text)) == Some((&entry.name, &entry.text));
            if is_again || entry.count > 1 || story.row.status == Status::Failed {
                trouble = Some(lines.len());
            }
        }
        let has_spent = previous.is_none_or(|previous| previous.cost_so_far != entry.cost_so_far);
        lines.extend(entry_lines(
            entry,
            has_spent || entry.kind == EntryKind::End,
            story.cwd.as_deref(),
            width,
            zone,
        ));
        previous = Some(entry);
    }
    let (told, total) = (previous.and_then(|last| last.cost_so_far), &cost::of_row(&story.row));
    if previous.is_some_and(|last| last.kind == EntryKind::End) && told < total.estimated_cost {
        let rest = format!("With what the runtime reported later, it has cost {}.", cost::cell(total));
        lines.extend(Line::dim(rest).wrap(width, 0, usize::MAX));
    }
    (lines.into_iter().map(|line| line.trim_end().fit(width)).collect(), trouble)
}

fn entry_lines(
    entry: &Entry,
    shows_cost: bool,
    cwd: Option<&str>,
    width: usize,
    zone: &TimeZone,
) -> Vec<Line> {
    let (clock, time) = if width >= COLUMNS_FOR_TIMES { (CLOCK_COLUMNS, DURATION_COLUMNS) } else { (0, 0) };
    let margin = Line::spaces(clock + MARK_COLUMNS);
    let room = width.saturating_sub(margin.width() + time + COST_COLUMNS).max(1);
    let spent = entry
        .cost_so_far
        .filter(|&usd| shows_cost && usd > 0.0)
        .map(|usd| cost::marked(Some(usd), entry.cost_source));
    let figures = Line::dim(entry.duration_ms.map(duration).unwrap_or_default())
        .right(time)
        .then(&Line::plain(spent.unwrap_or_default()).right(COST_COLUMNS));

    let mut words = words(entry, cwd).into_iter().flat_map(|line| wrapped(&line, room));
    let first = Line::dim(local_time(entry.ts, zone, "%T"))
        .left(clock)
        .then(&mark(entry).left(MARK_COLUMNS))
        .then(&words.next().unwrap_or_default().left(room))
        .then(&figures);
    let quote = |bar: Line, tone, text: &Option<String>| {
        let room = width.saturating_sub(margin.width() + bar.width()).max(1);
        let lines = text.iter().flat_map(|text| verbatim(tone, text)).flat_map(|line| wrapped(&line, room));
        lines.map(|line| bar.clone().then(&line)).collect::<Vec<_>>()
    };
    let bar = Line::new(if entry.outcome == Outcome::Failed { Tone::Bad } else { Tone::Dim }, "│ ");
    let quotes = [
        quote(Line::dim("┆ "), Tone::Dim, &entry.arguments.as_ref().map(listed)),
        quote(bar, Tone::Normal, &entry.output),
    ];
    [first].into_iter().chain(words.chain(quotes.concat()).map(|line| margin.clone().then(&line))).collect()
}

/// A line for each argument, and more for a text that has several.
fn listed(arguments: &Value) -> String {
    let written = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let Some(fields) = arguments.as_object() else { return written(arguments) };
    let field = |(key, value)| format!("{key}: {}", written(value).trim_end().replace('\n', "\n  "));
    fields.iter().map(field).collect::<Vec<_>>().join("\n")
}

/// A blank line stays one.
fn wrapped(line: &Line, room: usize) -> Vec<Line> {
    if line.width() <= room { vec![line.clone()] } else { line.wrap(room, 0, usize::MAX) }
}

/// A line for each of the text's.
pub(crate) fn verbatim(tone: Tone, text: &str) -> Vec<Line> {
    text.trim_end().lines().map(|line| Line::new(tone, line.replace('\t', TAB))).collect()
}

fn mark(entry: &Entry) -> Line {
    let (mark, tone) = match (entry.kind, entry.outcome) {
        (EntryKind::Prompt, _) => ("»", Tone::Accent),
        (EntryKind::Said, _) => ("·", Tone::Dim),
        (EntryKind::Wait, _) => ("?", Tone::Warn),
        (EntryKind::Retry, _) => ("!", Tone::Warn),
        (EntryKind::Compaction, _) => ("≡", Tone::Magenta),
        (EntryKind::End, Outcome::Done) => ("●", Tone::Good),
        (EntryKind::End, _) => ("●", Tone::Bad),
        (EntryKind::Tool, Outcome::Done) => ("✓", Tone::Good),
        (EntryKind::Tool, Outcome::Failed) => ("✗", Tone::Bad),
        (EntryKind::Tool, Outcome::Running | Outcome::Unfinished) => ("…", Tone::Accent),
    };
    Line::new(tone, mark)
}

fn words(entry: &Entry, cwd: Option<&str>) -> Vec<Line> {
    let (name, text) = (entry.name.as_deref().unwrap_or_default(), entry.text.as_deref());
    let (tone, label) = match entry.kind {
        EntryKind::Prompt => {
            return verbatim(
                Tone::Bold,
                text.unwrap_or(if name.is_empty() { "A prompt" } else { "Autopilot went on" }),
            );
        }
        EntryKind::Said => return verbatim(Tone::Dim, text.unwrap_or_default()),
        EntryKind::Tool => (Tone::Normal, name),
        EntryKind::Wait if name == "permission" => (Tone::Normal, "Asked for permission"),
        EntryKind::Wait => (Tone::Normal, "Asked"),
        EntryKind::Retry => (Tone::Normal, "A model call failed"),
        EntryKind::Compaction => (Tone::Normal, "Compaction"),
        EntryKind::End => (if entry.outcome == Outcome::Done { Tone::Good } else { Tone::Bad }, name),
    };
    let subject = text.map(|text| format!(": {}", paths::relative(text, cwd))).unwrap_or_default();
    let line = Line::new(tone, format!("{label}{subject}"));
    let line = match (entry.kind, entry.outcome) {
        (EntryKind::End, _) | (_, Outcome::Done) => line,
        (_, Outcome::Failed) => {
            line.with(Tone::Bad, format!(" ({})", entry.error.as_deref().unwrap_or("failed")))
        }
        (EntryKind::Wait, Outcome::Running) => line.with(Tone::Warn, " (waiting)"),
        (_, Outcome::Running) => line.with(Tone::Accent, " (running)"),
        (_, Outcome::Unfinished) => line.with(Tone::Warn, " (unfinished)"),
    };
    vec![if entry.count > 1 { line.with(Tone::Bold, format!(" ×{}", count(entry.count))) } else { line }]
}
