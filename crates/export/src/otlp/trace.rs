//! A batch as one trace. Only `chat` spans carry usage, so a backend that sums spans gets the true total.

use std::collections::BTreeMap;

use observe_config::export::Traceparent;
use observe_model::budget::BudgetEvent;
use observe_model::emission::{Body, Emission, FeatureStep};
use observe_model::metrics::CostSource;
use observe_model::output::{Ending, Span, SpanKind};
use observe_model::snapshot::Diagnostic;
use observe_model::usage::{Money, Tally};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::proto::{self, KeyValue, Value, attribute, nanos};
use crate::measure::{error_type, wait_cause};
use crate::{BatchIdentity, json_name};

/// The default limit of OpenTelemetry's SDKs.
const MAX_EVENTS: usize = 128;
/// Shorter waits are not sent: every tool call that a handler approves automatically has one.
const MIN_WAIT_MS: i64 = 1000;
/// The id of the batch's root span, alongside the ids that the reducer gives to the other spans.
const ROOT: u64 = 0;

/// A session's id and an agent's name in it.
type Owner = (String, String);

pub struct Trace {
    id: u128,
    seed: u64,
    parent: Option<u64>,
    content: bool,
    batch_id: String,
    /// The earliest start of any span.
    start: i64,
    /// Span events, held until their agent's span ends. Those that belong to no agent go on the root span.
    events: BTreeMap<Option<Owner>, Events>,
}

#[derive(Default)]
struct Events {
    kept: Vec<proto::Event>,
    dropped: u32,
}

impl Events {
    fn push(&mut self, event: proto::Event) {
        if self.kept.len() < MAX_EVENTS {
            self.kept.push(event);
        } else {
            self.dropped = self.dropped.saturating_add(1);
        }
    }
}

impl Trace {
    pub fn new(batch: &BatchIdentity, parent: Option<Traceparent>, content: bool) -> Self {
        Self {
            id: parent.map_or(batch.hash, |parent| parent.trace),
            seed: batch.seed(),
            parent: parent.map(|parent| parent.span),
            content,
            batch_id: batch.id.clone(),
            start: batch.started_at,
            events: BTreeMap::new(),
        }
    }

    /// Encodes the span. A wait returns `None`, since it becomes an event on its agent's span instead.
    pub fn span(&mut self, span: &Span, provider: Option<&str>) -> Option<Vec<u8>> {
        let who = &span.who;
        let owner = || Some((who.session.clone(), who.name().to_owned()));
        let mut attributes = vec![
            attribute("gen_ai.agent.name", who.name()),
            attribute("gen_ai.conversation.id", &*who.session),
        ];
        attributes.extend(optional("gen_ai.provider.name", provider));
        let (operation, kind, detail_key) = match span.kind {
            SpanKind::Agent => {
                attributes
                    .extend(who.subagent.as_ref().map(|known| attribute("squad.subagent.id", &*known.id)));
                attributes.extend(optional("squad.custom_agent", span.custom_agent.as_deref()));
                ("invoke_agent", proto::KIND_INTERNAL, "gen_ai.agent.description")
            }
            SpanKind::Model | SpanKind::Compaction => {
                attributes.push(attribute("gen_ai.request.model", &*span.name));
                attributes.extend((span.kind == SpanKind::Compaction).then(|| flag("squad.compaction")));
                ("chat", proto::KIND_CLIENT, "squad.detail")
            }
            SpanKind::Tool => {
                attributes.push(attribute("gen_ai.tool.name", &*span.name));
                attributes.extend(optional("gen_ai.tool.call.id", span.tool_call_id.as_deref()));
                attributes.extend(optional("squad.mcp.server", span.mcp_server.as_deref()));
                ("execute_tool", proto::KIND_INTERNAL, "gen_ai.tool.call.arguments")
            }
            SpanKind::Hook => {
                attributes.push(attribute("squad.hook.name", &*span.name));
                ("run_hook", proto::KIND_INTERNAL, "squad.detail")
            }
            SpanKind::Skill => {
                attributes.push(attribute("squad.skill.name", &*span.name));
                ("invoke_skill", proto::KIND_INTERNAL, "squad.detail")
            }
            SpanKind::Person | SpanKind::Retry => {
                self.wait(owner(), span);
                return None;
            }
        };
        attributes.extend(self.detail(detail_key, span));
        if let Some(charge) = &span.charge {
            usage(&charge.tally, &mut attributes);
        }
        self.start = self.start.min(span.start);
        let events = (span.kind == SpanKind::Agent).then(|| self.events.remove(&owner())).flatten();
        let draft = proto::Span {
            id: self.span_id(span.id),
            parent_id: self.span_id(span.parent.unwrap_or(ROOT)),
            kind,
            start: nanos(span.start),
            end: nanos(span.end.max(span.start)),
            attributes,
            ..Default::default()
        };
        Some(self.finish(draft, operation, &span.name, &span.ending, events.unwrap_or_default()))
    }

    /// Encodes the batch's root span, which also gets the events that no agent's span has taken.
    pub fn root(&mut self, end: i64, ending: &Ending) -> Vec<u8> {
        let mut events = Events::default();
        for Events { kept, dropped } in std::mem::take(&mut self.events).into_values() {
            events.dropped = events.dropped.saturating_add(dropped);
            for event in kept {
                events.push(event);
            }
        }
        let draft = proto::Span {
            id: self.span_id(ROOT),
            parent_id: self.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            kind: proto::KIND_INTERNAL,
            start: nanos(self.start),
            end: nanos(end.max(self.start)),
            attributes: vec![attribute("gen_ai.workflow.name", &*self.batch_id)],
            ..Default::default()
        };
        self.finish(draft, "invoke_workflow", &self.batch_id, ending, events)
    }

    pub fn diagnostic(&mut self, diagnostic: &Diagnostic, message: &str) {
        let name = diagnostic.subagent_name.as_ref().unwrap_or(&diagnostic.agent_name);
        let attributes = vec![
            attribute("squad.cause", &*json_name(diagnostic.cause)),
            attribute("squad.message", message),
        ];
        let owner = (diagnostic.session_id.clone(), name.clone());
        self.event(Some(owner), "squad.diagnostic", diagnostic.ts, attributes);
    }

    pub fn budget(&mut self, BudgetEvent { ts, budget, message }: &BudgetEvent) {
        let mut attributes = vec![
            attribute("squad.budget.level", &*json_name(budget.level)),
            attribute("squad.message", &**message),
        ];
        attributes.extend(optional("gen_ai.agent.name", budget.agent_name.as_deref()));
        self.event(None, "squad.budget", *ts, attributes);
    }

    /// Records only a build's milestones, since the spans already hold what the other emissions say.
    pub fn emission(&mut self, emission: &Emission, ts: i64) {
        let (owner, step, feature) = match &emission.body {
            Body::BuildLifecycle(fields) => (None, json_name(fields.event), None),
            Body::Feature(fields)
                if matches!(fields.event, FeatureStep::FeaturePassed | FeatureStep::FeatureFailed) =>
            {
                // The empty owner matches no agent and sorts after `None`, so on the root span these can't crowd out
                // the budget and lifecycle events.
                (Some(Owner::default()), json_name(fields.event), Some(&*fields.feature_id))
            }
            _ => return,
        };
        let mut attributes = vec![attribute("squad.build.event", &*step)];
        attributes.extend(optional("squad.feature.id", feature));
        self.event(owner, "squad.build", ts, attributes);
    }

    fn wait(&mut self, owner: Option<Owner>, span: &Span) {
        let ms = span.end - span.start;
        if ms >= MIN_WAIT_MS {
            let mut attributes =
                vec![attribute("squad.cause", wait_cause(span)), attribute("squad.duration_ms", ms as u64)];
            attributes.extend(self.detail("squad.detail", span));
            self.event(owner, "squad.wait", span.start, attributes);
        }
    }

    fn event(&mut self, owner: Option<Owner>, name: &str, ts: i64, attributes: Vec<KeyValue>) {
        let event = proto::Event { time: nanos(ts), name: name.into(), attributes };
        self.events.entry(owner).or_default().push(event);
    }

    fn detail(&self, key: &str, span: &Span) -> Option<KeyValue> {
        optional(key, span.detail.as_deref().filter(|_| self.content))
    }

    /// Hashed with the batch's seed, since two batches in one parent trace may share a session and so its span ids.
    fn span_id(&self, id: u64) -> Vec<u8> {
        xxh3_64_with_seed(&id.to_le_bytes(), self.seed).max(1).to_be_bytes().into()
    }

    fn finish(
        &self,
        mut span: proto::Span,
        operation: &str,
        subject: &str,
        ending: &Ending,
        events: Events,
    ) -> Vec<u8> {
        span.trace_id = self.id.to_be_bytes().into();
        span.name = format!("{operation} {subject}");
        (span.events, span.dropped_events) = (events.kept, events.dropped);
        span.attributes.extend([
            attribute("gen_ai.operation.name", operation),
            attribute("squad.batch.id", &*self.batch_id),
        ]);
        if let Some(error) = error_type(ending) {
            let message = match ending {
                Ending::Failed { message: Some(message), .. } if self.content => message,
                _ => error,
            };
            span.status = Some(proto::Status { message: message.into(), code: proto::STATUS_ERROR });
            span.attributes.push(attribute("error.type", error));
            span.attributes.extend((*ending == Ending::Unfinished).then(|| flag("squad.unfinished")));
        }
        span.encode_to_vec()
    }
}

fn optional(key: &str, value: Option<&str>) -> Option<KeyValue> {
    value.map(|value| attribute(key, value))
}

fn flag(key: &str) -> KeyValue {
    attribute(key, Value::Flag(true))
}

/// Adds the attributes for tokens and cost. A figure that is unknown is left out, never sent as zero.
fn usage(tally: &Tally, out: &mut Vec<KeyValue>) {
    let (tokens, is_complete) = (tally.tokens, tally.calls_without_usage == 0);
    // A checkpoint's credits come without calls, and so without tokens.
    let is_counted = is_complete && tally.calls > 0;
    let counts = [
        ("gen_ai.usage.input_tokens", tokens.input, is_counted),
        ("gen_ai.usage.output_tokens", tokens.output, is_counted),
        ("gen_ai.usage.cache_read.input_tokens", tokens.cache_read, false),
        ("gen_ai.usage.cache_write.input_tokens", tokens.cache_write, false),
        // The earlier name of the same count, which is the one that Phoenix reads.
        ("gen_ai.usage.cache_creation.input_tokens", tokens.cache_write, false),
        ("gen_ai.usage.reasoning.output_tokens", tokens.reasoning, false),
    ];
    let counts = counts.into_iter().filter(|&(_, count, even_if_zero)| count > 0 || even_if_zero);
    out.extend(counts.map(|(key, count, _)| attribute(key, count)));
    out.extend((!is_complete).then(|| flag("squad.usage_missing")));
    out.extend((tally.calls != 1).then(|| attribute("squad.calls", tally.calls)));
    out.extend(tally.cost().map(Money::usd).map(|usd| attribute("squad.cost.usd", Value::Double(usd))));
    out.push(attribute("squad.cost.source", &*json_name(CostSource::of(tally))));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credits_without_calls_are_sent_without_token_counts() {
        let mut attributes = Vec::new();
        usage(&Tally { money: [Some(Money(5)), None, None, None], ..Tally::default() }, &mut attributes);
        let keys: Vec<_> = attributes.iter().map(|attribute| &*attribute.key).collect();
        assert_eq!(keys, ["squad.calls", "squad.cost.usd", "squad.cost.source"]);
    }
}
