//! How the batch and its agents ended, and what they left behind.

use observe_model::snapshot::{AgentRow, Status};
use observe_model::spend::Spend;
use observe_model::story::FailedCall;
use observe_model::text::{count, counted, duration};

use super::{Batch, Block};
use crate::members::Member;
use crate::story::verbatim;
use crate::words::local_time;
use crate::{Line, Tone, cost, paths, status};

const MAX_FILES: usize = 10;

pub fn title(Batch { snapshot, .. }: &Batch) -> Line {
    let (word, tone) = status::of_batch(snapshot.state);
    Line::new(Tone::Bold, format!("Batch {}", snapshot.batch_id).trim_end())
        .with(Tone::Normal, ": ")
        .with(tone, word)
}

pub fn lead(Batch { snapshot, members, zone, .. }: &Batch) -> Vec<Line> {
    let Some(started_at) = snapshot.started_at else { return vec![Line::plain("The log holds no record.")] };
    let totals = &snapshot.totals;
    let phrases = [
        local_time(started_at, zone, "%F %T %Z"),
        duration(snapshot.elapsed_ms),
        counted(members.iter().filter(|member| member.is_agent()).count() as u64, "agent"),
        counted(totals.api_calls, "model call"),
        if Spend::of(totals).is_nothing() { "nothing spent".into() } else { cost::phrase(totals) },
    ];
    phrases.map(Line::plain).to_vec()
}

pub fn agents(batch: &Batch) -> Vec<Block> {
    let agents = batch.members.iter().filter(|member| member.is_agent());
    Block::fields(agents.map(|member| (member.label(), vec![outcome(member)])))
}

/// The worst outcome among a member's rows, and of equal ones the latest.
fn outcome(member: &Member) -> Line {
    let severity = |row: &&&AgentRow| match row.status {
        Status::Waiting => 0,
        Status::Completed => 1,
        Status::Aborted => 3,
        Status::Interrupted => 4,
        Status::Failed => 5,
        _ => 2,
    };
    let Some(row) = member.rows.iter().max_by_key(severity) else { return Line::default() };
    let line = match row.status {
        Status::Completed => status::brief(row.status, None),
        _ => status::line(row.status, row.activity.as_deref()),
    };
    match member.rows.iter().filter(|other| other.status == row.status).count() {
        alike if alike == member.rows.len() => line,
        alike => Line::dim(format!("{alike} of {}: ", member.rows.len())).then(&line),
    }
}

pub fn failure(batch: &Batch) -> Vec<Block> {
    let Some(failure) = &batch.snapshot.failure else { return Vec::new() };
    let who = match &failure.subagent_name {
        Some(subagent) => format!("{subagent}, a sub-agent of {}", failure.agent_name),
        None => failure.agent_name.clone(),
    };
    let fields = [
        ("Agent", vec![Line::plain(who)]),
        ("Error", vec![Line::new(Tone::Bad, &failure.message)]),
        (
            "When",
            vec![Line::plain(format!("{}, at line {} of the log", batch.clock(failure.ts), failure.line))],
        ),
        ("Prompt", failure.prompt.iter().map(Line::plain).collect()),
        ("Last actions", failure.recent_actions.iter().map(Line::plain).collect()),
        ("Pending", failure.pending.iter().map(Line::plain).collect()),
        ("Output", batch.evidence.failed_call.iter().flat_map(output).collect()),
    ];
    let known = fields.into_iter().filter(|(_, values)| !values.is_empty());
    let mut blocks = Block::fields(known.map(|(label, values)| (Line::dim(label), values)));
    blocks.extend(batch.evidence.show_command.clone().map(Block::Command));
    blocks
}

fn output(FailedCall { label, output }: &FailedCall) -> Vec<Line> {
    let quoted =
        verbatim(Tone::Normal, output).into_iter().map(|line| Line::new(Tone::Bad, "│ ").then(&line));
    [Line::plain(label)].into_iter().chain(quoted).collect()
}

pub fn code_changes(batch: &Batch) -> Vec<Block> {
    let sessions = batch.snapshot.sessions.iter();
    let items = sessions.filter_map(|session| {
        let changes = session.shutdown.as_ref()?.code_changes.as_ref()?;
        if (changes.file_count, changes.lines_added, changes.lines_removed) == (0, 0, 0) {
            return None;
        }
        let cwd = session.workspace.as_ref().and_then(|workspace| workspace.cwd.as_deref());
        let files = changes.files_modified.iter().take(MAX_FILES).map(|file| paths::relative(file, cwd));
        let files = match files.collect::<Vec<_>>() {
            files if files.is_empty() => String::new(),
            files if (files.len() as u64) < changes.file_count => format!(": {}, …", files.join(", ")),
            files => format!(": {}", files.join(", ")),
        };
        let line = Line::plain(format!("{}: ", session.agent_name))
            .with(Tone::Good, format!("+{}", count(changes.lines_added)))
            .with(Tone::Bad, format!(" -{}", count(changes.lines_removed)))
            .with(Tone::Normal, format!(" in {}", counted(changes.file_count, "file")));
        Some(Block::Item(line.with(Tone::Dim, files)))
    });
    items.collect()
}
