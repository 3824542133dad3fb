//! Replaces the live table where nothing can be redrawn, as in a pipe: prints a line for each change.

use std::collections::BTreeMap;

use foldhash::HashMap;
use observe_model::budget::{BudgetLevel, BudgetUnit};
use observe_model::own::Warning;
use observe_model::snapshot::{AgentRow, Health, Snapshot, Status};
use observe_model::text::count;

use super::agents::{full_name, role};
use super::words::{percent, seconds};
use super::{Line, Tone, build, cost, notes, paths, status, totals};

/// What has been printed about one batch so far.
#[derive(Default)]
pub struct Changes {
    /// By session id, agent name and sub-agent id.
    agents: HashMap<(String, String, Option<String>), Printed>,
    /// Whether each diagnostic had cleared, by id.
    diagnostics: HashMap<u64, bool>,
    warnings: Vec<Warning>,
    budgets: BTreeMap<(Option<String>, bool, BudgetUnit), BudgetLevel>,
    health: Health,
    build: build::Changes,
}

#[derive(Default)]
struct Printed {
    /// The status, the activity, the number of calls and the cost.
    state: Option<(Status, Option<String>, u64, Option<f64>)>,
    compacted_at: Option<i64>,
}

impl Changes {
    /// Each line begins with the batch's elapsed time. The last lines are the totals.
    pub fn lines(&mut self, snapshot: &Snapshot, is_last: bool) -> Vec<Line> {
        let mut lines = Vec::new();
        snapshot.agent_rows().for_each(|row| self.agent(snapshot, row, &mut lines));
        lines.extend(snapshot.build.iter().flat_map(|build| self.build.lines(build)));
        for diagnostic in &snapshot.diagnostics {
            let (was_cleared, is_cleared) =
                (self.diagnostics.get(&diagnostic.id), diagnostic.cleared_at.is_some());
            if was_cleared.is_none() {
                lines.push(notes::diagnostic(diagnostic));
            }
            if is_cleared && was_cleared != Some(&true) {
                lines.push(notes::remark(format!("Cleared: {}", diagnostic.message)));
            }
        }
        self.diagnostics =
            snapshot.diagnostics.iter().map(|raised| (raised.id, raised.cleared_at.is_some())).collect();

        for row in &snapshot.budgets {
            if self.budgets.insert((row.agent_name.clone(), row.is_subagent, row.unit), row.level)
                != Some(row.level)
            {
                lines.extend(notes::budget(row));
            }
        }
        let new_warnings = snapshot.warnings.iter().filter(|warning| !self.warnings.contains(warning));
        lines.extend(new_warnings.map(|warning| notes::warning(&warning.message)));
        self.warnings.clone_from(&snapshot.warnings);
        let before = std::mem::replace(&mut self.health, snapshot.health);
        lines
            .extend(notes::health(snapshot.health).filter(|now| Some(now) != notes::health(before).as_ref()));
        if is_last {
            lines.extend(Line::flow(totals::phrases(snapshot, usize::MAX), usize::MAX));
        }
        let stamp = Line::dim(format!("[{}] ", seconds(snapshot.elapsed_ms)));
        lines.iter().map(|line| stamp.clone().then(line)).collect()
    }

    fn agent(&mut self, snapshot: &Snapshot, row: &AgentRow, lines: &mut Vec<Line>) {
        let key = (row.session_id.clone(), row.agent_name.clone(), row.subagent_id.clone());
        let printed = self.agents.entry(key).or_default();
        let state =
            Some((row.status, row.activity.clone(), row.metrics.api_calls, row.metrics.estimated_cost));
        if printed.state != state {
            printed.state = state;
            lines.extend(Line::flow(phrases(snapshot, row), usize::MAX));
        }
        let compactions = row.compactions.iter().filter(|done| Some(done.ts) > printed.compacted_at);
        lines.extend(compactions.map(|done| notes::compaction(row, done)));
        printed.compacted_at = row.compactions.last().map(|done| done.ts);
    }
}

fn phrases(snapshot: &Snapshot, row: &AgentRow) -> Vec<Line> {
    let metrics = &cost::of_row(row);
    let name = Line::new(Tone::Bold, full_name(row)).with(Tone::Dim, role(row));
    let status = status::line(row.status, paths::activity(snapshot, row).as_deref());
    let mut phrases = vec![if row.is_agent() { name.with(Tone::Normal, " ").then(&status) } else { name }];
    phrases.extend(row.context.map(|context| Line::dim(format!("{} context", percent(context.utilization)))));
    // There can be a cost without calls, since a usage checkpoint reports only credits.
    if metrics.api_calls > 0 || metrics.estimated_cost.is_some() {
        let [input, output] =
            [metrics.input_tokens, metrics.output_tokens].map(|number| cost::tokens(number, metrics, count));
        phrases.push(Line::dim(format!("{input} in / {output} out")));
        phrases.push(Line::dim(
            metrics.estimated_cost.map_or(cost::UNAVAILABLE.into(), |_| cost::cell(metrics)),
        ));
    }
    phrases
}
