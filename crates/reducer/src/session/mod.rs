//! One session: its own agent, its sub-agents, and the check of its totals.

mod ending;
mod inferred;
mod phase;
mod rows;
mod settling;
mod side_calls;
mod subagents;

use std::collections::BTreeSet;

use foldhash::HashMap;
use observe_model::extension::{Extension, Extensions};
use observe_model::inference::{Inference, MAIN};
use observe_model::output::{Output, Who};
use observe_model::own::{Baseline, SessionEnd};
use observe_model::record::{Event, Obstacle, Shutdown, Workspace};
use observe_model::usage::{Charge, Tally};

pub use self::ending::Leaving;
pub use self::phase::{InterruptedBy, Interruption, Phase};
use self::side_calls::SideCalls;
use crate::agent::{Agent, Outcome, Past};
use crate::clock::Moment;
use crate::extensions;
use crate::ledger::Ledger;
use crate::validation::Validator;

#[derive(Default)]
pub struct Session {
    pub agents: Vec<Agent>,
    /// The agents that are at work.
    pub busy: BTreeSet<usize>,
    pub ledger: Ledger,
    pub validator: Validator,
    pub phase: Phase,
    /// For a session that is read from a transcript.
    pub inference: Option<Box<dyn Inference>>,
    pub workspace: Option<Workspace>,
    /// The agents that were interrupted, until the session has completed some work again.
    interrupted: BTreeSet<usize>,
    /// How many events it has had while none was understood; `None` once one has been.
    unknown_events: Option<u64>,
    extensions: Extensions,
    /// Sub-agents by their id, and by the id of the call that started them.
    subagents: HashMap<String, usize>,
    /// The sub-agents that have failed, by name.
    failed: HashMap<String, Vec<usize>>,
    pub side_calls: SideCalls,
    /// The latest, with the figures of `before_restart` added.
    shutdown: Option<Shutdown>,
    /// The runtime's figures from before it last began its totals from zero.
    before_restart: Option<Box<Shutdown>>,
    pub prompt: Option<Prompt>,
    /// The `slowAfterMs` setting, which is how far back a diagnostic looks.
    pub window: i64,
}

/// A prompt from outside, and all that it has cost.
pub struct Prompt {
    ts: i64,
    text: Option<String>,
    tally: Tally,
}

impl Session {
    pub fn new(agent: &str, id: &str, validator: Validator, window: i64, now: i64) -> Self {
        let who = Who { agent: agent.into(), session: id.into(), subagent: None };
        Self {
            agents: vec![Agent::new(who, now)],
            validator,
            window,
            unknown_events: Some(0),
            ..Self::default()
        }
    }

    pub fn who(&self) -> &Who {
        self.agents[MAIN].who()
    }

    /// Notes whether a source knows the type of the session's latest event. Returns how many it has had, if no source
    /// knows any of them.
    #[inline]
    pub fn note_understanding(&mut self, is_known: bool) -> Option<u64> {
        self.unknown_events = self.unknown_events?.checked_add(1).filter(|_| !is_known);
        (self.ledger.is_opaque, self.agents[MAIN].ledger.is_opaque) = (!is_known, !is_known);
        self.unknown_events
    }

    /// Changes one agent, then books what that charged and keeps the session in step with it.
    pub fn update<T>(
        &mut self,
        index: usize,
        at: &mut Moment,
        change: impl FnOnce(&mut Agent, &mut Moment) -> T,
    ) -> T {
        let (first_output, was_busy) = (at.out.len(), self.agents[index].is_busy());
        let agent = &mut self.agents[index];
        let had_failed = agent.failure.is_some();
        let result = change(agent, at);
        if index != MAIN && !had_failed && agent.failure.is_some() {
            self.failed.entry(agent.who().name().into()).or_default().push(index);
        }
        agent.update_timeline(at.now, self.window);
        extensions::count_spans(&mut self.extensions, &at.out[first_output..]);
        for charge in charges(&at.out[first_output..]) {
            agent.book(charge);
            self.ledger.add(&charge.model, &charge.tally);
            self.validator.count(charge);
            if let Some(inference) = &mut self.inference {
                inference.note_booked(agent.who(), charge, at.ts());
            }
            if let Some(prompt) = &mut self.prompt {
                prompt.tally.add(&charge.tally);
            }
        }
        if agent.is_busy() != was_busy {
            if was_busy {
                self.busy.remove(&index)
            } else {
                self.busy.insert(index)
            };
            if let Some(parent) = agent.parent.map(|parent| &mut self.agents[parent]) {
                parent.busy_children =
                    if was_busy { parent.busy_children - 1 } else { parent.busy_children + 1 };
                parent.update_timeline(at.now, self.window);
            }
        }
        result
    }

    /// Returns whether the event reported a call that was not counted before.
    pub fn apply(&mut self, index: usize, event: &Event, at: &mut Moment) -> bool {
        self.note_side_call(index, event, at);
        match event {
            // A response can come after the shutdown, and must not reopen the session or set the agent to work.
            Event::Response(_) => {
                self.charge_side_calls(!self.phase.is_open(), at);
                return false;
            }
            Event::TotalsDue => {
                self.await_totals(index);
                return false;
            }
            Event::Settled(settlement) => {
                self.settle(settlement, at);
                return false;
            }
            Event::RuntimeLost => {
                self.leave(Leaving::Interrupted(InterruptedBy::Crash), at);
                self.phase.close(Some(SessionEnd::RuntimeLost));
                return false;
            }
            // The limit is the session's, whoever's call reached it.
            Event::Obstacle(obstacle @ Obstacle::Limit(_)) => {
                self.busy.iter().for_each(|&busy| self.agents[busy].meet_obstacle(obstacle));
            }
            Event::SessionStart { resumed, workspace, .. } if index == MAIN => {
                if *resumed {
                    self.leave(Leaving::Interrupted(InterruptedBy::Crash), at);
                }
                self.validator.start(*resumed);
                self.workspace = workspace.clone().or(self.workspace.take());
            }
            Event::WorkspaceChange(workspace) if index == MAIN => self.workspace = Some(workspace.clone()),
            Event::BranchChange(branch) => self.workspace.get_or_insert_default().branch.clone_from(branch),
            Event::Extension(extension) => {
                self.apply_extension(index, extension, at);
                return false;
            }
            Event::ToolEnd(end) => {
                let agent = &self.agents[index];
                if let Some(call) = agent.call_of(end) {
                    extensions::count_call(&mut self.extensions, agent.who(), call, end, at.ts());
                }
                // A sub-agent doesn't outlive the failure of the call that started it.
                if !end.success
                    && let Some(&child) = self.subagents.get(&end.call_id)
                    && self.agents[child].is_busy()
                {
                    self.update(child, at, |agent, at| agent.leave(Some(Outcome::Aborted), at));
                }
            }
            Event::SubagentEnd { .. } if index == MAIN => return false,
            Event::SubagentEnd { cancelled: true, .. } => self.abort_descendants(index, at),
            Event::Checkpoint(total) => self.validator.checkpoint(*total),
            Event::Rewind => self.validator.rewind(),
            Event::Shutdown(shutdown) => self.shut_down(shutdown, at),
            Event::Abort | Event::Idle { aborted: true } if index == MAIN => {
                self.end_subagents(|_| Outcome::Aborted, at);
            }
            // A session goes idle only when no sub-agent is at work, not even in the background.
            Event::Idle { .. } if index == MAIN => self.end_subagents(Agent::presumed_outcome, at),
            _ => {}
        }
        if matches!(event, Event::Shutdown(_)) {
            self.phase.close(None);
        } else {
            self.phase.reopen();
        }
        let is_new_call = self.update(index, at, |agent, at| agent.apply(event, at));
        self.charge_side_calls(false, at);
        match event {
            Event::Prompt { text, automatic: false, .. } if index == MAIN => {
                self.phase.prompt();
                self.prompt = Some(Prompt { ts: at.ts(), text: text.clone(), tally: Tally::default() });
            }
            Event::SubagentEnd { .. } | Event::TurnEnd
                if index != MAIN && self.agents[index].has_outcome(&Outcome::Completed) =>
            {
                self.clear_namesakes_failures(index);
            }
            _ => {}
        }
        is_new_call
    }

    fn apply_extension(&mut self, index: usize, extension: &Extension, at: &mut Moment) {
        match extension {
            Extension::McpServers(statuses) => extensions::set_servers(&mut self.extensions, statuses),
            // A hook that runs after the shutdown must not open the agent's span again.
            _ if self.phase.is_open() => {
                self.update(index, at, |agent, at| agent.apply_extension(extension, at));
            }
            _ => {}
        }
    }

    /// The session has completed some work, under this name or a later one, so its earlier failures are recovered.
    pub fn clear_failures(&mut self) {
        self.agents[MAIN].failure = None;
        for index in std::mem::take(&mut self.interrupted) {
            let agent = &mut self.agents[index];
            agent.failure.take_if(|_| agent.phase.outcome() == Some(&Outcome::Interrupted));
        }
    }

    pub fn is_completed(&self) -> bool {
        self.agents[MAIN].has_outcome(&Outcome::Completed)
    }

    pub fn baseline(&mut self, baseline: &Baseline, at: &mut Moment) {
        let main = &mut self.agents[MAIN];
        main.join_mid_call(at.now);
        self.side_calls.has_missed_events = true;
        if baseline.is_at_work {
            main.phase.recall(Past::CarriedOver);
        } else if baseline.has_failed {
            main.phase.recall(Past::FailedEarlier);
        }
        self.workspace = self.workspace.take().or_else(|| baseline.workspace.clone());
        if baseline.custom_agent.is_some() {
            self.apply_extension(MAIN, &Extension::CustomAgent(baseline.custom_agent.clone()), at);
        }
        self.validator.baseline(baseline);
        for subagent in &baseline.subagents {
            self.subagent(&subagent.id, Some(&subagent.name), at.now);
        }
        for call in &baseline.last_calls {
            let index = call.subagent.as_ref().map_or(MAIN, |id| self.subagent(id, None, at.now));
            self.agents[index].restore_last_call(call);
            self.side_calls.rule_out(call.call_id.as_deref(), Some(call.tokens));
        }
    }

    /// What the next batch must know to carry this session on.
    pub fn handover(&self) -> Baseline {
        let subagents = self.busy.iter().filter_map(|&index| self.agents[index].who().subagent.clone());
        let main = &self.agents[MAIN];
        Baseline {
            has_failed: main.has_failed(),
            is_at_work: main.phase.is_at_work(),
            subagents: subagents.collect(),
            last_calls: self.busy.iter().filter_map(|&index| self.agents[index].last_call()).collect(),
            workspace: self.workspace.clone(),
            custom_agent: main.custom_agent().cloned(),
            ..self.validator.expected()
        }
    }
}

/// The charges among some outputs.
pub fn charges(outputs: &[Output]) -> impl Iterator<Item = &Charge> {
    outputs.iter().filter_map(|output| match output {
        Output::Span(span) => span.charge.as_ref(),
        _ => None,
    })
}
