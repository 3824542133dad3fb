//! What a coordinator adds to the runtime: hooks, skills, MCP servers and custom agents.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub enum Extension {
    HookStart {
        id: String,
        name: String,
        /// Whether it is the first sign of a prompt, which waits for it.
        opens_prompt: bool,
    },
    HookEnd {
        id: String,
        success: bool,
        error: Option<String>,
    },
    Skill(String),
    McpServers(Vec<McpStatus>),
    /// The custom agent that an agent now acts as, if any.
    CustomAgent(Option<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct McpStatus {
    pub name: String,
    /// The runtime's own word.
    pub status: String,
    /// Whether it is wanted and can't be used.
    pub is_down: bool,
    pub error: Option<String>,
}

/// A tool of an MCP server, by the name that the server gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpTool {
    pub server: String,
    pub name: String,
}

/// What refused a tool call. `permission` is the permission handler, a person or a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum DeniedBy {
    Hook,
    Permission,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Extensions {
    /// Once a session has any hook, the runtime reports a run at every point where a hook could be set.
    pub hooks: Vec<HookRow>,
    pub denied_calls: u64,
    /// The latest ten.
    pub denials: Vec<Denial>,
    pub skills: Vec<SkillRow>,
    pub mcp_servers: Vec<McpServerRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct HookRow {
    /// The runtime's name for the point at which it runs.
    pub name: String,
    pub runs: u64,
    pub failures: u64,
    pub total_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    pub ts: i64,
    pub subagent_name: Option<String>,
    pub tool: String,
    pub by: DeniedBy,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
pub struct SkillRow {
    pub name: String,
    pub invocations: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
pub struct McpServerRow {
    pub name: String,
    /// The runtime's word, such as `connected` or `failed`; null if it started before it was observed.
    pub status: Option<String>,
    pub error: Option<String>,
    /// Those that were called. A denied call never reaches the server, and doesn't count.
    pub tools: Vec<McpToolRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, ts_rs::TS)]
#[serde(rename_all = "camelCase")]
pub struct McpToolRow {
    pub name: String,
    pub calls: u64,
    pub failures: u64,
    pub last_error: Option<String>,
}
