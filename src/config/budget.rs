//! The `budget` option, and the limits that it comes to.

use std::collections::BTreeMap;

use serde::de::Deserializer;
use serde::{Deserialize, Serialize};

use super::options::{Switch, number_in};

const DEFAULT_WARN_AT: f64 = 0.8;

/// Limits on a batch's spend. An agent's covers its sub-agents, its compaction and all its sessions.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BudgetOptions {
    #[cfg_attr(test, ts(type = "number", optional))]
    per_agent_usd: Option<UsdLimit>,
    #[cfg_attr(test, ts(type = "number", optional))]
    per_batch_usd: Option<UsdLimit>,
    /// Input and output together, cached input included.
    #[cfg_attr(test, ts(type = "number", optional))]
    per_agent_tokens: Option<TokenLimit>,
    #[cfg_attr(test, ts(type = "number", optional))]
    per_batch_tokens: Option<TokenLimit>,
    /// The share of a limit at which the first `budget` event fires. Default: 0.8.
    #[cfg_attr(test, ts(type = "number", optional))]
    warn_at: Option<Share>,
    /// What happens at a limit. Default: `warn`.
    #[cfg_attr(test, ts(optional))]
    action: Option<BudgetAction>,
    /// Overrides by agent name. They don't lift the batch's limits.
    #[cfg_attr(test, ts(optional))]
    agents: Option<BTreeMap<String, AgentBudgetOptions>>,
}

/// What is left out is as for every other agent.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object such as { perAgentUsd: 5 }")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AgentBudgetOptions {
    #[cfg_attr(test, ts(type = "number", optional))]
    per_agent_usd: Option<UsdLimit>,
    #[cfg_attr(test, ts(type = "number", optional))]
    per_agent_tokens: Option<TokenLimit>,
    #[cfg_attr(test, ts(type = "number", optional))]
    warn_at: Option<Share>,
    #[cfg_attr(test, ts(optional))]
    action: Option<BudgetAction>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum BudgetAction {
    #[default]
    Warn,
    Abort,
}

/// The limits in force. A log's first record holds them, so this is stored data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub batch: Limits,
    /// For an agent that `agents` doesn't name.
    pub agent: Limits,
    pub agents: BTreeMap<String, Limits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub warn_at: f64,
    pub action: BudgetAction,
}

impl Default for Limits {
    fn default() -> Self {
        Self { usd: None, tokens: None, warn_at: DEFAULT_WARN_AT, action: BudgetAction::Warn }
    }
}

impl Limits {
    fn is_set(&self) -> bool {
        self.usd.is_some() || self.tokens.is_some()
    }

    fn with(self, given: AgentBudgetOptions) -> Self {
        Self {
            usd: given.per_agent_usd.map(|usd| usd.0).or(self.usd),
            tokens: given.per_agent_tokens.map(|tokens| tokens.0).or(self.tokens),
            warn_at: given.warn_at.map_or(self.warn_at, |share| share.0),
            action: given.action.unwrap_or(self.action),
        }
    }
}

impl Budget {
    /// The options win over the config file, key by key. `None` if no limit is set.
    pub fn resolve(
        options: Option<Switch<BudgetOptions>>,
        file: Option<Switch<BudgetOptions>>,
    ) -> Option<Self> {
        let options = options.map_or(Some(BudgetOptions::default()), Switch::into_option)?;
        let layers = [file.and_then(Switch::into_option).unwrap_or_default(), options];
        let mut budget = Self::default();
        for layer in &layers {
            let &BudgetOptions { warn_at, action, .. } = layer;
            let limits = |per_agent_usd, per_agent_tokens| AgentBudgetOptions {
                per_agent_usd,
                per_agent_tokens,
                warn_at,
                action,
            };
            budget.batch = budget.batch.with(limits(layer.per_batch_usd, layer.per_batch_tokens));
            budget.agent = budget.agent.with(limits(layer.per_agent_usd, layer.per_agent_tokens));
        }
        for (name, given) in layers.into_iter().filter_map(|layer| layer.agents).flatten() {
            let limits = budget.agents.entry(name).or_insert(budget.agent);
            *limits = limits.with(given);
        }
        let is_set = budget.all().any(Limits::is_set);
        is_set.then_some(budget)
    }

    /// The limits of an agent, or with `None` those of the batch.
    pub fn of(&self, agent: Option<&str>) -> &Limits {
        agent.map_or(&self.batch, |name| self.agents.get(name).unwrap_or(&self.agent))
    }

    pub fn can_abort(&self) -> bool {
        self.all().any(|limits| limits.is_set() && limits.action == BudgetAction::Abort)
    }

    fn all(&self) -> impl Iterator<Item = &Limits> {
        [&self.batch, &self.agent].into_iter().chain(self.agents.values())
    }
}

#[derive(Clone, Copy, Debug)]
struct UsdLimit(f64);

impl<'de> Deserialize<'de> for UsdLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 1e-11, 1e7, "US dollars, above 0 and up to ten million").map(Self)
    }
}

#[derive(Clone, Copy, Debug)]
struct TokenLimit(u64);

impl<'de> Deserialize<'de> for TokenLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 1.0, 1e16, "tokens, from 1 up").map(|tokens| Self(tokens.ceil() as u64))
    }
}

#[derive(Clone, Copy, Debug)]
struct Share(f64);

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, f64::MIN_POSITIVE, 1.0, "more than 0 and at most 1, such as 0.8 for 80%")
            .map(Self)
    }
}
