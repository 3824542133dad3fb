//! Sends a batch to OTLP, `StatsD` and webhook receivers, live or from its log.
//!
//! An [`Exporter`] encodes the reducer's outputs on its caller's thread and queues them. The exporter does
//! no I/O and never waits. The [`ExportThread`] does the sending.

mod chat;
mod content;
mod http;
mod measure;
mod otlp;
mod provider;
mod queue;
mod statsd;
mod thread;
mod tls;
mod webhook;

use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use observe_config::export::{Traceparent, WebhookFormat, WebhookKind};
use observe_model::alert::Alert;
use observe_model::emission::{Emission, Strip};
use observe_model::output::{Ending, Output, Span};
use observe_model::own::{Losses, Warning};
use observe_model::record::Workspace;
use observe_model::snapshot::{BatchState, Diagnostic, Summary};
use observe_reducer::State;
use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use self::measure::{Instrument, Label, LabelValues, Measure, error_type};
use self::otlp::{Meter, Resource, Resources, Trace};
use self::provider::Providers;
pub use self::queue::Deliveries;
use self::queue::Parcel;
pub use self::thread::{Channel, ExportThread, Mode};

/// The longest that a receiver can hold up `close()` or the end of the process.
pub const CLOSE_LIMIT: Duration = Duration::from_secs(3);

/// What every trace, span and webhook id is derived from. It is all in the log, so each export of a batch gives the
/// same ids.
struct BatchIdentity {
    id: String,
    started_at: i64,
    /// Later than `started_at` for a run that reopened the batch.
    run_started_at: i64,
    /// A hash of `id` and `started_at`. The id alone won't do: two machines may both have a batch `nightly`.
    hash: u128,
}

impl BatchIdentity {
    fn new(id: &str, started_at: i64, run_started_at: i64) -> Self {
        let hash = xxh3_128_with_seed(id.as_bytes(), started_at as u64).max(1);
        Self { id: id.into(), started_at, run_started_at, hash }
    }

    fn seed(&self) -> u64 {
        self.hash as u64
    }
}

/// Encodes one batch's outputs for every receiver that is configured.
pub struct Exporter {
    thread: Arc<ExportThread>,
    batch: BatchIdentity,
    resources: Resources,
    providers: Providers,
    trace: Option<Trace>,
    /// False if an earlier run of the batch has sent its root span.
    owes_root: bool,
    meter: Option<Meter>,
    statsd: Option<statsd::Encoder>,
    /// The exporters, such as `"OTLP"`, whose failure has already caused a warning.
    warned_of: Vec<&'static str>,
}

impl Exporter {
    /// For a live run that begins at `ts`. `before` is the state that the batch's earlier runs left.
    pub fn for_run(thread: Arc<ExportThread>, before: &State, id: &str, ts: i64) -> Self {
        let parent = before.trace_parent(thread.tracing().and_then(|tracing| tracing.parent));
        let batch = BatchIdentity::new(id, before.origin().1.unwrap_or(ts), ts);
        Self { owes_root: !before.has_sent_root(), ..Self::new(thread, batch, parent) }
    }

    /// For a stored log. `state` has applied only the first record. `parent` is the parent of the batch's root span.
    pub fn for_log(thread: Arc<ExportThread>, state: &State, parent: Option<Traceparent>) -> Self {
        let (id, started_at) = state.origin();
        let started_at = started_at.unwrap_or_default();
        Self::new(thread, BatchIdentity::new(id, started_at, started_at), parent)
    }

    fn new(thread: Arc<ExportThread>, batch: BatchIdentity, parent: Option<Traceparent>) -> Self {
        let plan = thread.plan();
        let otlp = plan.otlp.as_ref();
        Self {
            trace: thread.is_on(Channel::Spans).then(|| Trace::new(&batch, parent, plan.content)),
            meter: (otlp.filter(|_| thread.is_on(Channel::Metrics)))
                .map(|otlp| Meter::new(otlp, batch.run_started_at)),
            statsd: plan.statsd.as_ref().map(statsd::Encoder::new),
            resources: Resources::default(),
            providers: Providers::default(),
            owes_root: true,
            warned_of: Vec::new(),
            batch,
            thread,
        }
    }

    pub fn take(&mut self, output: &Output, state: &State) {
        match output {
            Output::Span(span) => self.span(span, state.workspace(&span.who.session)),
            Output::Diagnostic(diagnostic) => {
                self.diagnostic(diagnostic, state.workspace(&diagnostic.session_id));
            }
            Output::Budget(event) => {
                if let Some(trace) = &mut self.trace {
                    trace.budget(event);
                }
                let key = serde_json::json!(event.budget).to_string();
                self.notify(WebhookKind::Budget, &key, event, &event.message);
            }
            Output::Emission(emission) => self.emission(emission, state.ts()),
            Output::Warning(_) | Output::Stop(_) => {}
        }
    }

    fn span(&mut self, span: &Span, workspace: Option<&Workspace>) {
        let resource = self.resource(workspace);
        let provider = self.providers.of(span);
        if let Some(bytes) = self.trace.as_mut().and_then(|trace| trace.span(span, provider.as_deref())) {
            let parcel = Parcel { resource: resource.clone(), ..Parcel::item(bytes) };
            self.thread.queue(Channel::Spans).push(parcel);
        }
        if self.meter.is_some() || self.statsd.is_some() {
            let measures = self.label_values().measure(span, provider.as_deref());
            for measure in measures {
                self.measure(resource.clone(), measure);
            }
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic, workspace: Option<&Workspace>) {
        // A diagnostic keeps its own message when it clears, which in a chat would read as a second alarm.
        let is_chat =
            self.thread.plan().webhook.as_ref().is_some_and(|webhook| webhook.format != WebhookFormat::Json);
        let message = if self.thread.plan().content && !(is_chat && diagnostic.cleared_at.is_some()) {
            diagnostic.message.clone()
        } else {
            diagnostic.message_without_text()
        };
        let key = format!("{} {}", diagnostic.id, diagnostic.cleared_at.is_some());
        self.notify(WebhookKind::Diagnostic, &key, diagnostic, &message);
        if diagnostic.cleared_at.is_some() {
            return;
        }
        if let Some(trace) = &mut self.trace {
            trace.diagnostic(diagnostic, &message);
        }
        let (name, cause) = (diagnostic.subagent_name.as_ref(), json_name(diagnostic.cause));
        let labels = [(Label::Agent, &**name.unwrap_or(&diagnostic.agent_name)), (Label::Cause, &cause)];
        let labels = self.label_values().labels(&labels, None);
        let resource = self.resource(workspace);
        self.measure(resource, Measure { instrument: Instrument::Diagnostics, labels, value: 1 });
    }

    /// Uses the emission's own `strip` instead of `without_content`, so that the result still fits its schema.
    fn emission(&mut self, emission: &Emission, ts: i64) {
        if let Some(trace) = &mut self.trace {
            trace.emission(emission, ts);
        }
        if self.is_wanted(WebhookKind::Emission) {
            let mut emission = emission.clone();
            if !self.thread.plan().content {
                emission.body.strip();
            }
            self.post(
                WebhookKind::Emission,
                &emission.id,
                || serde_json::json!(emission),
                || chat::of_emission(&emission),
            );
        }
    }

    pub fn alert(&self, alert: &Alert) {
        let key = serde_json::json!(alert).to_string();
        self.notify(WebhookKind::Alert, &key, alert, &alert.sentence(self.thread.plan().content));
    }

    /// Queues the root span, the last metrics and the summary.
    pub fn end(&mut self, summary: &Summary, state: &State) {
        let snapshot = &summary.snapshot;
        let ending = match &snapshot.failure {
            _ if snapshot.state == BatchState::Crashed => Ending::Unfinished,
            Some(failure) => Ending::Failed { code: "error".into(), message: Some(failure.message.clone()) },
            None => Ending::Done,
        };
        let resource = self.resource(snapshot.sessions.iter().find_map(|session| session.workspace.as_ref()));
        if let Some(trace) = self.trace.as_mut().filter(|_| self.owes_root) {
            let root = Parcel::item(trace.root(state.ts(), &ending));
            self.thread.queue(Channel::Spans).push(Parcel { resource: resource.clone(), ..root });
        }
        let labels = self.label_values().labels(&[], error_type(&ending));
        let time = Measure { instrument: Instrument::BatchTime, labels, value: snapshot.elapsed_ms };
        self.measure(resource, time);
        self.flush_all(state.ts());
        (self.meter, self.statsd) = (None, None);
        let sentence = || Some(chat::of_summary(snapshot, self.thread.plan().content));
        self.post(WebhookKind::Summary, &state.ts().to_string(), || self.as_sent(summary), sentence);
    }

    /// Queues the metrics whose interval has passed.
    pub fn flush_due(&mut self, ts: i64) {
        let now = Instant::now();
        self.flush(ts, |due| now >= due);
    }

    /// Queues all metrics, whether or not they are due.
    pub fn flush_all(&mut self, ts: i64) {
        self.flush(ts, |_| true);
    }

    fn flush(&mut self, ts: i64, is_due: impl Fn(Instant) -> bool) {
        if let Some(meter) = self.meter.as_mut().filter(|meter| is_due(meter.due)) {
            meter.flush(ts, self.thread.queue(Channel::Metrics));
        }
        if let Some(statsd) = self.statsd.as_mut().filter(|statsd| is_due(statsd.due)) {
            statsd.flush(self.thread.queue(Channel::Statsd));
        }
    }

    /// Takes the counts of undelivered items, with a warning for each exporter that has failed for the first time.
    pub fn take_losses(&mut self) -> (Losses, Vec<Warning>) {
        let (mut losses, mut warnings) = (Losses::default(), Vec::new());
        for channel in Channel::ALL {
            let (deliveries, exporter) = (self.thread.take_deliveries(channel), channel.exporter());
            *match channel {
                Channel::Spans | Channel::Metrics => &mut losses.undelivered_otlp,
                Channel::Statsd => &mut losses.undelivered_statsd,
                Channel::Webhook => &mut losses.undelivered_webhook,
            } += deliveries.undelivered;
            if let Some(why) = deliveries.problem.filter(|_| !self.warned_of.contains(&exporter)) {
                self.warned_of.push(exporter);
                let message = format!(
                    "{exporter} export is failing: {why}. The log is not affected, and `squad-observe export` can send it later."
                );
                warnings.push(Warning::new("export_failed", message));
            }
        }
        (losses, warnings)
    }

    fn resource(&mut self, workspace: Option<&Workspace>) -> Option<Resource> {
        self.thread.plan().otlp.as_ref().map(|otlp| self.resources.of(workspace, &self.batch, otlp))
    }

    fn label_values(&self) -> MutexGuard<'_, LabelValues> {
        self.thread.label_values.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn measure(&mut self, resource: Option<Resource>, measure: Measure) {
        if let Some(statsd) = &mut self.statsd {
            statsd.add(&measure, self.thread.queue(Channel::Statsd));
        }
        if let Some((meter, resource)) = self.meter.as_mut().zip(resource) {
            meter.add(resource, measure);
        }
    }

    fn is_wanted(&self, kind: WebhookKind) -> bool {
        let webhook = self.thread.plan().webhook.as_ref();
        webhook.is_some_and(|webhook| webhook.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind)))
    }

    /// Queues a webhook item. `message`, which the caller has made safe to send, replaces `value`'s own message.
    fn notify(&self, kind: WebhookKind, key: &str, value: &impl Serialize, message: &str) {
        let data = || {
            let mut data = self.as_sent(value);
            data["message"] = message.into();
            data
        };
        self.post(kind, key, data, || Some(message.into()));
    }

    fn as_sent(&self, value: &impl Serialize) -> Value {
        let mut data = serde_json::json!(value);
        if !self.thread.plan().content {
            content::without_content(&mut data);
        }
        data
    }

    /// Queues the `data` of an item, or for a chat its `sentence`, if its kind is wanted.
    fn post(
        &self,
        kind: WebhookKind,
        key: &str,
        data: impl FnOnce() -> Value,
        sentence: impl FnOnce() -> Option<String>,
    ) {
        let Some(webhook) = self.thread.plan().webhook.as_ref().filter(|_| self.is_wanted(kind)) else {
            return;
        };
        let item = match webhook.format {
            WebhookFormat::Json => Some(webhook::item(&self.batch, kind, key, &data())),
            format => sentence().map(|sentence| chat::item(format, &self.batch.id, &sentence)),
        };
        if let Some(item) = item {
            self.thread.queue(Channel::Webhook).push(item);
        }
    }
}

/// An enum's value as the public JSON spells it.
fn json_name(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}
