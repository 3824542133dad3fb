//! A session whose runtime reports part of its spend only in its totals.

use observe_model::inference::{MAIN, Payer};
use observe_model::settlement::{Coverage, LateCharge, Settlement};

use super::Session;
use crate::clock::Moment;

impl Session {
    pub(super) fn await_totals(&mut self, index: usize) {
        (self.ledger.awaits_totals, self.agents[index].ledger.awaits_totals) = (true, true);
    }

    pub(super) fn settle(&mut self, settlement: &Settlement, at: &mut Moment) {
        let prompt = self.prompt.take_if(|_| settlement.spans_prompts);
        for LateCharge { spenders, charge } in &settlement.charges {
            let index_of =
                |id: &Option<String>| id.as_ref().map_or(MAIN, |id| self.subagent(id, None, at.now));
            let payer = match spenders.iter().map(index_of).collect::<Vec<_>>()[..] {
                [only] => only,
                ref several => {
                    for &index in several {
                        self.agents[index].has_unattributed_usage = true;
                    }
                    self.agent_for(&Payer::Unattributed, at.now)
                }
            };
            self.update(payer, at, |agent, at| agent.charge_for_answers(charge.clone(), at));
        }
        self.prompt = self.prompt.take().or(prompt);
        for model in &settlement.priced_models {
            let calls = self.ledger.of_model(model).calls_without_price;
            self.ledger.note_priced(model, calls);
            self.agents.iter_mut().for_each(|agent| agent.ledger.note_priced(model, calls));
            self.prompt.iter_mut().for_each(|prompt| {
                prompt.tally.calls_without_price = prompt.tally.calls_without_price.saturating_sub(calls);
            });
        }
        match settlement.coverage {
            Coverage::SoFar => return,
            Coverage::Whole => {
                self.ledger.awaits_totals = false;
                self.agents.iter_mut().for_each(|agent| agent.ledger.awaits_totals = false);
            }
            Coverage::Lacking => self.give_up_on_totals(),
        }
        self.validator.settle(settlement);
    }

    /// What the totals were to add stays unknown, so the cost is a lower bound for good.
    pub(super) fn give_up_on_totals(&mut self) {
        self.ledger.give_up_on_totals();
        self.agents.iter_mut().for_each(|agent| agent.ledger.give_up_on_totals());
    }
}
