//! Which events hold whole texts, and which hold pieces of a stream.

use observe_capture::Texts;

/// `is_read` says whether the type's payload is decoded, which no stream's is.
pub fn texts(type_name: &str, is_read: bool) -> Texts {
    if is_stream(type_name) {
        Texts::Pieces
    } else if is_read || is_listed(type_name) {
        Texts::Whole
    } else {
        Texts::WholeUnlessEphemeral
    }
}

/// These are pieces even where a host has dropped their `ephemeral` flag.
fn is_stream(type_name: &str) -> bool {
    matches!(
        type_name,
        "assistant.message_delta"
            | "assistant.reasoning_delta"
            | "assistant.streaming_delta"
            | "assistant.tool_call_delta"
            | "tool.execution_partial_result"
            | "tool.shell_output"
            | "ui.ephemeral_query"
    )
}

/// The types that some runtime sends as ephemeral, though their texts are whole.
fn is_listed(type_name: &str) -> bool {
    const WHOLE: &str = "\
        agent.interrupted capabilities.changed pending_messages.modified prompt_cache_break sandbox.decision \
        system.message hook.progress mcp_app.tool_call_complete assistant.fusion_phase_activity \
        assistant.fusion_phase_started assistant.idle assistant.message_start assistant.reasoning \
        assistant.server_tool_progress assistant.turn_end assistant.turn_retry assistant.turn_start \
        command.completed command.execute command.queued commands.changed external_tool.completed \
        external_tool.requested mcp.headers_refresh_completed mcp.headers_refresh_required \
        mcp.prompts.list_changed mcp.resources.list_changed mcp.tools.list_changed model.log model.message \
        model.messages_snapshot model.model_call_failure model.model_call_started model.response model.telemetry \
        model.turn_ended model.turn_failed model.turn_retry model.turn_started sampling.completed \
        sampling.requested session.auto_tier_recommendation session.auto_tier_switch_failed \
        session.background_tasks_changed session.canvas.closed session.canvas.opened \
        session.canvas.registry_changed session.canvas.unavailable session.custom_agents_updated \
        session.extensions.attachments_pushed session.extensions_loaded session.fusion_route_started \
        session.indexed_search session.info session.managed_settings_enforced session.managed_settings_resolved \
        session.mcp_server_needs_reconnect session.mcp_server_removed session.memory_changed \
        session.skills_loaded session.snapshot_rewind session.title_changed session.todos_changed \
        session.tools_updated workflow.run_started workflow.run_updated";
    WHOLE.split(' ').any(|listed| listed == type_name)
}
