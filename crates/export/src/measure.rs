//! The figures that a span adds to the metrics, which OTLP and `StatsD` then name in their own ways.

use std::collections::{BTreeMap, BTreeSet};

use observe_model::output::{Ending, Span, SpanKind};
use observe_model::text::plain;
use observe_model::usage::{PriceSource, Tally};

/// The most values of one label. Models invent names for sub-agents and tools, and backends charge for each series.
const MAX_VALUES: usize = 100;
const MAX_LABEL_SETS: usize = 2000;
const MAX_VALUE_CHARS: usize = 100;
const OTHER: &str = "other";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instrument {
    Calls,
    InputTokens,
    OutputTokens,
    CacheReadTokens,
    CacheWriteTokens,
    ReasoningTokens,
    /// In nano-credits.
    Cost,
    Diagnostics,
    /// This and those below are times in milliseconds; those above are counts.
    CallTime,
    ToolTime,
    WaitTime,
    AgentTime,
    BatchTime,
}

impl Instrument {
    pub fn is_time(self) -> bool {
        self >= Self::CallTime
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    Agent,
    Model,
    Provider,
    Tool,
    Cause,
    CostSource,
    Error,
}

pub type Labels = Vec<(Label, String)>;

pub struct Measure {
    pub instrument: Instrument,
    pub labels: Labels,
    pub value: u64,
}

/// The label values that have been used. Once there are too many, a new one becomes `other`.
#[derive(Default)]
pub struct LabelValues {
    values: BTreeMap<Label, BTreeSet<String>>,
    sets: BTreeSet<Labels>,
}

impl LabelValues {
    pub fn labels(&mut self, given: &[(Label, &str)], error: Option<&str>) -> Labels {
        let given = given.iter().copied().chain(error.map(|error| (Label::Error, error)));
        let mut labels: Labels = given.map(|(label, value)| (label, self.value(label, value))).collect();
        if !admit(&mut self.sets, &labels, MAX_LABEL_SETS) {
            let names =
                labels.iter_mut().filter(|(label, _)| !matches!(label, Label::Cause | Label::CostSource));
            names.for_each(|(_, value)| *value = OTHER.into());
        }
        labels
    }

    fn value(&mut self, label: Label, value: &str) -> String {
        let value = plain(value, MAX_VALUE_CHARS);
        if admit(self.values.entry(label).or_default(), &value, MAX_VALUES) { value } else { OTHER.into() }
    }

    pub fn measure(&mut self, span: &Span, provider: Option<&str>) -> Vec<Measure> {
        let agent = (Label::Agent, span.who.name());
        let (instrument, subject) = match span.kind {
            SpanKind::Agent => (Instrument::AgentTime, None),
            SpanKind::Model | SpanKind::Compaction => {
                (Instrument::CallTime, Some((Label::Model, &*span.name)))
            }
            SpanKind::Tool => (Instrument::ToolTime, Some((Label::Tool, &*span.name))),
            SpanKind::Person | SpanKind::Retry => {
                (Instrument::WaitTime, Some((Label::Cause, wait_cause(span))))
            }
            SpanKind::Hook | SpanKind::Skill => return Vec::new(),
        };
        let provider =
            provider.filter(|_| instrument == Instrument::CallTime).map(|name| (Label::Provider, name));
        let mut measures = Vec::new();
        // A span that charges several calls at once doesn't give the duration of any one of them.
        if span.charge.as_ref().is_none_or(|charge| charge.tally.calls == 1) {
            let labels = self.labels(
                &[agent].into_iter().chain(subject).chain(provider).collect::<Vec<_>>(),
                error_type(&span.ending),
            );
            measures.push(Measure { instrument, labels, value: (span.end - span.start).max(0) as u64 });
        }
        if let Some(charge) = &span.charge {
            let by: Vec<_> = [agent, (Label::Model, &charge.model)].into_iter().chain(provider).collect();
            self.charge(&by, &charge.tally, &mut measures);
        }
        measures
    }

    fn charge(&mut self, by: &[(Label, &str)], tally: &Tally, out: &mut Vec<Measure>) {
        let labels = self.labels(by, None);
        let counts = [
            (Instrument::Calls, tally.calls),
            (Instrument::InputTokens, tally.tokens.input),
            (Instrument::OutputTokens, tally.tokens.output),
            (Instrument::CacheReadTokens, tally.tokens.cache_read),
            (Instrument::CacheWriteTokens, tally.tokens.cache_write),
            (Instrument::ReasoningTokens, tally.tokens.reasoning),
        ];
        let counts = counts.into_iter().filter(|(_, value)| *value > 0);
        out.extend(counts.map(|(instrument, value)| Measure { instrument, labels: labels.clone(), value }));
        for (source, money) in PriceSource::ALL.into_iter().zip(tally.money) {
            let Some(money) = money else { continue };
            let source = if source == PriceSource::Credits { "billed" } else { "estimated" };
            let labels = self.labels(&[by, &[(Label::CostSource, source)]].concat(), None);
            out.push(Measure { instrument: Instrument::Cost, labels, value: money.0 });
        }
    }
}

/// Whether `value` is in the set, or there was room to add it.
fn admit<T: Ord + Clone>(set: &mut BTreeSet<T>, value: &T, max: usize) -> bool {
    set.contains(value) || (set.len() < max && set.insert(value.clone()))
}

/// What a wait was for: `permission`, `user_input` or `retry`.
pub fn wait_cause(span: &Span) -> &str {
    if span.kind == SpanKind::Retry { "retry" } else { &span.name }
}

pub fn error_type(ending: &Ending) -> Option<&str> {
    match ending {
        Ending::Done => None,
        Ending::Failed { code, .. } => Some(code),
        Ending::Unfinished => Some("unfinished"),
    }
}
