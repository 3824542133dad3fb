//! What a coordinator set up, and how it fared: budgets, resumes, hooks, skills, MCP servers and workspaces.

use std::collections::{BTreeMap, BTreeSet};

use observe_config::budget::BudgetAction;
use observe_model::budget::{BudgetLevel, BudgetRow};
use observe_model::extension::{DeniedBy, Extensions, McpServerRow};
use observe_model::text::{count, counted, duration};

use super::{Batch, Block};
use crate::columns::Column;
use crate::words::{joined, names};
use crate::{Line, Tone};

const MAX_DENIALS: usize = 10;

pub fn interrupted(batch: &Batch) -> Vec<Block> {
    let sessions = batch.snapshot.interrupted_sessions.iter();
    let rows = sessions.map(|session| {
        vec![
            Line::plain(&session.agent_name),
            Line::plain(&session.session_id),
            Line::dim(batch.clock(session.ts)),
        ]
    });
    Block::table(&[Column::text("Agent").shrinks_to(12), Column::text("Session"), Column::text("When")], rows)
}

pub fn budgets(batch: &Batch) -> Vec<Block> {
    let row = |budget: &BudgetRow| {
        let state = match (budget.level, budget.action) {
            (BudgetLevel::Ok, _) => Line::new(Tone::Good, "within"),
            (BudgetLevel::Unknown, _) => Line::new(Tone::Warn, "some calls not measured"),
            (BudgetLevel::Warning, _) => Line::new(Tone::Warn, "near the limit"),
            (BudgetLevel::Exceeded, BudgetAction::Warn) => Line::new(Tone::Bad, "exceeded"),
            (BudgetLevel::Exceeded, BudgetAction::Abort) => Line::new(Tone::Bad, "exceeded, set to abort"),
        };
        vec![
            match &budget.agent_name {
                Some(name) => Line::dim(if budget.is_subagent { "└ " } else { "" }).with(Tone::Normal, name),
                None => Line::new(Tone::Bold, "Batch"),
            },
            Line::plain(budget.spend()),
            Line::plain(budget.unit.write(budget.limit)),
            state,
        ]
    };
    let columns = [
        Column::text("For").shrinks_to(12),
        Column::figure("Spent"),
        Column::figure("Limit"),
        Column::text("State"),
    ];
    Block::table(&columns, batch.snapshot.budgets.iter().map(row))
}

/// Each session's agent name, with the hooks, skills and MCP servers that the session used.
fn used<'a>(batch: &Batch<'a>) -> impl Iterator<Item = (&'a str, &'a Extensions)> {
    batch.snapshot.sessions.iter().map(|session| (session.agent_name.as_str(), &session.extensions))
}

pub fn denials(batch: &Batch) -> Vec<Block> {
    let mut denials: Vec<_> = used(batch)
        .flat_map(|(agent, used)| used.denials.iter().map(move |denial| (agent, denial)))
        .collect();
    denials.sort_by_key(|(_, denial)| denial.ts);
    let latest = &denials[denials.len().saturating_sub(MAX_DENIALS)..];
    let items = latest.iter().map(|(agent, denial)| {
        let subagent = denial.subagent_name.as_ref().map(|name| format!(" › {name}")).unwrap_or_default();
        let by = if denial.by == DeniedBy::Hook { "Denied by a hook" } else { "Permission was refused" };
        let call = format!("{agent}{subagent}, {}: {}", denial.tool, denial.message.as_deref().unwrap_or(by));
        Block::Item(Line::dim(format!("{} ", batch.clock(denial.ts))).with(Tone::Normal, call))
    });
    let total: u64 = used(batch).map(|(_, used)| used.denied_calls).sum();
    items.chain(Block::more(total as usize, latest.len())).collect()
}

pub fn hooks(batch: &Batch) -> Vec<Block> {
    let mut sums: BTreeMap<&str, [u64; 3]> = BTreeMap::new();
    for hook in used(batch).flat_map(|(_, used)| &used.hooks) {
        let [runs, failures, ms] = sums.entry(&hook.name).or_default();
        (*runs, *failures, *ms) = (*runs + hook.runs, *failures + hook.failures, *ms + hook.total_ms);
    }
    let rows = sums.into_iter().map(|(name, [runs, failures, ms])| {
        let failed = if failures > 0 { count(failures) } else { String::new() };
        vec![
            Line::plain(name),
            Line::plain(count(runs)),
            Line::new(Tone::Bad, failed),
            Line::plain(duration(ms)),
        ]
    });
    let [runs, failed, time] = ["Runs", "Failed", "Time"].map(Column::figure);
    Block::table(&[Column::text("Hook").shrinks_to(12), runs, failed, time], rows)
}

pub fn skills(batch: &Batch) -> Vec<Block> {
    let mut skills: BTreeMap<&str, (u64, BTreeSet<&str>)> = BTreeMap::new();
    for (agent, used) in used(batch) {
        for skill in &used.skills {
            let (invocations, agents) = skills.entry(&skill.name).or_default();
            *invocations += skill.invocations;
            agents.insert(agent);
        }
    }
    let item = |(name, (invocations, agents)): (_, (_, BTreeSet<_>))| {
        let agents = names(agents.into_iter(), "agent");
        Block::Item(Line::plain(format!("{name}: {} by {agents}", counted(invocations, "use"))))
    };
    skills.into_iter().map(item).collect()
}

pub fn custom_agents(batch: &Batch) -> Vec<Block> {
    let rows = batch.snapshot.agent_rows();
    grouped(rows.filter_map(|row| Some((row.custom_agent.clone()?, row.agent_name.as_str()))))
}

pub fn workspaces(batch: &Batch) -> Vec<Block> {
    grouped(batch.snapshot.sessions.iter().filter_map(|session| {
        let workspace = session.workspace.as_ref()?;
        let git = joined([workspace.repository.clone(), workspace.branch.clone()], " on ")?;
        let cwd = workspace.cwd.as_ref().map(|cwd| format!(", in {cwd}")).unwrap_or_default();
        Some((git + &cwd, session.agent_name.as_str()))
    }))
}

#[derive(Default)]
struct Server<'a> {
    states: BTreeSet<String>,
    /// Calls, failures and the last error.
    tools: BTreeMap<&'a str, (u64, u64, Option<&'a String>)>,
}

pub fn mcp_servers(batch: &Batch) -> Vec<Block> {
    let mut servers: BTreeMap<&str, Server> = BTreeMap::new();
    // The Copilot CLI lists each of its built-in servers, also those that are turned off.
    let is_news = |row: &&McpServerRow| row.status.as_deref() != Some("disabled") || !row.tools.is_empty();
    for row in used(batch).flat_map(|(_, used)| &used.mcp_servers).filter(is_news) {
        let server = servers.entry(&row.name).or_default();
        server.states.extend(joined([row.status.clone(), row.error.clone()], ": "));
        for tool in &row.tools {
            let (calls, failures, error) = server.tools.entry(&tool.name).or_default();
            (*calls, *failures) = (*calls + tool.calls, *failures + tool.failures);
            *error = tool.last_error.as_ref().or(*error);
        }
    }
    let field = |(name, Server { states, tools }): (&str, Server)| {
        let tools = tools.into_iter().map(|(tool, (calls, failures, error))| {
            let failed = if failures > 0 { format!(", {} failed", count(failures)) } else { String::new() };
            let error = error.map(|error| format!(" ({error})")).unwrap_or_default();
            Line::plain(format!("{tool}: {}", counted(calls, "call")))
                .with(Tone::Bad, failed)
                .with(Tone::Dim, error)
        });
        (Line::plain(name), states.iter().map(Line::plain).chain(tools).collect())
    };
    Block::fields(servers.into_iter().map(field))
}

/// One item for each subject, with the agents that share it.
fn grouped<'a>(pairs: impl Iterator<Item = (String, &'a str)>) -> Vec<Block> {
    let mut groups: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for (subject, agent) in pairs {
        groups.entry(subject).or_default().insert(agent);
    }
    let item = |(subject, agents): (_, BTreeSet<_>)| {
        Block::Item(Line::plain(format!("{subject}: {}", names(agents.into_iter(), "agent"))))
    };
    groups.into_iter().map(item).collect()
}
