//! One agent or sub-agent. `events.rs` says what each event does to it, and `phase.rs` whether it is at work.

mod calls;
mod compaction;
mod events;
mod finding;
mod gauge;
mod holdup;
mod hooks;
mod loops;
mod outcome;
mod phase;
mod row;
mod spans;
mod timeline;
mod tools;

use std::sync::Arc;

use observe_model::output::{Span, SpanKind, Who};
use observe_model::record::Obstacle;
use observe_model::snapshot::{ContextUse, Failure};
use observe_model::usage::{Call, Charge};

use self::calls::{Awaiting, Calls};
pub use self::finding::Finding;
use self::gauge::Gauge;
use self::hooks::Hooks;
use self::loops::Loops;
use self::outcome::End;
pub use self::phase::{Outcome, Past, Phase};
use self::spans::{Spans, emit};
use self::timeline::Timeline;
pub use self::timeline::{Holdup, Stretch};
use self::tools::Tools;
use crate::clock::Moment;
use crate::ledger::Ledger;

#[derive(Clone, Debug, Default)]
pub struct Agent {
    /// The index, in the session, of the agent that started this one.
    pub parent: Option<usize>,
    pub task: Option<String>,
    pub phase: Phase,
    pub busy_children: u32,
    /// Its latest failure, until it completes some work.
    pub failure: Option<Box<Failure>>,
    pub ledger: Ledger,
    /// Whether a charge that may be partly its own went to the unattributed row.
    pub has_unattributed_usage: bool,
    /// What makes the work under way a failure when it ends.
    pub obstacle: Option<Obstacle>,
    pub last_event_at: i64,
    pub last_event: String,
    gauge: Gauge,
    prompt: Option<String>,
    intent: Option<String>,
    /// Whether its latest step was a message that calls no tool. That stays known after the work has ended.
    has_answered: bool,
    end: End,
    calls: Calls,
    pub tools: Tools,
    hooks: Hooks,
    loops: Loops,
    timeline: Timeline,
    spans: Spans,
}

impl Agent {
    pub fn new(who: Who, now: i64) -> Self {
        Self { last_event_at: now, spans: Spans::new(who, None), ..Self::default() }
    }

    /// A sub-agent of this agent, which is at `index` in the session, started by the tool call `call_id`.
    pub fn spawn(&mut self, index: usize, who: Who, call_id: Option<&str>, now: i64) -> Self {
        let call = call_id.and_then(|id| self.tools.find(id)).map(|tool| tool.span_id);
        let spans = Spans::new(who, Some(call.unwrap_or_else(|| self.spans.own_id(now))));
        Self {
            parent: Some(index),
            calls: self.calls.for_subagent(),
            spans,
            last_event_at: now,
            ..Self::default()
        }
    }

    pub fn who(&self) -> &Arc<Who> {
        &self.spans.who
    }

    pub fn is_busy(&self) -> bool {
        self.phase.busy_since().is_some()
    }

    pub fn context(&self) -> Option<ContextUse> {
        self.gauge.reading()
    }

    pub fn awaits_usage(&self) -> bool {
        self.calls.awaits_usage()
    }

    pub fn has_outcome(&self, outcome: &Outcome) -> bool {
        self.phase.outcome() == Some(outcome)
    }

    /// Whether one more chunk of a stream would change nothing.
    pub fn is_streaming(&self) -> bool {
        matches!(self.calls.awaiting, Awaiting::Stream(_)) && !self.phase.is_planning()
    }

    /// The name that this agent's call `call_id` gave to a sub-agent; `None` if the call is not its own.
    #[expect(clippy::option_option, reason = "a call that is found may still give no name")]
    pub fn name_given_by(&mut self, call_id: &str) -> Option<Option<String>> {
        self.tools.find(call_id).map(|tool| tool.start.subagent_name.clone())
    }

    pub fn has_asked(&self, request_id: &str) -> bool {
        self.tools.asks.iter().any(|ask| ask.request_id == request_id)
    }

    pub fn note_event(&mut self, type_name: &str, now: i64) {
        self.last_event.clear();
        self.last_event.push_str(type_name);
        self.last_event_at = now;
    }

    pub fn charge_aside(&mut self, call: &Call, at: &mut Moment) {
        self.calls.charge_aside(call, &mut self.spans, at);
    }

    /// The usage event of a call that is already counted has been repeated.
    pub fn usage_repeated(&mut self, now: i64) {
        self.calls.mark_charged(now);
    }

    /// Charges calls that have no record of their own.
    pub fn charge_in_bulk(&mut self, charge: Charge, at: &mut Moment) {
        self.calls.mark_charged(at.now);
        let kind = if charge.compaction { SpanKind::Compaction } else { SpanKind::Model };
        let span = self.spans.step(kind, &charge.model, at.now, at);
        emit(Span { charge: Some(charge), ..span }, at);
    }

    pub fn book(&mut self, charge: &Charge) {
        self.ledger.add(&charge.model, &charge.tally);
        self.loops.spend(&charge.tally);
    }

    /// From here on, its calls and its sub-agents' that have no usage are left for the runtime's totals.
    pub fn expect_totals(&mut self) {
        self.calls.awaits_totals = true;
    }

    /// Its session's own agent goes by `name` from here on.
    pub fn rename_session(&mut self, name: &str) {
        Arc::make_mut(&mut self.spans.who).agent = name.into();
    }

    pub fn model(&self) -> Option<&str> {
        self.calls.model.as_deref()
    }

    pub fn model_name(&self) -> &str {
        self.calls.model_name()
    }

    /// Charges calls that are over. One that is under way stays pending, to be named if the agent is cut off.
    pub fn charge_for_answers(&mut self, charge: Charge, at: &mut Moment) {
        self.calls.left_to_totals = self.calls.left_to_totals.saturating_sub(charge.tally.calls);
        let span = self.spans.step(SpanKind::Model, &charge.model, at.now, at);
        emit(Span { charge: Some(charge), ..span }, at);
    }
}
