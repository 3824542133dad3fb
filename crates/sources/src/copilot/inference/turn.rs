//! One agent's turns and answers in a transcript: which messages are calls, and whether it has more to do.

use observe_model::inference::TurnState;
use observe_model::record::{Event, Message, Obstacle, Usage};

#[derive(Default)]
pub struct Turn {
    phase: Phase,
    call: TurnCall,
    /// Whether the agent will go on after it, to hear what its tools gave.
    goes_on: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// No turn has been announced since the prompt. Older runtimes announce none for a sub-agent.
    #[default]
    Unannounced,
    Open,
    Ended,
}

#[derive(Default)]
enum TurnCall {
    #[default]
    Unanswered,
    /// Its usage has come, and its answer has not.
    Reported,
    Answered {
        call_id: Option<String>,
        /// `None` once its usage is known.
        unreported: Option<Answer>,
    },
}

/// A call that is known only by its answer.
#[derive(Clone)]
pub struct Answer {
    pub model: String,
    pub output_tokens: u64,
}

impl Turn {
    /// Takes note of any event but a message and a usage.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Prompt { .. } if self.phase != Phase::Open => {
                *self = Self { goes_on: true, ..Self::default() }
            }
            Event::TurnStart => *self = Self { phase: Phase::Open, ..Self::default() },
            // The runtime itself calls a tool to hand over what a background agent found, and then takes a turn.
            Event::ToolStart(_) => self.goes_on = true,
            Event::TaskDone
            | Event::Obstacle(Obstacle::Blocked(_) | Obstacle::Limit(_) | Obstacle::Stopped(_))
            | Event::Answer { denied: true, .. } => self.goes_on = false,
            Event::TurnEnd => {
                self.goes_on &= self.phase != Phase::Unannounced;
                self.phase = Phase::Ended;
            }
            _ => {}
        }
    }

    /// Returns the answer that had been counted without this usage, if any.
    pub fn note_usage(&mut self, usage: &Usage) -> Option<Answer> {
        if let TurnCall::Answered { call_id, unreported: unreported @ Some(_) } = &mut self.call
            && !differ(call_id.as_ref(), usage.call_id.as_ref())
        {
            return unreported.take();
        }
        self.call = TurnCall::Reported;
        None
    }

    /// Returns the answer if it is that of a call which has not been heard of.
    pub fn answer(&mut self, message: &Message, model: &str) -> Option<Answer> {
        let is_new = match &self.call {
            TurnCall::Answered { call_id, .. } => {
                let is_same = message.is_later_part || (call_id.is_some() && *call_id == message.call_id);
                if is_same
                    || (self.phase == Phase::Open && !differ(call_id.as_ref(), message.call_id.as_ref()))
                {
                    self.goes_on |= message.calls_tools;
                    return None;
                }
                true
            }
            TurnCall::Unanswered => true,
            TurnCall::Reported => false,
        };
        let unreported =
            is_new.then(|| Answer { model: model.into(), output_tokens: message.output_tokens.unwrap_or(0) });
        self.call = TurnCall::Answered { call_id: message.call_id.clone(), unreported: unreported.clone() };
        self.goes_on = message.calls_tools;
        unreported
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub fn state(&self) -> TurnState {
        let is_answered = matches!(self.call, TurnCall::Answered { .. });
        match self.phase {
            Phase::Open => TurnState::Open,
            Phase::Ended if !self.goes_on => TurnState::Last,
            Phase::Unannounced if !self.goes_on && is_answered => TurnState::Last,
            Phase::Ended | Phase::Unannounced => TurnState::Between,
        }
    }
}

fn differ(a: Option<&String>, b: Option<&String>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}
