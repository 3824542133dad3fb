//! The tally of damaged lines.

use std::fmt;

const LINES_NAMED: usize = 5;

/// The lines of which some part belongs to no record. Displays as `skipped 2 damaged lines (7, 12)`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Skipped {
    pub count: u64,
    /// The numbers of the first few.
    pub lines: Vec<u64>,
    last: u64,
}

impl Skipped {
    /// Lines come in order, and each counts once.
    pub(super) fn add(&mut self, line: u64) {
        if line > self.last {
            self.last = line;
            self.count += 1;
            if self.lines.len() < LINES_NAMED {
                self.lines.push(line);
            }
        }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "skipped {} damaged line{}", self.count, if self.count == 1 { "" } else { "s" })?;

        let named: Vec<_> = self.lines.iter().map(u64::to_string).collect();
        let more = if self.count > named.len() as u64 { ", ..." } else { "" };
        write!(f, " ({}{more})", named.join(", "))
    }
}
