//! One agent's model calls: the one under way, its retries, and what each call is charged.

use std::collections::VecDeque;

use observe_model::output::{CallContent, Content, Ending, Lead, Span, SpanKind};
use observe_model::own::LastCall;
use observe_model::record::{CallOutcome, Message, Usage};
use observe_model::snapshot::CompactionRow;
use observe_model::usage::{Call, Charge, Tally, Tokens, UNKNOWN_MODEL};
use xxhash_rust::xxh3::xxh3_64;

use super::Agent;
use super::spans::{Spans, emit};
use crate::bounded::push_bounded;
use crate::clock::Moment;

/// How many usage events are remembered, in case the runtime reports the same call again.
const MAX_UNPAIRED: usize = 8;

/// What the agent waits for from its model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Awaiting {
    #[default]
    Nothing,
    /// A turn has begun. Runtimes that don't announce their calls give no other sign of one.
    Turn(i64),
    /// Nothing has been said, but a sub-agent that has no tool running can only be waiting for its model.
    /// Older runtimes don't announce a sub-agent's turns.
    Presumed(i64),
    Call(i64),
    Stream(i64),
    /// The wait after a failed call.
    Retry(i64),
}

/// The most that the runtime has announced of an agent's work. Older runtimes announce less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Announced {
    #[default]
    Nothing,
    Turns,
    Calls,
}

/// The failed calls since the last success.
#[derive(Clone, Debug)]
pub struct Failures {
    pub count: u64,
    pub first_ts: i64,
    pub first_line: u64,
    pub latest: String,
}

#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub model: Option<String>,
    pub awaiting: Awaiting,
    pub announced: Announced,
    /// Whether the runtime may report a turn's start late, so that the turn began when it fell due.
    pub has_late_turns: bool,
    /// Whether a call without usage is left for the runtime's totals to account for.
    pub awaits_totals: bool,
    /// How many such calls there have been since the last totals.
    pub left_to_totals: u64,
    pub failures: Option<Failures>,
    pub lead: Lead,
    pub compacting_since: Option<i64>,
    pub compactions: VecDeque<CompactionRow>,
    /// The latest call, until it is clear whether its usage came.
    attempt: Option<Attempt>,
    /// Whether a call was settled that had its usage but not its end. That end must not count as a new call.
    is_end_due: bool,
    unpaired: VecDeque<UsageReport>,
}

/// One usage event. Newer runtimes send two for each call, of which one is durable.
#[derive(Clone, Debug)]
struct UsageReport {
    durable: bool,
    call_id: Option<String>,
    tokens: Tokens,
}

impl UsageReport {
    fn is_repeated_by(&self, usage: &Usage) -> bool {
        let ids = self.call_id.as_ref().zip(usage.call_id.as_ref());
        self.durable != usage.durable && self.tokens == usage.call.tokens && ids.is_none_or(|(a, b)| a == b)
    }
}

#[derive(Clone, Copy, Debug)]
struct Attempt {
    start: i64,
    succeeded_at: Option<i64>,
    is_charged: bool,
    /// `Some` once its answer has come. It holds the answer's own count, which is used if no usage comes.
    output_tokens: Option<u64>,
}

impl Attempt {
    fn new(start: i64, is_charged: bool) -> Self {
        Self { start, succeeded_at: None, is_charged, output_tokens: None }
    }
}

/// A batch can begin, or a session be attached, between two events of one call.
impl Agent {
    /// A call that is under way may have had its usage already, so its end doesn't make it a call without any.
    pub fn join_mid_call(&mut self, now: i64) {
        self.calls.attempt.get_or_insert(Attempt::new(now, true));
    }

    /// Its conversation has earlier turns that were not applied here, as a fork's has.
    pub fn join_conversation(&mut self) {
        self.calls.lead.is_opening = false;
    }

    /// A runtime that announces its calls reports the usage of each. So a call that has succeeded and still lacks
    /// its usage is left for the next batch to count.
    pub fn hand_over_call(&mut self) {
        let Calls { attempt, announced, .. } = &mut self.calls;
        attempt.take_if(|attempt| *announced == Announced::Calls && attempt.succeeded_at.is_some());
    }

    pub fn last_call(&self) -> Option<LastCall> {
        let UsageReport { durable, call_id, tokens } = self.calls.unpaired.back()?.clone();
        let subagent = self.who().subagent.as_ref().map(|subagent| subagent.id.clone());
        Some(LastCall { subagent, durable, call_id, tokens })
    }

    pub fn restore_last_call(&mut self, call: &LastCall) {
        let LastCall { durable, call_id, tokens, .. } = call.clone();
        self.calls.unpaired = [UsageReport { durable, call_id, tokens }].into();
    }
}

impl Calls {
    /// A runtime that announces calls does so for sub-agents too, but it may announce turns for the main agent only.
    pub fn for_subagent(&self) -> Self {
        let announced =
            if self.announced == Announced::Calls { Announced::Calls } else { Announced::Nothing };
        Self { announced, awaits_totals: self.awaits_totals, ..Self::default() }
    }

    pub fn turn_start(&mut self, spans: &mut Spans, at: &mut Moment) {
        self.announced = self.announced.max(Announced::Turns);
        let since = match self.awaiting {
            Awaiting::Presumed(since) if self.has_late_turns => since,
            _ => at.now,
        };
        self.begin(Awaiting::Turn(since), spans, at);
        self.attempt = Some(Attempt::new(since, false));
    }

    /// A tool's result can come while the call that asked for it is still streaming. No turn is due then.
    pub fn turn_due(&mut self, now: i64) {
        self.has_late_turns = true;
        if self.awaiting == Awaiting::Nothing && self.attempt.is_none_or(|attempt| attempt.is_charged) {
            self.awaiting = Awaiting::Presumed(now);
        }
    }

    /// Begins the wait for a model, if the runtime sends no event for that.
    pub fn presume_turn(&mut self, spans: &mut Spans, at: &mut Moment) {
        if self.announced == Announced::Nothing && self.awaiting == Awaiting::Nothing {
            self.begin(Awaiting::Presumed(at.now), spans, at);
        }
    }

    /// The calls that have been answered and are in no ledger yet.
    pub fn not_yet_charged(&self) -> u64 {
        let is_answered = |attempt: Attempt| attempt.succeeded_at.is_some() && !attempt.is_charged;
        self.left_to_totals + u64::from(self.attempt.is_some_and(is_answered))
    }

    /// Whether a usage event may still come for the latest call, or for a compaction.
    pub fn awaits_usage(&self) -> bool {
        let is_due =
            |attempt: Attempt| !attempt.is_charged && (attempt.succeeded_at.is_none() || !self.awaits_totals);
        self.attempt.is_some_and(is_due) || self.compacting_since.is_some()
    }

    pub fn call_start(&mut self, model: Option<&String>, spans: &mut Spans, at: &mut Moment) {
        self.begin(Awaiting::Call(at.now), spans, at);
        self.announced = Announced::Calls;
        self.set_model(model);
    }

    fn begin(&mut self, awaiting: Awaiting, spans: &mut Spans, at: &mut Moment) {
        self.settle(Ending::Done, spans, at);
        (self.awaiting, self.is_end_due) = (awaiting, false);
        self.attempt = Some(Attempt::new(at.now, false));
    }

    pub fn set_model(&mut self, model: Option<&String>) {
        if model.is_some() && self.model.as_ref() != model {
            self.model = model.cloned();
        }
    }

    pub fn streaming(&mut self, spans: &mut Spans, at: &mut Moment) {
        match self.awaiting {
            Awaiting::Turn(since) | Awaiting::Presumed(since) | Awaiting::Call(since) => {
                self.awaiting = Awaiting::Stream(since);
            }
            Awaiting::Retry(_) => self.begin(Awaiting::Stream(at.now), spans, at),
            Awaiting::Nothing => self.awaiting = Awaiting::Stream(at.now),
            Awaiting::Stream(_) => {}
        }
    }

    /// The agent no longer waits for the model, unless it is waiting to retry.
    pub fn answered(&mut self) {
        if !matches!(self.awaiting, Awaiting::Retry(_)) {
            self.awaiting = Awaiting::Nothing;
        }
    }

    pub fn message(&mut self, message: &Message, spans: &mut Spans, at: &mut Moment) {
        self.set_model(message.model.as_ref());
        let has_answer = self.attempt.is_some_and(|attempt| attempt.output_tokens.is_some());
        // If the runtime announces no turns, a second answer is the only sign that a second call was made.
        if has_answer && self.announced == Announced::Nothing && !message.is_later_part {
            self.settle(Ending::Done, spans, at);
        }
        self.answered();
        if self.announced != Announced::Calls {
            let attempt = self.attempt.get_or_insert(Attempt::new(at.now, message.is_later_part));
            attempt.succeeded_at = Some(at.now);
        }
        if let Some(attempt) = &mut self.attempt {
            attempt.output_tokens = attempt.output_tokens.max(message.output_tokens.or(Some(0)));
        }
    }

    pub fn call_end(&mut self, outcome: CallOutcome, spans: &mut Spans, at: &mut Moment) {
        match outcome {
            CallOutcome::Success => {
                let is_charged = std::mem::take(&mut self.is_end_due);
                self.attempt.get_or_insert(Attempt::new(at.now, is_charged)).succeeded_at = Some(at.now);
                self.failures = None;
                self.answered();
            }
            CallOutcome::Error if !matches!(self.awaiting, Awaiting::Retry(_)) => {
                self.failure(None, None, spans, at);
            }
            CallOutcome::Error => {}
            CallOutcome::Cancelled => self.settle(Ending::Unfinished, spans, at),
        }
    }

    pub fn failure(
        &mut self,
        status: Option<u64>,
        message: Option<&str>,
        spans: &mut Spans,
        at: &mut Moment,
    ) {
        let code = status.map_or_else(|| "no answer".into(), |status| status.to_string());
        let latest = message.map_or_else(|| code.clone(), |message| format!("{code}: {message}"));
        let start = self.attempt.map_or(at.now, |attempt| attempt.start);
        let span = spans.step(SpanKind::Model, self.model_name(), start, at);
        emit(Span { ending: Ending::Failed { code, message: message.map(Into::into) }, ..span }, at);

        let first = Failures { count: 0, first_ts: at.ts(), first_line: at.line, latest: String::new() };
        let failures = self.failures.get_or_insert(first);
        (failures.count, failures.latest) = (failures.count + 1, latest);
        if !matches!(self.awaiting, Awaiting::Retry(_)) {
            (self.awaiting, self.attempt) = (Awaiting::Retry(at.now), None);
        }
    }

    /// Returns whether the call is new, rather than the second report of one that is counted.
    pub fn usage(&mut self, usage: &Usage, spans: &mut Spans, at: &mut Moment) -> bool {
        if let Some(index) = self.unpaired.iter().position(|report| report.is_repeated_by(usage)) {
            self.unpaired.remove(index);
            return false;
        }
        let (durable, call_id, tokens) = (usage.durable, usage.call_id.clone(), usage.call.tokens);
        push_bounded(&mut self.unpaired, MAX_UNPAIRED, UsageReport { durable, call_id, tokens });

        self.end_retry(Ending::Done, spans, at);
        let start = self.attempt.filter(|attempt| !attempt.is_charged).map(|attempt| attempt.start);
        self.mark_charged(at.now);
        self.set_model(usage.call.model.as_ref());
        let content = Content::Call(CallContent {
            id: usage.call_id.as_ref().map(|id| xxh3_64(id.as_bytes())),
            rates: usage.rates,
            tool_tokens: usage.tool_tokens,
            provider: xxh3_64(usage.call.provider.as_deref().unwrap_or_default().as_bytes())
                ^ u64::from(usage.call.own_provider == Some(true)),
            reports_cache: usage.reports_cache,
            lead: std::mem::take(&mut self.lead),
        });
        emit(Span { content, ..self.charged(SpanKind::Model, &usage.call, start, spans, at) }, at);
        true
    }

    pub fn mark_charged(&mut self, now: i64) {
        self.attempt.get_or_insert(Attempt::new(now, true)).is_charged = true;
        (self.awaiting, self.failures) = (Awaiting::Nothing, None);
    }

    /// Stops waiting for the latest call's usage, which may come before or after the call's end. If it has not come,
    /// the call is counted without it.
    pub fn settle(&mut self, retry_ending: Ending, spans: &mut Spans, at: &mut Moment) {
        self.end_retry(retry_ending, spans, at);
        match (self.attempt.take(), std::mem::take(&mut self.awaiting)) {
            (Some(Attempt { start, succeeded_at: Some(end), is_charged: false, output_tokens }), _) => {
                let call = Call {
                    tokens: Tokens { output: output_tokens.unwrap_or(0), ..Tokens::default() },
                    ..Call::default()
                };
                let span = self.charged(SpanKind::Model, &call, Some(start), spans, at);
                let charge = span.charge.clone().filter(|_| !self.awaits_totals);
                self.left_to_totals += u64::from(self.awaits_totals);
                emit(Span { end: end + at.skew, charge, ..span }, at);
            }
            (Some(Attempt { is_charged: false, .. }), Awaiting::Call(start) | Awaiting::Stream(start)) => {
                let span = spans.step(SpanKind::Model, self.model_name(), start, at);
                emit(Span { ending: Ending::Unfinished, ..span }, at);
            }
            (Some(Attempt { succeeded_at: None, is_charged: true, .. }), _) => self.is_end_due = true,
            _ => {}
        }
    }

    /// An abort event comes at once, so the usage of a call that has succeeded may still follow it.
    pub fn abort(&mut self, spans: &mut Spans, at: &mut Moment) {
        let succeeded = self.attempt.take_if(|attempt| attempt.succeeded_at.is_some() && !self.awaits_totals);
        self.settle(Ending::Unfinished, spans, at);
        self.attempt = succeeded;
    }

    fn end_retry(&mut self, ending: Ending, spans: &mut Spans, at: &mut Moment) {
        if let Awaiting::Retry(since) = self.awaiting {
            let detail = self.failures.as_ref().map(|failures| failures.latest.clone());
            emit(Span { detail, ending, ..spans.step(SpanKind::Retry, self.model_name(), since, at) }, at);
        }
    }

    /// Charges a call that is no step of the conversation, and so ends no wait.
    pub fn charge_aside(&self, call: &Call, spans: &mut Spans, at: &mut Moment) {
        let mut span = self.charged(SpanKind::Model, call, None, spans, at);
        span.charge = span.charge.map(|charge| Charge { aside: true, ..charge });
        emit(span, at);
    }

    pub(super) fn charged(
        &self,
        kind: SpanKind,
        call: &Call,
        start: Option<i64>,
        spans: &mut Spans,
        at: &Moment,
    ) -> Span {
        let model = call.model.as_deref().unwrap_or(self.model_name());
        let charge =
            Charge { compaction: kind == SpanKind::Compaction, ..Charge::new(model, Tally::of(call)) };
        let start = start.unwrap_or(at.now - call.duration_ms as i64);
        Span { charge: Some(charge), provider: call.provider.clone(), ..spans.step(kind, model, start, at) }
    }

    pub fn model_name(&self) -> &str {
        self.model.as_deref().unwrap_or(UNKNOWN_MODEL)
    }
}
