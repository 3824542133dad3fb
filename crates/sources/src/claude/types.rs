//! The types of line that mean something here. A line of any other type is logged too.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use observe_capture::{Allowed, EventType, Texts};
use observe_model::record::Event;

pub const PREFIX: &str = "claude.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    // The Agent SDK's messages, most of which are a transcript's rows too.
    Init,
    /// One block of an answer.
    Assistant,
    /// A prompt, or the results of tools.
    User,
    Result,
    Status,
    Compacted,
    Retry,
    TaskStart,
    TaskEnd,
    BackgroundTasks,
    State,
    StreamStart,
    StreamEnd,
    Streaming,
    // The Messages API's.
    ApiMessage,
    ApiStreamStart,
    // What `wrap()` adds.
    Query,
    QueryEnd,
    Request,
    RequestFailure,
    AskPermission,
    PermissionAnswer,
    Poll,
    // What only a transcript has.
    CostState,
    /// The totals that a fork begins with.
    Baseline,
    /// `maxTurns` has cut the work off.
    TurnLimit,
    Other,
}

impl Kind {
    pub fn event_without_payload(self) -> Option<Event> {
        match self {
            Self::Streaming => Some(Event::Streaming),
            Self::Other => Some(Event::Other),
            _ => None,
        }
    }

    fn is_urgent(self) -> bool {
        use Kind::{ApiMessage, Assistant, Poll, Result, StreamEnd, User};
        matches!(self, Assistant | User | Result | StreamEnd | ApiMessage | Poll)
    }
}

/// Who sent a message, in the stream and in a transcript.
macro_rules! sender {
    () => {
        "# parent_tool_use_id agentId sessionId gitBranch "
    };
}

/// The type, its kind, and the paths that `metadata` capture keeps.
type Row = (&'static str, Kind, &'static str);

#[rustfmt::skip]
const TYPES: &[Row] = &[
    ("claude.system.init", Kind::Init, "model claude_code_version mcp_servers.*.name mcp_servers.*.status"),
    ("claude.assistant", Kind::Assistant, concat!(sender!(), "error message.id message.model message.stop_reason \
        message.usage.# message.usage.cache_creation.# message.content.*.type message.content.*.id \
        message.content.*.name message.content.*.input.subagent_type")),
    ("claude.user", Kind::User, concat!(sender!(), "message.content.*.type message.content.*.tool_use_id \
        message.content.*.is_error")),
    ("claude.result", Kind::Result, "# subtype terminal_reason usage.# modelUsage.*.# modelUsage.*.costBasis"),
    ("claude.system.status", Kind::Status, concat!(sender!(), "status compact_result")),
    ("claude.system.compact_boundary", Kind::Compacted, concat!(sender!(), "compact_metadata.# \
        compact_metadata.trigger compactMetadata.# compactMetadata.trigger")),
    ("claude.system.api_retry", Kind::Retry, concat!(sender!(), "error")),
    ("claude.system.api_error", Kind::Retry, concat!(sender!(), "error.status")),
    ("claude.system.task_started", Kind::TaskStart, "# task_id tool_use_id parent_task_id task_type subagent_type"),
    ("claude.system.task_notification", Kind::TaskEnd, "# task_id tool_use_id status"),
    ("claude.system.background_tasks_changed", Kind::BackgroundTasks, "tasks.*.task_id tasks.*.task_type"),
    ("claude.system.session_state_changed", Kind::State, "state"),
    ("claude.stream_event.message_start", Kind::StreamStart, concat!(sender!(), "event.message.id event.message.model")),
    ("claude.stream_event.message_delta", Kind::StreamEnd, concat!(sender!(), "event.delta.stop_reason event.usage.#")),
    ("claude.stream_event.content_block_start", Kind::Streaming, ""),
    ("claude.stream_event.content_block_delta", Kind::Streaming, ""),
    ("claude.message", Kind::ApiMessage, "id model stop_reason usage.# usage.cache_creation.# usage.server_tool_use.# \
        content.*.type content.*.id content.*.name"),
    ("claude.message_start", Kind::ApiStreamStart, "message.id message.model"),
    ("claude.content_block_start", Kind::Streaming, ""),
    ("claude.content_block_delta", Kind::Streaming, ""),
    ("claude.error", Kind::RequestFailure, "error.type"),
    ("claude.query", Kind::Query, "#"),
    ("claude.query_ended", Kind::QueryEnd, "reason"),
    ("claude.request", Kind::Request, concat!(sender!(), "model")),
    ("claude.request_failed", Kind::RequestFailure, "#"),
    ("claude.permission_requested", Kind::AskPermission, "requestId toolUseId toolName agentId"),
    ("claude.permission_answered", Kind::PermissionAnswer, "# requestId"),
    ("claude.usage", Kind::Poll, "session.# session.model_usage.*.# session.model_usage.*.costBasis"),
    ("claude.cost-state", Kind::CostState, "# modelUsage.*.#"),
    ("claude.max_turns_reached", Kind::TurnLimit, concat!(sender!(), "attachment.#")),
    ("claude.baseline", Kind::Baseline, "# modelUsage.*.#"),
];

/// These only show that the agent is alive. What they say is read from other messages, or is for a user interface.
const IGNORED: &str = "\
    claude.stream_event.content_block_stop claude.stream_event.message_stop claude.stream_event.ping \
    claude.content_block_stop claude.message_delta claude.message_stop claude.ping claude.tool_progress \
    claude.tool_use_summary claude.auth_status claude.rate_limit_event claude.conversation_reset \
    claude.prompt_suggestion claude.system.thinking_tokens claude.system.task_progress claude.system.task_updated \
    claude.system.vcs_state_changed claude.system.hook_started claude.system.hook_progress \
    claude.system.hook_response claude.system.files_persisted claude.system.local_command_output";

/// The list of tools, commands and skills is the same at every prompt, and is most of an `init`.
const REPEATED_IN_INIT: &[&str] = &["tools", "slash_commands", "skills", "plugins", "capabilities"];

static BY_NAME: LazyLock<HashMap<&str, (Kind, EventType)>> = LazyLock::new(|| {
    let build = |(name, kind, paths): Row| {
        let is_read = kind.event_without_payload().is_none();
        let is_piece = kind == Kind::Streaming || name.ends_with("hook_progress");
        let event_type = EventType {
            name,
            repeated: if kind == Kind::Init { REPEATED_IN_INIT } else { &[] },
            allowed: Allowed::of(paths),
            texts: if is_piece { Texts::Pieces } else { Texts::Whole },
            is_read,
            has_facts: is_read,
            is_urgent: kind.is_urgent(),
            signal: None,
        };
        (name, (kind, event_type))
    };
    let ignored = IGNORED.split_whitespace().map(|name| (name, Kind::Other, ""));
    TYPES.iter().copied().chain(ignored).map(build).collect()
});

pub fn find(name: &str) -> Option<&'static (Kind, EventType)> {
    BY_NAME.get(name)
}

pub fn kind_of(name: &str) -> Option<Kind> {
    find(name).map(|(kind, _)| *kind)
}

pub fn all() -> impl Iterator<Item = (&'static str, &'static EventType)> {
    BY_NAME.iter().map(|(name, (_, event_type))| (*name, event_type))
}

pub fn is_read_key(key: &str) -> bool {
    const NUMBERS: &str = "input_tokens output_tokens cache_read_input_tokens cache_creation_input_tokens \
        ephemeral_1h_input_tokens thinking_tokens cacheReadInputTokens cacheCreationInputTokens thinkingTokens \
        cacheCreationEphemeral1hInputTokens pre_tokens post_tokens preTokens postTokens";
    static KEYS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        TYPES.iter().map(|row| row.2).chain([NUMBERS]).flat_map(|paths| paths.split([' ', '.'])).collect()
    });
    KEYS.contains(key)
}
