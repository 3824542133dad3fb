//! A batch's summary for people. Each section is a function from the snapshot to [`Block`]s, which
//! `document` then lays out for a terminal or as Markdown.

mod coordinator;
mod outcome;
mod spend;
mod textless;
mod time;
mod trust;

use jiff::tz::TimeZone;
use observe_config::budget::is_same_name;
use observe_model::report::Report;
use observe_model::snapshot::Snapshot;
use observe_model::story::FailedCall;

pub use self::textless::without_text;
use super::document::{Block, Document};
use super::members::Member;
use super::words::local_time;
use super::{Line, Style, Tone, cost};

/// The input of every section.
struct Batch<'a> {
    snapshot: &'a Snapshot,
    members: Vec<Member<'a>>,
    zone: &'a TimeZone,
    evidence: &'a Evidence,
}

/// What a summary shows beyond the snapshot. All of it is about the same batch.
#[derive(Default)]
pub struct Evidence {
    /// For the waste and the input's parts.
    pub report: Report,
    /// The call that failed before the first failure.
    pub failed_call: Option<FailedCall>,
    /// The command that tells the story of that failure's agent.
    pub show_command: Option<String>,
}

type Section = fn(&Batch) -> Vec<Block>;

/// In the order shown: what went wrong comes first. A section without blocks is left out.
const SECTIONS: &[(&str, Section)] = &[
    ("Outcome", outcome::agents),
    ("First failure", outcome::failure),
    ("Interrupted sessions", coordinator::interrupted),
    ("Budgets", coordinator::budgets),
    ("Cost by agent", spend::by_agent),
    ("Cost by model", spend::by_model),
    ("Costliest tasks", spend::tasks),
    ("Costliest prompts", spend::prompts),
    ("Where the time went", time::split),
    ("Slowest tools", time::slowest_tools),
    ("Compactions", time::compactions),
    ("Denied calls", coordinator::denials),
    ("Hooks", coordinator::hooks),
    ("Skills", coordinator::skills),
    ("MCP servers", coordinator::mcp_servers),
    ("Custom agents", coordinator::custom_agents),
    ("Validation", trust::validation),
    ("Diagnostics", time::diagnostics),
    ("Workspaces", coordinator::workspaces),
    ("Code changes", outcome::code_changes),
    ("Warnings", trust::warnings),
];

pub fn text(
    snapshot: &Snapshot,
    evidence: &Evidence,
    zone: &TimeZone,
    columns: usize,
    style: Style,
) -> String {
    document(snapshot, evidence, true, zone).text(columns, style)
}

/// `quotes` says whether a finding may name its command or file.
pub fn markdown(snapshot: &Snapshot, evidence: &Evidence, quotes: bool, zone: &TimeZone) -> String {
    document(snapshot, evidence, quotes, zone).markdown()
}

/// The cost by member and the budgets, for a runtime that shows it in its own window. Of the `budgeted` names, it
/// mentions those that nobody has had, since they may be mistyped.
pub fn cost_table(snapshot: &Snapshot, budgeted: &[&str], columns: usize) -> String {
    let batch = Batch {
        snapshot,
        members: Member::all(&snapshot.agents),
        zone: &TimeZone::UTC,
        evidence: &Evidence::default(),
    };
    let mut budgets = coordinator::budgets(&batch);
    let is_unseen = |name: &&str| !snapshot.agent_rows().any(|row| is_same_name(&row.agent_name, name));
    let unseen: Vec<_> = budgeted.iter().copied().filter(is_unseen).collect();
    if !unseen.is_empty() {
        let names = unseen.join(", ");
        budgets.push(Block::Item(Line::plain(format!("The budget also names {names}, not seen so far."))));
    }
    let sections = [("Cost by agent", spend::by_agent(&batch)), ("Budgets", budgets)];
    let document = Document {
        title: Line::new(Tone::Bold, format!("This session: {}", cost::phrase(&snapshot.totals))),
        lead: Vec::new(),
        sections: sections.into_iter().filter(|(_, blocks)| !blocks.is_empty()).collect(),
    };
    document.text(columns, Style::Plain)
}

fn document(snapshot: &Snapshot, evidence: &Evidence, quotes: bool, zone: &TimeZone) -> Document {
    let batch = Batch { snapshot, members: Member::all(&snapshot.agents), zone, evidence };
    let sections = SECTIONS.iter().map(|(title, section)| (*title, section(&batch)));
    let sections = sections.chain(super::report::causes(&evidence.report, quotes));
    Document {
        title: outcome::title(&batch),
        lead: outcome::lead(&batch),
        sections: sections.filter(|(_, blocks)| !blocks.is_empty()).collect(),
    }
}

impl Batch<'_> {
    /// The time of day, with the date unless it is the day that the batch began.
    fn clock(&self, ts: i64) -> String {
        let day = |ts| local_time(ts, self.zone, "%F");
        let is_first_day = self.snapshot.started_at.is_some_and(|start| day(start) == day(ts));
        local_time(ts, self.zone, if is_first_day { "%T" } else { "%F %T" })
    }
}
