//! How full an agent's context is, from the best of the three kinds of event that report it.

use observe_model::snapshot::ContextUse;

/// Where a reading comes from. A later variant knows the limit better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A call's input, against the most that the model takes.
    Call,
    /// A tool's completion, which has the limit that the runtime compacts at.
    Tool,
    /// The runtime's own gauge, which its transcript lacks.
    Runtime,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Gauge {
    tokens: Option<u64>,
    limit: Option<(Basis, u64)>,
}

impl Gauge {
    /// A worse basis than the best so far updates the tokens and keeps the limit. Otherwise the gauge would jump
    /// between two scales.
    pub fn set(&mut self, basis: Basis, tokens: u64, limit: Option<u64>) {
        let best = self.limit.map_or(basis, |(best, _)| best.max(basis));
        if best == Basis::Runtime && basis != best {
            return;
        }
        self.tokens = Some(tokens);
        if basis == best {
            self.limit = limit.map(|limit| (basis, limit)).or(self.limit);
        }
    }

    /// After a compaction the last call says nothing of the context. The runtime's own gauge is sent anew.
    pub fn forget_tokens(&mut self) {
        self.tokens.take_if(|_| self.limit.is_none_or(|(basis, _)| basis != Basis::Runtime));
    }

    pub fn reading(&self) -> Option<ContextUse> {
        let (tokens, (_, limit)) = self.tokens.zip(self.limit)?;
        Some(ContextUse { tokens, limit, utilization: tokens as f64 / limit as f64 })
    }
}
