//! Reads a log a second time for the story or the timeline that is open. Closing the page frees all of it.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use observe_model::snapshot::AgentRow;
use observe_model::story::Story;
use observe_reducer::steps::Steps;
use observe_reducer::story::{Detail, Stories, Subject};
use observe_render::screen::Body;
use observe_render::{Line, Tone, story, timeline};
use observe_sources::{Rules, reads_payload};
use observe_store::reader::{Applied, Reading};
use observe_store::scan::{Access, Scanner};

use super::{Reach, ShownLog};

/// A long log is read in pieces of this length, between which keys are taken.
const SLICE: Duration = Duration::from_millis(50);
/// An open story keeps no more, so that it doesn't grow with the run.
const MAX_ENTRIES: usize = 2000;

#[derive(Clone, PartialEq, Eq)]
pub enum Topic {
    Story(Subject, Detail),
    Timeline,
}

pub struct Details {
    topic: Topic,
    log: ShownLog,
    /// An error says why the log can't be read.
    reader: Result<Reader, String>,
    body: Body,
    /// The story that `body` was made of.
    told: Option<Story>,
    /// The progress and the width for which `body` was made.
    made_for: Option<(Progress, usize)>,
}

struct Reader {
    reading: Reading,
    collector: Collector,
    progress: Progress,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Progress {
    lines: u64,
    has_ended: bool,
}

enum Collector {
    Story(Stories),
    Timeline(Steps),
}

impl Details {
    /// Goes on with `earlier` if that has read the same. Its lines stay in view while the same log is read again.
    pub fn of(topic: &Topic, log: &ShownLog, earlier: Option<Self>, rules: &Rules) -> Self {
        let earlier = earlier.filter(|earlier| earlier.topic == *topic && earlier.log.path == log.path);
        let (body, told) = match earlier {
            Some(earlier) if earlier.log.pass == log.pass => return earlier,
            Some(earlier) => (earlier.body, earlier.told),
            None => Default::default(),
        };
        Self {
            topic: topic.clone(),
            log: log.clone(),
            reader: Reader::open(topic, log, rules),
            body,
            told,
            made_for: None,
        }
    }

    /// Reads on for a moment. Also returns whether there is more to read. `row` is the chosen one of the table.
    pub fn body(
        &mut self,
        reach: Reach,
        row: Option<&AgentRow>,
        columns: usize,
        rules: &Rules,
    ) -> (&Body, bool) {
        let read = self
            .reader
            .as_mut()
            .map_err(|why| why.clone())
            .and_then(|reader| Ok((reader.read_on(reach, rules)?, reader)));
        let (is_behind, reader) = match read {
            Ok(read) => read,
            Err(why) => {
                self.body.lines = Line::new(Tone::Bad, &why).wrap(columns, 0, usize::MAX);
                self.reader = Err(why);
                return (&self.body, false);
            }
        };
        let (zone, Reading { state, records, .. }) = (&TimeZone::system(), &reader.reading);
        if is_behind && self.told.is_none() && self.made_for.is_none() {
            let (done, total) = records.scanner.progress();
            let share = total.map(|total| format!(": {}%", (done * 100 / total.max(1)).min(100)));
            self.body.lines = vec![Line::dim(format!("Reading{}", share.unwrap_or_default()))];
        } else if !is_behind
            && self.made_for.replace((reader.progress, columns)) != Some((reader.progress, columns))
        {
            let snapshot = reader.reading.snapshot();
            self.body.lines = match &reader.collector {
                Collector::Story(stories) => {
                    self.told = stories.told(&snapshot.agents, state).pop();
                    let told = self.told.as_ref().map(|told| story::lines(told, columns, zone));
                    let (lines, trouble) = told.unwrap_or_default();
                    // An agent that is at work is followed instead.
                    self.body.opens_at = trouble.filter(|_| row.is_some_and(|row| row.busy_ms.is_none()));
                    self.body.is_whole = true;
                    lines
                }
                Collector::Timeline(steps) => {
                    timeline::waterfall(&snapshot, &steps.clone().finish(), columns)
                }
            };
        }
        // The table's row is the later one, since time passes there between the log's lines.
        if let Some((told, row)) = self.told.as_mut().zip(row) {
            told.row = row.clone();
            self.body.heading = story::heading(told, columns, zone);
        }
        (&self.body, is_behind)
    }
}

impl Reader {
    fn open(topic: &Topic, log: &ShownLog, rules: &Rules) -> Result<Self, String> {
        if !log.path.is_file() {
            return Err(format!("{} is no file that can be read again.", log.path.display()));
        }
        let scanner = Scanner::open(&log.path, Access::Stream)?.skim(reads_payload);
        let scanner = if log.reach == Reach::Live { scanner.follow() } else { scanner };
        let collector = match topic {
            Topic::Story(subject, detail) => {
                Collector::Story(Stories::new(subject.clone(), *detail, MAX_ENTRIES))
            }
            Topic::Timeline => Collector::Timeline(Steps::default()),
        };
        Ok(Self {
            reading: Reading::new(scanner, rules, Some(&log.path)),
            collector,
            progress: Progress::default(),
        })
    }

    /// Returns whether it ran out of time.
    fn read_on(&mut self, reach: Reach, rules: &Rules) -> Result<bool, String> {
        let (deadline, Self { reading, collector, progress }) = (Instant::now() + SLICE, self);
        let last = if let Reach::Lines(lines) = reach { lines } else { u64::MAX };
        let mut note = |line: Applied| match collector {
            Collector::Story(stories) => {
                stories.note(line.records, line.outputs, line.state, &line.passages(rules));
            }
            Collector::Timeline(steps) => steps.note(line.outputs, line.state),
        };
        while !progress.has_ended && progress.lines < last && reading.step_with(&mut note)? {
            progress.lines += 1;
            if progress.lines % 64 == 0 && Instant::now() >= deadline {
                return Ok(true);
            }
        }
        if reach == Reach::Whole && !std::mem::replace(&mut progress.has_ended, true) {
            reading.end();
            match collector {
                Collector::Story(stories) => stories.note(&[], &reading.outputs, &reading.state, &|_| None),
                Collector::Timeline(steps) => steps.note(&reading.outputs, &reading.state),
            }
        }
        Ok(false)
    }
}
