//! The agents' rows of the live table: chooses the columns that fit the width, and the agents that fit the height.

use std::collections::BTreeMap;
use std::sync::Arc;

use observe_model::snapshot::{AgentRow, BatchState, ContextUse, Snapshot, Status};
use observe_model::text::count;

use super::columns::{Column, lay_out};
use super::words::{percent, seconds};
use super::{Line, Tone, cost, paths, status};

const MAX_INDENT: usize = 3;

#[derive(Clone, Copy)]
enum Field {
    Name,
    Status,
    Busy,
    Gauge,
    Context,
    Input,
    Output,
    Tokens,
    Cost,
}

/// The columns to show. They depend on the width alone, so that they don't come and go during a run.
fn fields(width: usize) -> &'static [Field] {
    use Field::{Busy, Context, Cost, Gauge, Input, Name, Output, Status, Tokens};
    match width {
        120.. => &[Name, Status, Busy, Gauge, Input, Output, Cost],
        96.. => &[Name, Status, Busy, Context, Input, Output, Cost],
        72.. => &[Name, Status, Busy, Context, Tokens, Cost],
        60.. => &[Name, Status, Context, Tokens, Cost],
        48.. => &[Name, Status, Tokens, Cost],
        _ => &[Name, Status, Cost],
    }
}

impl Field {
    fn column(self) -> Column {
        match self {
            Self::Name => Column::text("Agent").shrinks_to(5).at_least(7),
            Self::Status => Column::text("Status").shrinks_to(6).at_least(14).fills(),
            Self::Busy => Column::figure("Busy"),
            Self::Gauge => Column::text("Context").at_least(30),
            Self::Context => Column::figure("Context"),
            Self::Input => Column::figure("Input").at_least(7),
            Self::Output => Column::figure("Output"),
            Self::Tokens => Column::figure("Tokens"),
            Self::Cost => Column::figure("Cost").at_least(8),
        }
    }

    fn cell(self, snapshot: &Snapshot, row: &AgentRow, width: usize) -> Line {
        let metrics = &cost::of_row(row);
        let tokens = |number, write| figure(cost::tokens(number, metrics, write), row);
        let context = |words: fn(ContextUse) -> Line| row.context.map_or_else(|| Line::dim("–"), words);
        match self {
            Self::Name => {
                let (room, with_role) = ((width / 4).clamp(5, 24), name(row).with(Tone::Dim, role(row)));
                if with_role.width() <= room { with_role } else { name(row).fit(room) }
            }
            Self::Status if !row.is_agent() => Line::default(),
            Self::Status => {
                let describe = if width < 60 { status::brief } else { status::line };
                describe(row.status, paths::activity(snapshot, row).as_deref())
            }
            Self::Busy => Line::dim(row.busy_ms.map(seconds).unwrap_or_default()),
            // Padded, so that the per cent signs line up.
            Self::Gauge => context(|context| {
                Line::spaces(usize::from(percent(context.utilization).len() < 3)).then(&gauge(context))
            }),
            Self::Context => {
                context(|context| Line::new(context_tone(context), percent(context.utilization)))
            }
            Self::Input => tokens(metrics.input_tokens, count),
            Self::Output => tokens(metrics.output_tokens, count),
            Self::Tokens => tokens(metrics.input_tokens.saturating_add(metrics.output_tokens), cost::compact),
            Self::Cost => figure(cost::cell(metrics), row),
        }
    }
}

fn figure(text: String, row: &AgentRow) -> Line {
    Line::new(if row.metrics.api_calls == 0 { Tone::Dim } else { Tone::Normal }, text)
}

pub fn name(row: &AgentRow) -> Line {
    match (row.depth as usize).min(MAX_INDENT) {
        0 => Line::new(Tone::Bold, &row.agent_name),
        depth => Line::spaces(depth * 2 - 2).with(Tone::Dim, "└ ").with(Tone::Normal, &row.agent_name),
    }
}

/// ` (reviewer)` for an agent that acts as a custom agent of another name.
pub fn role(row: &AgentRow) -> String {
    let custom = row.custom_agent.as_ref().filter(|custom| !custom.eq_ignore_ascii_case(&row.agent_name));
    custom.map(|custom| format!(" ({custom})")).unwrap_or_default()
}

/// `Ripley`, or `Ripley › tests` for a sub-agent.
pub fn full_name(row: &AgentRow) -> String {
    match &row.parent_name {
        Some(parent) => format!("{parent} › {}", row.agent_name),
        None => row.agent_name.clone(),
    }
}

/// `67% context (85,760 / 128,000)`
pub fn gauge(context: ContextUse) -> Line {
    Line::new(context_tone(context), percent(context.utilization))
        .with(Tone::Dim, format!(" context ({} / {})", count(context.tokens), count(context.limit)))
}

fn context_tone(context: ContextUse) -> Tone {
    if context.is_nearly_full() { Tone::Warn } else { Tone::Normal }
}

/// The titles, and then at most `room` lines.
pub fn lines(snapshot: &Snapshot, width: usize, room: usize) -> Vec<Line> {
    let agents = &snapshot.agents;
    let has_remark = room > 1 && agents.len() > room;
    let is_shown = choose(agents, room - usize::from(has_remark));
    let rows = |shown: bool| {
        snapshot.agent_rows().zip(&is_shown).filter(move |(_, is)| **is == shown).map(|(row, _)| row)
    };

    let mut lines = laid_out(snapshot, rows(true), width);
    if has_remark {
        lines.push(left_out(rows(false)));
    } else if agents.is_empty() && room > 0 {
        lines.push(Line::dim(if snapshot.state == BatchState::Live { "No agents yet" } else { "No agents" }));
    }
    lines
}

/// The titles, and a line for each of `rows`.
pub fn laid_out<'a>(
    snapshot: &Snapshot,
    rows: impl Iterator<Item = &'a AgentRow>,
    width: usize,
) -> Vec<Line> {
    let fields = fields(width);
    let columns: Vec<_> = fields.iter().map(|field| field.column()).collect();
    let cells = rows.map(|row| fields.iter().map(|field| field.cell(snapshot, row, width)).collect());
    lay_out(&columns, cells.collect(), width)
}

/// Whether to show each row. The most urgent are chosen first, then the latest, each together with its parents.
fn choose(agents: &[Arc<AgentRow>], mut room: usize) -> Vec<bool> {
    let mut parents = Vec::with_capacity(agents.len());
    let mut lineage: Vec<usize> = Vec::new();
    for (index, row) in agents.iter().enumerate() {
        lineage.truncate(row.depth as usize);
        parents.push(lineage.last().copied());
        lineage.push(index);
    }
    let mut order: Vec<usize> = (0..agents.len()).rev().collect();
    order.sort_by_key(|&index| Urgency::of(&agents[index]));
    let mut is_shown = vec![false; agents.len()];
    for index in order {
        if room == 0 {
            break;
        }
        let chain = std::iter::successors(Some(index), |&index| parents[index]);
        let missing: Vec<_> = chain.take_while(|&index| !is_shown[index]).collect();
        for index in missing.into_iter().rev().take(room) {
            is_shown[index] = true;
            room -= 1;
        }
    }
    is_shown
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Blocked,
    Failed,
    Working,
    Stopped,
    Waiting,
    Completed,
    Unattributed,
}

impl Urgency {
    pub fn of(row: &AgentRow) -> Self {
        match row.status {
            _ if !row.is_agent() => Self::Unattributed,
            Status::Permission | Status::UserInput => Self::Blocked,
            Status::Failed => Self::Failed,
            Status::Aborted | Status::Interrupted => Self::Stopped,
            Status::Waiting => Self::Waiting,
            Status::Completed => Self::Completed,
            _ => Self::Working,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Blocked => "waiting for you",
            Self::Failed => "failed",
            Self::Working => "working",
            Self::Stopped => "stopped",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Unattributed => "unattributed",
        }
    }
}

/// `… 12 more: 2 working, 10 completed`
fn left_out<'a>(rows: impl Iterator<Item = &'a AgentRow>) -> Line {
    let mut tally: BTreeMap<Urgency, u64> = BTreeMap::new();
    rows.for_each(|row| *tally.entry(Urgency::of(row)).or_default() += 1);
    if let (1, Some((kind, number))) = (tally.len(), tally.first_key_value()) {
        return Line::dim(format!("… {} more {}", count(*number), kind.word()));
    }
    let kinds: Vec<_> =
        tally.iter().map(|(kind, number)| format!("{} {}", count(*number), kind.word())).collect();
    Line::dim(format!("… {} more: {}", count(tally.values().sum()), kinds.join(", ")))
}
