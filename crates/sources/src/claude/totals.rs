//! The runtime's totals, and how much of them is new.
//!
//! They are cumulative: over a session's prompts, and in newer versions over its resumes and into its forks. They come
//! with each result, when `wrap()` asks for them, and in a transcript when the runtime exits.

use std::collections::BTreeMap;

use super::figures::{Figures, ModelFigures, difference, has_grown};
use super::message::Message;
use super::types::Kind;
use crate::fields::Fields;

/// What some totals add to those before them.
pub struct Gain {
    pub figures: ModelFigures,
    /// For each model, whether the runtime had its price, if it says so. Without one it uses another model's.
    pub knows_price: BTreeMap<String, bool>,
}

#[derive(Default)]
pub struct RunningTotals {
    /// The latest totals; `None` while it is unknown what the session began with.
    latest: Option<ModelFigures>,
    /// When the runtime began the count that `latest` is of, where it says so.
    counted_since: Option<u64>,
    /// What polls have gained since the latest result. The next result counts that again.
    polled: ModelFigures,
}

impl RunningTotals {
    pub fn from_zero() -> Self {
        Self { latest: Some(ModelFigures::default()), ..Self::default() }
    }

    pub fn has_been_polled(&self) -> bool {
        !self.polled.is_empty()
    }

    /// Takes the totals in `message`. Returns `None` if they only give the point to count from.
    pub fn advance(&mut self, message: &Message) -> Option<Gain> {
        let data = &message.data;
        let entries = match message.kind {
            Kind::Poll => data.object("session").object("model_usage"),
            _ => data.object("modelUsage"),
        };
        let totals = by_model(&entries);
        let figures = match message.kind {
            Kind::Result => self.at_result(data, totals),
            Kind::Poll => self.at_poll(totals)?,
            Kind::Baseline => {
                (self.latest, self.counted_since) =
                    (data.has("modelUsage").then_some(totals), data.amount("startTime"));
                return None;
            }
            _ => self.at_exit(data.amount("startTime"), totals)?,
        };
        let of_all = data.flag("hasUnknownModelCost").map(|has_unknown| !has_unknown).filter(|&knows| knows);
        let knows_price = entries.objects().filter_map(|(model, entry)| {
            let of_model = entry.string("costBasis").map(|basis| basis != "unknown");
            Some((without_options(&model).into(), of_model.or(of_all)?))
        });
        Some(Gain { figures, knows_price: knows_price.collect() })
    }

    fn at_result(&mut self, data: &Fields, totals: ModelFigures) -> ModelFigures {
        const SINCE_LAST: &str = "model_usage_since_last_result";
        let polled = std::mem::take(&mut self.polled);
        let gained = if data.has(SINCE_LAST) {
            difference(&by_model(&data.object(SINCE_LAST)), &polled)
        } else {
            // Versions without that field start afresh at each resume, and their stream doesn't show a resume. Totals
            // that go on must have grown by at least the input of this prompt's own calls.
            let own_input = Figures::of_call(&data.object("usage")).input();
            let input = |figures: &ModelFigures| figures.values().map(|figures| figures.input()).sum::<u64>();
            let continued = self.latest.as_ref().filter(|latest| has_grown(latest, &totals));
            let gained = continued.map(|latest| difference(&totals, latest));
            gained
                .filter(|gained| input(gained) + input(&polled) >= own_input)
                .unwrap_or_else(|| totals.clone())
        };
        // A result that a local command or a crash gives can have no totals, though the count goes on.
        if !totals.is_empty() {
            self.latest = Some(totals);
        }
        gained
    }

    fn at_poll(&mut self, totals: ModelFigures) -> Option<ModelFigures> {
        // An answer can be overtaken by a result.
        if self.latest.as_ref().is_some_and(|latest| !has_grown(latest, &totals)) {
            return None;
        }
        let gained = self.latest.as_ref().map(|latest| difference(&totals, latest));
        self.latest = Some(totals);
        for (model, figures) in gained.iter().flat_map(ModelFigures::iter) {
            let sum = self.polled.entry(model);
            *sum = sum.plus(*figures);
        }
        gained
    }

    fn at_exit(&mut self, counted_since: Option<u64>, totals: ModelFigures) -> Option<ModelFigures> {
        let is_same_count = std::mem::replace(&mut self.counted_since, counted_since) == counted_since;
        let gained = match &self.latest {
            Some(latest) if is_same_count => difference(&totals, latest),
            Some(_) => totals.clone(),
            None => {
                self.latest = Some(totals);
                return None;
            }
        };
        // A file that holds a stretch twice repeats earlier totals, which must not lower the point to count from.
        if !is_same_count || self.latest.as_ref().is_some_and(|latest| has_grown(latest, &totals)) {
            self.latest = Some(totals);
        }
        Some(gained)
    }
}

fn by_model(entries: &Fields) -> ModelFigures {
    let mut totals = ModelFigures::default();
    for (model, entry) in entries.objects() {
        let sum = totals.entry(without_options(&model));
        *sum = sum.plus(Figures::of_totals(&entry));
    }
    totals
}

/// The totals name a model as it was asked for, such as `claude-sonnet-4-5[1m]` for a long context.
fn without_options(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}
