//! What capturing must know of a vendor's events.

use crate::Allowed;

pub trait Vocabulary: Sync {
    fn event_type(&self, name: &str) -> Option<&'static EventType>;

    /// What a key means on an event's envelope; `None` for one that the vendor doesn't use there.
    fn role(&self, key: &str) -> Option<Role>;

    /// Whether figures rest on this key. It is the vendor's word and no secret, so no user's pattern may mask it.
    fn is_read_key(&self, key: &str) -> bool;
}

pub struct EventType {
    /// The name that lines give it. Several names can lead to one type.
    pub name: &'static str,
    /// Keys of the payload that only repeat other events. `standard` capture never even encodes them.
    pub repeated: &'static [&'static str],
    /// The fields that `metadata` capture keeps.
    pub allowed: Allowed,
    pub texts: Texts,
    /// Whether its record depends on its payload. If not, a reader may skip the payload.
    pub is_read: bool,
    /// Whether the source must see the payload before it is trimmed.
    pub has_facts: bool,
    /// Whether it is worth waking the engine for, because a budget or a person may be waiting on it.
    pub is_urgent: bool,
    pub signal: Option<Signal>,
}

/// Whether each string of an event can be redacted by itself.
///
/// A secret that is split between pieces of a stream matches no rule, so pieces are logged without their text.
/// Streams are ephemeral, so an ephemeral event counts as a piece unless its type is known to be whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Texts {
    Whole,
    WholeUnlessEphemeral,
    Pieces,
}

impl Texts {
    /// `event_type` is `None` for a type that no source knows.
    #[inline]
    pub fn are_whole(event_type: Option<&EventType>, is_ephemeral: bool) -> bool {
        match event_type.map_or(Self::WholeUnlessEphemeral, |known| known.texts) {
            Self::Whole => true,
            Self::WholeUnlessEphemeral => !is_ephemeral,
            Self::Pieces => false,
        }
    }
}

/// What an event tells the JS side, which must know whether a session is at work before it aborts it.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    Work,
    Subagent,
    Idle,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The event's id. A line has it as `id`.
    Id,
    /// The id of the sub-agent that sent it. A line has it as `agentId`.
    SubagentId,
    /// A flag on events that the runtime leaves out of its transcript.
    Ephemeral,
    /// Another id or time, which every capture mode keeps.
    Envelope,
}
