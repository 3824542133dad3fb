//! What an exporter must know of a batch besides its outputs.

use observe_config::export::Traceparent;
use observe_model::own::Tracing;
use observe_model::record::Workspace;

use super::State;

/// What the runs of a batch have done about its trace.
#[derive(Clone, Copy, Default)]
pub struct Traced {
    /// The tracing of the first run that sent a trace. The batch stays in that trace.
    pub first: Option<Tracing>,
    /// Whether a run that sent a trace has ended. The root span is sent at that end.
    pub has_ended: bool,
}

impl State {
    /// The batch's id, and the time of its first record.
    pub fn origin(&self) -> (&str, Option<i64>) {
        (&self.batch_id, self.clock.started_at)
    }

    /// The time of day at which the reducer stands.
    pub fn ts(&self) -> i64 {
        self.clock.time_of_day().unwrap_or(0)
    }

    pub fn workspace(&self, session: &str) -> Option<&Workspace> {
        self.sessions[*self.by_id.get(session)?.last()?].workspace.as_ref()
    }

    /// The parent of the batch's root span: that of the first run that sent a trace, or else `otherwise`.
    pub fn trace_parent(&self, otherwise: Option<Traceparent>) -> Option<Traceparent> {
        self.traced.first.map_or(otherwise, |tracing| tracing.parent)
    }

    /// Whether the root span is known to have been delivered.
    pub fn has_sent_root(&self) -> bool {
        self.traced.has_ended && self.losses.undelivered_otlp == 0
    }
}
