//! A session's use of hooks, skills and MCP servers, and its denied calls. Sub-agents are included.

use serde::Serialize;

use super::output::{Ending, Output, SpanKind, Who};
use crate::event::extension::{DeniedBy, McpStatus};
use crate::event::record::{ToolEnd, ToolStart};

/// Of each kind. Later names are in the log only.
const MAX_NAMES: usize = 64;
const MAX_DENIALS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Extensions {
    /// Once a session has any hook, the runtime tells of a run at every point where one could be.
    pub hooks: Vec<HookRow>,
    pub denied_calls: u64,
    /// The latest ten.
    pub denials: Vec<Denial>,
    pub skills: Vec<SkillRow>,
    pub mcp_servers: Vec<McpServerRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct HookRow {
    /// Such as `preToolUse`.
    pub name: String,
    pub runs: u64,
    pub failures: u64,
    pub total_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Denial {
    pub ts: i64,
    pub subagent_name: Option<String>,
    pub tool: String,
    pub by: DeniedBy,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SkillRow {
    pub name: String,
    pub invocations: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct McpServerRow {
    pub name: String,
    /// The runtime's word, such as `connected` or `failed`; null if it started before it was observed.
    pub status: Option<String>,
    pub error: Option<String>,
    /// Those that were called. A denied call never reaches the server, and doesn't count.
    pub tools: Vec<McpToolRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct McpToolRow {
    pub name: String,
    pub calls: u64,
    pub failures: u64,
    pub last_error: Option<String>,
}

/// The row of that name, which is made if there is room.
fn row<'a, Row: Default>(
    rows: &'a mut Vec<Row>,
    name: &str,
    name_of: fn(&mut Row) -> &mut String,
) -> Option<&'a mut Row> {
    let index = rows.iter_mut().position(|row| name_of(row) == name).unwrap_or(rows.len());
    if index == rows.len() && index < MAX_NAMES {
        rows.push(Row::default());
        name_of(&mut rows[index]).push_str(name);
    }
    rows.get_mut(index)
}

impl Extensions {
    pub fn count(&mut self, outputs: &[Output]) {
        for output in outputs {
            let Output::Span(span) = output else { continue };
            if span.kind == SpanKind::Hook
                && let Some(hook) = row(&mut self.hooks, &span.name, |hook| &mut hook.name)
            {
                hook.runs += 1;
                hook.failures += u64::from(matches!(span.ending, Ending::Failed { .. }));
                hook.total_ms += (span.end - span.start).max(0) as u64;
            } else if span.kind == SpanKind::Skill
                && let Some(skill) = row(&mut self.skills, &span.name, |skill| &mut skill.name)
            {
                skill.invocations += 1;
            }
        }
    }

    pub fn set_servers(&mut self, statuses: &[McpStatus]) {
        for status in statuses {
            if let Some(server) = row(&mut self.mcp_servers, &status.name, |server| &mut server.name) {
                (server.status, server.error) = (Some(status.status.clone()), status.error.clone());
            }
        }
    }

    pub fn tool_end(&mut self, who: &Who, call: &ToolStart, end: &ToolEnd, ts: i64) {
        if let Some(by) = end.denied_by {
            self.denied_calls += 1;
            if self.denials.len() == MAX_DENIALS {
                self.denials.remove(0);
            }
            let subagent_name = who.subagent.as_ref().map(|subagent| subagent.name.clone());
            self.denials.push(Denial {
                ts,
                subagent_name,
                tool: call.name.clone(),
                by,
                message: end.error.clone(),
            });
        } else if let Some(mcp) = &call.mcp
            && let Some(server) = row(&mut self.mcp_servers, &mcp.server, |server| &mut server.name)
            && let Some(tool) = row(&mut server.tools, &mcp.name, |tool| &mut tool.name)
        {
            tool.calls += 1;
            if !end.success {
                tool.failures += 1;
                tool.last_error.clone_from(&end.error);
            }
        }
    }
}
