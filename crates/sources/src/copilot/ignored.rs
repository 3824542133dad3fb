//! The runtime's event types and fields that no figure rests on, each with the reason.
//!
//! A test walks the runtime's schema, and fails on whatever is neither read nor listed here.

/// A reason, and the types that it holds for.
#[rustfmt::skip]
pub const TYPES: &[(&str, &str)] = &[
    ("It only tells a user interface what to show.",
        "session.title_changed session.info session.todos_changed session.memory_changed session.plan_changed \
        session.indexed_search session.auto_tier_recommendation session.managed_plugin_progress \
        session.background_tasks_changed session.custom_notification session.extensions.attachments_pushed \
        session.canvas.opened session.canvas.registry_changed session.canvas.closed session.canvas.unavailable \
        session.canvas.recorded session.canvas.removed pending_messages.modified commands.changed \
        capabilities.changed workflow.run_updated workflow.run_started hook.progress"),
    ("It is a setting, and what follows from it has events of its own.",
        "session.remote_steerable_changed session.session_limits_changed session.permissions_changed \
        session.model_deselected session.auto_tier_switch_failed session.request_body_compression_disabled \
        session.managed_settings_resolved session.managed_settings_enforced session.tools_updated \
        session.skills_loaded session.custom_agents_updated session.extensions_loaded session.schedule_created \
        session.schedule_cancelled session.schedule_rearmed session.handoff subagent.configured \
        tool_search.activated sandbox.decision"),
    ("It changes what the model is sent, which the next call's usage shows.",
        "system.message session.truncation session.context_cleared session.mode_notice_delivered \
        session.workspace_file_changed session.binary_asset skill.context_delivered skill.context_delivered_ref \
        prompt_cache_break"),
    ("It is part of a model call, whose start, usage and end are read.",
        "assistant.reasoning assistant.message_start assistant.turn_retry assistant.server_tool_progress \
        model.call_final_result model.turn_started model.turn_ended model.turn_failed model.turn_retry \
        model.model_call_started model.model_call_failure model.message model.messages_snapshot model.response \
        model.log model.telemetry"),
    ("It is part of a tool call, whose start and completion are read.",
        "tool.user_requested tool.execution_partial_result tool.shell_output external_tool.requested \
        external_tool.completed"),
    ("It routes a turn through several models, and each of their calls has a usage event.",
        "session.fusion_route_started session.fusion_route_failed session.fusion_resolved session.fusion_handoff \
        session.fusion_commit_started session.fusion_change_checkpoint assistant.fusion_phase_started \
        assistant.fusion_phase_activity"),
    ("The outcome is read from the idle, abort or task_complete event that goes with it.",
        "assistant.idle agent.interrupted session.completion_receipt session.permission_recovery"),
    ("It is a receipt for a request whose wait is read from the request and its answer.",
        "human_response.recorded mcp.oauth_recovery_completed permission.carriedForward \
        permission.messageAuthorization permission.messageAuthorizationRead \
        permission.messageAuthorizationDegraded permission.assentDetected permission.contextualAuthorization"),
    ("The host program answers it, and no person waits.",
        "sampling.requested sampling.completed mcp.headers_refresh_required mcp.headers_refresh_completed \
        command.queued command.execute command.completed"),
    ("It is an MCP server's own business. Whether the server can be used has an event of its own.",
        "session.mcp_server_tools_loaded session.mcp_server_removed session.mcp_server_needs_reconnect \
        mcp.tools.list_changed mcp.resources.list_changed mcp.prompts.list_changed mcp_app.tool_call_complete"),
    ("It is the text of a side call, which is charged by its raw response.", "ui.ephemeral_query"),
    ("It is the state of an account and no charge. The quota is read from each call.", "session.quota_observation"),
];

pub fn types() -> impl Iterator<Item = &'static str> {
    TYPES.iter().flat_map(|(_, names)| names.split_whitespace())
}

/// A reason, and the fields of tokens or credits that it holds for. Each is a type and the start of a path, or `*`
/// and a part of a path in any type.
#[cfg(test)]
#[rustfmt::skip]
pub const FIELDS: &[(&str, &str)] = &[
    ("It is a time.", "*:timeToFirstTokenMs *:interTokenLatencyMs"),
    ("It is a limit, or the state of one, and no charge.",
        "*:maxAiCredits *:declaredMaxAiCredits *:additionalAiCredits *:usedAiCredits *:maxOutputTokens \
        *:targetPromptTokenLimit model.call_failure:maxPromptTokens"),
    ("It is a part of a count or a charge that is read whole.",
        "*:tokenDetails *:inputTokensDetails *:outputTokensDetails *:acceptedPredictionTokens \
        *:rejectedPredictionTokens *:toolTokenCount"),
    ("It measures the context, which is paid for as the next call's input.",
        "*:systemTokens *:conversationTokens *:toolDefinitionsTokens *:preCompactionTokens *:postCompactionTokens \
        session.shutdown:currentTokens session.compaction_start:currentTokens session.compaction_start:tokenLimit \
        session.compaction_complete:tokenLimit session.truncation:tokenLimit \
        session.truncation:preTruncationTokensInMessages session.truncation:postTruncationTokensInMessages \
        session.truncation:tokensRemovedDuringTruncation prompt_cache_break:survivedTokens \
        prompt_cache_break:frontierTokens prompt_cache_break:shortfallTokens"),
    ("It repeats the totals beside it, in a runtime that also has a usage record for each call.",
        "*:accountingSnapshot *:providerModelMetrics"),
    ("It is the sum of figures that are read one by one.",
        "*:totalTokens system.notification:kind.consumedNanoAiu session.shutdown:agentMetrics.*.totalNanoAiu"),
    ("It sums calls that have usage events. The credits beside it are checked against theirs.",
        "session.fusion_completed:inputTokens session.fusion_completed:outputTokens \
        session.fusion_completed:cachedTokens session.fusion_completed:cacheWriteTokens \
        assistant.fusion_phase_completed:usage assistant.fusion_phase_failed:usage"),
    ("It counts premium requests, which are no money. Their total is read from the shutdown.",
        "*:requests.cost session.usage_checkpoint:totalPremiumRequests"),
];
