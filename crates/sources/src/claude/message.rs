//! A line's payload, read the same way whether it came from the Agent SDK, the API or a transcript.

use std::borrow::Cow;

use observe_redact::Redactor;

use super::types::Kind;
use crate::fields::Fields;

/// The model's name on an answer that the runtime has written itself.
pub const SYNTHETIC: &str = "<synthetic>";
const INTERRUPTION: &str = "[Request interrupted by user";
/// How the runtime begins what it writes in the user's name: local commands, their output, and news of a task.
const NOT_PROMPTS: [&str; 4] = ["<command-", "<local-command-", "<bash-", "<task-notification"];

pub struct Message<'a> {
    pub kind: Kind,
    pub data: Fields<'a>,
    /// The API's message or turn within it.
    pub inner: Fields<'a>,
}

impl<'a> Message<'a> {
    pub fn parse(kind: Kind, json: &'a str, redactor: Option<&'a Redactor>) -> Self {
        let data = Fields::parse(json, redactor);
        let inner = match kind {
            Kind::ApiMessage => Fields::parse(json, redactor),
            Kind::StreamStart => data.object("event").object("message"),
            _ => data.object("message"),
        };
        Self { kind, data, inner }
    }

    /// The sub-agent that sent it: by the call that started it in the stream, and by its own id in a transcript.
    pub fn subagent(&self) -> Option<String> {
        // The first versions kept sub-agents' rows in the session's own file, with no id.
        let unnamed = || (self.data.flag("isSidechain") == Some(true)).then(|| "sidechain".into());
        self.data.name("parent_tool_use_id").or_else(|| self.data.name("agentId")).or_else(unnamed)
    }

    pub fn is_from_transcript(&self) -> bool {
        self.data.has("sessionId")
    }

    pub fn is_synthetic(&self) -> bool {
        self.inner.is("model", SYNTHETIC)
    }

    /// Whether it is the runtime's report of a call that has failed for good.
    pub fn is_api_error(&self) -> bool {
        self.data
            .flag("isApiErrorMessage")
            .or(self.data.flag("is_api_error_message"))
            .unwrap_or(self.data.has("error"))
    }

    pub fn blocks(&self, block_type: &'static str) -> impl Iterator<Item = Fields<'a>> {
        self.inner.list("content").filter(move |block| block.is("type", block_type))
    }

    /// The JSON of its first text.
    pub fn raw_text(&self) -> Option<&'a str> {
        let whole = self.inner.raw("content").filter(|json| json.starts_with('"'));
        whole.or_else(|| self.blocks("text").find_map(|block| block.raw("text")))
    }

    pub fn text(&self) -> Option<String> {
        self.data.text_of(self.raw_text()?)
    }

    fn begins_with(&self, start: &str) -> bool {
        self.raw_text().is_some_and(|json| json[1..].starts_with(start))
    }

    pub fn is_interruption(&self) -> bool {
        self.begins_with(INTERRUPTION)
    }

    /// Whether a user's turn is a prompt from outside.
    pub fn is_prompt(&self) -> bool {
        const BY_RUNTIME: [&str; 4] = ["isSynthetic", "isReplay", "isMeta", "isCompactSummary"];
        self.blocks("tool_result").next().is_none()
            && !BY_RUNTIME.iter().any(|key| self.data.flag(key) == Some(true))
            && !NOT_PROMPTS.iter().any(|start| self.begins_with(start))
            && !self.is_interruption()
    }

    /// The runtime's structured account of a tool's result.
    pub fn tool_details(&self) -> Fields<'a> {
        self.data.object(if self.data.has("toolUseResult") { "toolUseResult" } else { "tool_use_result" })
    }

    /// Whether a result says that the work was interrupted.
    pub fn is_aborted(&self) -> bool {
        self.data.string("terminal_reason").is_some_and(|reason| reason.starts_with("aborted"))
    }
}

/// All the text of a tool's result, or of a turn.
pub fn output<'a>(result: &Fields<'a>) -> Cow<'a, str> {
    result.string("content").unwrap_or_else(|| {
        let texts: Vec<_> = result.list("content").filter_map(|part| part.string("text")).collect();
        texts.join("\n").into()
    })
}
