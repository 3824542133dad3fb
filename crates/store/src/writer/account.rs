//! Counts what a batch's log should hold, and makes the records that it is "owed": those still to be written, namely
//! the run's header and a gap record for any lines that were lost.

use observe_model::gap::{Gap, GapSum};
use observe_model::own::{Header, Own};

use crate::batch_id::BatchId;

pub struct Account {
    /// All of the batch's events and usage, whether or not their lines were written.
    pub sum: GapSum,
    /// Whether earlier runs lost lines whose usage nobody knows.
    pub has_earlier_loss: bool,
    /// When this run began.
    pub started_at: i64,
    /// The time that the writer's own records get.
    pub ts: i64,
    /// Events whose lines were lost, since the engine was last told.
    pub lost_events: u64,
    pub owes_header: bool,
    pub header: Header,
    /// Lost lines that no gap record reports yet. If `is_total`, the record takes its usage from `sum` instead.
    owed: Option<GapSum>,
}

impl Account {
    pub fn new(ts: i64, header: Header) -> Self {
        Self {
            sum: GapSum::default(),
            has_earlier_loss: false,
            started_at: ts,
            ts,
            lost_events: 0,
            owes_header: true,
            header,
            owed: None,
        }
    }

    /// Counts lines that never reached the log, and owes a gap record for them.
    pub fn lose(&mut self, contents: Gap) {
        if contents != Gap::default() {
            self.sum.add(contents.events, contents.usage.iter().cloned());
            self.owed.get_or_insert_default().add(contents.events, contents.usage);
        }
    }

    /// Returns how many events another program has cut from the log, given how many the file still accounts for. Nobody
    /// knows which usage went with them, so the log is then owed a gap record with the batch's totals.
    pub fn compare_with(&mut self, events_in_log: u64) -> u64 {
        let owed = self.owed.as_ref().map_or(0, |owed| owed.gap.events);
        let lost = self.sum.gap.events.saturating_sub(owed).saturating_sub(events_in_log);
        if lost > 0 {
            self.owed = Some(GapSum::totals(owed + lost));
            self.lost_events += lost;
        }
        lost
    }

    pub fn owes_gap(&self) -> bool {
        self.owed.is_some()
    }

    pub fn owes_usage(&self) -> bool {
        self.owed.as_ref().is_some_and(|GapSum { gap, .. }| gap.is_total || !gap.usage.is_empty())
    }

    /// The lines of the header and of the gap record, whichever of them are owed.
    pub fn owed_lines(&self, id: &BatchId) -> Vec<u8> {
        let owed = self.owed.as_ref().map(|owed| &owed.gap);
        let gap = owed.map(|gap| if gap.is_total { self.totals(gap.events) } else { gap.clone() });
        self.lines(id, self.owes_header, gap)
    }

    /// The lines to write over the log's end, where that destroys `events` events and, if `header`, the run's header.
    pub fn lines_in_place_of(&self, id: &BatchId, events: u64, header: bool) -> Vec<u8> {
        let events = self.owed.as_ref().map_or(0, |owed| owed.gap.events).saturating_add(events);
        self.lines(id, self.owes_header || header, Some(self.totals(events)))
    }

    /// Call this once the owed lines have been written.
    pub fn settle(&mut self) {
        (self.owes_header, self.owed) = (false, None);
    }

    /// A loss record, which tells readers that more lines are missing than the gap records report.
    pub fn loss_line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        Own::Loss {}.write_line(self.ts, "", "", &mut line);
        line
    }

    /// Call this after writing a loss record: only a later gap record, even an empty one, cancels it.
    pub fn owe_gap(&mut self) {
        self.owed.get_or_insert_default();
    }

    fn totals(&self, events: u64) -> Gap {
        Gap { events, usage: self.sum.gap.usage.clone(), is_total: true }
    }

    fn lines(&self, id: &BatchId, has_header: bool, gap: Option<Gap>) -> Vec<u8> {
        let mut lines = Vec::new();
        if has_header {
            // An earlier run's loss goes before the header, so that no gap record of this run cancels it.
            if self.has_earlier_loss {
                Own::Loss {}.write_line(self.started_at, "", "", &mut lines);
            }
            let header = Header { batch_id: id.to_string(), ..self.header.clone() };
            Own::Start(header).write_line(self.started_at, "", "", &mut lines);
        }
        if let Some(gap) = gap {
            Own::Gap(gap).write_line(self.ts, "", "", &mut lines);
        }
        lines
    }
}
