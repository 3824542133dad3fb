//! Where the time went, and why agents were slow.

use std::cmp::Reverse;

use observe_model::snapshot::{Cause, TimeSplit};
use observe_model::text::{count, duration};

use super::{Batch, Block};
use crate::columns::Column;
use crate::{Line, Tone, cost, paths};

const MAX_TOOLS: usize = 8;
const MAX_COMPACTIONS: usize = 10;
const MAX_DIAGNOSTICS: usize = 20;

const AGENT: Column = Column::text("Agent").shrinks_to(10);

type Part = fn(&TimeSplit) -> u64;

const PARTS: [(&str, Part); 7] = [
    ("Model", |time| time.model_ms),
    ("Tools", |time| time.tools_ms),
    ("People", |time| time.people_ms),
    ("Retries", |time| time.retries_ms),
    ("Compaction", |time| time.compaction_ms),
    ("Sub-agents", |time| time.subagents_ms),
    ("Other", |time| time.other_ms),
];

pub fn split(batch: &Batch) -> Vec<Block> {
    let mut columns = vec![AGENT, Column::figure("Busy")];
    columns.extend(PARTS.map(|(title, _)| Column::figure(title)));
    let rows = batch.members.iter().filter_map(|member| {
        let parts = PARTS.map(|(_, part)| member.sum(|row| part(&row.time)));
        let busy = parts.into_iter().fold(0, u64::saturating_add);
        let longest = parts.into_iter().max();
        let cell = |ms| match ms {
            0 => Line::default(),
            _ => Line::new(if Some(ms) == longest { Tone::Bold } else { Tone::Normal }, duration(ms)),
        };
        let row = [member.label(), Line::plain(duration(busy))].into_iter().chain(parts.map(cell));
        (busy > 0).then(|| row.collect())
    });
    Block::table(&columns, rows)
}

/// Lists every member's slowest call, and fills any room that is left with the next slowest calls.
pub fn slowest_tools(batch: &Batch) -> Vec<Block> {
    const COLUMNS: [Column; 4] = [
        Column::figure("Time"),
        AGENT,
        Column::text("Tool").shrinks_to(16),
        Column::text("Argument").shrinks_to(16),
    ];
    let mut calls = Vec::new();
    for member in &batch.members {
        let rows = member.rows.iter();
        let mut own: Vec<_> =
            rows.flat_map(|row| row.slowest_tools.iter().map(move |tool| (tool, *row))).collect();
        own.sort_by_key(|(tool, _)| Reverse(tool.duration_ms));
        calls.extend(own.into_iter().enumerate().map(|(rank, (tool, row))| (rank > 0, tool, row)));
    }
    calls.sort_by_key(|(is_runner_up, tool, _)| (*is_runner_up, Reverse(tool.duration_ms)));
    calls.truncate(MAX_TOOLS.max(calls.partition_point(|(is_runner_up, ..)| !is_runner_up)));
    calls.sort_by_key(|(_, tool, _)| Reverse(tool.duration_ms));
    let rows = calls.into_iter().map(|(_, tool, row)| {
        let cwd = paths::cwd(batch.snapshot, row);
        let argument = paths::relative(tool.argument.as_deref().unwrap_or_default(), cwd);
        [&duration(tool.duration_ms), &row.agent_name, &tool.name, argument].map(Line::plain).to_vec()
    });
    Block::table(&COLUMNS, rows)
}

pub fn compactions(batch: &Batch) -> Vec<Block> {
    let [took, tokens, messages, spent] = ["Took", "Tokens cut", "Messages", "Cost"].map(Column::figure);
    let columns = [Column::text("When"), AGENT, Column::text("Kind"), took, tokens, messages, spent];
    let agents = batch.snapshot.agent_rows();
    let mut all: Vec<_> = agents.flat_map(|row| row.compactions.iter().map(move |one| (row, one))).collect();
    all.sort_by_key(|(_, compaction)| compaction.ts);
    let rows = all.iter().take(MAX_COMPACTIONS).map(|(row, compaction)| {
        let removed = |number: Option<u64>| Line::plain(number.map_or("unknown".into(), count));
        vec![
            Line::plain(batch.clock(compaction.ts)),
            Line::plain(&row.agent_name),
            match (compaction.success, compaction.automatic) {
                (false, _) => Line::new(Tone::Bad, "failed"),
                (true, automatic) => Line::plain(if automatic { "automatic" } else { "manual" }),
            },
            Line::plain(duration(compaction.duration_ms)),
            removed(compaction.tokens_removed),
            removed(compaction.messages_removed),
            Line::plain(
                compaction.cost.map_or("unknown".into(), |amount| cost::of_call(amount, &row.metrics)),
            ),
        ]
    });
    Block::table(&columns, rows).into_iter().chain(Block::more(all.len(), MAX_COMPACTIONS)).collect()
}

pub fn diagnostics(batch: &Batch) -> Vec<Block> {
    let all = &batch.snapshot.diagnostics;
    let items = all.iter().take(MAX_DIAGNOSTICS).map(|diagnostic| {
        let end =
            diagnostic.cleared_at.map_or("not cleared".into(), |ts| format!("until {}", batch.clock(ts)));
        // The message about a wait for a person already gives the whole duration.
        let in_all = diagnostic.waited_ms.filter(|_| matches!(diagnostic.cause, Cause::Tool | Cause::Model));
        let end = in_all.map_or(end, |ms| format!("{} in all", duration(ms)));
        let line =
            Line::dim(format!("{} ", batch.clock(diagnostic.ts))).with(Tone::Normal, &diagnostic.message);
        Block::Item(line.with(Tone::Dim, format!(" ({end})")))
    });
    items.chain(Block::more(all.len(), MAX_DIAGNOSTICS)).collect()
}
