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
    /// For the sub-agents of each name together, such as all spawns of a Squad member.
    #[ts(type = "number", optional)]
    per_subagent_usd: Option<UsdLimit>,
    /// Input and output together, cached input included.
    #[ts(type = "number", optional)]
    per_agent_tokens: Option<TokenLimit>,
    #[ts(type = "number", optional)]
    per_batch_tokens: Option<TokenLimit>,
    #[ts(type = "number", optional)]
    per_subagent_tokens: Option<TokenLimit>,
    /// The share of a limit at which the first `budget` event fires. Default: 0.8.
    #[ts(type = "number", optional)]
    warn_at: Option<Share>,
    /// What happens at a limit. Default: `warn`.
    #[ts(optional)]
    action: Option<BudgetAction>,
    /// Overrides by the name of an agent or a sub-agent, in any letter case. They don't lift the batch's limits.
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
    /// For the sub-agents of a name that `subagents` lacks.
    pub subagent: Limits,
    /// By name in lower case. Release 0.1 had no limits for sub-agents, so its logs have none here.
    pub subagents: BTreeMap<String, Limits>,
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
    fn for_agent(&self, name: Option<&str>) -> AgentBudgetOptions {
        self.overridden(name, self.per_agent_usd, self.per_agent_tokens)
    }

    fn for_subagent(&self, name: Option<&str>) -> AgentBudgetOptions {
        self.overridden(name, self.per_subagent_usd, self.per_subagent_tokens)
    }

    fn overridden(
        &self,
        name: Option<&str>,
        usd: Option<UsdLimit>,
        tokens: Option<TokenLimit>,
    ) -> AgentBudgetOptions {
        let own = name.and_then(|name| by_name(self.agents.as_ref()?, name)).copied().unwrap_or_default();
        AgentBudgetOptions {
            per_agent_usd: own.per_agent_usd.or(usd),
            per_agent_tokens: own.per_agent_tokens.or(tokens),
            warn_at: own.warn_at.or(self.warn_at),
            action: own.action.or(self.action),
        }
    }
}

/// The entry of exactly this name, or else one that differs only in letter case.
fn by_name<'a, T>(entries: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    entries
        .get(name)
        .or_else(|| entries.iter().find(|(key, _)| is_same_name(key, name)).map(|(_, entry)| entry))
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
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
        let of_subagent = |name| Limits::tightest(host.for_subagent(name), file.for_subagent(name));
        // The file's names come first, so that of two spellings the options' own is the one that is kept.
        let names = file.agents.iter().chain(&host.agents).flat_map(BTreeMap::keys);
        let mut subagents = BTreeMap::new();
        for name in names.clone() {
            subagents.insert(name.to_lowercase(), of_subagent(Some(name)));
        }
        let budget = Self {
            batch: Limits::tightest(host.for_batch(), file.for_batch()),
            agent: of_agent(None),
            agents: names.map(|name| (name.clone(), of_agent(Some(name)))).collect(),
            subagent: of_subagent(None),
            subagents,
        };
        Some(budget).filter(|budget| budget.all().any(Limits::is_set))
    }

    /// A copy whose overrides are keyed by `logged(name)`, the agent's name as the log has it after masking.
    pub fn renamed(&self, logged: impl Fn(&str) -> String) -> Self {
        // Masking depends on the letter case, so a sub-agent's limits are kept under each spelling that is known.
        let spellings = self.subagents.keys().chain(self.agents.keys());
        let of_subagent =
            |name: &String| Some((logged(name).to_lowercase(), *self.subagents.get(&name.to_lowercase())?));
        Self {
            agents: self.agents.iter().map(|(name, limits)| (logged(name), *limits)).collect(),
            subagents: spellings.filter_map(of_subagent).collect(),
            ..*self
        }
    }

    /// For a reader, which can stop nobody.
    pub fn only_warning(mut self) -> Self {
        let named = self.agents.values_mut().chain(self.subagents.values_mut());
        for limits in named.chain([&mut self.batch, &mut self.agent, &mut self.subagent]) {
            limits.action = BudgetAction::Warn;
        }
        self
    }

    pub fn limits_usd(&self) -> bool {
        self.all().any(|limits| limits.usd.is_some())
    }

    pub fn of_agent(&self, name: &str) -> &Limits {
        // A log of release 0.1 must still be read as it was written, with exact names.
        let named =
            if self.subagents.is_empty() { self.agents.get(name) } else { by_name(&self.agents, name) };
        named.unwrap_or(&self.agent)
    }

    pub fn of_subagents(&self, name: &str) -> &Limits {
        by_name(&self.subagents, name).unwrap_or(&self.subagent)
    }

    /// Whether an override gives the agents and the sub-agents of this name the same limits, which they then share.
    pub fn is_shared(&self, name: &str) -> bool {
        by_name(&self.subagents, name) == Some(self.of_agent(name))
    }

    pub fn limits_subagents(&self) -> bool {
        self.subagents.values().chain([&self.subagent]).any(Limits::is_set)
    }

    pub fn can_abort(&self) -> bool {
        self.all().any(|limits| limits.is_set() && limits.action == BudgetAction::Abort)
    }

    fn all(&self) -> impl Iterator<Item = &Limits> {
        let named = self.agents.values().chain(self.subagents.values());
        [&self.batch, &self.agent, &self.subagent].into_iter().chain(named)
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
