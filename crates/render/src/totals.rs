//! The batch's totals, shown under the agents' rows.

use observe_model::snapshot::{BatchState, Snapshot};
use observe_model::text::count;

use super::words::{percent, seconds};
use super::{Line, Tone, cost};

pub fn phrases(snapshot: &Snapshot, width: usize) -> Vec<Line> {
    let totals = &snapshot.totals;
    let tokens = |write: fn(u64) -> String| {
        let [input, output] =
            [totals.input_tokens, totals.output_tokens].map(|number| cost::tokens(number, totals, write));
        Line::new(Tone::Bold, "Batch total: ").with(Tone::Normal, format!("{input} input / {output} output"))
    };
    let cost = match cost::source(totals) {
        Some(source) => Line::new(Tone::Bold, cost::cell(totals)).with(Tone::Normal, format!(" {source}")),
        None => Line::new(if totals.api_calls == 0 { Tone::Dim } else { Tone::Warn }, cost::phrase(totals)),
    };
    let elapsed = Line::plain(format!("{} elapsed", seconds(snapshot.elapsed_ms)));
    let crashed = (snapshot.state == BatchState::Crashed).then(|| Line::new(Tone::Bad, "crashed"));
    let is_live = snapshot.state == BatchState::Live;
    let rate = if is_live { snapshot.recent_cost_per_minute } else { snapshot.cost_per_minute };
    let rate = rate.map(|rate| format!("{}/min", cost::marked(Some(rate), totals.cost_source)));
    let cache = totals.cache_hit_rate.map(|rate| format!("{} cache hits", percent(rate)));

    let tokens =
        Some(tokens(count)).filter(|exact| exact.width() <= width).unwrap_or_else(|| tokens(cost::compact));
    let rates = Line::flow([rate, cache].into_iter().flatten().map(Line::dim), width);
    [tokens, cost, elapsed].into_iter().chain(crashed).chain(rates).collect()
}
