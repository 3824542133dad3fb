//! A snapshot without what people and agents wrote, for a summary that is made to be shared.

use std::sync::Arc;

use observe_model::snapshot::{Diagnostic, Snapshot};

/// The warnings that are worded from names and figures alone. Any other may quote an error or a path.
const PLAIN_WARNINGS: &[&str] = &[
    "usage_missing",
    "usage_not_understood",
    "cost_unavailable",
    "context_nearly_full",
    "quota_low",
    "budget_unmeasured",
    "record_unreadable",
];

const LEFT_OUT: &str = "left out without --content";

/// Takes out each prompt, task, argument, error and path that a section shows. Names and figures stay.
pub fn without_text(mut snapshot: Snapshot) -> Snapshot {
    for agent in snapshot.agents.iter_mut().map(Arc::make_mut) {
        (agent.task, agent.activity) = (None, None);
        agent.slowest_tools.iter_mut().for_each(|tool| tool.argument = None);
    }
    for session in snapshot.sessions.iter_mut().map(Arc::make_mut) {
        session.workspace.iter_mut().for_each(|workspace| workspace.cwd = None);
        let changes = session.shutdown.iter_mut().flat_map(|shutdown| &mut shutdown.code_changes);
        changes.for_each(|changes| changes.files_modified.clear());
        session.extensions.denials.iter_mut().for_each(|denial| denial.message = None);
        for server in &mut session.extensions.mcp_servers {
            server.error = None;
            server.tools.iter_mut().for_each(|tool| tool.last_error = None);
        }
    }
    if let Some(failure) = &mut snapshot.failure {
        (failure.message, failure.prompt) = (LEFT_OUT.into(), None);
        (failure.recent_actions, failure.pending) = (Vec::new(), Vec::new());
    }
    snapshot.costliest_prompts.iter_mut().for_each(|row| row.prompt = None);
    for diagnostic in &mut snapshot.diagnostics {
        // The Diagnostics section adds when a diagnostic cleared, so the message must not say it too.
        diagnostic.message = Diagnostic { cleared_at: None, ..diagnostic.clone() }.message_without_text();
    }
    for warning in snapshot.warnings.iter_mut().filter(|warning| !PLAIN_WARNINGS.contains(&&*warning.code)) {
        warning.message = format!("{}: its text is {LEFT_OUT}.", warning.code);
    }
    snapshot
}
