//! The `budget` option, and the limits that it resolves to.

use std::collections::BTreeMap;

use serde::de::Deserializer;
use serde::{Deserialize, Serialize};

use super::options::{Switch, number_in};

const DEFAULT_WARN_AT: f64 = 0.8;

/// Limits on a batch's spend. An agent's covers its sub-agents, its compaction and all its sessions.
#[derive(Clone, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BudgetOptions {
    #[ts(type = "number", optional)]
    per_agent_usd: Option<UsdLimit>,
    #[ts(type = "number", optional)]
    per_batch_usd: Option<UsdLimit>,
    /// Input and output together, cached input included.
    #[ts(type = "number", optional)]
    per_agent_tokens: Option<TokenLimit>,
    #[ts(type = "number", optional)]
    per_batch_tokens: Option<TokenLimit>,
    /// The share of a limit at which the first `budget` event fires. Default: 0.8.
    #[ts(type = "number", optional)]
    warn_at: Option<Share>,
    /// What happens at a limit. Default: `warn`.
    #[ts(optional)]
    action: Option<BudgetAction>,
    /// Overrides by agent name. They don't lift the batch's limits.
    #[ts(optional)]
    agents: Option<BTreeMap<String, AgentBudgetOptions>>,
}

/// One agent's overrides. A setting that is left out is the same as for every other agent.
#[derive(Clone, Copy, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object such as { perAgentUsd: 5 }")]
pub struct AgentBudgetOptions {
    #[ts(type = "number", optional)]
    per_agent_usd: Option<UsdLimit>,
    #[ts(type = "number", optional)]
    per_agent_tokens: Option<TokenLimit>,
    #[ts(type = "number", optional)]
    warn_at: Option<Share>,
    #[ts(optional)]
    action: Option<BudgetAction>,
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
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

    /// The stricter of each setting that the two give.
    fn tightest(host: AgentBudgetOptions, file: AgentBudgetOptions) -> Self {
        let both = [host, file].into_iter();
        // A limit in the options implies the default `warnAt`, so that the file can't delay its warning.
        let has_limit = host.per_agent_usd.is_some() || host.per_agent_tokens.is_some();
        let host_warn_at = host.warn_at.or(has_limit.then_some(Share(DEFAULT_WARN_AT)));
        let shares = [host_warn_at, file.warn_at].into_iter().flatten();
        Self {
            usd: both.clone().filter_map(|given| given.per_agent_usd).map(|usd| usd.0).reduce(f64::min),
            tokens: both.clone().filter_map(|given| given.per_agent_tokens).map(|tokens| tokens.0).min(),
            warn_at: shares.map(|share| share.0).reduce(f64::min).unwrap_or(DEFAULT_WARN_AT),
            action: both.filter_map(|given| given.action).max().unwrap_or_default(),
        }
    }
}

impl BudgetOptions {
    fn for_batch(&self) -> AgentBudgetOptions {
        AgentBudgetOptions {
            per_agent_usd: self.per_batch_usd,
            per_agent_tokens: self.per_batch_tokens,
            warn_at: self.warn_at,
            action: self.action,
        }
    }

    /// For the agent of this name, or with `None` for any that has no override.
    fn for_agent(&self, name: Option<&String>) -> AgentBudgetOptions {
        let own = name.and_then(|name| self.agents.as_ref()?.get(name)).copied().unwrap_or_default();
        AgentBudgetOptions {
            per_agent_usd: own.per_agent_usd.or(self.per_agent_usd),
            per_agent_tokens: own.per_agent_tokens.or(self.per_agent_tokens),
            warn_at: own.warn_at.or(self.warn_at),
            action: own.action.or(self.action),
        }
    }
}

impl Budget {
    /// The config file can tighten the options, but never lift them. So each is worked out alone, with its own
    /// overrides, and the stricter holds. `None` if no limit is set.
    pub fn resolve(
        options: Option<Switch<BudgetOptions>>,
        file: Option<Switch<BudgetOptions>>,
    ) -> Option<Self> {
        let host = options.map_or(Some(BudgetOptions::default()), Switch::into_option)?;
        let file = file.and_then(Switch::into_option).unwrap_or_default();
        let of_agent = |name| Limits::tightest(host.for_agent(name), file.for_agent(name));
        let names = host.agents.iter().chain(&file.agents).flat_map(BTreeMap::keys);
        let budget = Self {
            batch: Limits::tightest(host.for_batch(), file.for_batch()),
            agent: of_agent(None),
            agents: names.map(|name| (name.clone(), of_agent(Some(name)))).collect(),
        };
        Some(budget).filter(|budget| budget.all().any(Limits::is_set))
    }

    /// A copy whose overrides are keyed by `logged(name)`, the agent's name as the log has it after masking.
    pub fn renamed(&self, logged: impl Fn(&str) -> String) -> Self {
        Self { agents: self.agents.iter().map(|(name, limits)| (logged(name), *limits)).collect(), ..*self }
    }

    pub fn limits_usd(&self) -> bool {
        self.all().any(|limits| limits.usd.is_some())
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
