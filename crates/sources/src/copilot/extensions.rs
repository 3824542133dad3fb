//! The payloads of hooks, skills, MCP servers and custom agents.

use observe_model::extension::{DeniedBy, Extension, McpStatus, McpTool};

use crate::fields::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    HookStart,
    HookEnd,
    Skill,
    McpServers,
    McpServer,
    CustomAgent,
}

pub fn decode(topic: Topic, data: &Fields) -> Option<Extension> {
    let id = || data.name("hookInvocationId").unwrap_or_default();
    Some(match topic {
        Topic::HookStart => {
            let name = data.name("hookType")?;
            Extension::HookStart { id: id(), opens_prompt: name == "userPromptSubmitted", name }
        }
        Topic::HookEnd => Extension::HookEnd {
            id: id(),
            success: data.flag("success") != Some(false),
            error: data.object("error").text("message"),
        },
        Topic::Skill => Extension::Skill(data.name("name")?),
        Topic::McpServers => {
            Extension::McpServers(data.list("servers").filter_map(|server| status(&server, "name")).collect())
        }
        Topic::McpServer => Extension::McpServers(vec![status(data, "serverName")?]),
        Topic::CustomAgent => Extension::CustomAgent(data.name("agentName")),
    })
}

fn status(server: &Fields, name_key: &str) -> Option<McpStatus> {
    let status = server.name("status")?;
    Some(McpStatus {
        name: server.name(name_key)?,
        is_down: matches!(&*status, "failed" | "needs-auth"),
        status,
        error: server.text("error"),
    })
}

pub fn mcp_tool(start: &Fields) -> Option<McpTool> {
    let server = start.name("mcpServerName")?;
    Some(McpTool { server, name: start.name("mcpToolName").or_else(|| start.name("toolName"))? })
}

/// Only the wording of a call's error distinguishes a hook's denial from any other.
pub fn denied_by(end: &Fields) -> Option<DeniedBy> {
    let error = end.object("error");
    if error.string("message").is_some_and(|message| message.starts_with("Denied by preToolUse hook")) {
        return Some(DeniedBy::Hook);
    }
    matches!(&*error.string("code")?, "denied" | "rejected").then_some(DeniedBy::Permission)
}
