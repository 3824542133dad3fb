//! Follows a log that another process is writing, and lets time pass between its records.
//!
//! The reducer's time can't be turned back. So if later records show that it was advanced too far, because the writer's
//! machine slept or records came late, the log is read again from its start. It is also read again when its run ends,
//! so that the last snapshot equals the log's summary.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use observe_config::Settings;
use observe_json::Envelope;
use observe_model::output::Output;
use observe_model::own::Own;
use observe_model::record::Record;
use observe_sources::{Presence, Rules, presence, reads_payload};
use observe_store::folder::is_same_file;
use observe_store::reader::{Reading, is_live};
use observe_store::scan::{Access, Scanner};

use crate::clock::{Stamper, now_ms};

/// How often to poll.
pub const POLL: Duration = Duration::from_millis(250);
/// The reducer's time stays this far behind the clock, to allow for records that are on their way to the disk.
const LAG_MS: i64 = 500;
/// If the reducer's time is further past a new record's than this, the log is read again.
const LATE_MS: i64 = 2000;
/// After the machine has slept, the reducer's time stands still for this long, so that the writer can log the sleep.
const WAKING_MS: i64 = 3000;
/// A log that has neither a lock nor a header is followed until it has not been written for this long.
const QUIET_MS: u128 = 3000;
/// A writer puts its log and its lock back within this time of their removal.
const RESTORE_MS: i64 = 1500;
/// Enough of a log's start to tell it from another that was written over it.
const HEAD_BYTES: u64 = 512;
const RECORDS_PER_CHECK: u64 = 4096;

pub struct Follower {
    pub path: PathBuf,
    rules: Rules,
    /// For a log that has no settings of its own.
    assumed: Option<Settings>,
    pass: Pass,
    clock: Stamper,
    /// The reducer's time is not advanced before this time.
    awake_at: i64,
    /// The earliest time at which late records may cause the log to be read again. It keeps rereading to about a tenth
    /// of the time.
    reread_at: i64,
    /// When the log was last seen to be live.
    live_at: Option<i64>,
    /// Since when the log has been missing, or when it was last replaced.
    disturbed_at: Option<i64>,
    end: Option<End>,
    /// How often the log has been read again from its start.
    pub rereads: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The run finished, or its writer died.
    Stopped,
    /// The log was deleted first, so how the run went on is not known.
    Deleted,
}

/// One reading of one file, from its start.
struct Pass {
    reading: Reading,
    file: File,
    head: Vec<u8>,
    is_following: bool,
    lines: u64,
    /// The latest of the observer's records that begin and end a run.
    boundary: Option<Boundary>,
    /// The time of the latest record.
    latest: i64,
    /// The time to which the reducer was advanced without a record.
    advanced: i64,
    /// Whether the reducer's time was advanced too far, so that the log must be read again.
    has_overrun: bool,
    notices: Notices,
}

/// The outputs other than spans, for a caller that has asked for those from some time on.
#[derive(Default)]
struct Notices {
    since: Option<i64>,
    kept: Vec<Output>,
}

impl Notices {
    /// Empties `outputs`, which fell due at `ts`.
    fn take(&mut self, outputs: &mut Vec<Output>, ts: i64) {
        let is_wanted = self.since.is_some_and(|since| ts >= since);
        self.kept.extend(outputs.drain(..).filter(|output| is_wanted && !matches!(output, Output::Span(_))));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Boundary {
    Start,
    End,
}

/// Asked now and then during a long read, with the bytes read and the file's size.
pub type GoOn<'a> = &'a dyn Fn(u64, Option<u64>) -> bool;
/// Given each line with its records, and how many came before it. The count starts again when the log is read again.
type Tap<'a> = dyn FnMut(u64, &[Record], &Envelope) + 'a;

impl Follower {
    pub fn open(path: &Path, rules: Rules, now: i64) -> Result<Self, String> {
        if fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            return Err(format!("{} is not a file, so it can't be watched: use replay", path.display()));
        }
        let path = fs::canonicalize(path).ok().filter(|_| path.is_symlink()).unwrap_or_else(|| path.into());
        let pass = Pass::open(&path, &rules, is_live(&path) || is_fresh(&path))?;
        Ok(Self {
            path,
            rules,
            assumed: None,
            pass,
            clock: Stamper::new(now),
            awake_at: now,
            reread_at: now,
            live_at: None,
            disturbed_at: None,
            end: None,
            rereads: 0,
        })
    }

    /// Gives these thresholds and this budget to a log that has none of its own. Call it before the first poll.
    pub fn assuming(mut self, settings: Option<&Settings>) -> Self {
        self.assumed = settings.cloned();
        self.assumed.iter().for_each(|settings| self.pass.reading.state.assume(settings));
        self
    }

    /// Keeps the outputs that fall due from `since` on. Call it before the first poll.
    pub fn keep_notices(&mut self, since: i64) {
        self.pass.notices.since = Some(since);
    }

    /// Those that have come since the last call. They come once more whenever the log is read again.
    pub fn take_notices(&mut self) -> Vec<Output> {
        std::mem::take(&mut self.pass.notices.kept)
    }

    pub fn reading(&self) -> &Reading {
        &self.pass.reading
    }

    pub fn end(&self) -> Option<End> {
        self.end
    }

    /// Catches up with the log and the clock. True if more than the time has changed.
    /// It must be called about once a second or more: a longer pause is taken for a sleep.
    pub fn poll(&mut self, now: i64, go_on: GoOn) -> Result<bool, String> {
        self.poll_with(now, go_on, &mut |_, _, _| {})
    }

    pub fn poll_with(&mut self, now: i64, go_on: GoOn, tap: &mut Tap) -> Result<bool, String> {
        if self.end.is_some() {
            return Ok(false);
        }
        // This is checked before reading, so that the read below gets all that a writer wrote before it released its
        // lock.
        let is_live = is_live(&self.path);
        if is_live {
            self.live_at = Some(now);
        }
        let mut has_news = !self.pass.check_replaced(&self.path) && self.pass.read(go_on, tap)?;
        let exists = self.path.exists();
        let is_disturbed =
            if exists { self.pass.check_replaced(&self.path) } else { self.disturbed_at.is_none() };
        if is_disturbed {
            self.disturbed_at = Some(now);
        }
        let may_be_restored = self.disturbed_at.is_some_and(|at| now - at < RESTORE_MS);
        self.disturbed_at.take_if(|_| exists && !may_be_restored);
        if exists
            && (self.pass.check_replaced(&self.path) || (self.pass.has_overrun && now >= self.reread_at))
        {
            let began = now_ms();
            self.reread(true, go_on, tap)?;
            (self.reread_at, has_news) = (now + 10 * (now_ms() - began), true);
        }
        let may_go_on = match self.pass.boundary {
            Some(Boundary::End) => false,
            Some(Boundary::Start) => is_live || may_be_restored,
            None => is_live || is_fresh(&self.path) || self.awaits_shutdown(now),
        };
        if !may_go_on || !self.pass.is_following {
            return self.finish(exists, go_on, tap).map(|()| true);
        }
        if self.clock.stamp(now).1.is_some() {
            self.awake_at = now + WAKING_MS;
        }
        Ok((is_live && now >= self.awake_at && self.pass.advance(now - LAG_MS)) || has_news)
    }

    /// Whether the session's last record may still come. A runtime stops marking a transcript as open a moment before
    /// it writes that record.
    fn awaits_shutdown(&self, now: i64) -> bool {
        let was_live = self.live_at.is_some_and(|at| now - at < QUIET_MS as i64);
        was_live && self.pass.reading.state.has_open_session() && presence(&self.path) == Presence::Unmarked
    }

    fn reread(&mut self, is_following: bool, go_on: GoOn, tap: &mut Tap) -> Result<(), String> {
        let pass = Pass::open(&self.path, &self.rules, is_following)?;
        self.pass = Pass { notices: std::mem::take(&mut self.pass.notices), ..pass };
        self.rereads += 1;
        self.assumed.iter().for_each(|settings| self.pass.reading.state.assume(settings));
        self.pass.read(go_on, tap).map(drop)
    }

    fn finish(&mut self, exists: bool, go_on: GoOn, tap: &mut Tap) -> Result<(), String> {
        if !exists && self.pass.boundary != Some(Boundary::End) {
            self.end = Some(End::Deleted);
            return Ok(());
        }
        if exists && self.pass.is_following {
            self.reread(false, go_on, tap)?;
        }
        self.pass.reading.end();
        self.end = Some(End::Stopped);
        Ok(())
    }
}

impl Pass {
    fn open(path: &Path, rules: &Rules, is_following: bool) -> Result<Self, String> {
        // The file is opened before the scanner is. If the log is replaced between the two, the next poll notices.
        let file = File::open(path);
        let scanner = Scanner::open(path, Access::Stream)?.skim(reads_payload);
        let file = file.map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
        Ok(Self {
            reading: Reading::new(if is_following { scanner.follow() } else { scanner }, rules, Some(path)),
            head: head(&file),
            file,
            is_following,
            lines: 0,
            boundary: None,
            latest: i64::MIN,
            advanced: i64::MIN,
            has_overrun: false,
            notices: Notices::default(),
        })
    }

    /// Whether another file has the name, or this one was cut short or written over.
    fn check_replaced(&mut self, path: &Path) -> bool {
        let head = head(&self.file);
        let (read, size) = self.reading.records.scanner.progress();
        if !head.starts_with(&self.head) || size.is_some_and(|size| size < read) {
            return true;
        }
        self.head = head;
        path.exists() && !is_same_file(&self.file, path)
    }

    /// True if there was a record.
    fn read(&mut self, go_on: GoOn, tap: &mut Tap) -> Result<bool, String> {
        let Reading { records, state, outputs, .. } = &mut self.reading;
        let mut count = 0_u64;
        // The runtime's database of calls is read before the transcript, since the runtime stores a call there before
        // it logs the answer.
        let has_calls = state.stored_calls().is_some_and(|calls| calls.are_needed()) && records.look_around();
        loop {
            let applied = records.next(|records, line| {
                tap(self.lines, records, line);
                self.lines += 1;
                let (record, own) = (&records[0], records[0].own());
                if record.line == 0 {
                    return state.apply(records, outputs);
                }
                let skips_time = matches!(own, Some(Own::Clock { .. } | Own::Start(_)));
                self.has_overrun |=
                    self.advanced > if skips_time { self.latest } else { record.ts.saturating_add(LATE_MS) };
                self.latest = record.ts;
                match own {
                    Some(Own::Start(_)) => self.boundary = Some(Boundary::Start),
                    Some(Own::End { .. }) => self.boundary = Some(Boundary::End),
                    _ => {}
                }
                state.apply(records, outputs);
                self.notices.take(outputs, record.ts);
            })?;
            if applied.is_none() {
                state.catch_up();
                self.has_overrun |= has_calls && state.stored_calls().is_some_and(|calls| calls.came_late());
                return Ok(count > 0);
            }
            count += 1;
            if count.is_multiple_of(RECORDS_PER_CHECK) {
                let (done, total) = records.scanner.progress();
                if !go_on(done, total) {
                    return Err("cancelled".into());
                }
            }
        }
    }

    /// Advances the reducer's time, unless there has been no record yet. True if that gave an output, such as a
    /// diagnostic.
    fn advance(&mut self, ts: i64) -> bool {
        let mut due = Vec::new();
        if self.latest > i64::MIN && ts > self.latest.max(self.advanced) {
            self.advanced = ts;
            self.reading.state.advance(ts, &mut due);
        }
        let has_output = !due.is_empty();
        self.notices.take(&mut due, ts);
        has_output
    }
}

fn head(mut file: &File) -> Vec<u8> {
    let mut head = Vec::new();
    // An error is ignored here, since reading the file's records reports it.
    let _ = file.rewind().and_then(|()| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}

fn is_fresh(path: &Path) -> bool {
    let written = fs::metadata(path).and_then(|file| file.modified());
    written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age.as_millis() < QUIET_MS))
}

#[cfg(test)]
mod tests;
