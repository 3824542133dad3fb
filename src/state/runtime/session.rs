//! One session of the runtime's log: when its agents are at rest, and whom its totals are charged to.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::recount::{Payer, Recount};
use crate::event::record::{Event, Owner, Shutdown};
use crate::event::usage::Charge;
use crate::state::agent::Outcome;
use crate::state::metrics::{CostSource, Ledger};
use crate::state::output::Moment;
use crate::state::session::{MAIN, Session};
use crate::state::snapshot::{AgentRow, Status, UNATTRIBUTED};

#[derive(Default)]
pub struct Inferred {
    /// Each agent's latest turn.
    turns: HashMap<usize, Turn>,
    recount: Recount,
    /// The prompts from outside in this leg.
    prompts: u64,
    unattributed: Option<usize>,
    /// The agents whose usage in an earlier leg went to the unattributed row.
    understated: BTreeSet<usize>,
}

/// The charges that stand in until the leg's totals come, by agent.
pub type Provisional = HashMap<usize, Vec<Charge>>;

#[derive(Default)]
struct Turn {
    call: TurnCall,
    /// Whether the agent will go on after it, to hear what its tools gave.
    goes_on: bool,
    has_ended: bool,
}

#[derive(Default)]
enum TurnCall {
    #[default]
    Unanswered,
    /// This model has answered, with no word of its usage.
    Untold(String),
    Told,
}

impl Session {
    /// Marks the session as the runtime's, and names it: its agent is chosen only after it has started.
    pub(super) fn infer(&mut self, agent_name: &str) {
        if self.inferred.is_none() {
            self.inferred = Some(Box::default());
            self.agents[MAIN].expect_totals();
        }
        if self.who().agent != agent_name {
            self.agents.iter_mut().for_each(|agent| agent.rename_session(agent_name));
        }
    }

    /// Takes note of an event that has been applied.
    pub(super) fn follow(&mut self, index: usize, event: &Event) {
        let Some(inferred) = &mut self.inferred else { return };
        let Inferred { turns, recount, prompts, .. } = &mut **inferred;
        let turn = turns.get_mut(&index);
        match (event, turn) {
            (Event::SubagentStart(_), _) => drop(recount.workers.insert(index)),
            (Event::Prompt { automatic, .. }, turn) => {
                *prompts += u64::from(index == MAIN && !automatic);
                if let Some(turn) = turn {
                    turn.has_ended = false;
                }
            }
            (Event::TurnStart, _) => {
                recount.workers.insert(index);
                turns.insert(index, Turn::default());
            }
            (Event::Usage(_), turn) => {
                recount.hear_call();
                let was = turn.map(|turn| std::mem::replace(&mut turn.call, TurnCall::Told));
                if let Some(TurnCall::Untold(model)) = was {
                    recount.forget_call(index, &model);
                }
            }
            (Event::Message { calls_tools }, Some(turn)) if !turn.has_ended => {
                turn.goes_on |= calls_tools;
                if matches!(turn.call, TurnCall::Unanswered) {
                    let model = self.agents[index].model_name();
                    recount.see_call(index, model);
                    turn.call = TurnCall::Untold(model.into());
                }
            }
            // The runtime itself calls a tool to hand over what a background agent found, and then takes a turn.
            (Event::ToolStart(_), Some(turn)) => (turn.goes_on, turn.has_ended) = (true, false),
            (Event::LastTurn | Event::Answer { denied: true, .. }, Some(turn)) => turn.goes_on = false,
            (Event::TurnEnd, turn) => match turn {
                Some(turn) => turn.has_ended = true,
                None => drop(turns.insert(index, Turn { has_ended: true, ..Turn::default() })),
            },
            (Event::CompactionEnd(end), _) if !end.automatic => {
                recount.compact(end.call.as_ref().and_then(|call| call.billed));
            }
            (Event::Checkpoint(credits), _) => {
                recount.checkpoint(*credits);
                if recount.has_unattributed_credits() {
                    self.payer(&Payer::Unattributed, self.agents[index].last_event_at);
                }
            }
            _ => {}
        }
    }

    /// Whether the agent's last turn is over, with nothing of its own left to wait for.
    pub(super) fn has_finished(&self, index: usize) -> bool {
        let turn = self.inferred.as_ref().and_then(|inferred| inferred.turns.get(&index));
        turn.is_some_and(|turn| turn.has_ended && !turn.goes_on) && self.agents[index].busy_children == 0
    }

    /// Gives the idle event that the log lacks to this agent if it is due, and to those that only waited for it.
    pub(super) fn rest(&mut self, index: usize, at: &mut Moment) {
        let mut next = Some(index);
        while let Some(index) = next {
            if self.agents[index].is_busy() && self.has_finished(index) {
                self.update(index, at, |agent, at| agent.apply(&Event::Idle { aborted: false }, at));
            }
            next = self.agents[index].parent;
        }
    }

    /// Books the leg that ends here. Returns whether its usage was taken from totals, which then check nothing.
    pub fn close_leg(&mut self, shutdown: Option<&Shutdown>, at: &mut Moment) -> bool {
        let Some(inferred) = &mut self.inferred else { return false };
        inferred.turns.clear();
        let is_itemised = inferred.recount.is_itemised();
        let mut unsplit = inferred.recount.workers.clone();
        let charges = inferred.recount.close(shutdown);
        if std::mem::take(&mut inferred.prompts) > 1 && !is_itemised {
            // The last prompt must not bear the cost of them all.
            self.prompt = None;
        }
        let has_charges = !charges.is_empty();
        let has_unattributed = charges.iter().any(|(payer, _)| *payer == Payer::Unattributed);
        for (payer, charge) in charges {
            let index = self.payer(&payer, at.now);
            if matches!(payer, Payer::Owner(_)) && charge.tally.cost().is_some() {
                unsplit.remove(&index);
            }
            self.update(index, at, |agent, at| agent.charge_for_answers(charge, at));
        }
        if has_unattributed && let Some(inferred) = &mut self.inferred {
            inferred.understated.extend(unsplit);
        }
        if !is_itemised {
            self.validator.adopt(shutdown.and_then(|shutdown| shutdown.totals.as_ref()), has_charges);
        }
        !is_itemised
    }

    fn payer(&mut self, payer: &Payer, now: i64) -> usize {
        let known = self.agents.len();
        let index = match payer {
            Payer::Agent(index) => *index,
            Payer::Owner(Owner::Main) => MAIN,
            Payer::Owner(Owner::Subagent { id, name }) => self.subagent(id, name.as_deref(), now),
            Payer::Unattributed => self.subagent(UNATTRIBUTED, Some(UNATTRIBUTED), now),
        };
        if index == known {
            self.agents[index].outcome = Some(Outcome::Completed);
        }
        if let (Payer::Unattributed, Some(inferred)) = (payer, &mut self.inferred) {
            inferred.unattributed = Some(index);
            self.agents[index].task = Some("Usage that the log does not split by member".into());
        }
        index
    }

    pub fn provisional(&self) -> Provisional {
        let mut by_agent = Provisional::default();
        let Some(inferred) = &self.inferred else { return by_agent };
        for (payer, charge) in inferred.recount.provisional() {
            let index = match payer {
                Payer::Agent(index) => index,
                _ => inferred.unattributed.unwrap_or(MAIN),
            };
            by_agent.entry(index).or_default().push(charge);
        }
        by_agent
    }

    /// The session's ledger, with what is provisional.
    pub fn ledger_so_far(&self) -> Ledger {
        self.ledger.with(self.provisional().values().flatten())
    }

    /// An agent's row with what is inferred of it; `None` for an unattributed row that has come to hold nothing.
    pub fn amend(&self, index: usize, mut row: AgentRow, provisional: &Provisional) -> Option<AgentRow> {
        let Some(inferred) = &self.inferred else { return Some(row) };
        if let Some(charges) = provisional.get(&index) {
            row.metrics = self.agents[index].ledger.with(charges).metrics();
        }
        let is_leg_unsplit = inferred.unattributed.is_some_and(|row| provisional.contains_key(&row));
        row.has_unattributed_usage = inferred.understated.contains(&index)
            || (is_leg_unsplit && inferred.recount.workers.contains(&index));
        if row.has_unattributed_usage && row.metrics.estimated_cost.is_some() {
            row.metrics.cost_source = CostSource::Partial;
        }
        if index == MAIN && self.is_open && row.status == Status::Completed {
            (row.status, row.activity) = (Status::Waiting, Some("for the next prompt".into()));
        }
        (row.is_agent() || !row.metrics.model_breakdown.is_empty()).then_some(row)
    }
}
