//! A session that is read from a transcript: it asks its source's inference, and acts on the answers.

use foldhash::HashMap;
use observe_model::inference::{
    Basis, Charges, ClosedLeg, Inference, MAIN, Payer, Roster, StoredCalls, TurnState,
};
use observe_model::metrics::CostSource;
use observe_model::output::Who;
use observe_model::own::Baseline;
use observe_model::record::{Event, Obstacle, Owner, Shutdown};
use observe_model::snapshot::{AgentRow, Status, UNATTRIBUTED};
use observe_model::usage::{Charge, Money, Tally};

use super::Session;
use crate::agent::Outcome;
use crate::clock::Moment;
use crate::ledger::Ledger;

/// The charges that stand in until the leg's totals come, by agent.
pub type Provisional = HashMap<usize, Vec<Charge>>;

impl Roster for Session {
    fn find_subagent(&self, id: &str) -> Option<usize> {
        self.subagents.get(id).copied()
    }

    fn model_of(&self, agent: usize) -> &str {
        self.agents[agent].model_name()
    }

    fn booked_for(&self, model: &str) -> Tally {
        self.ledger.of_model(model)
    }
}

impl Session {
    /// Makes it a session of a transcript, and names it, since a runtime may choose the agent after the start.
    pub fn read_as_transcript(&mut self, make: fn() -> Box<dyn Inference>, agent_name: &str) {
        if self.inference.is_none() {
            self.inference = Some(make());
            self.agents[MAIN].expect_totals();
        }
        if self.who().agent != agent_name {
            self.agents.iter_mut().for_each(|agent| agent.rename_session(agent_name));
        }
    }

    /// Lends out the inference together with the rest of the session, which it may ask about.
    fn ask<T>(&mut self, question: impl FnOnce(&mut dyn Inference, &Self) -> T) -> Option<T> {
        let mut inference = self.inference.take()?;
        let answer = question(&mut *inference, self);
        self.inference = Some(inference);
        Some(answer)
    }

    pub fn stored_calls(&mut self) -> Option<&mut dyn StoredCalls> {
        self.inference.as_mut()?.stored_calls()
    }

    /// Makes this session, a fork, go on from `copied`, which has had the events that the fork copied.
    pub fn inherit(&mut self, copied: &mut Self, at: &mut Moment) {
        // A file can hold the same fork twice, and the second time it has its starting point already.
        let inferences =
            self.inference.as_mut().filter(|_| self.ledger.total().calls == 0).zip(copied.inference.take());
        if let Some(is_exact) = inferences.and_then(|(own, copied)| own.inherit(copied)) {
            self.agents[MAIN].join_conversation();
            let expected = copied.validator.expected();
            self.validator.inherit(&Baseline { is_guess: expected.is_guess || !is_exact, ..expected });
            let model = Event::ModelChange(copied.agents[MAIN].model().map(Into::into));
            self.update(MAIN, at, |agent, at| agent.apply(&model, at));
        }
    }

    /// Shows the inference an event that has been applied to the agent at `index`.
    pub fn follow(&mut self, index: usize, event: &Event, at: &mut Moment) {
        if let Some(usage) =
            self.ask(|inference, session| inference.follow(index, event, at.ts(), session)).flatten()
        {
            self.update(index, at, |agent, at| agent.apply(&Event::Usage(Box::new(usage)), at));
        }
        let is_unsplit = || self.unbooked().iter().any(|(payer, _)| *payer == Payer::Unattributed);
        if matches!(event, Event::Checkpoint(_)) && is_unsplit() {
            self.agent_for(&Payer::Unattributed, at.now);
        }
    }

    /// Whether the session's calls so far can account for these credits.
    pub fn can_account_for(&self, credits: Money) -> bool {
        let known = self.ledger_so_far().total();
        known.lacks_cost() || known.cost().unwrap_or_default() >= credits
    }

    /// Whether the agent's last turn is over, with nothing of its own left to wait for.
    pub fn has_finished(&self, index: usize) -> bool {
        let agent = &self.agents[index];
        let is_done = match self.inference.as_ref().map_or(TurnState::Open, |inference| inference.turn(index))
        {
            TurnState::Open => false,
            TurnState::Between => matches!(agent.obstacle, Some(Obstacle::Limit(_))),
            TurnState::Last => true,
        };
        is_done && agent.busy_children == 0 && !agent.phase.is_aside()
    }

    /// If this agent has finished, gives it the idle event that the transcript lacks. Then does the same for each of
    /// its ancestors, which may have been waiting only for it.
    pub fn idle_if_finished(&mut self, index: usize, at: &mut Moment) {
        let mut next = Some(index);
        while let Some(index) = next {
            let agent = &self.agents[index];
            if agent.is_busy() && agent.obstacle != Some(Obstacle::Autopilot) && self.has_finished(index) {
                self.go_idle(index, at);
            }
            next = self.agents[index].parent;
        }
    }

    pub fn go_idle(&mut self, index: usize, at: &mut Moment) {
        self.update(index, at, |agent, at| agent.apply(&Event::Idle { aborted: false }, at));
    }

    /// Books the leg that ends here. Returns where its usage came from, and whether the totals began from zero.
    pub(super) fn close_leg(&mut self, shutdown: Option<&Shutdown>, at: &mut Moment) -> (Basis, bool) {
        let ClosedLeg { charges, basis, has_restarted } = self
            .ask(|inference, session| inference.close_leg(shutdown, at.ts(), session))
            .unwrap_or_default();
        self.book(charges, at);
        if let Basis::Totals { has_usage, prompts } = basis {
            // The totals are not split by prompt, so the last prompt must not be ranked with the cost of all of them.
            self.prompt.take_if(|_| prompts > 1);
            if has_usage || shutdown.is_some() {
                let totals = shutdown.and_then(|shutdown| shutdown.totals.as_ref());
                self.validator.end_leg_from_totals(
                    totals,
                    shutdown.and_then(|shutdown| shutdown.billed),
                    has_usage,
                );
            }
        }
        (basis, has_restarted)
    }

    /// At the transcript's end, books the calls that only the runtime's database still has.
    pub fn book_erased_calls(&mut self, at: &mut Moment) {
        let erased = self.ask(|inference, session| Some(inference.stored_calls()?.take_erased(session)));
        if let Some(charges) = erased.flatten().filter(|charges| !charges.is_empty()) {
            // The prompt that they were for was erased too.
            let prompt = self.prompt.take();
            self.book(charges, at);
            self.validator.note_erased_calls();
            self.prompt = prompt;
        }
    }

    fn book(&mut self, charges: Charges, at: &mut Moment) {
        for (payer, charge) in charges {
            let index = self.agent_for(&payer, at.now);
            self.update(index, at, |agent, at| agent.charge_for_answers(charge, at));
        }
    }

    /// The payer's index. One that has no row yet gets one, whose work is over.
    pub fn agent_for(&mut self, payer: &Payer, now: i64) -> usize {
        let known = self.agents.len();
        let index = match payer {
            Payer::Agent(index) => *index,
            Payer::Named(Owner::Main) => MAIN,
            Payer::Named(Owner::Subagent { id, name }) => self.subagent(id, name.as_deref(), now),
            Payer::Unattributed => self.subagent(UNATTRIBUTED, Some(UNATTRIBUTED), now),
        };
        if index == known {
            self.agents[index].phase.stop(Some(Outcome::Completed));
        }
        if *payer == Payer::Unattributed {
            self.agents[index].task = Some("Usage that the log does not split by member".into());
        }
        index
    }

    fn unbooked(&self) -> Charges {
        self.inference.as_ref().map(|inference| inference.provisional(self)).unwrap_or_default()
    }

    pub fn provisional(&self) -> Provisional {
        let mut by_agent = Provisional::default();
        for (payer, charge) in self.unbooked() {
            let index =
                if let Payer::Agent(index) = payer { Some(index) } else { self.find_subagent(UNATTRIBUTED) };
            by_agent.entry(index.unwrap_or(MAIN)).or_default().push(charge);
        }
        by_agent
    }

    /// The session's ledger, with what is provisional.
    pub fn ledger_so_far(&self) -> Ledger {
        self.ledger.with(self.provisional().values().flatten())
    }

    /// Whether some of an agent's usage is among what is unattributed.
    pub fn is_understated(&self, who: &Who) -> bool {
        let index = who.subagent.as_ref().map_or(Some(MAIN), |subagent| self.find_subagent(&subagent.id));
        index.is_some_and(|index| self.shares_unattributed(index))
    }

    fn shares_unattributed(&self, index: usize) -> bool {
        self.agents[index].has_unattributed_usage
            || self.inference.as_ref().is_some_and(|inference| inference.is_understated(index, self))
    }

    /// An agent's row with what is inferred of it; `None` for an unattributed row that has come to hold nothing.
    pub fn with_inferred(
        &self,
        index: usize,
        mut row: AgentRow,
        provisional: &Provisional,
    ) -> Option<AgentRow> {
        row.has_unattributed_usage = self.shares_unattributed(index);
        if let Some(charges) = provisional.get(&index) {
            row.metrics = self.agents[index].ledger.with(charges).metrics();
        }
        if row.has_unattributed_usage && row.metrics.estimated_cost.is_some() {
            row.metrics.cost_source = CostSource::Partial;
        }
        if index == MAIN
            && self.inference.is_some()
            && self.phase.is_open()
            && row.status == Status::Completed
        {
            (row.status, row.activity) = (Status::Waiting, Some("for the next prompt".into()));
        }
        (row.is_agent() || !row.metrics.model_breakdown.is_empty()).then_some(row)
    }
}
