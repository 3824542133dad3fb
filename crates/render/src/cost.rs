//! Formats money and tokens. An unknown figure is never shown as zero, nor an estimate as a billed cost.

use std::borrow::Cow;

use observe_model::metrics::{CostSource, Metrics};
use observe_model::snapshot::AgentRow;
use observe_model::text::{count, usd};
use observe_model::usage::PriceSource;

pub const UNAVAILABLE: &str = "cost tracking unavailable";

/// For a cell: `$0.0410` billed, `~$0.0410` estimated, `≥$0.0410` partial, or `unknown`.
pub fn marked(cost: Option<f64>, source: CostSource) -> String {
    cost.map_or("unknown".into(), |cost| format!("{}{}", source.mark(), usd(cost)))
}

/// As [`marked`], and a dash before the first call.
pub fn cell(metrics: &Metrics) -> String {
    if has_no_usage(metrics) { "–".into() } else { marked(metrics.estimated_cost, metrics.cost_source) }
}

/// No calls is not enough: a usage checkpoint gives a cost without calls, and [`as_lower_bound`] marks missing usage.
pub fn has_no_usage(metrics: &Metrics) -> bool {
    metrics.api_calls == 0 && metrics.calls_without_usage == 0 && metrics.estimated_cost.is_none()
}

/// Makes figures show as lower bounds or as unknown. For an agent some of whose usage went to the unattributed row.
pub fn as_lower_bound(metrics: &Metrics) -> Metrics {
    Metrics { calls_without_usage: metrics.calls_without_usage.max(1), ..metrics.clone() }
}

/// A row's figures as they are shown.
pub fn of_row(row: &AgentRow) -> Cow<'_, Metrics> {
    if row.has_unattributed_usage {
        Cow::Owned(as_lower_bound(&row.metrics))
    } else {
        Cow::Borrowed(&row.metrics)
    }
}

/// The cost of one call among `metrics`. Its source is not kept, so it shows as billed only if all priced calls are.
pub fn of_call(cost: f64, metrics: &Metrics) -> String {
    let is_billed = metrics.priced_by == [PriceSource::Credits];
    marked(Some(cost), if is_billed { CostSource::Billed } else { CostSource::Estimated })
}

/// Where the cost came from: `billed (4.1 credits)`, `estimated from list prices`. `None` without a cost.
pub fn source(metrics: &Metrics) -> Option<String> {
    metrics.estimated_cost?;
    let bases = metrics.priced_by.iter().filter_map(|source| match source {
        PriceSource::Credits => None,
        PriceSource::SdkCost => Some("the SDK's cost"),
        PriceSource::Rates => Some("your rates"),
        PriceSource::PriceList => Some("list prices"),
    });
    let bases = bases.collect::<Vec<_>>().join(" and ");
    let priced = match metrics.billed_credits.map(credits) {
        Some(credits) if bases.is_empty() => format!("billed ({credits})"),
        Some(credits) => format!("part billed ({credits}), part estimated from {bases}"),
        None => format!("estimated from {bases}"),
    };
    let is_partial = metrics.cost_source == CostSource::Partial;
    Some(if is_partial { format!("{priced}, plus calls of unknown cost") } else { priced })
}

/// The cost with its source: `$0.0410 billed (4.1 credits)`, or why there is none.
pub fn phrase(metrics: &Metrics) -> String {
    match source(metrics) {
        Some(source) => format!("{} {source}", cell(metrics)),
        None if has_no_usage(metrics) => "no cost yet".into(),
        None => UNAVAILABLE.into(),
    }
}

/// `1 credit`, `4.1 credits`, `0.0012 credits`
fn credits(amount: f64) -> String {
    let figure = usd(amount);
    let figure = figure.trim_start_matches('$').trim_end_matches('0').trim_end_matches('.');
    format!("{figure} credit{}", if figure == "1" { "" } else { "s" })
}

/// Formats a token count of `metrics` with `write`. It reads `≥2,341` if some calls reported no usage.
pub fn tokens(number: u64, metrics: &Metrics, write: fn(u64) -> String) -> String {
    match metrics.calls_without_usage {
        _ if lacks_tokens(number, metrics) => "unknown".into(),
        0 => write(number),
        _ => format!("≥{}", write(number)),
    }
}

/// Whether a count of no tokens stands for an unknown number.
pub fn lacks_tokens(number: u64, metrics: &Metrics) -> bool {
    number == 0
        && (metrics.calls_without_usage > 0 || (metrics.api_calls == 0 && metrics.estimated_cost.is_some()))
}

/// `950`, `12.3k`, `456k`, `1.2M`: rounded down, so that a lower bound stays one.
pub fn compact(number: u64) -> String {
    let units = [(1_000_000_000, 'G'), (1_000_000, 'M'), (1000, 'k')];
    match units.into_iter().find(|(unit, _)| number >= *unit) {
        Some((unit, letter)) if number / unit < 100 => {
            format!("{}.{}{letter}", number / unit, number % unit * 10 / unit)
        }
        Some((unit, letter)) => format!("{}{letter}", count(number / unit)),
        None => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn priced(cost_source: CostSource, priced_by: &[PriceSource], billed_credits: Option<f64>) -> String {
        let (estimated_cost, priced_by) = (Some(0.041), priced_by.into());
        phrase(&Metrics {
            api_calls: 2,
            estimated_cost,
            cost_source,
            priced_by,
            billed_credits,
            ..Metrics::default()
        })
    }

    #[test]
    fn a_cost_names_its_source() {
        use PriceSource::{Credits, PriceList, Rates};
        assert_eq!(priced(CostSource::Billed, &[Credits], Some(4.1)), "$0.0410 billed (4.1 credits)");
        assert_eq!(priced(CostSource::Estimated, &[Rates], None), "~$0.0410 estimated from your rates");
        assert_eq!(
            priced(CostSource::Mixed, &[Credits, PriceList], Some(1.0)),
            "~$0.0410 part billed (1 credit), part estimated from list prices"
        );
        assert_eq!(
            priced(CostSource::Partial, &[Credits], Some(10.0)),
            "≥$0.0410 billed (10 credits), plus calls of unknown cost"
        );
    }

    #[test]
    fn what_is_unknown_never_reads_as_zero() {
        let metrics = Metrics { api_calls: 1, calls_without_usage: 1, ..Metrics::default() };
        assert_eq!([phrase(&metrics), cell(&metrics)], [UNAVAILABLE, "unknown"]);
        assert_eq!([0, 1200].map(|number| tokens(number, &metrics, count)), ["unknown", "≥1,200"]);
    }

    #[test]
    fn one_call_reads_as_billed_only_where_no_call_was_estimated() {
        use PriceSource::{Credits, Rates};
        let call = |priced_by| of_call(0.02, &Metrics { priced_by, ..Metrics::default() });
        assert_eq!(
            [vec![Credits], vec![Rates], vec![Credits, Rates]].map(call),
            ["$0.0200", "~$0.0200", "~$0.0200"]
        );
    }

    #[test]
    fn compact_counts_keep_three_digits() {
        assert_eq!([950, 12_399, 456_789, 1_250_000].map(compact), ["950", "12.3k", "456k", "1.2M"]);
    }
}
