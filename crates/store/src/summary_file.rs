//! Reads a summary file back, as far as `list`, the history of costs and the check for lost lines need it.
//!
//! A summary of any release must read, so only what is used is named here, and a missing part is empty.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use observe_model::gap::{Gap, GapUsage};
use observe_model::listing::BatchRow;
use observe_model::metrics::CostSource;
use observe_model::own::{Own, Subagent};
use observe_model::record::Workspace;
use observe_model::snapshot::{BatchState, UNATTRIBUTED};
use observe_model::spend::Spend;
use observe_model::usage::{Charge, Price, Tally};
use observe_model::usage::{Money, PriceSource, Tokens};
use observe_redact::Redactor;
use observe_reducer::audit::{Books, Entry};
use observe_sources::masking;
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SummaryFile {
    /// `None` for JSON that is no summary.
    pub state: Option<BatchState>,
    pub started_at: Option<i64>,
    pub elapsed_ms: u64,
    pub totals: Figures,
    pub agents: Vec<Figures>,
    pub sessions: Vec<Figures>,
}

/// The usage of a batch, a session, an agent or a model, with whichever names that row has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Figures {
    pub agent_name: String,
    pub session_id: String,
    pub subagent_id: Option<String>,
    status: String,
    workspace: Option<Workspace>,
    #[serde(alias = "calls")]
    pub api_calls: u64,
    calls_without_usage: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    #[serde(alias = "estimatedCost", deserialize_with = "from_usd")]
    pub cost: Option<Money>,
    pub cost_source: CostSource,
    pub priced_by: Vec<PriceSource>,
    pub model_breakdown: BTreeMap<String, Figures>,
}

fn from_usd<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Money>, D::Error> {
    Ok(Option::deserialize(json)?.map(Money::from_usd))
}

impl SummaryFile {
    /// A larger file is no summary of ours.
    pub const MAX_BYTES: u64 = 256 << 20;

    pub fn read(path: &Path, max_bytes: u64) -> Option<Self> {
        // This is asked first, since opening a named pipe would wait for its other end.
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= max_bytes)?;
        Self::parse(&fs::read(path).ok()?)
    }

    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok()
    }

    /// For a batch whose log is gone. All its calls count as made at its start.
    pub fn books(&self, redactor: &Redactor) -> Books {
        let gap = Own::Gap(Gap { usage: usage_of(&self.agents), ..Gap::default() });
        let Some(Own::Gap(Gap { usage, .. })) = masking::figures(&gap, redactor) else {
            return Books::default();
        };
        let entry = |mut usage: GapUsage| {
            let session = self.sessions.iter().find(|row| redactor.name(&row.session_id) == usage.session);
            let mut workspace = session.and_then(|row| row.workspace.clone());
            if let Some(workspace) = &mut workspace {
                masking::workspace(workspace, redactor);
            }
            let tally = &mut usage.charge.tally;
            tally.calls_without_price = if tally.cost().is_none() { tally.calls } else { 0 };
            tally.is_lower_bound =
                session.map_or(self.totals.cost_source, |row| row.cost_source) == CostSource::Partial;
            Entry::of_sum(self.started_at.unwrap_or(0), usage, workspace.as_ref())
        };
        Books { entries: usage.into_iter().map(entry).collect(), ..Books::default() }
    }

    /// Its figures as a row of `list`.
    pub fn row(self) -> BatchRow {
        let Self { state, started_at, elapsed_ms, totals, agents, sessions } = self;
        let failed =
            agents.iter().filter(|agent| agent.status == "failed").map(|agent| agent.agent_name.clone());
        let failed_agents = failed.collect::<BTreeSet<_>>().into_iter().collect();
        let workspace = sessions.into_iter().rev().find_map(|session| session.workspace);
        let repository = workspace.as_ref().and_then(Workspace::project).map(Into::into);
        let branch = workspace.and_then(|workspace| workspace.branch);
        let mut seen = BTreeSet::new();
        let agents = agents.into_iter().filter(|agent| agent.subagent_id.as_deref() != Some(UNATTRIBUTED));
        let agent_names =
            agents.map(|agent| agent.agent_name).filter(|name| seen.insert(name.clone())).collect();
        let row = BatchRow {
            state,
            started_at,
            elapsed_ms: Some(elapsed_ms),
            agent_names,
            failed_agents,
            repository,
            branch,
            ..BatchRow::default()
        };
        let row =
            row.with_spend(Spend { calls: totals.api_calls, cost: totals.cost, source: totals.cost_source });
        // If no event was understood, it is not known that there was no call.
        BatchRow {
            api_calls: row.api_calls.filter(|&calls| calls > 0 || totals.calls_without_usage == 0),
            ..row
        }
    }
}

impl Figures {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input_tokens,
            output: self.output_tokens,
            cache_read: self.cache_read_tokens,
            cache_write: self.cache_write_tokens,
            reasoning: 0,
        }
    }
}

pub fn usage_of(rows: &[Figures]) -> Vec<GapUsage> {
    let (mut usage, mut agent) = (Vec::new(), "");
    for row in rows {
        // A session's own agent comes first, and its sub-agents' events bear its name.
        if row.subagent_id.is_none() {
            agent = &row.agent_name;
        }
        usage.extend(row.model_breakdown.iter().map(|(name, model)| GapUsage {
            agent: agent.into(),
            session: row.session_id.clone(),
            subagent: row.subagent_id.clone().map(|id| Subagent { id, name: row.agent_name.clone() }),
            charge: Charge::new(name, tally(model, &row.priced_by)),
        }));
    }
    usage
}

/// A summary doesn't split a model's cost by source, so all that is not billed goes under the last of `priced_by`.
fn tally(model: &Figures, priced_by: &[PriceSource]) -> Tally {
    let source = priced_by.last().filter(|_| model.cost_source != CostSource::Billed);
    let source = *source.unwrap_or(&PriceSource::Credits);
    let money = Tally::money_of(model.cost.map(|nano_credits| Price { nano_credits, source }));
    Tally { calls: model.api_calls, tokens: model.tokens(), money, ..Tally::default() }
}
