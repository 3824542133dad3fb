//! A session's calls from the Copilot CLI's database, matched with those of its log.
//!
//! A stored call has no id, so it is matched by its tokens. Each ends in one of three ways. The log reports it too,
//! and it is dropped. The log has only its answer or its totals, and it gives the usage. Or the log has nothing of
//! it, because a rewind erased it, and it is charged at the end.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use observe_model::inference::{MAIN, Payer, Roster};
use observe_model::output::Who;
use observe_model::record::{Message, Share};
use observe_model::usage::{Call, Charge, StoredCall, Tally};

use super::shares::{exceeds, less, share_of};

/// A call is stored within moments of its answer's line.
const NEAR_MS: u64 = 10_000;
/// A usage record and its row are stamped this close together.
const SAME_MOMENT_MS: u64 = 100;

#[derive(Default)]
pub struct Stored {
    /// Those that nothing in the log has accounted for, oldest first.
    unclaimed: VecDeque<StoredCall>,
    /// Whether the log has been read to its end, so that what is unclaimed is missing from it.
    is_caught_up: bool,
    /// Those that were missing and have been charged.
    erased: Vec<StoredCall>,
}

impl Stored {
    pub fn add(&mut self, calls: &[StoredCall]) {
        self.unclaimed.extend(calls.iter().cloned());
    }

    pub fn has_unclaimed(&self) -> bool {
        !self.unclaimed.is_empty()
    }

    /// Drops the stored calls that a charge at `ts` is for.
    pub fn claim(&mut self, who: &Who, Charge { tally, compaction, .. }: &Charge, ts: i64) {
        let has_tokens = |call: &StoredCall| {
            let output = tally.tokens.output;
            let credits = call.billed().zip(tally.billed());
            call.tokens.input == tally.tokens.input
                && credits.is_none_or(|(stored, logged)| stored == logged)
                && (call.tokens.output == output || call.tokens.output + call.tokens.reasoning == output)
        };
        let subagent = who.subagent.as_ref().map(|subagent| &subagent.id);
        let likeness = |call: &StoredCall| {
            let has_credits = call.billed() == tally.billed();
            [has_credits, call.subagent.as_ref() == subagent, call.duration_ms == tally.duration_ms]
        };
        let mut best = None;
        for (index, call) in self.unclaimed.iter().enumerate().filter(|(_, call)| has_tokens(call)) {
            if best.is_none_or(|(_, known)| likeness(call) > known) {
                best = Some((index, likeness(call)));
            }
            if likeness(call) == [true; 3] {
                break;
            }
        }
        if let Some((index, _)) = best {
            self.unclaimed.remove(index);
            return;
        }
        // A compaction can have a row for each of its requests, and another version can count tokens otherwise.
        let is_same = |call: &StoredCall| {
            let is_alike =
                if *compaction { call.compaction } else { call.tokens.output == tally.tokens.output };
            let is_recent = if *compaction { call.ts <= ts } else { call.ts.abs_diff(ts) <= SAME_MOMENT_MS };
            is_alike && is_recent && call.subagent.as_ref() == subagent && tally.calls_without_usage == 0
        };
        for _ in 0..tally.calls.min(if *compaction { u64::MAX } else { 1 }) {
            let Some(index) = self.unclaimed.iter().rposition(is_same) else { break };
            self.unclaimed.remove(index);
        }
    }

    /// The call that gave this answer at `ts`, among those that are `of_agent`.
    pub fn find(
        &self,
        message: &Message,
        ts: i64,
        of_agent: impl Fn(&StoredCall) -> bool,
    ) -> Option<&StoredCall> {
        let fits = |call: &&StoredCall| {
            !call.compaction
                && of_agent(call)
                && message.output_tokens.is_none_or(|output| output == call.tokens.output)
        };
        // An erased call can have the same output, so the time decides.
        let recent = self.unclaimed.iter().take_while(|call| call.ts <= ts.saturating_add_unsigned(NEAR_MS));
        let near = recent.filter(|call| call.ts.abs_diff(ts) <= NEAR_MS).filter(fits);
        near.min_by_key(|call| (call.ts > ts, call.ts.abs_diff(ts)))
    }

    /// The calls of a leg that fit into what its totals hold beyond the calls that are booked.
    pub fn within(&self, leg: &RangeInclusive<i64>, mut unbooked: Vec<Share>) -> Vec<StoredCall> {
        let mut fits = |stored: &&StoredCall| {
            let call = share_of(&stored.call());
            let room = unbooked.iter_mut().find(|room| room.owner.is_none() && room.model == call.model);
            room.filter(|room| !exceeds(&call, room)).map(|room| *room = less(room, &call)).is_some()
        };
        self.unclaimed
            .iter()
            .filter(|call| !call.compaction && leg.contains(&call.ts))
            .filter(&mut fits)
            .cloned()
            .collect()
    }

    /// What the log lacks, as far as is known.
    pub fn missing(&self) -> impl Iterator<Item = &StoredCall> {
        self.unclaimed.iter().filter(|_| self.is_caught_up)
    }

    pub fn missing_or_erased(&self) -> impl Iterator<Item = &StoredCall> {
        self.missing().chain(&self.erased)
    }

    pub fn catch_up(&mut self) -> bool {
        self.is_caught_up |= self.has_unclaimed();
        self.has_unclaimed()
    }

    /// At the transcript's end, the calls that nothing has claimed were erased from it.
    pub fn take_erased(&mut self) -> &[StoredCall] {
        let first = self.erased.len();
        self.erased.extend(self.unclaimed.drain(..));
        &self.erased[first..]
    }
}

pub fn payer_of(call: &StoredCall, session: &dyn Roster) -> Payer {
    let agent = call.subagent.as_ref().map_or(Some(MAIN), |id| session.find_subagent(id));
    agent.map_or(Payer::Unattributed, Payer::Agent)
}

/// The charge for a call that the transcript lacks.
pub fn erased_charge(stored: &StoredCall, session: &dyn Roster) -> (Payer, Charge) {
    // The database doesn't say where a call went. If the transcript's calls to its model had no price, it is local.
    let logged = session.booked_for(&stored.model);
    let has_no_list_price = logged.calls > logged.calls_without_usage && logged.cost().is_none();
    let price = stored.price.filter(|_| stored.billed().is_some() || !has_no_list_price);
    let charge = Charge::new(&stored.model, Tally::of(&Call { price, ..stored.call() }));
    (
        payer_of(stored, session),
        Charge { compaction: stored.compaction, aside: true, made_at: Some(stored.ts), ..charge },
    )
}
