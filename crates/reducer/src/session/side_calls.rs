//! What a session pays for beside its conversation: side calls and metered tools.
//!
//! Every call of a session's own agent has a raw response. An ordinary call has a usage event too, before or after
//! it, and a compaction has its own figures. A side call, such as the approval judge's, has nothing else. So a
//! response is held for as long as something may yet account for it, and only then charged.

use std::collections::VecDeque;

use foldhash::HashSet;
use observe_model::record::{Event, Metered};
use observe_model::usage::{Call, Tokens};
use xxhash_rust::xxh3::xxh3_64;

use super::Session;
use crate::bounded::push_bounded;
use crate::clock::Moment;

/// A response comes within a few events of its usage, even while many sub-agents are at work.
const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct SideCalls {
    /// The latest calls that a usage event has counted, whose responses may still come.
    counted: VecDeque<Identity>,
    /// Responses that may be those of a call under way, each with its agent.
    held: Vec<(usize, Identity, Call)>,
    metered_requests: HashSet<u64>,
    /// Whether events were missed since a call last began: lines were lost, or the session was attached late.
    /// The next response may then be that of an ordinary call whose usage was not seen.
    pub has_missed_events: bool,
}

/// What tells one call from another: its id, or where that is missing its tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    id: Option<u64>,
    input_tokens: Option<u64>,
}

impl Identity {
    fn new(call_id: Option<&str>, tokens: Option<Tokens>) -> Self {
        Self { id: call_id.map(|id| xxh3_64(id.as_bytes())), input_tokens: tokens.map(|tokens| tokens.input) }
    }

    fn is(self, other: Self) -> bool {
        self.id.zip(other.id).map_or(self.input_tokens == other.input_tokens, |(a, b)| a == b)
    }
}

impl SideCalls {
    /// Notes that the call with this id or these tokens is counted already, so its response is no side call.
    pub fn rule_out(&mut self, call_id: Option<&str>, tokens: Option<Tokens>) {
        let identity = Identity::new(call_id, tokens);
        self.held.retain(|(_, held, _)| !held.is(identity));
        self.remember(identity);
    }

    /// Frees the memory at a session's end, since a batch can have thousands of sessions.
    pub fn forget_calls(&mut self) {
        self.counted = VecDeque::new();
    }

    fn remember(&mut self, identity: Identity) {
        push_bounded(&mut self.counted, MAX_REMEMBERED, identity);
    }
}

impl Session {
    /// Takes note of an event that is about to be applied to the agent at `index`.
    pub(super) fn note_side_call(&mut self, index: usize, event: &Event, at: &mut Moment) {
        let side = &mut self.side_calls;
        side.has_missed_events &= !matches!(event, Event::TurnStart | Event::CallStart { .. });
        match event {
            Event::Usage(usage) => side.rule_out(usage.call_id.as_deref(), Some(usage.call.tokens)),
            Event::Message(message) if message.call_id.is_some() => {
                side.rule_out(message.call_id.as_deref(), None);
            }
            // An answer that names no call is that of the latest response, unless its usage has accounted for it.
            Event::Message(_) if self.agents[index].awaits_usage() => {
                if let Some(latest) = side.held.iter().rposition(|(agent, ..)| *agent == index) {
                    side.held.remove(latest);
                }
            }
            Event::Response(response) if !(side.has_missed_events && response.has_initiator) => {
                let identity = Identity::new(response.call_id.as_deref(), Some(response.call.tokens));
                if !side.counted.iter().any(|counted| counted.is(identity)) {
                    if identity.id.is_some() {
                        side.remember(Identity { input_tokens: None, ..identity });
                    }
                    side.held.push((index, identity, response.call.clone()));
                }
            }
            Event::CompactionEnd(end) => {
                if let Some(call) = &end.call {
                    Self::rule_out_compaction(side, index, call);
                }
            }
            Event::ToolEnd(end) => {
                if let Some(metered) = &end.metered {
                    self.meter(index, metered, at);
                }
            }
            _ => {}
        }
    }

    /// A compaction gives no call id, so its response is known by its input tokens. If it took several requests, their
    /// responses can't be picked out, and all that the agent holds are dropped.
    fn rule_out_compaction(side: &mut SideCalls, index: usize, compaction: &Call) {
        let is_one = compaction.more_requests == 0 && compaction.has_usage;
        side.held.retain(|(agent, _, call)| {
            *agent != index || (is_one && call.tokens.input != compaction.tokens.input)
        });
    }

    fn meter(&mut self, index: usize, Metered { request_id, call }: &Metered, at: &mut Moment) {
        if self.side_calls.metered_requests.insert(xxh3_64(request_id.as_bytes())) {
            self.update(index, at, |agent, at| agent.charge_aside(call, at));
        }
    }

    /// Charges the responses that nothing can account for any more, or `all` of them.
    pub(super) fn charge_side_calls(&mut self, all: bool, at: &mut Moment) {
        let is_due = |(index, ..): &mut (usize, Identity, Call)| all || !self.agents[*index].awaits_usage();
        for (index, _, call) in self.side_calls.held.extract_if(.., is_due).collect::<Vec<_>>() {
            self.update(index, at, |agent, at| agent.charge_aside(&call, at));
        }
    }
}
