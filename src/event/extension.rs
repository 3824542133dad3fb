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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum DeniedBy {
    Hook,
    Permission,
}
