//! Whether an agent is at work, and every change of that.
//! `docs/architecture.md` draws it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Idle(Past),
    /// It is busy only with a compaction or a question that began while it was idle. No idle event follows either.
    Aside {
        since: i64,
        past: Past,
    },
    Working {
        since: i64,
        sign: Sign,
    },
}

/// What is known of the latest work of an agent that is not working.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Past {
    Unknown,
    Ended(Outcome),
    /// It failed in the previous batch. The idle event that follows a failure can fall in this one.
    FailedEarlier,
    /// It began in the previous batch and goes on, though this batch has had no event of it yet.
    CarriedOver,
}

/// How an agent's work ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    Failed(String),
    Aborted,
    /// Its runtime or its coordinator went away while it was at work.
    Interrupted,
}

/// What the work under way has shown of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// Only chunks of a stream, which may be repeats.
    OnlyChunks,
    /// The latest thing that the agent did was to state its intent.
    Planning,
    Acting,
}

impl Default for Phase {
    fn default() -> Self {
        Self::Idle(Past::Unknown)
    }
}

impl Phase {
    /// An event shows the agent at work. A sign of `None` says no more than that.
    pub fn work(&mut self, sign: Option<Sign>, now: i64) {
        let before = if let Self::Working { sign, .. } = *self { Some(sign) } else { None };
        let sign = match (sign, before) {
            (None, Some(Sign::Planning)) => Sign::Planning,
            // A chunk ends the planning, and work that has shown more than chunks never goes back to `OnlyChunks`.
            (None, _) | (Some(Sign::OnlyChunks), Some(Sign::Planning | Sign::Acting)) => Sign::Acting,
            (Some(sign), _) => sign,
        };
        *self = Self::Working { since: self.busy_since().unwrap_or(now), sign };
    }

    /// A compaction or a question has begun.
    pub fn begin_aside(&mut self, now: i64) {
        if let Self::Idle(past) = self {
            *self = Self::Aside { since: now, past: past.clone() };
        }
    }

    /// Without an `outcome`, the agent keeps the one that it had.
    pub fn stop(&mut self, outcome: Option<Outcome>) {
        let kept = self.past().filter(|past| **past != Past::CarriedOver).cloned();
        *self = Self::Idle(outcome.map(Past::Ended).or(kept).unwrap_or(Past::Unknown));
    }

    /// The previous batch says how it left the agent. An agent that is busy here has moved on since.
    pub fn recall(&mut self, past: Past) {
        if let Self::Idle(known) = self {
            *known = past;
        }
    }

    pub fn busy_since(&self) -> Option<i64> {
        match *self {
            Self::Idle(_) => None,
            Self::Aside { since, .. } | Self::Working { since, .. } => Some(since),
        }
    }

    /// `None` while the agent is working.
    pub fn past(&self) -> Option<&Past> {
        match self {
            Self::Idle(past) | Self::Aside { past, .. } => Some(past),
            Self::Working { .. } => None,
        }
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        if let Some(Past::Ended(outcome)) = self.past() { Some(outcome) } else { None }
    }

    /// Whether it has work that would be interrupted if its runtime went away now.
    pub fn is_at_work(&self) -> bool {
        matches!(self.past(), None | Some(Past::CarriedOver))
    }

    pub fn is_aside(&self) -> bool {
        matches!(self, Self::Aside { .. })
    }

    pub fn is_planning(&self) -> bool {
        matches!(self, Self::Working { sign: Sign::Planning, .. })
    }
}
