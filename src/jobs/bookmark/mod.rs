//! Reads a growing transcript again and again, each time in a new process, without reading all of it each time.
//!
//! A *bookmark* stands for the transcript up to some byte. It has what each agent had spent by then, and the places of
//! the few lines that give each member's state. Those lines, that spend and the rest of the file go through the same
//! reducer as the whole would. A bookmark is kept only if it gives the same view as the reading that it was made of. It
//! holds figures and names but no text, and may be deleted at any time.

mod keeper;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use observe_config::Settings;
use observe_model::gap::Gap;
use observe_model::own::Own;
use observe_model::record::{Event, Record};
use observe_model::snapshot::Snapshot;
use observe_sources::{PriceMemo, Rules, reads_payload};
use observe_store::reader::Reading;
use observe_store::scan::Scanner;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use self::keeper::{Keeper, is_cumulative};
use super::cache::CacheFile;

/// A new bookmark is made once this much lies after the last.
const STRIDE_BYTES: u64 = 256 << 10;
/// How much of the bytes before a bookmark must be unchanged. A rewind cuts a transcript, and it then grows again.
const SEAL_BYTES: u64 = 4 << 10;

#[derive(Serialize, Deserialize)]
struct Bookmark {
    end: u64,
    /// A hash of the bytes before `end`.
    seal: u64,
    lines: Vec<Range<u64>>,
    spend: Gap,
}

struct Bookmarked<'a> {
    log: &'a Path,
    settings: &'a Settings,
    rules: Rules,
}

/// A reading, and what is needed to make a bookmark of it.
struct Pass {
    reading: Reading,
    keeper: Keeper,
    /// Where the lines that it began with lie in the file. The others follow on from `start`.
    kept: Vec<Range<u64>>,
    start: u64,
}

/// Reads the transcript as it is now. The result is exact in each member's spend and state, and in whatever else `view`
/// gives of a snapshot.
pub fn read<T: PartialEq>(
    log: &Path,
    settings: &Settings,
    mut rules: Rules,
    view: impl Fn(&Snapshot) -> T,
) -> Result<Reading, String> {
    let prices = CacheFile::of(log, "prices", settings, &rules.redactor);
    let memo = Arc::new(PriceMemo::new(prices.load().unwrap_or_default()));
    rules.pricer.remember_in(&memo);
    let reading = Bookmarked { log, settings, rules }.read(view)?;
    memo.changed().iter().for_each(|changed| prices.save(changed));
    Ok(reading)
}

impl Bookmarked<'_> {
    fn read<T: PartialEq>(&self, view: impl Fn(&Snapshot) -> T) -> Result<Reading, String> {
        let unreadable = |error| format!("{} can't be read: {error}", self.log.display());
        let file = File::open(self.log).map_err(unreadable)?;
        let length = file.metadata().map_err(unreadable)?.len();
        let cached = CacheFile::of(self.log, "bookmark", self.settings, &self.rules.redactor);
        let is_intact = |bookmark: &Bookmark| seal(&file, bookmark.end) == Some(bookmark.seal);
        let resumed =
            cached.load().filter(is_intact).and_then(|bookmark| self.resume(&file, &bookmark, length));
        let mut pass = resumed.map_or_else(|| self.whole(length), Ok)?;
        if length - pass.start > STRIDE_BYTES
            && let Some(bookmark) = mark(&file, &mut pass, length)
            && let Some(check) = self.resume(&file, &bookmark, bookmark.end)
            && view(&check.reading.snapshot()) == view(&pass.reading.snapshot())
        {
            cached.save(&bookmark);
        }
        Ok(pass.reading)
    }

    fn pass(&self, bytes: impl Read + Send + 'static, path: Option<&Path>) -> Pass {
        let scanner = Scanner::from_reader(&self.log.display().to_string(), Box::new(bytes));
        let mut reading = Reading::new(scanner.skim(reads_payload).follow(), &self.rules, path);
        reading.state.assume(self.settings);
        Pass { reading, keeper: Keeper::default(), kept: Vec::new(), start: 0 }
    }

    fn whole(&self, length: u64) -> Result<Pass, String> {
        let file = File::open(self.log).map_err(|error| error.to_string())?;
        let mut pass = self.pass(file.take(length), Some(self.log));
        while pass.step()?.is_some() {}
        pass.reading.state.catch_up();
        Ok(pass)
    }

    /// `None` if what follows the bookmark can't be understood without all that came before.
    fn resume(&self, file: &File, bookmark: &Bookmark, length: u64) -> Option<Pass> {
        let mut bytes = Vec::new();
        for range in bookmark.lines.iter().chain([&(bookmark.end..length)]) {
            read_range(file, range, &mut bytes).ok()?;
        }
        let mut pass =
            Pass { kept: bookmark.lines.clone(), start: bookmark.end, ..self.pass(Cursor::new(bytes), None) };
        for _ in &bookmark.lines {
            pass.step().ok()??;
        }
        let Reading { state, outputs, .. } = &mut pass.reading;
        let spend = Own::Gap(bookmark.spend.clone());
        state.apply(&[Record::of_own(spend, state.clock().time_of_day()?, 0, "", "")], outputs);
        while let Some(stands_alone) = pass.step().ok()? {
            stands_alone.then_some(())?;
        }
        Some(pass)
    }
}

impl Pass {
    /// Applies the next line. Returns whether its figures are independent of earlier lines, or `None` at the end.
    fn step(&mut self) -> Result<Option<bool>, String> {
        let Reading { records, state, outputs, .. } = &mut self.reading;
        records.next(|records, _| {
            for record in records {
                self.keeper.note(record);
            }
            state.apply(records, outputs);
            outputs.clear();
            !records.iter().any(|Record { event, .. }| {
                is_cumulative(event) || matches!(event, Event::SessionStart { .. })
            })
        })
    }
}

fn mark(file: &File, pass: &mut Pass, length: u64) -> Option<Bookmark> {
    // The calls of older runtimes are in a database, and can't be told from those that a bookmark has.
    let needs_database = pass.reading.state.stored_calls().is_some_and(|calls| calls.are_needed());
    if needs_database || pass.reading.records.skipped_lines() > 0 {
        return None;
    }
    let mut places = pass.kept.clone();
    places.extend(whole_lines(file, pass.start..length).ok()?);
    let kept = pass.keeper.kept(&pass.reading.snapshot().agents);
    let lines =
        kept.into_iter().map(|number| places.get(number as usize - 1).cloned()).collect::<Option<_>>()?;
    let end = places.last()?.end.max(pass.start);
    Some(Bookmark { end, seal: seal(file, end)?, lines, spend: pass.reading.state.spend_as_gap() })
}

fn seal(file: &File, end: u64) -> Option<u64> {
    let mut bytes = Vec::new();
    read_range(file, &(end.saturating_sub(SEAL_BYTES)..end), &mut bytes).ok()?;
    Some(xxh3_64(&bytes))
}

fn read_range(mut file: &File, range: &Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
    let length = range.end.checked_sub(range.start).ok_or(io::ErrorKind::InvalidInput)?;
    file.seek(SeekFrom::Start(range.start))?;
    let read = file.take(length).read_to_end(bytes)?;
    if read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// The places of the lines in `range`, without a last one that is still being written.
fn whole_lines(mut file: &File, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
    file.seek(SeekFrom::Start(range.start))?;
    let mut reader = BufReader::new(file.take(range.end - range.start));
    let (mut places, mut start, mut line) = (Vec::new(), range.start, Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        places.push(start..start + line.len() as u64);
        start += line.len() as u64;
        line.clear();
    }
    Ok(places)
}
