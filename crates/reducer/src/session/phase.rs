//! Whether a session is open, whether its work was interrupted, and every change of that.
//! `docs/architecture.md` draws it.

use observe_model::own::SessionEnd;

/// An `end` is the reason that the client gave for closing the session. There is none after a plain shutdown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Open,
    Closed {
        end: Option<SessionEnd>,
    },
    /// It was closed while an agent was at work.
    Interrupted {
        end: Option<SessionEnd>,
        interruption: Interruption,
    },
    /// It is open again, but has had no prompt since, so its work still counts as interrupted.
    Resumed(Interruption),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interruption {
    pub ts: i64,
    pub cause: InterruptedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterruptedBy {
    /// Its runtime or its coordinator died.
    Crash,
    /// Its coordinator closed the observer or stopped the runtime.
    Stop,
}

impl Phase {
    /// The session has sent an event.
    pub fn reopen(&mut self) {
        *self = self.interruption().map_or(Self::Open, Self::Resumed);
    }

    pub fn prompt(&mut self) {
        *self = Self::Open;
    }

    /// A deleted session can't be resumed, so it no longer counts as interrupted.
    pub fn close(&mut self, end: Option<SessionEnd>) {
        *self = match self.interruption().filter(|_| end != Some(SessionEnd::Deleted)) {
            Some(interruption) => Self::Interrupted { end, interruption },
            None => Self::Closed { end },
        };
    }

    pub fn interrupt(&mut self, interruption: Interruption) {
        *self = Self::Interrupted { end: self.end(), interruption };
    }

    /// Whether it may yet send events.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::Resumed(_))
    }

    pub fn end(self) -> Option<SessionEnd> {
        match self {
            Self::Closed { end } | Self::Interrupted { end, .. } => end,
            Self::Open | Self::Resumed(_) => None,
        }
    }

    pub fn interruption(self) -> Option<Interruption> {
        match self {
            Self::Interrupted { interruption, .. } | Self::Resumed(interruption) => Some(interruption),
            Self::Open | Self::Closed { .. } => None,
        }
    }
}
