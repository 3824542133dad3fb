//! A session's use of hooks, skills and MCP servers, and its denied calls. Sub-agents are included.

use observe_model::extension::{Denial, Extensions, McpStatus};
use observe_model::output::{Ending, Output, SpanKind, Who};
use observe_model::record::{ToolEnd, ToolStart};

/// Of each kind. Later names are in the log only.
const MAX_NAMES: usize = 64;
const MAX_DENIALS: usize = 10;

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

pub fn count_spans(used: &mut Extensions, outputs: &[Output]) {
    for output in outputs {
        let Output::Span(span) = output else { continue };
        if span.kind == SpanKind::Hook
            && let Some(hook) = row(&mut used.hooks, &span.name, |hook| &mut hook.name)
        {
            hook.runs += 1;
            hook.failures += u64::from(matches!(span.ending, Ending::Failed { .. }));
            hook.total_ms += (span.end - span.start).max(0) as u64;
        } else if span.kind == SpanKind::Skill
            && let Some(skill) = row(&mut used.skills, &span.name, |skill| &mut skill.name)
        {
            skill.invocations += 1;
        }
    }
}

pub fn set_servers(used: &mut Extensions, statuses: &[McpStatus]) {
    for status in statuses {
        if let Some(server) = row(&mut used.mcp_servers, &status.name, |server| &mut server.name) {
            (server.status, server.error) = (Some(status.status.clone()), status.error.clone());
        }
    }
}

pub fn count_call(used: &mut Extensions, who: &Who, call: &ToolStart, end: &ToolEnd, ts: i64) {
    if let Some(by) = end.denied_by {
        used.denied_calls += 1;
        if used.denials.len() == MAX_DENIALS {
            used.denials.remove(0);
        }
        let subagent_name = who.subagent.as_ref().map(|subagent| subagent.name.clone());
        used.denials.push(Denial {
            ts,
            subagent_name,
            tool: call.name.clone(),
            by,
            message: end.error.clone(),
        });
    } else if let Some(mcp) = &call.mcp
        && let Some(server) = row(&mut used.mcp_servers, &mcp.server, |server| &mut server.name)
        && let Some(tool) = row(&mut server.tools, &mcp.name, |tool| &mut tool.name)
    {
        tool.calls += 1;
        if !end.success {
            tool.failures += 1;
            tool.last_error.clone_from(&end.error);
        }
    }
}
