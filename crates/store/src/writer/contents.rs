//! Reads a batch's log for the writer: when the batch is reopened, and after another program has changed the file.

use std::io::Cursor;
use std::path::Path;

use observe_json::Envelope;
use observe_model::gap::{GapSum, GapUsage};
use observe_model::output::Output;
use observe_model::own::{Own, START_TYPE, TYPE_PREFIX};
use observe_reducer::State;
use observe_sources::Rules;

use crate::reader::Reading;
use crate::scan::{Access, Scanner};
use crate::shortfall::Shortfall;

const RECORDS_PER_HEARTBEAT: u64 = 4096;

/// What earlier runs left in a batch.
#[derive(Default)]
pub struct Past {
    pub state: State,
    pub lines: u64,
    /// Evidence that the log has lost lines, though none of its records says so.
    pub shortfall: Option<Shortfall>,
}

/// `on_progress` is called while a long log is read.
pub fn read_past(path: &Path, rules: &Rules, on_progress: &dyn Fn()) -> Result<(Past, GapSum), String> {
    let Reading { mut records, mut state, .. } = Reading::open(path, Access::Stream, rules)?;
    let (mut sum, mut outputs, mut lines) = (GapSum::default(), Vec::new(), 0);
    for count in 1.. {
        let read = records.next(|records, line| {
            state.apply(records, &mut outputs);
            sum.add(events_in(line), outputs.drain(..).filter_map(|output| usage_of(&output)));
            records[0].line
        })?;
        let Some(line) = read else { break };
        lines = line;
        if count % RECORDS_PER_HEARTBEAT == 0 {
            on_progress();
        }
    }
    let shortfall = Shortfall::of(Some(path), &records, &state);
    if shortfall.is_some() {
        state.lose_lines(None);
    }
    // A torn last line is what a kill leaves, and is mended without a warning.
    let is_torn = records.scanner.skipped().lines == [lines + 1];
    let shortfall = shortfall.filter(|sign| !(is_torn && matches!(sign, Shortfall::DamagedLines(_))));
    // After a loss, the writer puts a loss record before this run's header, and that takes a line.
    lines += u64::from(state.has_lost_lines());
    Ok((Past { state, lines, shortfall }, sum))
}

/// What a gap record must carry for this output, if the line that caused it is lost.
pub fn usage_of(output: &Output) -> Option<GapUsage> {
    let Output::Span(span) = output else { return None };
    span.charge.clone().map(|charge| GapUsage {
        agent: span.who.agent.clone(),
        session: span.who.session.clone(),
        subagent: span.who.subagent.clone(),
        charge,
    })
}

/// What the writer needs to know about a log, or about some of its lines.
#[derive(Default)]
pub struct Contents {
    /// The events that have a line, plus those that gap records count.
    pub events: u64,
    /// The time of the last header among the lines.
    pub started_at: Option<i64>,
}

impl Contents {
    pub fn of_file(path: &Path) -> Result<Self, String> {
        Self::of(Scanner::open(path, Access::Stream)?)
    }

    pub fn of_lines(lines: &[u8]) -> Result<Self, String> {
        Self::of(Scanner::from_reader("the log", Box::new(Cursor::new(lines.to_vec()))))
    }

    fn of(scanner: Scanner) -> Result<Self, String> {
        let (mut scanner, mut contents) =
            (scanner.skim(|name| name.starts_with(TYPE_PREFIX)), Self::default());
        while let Some((_, line)) = scanner.next_record()? {
            contents.events = contents.events.saturating_add(events_in(&line));
            if line.type_name == START_TYPE {
                contents.started_at = line.ts;
            }
        }
        Ok(contents)
    }
}

/// How many events and emissions a line stands for.
fn events_in(line: &Envelope) -> u64 {
    match &*line.type_name {
        "observe.emission" => 1,
        "observe.gap" => match Own::parse(&line.type_name, line.data) {
            Some(Own::Gap(gap)) => gap.events,
            _ => 0,
        },
        other => u64::from(!other.starts_with(TYPE_PREFIX)),
    }
}
