//! What each agent usually spends, from the latest summaries in the folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use observe_model::metrics::CostSource;
use observe_model::record::{Median, Medians};
use observe_model::usage::Money;

use super::batch_id::BatchId;
use super::folder::{BatchFiles, Folder};
use super::summary_file::SummaryFile;

const MAX_SUMMARIES: usize = 20;
const MAX_SUMMARY_BYTES: u64 = 4 << 20;
const MAX_AGENTS: usize = 200;

/// An agent's tokens in one batch, and its cost if all of it is known.
type Spend = (u64, Option<Money>);

/// The latest batches that have a summary or are about to, newest first.
#[derive(Default)]
pub struct History(Vec<BatchId>);

impl History {
    /// `batches` are a folder's, newest first.
    pub fn of(batches: Vec<BatchFiles>) -> Self {
        let summarized = batches.into_iter().filter(|batch| batch.summary.is_some());
        Self(summarized.map(|batch| batch.id).take(MAX_SUMMARIES + 1).collect())
    }

    /// Gives the medians for a batch that opens. For those that open later, it is then part of the history.
    pub fn open(&mut self, folder: &Folder, id: BatchId) -> Medians {
        self.0.retain(|earlier| *earlier != id);
        self.0.truncate(MAX_SUMMARIES);
        let medians = medians(self.0.iter().map(|earlier| folder.summary_path(earlier)));
        self.0.insert(0, id);
        medians
    }
}

fn medians(summaries: impl Iterator<Item = PathBuf>) -> Medians {
    let mut by_agent: BTreeMap<String, Vec<Spend>> = BTreeMap::new();
    for (agent, spend) in summaries.filter_map(|summary| spends(&summary)).flatten() {
        if by_agent.len() < MAX_AGENTS || by_agent.contains_key(&agent) {
            by_agent.entry(agent).or_default().push(spend);
        }
    }
    let summarize = |spends: Vec<Spend>| Median {
        batches: spends.len() as u64,
        tokens: median(spends.iter().map(|spend| spend.0).collect()).unwrap_or(0),
        nano_credits: median(spends.iter().filter_map(|spend| Some(spend.1?.0)).collect()).map(Money),
    };
    by_agent.into_iter().map(|(agent, spends)| (agent, summarize(spends))).collect()
}

fn spends(summary: &Path) -> Option<BTreeMap<String, Spend>> {
    let stored = SummaryFile::read(summary, MAX_SUMMARY_BYTES)?;
    let mut spends = BTreeMap::new();
    for session in stored.sessions.into_iter().filter(|session| session.api_calls > 0) {
        let cost = session.cost.filter(|_| session.cost_source != CostSource::Partial);
        let used = session.tokens().total();
        let (tokens, money): &mut Spend = spends.entry(session.agent_name).or_insert((0, Some(Money(0))));
        *tokens = tokens.saturating_add(used);
        *money = money.zip(cost).map(|(sum, cost)| sum.plus(cost));
    }
    Some(spends)
}

fn median(mut values: Vec<u64>) -> Option<u64> {
    values.sort_unstable();
    Some(u64::midpoint(*values.get(values.len() / 2)?, values[(values.len() - 1) / 2]))
}
