//! Reads a transcript whose rows must be translated into lines, together with its sub-agents' files, in the order of time.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use observe_json::Envelope;
use observe_sources::{Files, Translated, Translator};

use crate::scan::{Access, Cause, ScanError, Scanner};

/// One file's lines that have been translated and not given yet.
struct Queue {
    translator: Box<dyn Translator>,
    lines: VecDeque<Translated>,
    /// The number, in its file, of the row that gave the latest of them.
    row: u64,
    /// Whether its file had no more rows at the latest look.
    is_drained: bool,
}

impl Queue {
    fn new(translator: Box<dyn Translator>) -> Self {
        Self { translator, lines: VecDeque::new(), row: 0, is_drained: false }
    }

    /// When the first line is due. One without a time is due as late as it can be: with the next that has one.
    fn due(&self) -> Option<i64> {
        self.lines.front().map(|_| self.lines.iter().find_map(|line| line.ts).unwrap_or(i64::MAX))
    }

    fn fill(&mut self, scanner: &mut Scanner) -> Result<(), ScanError> {
        while !self.is_drained && self.due().is_none_or(|due| due == i64::MAX) {
            match scanner.next_record()? {
                Some((number, row)) => self.add(number, &row),
                None => self.is_drained = true,
            }
        }
        Ok(())
    }

    fn add(&mut self, number: u64, row: &Envelope) {
        self.row = number;
        self.translator.translate(row, &mut self.lines);
    }
}

struct Companion {
    path: PathBuf,
    scanner: Scanner,
    queue: Queue,
}

pub struct Translation {
    files: &'static dyn Files,
    log: Option<PathBuf>,
    main: Queue,
    companions: Vec<Companion>,
    /// Whether all files are to be looked at again before the next line, since they may have grown.
    must_look: bool,
    /// The number of the latest row that was given from the transcript itself.
    row: u64,
    /// The text of the line that was given last.
    line: String,
}

impl Translation {
    /// `first` is the transcript's first row, with its number.
    pub fn new(files: &'static dyn Files, log: Option<&Path>, first: (u64, &Envelope)) -> Option<Self> {
        let mut main = Queue::new(files.translator(log)?);
        main.add(first.0, first.1);
        let log = log.map(Into::into);
        Some(Self {
            files,
            log,
            main,
            companions: Vec::new(),
            must_look: true,
            row: first.0,
            line: String::new(),
        })
    }

    /// The next line, with the number of the row that the transcript itself has come to. `scanner` reads that file.
    pub fn next(&mut self, scanner: &mut Scanner) -> Result<Option<(u64, Envelope<'_>)>, ScanError> {
        if std::mem::take(&mut self.must_look) {
            self.look(scanner.is_following())?;
        }
        self.main.fill(scanner)?;
        for Companion { scanner, queue, .. } in &mut self.companions {
            match queue.fill(scanner) {
                // A sub-agent that was killed in its first row leaves such a file. Its line is counted as damaged.
                Err(ScanError { cause: Cause::NotALog, .. }) => queue.is_drained = true,
                filled => filled?,
            }
        }
        // Of equal times, the transcript's own line comes first, since it is the one that starts a sub-agent.
        let others = self.companions.iter_mut().map(|other| &mut other.queue);
        let queues = [&mut self.main].into_iter().chain(others).enumerate();
        let due = queues.filter(|(_, queue)| queue.due().is_some()).min_by_key(|(_, queue)| queue.due());
        let Some((index, queue)) = due else {
            self.must_look = true;
            return Ok(None);
        };
        self.line = queue.lines.pop_front().expect("it is due").text;
        if index == 0 {
            self.row = queue.row;
        }
        Ok(Some((self.row, Envelope::of_sound_line(&self.line).expect("a line of ours"))))
    }

    pub fn has_read_relatives(&self) -> bool {
        let others = self.companions.iter().map(|other| &other.queue);
        others.chain([&self.main]).any(|queue| queue.translator.has_read_relatives())
    }

    /// The scanners of the sub-agents' files.
    pub fn scanners(&self) -> impl Iterator<Item = &Scanner> {
        self.companions.iter().map(|other| &other.scanner)
    }

    fn look(&mut self, is_following: bool) -> Result<(), ScanError> {
        self.main.is_drained = false;
        self.companions.iter_mut().for_each(|other| other.queue.is_drained = !is_following);
        for path in self.log.iter().flat_map(|log| self.files.companions(log)) {
            if !self.companions.iter().any(|known| known.path == path)
                && let Some(translator) = self.files.translator(Some(&path))
            {
                let scanner = Scanner::open(&path, Access::Stream)?;
                let scanner = if is_following { scanner.follow() } else { scanner };
                self.companions.push(Companion { path, scanner, queue: Queue::new(translator) });
            }
        }
        Ok(())
    }
}
