//! How far the figures can be trusted.

use observe_model::text::{count, counted, usd};
use observe_model::usage::Money;
use observe_model::validation::{CREDITS_FIELD, Difference, ValidationStatus};

use super::{Batch, Block};
use crate::{Line, Tone, words};

/// Sessions with the same verdict share a line.
pub fn validation(batch: &Batch) -> Vec<Block> {
    let mut verdicts: Vec<(ValidationStatus, String, Vec<&str>)> = Vec::new();
    for session in &batch.snapshot.sessions {
        let validation = &session.validation;
        let why = match (validation.status, &validation.reason) {
            (ValidationStatus::Match, _) => "our count agrees with the runtime's".into(),
            (_, Some(reason)) => reason.clone(),
            (_, None) => validation.differences.iter().map(difference).collect::<Vec<_>>().join("; "),
        };
        match verdicts.iter_mut().find(|(status, same, _)| (*status, same) == (validation.status, &why)) {
            Some((.., names)) => names.push(&session.agent_name),
            None => verdicts.push((validation.status, why, vec![&session.agent_name])),
        }
    }
    verdicts.sort_by_key(|(status, ..)| std::cmp::Reverse(*status));
    let item = |(status, why, names): (_, String, Vec<&str>)| {
        let verdict = match status {
            ValidationStatus::Match => Line::new(Tone::Good, "match"),
            ValidationStatus::Mismatch => Line::new(Tone::Bad, "mismatch"),
            ValidationStatus::Incomplete => Line::new(Tone::Warn, "incomplete"),
            ValidationStatus::Unavailable => Line::plain("unavailable"),
        };
        let who = words::names(names.into_iter(), "session");
        Block::Item(verdict.with(Tone::Normal, format!(" for {who}: {why}")))
    };
    verdicts.into_iter().map(item).collect()
}

fn difference(Difference { model, field, observed, reported }: &Difference) -> String {
    if field == CREDITS_FIELD {
        let [observed, reported] = [observed, reported].map(|credits| usd(Money(*credits).usd()));
        return format!("the bill is {observed} by our count and {reported} by the runtime's");
    }
    format!("{model} {field} is {} by our count and {} by the runtime's", count(*observed), count(*reported))
}

pub fn warnings(batch: &Batch) -> Vec<Block> {
    let health = &batch.snapshot.health;
    let losses = [
        (health.skipped_lines, "Skipped", "damaged line", ""),
        (health.dropped_events, "The log lacks", "event", " that could not be written"),
        (health.refused_events, "Refused", "value", " given as an event"),
        (health.altered_events, "Altered", "event", " that could not be logged as given"),
        (health.invalid_usage, "Ignored a bad token count in", "call", ""),
        (health.undelivered_otlp, "The OTLP receiver did not get", "item", ""),
        (health.undelivered_statsd, "The StatsD server did not get", "line", ""),
        (health.undelivered_webhook, "The webhook did not get", "item", ""),
    ];
    let losses = (losses.into_iter().filter(|(number, ..)| *number > 0))
        .map(|(number, before, noun, after)| format!("{before} {}{after}.", counted(number, noun)));
    let warnings = batch.snapshot.warnings.iter().map(|warning| warning.message.clone());
    losses.chain(warnings).map(|message| Block::Item(Line::new(Tone::Warn, message))).collect()
}
