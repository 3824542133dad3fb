//! The event types that mean something here. An event of any other type is logged too, and shows that its agent is
//! alive. The types that are known to mean nothing more are in `ignored.rs`; the rest are searched for credits.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use observe_capture::{Allowed, EventType, Signal};
use observe_model::record::Event;

use super::extensions::Topic;
use super::outcome::OutcomeKind;
use super::{ignored, whole};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    SessionStart,
    SessionResume,
    WorkspaceChange,
    ModelChange,
    Context,
    Prompt,
    TurnStart,
    TurnEnd,
    CallStart,
    Streaming,
    CallFailure,
    CallEnd,
    Usage,
    UsageRecord,
    Response,
    Subtotal,
    Message,
    Intent,
    ToolStart,
    ToolProgress,
    ToolEnd,
    ToolTime,
    Notification,
    AskPermission,
    AskUser(Question),
    Answer,
    SubagentStart,
    SubagentEnd,
    SubagentFailure,
    CompactionStart,
    CompactionEnd,
    Rewind,
    Idle,
    Outcome(OutcomeKind),
    Shutdown,
    Checkpoint,
    Extension(Topic),
    Other,
}

/// What a person is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The payload has the words.
    Worded,
    RaiseLimit,
    SwitchModel,
    SignIn,
}

impl Kind {
    /// The event, for the kinds whose payload adds nothing to it.
    #[inline]
    pub fn event_without_payload(self) -> Option<Event> {
        Some(match self {
            Self::TurnStart => Event::TurnStart,
            Self::TurnEnd => Event::TurnEnd,
            Self::Streaming => Event::Streaming,
            Self::CompactionStart => Event::CompactionStart,
            Self::Rewind => Event::Rewind,
            Self::Other => Event::Other,
            _ => return None,
        })
    }

    /// Whether something must be drawn from its whole payload.
    pub fn has_facts(self) -> bool {
        use Kind::{CompactionEnd, Prompt, Response, ToolEnd, ToolStart, Usage, UsageRecord};
        matches!(self, Prompt | Usage | UsageRecord | Response | CompactionEnd | ToolStart | ToolEnd)
            || self.selects_model()
    }

    /// Whether it can name the model that later calls are meant for.
    pub fn selects_model(self) -> bool {
        matches!(self, Self::SessionStart | Self::SessionResume | Self::ModelChange | Self::SubagentStart)
    }

    fn is_urgent(self) -> bool {
        use Kind::{CompactionEnd, Outcome, Prompt, Shutdown, SubagentStart, Usage, UsageRecord};
        matches!(
            self,
            Prompt
                | SubagentStart
                | Usage
                | UsageRecord
                | CompactionEnd
                | Outcome(OutcomeKind::Error)
                | Shutdown
        )
    }

    fn signal(self) -> Option<Signal> {
        match self {
            Self::Prompt | Self::TurnStart => Some(Signal::Work),
            Self::SubagentStart => Some(Signal::Subagent),
            Self::Idle => Some(Signal::Idle),
            _ => None,
        }
    }
}

/// The type, its kind, the keys that only repeat other events, and the paths that `metadata` capture keeps.
type Row = (&'static str, Kind, &'static [&'static str], &'static str);

#[rustfmt::skip]
const TYPES: &[Row] = &[
    ("session.start", Kind::SessionStart, &[], "# sessionId selectedModel copilotVersion producer startTime context.repository context.branch"),
    ("session.resume", Kind::SessionResume, &[], "# selectedModel resumeTime context.repository context.branch"),
    ("session.context_changed", Kind::WorkspaceChange, &[], "repository branch"),
    ("session.model_change", Kind::ModelChange, &[], "newModel previousModel"),
    ("session.usage_info", Kind::Context, &[], "#"),
    ("session.usage_record", Kind::UsageRecord, &[], "usage.# usage.model usage.modelProvider usage.providerType \
        usage.byokKind usage.aiCreditsStatus usage.apiCallId usage.finishReason usage.parentToolCallId usage.copilotUsage.# \
        usage.copilotUsage.tokenDetails.*.# usage.copilotUsage.tokenDetails.*.tokenType"),
    ("session.usage_checkpoint", Kind::Checkpoint, &[], "#"),
    ("session.task_complete", Kind::Outcome(OutcomeKind::TaskEnd), &[], "# outcome blocker.reason"),
    ("session.warning", Kind::Outcome(OutcomeKind::Warning), &[], "warningType originatingMessageId"),
    ("session.mode_changed", Kind::Outcome(OutcomeKind::ModeChange), &[], "newMode previousMode"),
    ("session.autopilot_stopped", Kind::Outcome(OutcomeKind::AutopilotEnd), &[], "reason"),
    ("session.autopilot_objective_changed", Kind::Outcome(OutcomeKind::Objective), &[], "# operation status"),
    ("session.auto_mode_resolved", Kind::ModelChange, &[], "chosenModel"),
    ("session.fusion_completed", Kind::Subtotal, &[], "#"),
    ("assistant.fusion_phase_completed", Kind::Subtotal, &[], "usage.#"),
    ("assistant.fusion_phase_failed", Kind::Subtotal, &[], "usage.#"),
    ("workflow.run_settled", Kind::Subtotal, &[], "#"),
    ("session.compaction_start", Kind::CompactionStart, &[], "# trigger"),
    ("session.compaction_complete", Kind::CompactionEnd, &[], "# trigger model compactionTokensUsed.# compactionTokensUsed.model \
        compactionTokensUsed.aiCreditsStatus compactionTokensUsed.copilotUsage.#"),
    ("session.snapshot_rewind", Kind::Rewind, &[], "#"),
    ("session.idle", Kind::Idle, &[], "#"),
    ("session.error", Kind::Outcome(OutcomeKind::Error), &[], "# errorType originatingMessageId"),
    ("session.shutdown", Kind::Shutdown, &[], "# shutdownType currentModel codeChanges.# codeChanges.filesModified.# \
        modelMetrics.*.# modelMetrics.*.requests.# modelMetrics.*.usage.# agentMetrics.*.# agentMetrics.*.agentName \
        agentMetrics.*.modelMetrics.*.# agentMetrics.*.modelMetrics.*.requests.# \
        agentMetrics.*.modelMetrics.*.usage.#"),
    ("abort", Kind::Outcome(OutcomeKind::Abort), &[], "reason"),
    ("user.message", Kind::Prompt, &["transformedContent"], "# messageId interactionId turnId"),
    ("system.message", Kind::Other, &["content", "contentBlocks"], "role"),
    ("system.notification", Kind::Notification, &[], "kind.# kind.type kind.shellId"),
    ("assistant.turn_start", Kind::TurnStart, &[], "turnId interactionId"),
    ("assistant.turn_end", Kind::TurnEnd, &[], "turnId"),
    ("assistant.intent", Kind::Intent, &[], ""),
    ("assistant.message", Kind::Message, &[], "# messageId model apiCallId turnId interactionId parentToolCallId toolRequests.*.toolCallId toolRequests.*.name"),
    ("assistant.message_delta", Kind::Streaming, &["deltaContent"], "# messageId"),
    ("assistant.reasoning_delta", Kind::Streaming, &["deltaContent"], "# reasoningId"),
    ("assistant.tool_call_delta", Kind::Streaming, &["inputDelta"], "# toolCallId toolName"),
    ("assistant.streaming_delta", Kind::Streaming, &[], "#"),
    ("assistant.usage", Kind::Usage, &[], "# model modelProvider providerType byokKind aiCreditsStatus \
        apiCallId parentToolCallId finishReason copilotUsage.# copilotUsage.tokenDetails.*.# \
        copilotUsage.tokenDetails.*.tokenType quotaSnapshots.*.# quotaSnapshots.*.resetDate"),
    ("assistant.idle", Kind::Other, &[], "#"),
    ("model.call_start", Kind::CallStart, &[], "model turnId"),
    ("model.call_failure", Kind::CallFailure, &[], "# model failureKind"),
    ("model.call_finished", Kind::CallEnd, &[], "# outcome turnId"),
    ("model.tool_execution", Kind::ToolTime, &["toolResult"], "# toolCallId"),
    ("model.message", Kind::Other, &["message"], "#"),
    ("model.messages_snapshot", Kind::Other, &["messages"], ""),
    ("model.model_call_success", Kind::Response, &["requestMessages", "responseChunk"], "# modelCall.model modelCall.api_id modelCall.initiator \
        responseUsage.# responseUsage.prompt_tokens_details.# responseUsage.completion_tokens_details.# copilotUsage.#"),
    ("model.response", Kind::Other, &["response"], "#"),
    ("tool.execution_start", Kind::ToolStart, &[], "toolCallId toolName parentToolCallId mcpServerName mcpToolName turnId"),
    ("tool.execution_progress", Kind::ToolProgress, &[], "toolCallId"),
    ("tool.execution_partial_result", Kind::Other, &["partialOutput"], "toolCallId"),
    ("tool.execution_complete", Kind::ToolEnd, &[], "# toolCallId parentToolCallId turnId error.code shellExecution.# \
        toolTelemetry.metrics.context_current_tokens toolTelemetry.metrics.context_token_limit toolUsage.# toolUsage.requestId \
        toolUsage.model toolUsage.copilotUsage.#"),
    ("external_tool.requested", Kind::Other, &[], "requestId toolCallId toolName"),
    ("external_tool.completed", Kind::Other, &[], "requestId"),
    ("permission.requested", Kind::AskPermission, &[], "# requestId permissionRequest.kind permissionRequest.toolCallId"),
    ("permission.completed", Kind::Answer, &[], "requestId toolCallId result.kind"),
    ("user_input.requested", Kind::AskUser(Question::Worded), &[], "requestId toolCallId"),
    ("user_input.completed", Kind::Answer, &[], "requestId"),
    ("elicitation.requested", Kind::AskUser(Question::Worded), &[], "requestId toolCallId"),
    ("elicitation.completed", Kind::Answer, &[], "requestId"),
    ("exit_plan_mode.requested", Kind::AskUser(Question::Worded), &[], "requestId"),
    ("exit_plan_mode.completed", Kind::Answer, &[], "requestId"),
    ("session_limits_exhausted.requested", Kind::AskUser(Question::RaiseLimit), &[], "# requestId"),
    ("session_limits_exhausted.completed", Kind::Answer, &[], "requestId response.action"),
    ("auto_mode_switch.requested", Kind::AskUser(Question::SwitchModel), &[], "# requestId"),
    ("auto_mode_switch.completed", Kind::Answer, &[], "requestId response"),
    ("mcp.oauth_required", Kind::AskUser(Question::SignIn), &[], "requestId serverName reason"),
    ("mcp.oauth_completed", Kind::Answer, &[], "requestId outcome"),
    ("hook.start", Kind::Extension(Topic::HookStart), &["input"], "hookInvocationId hookType parentToolCallId"),
    ("hook.end", Kind::Extension(Topic::HookEnd), &[], "# hookInvocationId hookType parentToolCallId"),
    ("skill.invoked", Kind::Extension(Topic::Skill), &[], "name trigger"),
    ("skill.invoked_ref", Kind::Extension(Topic::Skill), &[], "name trigger"),
    ("session.skills_loaded", Kind::Other, &[], "skills.*.# skills.*.name"),
    ("session.mcp_servers_loaded", Kind::Extension(Topic::McpServers), &[], "servers.*.name servers.*.status"),
    ("session.mcp_server_status_changed", Kind::Extension(Topic::McpServer), &[], "serverName status"),
    ("session.custom_agents_updated", Kind::Other, &[], "agents.*.name agents.*.model"),
    ("subagent.selected", Kind::Extension(Topic::CustomAgent), &[], "agentName"),
    ("subagent.deselected", Kind::Extension(Topic::CustomAgent), &[], ""),
    ("subagent.started", Kind::SubagentStart, &[], "toolCallId parentId agentName model executionMode"),
    ("subagent.completed", Kind::SubagentEnd, &[], "# toolCallId agentName model"),
    ("subagent.failed", Kind::SubagentFailure, &[], "# toolCallId agentName model"),
];

/// Squad's session wrapper shortens these types.
const SQUAD_NAMES: [(&str, &str); 10] = [
    ("message_delta", "assistant.message_delta"),
    ("message", "assistant.message"),
    ("usage", "assistant.usage"),
    ("reasoning_delta", "assistant.reasoning_delta"),
    ("reasoning", "assistant.reasoning"),
    ("turn_start", "assistant.turn_start"),
    ("turn_end", "assistant.turn_end"),
    ("intent", "assistant.intent"),
    ("idle", "session.idle"),
    ("error", "session.error"),
];

static BY_NAME: LazyLock<HashMap<&str, (Kind, EventType)>> = LazyLock::new(|| {
    let build = |name: &'static str| {
        let row = TYPES.iter().find(|row| row.0 == name);
        let (_, kind, repeated, paths) = row.copied().unwrap_or((name, Kind::Other, &[], ""));
        let is_read = kind.event_without_payload().is_none();
        let event_type = EventType {
            name,
            repeated,
            allowed: Allowed::of(paths),
            texts: whole::texts(name, is_read),
            is_read,
            has_facts: kind.has_facts(),
            is_urgent: kind.is_urgent(),
            signal: kind.signal(),
        };
        (kind, event_type)
    };
    let names = ignored::types().chain(TYPES.iter().map(|row| row.0));
    names.map(|name| (name, name)).chain(SQUAD_NAMES).map(|(given, name)| (given, build(name))).collect()
});

#[inline]
pub fn find(name: &str) -> Option<&'static (Kind, EventType)> {
    BY_NAME.get(name)
}

#[inline]
pub fn kind_of(name: &str) -> Option<Kind> {
    find(name).map(|(kind, _)| *kind)
}

pub fn all() -> impl Iterator<Item = (&'static str, &'static EventType)> {
    BY_NAME.iter().map(|(name, (_, event_type))| (*name, event_type))
}

pub fn is_read_key(key: &str) -> bool {
    const NUMBERS: &str = "inputTokens outputTokens cacheReadTokens cacheWriteTokens reasoningTokens totalNanoAiu \
        cost duration durationMs count isByok currentTokens tokenLimit tokensRemoved success aborted cancelled \
        exitCode statusCode totalApiDurationMs id agentId input output cachedInput requestCount cacheTtlSeconds \
        maxPromptTokens prompt_tokens completion_tokens cached_tokens cache_creation_tokens cache_write_tokens \
        reasoning_tokens total_nano_aiu consumedNanoAiu totalPremiumRequests apiEndpoint";
    static KEYS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        TYPES.iter().map(|row| row.3).chain([NUMBERS]).flat_map(|paths| paths.split([' ', '.'])).collect()
    });
    KEYS.contains(key)
}
