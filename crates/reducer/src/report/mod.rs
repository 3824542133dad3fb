//! From the books of many logs to a report: each call once, in rows, with the waste and a comparison.

mod compare;
mod waste;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::tz::TimeZone;
use observe_config::period::{Period, local_day};
use observe_model::report::{InputSplit, Key, Report, ReportRow};
use observe_model::usage::Tally;

pub use self::compare::compare;
use crate::audit::{Books, Entry, EntryKind};
use crate::ledger::Ledger;

/// Finds the text of a label that stored books lack, given their `log` and its hash.
pub type Recall<'a> = &'a mut dyn FnMut(usize, u64) -> Option<String>;

/// The books of logs in which no call is twice.
#[derive(Default)]
pub struct Accounts {
    books: Vec<Books>,
    /// Whether a log could not be read, so that the total lacks what it holds.
    pub is_incomplete: bool,
}

impl Accounts {
    pub fn of_one(books: Books) -> Self {
        Self { books: vec![books], is_incomplete: false }
    }

    /// `logs` are the observers', and `transcripts` the runtimes' own. The two count a session's calls in ways that
    /// can't be matched one by one. So a session that both have is taken from the side that has more of its cost.
    pub fn new(logs: Vec<Books>, transcripts: Vec<Books>) -> Self {
        let (mut logs, mut transcripts) = (without_repeats(logs), without_repeats(transcripts));
        if logs.is_empty() || transcripts.is_empty() {
            logs.append(&mut transcripts);
            return Self { books: logs, is_incomplete: false };
        }
        let (logged, transcribed) = (by_session(&logs), by_session(&transcripts));
        let is_logged = |entry: &Entry| logged.get(&entry.who.session) >= transcribed.get(&entry.who.session);
        for (side, is_of_logs) in [(&mut logs, true), (&mut transcripts, false)] {
            for books in side {
                books.entries.retain(|entry| is_logged(entry) == is_of_logs);
            }
        }
        Self { books: logs.into_iter().chain(transcripts).collect(), is_incomplete: false }
    }

    fn entries(&self, period: Period) -> impl Iterator<Item = &Entry> {
        self.books.iter().flat_map(|books| &books.entries).filter(move |entry| period.contains(entry.ts))
    }

    pub fn report(&self, period: Period, by: &[Key], zone: &TimeZone, recall: Recall) -> Report {
        let (mut total, mut input, mut names) = (Ledger::default(), InputSplit::default(), Names::default());
        let mut groups: BTreeMap<Vec<Option<String>>, Ledger> = BTreeMap::new();
        for entry in self.entries(period).filter(|entry| entry.kind != EntryKind::Failure) {
            total.add(&entry.model, &entry.tally);
            input.add(&entry.input);
            let group = groups
                .entry(by.iter().map(|&key| value(key, entry, zone, &mut names)).collect())
                .or_default();
            let is_lower_bound =
                entry.tally.is_lower_bound || (entry.is_understated && by.contains(&Key::Agent));
            group.add(&entry.model, &Tally { is_lower_bound, ..entry.tally });
        }
        total.is_lower_bound |= self.is_incomplete;
        let row = |(values, ledger): (Vec<_>, Ledger)| ReportRow {
            keys: by.iter().copied().zip(values).collect(),
            metrics: ledger.metrics(),
        };
        let mut rows: Vec<_> = groups.into_iter().map(row).collect();
        sort(&mut rows, by);
        let cost = total.total().cost().unwrap_or_default();
        let waste = waste::findings(&self.books, period, cost, &mut names, recall);
        Report { total: total.metrics(), rows, waste, input, ..Report::default() }
    }
}

/// A log may be a copy of another, or a second observer's log of the same sessions.
fn without_repeats(mut all: Vec<Books>) -> Vec<Books> {
    all.sort_by_key(|books| books.entries.first().map(|entry| entry.ts));
    let mut earlier: HashSet<u64> = HashSet::default();
    for books in &mut all {
        books.entries.retain(|entry| !earlier.contains(&entry.key));
        earlier.extend(books.entries.iter().map(|entry| entry.key));
    }
    all
}

/// Each session's cost, its tokens, and how many charges hold them. A summary has fewer charges than a log.
fn by_session(all: &[Books]) -> HashMap<String, (u64, u64, u64)> {
    let mut sums: HashMap<&str, (u64, u64, u64)> = HashMap::default();
    for Entry { who, tally, .. } in all.iter().flat_map(|books| &books.entries) {
        let (cost, tokens, charges) = sums.entry(&who.session).or_default();
        *charges += u64::from(tally.calls > 0);
        *cost = cost.saturating_add(tally.cost().unwrap_or_default().0);
        *tokens = tokens.saturating_add(tally.tokens.total());
    }
    sums.into_iter().map(|(session, sum)| (session.into(), sum)).collect()
}

/// Gives each member one spelling: the first that is seen.
#[derive(Default)]
struct Names<'a> {
    by_lowercase: HashMap<String, &'a str>,
    by_spelling: HashMap<&'a str, &'a str>,
}

impl<'a> Names<'a> {
    fn of(&mut self, entry: &'a Entry) -> &'a str {
        let name = entry.who.name();
        let first = || *self.by_lowercase.entry(name.to_lowercase()).or_insert(name);
        self.by_spelling.entry(name).or_insert_with(first)
    }
}

fn value<'a>(key: Key, entry: &'a Entry, zone: &TimeZone, names: &mut Names<'a>) -> Option<String> {
    let day = || local_day(entry.ts, zone);
    Some(match key {
        Key::Day => day()?.to_string(),
        Key::Week => {
            let day = day()?;
            day.saturating_sub(jiff::Span::new().days(day.weekday().to_monday_zero_offset())).to_string()
        }
        Key::Month => day()?.strftime("%Y-%m").to_string(),
        Key::Agent => names.of(entry).into(),
        Key::Model => entry.model.clone(),
        Key::Branch => entry.place.as_ref()?.branch.clone()?,
        Key::Repository => entry.place.as_ref()?.project.clone()?,
        Key::Session => entry.who.session.clone(),
    })
}

/// Keeps the rows of each first key together, and so on. Times go in their order, and all else by its cost.
fn sort(rows: &mut [ReportRow], by: &[Key]) {
    let mut costs: HashMap<Vec<Option<String>>, f64> = HashMap::default();
    let prefix = |row: &ReportRow, length| {
        row.keys[..length].iter().map(|(_, value)| value.clone()).collect::<Vec<_>>()
    };
    for row in &*rows {
        for length in 1..=by.len() {
            *costs.entry(prefix(row, length)).or_default() += row.metrics.estimated_cost.unwrap_or(0.0);
        }
    }
    rows.sort_by_cached_key(|row| {
        let rank = |(index, (key, value)): (usize, &(Key, Option<String>))| {
            let cost = if key.is_time() { 0.0 } else { costs[&prefix(row, index + 1)] };
            (std::cmp::Reverse(cost.to_bits()), value.clone())
        };
        row.keys.iter().enumerate().map(rank).collect::<Vec<_>>()
    });
}
