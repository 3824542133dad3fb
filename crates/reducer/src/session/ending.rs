//! How a session's leg ends: with a shutdown, or without one.

use observe_model::inference::{Basis, MAIN};
use observe_model::record::Shutdown;
use observe_model::usage::Charge;

use super::{InterruptedBy, Interruption, Session};
use crate::agent::{Agent, Outcome};
use crate::clock::Moment;

/// What becomes of the agents that are still at work when their session is left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    /// They may work on, but this batch hears no more of them.
    Unobserved,
    /// The session was shut down, closed or deleted on purpose.
    Aborted,
    Interrupted(InterruptedBy),
}

impl Session {
    pub(super) fn shut_down(&mut self, shutdown: &Shutdown, at: &mut Moment) {
        if let Some(error) = &shutdown.error {
            self.update(MAIN, at, |agent, at| agent.stop(Some(Outcome::Failed(error.clone())), at));
        }
        let (basis, has_restarted) = self.close_leg(Some(shutdown), at);
        if let Some(total) = shutdown.billed.filter(|_| basis == Basis::Calls) {
            self.validator.note_bill(total);
        }
        self.leave(Leaving::Aborted, at);
        let totals = shutdown.totals.as_ref().filter(|_| basis == Basis::Calls);
        if totals.map_or(has_restarted, |totals| self.validator.shutdown(totals, shutdown.billed)) {
            self.before_restart = self.shutdown.take().map(Box::new);
        }
        self.shutdown =
            Some(self.before_restart.iter().fold(shutdown.clone(), |latest, earlier| latest.after(earlier)));
    }

    /// Books all that is still open, and ends every agent's work and span, children first.
    pub fn leave(&mut self, leaving: Leaving, at: &mut Moment) {
        self.charge_side_calls(true, at);
        self.close_leg(None, at);
        if let Some(tally) = self.validator.take_unbooked_credits() {
            let charge = Charge { aside: true, ..Charge::new(self.agents[MAIN].model_name(), tally) };
            self.update(MAIN, at, |agent, at| agent.charge_for_answers(charge, at));
        }
        for index in (0..self.agents.len()).rev() {
            let outcome = match leaving {
                _ if !self.agents[index].phase.is_at_work() => None,
                Leaving::Unobserved => None,
                Leaving::Aborted => Some(Outcome::Aborted),
                Leaving::Interrupted(cause) => {
                    self.phase.interrupt(Interruption { ts: at.ts(), cause });
                    self.interrupted.insert(index);
                    Some(Outcome::Interrupted)
                }
            };
            self.update(index, at, |agent, at| agent.leave_for_good(outcome, at));
        }
        self.give_up_on_totals();
        self.side_calls.forget_calls();
        self.phase.close(self.phase.end());
    }

    /// Ends its part in this batch, while its agents work on.
    pub fn leave_for_next_batch(&mut self, at: &mut Moment) {
        self.agents.iter_mut().for_each(Agent::hand_over_call);
        self.leave(Leaving::Unobserved, at);
    }
}
