//! Groups the agents' rows by name. A *member* is all the rows of one name, such as a sub-agent spawned three times.
//! Letter case makes no difference.

use std::sync::Arc;

use foldhash::HashMap;
use observe_model::metrics::Metrics;
use observe_model::snapshot::AgentRow;
use observe_model::spend::Spend;

use crate::{Line, Tone};

pub struct Member<'a> {
    /// Never empty.
    pub rows: Vec<&'a AgentRow>,
}

impl<'a> Member<'a> {
    /// In the order in which they first appear.
    pub fn all(agents: &'a [Arc<AgentRow>]) -> Vec<Self> {
        let mut members: Vec<Self> = Vec::new();
        let mut places = HashMap::default();
        for row in agents {
            let place = *places.entry(row.agent_name.to_lowercase()).or_insert_with(|| {
                members.push(Self { rows: Vec::new() });
                members.len() - 1
            });
            members[place].rows.push(row);
        }
        members
    }

    /// `Ripley`, `└ Dallas ×3`
    pub fn label(&self) -> Line {
        let is_subagent = self.rows.iter().all(|row| row.depth > 0);
        let name =
            Line::dim(if is_subagent { "└ " } else { "" }).with(Tone::Normal, &self.rows[0].agent_name);
        if self.rows.len() > 1 { name.with(Tone::Dim, format!(" ×{}", self.rows.len())) } else { name }
    }

    pub fn is_agent(&self) -> bool {
        self.rows.iter().any(|row| row.is_agent())
    }

    pub fn sum(&self, figure: impl Fn(&AgentRow) -> u64) -> u64 {
        self.rows.iter().map(|row| figure(row)).fold(0, u64::saturating_add)
    }

    /// The figures that the cost table shows.
    pub fn metrics(&self) -> Metrics {
        let spend = self.rows.iter().map(|row| Spend::of(&row.metrics)).fold(Spend::default(), Spend::plus);
        Metrics {
            input_tokens: self.sum(|row| row.metrics.input_tokens),
            output_tokens: self.sum(|row| row.metrics.output_tokens),
            cache_read_tokens: self.sum(|row| row.metrics.cache_read_tokens),
            calls_without_usage: self.sum(|row| row.metrics.calls_without_usage),
            api_calls: spend.calls,
            estimated_cost: spend.usd(),
            cost_source: spend.source,
            ..Metrics::default()
        }
    }
}
