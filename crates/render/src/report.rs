//! A report or a comparison, for a terminal, as Markdown or as CSV.

use observe_model::metrics::{CostSource, Metrics};
use observe_model::report::{Change, Comparison, Effort, InputSplit, Key, Report, ReportRow};
use observe_model::text::{count, short_id, usd};

use crate::columns::Column;
use crate::document::{Block, Document};
use crate::words::percent;
use crate::{Line, Style, Tone, cost};

const MAX_BAR: usize = 20;
const MIN_BAR: usize = 5;
/// A smaller part of the input would be shown as 0%.
const LEAST_SHARE: f64 = 0.005;
/// What the figures' columns need, with the gaps and the margin.
const FIGURE_COLUMNS: usize = 38;

#[derive(Clone, Copy)]
pub enum Form {
    Text {
        columns: usize,
        style: Style,
    },
    /// `quotes` says whether a finding may name its command or file.
    Markdown {
        quotes: bool,
    },
}

impl Form {
    fn write(self, document: Document) -> String {
        let sections = document.sections.into_iter().filter(|(_, blocks)| !blocks.is_empty()).collect();
        let document = Document { sections, ..document };
        match self {
            Self::Text { columns, style } => document.text(columns, style),
            Self::Markdown { .. } => document.markdown(),
        }
    }
}

/// `period` is the report's period in words.
pub fn report(report: &Report, by: &[Key], period: &str, form: Form) -> String {
    let (columns, quotes) = match form {
        Form::Text { columns, .. } => (columns, true),
        Form::Markdown { quotes } => (0, quotes),
    };
    let compared =
        report.comparison.iter().filter(|comparison| !comparison.agents.is_empty()).map(|comparison| {
            let periods = Block::Text(Line::dim(format!("{} → {}", comparison.before, comparison.after)));
            ("Against the period before", [periods].into_iter().chain(changes(comparison)).collect())
        });
    let sections =
        [("Cost", rows(report, by, columns))].into_iter().chain(compared).chain(causes(report, quotes));
    form.write(Document {
        title: Line::new(Tone::Bold, format!("{period}: {}", cost::phrase(&report.total))),
        lead: Vec::new(),
        sections: sections.collect(),
    })
}

pub fn comparison(comparison: &Comparison, form: Form) -> String {
    let title = Line::new(
        Tone::Bold,
        format!("Batch {} → {}", short_id(&comparison.before), short_id(&comparison.after)),
    );
    form.write(Document { title, lead: Vec::new(), sections: vec![("By agent", changes(comparison))] })
}

fn label((key, value): &(Key, Option<String>)) -> Line {
    match value {
        Some(id) if *key == Key::Session => Line::plain(short_id(id)),
        Some(value) => Line::plain(value),
        None => Line::dim("unknown"),
    }
}

fn rows(Report { rows, total, .. }: &Report, by: &[Key], columns: usize) -> Vec<Block> {
    let widest = |index: usize| rows.iter().map(|row| label(&row.keys[index]).width()).max().unwrap_or(0) + 2;
    let room = columns.saturating_sub(FIGURE_COLUMNS + (0..by.len()).map(widest).sum::<usize>());
    let cells = if room < MIN_BAR { 0 } else { room.min(MAX_BAR) };
    let most = rows.iter().filter_map(|row| row.metrics.estimated_cost).fold(f64::MIN_POSITIVE, f64::max);
    let row = |ReportRow { keys, metrics }: &ReportRow| {
        let bar = "█".repeat((metrics.estimated_cost.unwrap_or(0.0) / most * cells as f64).ceil() as usize);
        keys.iter()
            .map(label)
            .chain(figures(metrics, Tone::Normal))
            .chain([Line::new(Tone::Accent, bar)])
            .collect()
    };
    let sum = (rows.len() > 1).then(|| {
        let labels =
            [Line::new(Tone::Bold, "Total")].into_iter().chain(by[1..].iter().map(|_| Line::default()));
        labels.chain(figures(total, Tone::Bold)).chain([Line::default()]).collect()
    });
    let keys = by.iter().map(|key| Column::text(key.title()).shrinks_to(10));
    let titles: Vec<_> = keys
        .chain(["Calls", "Tokens", "Cached", "Cost"].map(Column::figure))
        .chain([Column::text("")])
        .collect();
    Block::table(&titles, rows.iter().map(row).chain(sum))
}

fn figures(metrics: &Metrics, tone: Tone) -> [Line; 4] {
    let tokens = metrics.input_tokens.saturating_add(metrics.output_tokens);
    [
        count(metrics.api_calls),
        cost::tokens(tokens, metrics, cost::compact),
        metrics.cache_hit_rate.map(percent).unwrap_or_default(),
        cost::cell(metrics),
    ]
    .map(|figure| Line::new(tone, figure))
}

/// The sections that say why the cost was what it was.
pub(crate) fn causes(report: &Report, quotes: bool) -> [(&'static str, Vec<Block>); 2] {
    let findings = report.waste.iter().map(|finding| {
        let amount = cost::marked(Some(finding.usd), finding.cost_source);
        (Line::new(Tone::Warn, amount), vec![Line::plain(finding.sentence(quotes))])
    });
    [("Input", input(&report.input)), ("Waste", Block::fields(findings))]
}

fn input(split: &InputSplit) -> Vec<Block> {
    let parts = [
        ("system prompt", split.system_prompt),
        ("tool definitions", split.tool_definitions),
        ("system prompt and tools", split.system_and_tools),
        ("tool results", split.tool_results),
        ("conversation", split.conversation),
        ("unknown", split.unknown),
    ];
    let all: f64 = parts.iter().map(|(_, tokens)| *tokens as f64).sum();
    let shown = parts.iter().filter(|(_, tokens)| *tokens as f64 >= all * LEAST_SHARE);
    let field = |(name, tokens): &(&str, u64)| {
        (Line::plain(format!("~{}", percent(*tokens as f64 / all))).right(5), vec![Line::plain(name)])
    };
    Block::fields(shown.filter(|_| all > split.unknown as f64).map(field))
}

fn changes(comparison: &Comparison) -> Vec<Block> {
    let row = |name: Line, change: &Change| {
        let both = |write: &dyn Fn(&Effort) -> String| {
            Line::plain(format!("{} → {}", write(&change.before), write(&change.after)))
        };
        let amount = |effort: &Effort, cost: Option<f64>| {
            if cost.is_none() && (effort.api_calls == 0 || effort.estimated_cost.is_some()) {
                "–".into()
            } else {
                cost::marked(cost, effort.cost_source)
            }
        };
        let has_failures = change.before.failures + change.after.failures > 0;
        vec![
            name,
            both(&|effort| amount(effort, effort.estimated_cost)),
            difference(change),
            both(&|effort| count(effort.api_calls)),
            both(&|effort| amount(effort, effort.cost_per_task)),
            if has_failures { both(&|effort| count(effort.failures)) } else { Line::default() },
        ]
    };
    let total = (comparison.agents.len() > 1).then(|| row(Line::new(Tone::Bold, "Total"), &comparison.total));
    let rows =
        comparison.agents.iter().map(|member| row(Line::plain(&member.agent), &member.change)).chain(total);
    let figures = ["Cost", "Change", "Calls", "A task", "Failures"].map(Column::figure);
    let titles: Vec<_> = [Column::text("Agent").shrinks_to(10)].into_iter().chain(figures).collect();
    Block::table(&titles, rows)
}

fn difference(change: &Change) -> Line {
    let is_exact =
        |effort: &Effort| effort.cost_source == CostSource::Billed || effort.estimated_cost.is_none();
    let mark = if is_exact(&change.before) && is_exact(&change.after) { "" } else { "~" };
    match change.difference() {
        None => Line::dim("unknown"),
        Some(more) if more > 0.0 => Line::new(Tone::Warn, format!("+{mark}{}", usd(more))),
        Some(less) if less < 0.0 => Line::new(Tone::Good, format!("-{mark}{}", usd(-less))),
        Some(_) => Line::dim("none"),
    }
}

/// A row for each of the report's, and none for the total. What is unknown is empty.
pub fn csv(report: &Report, by: &[Key]) -> String {
    const FIGURES: &str = "apiCalls,callsWithoutUsage,inputTokens,outputTokens,cacheReadTokens,cacheWriteTokens,cacheHitRate,estimatedCost,costSource";
    let titles = by.iter().map(|key| key.title().to_lowercase()).chain([FIGURES.into()]).collect();
    let row = |ReportRow { keys, metrics }: &ReportRow| {
        let Metrics { api_calls, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, .. } =
            metrics;
        let is_unknown = cost::lacks_tokens(input_tokens.saturating_add(*output_tokens), metrics);
        let tokens = [input_tokens, output_tokens, cache_read_tokens, cache_write_tokens]
            .map(|tokens| if is_unknown { String::new() } else { tokens.to_string() });
        let counts = [api_calls, &metrics.calls_without_usage].map(u64::to_string).into_iter().chain(tokens);
        let rest = [
            metrics.cache_hit_rate.map(|rate| format!("{rate:.4}")).unwrap_or_default(),
            metrics.estimated_cost.map(|cost| cost.to_string()).unwrap_or_default(),
            format!("{:?}", metrics.cost_source).to_lowercase(),
        ];
        keys.iter()
            .map(|(_, value)| cell(value.as_deref().unwrap_or_default()))
            .chain(counts)
            .chain(rest)
            .collect()
    };
    [titles]
        .into_iter()
        .chain(report.rows.iter().map(row))
        .map(|cells: Vec<String>| cells.join(",") + "\n")
        .collect()
}

/// A spreadsheet takes a cell that begins with one of these signs for a formula, unless an apostrophe comes first.
/// Some split cells at a semicolon, so a sign after one gets an apostrophe too.
fn cell(text: &str) -> String {
    let guarded = |part: &str| {
        if part.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{part}") } else { part.into() }
    };
    let text = Line::plain(text).paint(Style::Plain).split(';').map(guarded).collect::<Vec<_>>().join(";");
    if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
