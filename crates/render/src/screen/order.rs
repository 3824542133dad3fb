//! The orders that the table's rows can have.

use std::cmp::Reverse;

use foldhash::HashSet;
use observe_model::snapshot::{Cause, Diagnostic, Snapshot};

use crate::agents::Urgency;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// As the agents began, each under its parent.
    #[default]
    Start,
    Attention,
    Cost,
}

impl Order {
    pub fn next(self) -> Self {
        match self {
            Self::Start => Self::Attention,
            Self::Attention => Self::Cost,
            Self::Cost => Self::Start,
        }
    }

    /// The label of the key that leads to it.
    pub fn key_label(self) -> &'static str {
        match self {
            Self::Start => "sort by start",
            Self::Attention => "sort by attention",
            Self::Cost => "sort by cost",
        }
    }

    /// The indices of the snapshot's agents.
    pub fn of(self, snapshot: &Snapshot) -> Vec<usize> {
        let rows = &snapshot.agents;
        let mut order: Vec<_> = (0..rows.len()).collect();
        match self {
            Self::Start => {}
            Self::Cost => {
                order.sort_by_key(|&index| Reverse(rows[index].metrics.estimated_cost.map(f64::to_bits)));
            }
            Self::Attention => {
                let is_trouble = |found: &&Diagnostic| {
                    found.cause == Cause::Loop
                        || (found.cleared_at.is_none() && found.cause != Cause::Working)
                };
                let troubled: HashSet<_> = (snapshot.diagnostics.iter().filter(is_trouble))
                    .map(|found| (&found.session_id, found.subagent_name.as_ref()))
                    .collect();
                order.sort_by_key(|&index| {
                    let (row, urgency) = (&rows[index], Urgency::of(&rows[index]));
                    let is_troubled = troubled
                        .contains(&(&row.session_id, row.subagent_id.as_ref().map(|_| &row.agent_name)));
                    // One that has looped or is held up comes after those that wait for a person or have failed.
                    (urgency.min(Urgency::Working), !is_troubled, urgency)
                });
            }
        }
        order
    }
}
