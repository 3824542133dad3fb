//! Decides which claims on the calls' cost were waste, now that all logs are known, and adds them up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use observe_config::period::Period;
use observe_model::metrics::CostSource;
use observe_model::report::{Finding, WasteKind};
use observe_model::usage::Money;

use super::{Names, Recall};
use crate::audit::{Books, Claim, Entry, Label, Suspect};

const MAX_FINDINGS: usize = 6;
/// A finding must be at least this part of the total cost.
const LEAST_SHARE: u64 = 200;
const LARGE_RESULT_TOKENS: u64 = 5000;
/// A result is waste only once it is carried far: its tokens, times the calls that had it.
const LEAST_CARRIED_TOKENS: u64 = 20_000;
/// Whoever read less than this part of a file's largest read has looked something up, and doesn't share it.
const LEAST_PART_READ: u64 = 4;

/// The claims that make one finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    /// By the member.
    CacheMiss(&'a str),
    /// By the member and the step.
    Loop(&'a str, Option<u64>),
    /// By the member and the result's label, or its place among the books if it has none.
    LargeResult(&'a str, Result<u64, (usize, usize)>),
    SharedFile(u64),
}

#[derive(Default)]
struct Sum<'a> {
    by_member: BTreeMap<&'a str, Money>,
    sessions: BTreeSet<&'a str>,
    /// How often each suspect's step ran, by its place among the books.
    times: BTreeMap<(usize, usize), u64>,
    /// The first label, with the log that has it.
    subject: Option<(usize, &'a Label)>,
    calls: u64,
    /// The place of the entry that was last counted among `calls`.
    latest_call: Option<(usize, usize)>,
    all_tokens: u64,
    most_tokens: u64,
    is_estimate: bool,
}

/// One claim, with the index of its books and of its entry in them.
struct Placed<'a> {
    place: (usize, usize),
    log: usize,
    entry: &'a Entry,
    claim: &'a Claim,
    suspect: &'a Suspect,
}

pub fn findings<'a>(
    all: &'a [Books],
    period: Period,
    total: Money,
    names: &mut Names<'a>,
    recall: Recall,
) -> Vec<Finding> {
    // A provider that has no cache is nobody's fault, and only its calls can show that it has one.
    let entries = all.iter().flat_map(|books| &books.entries);
    let caching: HashSet<_> =
        entries.filter(|entry| entry.shows_cache).map(|entry| (entry.provider, &entry.model)).collect();
    let shared = shared_files(claims(all, period), names);

    let mut sums: BTreeMap<Group, Sum> = BTreeMap::new();
    for placed in claims(all, period) {
        let Placed { place, entry, claim, suspect, .. } = placed;
        let label = suspect.label().map(|label| label.hash);
        let member = names.of(entry);
        let group = match suspect {
            Suspect::CacheMiss if caching.contains(&(entry.provider, &entry.model)) => {
                Group::CacheMiss(member)
            }
            Suspect::Loop { .. } => Group::Loop(member, label),
            Suspect::Result { file: Some(file), .. } if shared.contains(file) => Group::SharedFile(*file),
            Suspect::Result { .. } if claim.tokens >= LARGE_RESULT_TOKENS => {
                Group::LargeResult(member, label.ok_or((place.0, claim.suspect)))
            }
            _ => continue,
        };
        sums.entry(group).or_default().add(&placed, member);
    }
    let matters = |(group, sum): &(Group, Sum)| {
        let is_result = matches!(group, Group::LargeResult(..) | Group::SharedFile(_));
        sum.money().0 >= (total.0 / LEAST_SHARE).max(1)
            && (!is_result || sum.all_tokens >= LEAST_CARRIED_TOKENS)
    };
    let mut sums: Vec<_> = sums.into_iter().filter(matters).collect();
    sums.sort_by_key(|(_, sum)| Reverse(sum.money()));
    sums.into_iter().take(MAX_FINDINGS).map(|(group, sum)| sum.finding(&group, recall)).collect()
}

fn shared_files<'a>(claims: impl Iterator<Item = Placed<'a>>, names: &mut Names<'a>) -> BTreeSet<u64> {
    let mut largest_reads: BTreeMap<u64, BTreeMap<&str, u64>> = BTreeMap::new();
    for Placed { entry, claim, suspect, .. } in claims {
        if let Suspect::Result { file: Some(file), .. } = suspect {
            let largest = largest_reads.entry(*file).or_default().entry(names.of(entry)).or_default();
            *largest = claim.tokens.max(*largest);
        }
    }
    let is_shared = |by_member: &BTreeMap<&str, u64>| {
        let least = by_member.values().max().map_or(0, |largest| largest / LEAST_PART_READ);
        by_member.values().filter(|&&tokens| tokens >= least).count() > 1
    };
    largest_reads.into_iter().filter(|(_, by_member)| is_shared(by_member)).map(|(file, _)| file).collect()
}

fn claims<'a>(all: &'a [Books], period: Period) -> impl Iterator<Item = Placed<'a>> {
    all.iter().enumerate().flat_map(move |(rank, books)| {
        let entries = books.entries.iter().enumerate().filter(move |(_, entry)| period.contains(entry.ts));
        entries.flat_map(move |(index, entry)| {
            let placed = move |claim: &'a Claim| Placed {
                place: (rank, index),
                log: books.log,
                entry,
                claim,
                suspect: &books.suspects[claim.suspect],
            };
            entry.claims.iter().map(placed)
        })
    })
}

impl<'a> Sum<'a> {
    fn add(&mut self, &Placed { place, log, entry, claim, suspect }: &Placed<'a>, member: &'a str) {
        let sum = self.by_member.entry(member).or_default();
        *sum = sum.plus(claim.money);
        self.sessions.insert(&entry.who.session);
        self.calls += u64::from(self.latest_call.replace(place) != Some(place));
        let is_whole_call = Some(claim.money) == entry.tally.billed();
        self.is_estimate |= !entry.has_billed_rates && !is_whole_call;
        let times = if let Suspect::Loop { runs, .. } = suspect { *runs } else { 1 };
        self.times.insert((place.0, claim.suspect), times);
        self.subject = self.subject.or(suspect.label().map(|label| (log, label)));
        self.all_tokens = self.all_tokens.saturating_add(claim.tokens);
        self.most_tokens = self.most_tokens.max(claim.tokens);
    }

    fn money(&self) -> Money {
        self.by_member.values().copied().fold(Money(0), Money::plus)
    }

    fn finding(self, group: &Group, recall: Recall) -> Finding {
        let usd = self.money().usd();
        let mut members: Vec<_> = self.by_member.into_iter().collect();
        members.sort_by_key(|(_, money)| Reverse(*money));
        let finding = Finding {
            kind: match group {
                Group::CacheMiss(_) => WasteKind::CacheMiss,
                Group::Loop(..) => WasteKind::Loop,
                Group::LargeResult(..) => WasteKind::LargeResult,
                Group::SharedFile(_) => WasteKind::SharedFile,
            },
            agents: members.into_iter().map(|(member, _)| member.into()).collect(),
            usd,
            cost_source: if self.is_estimate { CostSource::Estimated } else { CostSource::Billed },
            message: String::new(),
            subject: self
                .subject
                .and_then(|(log, label)| label.text.clone().or_else(|| recall(log, label.hash))),
            calls: self.calls,
            times: self.times.values().sum(),
            tokens: if matches!(group, Group::CacheMiss(_)) { self.all_tokens } else { self.most_tokens },
            sessions: self.sessions.into_iter().map(Into::into).collect(),
        };
        Finding { message: finding.sentence(true), ..finding }
    }
}
