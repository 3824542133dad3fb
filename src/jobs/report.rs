//! Finds the logs that a report covers, and reads each for its books.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::tz::TimeZone;
use observe_config::period::{Bound, Period};
use observe_model::report::{Key, Report};
use observe_reducer::audit::Books;
use observe_reducer::report::{Accounts, compare};
use observe_sources::{FindSurroundings, Rules, TranscriptFile, reads_payload};
use observe_store::folder::Folder;
use observe_store::reader::{Reading, scan};
use observe_store::scan::Access;
use observe_store::sequel;
use observe_store::summary_file::SummaryFile;
use observe_store::transcripts::Transcripts;

use super::follow::GoOn;
use super::parallel;
use crate::clock::{now_ms, to_ms};

const DAY_MS: i64 = 24 * 3_600_000;

pub struct Question {
    pub by: Vec<Key>,
    pub period: Period,
    pub compares: bool,
    pub zone: TimeZone,
}

impl Question {
    /// A comparison needs a period with both ends. By default that is the last seven days.
    pub fn new(by: &[Key], [since, until]: [Option<Bound>; 2], compares: bool) -> Result<Self, String> {
        let (now, zone) = (now_ms(), TimeZone::system());
        let mut period = Period::new(since, until, now, &zone)?;
        if compares {
            period.until = if until.is_some() { period.until } else { now.max(period.since + 1) };
            period.since = if since.is_some() { period.since } else { period.until - 7 * DAY_MS };
        }
        let mut keys = Vec::new();
        for key in by.iter().chain(by.is_empty().then_some(&Key::Day)) {
            if !keys.contains(key) {
                keys.push(*key);
            }
        }
        Ok(Self { by: keys, period, compares, zone })
    }

    /// A period in local time, without the time of day where it is whole days.
    pub fn words(&self, period: Period) -> String {
        let write = |ts: i64, is_end: bool| {
            let time = self.zone.to_datetime(jiff::Timestamp::from_millisecond(ts).ok()?);
            let day = if is_end { time.date().yesterday().ok()? } else { time.date() };
            Some(if time.time() == jiff::civil::Time::midnight() {
                day.to_string()
            } else {
                time.strftime("%F %R").to_string()
            })
        };
        match (write(period.since, false), write(period.until, true)) {
            (Some(since), Some(until)) if since == until => since,
            (Some(since), Some(until)) => format!("{since} to {until}"),
            (Some(since), None) => format!("Since {since}"),
            (None, Some(until)) => format!("Until {until}"),
            (None, None) => "In all".into(),
        }
    }
}

/// Where a report's calls are.
pub struct Coverage<'a> {
    pub folder: &'a Folder,
    pub transcripts: &'a [Transcripts],
    pub rules: &'a Rules,
}

enum Origin<'a> {
    Log,
    /// The summary file of a batch that has no log any more.
    Summary,
    Transcript(&'a FindSurroundings),
}

struct Item<'a> {
    path: PathBuf,
    bytes: u64,
    origin: Origin<'a>,
}

struct Read {
    books: Books,
    problems: Vec<String>,
    /// Why a file that belongs to the log could not be read.
    unreadable: Option<String>,
}

impl Coverage<'_> {
    /// The second part is what the user should be told beside the files that can't be read.
    pub fn report(&self, question: &Question, go_on: GoOn) -> Result<(Report, Vec<String>), String> {
        let &Question { period, compares, ref by, ref zone } = question;
        let before = compares.then(|| period.previous(zone));
        let surroundings: Vec<_> = self
            .transcripts
            .iter()
            .map(|asked| asked.source.files().surroundings_of_many(&asked.dir, self.rules))
            .collect();
        let items =
            self.items(before.unwrap_or(period).since, &surroundings).map_err(|error| error.to_string())?;
        let sums = items.iter().scan(0, |sum, item| Some(std::mem::replace(sum, *sum + item.bytes)));
        let (starts, all): (Vec<_>, u64) = (sums.collect(), items.iter().map(|item| item.bytes).sum());
        let results = parallel::map(
            &items,
            |begun| go_on(starts.get(begun).copied().unwrap_or(all), Some(all)),
            |item| self.read(item),
        );
        if results.len() < items.len() {
            return Err("cancelled".into());
        }

        let (mut logs, mut transcripts, mut unreadable, mut notes) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (item, result) in items.iter().zip(results) {
            match result {
                Ok(Read { books, problems, unreadable: beside }) => {
                    if matches!(item.origin, Origin::Transcript(_)) { &mut transcripts } else { &mut logs }
                        .push(books);
                    notes.extend(problems);
                    unreadable.extend(beside);
                }
                Err(why) => unreadable.push(why),
            }
        }
        // Many sessions share one database.
        let mut told = HashSet::new();
        for texts in [&mut unreadable, &mut notes] {
            texts.retain(|text| told.insert(text.clone()));
        }
        let mut accounts = Accounts::new(logs, transcripts);
        accounts.is_incomplete = !unreadable.is_empty();
        let comparison = before
            .map(|before| compare([before, period].map(|side| (question.words(side), &accounts, side))));
        Ok((Report { unreadable, comparison, ..accounts.report(period, by, zone) }, notes))
    }

    /// A file that was last written before `since` holds no later call.
    fn items<'a>(
        &self,
        since: i64,
        surroundings: &'a [Box<FindSurroundings>],
    ) -> std::io::Result<Vec<Item<'a>>> {
        let mut items = Vec::new();
        // The oldest come first, so that a call which is in two logs counts for the one that had it first.
        for files in self.folder.batches()?.into_iter().rev().filter(|files| to_ms(files.modified) >= since) {
            let has_content = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() > 0);
            let log = files.log.filter(has_content).or(files.archive).map(|path| (path, Origin::Log));
            let found = log.or(files.summary.map(|path| (path, Origin::Summary)));
            // A sequel's log holds the records of the batch that it continues.
            let found = found.filter(|_| sequel::latest(self.folder, &files.id).is_none());
            items.extend(found.map(|(path, origin)| Item { path, bytes: files.bytes, origin }));
        }
        for (asked, around) in self.transcripts.iter().zip(surroundings) {
            // A sub-agent may write to its own file long after its session's was last written.
            let is_recent = |file: &TranscriptFile| to_ms(file.modified) >= since.saturating_sub(DAY_MS);
            let files =
                asked.files()?.into_iter().rev().filter(is_recent).filter(|file| asked.includes(file));
            items.extend(files.map(|file| Item {
                path: file.log,
                bytes: file.bytes,
                origin: Origin::Transcript(&**around),
            }));
        }
        Ok(items)
    }

    fn read(&self, Item { path, origin, .. }: &Item) -> Result<Read, String> {
        let surroundings = match origin {
            Origin::Log => None,
            Origin::Transcript(find) => find(path),
            Origin::Summary => {
                let summary =
                    SummaryFile::read(path, SummaryFile::MAX_BYTES).filter(|summary| summary.state.is_some());
                let books =
                    summary.ok_or_else(|| format!("{} is no summary that can be read", path.display()))?;
                return Ok(Read {
                    books: books.books(&self.rules.redactor),
                    problems: Vec::new(),
                    unreadable: None,
                });
            }
        };
        let scanner = scan(path, Access::Stream)?.skim(reads_payload);
        let mut reading = Reading::within(surroundings, scanner, self.rules, Some(path));
        let (books, ()) = reading.audit(self.rules, |_, _| true, |_| {}, |_| ())?;
        Ok(Read {
            books,
            problems: reading.records.problems(),
            unreadable: reading.records.unreadable().map(Into::into),
        })
    }
}
