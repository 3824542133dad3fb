//! Finds evidence that a log has lost lines where none of its records says so.

use std::path::Path;

use observe_model::gap::Gap;
use observe_model::own::Warning;
use observe_model::text::counted;
use observe_reducer::State;

use crate::batch_id::BatchId;
use crate::reader::{Records, locate};
use crate::sequel;
use crate::summary_file::{SummaryFile, usage_of};

/// A file's time can lag behind the clock by this much, as on FAT.
const FILE_TIME_SLACK_MS: i64 = 2000;

pub enum Shortfall {
    /// The batch's summary file counts this many `calls` more, so the log has lost them since it was closed.
    Summarized {
        calls: u64,
        totals: Gap,
    },
    /// Later runs of the batch were written to the sequel with this id.
    Sequel(BatchId),
    DamagedLines(u64),
}

impl Shortfall {
    /// For a log that nobody is writing, and that `records` has read into `state`.
    pub fn of(log: Option<&Path>, records: &Records, state: &State) -> Option<Self> {
        let beside = log.and_then(locate).and_then(|(folder, id)| {
            let summarized = || summarized(&folder.summary_path(&id), state);
            sequel::latest(&folder, &id).map(Self::Sequel).or_else(summarized)
        });
        beside.or(Some(records.skipped_lines()).filter(|&count| count > 0).map(Self::DamagedLines))
    }

    /// Marks the state's cost as a lower bound, with a warning. Damaged lines get none, since a snapshot's health
    /// counts them.
    pub fn enter_in(&self, state: &mut State) {
        state.lose_lines((!matches!(self, Self::DamagedLines(_))).then(|| self.warning()));
    }

    pub fn warning(&self) -> Warning {
        let sign = match self {
            Self::Summarized { calls, .. } => {
                format!("lacks {} that its summary file counts", counted(*calls, "call"))
            }
            Self::Sequel(id) => format!("goes on in that of batch {id}"),
            Self::DamagedLines(count) => format!("has {}", counted(*count, "damaged line")),
        };
        Warning::new("log_incomplete", format!("The batch's log {sign}, so its cost is only a lower bound."))
    }
}

fn summarized(summary: &Path, state: &State) -> Option<Shortfall> {
    // A summary from before the log began is of an earlier batch of this name, whose log was deleted.
    let written = jiff::Timestamp::try_from(summary.metadata().ok()?.modified().ok()?).ok()?;
    if state.clock().started_at.is_some_and(|ts| ts > written.as_millisecond() + FILE_TIME_SLACK_MS) {
        return None;
    }
    let read = state.total();
    let SummaryFile { totals, agents, .. } = SummaryFile::read(summary, SummaryFile::MAX_BYTES)?;
    // The log must lack both calls and tokens, since another release may have counted the same tokens as more calls.
    (totals.api_calls > read.calls && totals.tokens().input > read.tokens.input).then(|| {
        Shortfall::Summarized {
            calls: totals.api_calls - read.calls,
            totals: Gap { events: 0, usage: usage_of(&agents), is_total: true },
        }
    })
}
