//! Reads a log through the reducer.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use observe_json::Envelope;
use observe_model::output::Output;
use observe_model::own::{FORMAT_VERSION, Losses, Own};
use observe_model::record::Record;
use observe_model::snapshot::{Snapshot, Summary};
use observe_model::story::Passage;
use observe_reducer::State;
use observe_reducer::audit::{Audit, Books};
use observe_reducer::period::PeriodSpend;
use observe_sources::{
    Files, Interpreter, NewerFormat, Presence, Rules, SOURCES, Surroundings, files_with_row, passage,
    presence, reads_payload,
};

use crate::batch_id::BatchId;
use crate::folder::Folder;
use crate::lock::BatchLock;
use crate::scan::{Access, Scanner};
use crate::shortfall::Shortfall;
use crate::translated::Translation;

/// How many records are read between two looks at whether to go on.
const RECORDS_PER_CHECK: u64 = 4096;

/// A log's records, a line at a time. Errors are one line that names the log and the cause.
pub struct Records {
    pub scanner: Scanner,
    /// If set, only the payloads that this source needs for a list of sessions are read.
    pub in_brief: Option<&'static dyn Files>,
    interpreter: Interpreter,
    path: Option<PathBuf>,
    /// For a transcript whose rows are not shaped like lines.
    translation: Option<Translation>,
    /// Whether the first line has been read, which shows whether the rest needs translating.
    is_shape_known: bool,
    /// For a transcript in its runtime's folder.
    surroundings: Option<Box<dyn Surroundings>>,
    /// Whether the transcript's first line has been given. The records from its surroundings follow that line.
    has_begun: bool,
    /// Records that no line holds, to be given before the next line.
    added: VecDeque<Own>,
}

impl Records {
    pub fn new(scanner: Scanner, rules: &Rules) -> Self {
        let interpreter = Interpreter::new(rules, title(Path::new(&scanner.name)).unwrap_or_default());
        Self {
            scanner,
            in_brief: None,
            interpreter,
            path: None,
            translation: None,
            is_shape_known: false,
            surroundings: None,
            has_begun: false,
            added: VecDeque::new(),
        }
    }

    /// Looks for what the runtime's other files have gained since the last look. True if there is anything.
    pub fn look_around(&mut self) -> bool {
        let news = self.surroundings.as_mut().filter(|_| self.has_begun).map(|around| around.news());
        self.added.extend(news.into_iter().flatten());
        !self.added.is_empty()
    }

    /// Why one of the runtime's other files could not be used, if that is so.
    pub fn note(&self) -> Option<&str> {
        self.surroundings.as_ref()?.note()
    }

    /// The note, if it is about a file that is there but can't be read.
    pub fn unreadable(&self) -> Option<&str> {
        self.surroundings.as_ref().filter(|around| around.is_unreadable())?.note()
    }

    /// Whether the lines are translated from a transcript's rows. It is known once the first has been asked for.
    pub fn is_translated(&self) -> bool {
        self.translation.is_some()
    }

    /// Whether the records so far rest on another session's transcript, as those of a fork do.
    pub fn has_read_relatives(&self) -> bool {
        self.surroundings.as_ref().is_some_and(|around| around.has_read_relatives())
            || self.translation.as_ref().is_some_and(Translation::has_read_relatives)
    }

    /// The scanners of the log and of any file that is read with it.
    fn scanners(&self) -> impl Iterator<Item = &Scanner> {
        [&self.scanner].into_iter().chain(self.translation.iter().flat_map(Translation::scanners))
    }

    /// What could not be read as it stood, such as damaged lines. Call it after reading.
    pub fn problems(&self) -> Vec<String> {
        let name = &self.scanner.name;
        let unit =
            self.scanner.other_unit.map(|unit| format!("{name}: `ts` seems to be in {unit}, and is read so"));
        let damaged = self.scanners().filter(|scanner| scanner.skipped().count > 0);
        let damaged = damaged.map(|scanner| format!("{}: {}", scanner.name, scanner.skipped()));
        self.note().map(Into::into).into_iter().chain(unit).chain(damaged).collect()
    }

    /// How many lines of those files were damaged.
    pub fn skipped_lines(&self) -> u64 {
        self.scanners().map(|scanner| scanner.skipped().count).sum()
    }

    /// Calls `take` with the next line and its records, of which there is at least one. Returns `None` at the end.
    pub fn next<T>(&mut self, take: impl FnOnce(&[Record], &Envelope) -> T) -> Result<Option<T>, String> {
        if let Some(own) = self.added.pop_front() {
            return Ok(Some(self.interpreter.insert(own, take)));
        }
        let next = match &mut self.translation {
            Some(translation) => translation.next(&mut self.scanner)?,
            None => self.scanner.next_record()?,
        };
        let Some((number, mut line)) = next else { return Ok(None) };
        if !std::mem::replace(&mut self.is_shape_known, true)
            && let Some(files) = files_with_row(&line)
        {
            self.translation = Translation::new(files, self.path.as_deref(), (number, &line));
            return self.next(take);
        }
        if self.in_brief.is_some_and(|files| !files.is_read_in_brief(&line)) {
            line.data = "{}";
        }
        if let Some(around) = self.surroundings.as_mut().filter(|_| !self.has_begun && line.ts.is_none()) {
            self.has_begun = true;
            self.added.extend(around.news());
        }
        let taken = self.interpreter.interpret(number, &line, |records| Some(take(records, &line)));
        taken.map_err(|NewerFormat(version)| {
            let name = &self.scanner.name;
            format!("{name} is in log format {version}, and this release reads up to {FORMAT_VERSION}: upgrade squad-observe")
        })
    }
}

/// A log, read up to some record.
pub struct Reading {
    pub records: Records,
    pub state: State,
    /// Set it before the first step to learn what was spent in it.
    pub period: Option<PeriodSpend>,
    /// What the latest step gave.
    pub outputs: Vec<Output>,
    /// The line of the latest record.
    pub line: u64,
    path: Option<PathBuf>,
}

/// A line that the reducer has just applied, with what that gave.
#[derive(Clone, Copy)]
pub struct Applied<'a> {
    pub records: &'a [Record<'a>],
    line: &'a Envelope<'a>,
    pub outputs: &'a [Output],
    pub state: &'a State,
}

impl Applied<'_> {
    /// Finds the line's texts, and redacts them.
    pub fn passages(&self, rules: &Rules) -> impl Fn(Passage) -> Option<String> {
        |wanted| passage(self.line, wanted, &rules.redactor)
    }
}

impl Reading {
    /// Parses only the payloads that the reducer reads.
    pub fn open(path: &Path, access: Access, rules: &Rules) -> Result<Self, String> {
        Ok(Self::new(Scanner::open(path, access)?.skim(reads_payload), rules, Some(path)))
    }

    pub fn new(scanner: Scanner, rules: &Rules, path: Option<&Path>) -> Self {
        let around =
            path.and_then(|log| SOURCES.iter().find_map(|source| source.files().surroundings(log, rules)));
        Self::within(around, scanner, rules, path)
    }

    /// For a caller that has found the transcript's surroundings itself.
    pub fn within(
        surroundings: Option<Box<dyn Surroundings>>,
        scanner: Scanner,
        rules: &Rules,
        path: Option<&Path>,
    ) -> Self {
        let records = Records { surroundings, path: path.map(Into::into), ..Records::new(scanner, rules) };
        let state = State::new(path.and_then(title).unwrap_or_default());
        Self { records, state, period: None, outputs: Vec::new(), line: 0, path: path.map(Into::into) }
    }

    /// Applies the next line; false at the end.
    pub fn step(&mut self) -> Result<bool, String> {
        self.step_with(&mut |_| {})
    }

    /// As [`Self::step`], and shows `look` the line once it is applied.
    pub fn step_with(&mut self, look: &mut impl FnMut(Applied)) -> Result<bool, String> {
        self.outputs.clear();
        let applied = self.records.next(|records, line| {
            self.line = self.line.max(records[0].line);
            if let Some(period) = &mut self.period {
                period.note(records.first(), &self.state);
            }
            self.state.apply(records, &mut self.outputs);
            look(Applied { records, line, outputs: &self.outputs, state: &self.state });
        })?;
        if applied.is_none() {
            if let Some(period) = &mut self.period {
                period.note(None, &self.state);
            }
            self.state.catch_up();
        }
        Ok(applied.is_some())
    }

    /// Applies all that is left. `go_on` is asked now and then, with the bytes read and the file's size.
    pub fn read_all(&mut self, go_on: impl FnMut(u64, Option<u64>) -> bool) -> Result<(), String> {
        self.read_all_with(|_| {}, go_on)
    }

    pub fn read_all_with(
        &mut self,
        mut look: impl FnMut(Applied),
        mut go_on: impl FnMut(u64, Option<u64>) -> bool,
    ) -> Result<(), String> {
        for count in 1.. {
            if !self.step_with(&mut look)? {
                break;
            }
            if count % RECORDS_PER_CHECK == 0 {
                let (done, total) = self.records.scanner.progress();
                if !go_on(done, total) {
                    return Err("cancelled".into());
                }
            }
        }
        Ok(())
    }

    /// Whether an observer or the runtime is still writing the log.
    pub fn is_live(&self) -> bool {
        self.path.as_deref().is_some_and(is_live)
    }

    /// Nothing more will come: closes what a crash left open.
    pub fn end(&mut self) {
        self.outputs.clear();
        if self.path.as_deref().is_some_and(|log| presence(log) == Presence::Dead) {
            self.state.kill(&mut self.outputs);
        } else {
            self.state.cut_off(&mut self.outputs);
        }
        // A runtime's transcript has no summary file or sequel to look for.
        let is_runtimes = self.records.surroundings.is_some() || self.records.is_translated();
        if let Some(shortfall) =
            Shortfall::of(self.path.as_deref().filter(|_| !is_runtimes), &self.records, &self.state)
        {
            shortfall.enter_in(&mut self.state);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.state.snapshot(Losses::default());
        snapshot.health.skipped_lines = self.records.skipped_lines();
        snapshot
    }

    pub fn summary(&self) -> Summary {
        let summary_file = self.path.as_deref().and_then(locate).map(|(folder, id)| folder.summary_path(&id));
        Summary::new(
            self.snapshot(),
            self.path.as_deref(),
            summary_file.as_deref().filter(|file| file.is_file()),
        )
    }

    /// The summary of the whole log, or of a live one so far.
    pub fn summarize(&mut self, go_on: impl FnMut(u64, Option<u64>) -> bool) -> Result<Summary, String> {
        // This is asked before reading, so that a run which ends meanwhile is not taken for a crash.
        let is_live = self.is_live();
        self.read_all(go_on)?;
        if !is_live {
            self.end();
        }
        Ok(self.summary())
    }

    /// Reads the whole log for its books. `look` is given the reading as [`Self::summarize`] would leave it, since a
    /// live log must then be ended too, so that all it has spent is booked. `each_line` is shown the lines.
    pub fn audit<T>(
        &mut self,
        rules: &Rules,
        go_on: impl FnMut(u64, Option<u64>) -> bool,
        mut each_line: impl FnMut(Applied),
        look: impl FnOnce(&Self) -> T,
    ) -> Result<(Books, T), String> {
        let find_rates = |model: &str, ts| rules.pricer.rates_of(model, ts);
        let (is_live, mut audit) = (self.is_live(), Audit::new(&find_rates));
        let note = |applied: Applied| {
            audit.note(applied.records, applied.outputs, applied.state);
            each_line(applied);
        };
        self.read_all_with(note, go_on)?;
        let mut look = Some(look);
        let of_live = look.take_if(|_| is_live).map(|look| look(self));
        self.end();
        audit.note(&[], &self.outputs, &self.state);
        let seen = of_live.or_else(|| look.map(|look| look(self))).expect("it has looked once");
        Ok((audit.finish(&self.state), seen))
    }
}

/// `access` is for a closed log. A live one is streamed, and the line that is being written is not taken for damage.
pub fn scan(log: &Path, access: Access) -> Result<Scanner, String> {
    Ok(if is_live(log) { Scanner::open(log, Access::Stream)?.follow() } else { Scanner::open(log, access)? })
}

pub fn is_live(log: &Path) -> bool {
    locate(log).is_some_and(|(folder, id)| BatchLock::is_live(&folder, &id))
        || presence(log) == Presence::Running
}

/// The name to show for a log until a header gives its batch's id.
pub fn title(log: &Path) -> Option<&str> {
    SOURCES.iter().find_map(|source| source.files().session_id(log)).or_else(|| batch_name(log))
}

fn batch_name(log: &Path) -> Option<&str> {
    let name = log.file_name()?.to_str()?;
    let name = name.strip_suffix(".zst").or(name.strip_suffix(".gz")).unwrap_or(name);
    Some(name.strip_suffix(".jsonl").unwrap_or(name))
}

pub(super) fn locate(log: &Path) -> Option<(Folder, BatchId)> {
    Some((Folder::at(log.parent()?.into()), BatchId::parse(batch_name(log)?).ok()?))
}

/// The content of the summary file that a crashed batch never got.
pub fn missing_summary(
    log: &Path,
    rules: &Rules,
    go_on: impl FnMut(u64, Option<u64>) -> bool,
) -> Result<Vec<u8>, String> {
    let mut reading = Reading::open(log, Access::Stream, rules)?;
    let summary = reading.summarize(go_on)?;
    let file = locate(log).map(|(folder, id)| folder.summary_path(&id));
    Ok(Summary::new(summary.snapshot, Some(log), file.as_deref()).to_json().into_bytes())
}
