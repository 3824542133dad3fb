//! What an exporter must know of a batch besides its outputs.

use super::State;
use crate::config::export::Traceparent;
use crate::event::own::Tracing;
use crate::event::record::Workspace;

/// What the runs of a batch have done about its trace.
#[derive(Clone, Copy, Default)]
pub struct Traced {
    /// That of the first run that sent one. The batch stays in that trace.
    pub first: Option<Tracing>,
    /// Whether a run that sent one has ended, and with that sent its root.
    pub has_ended: bool,
}

impl State {
    /// The batch's id, and the time of its first record.
    pub fn origin(&self) -> (&str, Option<i64>) {
        (&self.batch_id, self.clock.started_at)
    }

    /// The time of day at which the reducer stands.
    pub fn ts(&self) -> i64 {
        self.clock.moment(0, &mut Vec::new()).ts()
    }

    pub fn workspace(&self, session: &str) -> Option<&Workspace> {
        self.sessions[*self.by_id.get(session)?.last()?].workspace.as_ref()
    }

    /// The span that the batch hangs under: `otherwise`, unless a run has settled that.
    pub fn trace_parent(&self, otherwise: Option<Traceparent>) -> Option<Traceparent> {
        self.traced.first.map_or(otherwise, |tracing| tracing.parent)
    }

    /// Whether the root span is known to have been delivered.
    pub fn has_sent_root(&self) -> bool {
        self.traced.has_ended && self.losses.undelivered_otlp == 0
    }
}
