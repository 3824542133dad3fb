//! A fork begins with a copy of its parent's rows, and its totals go on from the parent's. The parent has paid for both.

use std::ops::ControlFlow;
use std::path::Path;

use super::rows::time_of;
use crate::disk::each_line;
use crate::fields::Fields;

/// A row can be stamped a little before the one that precedes it.
const DISORDER_MS: i64 = 1000;

/// What is known of the copied rows at the start of one file.
#[derive(Default)]
pub struct Copies {
    /// The time of the file's first row that has one. A fork notes its first prompt before it copies anything.
    first_ts: Option<i64>,
    /// `Some` once a copy has been seen. It holds the parent's id if a row has named it.
    #[expect(clippy::option_option, reason = "a copy may not say what it is a copy of")]
    parent: Option<Option<String>>,
    pub has_ended: bool,
    pub has_sought_parent: bool,
}

impl Copies {
    /// Whether the row is a copy. `file_id` is the session that the file is named after.
    pub fn takes(&mut self, row: &Fields, ts: Option<i64>, file_id: Option<&str>) -> bool {
        self.first_ts = self.first_ts.or(ts);
        if self.has_ended || row.flag("isSidechain") == Some(true) {
            return false;
        }
        // Versions differ in how they mark a copy. The earliest left it its parent's id.
        let own_id = row.name("sessionId");
        let named = row.name("requestSessionId").or_else(|| row.object("forkedFrom").name("sessionId"));
        let kept_id = || own_id.clone().filter(|id| file_id.is_some_and(|file_id| file_id != id));
        let parent = named.filter(|id| Some(id) != own_id.as_ref()).or_else(kept_id);
        let is_older = ts.zip(self.first_ts).is_some_and(|(ts, first)| ts < first - DISORDER_MS);
        let is_copy = parent.is_some() || is_older;
        if is_copy {
            self.parent = Some(parent.or(self.parent.take().flatten()));
        }
        is_copy
    }

    /// The file's first call of its own has come, at `ts`. For a fork, returns the payload that gives the totals which
    /// it began with. That has none if they can't be found.
    pub fn end(&mut self, log: Option<&Path>, ts: i64) -> Option<String> {
        self.has_ended = true;
        let parent = self.parent.take()?.filter(|id| !id.contains(['/', '\\']));
        self.has_sought_parent = true;
        let parent = parent.zip(log).map(|(id, log)| log.with_file_name(format!("{id}.jsonl")));
        Some(parent.and_then(|parent| totals_before(&parent, ts)).unwrap_or_else(|| "{}".into()))
    }
}

/// The row with a session's totals as they stood at `ts`, unless it was in the middle of a leg then.
fn totals_before(log: &Path, ts: i64) -> Option<String> {
    let mut totals = None;
    each_line(log, |line| {
        let row = Fields::parse(line, None);
        if row.is("type", "cost-state") {
            totals = Some(line.trim_end().to_owned());
        } else if time_of(&row).is_some_and(|at| at > ts) {
            return ControlFlow::Break(());
        } else if row.is("type", "assistant") {
            totals = None;
        }
        ControlFlow::Continue(())
    });
    totals.filter(|row| serde_json::from_str::<serde::de::IgnoredAny>(row).is_ok())
}
