//! What an audit keeps of one log. Books can be stored in a cache, and then hold only figures and names.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use observe_model::gap::GapUsage;
use observe_model::output::Who;
use observe_model::record::Workspace;
use observe_model::report::InputSplit;
use observe_model::usage::{Charge, Money, Tally};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// One charge, or one failure of an agent.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Equal for the same call in two logs.
    pub key: u64,
    pub ts: i64,
    #[serde(skip)]
    pub who: Arc<Who>,
    #[serde(skip)]
    pub place: Option<Arc<Place>>,
    #[serde(skip)]
    pub model: String,
    pub tally: Tally,
    /// Whether some of its agent's usage is unattributed.
    pub is_understated: bool,
    pub kind: EntryKind,
    pub input: InputSplit,
    /// Parts of its cost, none of which overlaps another.
    pub claims: Vec<Claim>,
    /// Whether the claims rest on billed rates.
    pub has_billed_rates: bool,
    /// A hash of who served the call.
    pub provider: u64,
    /// Whether it shows that its provider has a cache for its model.
    pub shows_cache: bool,
    /// The suspected loop, if it asked for nothing but repeats within one.
    pub(super) repeats: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    Spend,
    /// The spend of the first call of a task.
    TaskStart,
    Failure,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    /// Its index in [`Books::suspects`].
    pub suspect: usize,
    pub money: Money,
    pub tokens: u64,
}

/// Something that money went to. Whether it was waste shows only when all logs have been read.
#[derive(Serialize, Deserialize)]
pub enum Suspect {
    CacheMiss,
    Loop {
        label: Option<Label>,
        /// How often its failing step ran.
        runs: u64,
        /// How many steps ran again with nothing new tried between.
        repeats: u64,
    },
    /// A tool's result. `file` is a hash that is equal for reads of the same file.
    Result {
        label: Option<Label>,
        file: Option<u64>,
        /// The suspected loop that it is a repeat within.
        repeats: Option<usize>,
    },
}

impl Suspect {
    pub fn label(&self) -> Option<&Label> {
        match self {
            Self::CacheMiss => None,
            Self::Loop { label, .. } | Self::Result { label, .. } => label.as_ref(),
        }
    }

    /// One repeat may be a check; two are a loop.
    pub(super) fn is_loop(&self) -> bool {
        matches!(self, Self::Loop { repeats: 2.., .. })
    }
}

/// A path, or a tool with its argument.
#[derive(Clone, Serialize, Deserialize)]
pub struct Label {
    pub hash: u64,
    /// `None` in books that have been stored.
    #[serde(skip)]
    pub text: Option<String>,
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self { hash: xxh3_64(text.as_bytes()), text: Some(text) }
    }
}

/// The names of a [`Workspace`], without its path.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub project: Option<String>,
    pub branch: Option<String>,
}

impl Place {
    pub(super) fn of(workspace: &Workspace) -> Arc<Self> {
        Arc::new(Self { project: workspace.project().map(Into::into), branch: workspace.branch.clone() })
    }
}

/// The entries of one log.
#[derive(Default, Serialize, Deserialize)]
pub struct Books {
    /// Which of a report's logs they are of.
    #[serde(skip)]
    pub log: usize,
    pub entries: Vec<Entry>,
    pub suspects: Vec<Suspect>,
}

impl Books {
    pub fn text_of(&self, hash: u64) -> Option<&str> {
        let mut labels = self.suspects.iter().filter_map(Suspect::label);
        labels.find(|label| label.hash == hash)?.text.as_deref()
    }
}

/// The names of the entries of some books, which serde leaves out of the entries. Most entries repeat another's.
#[derive(Serialize, Deserialize)]
pub struct EntryNames {
    distinct: Vec<(Arc<Who>, Option<Arc<Place>>, String)>,
    /// For each entry, an index into `distinct`.
    of_entries: Vec<usize>,
}

impl EntryNames {
    pub fn of(books: &Books) -> Self {
        let (mut distinct, mut known) = (Vec::new(), HashMap::default());
        let mut of_entries = Vec::new();
        for Entry { who, place, model, .. } in &books.entries {
            of_entries.push(*known.entry((who, place, model)).or_insert_with(|| {
                distinct.push((Arc::clone(who), place.clone(), model.clone()));
                distinct.len() - 1
            }));
        }
        Self { distinct, of_entries }
    }

    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.distinct.iter().flat_map(|(who, place, model)| {
            let subagent = who.subagent.iter().flat_map(|subagent| [&subagent.id, &subagent.name]);
            let place = place.iter().flat_map(|place| place.project.iter().chain(&place.branch));
            [model, &who.agent, &who.session].into_iter().chain(subagent).chain(place)
        })
    }

    pub fn restore(&self, mut books: Books) -> Books {
        for (entry, &index) in books.entries.iter_mut().zip(&self.of_entries) {
            (entry.who, entry.place, entry.model) = self.distinct[index].clone();
        }
        books
    }
}

impl Entry {
    pub(super) fn new(ts: i64, who: Arc<Who>, Charge { model, tally, .. }: &Charge) -> Self {
        Self {
            key: 0,
            ts,
            who,
            place: None,
            model: model.clone(),
            tally: *tally,
            is_understated: false,
            kind: EntryKind::Spend,
            input: InputSplit { unknown: tally.tokens.input, ..InputSplit::default() },
            claims: Vec::new(),
            has_billed_rates: false,
            provider: 0,
            shows_cache: tally.tokens.cache_read + tally.tokens.cache_write > 0,
            repeats: None,
        }
    }

    /// For a sum of calls whose log is gone.
    pub fn of_sum(ts: i64, usage: GapUsage, workspace: Option<&Workspace>) -> Self {
        let GapUsage { agent, session, subagent, charge } = usage;
        let entry = Self::new(ts, Arc::new(Who { agent, session, subagent }), &charge);
        Self { key: entry.key_from(ts), place: workspace.map(Place::of), ..entry }
    }

    pub(super) fn key_from(&self, id: impl std::hash::Hash) -> u64 {
        let subagent = self.who.subagent.as_ref().map(|subagent| &subagent.id);
        FixedState::default().hash_one((id, &self.who.session, subagent, &self.model, self.tally.tokens))
    }
}
