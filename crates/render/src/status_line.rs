//! A session in two lines, for the bottom of its runtime's own window.
//!
//! ```text
//! $0.7000 · 35% of $2.00 · dallas aborted: over budget
//! 👥 squad $0.0400 · 🛑 dallas $0.5400 (108%) · 🔧 ripley $0.1200 (24%)
//! ```

use std::cmp::Reverse;

use observe_config::budget::is_same_name;
use observe_model::budget::{BudgetLevel, BudgetRow};
use observe_model::metrics::{CostSource, Metrics};
use observe_model::snapshot::{AgentRow, Cause, Snapshot, Status};

use crate::members::Member;
use crate::{Line, Tone, cost, status};

const SEPARATOR: &str = " · ";
/// Room for `+12 more`.
const REST_COLUMNS: usize = 12;

/// `notes` come before what the agents need.
pub fn lines(snapshot: &Snapshot, notes: &[&str], columns: usize) -> Vec<Line> {
    let mut members = Member::all(&snapshot.agents);
    members.sort_by_cached_key(|member| (member.rows[0].depth > 0, member.rows[0].agent_name.to_lowercase()));

    let total = if cost::has_no_usage(&snapshot.totals) {
        Line::dim(cost::phrase(&snapshot.totals))
    } else if snapshot.totals.estimated_cost.is_none() {
        Line::plain("cost unknown")
    } else {
        Line::new(Tone::Bold, cost::cell(&snapshot.totals))
    };
    let of_session = fullest(snapshot.budgets.iter().filter(|row| !row.is_subagent));
    let budget =
        of_session.map(|row| share(row).with(Tone::Dim, format!(" of {}", row.unit.write(row.limit))));
    let mut needs: Vec<_> = members.iter().filter_map(|member| need(member, snapshot)).collect();
    needs.sort_by_key(|(urgency, _)| *urgency);
    let notes = notes.iter().map(|note| Line::new(Tone::Warn, note));
    let head =
        join([total].into_iter().chain(budget).chain(notes).chain(needs.into_iter().map(|(_, line)| line)));

    let team = (members.len() > 1).then(|| team(&members, snapshot, columns));
    [head].into_iter().chain(team).map(|line| line.fit(columns)).collect()
}

/// As many members as fit. Those at work come before the rest, and then the costliest.
fn team(members: &[Member], snapshot: &Snapshot, columns: usize) -> Line {
    let entries: Vec<_> = members.iter().map(|member| entry(member, snapshot)).collect();
    let whole = join(entries.iter().cloned());
    if whole.width() <= columns {
        return whole;
    }
    let mut ranked: Vec<_> = (0..members.len()).collect();
    ranked.sort_by_cached_key(|&index| {
        let cost = members[index].metrics().estimated_cost.unwrap_or(0.0);
        Reverse((latest(&members[index]).busy_ms.is_some(), cost.to_bits()))
    });
    let mut width = REST_COLUMNS;
    ranked.retain(|&index| {
        width += entries[index].width() + SEPARATOR.chars().count();
        width <= columns
    });
    ranked.sort_unstable();
    let rest = Line::dim(format!("+{} more", members.len() - ranked.len()));
    join(ranked.into_iter().map(|index| entries[index].clone()).chain([rest]))
}

fn entry(member: &Member, snapshot: &Snapshot) -> Line {
    let (row, mut metrics) = (latest(member), member.metrics());
    if member.rows.iter().any(|row| row.has_unattributed_usage) {
        metrics = Metrics { cost_source: CostSource::Partial, ..metrics };
    }
    let icon = if row.is_agent() { format!("{} ", status::look(row.status).0) } else { String::new() };
    let name = Line::plain(&row.agent_name).fit(24);
    let line = Line::plain(icon).then(&name).with(Tone::Dim, format!(" {}", cost::cell(&metrics)));
    match budget_of(row, snapshot) {
        Some(budget) => line.with(Tone::Dim, " (").then(&share(budget)).with(Tone::Dim, ")"),
        None => line,
    }
}

/// The row that says how a member stands: one that needs a person, one at work, or the last to have ended.
fn latest<'a>(member: &Member<'a>) -> &'a AgentRow {
    let rank = |row: &&AgentRow| {
        let needs_person = matches!(row.status, Status::Permission | Status::UserInput);
        (needs_person, row.busy_ms.is_some(), row.status != Status::Waiting)
    };
    member.rows.iter().copied().max_by_key(rank).expect("a member has a row")
}

/// Why a member needs attention, with how urgent that is, from 0 up.
fn need(member: &Member, snapshot: &Snapshot) -> Option<(u8, Line)> {
    let row = latest(member);
    let is_looping = snapshot.diagnostics.iter().any(|found| {
        let name = found.subagent_name.as_ref().unwrap_or(&found.agent_name);
        found.cause == Cause::Loop && found.cleared_at.is_none() && is_same_name(name, &row.agent_name)
    });
    let is_over = budget_of(row, snapshot).is_some_and(|budget| budget.level == BudgetLevel::Exceeded);
    let (_, word, tone) = status::look(row.status);
    let stated = row.activity.as_ref().map_or(word.into(), |activity| format!("{word}: {activity}"));
    let (urgency, tone, text) = match row.status {
        Status::Permission | Status::UserInput => (0, tone, stated),
        _ if is_looping && row.busy_ms.is_some() => (1, Tone::Warn, "is in a loop".into()),
        _ if is_over && row.busy_ms.is_some() => (1, Tone::Bad, "is over budget".into()),
        Status::Retrying | Status::Failed => (2, tone, stated),
        Status::Aborted if row.activity.is_some() => (2, tone, stated),
        _ => return None,
    };
    Some((urgency, Line::new(tone, format!("{} {text}", row.agent_name))))
}

fn budget_of<'a>(row: &AgentRow, snapshot: &'a Snapshot) -> Option<&'a BudgetRow> {
    let is_its = |budget: &&BudgetRow| {
        budget.is_subagent
            && budget.agent_name.as_ref().is_some_and(|name| is_same_name(name, &row.agent_name))
    };
    fullest(snapshot.budgets.iter().filter(is_its))
}

fn fullest<'a>(budgets: impl Iterator<Item = &'a BudgetRow>) -> Option<&'a BudgetRow> {
    budgets.filter(|row| row.spent.is_some()).max_by_key(|row| row.percent())
}

fn share(budget: &BudgetRow) -> Line {
    let tone = match budget.level {
        BudgetLevel::Ok | BudgetLevel::Unknown => Tone::Dim,
        BudgetLevel::Warning => Tone::Warn,
        BudgetLevel::Exceeded => Tone::Bad,
    };
    Line::new(tone, format!("{}{}%", budget.mark, budget.percent()))
}

fn join(parts: impl Iterator<Item = Line>) -> Line {
    parts.reduce(|line, part| line.with(Tone::Dim, SEPARATOR).then(&part)).unwrap_or_default()
}
