//! Where a batch's time went: a waterfall with a lane for each agent, or a line for each step.

use foldhash::HashMap;
use jiff::Timestamp;
use observe_model::snapshot::{AgentRow, Snapshot, TimeSplit};
use observe_model::steps::{Step, StepKind, StepOutcome};
use observe_model::text::{count, duration};

use super::columns::{Column, lay_out};
use super::{Line, Tone, agents, cost, status};

const MAX_COLUMNS: usize = 200;
/// The room for one of the axis's labels.
const TICK_COLUMNS: u64 = 10;
const KINDS: [StepKind; 6] = [
    StepKind::Model,
    StepKind::Tool,
    StepKind::Person,
    StepKind::Retry,
    StepKind::Compaction,
    StepKind::Subagent,
];

/// A kind's word and title, and a mark that tells it apart without colour.
fn look(kind: StepKind) -> (&'static str, &'static str, Line) {
    match kind {
        StepKind::Model => ("model", "Model", Line::new(Tone::Blue, "▇")),
        StepKind::Tool => ("tool", "Tools", Line::new(Tone::Good, "▒")),
        StepKind::Person => ("person", "People", Line::new(Tone::Warn, "?")),
        StepKind::Retry => ("retry", "Retries", Line::new(Tone::Bad, "x")),
        StepKind::Compaction => ("compaction", "Compaction", Line::new(Tone::Magenta, "≡")),
        StepKind::Subagent => ("subagent", "Sub-agents", Line::dim("·")),
    }
}

/// `steps` are in the order in which they began. No line is wider than `width`.
pub fn waterfall(snapshot: &Snapshot, steps: &[Step], width: usize) -> Vec<Line> {
    let width = width.min(MAX_COLUMNS);
    let title = Line::new(Tone::Bold, format!("Batch {}", snapshot.batch_id));
    let mut lines = Line::flow([title, Line::plain(duration(snapshot.elapsed_ms))], width);
    if steps.is_empty() {
        lines.push(Line::dim("No steps").fit(width));
        return lines;
    }
    let rows = || snapshot.agent_rows().filter(|row| row.is_agent());
    let label =
        |row: &AgentRow| Line::plain(format!("{} ", status::look(row.status).0)).then(&agents::name(row));
    let label_width = rows().map(|row| label(row).width()).max().unwrap_or(0).min(width / 3) + 2;
    let scale = Scale {
        cells: width.saturating_sub(label_width).max(1) as u64,
        total_ms: snapshot.elapsed_ms.max(1),
    };

    let mut by_agent: HashMap<_, Vec<&Step>> = HashMap::default();
    for step in steps {
        let name = step.subagent_id.as_ref().unwrap_or(&step.agent_name);
        by_agent.entry((&step.session_id, name)).or_default().push(step);
    }
    lines.push(Line::default());
    lines.extend(scale.axis().map(|line| Line::spaces(label_width).then(&line)));
    for row in rows() {
        let steps = by_agent.get(&(&row.session_id, row.subagent_id.as_ref().unwrap_or(&row.agent_name)));
        lines.push(
            label(row)
                .fit(label_width - 2)
                .left(label_width)
                .then(&scale.lane(steps.map_or(&[], Vec::as_slice))),
        );
    }
    let kinds = KINDS.into_iter().filter(|&kind| steps.iter().any(|step| step.kind == kind));
    let legend = kinds.map(look).map(|(word, _, mark)| mark.with(Tone::Dim, format!(" {word}  ")));
    lines.push(Line::default());
    lines.extend(legend.fold(Line::default(), |line, entry| line.then(&entry)).wrap(width, 0, usize::MAX));
    lines.push(Line::default());
    lines.extend(sums(snapshot, width));
    lines.into_iter().map(|line| line.trim_end().fit(width)).collect()
}

struct Scale {
    cells: u64,
    total_ms: u64,
}

impl Scale {
    /// The labels, and the ruler below them.
    fn axis(&self) -> [Line; 2] {
        const ROUND_MS: [u64; 21] = [
            1, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 15_000, 30_000, 60_000, 120_000, 300_000,
            600_000, 900_000, 1_800_000, 3_600_000, 7_200_000,
        ];
        let least = (self.total_ms * TICK_COLUMNS).div_ceil(self.cells);
        let every = ROUND_MS.into_iter().find(|&ms| ms >= least).unwrap_or(least.next_multiple_of(3_600_000));
        let (mut labels, mut ruler) = (String::new(), vec!['─'; self.cells as usize]);
        for ms in (0..).map(|tick| tick * every).take_while(|&ms| ms < self.total_ms) {
            let (cell, label) = ((ms * self.cells / self.total_ms) as usize, round_time(ms));
            ruler[cell] = '┬';
            if cell + label.len() <= ruler.len() {
                labels = format!("{labels:cell$}{label}");
            }
        }
        [Line::dim(labels), Line::dim(String::from_iter(ruler))]
    }

    /// Each cell shows the kind of step that took most of its time. Idle time doesn't compete, so a short step still
    /// shows. Where steps overlap, the time goes to the kind that [`StepKind`] declares first.
    fn lane(&self, steps: &[&Step]) -> Line {
        // Times are multiplied by the number of cells, which makes each cell `total_ms` long.
        let end = self.total_ms * self.cells;
        let mut edges = Vec::new();
        for step in steps {
            let from = (step.offset_ms * self.cells).min(end - 1);
            let to = (from + (step.duration_ms * self.cells).max(1)).min(end);
            edges.extend([(from, step.kind, 1), (to, step.kind, -1)]);
        }
        edges.sort_unstable();
        let mut shares = vec![[0_u64; KINDS.len()]; self.cells as usize];
        let (mut open, mut at) = ([0_i64; KINDS.len()], 0);
        for (time, kind, change) in edges {
            while let Some(foremost) = open.iter().position(|&count| count > 0).filter(|_| at < time) {
                let cell = at / self.total_ms;
                let until = time.min((cell + 1) * self.total_ms);
                shares[cell as usize][foremost] += until - at;
                at = until;
            }
            at = time;
            open[kind as usize] += change;
        }
        shares.iter().fold(Line::default(), |line, share| {
            let largest = KINDS
                .into_iter()
                .filter(|&kind| share[kind as usize] > 0)
                .max_by_key(|&kind| share[kind as usize]);
            line.then(&largest.map_or_else(|| Line::spaces(1), |kind| look(kind).2))
        })
    }
}

/// `0`, `500ms`, `1.5s`, `20s`, `1m30s`, `2h`
fn round_time(ms: u64) -> String {
    let part = |amount: u64, unit: &str| if amount == 0 { String::new() } else { format!("{amount}{unit}") };
    match ms {
        0 => "0".into(),
        1..1000 => format!("{ms}ms"),
        1000..60_000 => format!("{}s", ms as f64 / 1000.0),
        _ => part(ms / 3_600_000, "h") + &part(ms / 60_000 % 60, "m") + &part(ms / 1000 % 60, "s"),
    }
}

/// Each agent's exact time by kind of step: as a table, or as a list for each agent where that doesn't fit.
fn sums(snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let spent = |time: &TimeSplit, kind| match kind {
        StepKind::Model => time.model_ms,
        StepKind::Tool => time.tools_ms,
        StepKind::Person => time.people_ms,
        StepKind::Retry => time.retries_ms,
        StepKind::Compaction => time.compaction_ms,
        StepKind::Subagent => time.subagents_ms,
    };
    let rows = || snapshot.agent_rows().filter(|row| row.is_agent());
    let kinds: Vec<_> =
        KINDS.into_iter().filter(|&kind| rows().any(|row| spent(&row.time, kind) > 0)).collect();
    let columns = [Column::text("Agent").shrinks_to(8)]
        .into_iter()
        .chain(kinds.iter().map(|&kind| Column::figure(look(kind).1)));
    if 8 + kinds.iter().map(|&kind| look(kind).1.len().max(7) + 2).sum::<usize>() > width {
        let sentence = |row: &AgentRow| {
            let used = kinds.iter().filter(|&&kind| spent(&row.time, kind) > 0);
            let times = used
                .map(|&kind| Line::plain(format!("{} {}", look(kind).0, duration(spent(&row.time, kind)))));
            let times = Line::flow(times, width.saturating_sub(4)).into_iter();
            [agents::name(row)].into_iter().chain(times.map(|line| Line::spaces(4).then(&line)))
        };
        return rows().flat_map(sentence).collect();
    }
    let cells = |row: &AgentRow| {
        let times = kinds.iter().map(|&kind| match spent(&row.time, kind) {
            0 => Line::dim("–"),
            ms => Line::plain(duration(ms)),
        });
        [agents::name(row)].into_iter().chain(times).collect()
    };
    lay_out(&columns.collect::<Vec<_>>(), rows().map(cells).collect(), width)
}

/// A step's start, duration, agent, kind, outcome, name and cost, two spaces apart. The line is never cut.
pub fn step_line(step: &Step) -> Line {
    let time = Timestamp::from_millisecond(step.ts).map(|time| format!("{time:.3}")).unwrap_or_default();
    let who = step
        .subagent_name
        .as_ref()
        .map_or_else(|| step.agent_name.clone(), |name| format!("{}/{name}", step.agent_name));
    let outcome = match step.outcome {
        StepOutcome::Done => "done",
        StepOutcome::Failed => "failed",
        StepOutcome::Unfinished => "unfinished",
    };
    let what =
        step.detail.as_ref().map_or_else(|| step.name.clone(), |detail| format!("{}: {detail}", step.name));
    let error = step.error.as_ref().filter(|error| !what.ends_with(*error)).map(|error| format!("({error})"));
    let tokens = step
        .input_tokens
        .zip(step.output_tokens)
        .map(|(input, output)| format!("{} in / {} out", count(input), count(output)));
    let cost = step
        .cost_source
        .map(|source| step.cost.map_or("cost unknown".into(), |_| cost::marked(step.cost, source)));
    let length = format!("{:>9.3}s", step.duration_ms as f64 / 1000.0);
    let fields = [time, length, who, look(step.kind).0.into(), outcome.into(), what];
    Line::plain(fields.into_iter().chain(error).chain(tokens).chain(cost).collect::<Vec<_>>().join("  "))
}
