//! Sums a batch's measures into counters and histograms.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use observe_config::export::Otlp;
use observe_model::usage::Money;
use prost::Message;

use super::Resource;
use super::proto::{self, KeyValue, attribute, nanos};
use crate::measure::{Instrument, Label, Labels, Measure};
use crate::queue::{Parcel, Queue};

/// Buckets double from 10 ms as the conventions advise, and go on to three hours, since agents take that long.
const BOUNDS: usize = 21;

/// Unless the user sets an interval, totals that have not changed are sent again this often.
const IDLE_INTERVAL: Duration = Duration::from_mins(1);
/// Unless the user sets an interval, a changed counter is queued after this long, since a signal may kill the process
/// at any time. Adding the engine's tick and the queue's own wait, it is sent within five seconds.
const MAX_COUNTER_DELAY: Duration = Duration::from_secs(2);

fn bounds_ms() -> impl Iterator<Item = u64> {
    (0..BOUNDS).map(|power| 10 << power)
}

pub struct Meter {
    /// When the sums are next to be sent.
    pub due: Instant,
    interval: Option<Duration>,
    is_delta: bool,
    /// When the sums began.
    since: i64,
    sums: BTreeMap<(Resource, Instrument), BTreeMap<Labels, Series>>,
}

#[derive(Default)]
struct Series {
    sum: u64,
    /// Empty for a counter.
    buckets: Vec<u64>,
}

impl Meter {
    pub fn new(plan: &Otlp, since: i64) -> Self {
        let interval = plan.metric_interval;
        Self { due: next_due(interval), interval, is_delta: plan.delta, since, sums: BTreeMap::new() }
    }

    pub fn add(&mut self, resource: Resource, Measure { instrument, labels, value }: Measure) {
        let series = self.sums.entry((resource, instrument)).or_default().entry(labels).or_default();
        series.sum = series.sum.saturating_add(value);
        if instrument.is_time() {
            series.buckets.resize(BOUNDS + 1, 0);
            series.buckets[bounds_ms().take_while(|&bound| bound < value).count()] += 1;
        } else if self.interval.is_none() {
            self.due = self.due.min(Instant::now() + MAX_COUNTER_DELAY);
        }
    }

    pub fn flush(&mut self, ts: i64, queue: &Queue) {
        self.due = next_due(self.interval);
        // A point must end after it starts, even if the clock has been set back.
        let ts = ts.max(self.since + 1);
        for ((resource, instrument), all) in &self.sums {
            let bytes = self.metric(*instrument, all, ts).encode_to_vec();
            queue.push(Parcel { resource: Some(resource.clone()), bytes, items: all.len() as u64 });
        }
        if self.is_delta {
            (self.since, self.sums) = (ts, BTreeMap::new());
        }
    }

    fn metric(&self, instrument: Instrument, all: &BTreeMap<Labels, Series>, ts: i64) -> proto::Metric {
        let (name, unit) = describe(instrument);
        let mut metric = proto::Metric { name: name.into(), unit: unit.into(), sum: None, histogram: None };
        let temporality = if self.is_delta { proto::DELTA } else { proto::CUMULATIVE };
        let (start, time) = (nanos(self.since), nanos(ts));
        if instrument.is_time() {
            let points = all.iter().map(|(labels, series)| proto::HistogramPoint {
                start,
                time,
                count: series.buckets.iter().sum(),
                sum: Some(series.sum as f64 / 1000.0),
                bucket_counts: series.buckets.clone(),
                bounds: bounds_ms().map(|ms| ms as f64 / 1000.0).collect(),
                attributes: attributes(name, labels),
            });
            metric.histogram = Some(proto::Histogram { points: points.collect(), temporality });
        } else {
            let is_cost = instrument == Instrument::Cost;
            let points = all.iter().map(|(labels, series)| proto::NumberPoint {
                start,
                time,
                double: is_cost.then(|| Money(series.sum).usd()),
                int: (!is_cost).then(|| series.sum.try_into().unwrap_or(i64::MAX)),
                attributes: attributes(name, labels),
            });
            metric.sum = Some(proto::Sum { points: points.collect(), temporality, is_monotonic: true });
        }
        metric
    }
}

fn next_due(interval: Option<Duration>) -> Instant {
    Instant::now() + interval.unwrap_or(IDLE_INTERVAL)
}

/// The name and unit.
fn describe(instrument: Instrument) -> (&'static str, &'static str) {
    match instrument {
        Instrument::Calls => ("squad.calls", "{call}"),
        Instrument::InputTokens => ("gen_ai.client.inference.usage.input_tokens", "{token}"),
        Instrument::OutputTokens => ("gen_ai.client.inference.usage.output_tokens", "{token}"),
        Instrument::CacheReadTokens => ("gen_ai.client.inference.usage.cache_read.input_tokens", "{token}"),
        Instrument::CacheWriteTokens => ("gen_ai.client.inference.usage.cache_write.input_tokens", "{token}"),
        Instrument::ReasoningTokens => ("gen_ai.client.inference.usage.reasoning.output_tokens", "{token}"),
        Instrument::Cost => ("squad.cost.usd", "{USD}"),
        Instrument::Diagnostics => ("squad.diagnostics", "{diagnostic}"),
        Instrument::CallTime => ("gen_ai.client.inference.duration", "s"),
        Instrument::ToolTime => ("gen_ai.execute_tool.duration", "s"),
        Instrument::WaitTime => ("squad.wait.duration", "s"),
        Instrument::AgentTime => ("gen_ai.invoke_agent.duration", "s"),
        Instrument::BatchTime => ("gen_ai.invoke_workflow.duration", "s"),
    }
}

fn attributes(metric: &str, labels: &Labels) -> Vec<KeyValue> {
    let key = |label| match label {
        Label::Agent => "gen_ai.agent.name",
        Label::Model => "gen_ai.request.model",
        Label::Provider => "gen_ai.provider.name",
        Label::Tool => "gen_ai.tool.name",
        Label::Cause => "squad.cause",
        Label::CostSource => "squad.cost.source",
        Label::Error => "error.type",
    };
    let mut all: Vec<_> = labels.iter().map(|(label, value)| attribute(key(*label), &**value)).collect();
    // The conventions require these.
    if metric.starts_with("gen_ai.client.inference.") {
        all.push(attribute("gen_ai.operation.name", "chat"));
    }
    if metric.starts_with("gen_ai.client.inference.usage.") {
        all.push(attribute("gen_ai.token.modality", "unknown"));
    }
    all
}
