//! What follows from a Copilot transcript, though the transcript doesn't say it.
//!
//! The runtime leaves out the events that it counts as ephemeral: the idle events, and in older versions the usage of
//! each call. [`turn`] works out when an agent is done. [`recount`] takes a leg's usage from the running totals, with
//! [`credits`] and [`shares`]. [`stored`] matches calls with the rows of the CLI's database.

mod credits;
mod recount;
mod shares;
mod stored;
mod turn;

use std::any::Any;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use observe_model::inference::{
    Basis, Charges, ClosedLeg, Inference, MAIN, Payer, Roster, StoredCalls, TurnState,
};
use observe_model::output::Who;
use observe_model::own::Own;
use observe_model::record::{Event, Message, Owner, Shutdown, Usage};
use observe_model::snapshot::UNATTRIBUTED;
use observe_model::usage::{Charge, Tally};

use self::recount::Recount;
use self::stored::{Stored, erased_charge, payer_of};
use self::turn::{Answer, Turn};

#[derive(Default)]
pub struct CopilotInference {
    stored: Stored,
    recount: Recount,
    /// Whether the transcript has the usage of each call, as those of newer runtimes do.
    has_usage_events: bool,
    /// Each agent's latest turn.
    turns: HashMap<usize, Turn>,
    /// When this leg began, unless it is the first.
    resumed_at: Option<i64>,
    /// The prompts from outside in this leg.
    prompts: u64,
    /// The runtime can report one request of a metered tool several times.
    metered_requests: HashSet<String>,
    /// The agents whose usage in an earlier leg went to the unattributed row.
    understated: BTreeSet<usize>,
}

impl Inference for CopilotInference {
    fn follow(&mut self, agent: usize, event: &Event, ts: i64, session: &dyn Roster) -> Option<Usage> {
        self.turns.entry(agent).or_default().follow(event);
        match event {
            Event::SessionStart { resumed: true, .. } => self.resumed_at = Some(ts),
            Event::SubagentStart(_) | Event::TurnStart => drop(self.recount.workers.insert(agent)),
            Event::Prompt { automatic: false, .. } if agent == MAIN => self.prompts += 1,
            Event::Usage(usage) => {
                self.has_usage_events = true;
                self.note_usage(agent, usage);
            }
            Event::Message(message) => return self.note_answer(agent, message, ts, session),
            // The runtime's total of credits holds these two, which the reducer books by themselves.
            Event::CompactionEnd(end) if !end.automatic => {
                self.recount.credits.book(end.call.as_ref().and_then(|call| call.billed));
            }
            Event::ToolEnd(end) => {
                let metered =
                    end.metered.as_ref().filter(|new| self.metered_requests.insert(new.request_id.clone()));
                self.recount.credits.book(metered.and_then(|metered| metered.call.billed));
            }
            Event::Checkpoint(credits) => self.recount.checkpoint(*credits),
            Event::Own(own) => {
                if let Own::StoredCalls { calls } = &**own {
                    self.stored.add(calls);
                }
            }
            _ => {}
        }
        None
    }

    fn note_booked(&mut self, who: &Who, charge: &Charge, ts: i64) {
        self.stored.claim(who, charge, ts);
    }

    fn turn(&self, agent: usize) -> TurnState {
        self.turns.get(&agent).map_or(TurnState::Open, Turn::state)
    }

    fn provisional(&self, session: &dyn Roster) -> Charges {
        let mut charges = self.awaiting_totals();
        charges.extend(self.stored.missing().map(|call| erased_charge(call, session)));
        charges
    }

    fn is_understated(&self, agent: usize, session: &dyn Roster) -> bool {
        let is_leg_unsplit =
            || session.find_subagent(UNATTRIBUTED).is_some() && has_unattributed(&self.awaiting_totals());
        self.understated.contains(&agent) || (self.recount.workers.contains(&agent) && is_leg_unsplit())
    }

    fn close_leg(&mut self, shutdown: Option<&Shutdown>, ts: i64, session: &dyn Roster) -> ClosedLeg {
        let mut charges =
            shutdown.map(|shutdown| self.stored_within(shutdown, ts, session)).unwrap_or_default();
        self.turns.clear();
        let (is_itemised, mut unsplit) = (self.is_itemised(), self.recount.workers.clone());
        let (from_totals, has_restarted) = self.recount.close(shutdown, is_itemised);
        if has_unattributed(&from_totals) {
            // An agent for which the totals give a cost of its own has none in the unattributed row.
            for (payer, _) in from_totals.iter().filter(|(_, charge)| charge.tally.cost().is_some()) {
                unsplit.retain(|&agent| match payer {
                    Payer::Named(Owner::Main) => agent != MAIN,
                    Payer::Named(Owner::Subagent { id, .. }) => session.find_subagent(id) != Some(agent),
                    _ => true,
                });
            }
            self.understated.extend(unsplit);
        }
        let has_usage = !from_totals.is_empty();
        charges.extend(from_totals);
        let prompts = std::mem::take(&mut self.prompts);
        let basis = if is_itemised { Basis::Calls } else { Basis::Totals { has_usage, prompts } };
        ClosedLeg { charges, basis, has_restarted }
    }

    fn inherit(&mut self, copied: Box<dyn Inference>) -> Option<bool> {
        let copied: Box<Self> =
            (copied as Box<dyn Any>).downcast().ok().filter(|_| self.recount.workers.is_empty())?;
        let is_exact = !copied.recount.has_unreported_calls();
        (self.recount, self.has_usage_events) = (copied.recount.for_fork(), copied.has_usage_events);
        Some(is_exact)
    }

    fn stored_calls(&mut self) -> Option<&mut dyn StoredCalls> {
        Some(self)
    }

    fn erased_before(&self, ts: i64, session: &dyn Roster) -> Tally {
        let mut sum = Tally::default();
        for call in self.stored.missing_or_erased().filter(|call| call.ts < ts) {
            sum.add(&erased_charge(call, session).1.tally);
        }
        sum
    }
}

impl StoredCalls for CopilotInference {
    fn are_needed(&self) -> bool {
        !self.has_usage_events
    }

    fn came_late(&self) -> bool {
        self.recount.has_unreported_calls() && self.stored.has_unclaimed()
    }

    fn catch_up(&mut self) -> bool {
        self.stored.catch_up()
    }

    fn take_erased(&mut self, session: &dyn Roster) -> Charges {
        self.stored.take_erased().iter().map(|call| erased_charge(call, session)).collect()
    }
}

impl CopilotInference {
    fn is_itemised(&self) -> bool {
        self.recount.is_itemised(self.has_usage_events)
    }

    /// What stands in for the leg until its totals come.
    fn awaiting_totals(&self) -> Charges {
        if self.is_itemised() { Vec::new() } else { self.recount.provisional() }
    }

    fn note_usage(&mut self, agent: usize, usage: &Usage) {
        self.recount.count_reported(&usage.call);
        if let Some(answer) = self.turns.entry(agent).or_default().note_usage(usage) {
            self.recount.forget_unreported(agent, &answer);
        }
    }

    /// An answer shows that a call was made. Returns that call's usage if the database has it.
    fn note_answer(
        &mut self,
        agent: usize,
        message: &Message,
        ts: i64,
        session: &dyn Roster,
    ) -> Option<Usage> {
        let turn = self.turns.entry(agent).or_default();
        // Outside a turn, a runtime that reports every call has reported none, so it wrote the message itself.
        let is_call = turn.is_open() || !self.has_usage_events;
        let answer = turn.answer(message, session.model_of(agent)).filter(|_| is_call)?;
        self.recount.workers.insert(agent);
        self.recount.count_unreported(agent, &answer);
        let call =
            self.stored.find(message, ts, |call| payer_of(call, session) == Payer::Agent(agent))?.call();
        let usage = Usage { call, ..Usage::default() };
        self.note_usage(agent, &usage);
        Some(usage)
    }

    /// The stored calls that a shutdown has counted, though the transcript has no answer that matches them.
    fn stored_within(&mut self, shutdown: &Shutdown, ts: i64, session: &dyn Roster) -> Charges {
        let leg = self.resumed_at.unwrap_or(i64::MIN)..=ts;
        let mut charges = Vec::new();
        for stored in self.stored.within(&leg, self.recount.unbooked(&shutdown.breakdown)) {
            let (payer, call) = (payer_of(&stored, session), stored.call());
            self.recount.count_reported(&call);
            if let Payer::Agent(agent) = payer {
                let answer = Answer { model: stored.model.clone(), output_tokens: call.tokens.output };
                self.recount.forget_unreported(agent, &answer);
            }
            charges.push((payer, Charge::new(&stored.model, Tally::of(&call))));
        }
        charges
    }
}

fn has_unattributed(charges: &[(Payer, Charge)]) -> bool {
    charges.iter().any(|(payer, _)| *payer == Payer::Unattributed)
}
