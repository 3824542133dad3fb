//! What each event does to an agent.

use observe_model::output::Ending;
use observe_model::record::{Event, Obstacle, ToolClass};

use super::calls::Awaiting;
use super::gauge::Basis;
use super::phase::Sign;
use super::tools::Ask;
use super::{Agent, Outcome, Past, Phase};
use crate::clock::Moment;

impl Agent {
    /// Returns whether the event reported a call that was not counted before.
    pub fn apply(&mut self, event: &Event, at: &mut Moment) -> bool {
        if self.is_woken_by(event) {
            self.wake(sign_of(event), at.now);
        }
        if self.parent.is_some() {
            self.end_after_last_turn(event, at);
        }
        self.note_obstacle(event);
        self.note_context(event);
        let has_acted = matches!(self.phase, Phase::Working { sign: Sign::Planning | Sign::Acting, .. });
        let Self { calls, tools, spans, .. } = self;
        match event {
            Event::SessionStart { model, .. } | Event::ModelChange(model) => {
                calls.lead.is_opening |= matches!(event, Event::SessionStart { resumed: false, .. });
                spans.own_id(at.now);
                calls.set_model(model.as_ref());
            }
            Event::SubagentStart(start) => {
                calls.lead.is_opening = true;
                calls.set_model(start.model.as_ref());
                calls.presume_turn(spans, at);
            }
            Event::Prompt { text, automatic, bytes } => {
                self.loops.prompt(*automatic);
                if !automatic {
                    self.prompt.clone_from(text);
                    calls.lead.prompt_bytes =
                        Some(calls.lead.prompt_bytes.unwrap_or(0).saturating_add(*bytes));
                }
                if self.parent.is_some() && tools.running.is_empty() {
                    calls.presume_turn(spans, at);
                }
            }
            Event::TurnDue if tools.running.is_empty() && self.phase.is_at_work() => calls.turn_due(at.now),
            Event::TurnStart => {
                tools.abandon_running(spans, at);
                tools.close_asks(Ask::is_beside_work, &Ending::Unfinished, spans, at);
                calls.turn_start(spans, at);
                self.abandon_hooks(at);
            }
            Event::TurnEnd => calls.answered(),
            Event::CallStart { model } => calls.call_start(model.as_ref(), spans, at),
            // Older runtimes don't say that a stream is a sub-agent's.
            Event::Streaming if calls.awaiting == Awaiting::Nothing && tools.is_delegating() => {}
            Event::Streaming if self.phase.busy_since().is_some() => calls.streaming(spans, at),
            Event::CallFailure { status, message } => calls.failure(*status, message.as_deref(), spans, at),
            Event::CallEnd(outcome) => calls.call_end(*outcome, spans, at),
            Event::Usage(usage) => {
                tools.settle(spans, at);
                return calls.usage(usage, spans, at);
            }
            // A message that follows no prompt and names no model is only text that the host has recorded.
            Event::Message(message) if !has_acted && !message.names_its_call() => {}
            Event::Message(message) => {
                calls.message(message, spans, at);
                self.has_answered = !message.calls_tools;
            }
            Event::Intent(intent) => self.intent.clone_from(intent),
            Event::CompactionStart => {
                calls.compacting_since = Some(at.now);
                self.phase.begin_aside(at.now);
            }
            Event::CompactionEnd(end) => {
                calls.compaction_end(end, spans, at);
                self.end_aside(at);
            }
            Event::Idle { aborted: true } | Event::Abort if self.is_busy() => {
                self.stop(Some(Outcome::Aborted), at);
            }
            // An idle event also follows a failure or an abort, and must not make a completion of it.
            Event::Idle { .. } if matches!(self.phase.past(), Some(Past::Ended(_) | Past::FailedEarlier)) => {
            }
            Event::Idle { aborted } => {
                self.stop(Some(if *aborted { Outcome::Aborted } else { Outcome::Completed }), at);
            }
            // A transcript has no idle events, so the work may have been taken for completed a moment ago.
            Event::Obstacle(Obstacle::Blocked(_) | Obstacle::Stopped(_))
                if self.has_outcome(&Outcome::Completed) =>
            {
                self.stop(Some(Outcome::Completed), at);
            }
            Event::Error { message, .. } => self.stop(Some(Outcome::Failed(message.clone())), at),
            Event::SubagentEnd { error, cancelled } => self.subagent_end(error.as_ref(), *cancelled, at),
            _ => self.apply_to_tools(event, at),
        }
        false
    }

    fn apply_to_tools(&mut self, event: &Event, at: &mut Moment) {
        match event {
            Event::ToolStart(_) => self.hooks.latest_note = None,
            Event::ToolEnd(end) => self.note_denial(end),
            _ => {}
        }
        let Self { tools, spans, .. } = self;
        match event {
            Event::ToolStart(start) => {
                // The runtime looks in on a background agent by itself, even while the model is thinking.
                if start.class != ToolClass::AgentPoll {
                    self.calls.answered();
                }
                if start.class == ToolClass::Intent {
                    self.intent.clone_from(&start.argument);
                }
                tools.start((**start).clone(), spans, at);
            }
            Event::ToolProgress { call_id, message } => {
                if let Some(tool) = tools.find(call_id) {
                    tool.progress.clone_from(message);
                }
            }
            Event::ToolEnd(end) => {
                tools.end(end, &mut self.loops, spans, at);
                if self.parent.is_some() && self.phase.busy_since().is_some() && tools.running.is_empty() {
                    self.calls.presume_turn(spans, at);
                }
            }
            Event::ToolTime { call_id, ms } => tools.correct_duration(call_id, *ms),
            Event::BackgroundEnd { shell, failure } => {
                let ending =
                    failure.clone().map_or(Ending::Done, |code| Ending::Failed { code, message: None });
                tools.background_end(shell, ending, spans, at);
            }
            Event::Ask { kind, request_id, call_id, text } => {
                let (request_id, call_id, text) = (request_id.clone(), call_id.clone(), text.clone());
                tools.ask(Ask { kind: *kind, request_id, call_id, text, since: at.now });
                self.phase.begin_aside(at.now);
            }
            Event::Answer { request_id, .. } => {
                tools.close_asks(|ask| ask.request_id == *request_id, &Ending::Done, spans, at);
                self.end_aside(at);
            }
            _ => {}
        }
    }

    fn is_woken_by(&self, event: &Event) -> bool {
        match event {
            Event::Prompt { .. }
            | Event::TurnStart
            | Event::CallStart { .. }
            | Event::ToolStart(_)
            | Event::Intent(_)
            | Event::SubagentStart(_) => true,
            Event::Ask { .. } => self.phase.past() == Some(&Past::CarriedOver),
            // The model has answered after all, so the error before it ended nothing.
            Event::Message(_) => matches!(self.phase.outcome(), Some(Outcome::Failed(_))),
            // The last chunks of a stream can arrive after it was cut off.
            Event::Streaming => matches!(self.phase.outcome(), None | Some(Outcome::Completed)),
            _ => false,
        }
    }

    pub(super) fn wake(&mut self, sign: Option<Sign>, now: i64) {
        self.phase.work(sign, now);
        self.has_answered = false;
        self.spans.own_id(now);
    }

    fn end_aside(&mut self, at: &mut Moment) {
        if self.phase.is_aside() && self.calls.compacting_since.is_none() && self.tools.asks.is_empty() {
            self.stop(None, at);
        }
    }

    fn note_context(&mut self, event: &Event) {
        match event {
            &Event::Context { tokens, limit } => self.gauge.set(Basis::Runtime, tokens, Some(limit)),
            Event::ToolEnd(end) => {
                if let Some((tokens, limit)) = end.context {
                    self.gauge.set(Basis::Tool, tokens, Some(limit));
                }
            }
            Event::Usage(usage) if usage.call.has_usage => {
                self.gauge.set(Basis::Call, usage.call.tokens.input, usage.prompt_limit);
            }
            Event::CompactionEnd(end) if end.success => self.gauge.forget_tokens(),
            _ => {}
        }
    }
}

fn sign_of(event: &Event) -> Option<Sign> {
    match event {
        Event::Streaming => Some(Sign::OnlyChunks),
        Event::Intent(_) => Some(Sign::Planning),
        Event::ToolStart(start) if start.class == ToolClass::Intent => Some(Sign::Planning),
        Event::ToolStart(_) => Some(Sign::Acting),
        _ => None,
    }
}
