//! What the batch cost, and on what.

use observe_model::metrics::{CostSource, Metrics};
use observe_model::snapshot::AgentRow;
use observe_model::spend::Spend;
use observe_model::text::count;

use super::{Batch, Block, Member};
use crate::columns::Column;
use crate::words::{joined, percent};
use crate::{Line, Tone, cost};

const MAX_TASKS: usize = 5;

fn columns(subject: &'static str) -> [Column; 6] {
    let [calls, input, cached, output, cost] =
        ["Calls", "Input", "Cached", "Output", "Cost"].map(Column::figure);
    [Column::text(subject).shrinks_to(12), calls, input, cached, output, cost]
}

fn row(label: Line, metrics: &Metrics, tone: Tone) -> Vec<Line> {
    let cached = metrics.cache_read_tokens as f64 / metrics.input_tokens.max(1) as f64;
    let figures = [
        count(metrics.api_calls),
        cost::tokens(metrics.input_tokens, metrics, count),
        if metrics.input_tokens > 0 { percent(cached.min(1.0)) } else { String::new() },
        cost::tokens(metrics.output_tokens, metrics, count),
        cost::cell(metrics),
    ];
    std::iter::once(label).chain(figures.map(|figure| Line::new(tone, figure))).collect()
}

fn member_row(member: &Member) -> Vec<Line> {
    let metrics = member.metrics();
    if !member.rows.iter().any(|row| row.has_unattributed_usage) {
        return row(member.label(), &metrics, Tone::Normal);
    }
    let metrics = Metrics { cost_source: CostSource::Partial, ..cost::as_lower_bound(&metrics) };
    let mut cells = row(member.label(), &metrics, Tone::Normal);
    cells[1] = Line::plain(cost::tokens(metrics.api_calls, &metrics, count));
    cells
}

pub fn by_agent(Batch { snapshot, members, .. }: &Batch) -> Vec<Block> {
    let totals = &snapshot.totals;
    if Spend::of(totals).is_nothing() {
        return Vec::new();
    }
    let rows = members.iter().map(member_row);
    let total = (members.len() > 1).then(|| row(Line::new(Tone::Bold, "Total"), totals, Tone::Bold));
    let mut blocks = Block::table(&columns("Agent"), rows.chain(total));
    let notes = [
        snapshot
            .cost_per_minute
            .map(|rate| format!("{} a minute", cost::marked(Some(rate), totals.cost_source))),
        (totals.cache_write_tokens > 0)
            .then(|| format!("{} tokens written to the cache", count(totals.cache_write_tokens))),
        (totals.reasoning_tokens > 0).then(|| format!("{} reasoning tokens", count(totals.reasoning_tokens))),
    ];
    blocks.extend(joined(notes, " · ").map(|notes| Block::Text(Line::dim(notes))));
    blocks
}

pub fn by_model(Batch { snapshot, .. }: &Batch) -> Vec<Block> {
    let rows = snapshot.totals.model_breakdown.iter().map(|(name, model)| {
        let metrics = Metrics {
            api_calls: model.calls,
            calls_without_usage: model.calls_without_usage,
            input_tokens: model.input_tokens,
            output_tokens: model.output_tokens,
            cache_read_tokens: model.cache_read_tokens,
            estimated_cost: model.cost,
            cost_source: model.cost_source,
            ..Metrics::default()
        };
        row(Line::plain(name), &metrics, Tone::Normal)
    });
    Block::table(&columns("Model"), rows)
}

const fn ranking(subject: &'static str) -> [Column; 5] {
    [
        Column::figure("Cost"),
        Column::figure("Calls"),
        Column::figure("Tokens"),
        Column::text("Agent").shrinks_to(16),
        Column::text(subject).shrinks_to(16),
    ]
}

/// The costliest tasks of sub-agents, ranked by each sub-agent's own usage.
pub fn tasks(Batch { snapshot, .. }: &Batch) -> Vec<Block> {
    let tokens = |row: &AgentRow| row.metrics.input_tokens.saturating_add(row.metrics.output_tokens);
    let spent = |row: &AgentRow| row.metrics.estimated_cost.unwrap_or(0.0);
    let mut tasks: Vec<_> = snapshot
        .agents
        .iter()
        .filter(|row| row.depth > 0 && row.is_agent() && row.metrics.api_calls > 0)
        .collect();
    tasks.sort_by(|a, b| spent(b).total_cmp(&spent(a)).then(tokens(b).cmp(&tokens(a))));
    let rows = tasks.into_iter().take(MAX_TASKS).map(|row| {
        let cells = [
            cost::cell(&row.metrics),
            count(row.metrics.api_calls),
            cost::tokens(tokens(row), &row.metrics, count),
            row.agent_name.clone(),
            row.task.clone().unwrap_or_default(),
        ];
        cells.map(Line::plain).to_vec()
    });
    Block::table(&ranking("Task"), rows)
}

pub fn prompts(batch: &Batch) -> Vec<Block> {
    let rows = batch.snapshot.costliest_prompts.iter().map(|row| {
        let metrics = &Metrics {
            api_calls: row.api_calls,
            calls_without_usage: row.calls_without_usage,
            ..Metrics::default()
        };
        let cells = [
            cost::marked(row.cost, row.cost_source),
            count(row.api_calls),
            cost::tokens(row.tokens, metrics, count),
            row.agent_name.clone(),
            row.prompt.clone().unwrap_or_else(|| format!("the one at {}", batch.clock(row.ts))),
        ];
        cells.map(Line::plain).to_vec()
    });
    Block::table(&ranking("Prompt"), rows)
}
