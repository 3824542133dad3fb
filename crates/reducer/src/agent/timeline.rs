//! Where an agent's time goes. At each moment one thing holds it up, so overlaps count once.

use std::collections::VecDeque;

use observe_model::snapshot::{Cause, TimeSplit};

use crate::bounded::push_bounded;

/// Enough for any window: only long calls, waits for people and retries are kept.
const MAX_STRETCHES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Permission,
    UserInput,
    Retry,
    Tool,
    Model,
    Compaction,
    Subagent,
    Nothing,
}

impl Wait {
    pub fn cause(self) -> Option<Cause> {
        match self {
            Self::Permission => Some(Cause::Permission),
            Self::UserInput => Some(Cause::UserInput),
            Self::Retry => Some(Cause::Retry),
            Self::Tool => Some(Cause::Tool),
            Self::Model => Some(Cause::Model),
            Self::Compaction => Some(Cause::Compaction),
            Self::Subagent | Self::Nothing => None,
        }
    }
}

/// What holds the agent up, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holdup {
    pub wait: Wait,
    pub since: i64,
    /// Tells tool calls apart, and questions, since several can begin in one millisecond.
    pub call: Option<u64>,
}

/// Time spent in one holdup.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub holdup: Holdup,
    pub from: i64,
    pub to: i64,
    /// The tool, the model, the question or the error.
    pub subject: Option<String>,
}

impl Stretch {
    pub fn length(&self) -> u64 {
        (self.to - self.holdup.since).max(0) as u64
    }

    /// Short tool and model calls are ordinary work, whatever their sum.
    fn can_explain(&self, window: i64) -> bool {
        match self.holdup.wait {
            Wait::Tool | Wait::Model => self.to - self.holdup.since >= window / 2,
            wait => wait.cause().is_some() && self.to > self.from,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    current: Option<Stretch>,
    recent: VecDeque<Stretch>,
    split: TimeSplit,
}

impl Timeline {
    pub fn holdup(&self) -> Option<Holdup> {
        self.current.as_ref().map(|stretch| stretch.holdup)
    }

    /// Ends the current stretch and begins the next; `None` when the agent goes idle.
    pub fn switch_to(&mut self, next: Option<(Holdup, Option<String>)>, now: i64, window: i64) {
        self.split = self.split(now);
        if let Some(ended) = self.current.take().map(|stretch| Stretch { to: now, ..stretch })
            && ended.can_explain(window)
        {
            push_bounded(&mut self.recent, MAX_STRETCHES, ended);
        }
        match next {
            Some((holdup, subject)) => self.current = Some(Stretch { holdup, from: now, to: now, subject }),
            None => self.recent = VecDeque::new(),
        }
    }

    pub fn split(&self, now: i64) -> TimeSplit {
        let mut split = self.split;
        if let Some(current) = &self.current {
            *match current.holdup.wait {
                Wait::Permission | Wait::UserInput => &mut split.people_ms,
                Wait::Retry => &mut split.retries_ms,
                Wait::Tool => &mut split.tools_ms,
                Wait::Model => &mut split.model_ms,
                Wait::Compaction => &mut split.compaction_ms,
                Wait::Subagent => &mut split.subagents_ms,
                Wait::Nothing => &mut split.other_ms,
            } += (now - current.from).max(0) as u64;
        }
        split
    }

    /// What took most of the last `window`, if such waits took half of it. Gives the latest stretch of that kind.
    pub fn dominant(&self, now: i64, window: i64) -> Option<Stretch> {
        let current = self.current.clone().map(|stretch| Stretch { to: now, ..stretch });
        let stretches =
            || self.recent.iter().chain(current.iter().filter(|stretch| stretch.can_explain(window)));
        let overlap = |stretch: &Stretch| (stretch.to - stretch.from.max(now - window)).max(0);
        let mut shares = [0; 8];
        for stretch in stretches() {
            shares[stretch.holdup.wait as usize] += overlap(stretch);
        }
        let largest = stretches().max_by_key(|stretch| shares[stretch.holdup.wait as usize])?;
        (shares.iter().sum::<i64>() >= window / 2).then(|| largest.clone())
    }
}
