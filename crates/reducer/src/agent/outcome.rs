//! How an agent's work ends, and what is kept of a failure.

use observe_model::output::Ending;
use observe_model::record::{ErrorScope, Event, Obstacle};
use observe_model::snapshot::Failure;

use super::{Agent, Outcome, Past};
use crate::clock::Moment;

/// How we will know that a sub-agent's work has ended. The runtime sends an event for that only once, though a
/// sub-agent in the background can be prompted again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    ByEvent,
    /// With the first turn in which it answers and calls no tool.
    #[default]
    AtLastTurn,
    WithThisTurn,
}

impl Agent {
    pub(super) fn end_after_last_turn(&mut self, event: &Event, at: &mut Moment) {
        match (event, self.end) {
            (Event::SubagentStart(_), _) => self.end = End::ByEvent,
            (Event::Message(message), End::AtLastTurn) if !message.calls_tools => {
                self.end = End::WithThisTurn;
            }
            (Event::SubagentEnd { .. }, _) | (Event::TurnStart | Event::ToolStart(_), End::WithThisTurn) => {
                self.end = End::AtLastTurn;
            }
            (Event::TurnEnd, End::WithThisTurn)
                if self.is_busy() && self.busy_children == 0 && self.tools.background.is_empty() =>
            {
                self.leave(Some(Outcome::Completed), at);
            }
            _ => {}
        }
    }

    pub fn meet_obstacle(&mut self, obstacle: &Obstacle) {
        let needs_no_call = self.has_answered && self.busy_children == 0 && self.obstacle.is_none();
        let is_spared = match obstacle {
            // Neither a limit nor an error stops an agent that has given its last answer.
            Obstacle::Limit(_) => needs_no_call || !self.is_busy(),
            Obstacle::Error(_) => needs_no_call || !self.phase.is_at_work() || self.obstacle.is_some(),
            Obstacle::Autopilot => !self.is_busy(),
            Obstacle::Blocked(_) | Obstacle::Stopped(_) => false,
        };
        if !is_spared {
            self.obstacle = Some(obstacle.clone());
        }
    }

    pub(super) fn note_obstacle(&mut self, event: &Event) {
        let is_limit = matches!(self.obstacle, Some(Obstacle::Limit(_)));
        self.obstacle = match event {
            Event::Prompt { automatic, .. } => automatic.then_some(Obstacle::Autopilot),
            Event::Obstacle(obstacle) => return self.meet_obstacle(obstacle),
            Event::ToolEnd(end) if end.is_over_limit && !is_limit => {
                Some(Obstacle::Limit("the session reached its limit".into()))
            }
            // The limit was raised, or the call that passed it was the last that the work needed.
            Event::Usage(_) if is_limit && self.calls.awaits_usage() => None,
            Event::Message(message) if is_limit && !message.calls_tools => None,
            Event::Answer { keeps_limit: true, .. } if !is_limit => {
                return self.meet_obstacle(&Obstacle::Limit("the session's limit was not raised".into()));
            }
            Event::Usage(_) | Event::Message(_) if matches!(self.obstacle, Some(Obstacle::Error(_))) => None,
            Event::AutopilotOff if self.obstacle == Some(Obstacle::Autopilot) => None,
            Event::TaskDone => {
                self.has_answered = true;
                None
            }
            _ => return,
        };
    }

    /// Whether an error of this scope ends any work. One that comes after the last answer does not.
    pub fn is_ended_by(&self, scope: ErrorScope) -> bool {
        let is_done = !self.phase.is_at_work() && (self.has_answered || self.has_outcome(&Outcome::Aborted));
        scope == ErrorScope::Prompt || (scope == ErrorScope::Work && !is_done)
    }

    pub(super) fn subagent_end(&mut self, error: Option<&String>, cancelled: bool, at: &mut Moment) {
        // The runtime reports a sub-agent's end once more, as cancelled, when the session disconnects.
        let outcome = match error {
            Some(error) => Some(Outcome::Failed(error.clone())),
            None if self.phase.outcome().is_some() => None,
            None => Some(if cancelled { Outcome::Aborted } else { Outcome::Completed }),
        };
        self.leave(outcome, at);
    }

    /// Ends the work under way. `None` keeps the outcome that it has.
    pub fn stop(&mut self, outcome: Option<Outcome>, at: &mut Moment) {
        // A block stands until the next prompt, even if the agent takes another turn to explain it.
        let obstacle = self
            .obstacle
            .take_if(|obstacle| !matches!(obstacle, Obstacle::Blocked(_)))
            .or(self.obstacle.clone());
        let outcome = match (outcome, obstacle) {
            (Some(Outcome::Completed), Some(obstacle))
            | (Some(Outcome::Aborted), Some(obstacle @ (Obstacle::Limit(_) | Obstacle::Error(_)))) => {
                Some(Outcome::Failed(obstacle.reason()))
            }
            (outcome, _) => outcome,
        };
        match &outcome {
            Some(Outcome::Failed(message)) => self.fail(message, at),
            Some(Outcome::Interrupted) => self.fail("interrupted while at work", at),
            Some(Outcome::Completed) => self.failure = None,
            _ => {}
        }
        // A compaction can go on after the work that it began in has completed. It is given up if that work fails
        // or is aborted, or if the next piece of work ends too.
        let is_left_over = (self.calls.compacting_since.zip(self.phase.busy_since()))
            .is_some_and(|(compaction, work)| compaction < work);
        if is_left_over || outcome.as_ref().is_some_and(|outcome| *outcome != Outcome::Completed) {
            self.calls.abandon_compaction(&mut self.spans, at);
        }
        if outcome == Some(Outcome::Aborted) {
            self.calls.abort(&mut self.spans, at);
        } else {
            self.calls.settle(Ending::Unfinished, &mut self.spans, at);
        }
        self.calls.failures = None;
        self.tools.abandon_all(&mut self.spans, at);
        (self.hooks.latest_note, self.intent) = (None, None);
        self.phase.stop(outcome);
    }

    /// Ends the work under way and the agent's own span.
    pub fn leave(&mut self, outcome: Option<Outcome>, at: &mut Moment) {
        self.stop(outcome, at);
        self.abandon_hooks(at);
        self.calls.abandon_compaction(&mut self.spans, at);
        let ending = match self.phase.outcome() {
            Some(Outcome::Failed(message)) => {
                Ending::Failed { code: "error".into(), message: Some(message.clone()) }
            }
            Some(Outcome::Aborted | Outcome::Interrupted) => Ending::Unfinished,
            _ => Ending::Done,
        };
        self.spans.close_own(ending, self.task.clone(), at);
        (self.loops, self.tools.recent, self.prompt) = Default::default();
    }

    /// As `leave`, at the end of its session, after which no usage comes.
    pub fn leave_for_good(&mut self, outcome: Option<Outcome>, at: &mut Moment) {
        if outcome == Some(Outcome::Aborted) {
            self.calls.settle(Ending::Unfinished, &mut self.spans, at);
        }
        self.leave(outcome, at);
        self.tools.slowest.shrink_to_fit();
        self.tools.recent.shrink_to_fit();
    }

    /// Whether its latest work failed, in this batch or the one before.
    pub fn has_failed(&self) -> bool {
        matches!(self.phase.past(), Some(Past::FailedEarlier | Past::Ended(Outcome::Failed(_))))
    }

    /// The outcome of a sub-agent's work that is over, though no event said so.
    pub fn presumed_outcome(&self) -> Outcome {
        if self.has_answered { Outcome::Completed } else { Outcome::Aborted }
    }

    fn fail(&mut self, message: &str, at: &mut Moment) {
        if self.failure.is_some() {
            return;
        }
        self.tools.settle(&mut self.spans, at);
        let (who, began) = (self.who(), self.calls.failures.as_ref());
        self.failure = Some(Box::new(Failure {
            ts: began.map_or(at.ts(), |failures| failures.first_ts),
            line: began.map_or(at.line, |failures| failures.first_line),
            agent_name: who.agent.clone(),
            session_id: who.session.clone(),
            subagent_name: who.subagent.as_ref().map(|subagent| subagent.name.clone()),
            message: message.into(),
            prompt: self.prompt.clone(),
            recent_actions: self.tools.recent.iter().cloned().collect(),
            pending: self.pending(),
        }));
    }
}
