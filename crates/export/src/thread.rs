//! The export thread and its queues. They outlast a batch, so the next one never waits for a receiver.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use observe_config::export::{Endpoint, Plan, WebhookFormat};
use observe_model::own::Tracing;
use tokio::sync::Notify;

use super::measure::LabelValues;
use super::queue::{Deliveries, Queue};
use super::{http, statsd};

/// A kind of item to send. Each has its own queue and sender, so that one stuck receiver holds up no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Spans,
    Metrics,
    Statsd,
    Webhook,
}

impl Channel {
    pub const ALL: [Self; 4] = [Self::Spans, Self::Metrics, Self::Statsd, Self::Webhook];

    pub fn exporter(self) -> &'static str {
        match self {
            Self::Spans | Self::Metrics => "OTLP",
            Self::Statsd => "StatsD",
            Self::Webhook => "Webhook",
        }
    }

    /// What one of its items is called in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Spans => "span",
            Self::Metrics => "data point",
            Self::Statsd => "line",
            Self::Webhook => "item",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Live,
    /// `squad-observe export`. A user is waiting, so once a request has used up its retries, the rest is not sent.
    Command,
}

impl Mode {
    /// How long a failing request is retried.
    pub(super) fn retry_limit(self) -> Duration {
        Duration::from_secs(if self == Self::Live { 300 } else { 5 })
    }
}

pub struct ExportThread {
    shared: Arc<Shared>,
    pub(super) label_values: Mutex<LabelValues>,
}

struct Shared {
    plan: Plan,
    queues: [Queue; 4],
    stop: Notify,
}

impl ExportThread {
    pub fn start(plan: Plan, mode: Mode) -> Arc<Self> {
        let shared = Arc::new(Shared { plan, queues: Default::default(), stop: Notify::new() });
        let theirs = Arc::clone(&shared);
        let thread = thread::Builder::new().name("observe-export".into());
        if let Err(error) = thread.spawn(move || CloseOnDrop(theirs).run(mode)) {
            shared.close(&format!("its thread can't start: {error}"));
        }
        Arc::new(Self { shared, label_values: Mutex::default() })
    }

    pub fn plan(&self) -> &Plan {
        &self.shared.plan
    }

    pub fn is_on(&self, channel: Channel) -> bool {
        let Plan { otlp, statsd, webhook, .. } = self.plan();
        match channel {
            Channel::Spans => otlp.as_ref().is_some_and(|otlp| otlp.traces.is_some()),
            Channel::Metrics => otlp.as_ref().is_some_and(|otlp| otlp.metrics.is_some()),
            Channel::Statsd => statsd.is_some(),
            Channel::Webhook => webhook.is_some(),
        }
    }

    /// What the run's header must record, so that a later run or export continues the same trace.
    pub fn tracing(&self) -> Option<Tracing> {
        let otlp = self.plan().otlp.as_ref().filter(|_| self.is_on(Channel::Spans))?;
        Some(Tracing { parent: otlp.traceparent })
    }

    pub(super) fn queue(&self, channel: Channel) -> &Queue {
        self.shared.queue(channel)
    }

    /// Waits up to `limit` for every queue to be mostly empty. A caller that waits for this never overflows one.
    pub fn wait_for_room(&self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        self.shared.queues.iter().all(|queue| queue.wait_for_room(deadline))
    }

    /// Sends what is queued without delay. Returns whether all of it was delivered or given up on within `limit`.
    pub fn drain(&self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        self.shared.queues.iter().for_each(Queue::hurry);
        self.shared.queues.iter().all(|queue| queue.wait_until_empty(deadline))
    }

    /// Counts what is left as undelivered, and ends the thread.
    pub fn stop(&self) {
        self.shared.close("the receiver had not taken everything when time ran out");
        self.shared.stop.notify_one();
    }

    pub fn take_deliveries(&self, channel: Channel) -> Deliveries {
        self.queue(channel).take_deliveries()
    }
}

impl Drop for ExportThread {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn queue(&self, channel: Channel) -> &Queue {
        &self.queues[channel as usize]
    }

    fn close(&self, why: &str) {
        self.queues.iter().for_each(|queue| queue.close(why));
    }

    async fn send_all(&self, mode: Mode) {
        let Plan { otlp, statsd, webhook, .. } = &self.plan;
        let post = async |channel, endpoint: Option<&Endpoint>| {
            let (Some(endpoint), queue) = (endpoint, self.queue(channel)) else { return };
            let format = webhook.as_ref().map(|webhook| webhook.format);
            let chat = format.filter(|&format| channel == Channel::Webhook && format != WebhookFormat::Json);
            match &http::client(endpoint) {
                Ok(client) => http::Sender { client, endpoint, channel, queue, mode, chat }.run().await,
                Err(problem) => queue.close(problem),
            }
        };
        tokio::join!(
            post(Channel::Spans, otlp.as_ref().and_then(|otlp| otlp.traces.as_ref())),
            post(Channel::Metrics, otlp.as_ref().and_then(|otlp| otlp.metrics.as_ref())),
            post(Channel::Webhook, webhook.as_ref().map(|webhook| &webhook.endpoint)),
            async {
                if let Some(statsd) = statsd {
                    statsd::send(&statsd.address, self.queue(Channel::Statsd), mode).await;
                }
            },
        );
    }
}

/// Closes the queues however the thread ends, even by a panic, so that nobody is left waiting for it.
struct CloseOnDrop(Arc<Shared>);

impl CloseOnDrop {
    fn run(self, mode: Mode) {
        let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime,
            Err(error) => return self.0.close(&format!("it can't start: {error}")),
        };
        runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.0.stop.notified() => {}
                () = self.0.send_all(mode) => {}
            }
        });
        // A DNS look-up in progress can't be cancelled, and is not worth waiting for.
        runtime.shutdown_background();
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close("the exporter has stopped");
    }
}
