//! Collects a batch's spans as the steps of a timeline.

use foldhash::HashSet;
use observe_model::metrics::CostSource;
use observe_model::output::{Ending, Output, Span, SpanKind};
use observe_model::steps::{Step, StepKind, StepOutcome};
use observe_model::usage::Money;

use super::State;

#[derive(Clone, Default)]
pub struct Steps {
    steps: Vec<Step>,
    /// The spans that are a sub-agent's parent.
    spawns: HashSet<u64>,
}

impl Steps {
    /// Takes the outputs that `state` has just given.
    pub fn note(&mut self, outputs: &[Output], state: &State) {
        for output in outputs {
            let Output::Span(span) = output else { continue };
            let kind = match span.kind {
                SpanKind::Agent => {
                    self.spawns.extend(span.parent);
                    continue;
                }
                // The time split has no share for these, and they would outnumber the steps.
                SpanKind::Hook | SpanKind::Skill => continue,
                SpanKind::Model => StepKind::Model,
                SpanKind::Tool if span.is_question => continue,
                SpanKind::Tool => StepKind::Tool,
                SpanKind::Person => StepKind::Person,
                SpanKind::Retry => StepKind::Retry,
                SpanKind::Compaction => StepKind::Compaction,
            };
            self.steps.push(step(span, kind, state.clock().elapsed_at(span.start)));
        }
    }

    /// In the order in which they began.
    pub fn finish(mut self) -> Vec<Step> {
        for step in self.steps.iter_mut().filter(|step| self.spawns.contains(&step.span_id)) {
            step.kind = StepKind::Subagent;
        }
        self.steps.sort_by_key(|step| step.offset_ms);
        self.steps
    }
}

fn step(span: &Span, kind: StepKind, offset_ms: u64) -> Step {
    let (outcome, error) = match &span.ending {
        Ending::Done => (StepOutcome::Done, None),
        Ending::Failed { code, message } => {
            (StepOutcome::Failed, Some(message.as_ref().unwrap_or(code).clone()))
        }
        Ending::Unfinished => (StepOutcome::Unfinished, None),
    };
    let tally = span.charge.as_ref().map(|charge| &charge.tally);
    let tokens = tally.filter(|tally| tally.calls_without_usage < tally.calls).map(|tally| tally.tokens);
    Step {
        ts: span.start,
        offset_ms,
        duration_ms: (span.end - span.start).max(0) as u64,
        agent_name: span.who.agent.clone(),
        session_id: span.who.session.clone(),
        subagent_id: span.who.subagent.as_ref().map(|subagent| subagent.id.clone()),
        subagent_name: span.who.subagent.as_ref().map(|subagent| subagent.name.clone()),
        kind,
        name: span.name.clone(),
        detail: span.detail.clone(),
        outcome,
        error,
        input_tokens: tokens.map(|tokens| tokens.input),
        output_tokens: tokens.map(|tokens| tokens.output),
        cost: tally.and_then(|tally| tally.cost().map(Money::usd)),
        cost_source: tally.map(CostSource::of),
        span_id: span.id,
    }
}
