//! The payloads that say how an agent's work will end.

use observe_model::record::{ErrorScope, Event, Obstacle};

use crate::fields::Fields;

/// The error code of a tool call that was skipped at the session's limit.
pub const OVER_LIMIT: &str = "session_limits_exhausted";
/// The kinds of error after which the runtime goes on with its work.
const SERVICE_ERRORS: [&str; 4] = ["mcp", "hook", "extension", "persistence"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutcomeKind {
    Error,
    Warning,
    Abort,
    TaskEnd,
    ModeChange,
    AutopilotEnd,
    Objective,
}

pub fn decode(kind: OutcomeKind, data: &Fields) -> Event {
    let word = |key| data.string(key).unwrap_or_default();
    let limit = |reason: String| Event::Obstacle(Obstacle::Limit(reason));
    let stopped = |reason: String| Event::Obstacle(Obstacle::Stopped(reason));
    let message = |otherwise: &str| data.text("message").unwrap_or_else(|| otherwise.into());
    match kind {
        OutcomeKind::Error => error(data),
        OutcomeKind::Warning if word("warningType") == "session_limits" => {
            limit(message("the session reached its limit"))
        }
        // A prompt that a policy refuses leaves no other event.
        OutcomeKind::Warning if word("warningType") == "policy" && data.has("originatingMessageId") => {
            Event::Error { message: message("a policy blocked the prompt"), scope: ErrorScope::Prompt }
        }
        OutcomeKind::Abort if word("reason") == "autopilot_credit_limit" => Event::Error {
            message: Obstacle::Limit("autopilot reached its limit of credits".into()).reason(),
            scope: ErrorScope::Prompt,
        },
        OutcomeKind::Abort => Event::Abort,
        OutcomeKind::TaskEnd if word("outcome") == "blocked" => {
            let reason = data.text("summary").or_else(|| data.text("reason"));
            let reason = reason.or_else(|| data.object("blocker").name("reason"));
            Event::Obstacle(Obstacle::Blocked(reason.unwrap_or_else(|| "it can't go on without help".into())))
        }
        // A completion that was not accepted should be followed by more turns.
        OutcomeKind::TaskEnd if word("outcome") == "continue" || data.flag("success") == Some(false) => {
            Event::Obstacle(Obstacle::Autopilot)
        }
        OutcomeKind::TaskEnd => Event::TaskDone,
        OutcomeKind::ModeChange if word("newMode") != "autopilot" => Event::AutopilotOff,
        OutcomeKind::AutopilotEnd
            if ["limit", "max", "timeout"].iter().any(|part| word("reason").contains(part)) =>
        {
            stopped(format!("autopilot stopped ({})", data.name("reason").unwrap_or_default()))
        }
        OutcomeKind::Objective if word("status") == "cap_reached" => {
            stopped("autopilot reached its cap".into())
        }
        _ => Event::Other,
    }
}

fn error(data: &Fields) -> Event {
    let kind = data.name("errorType").unwrap_or_else(|| "unknown".into());
    let scope = if data.raw("originatingMessageId").is_some() {
        ErrorScope::Prompt
    } else if kind == "notification" {
        ErrorScope::Log
    } else if SERVICE_ERRORS.contains(&&*kind) {
        ErrorScope::Service
    } else {
        ErrorScope::Work
    };
    let message = data.text("message").unwrap_or_else(|| {
        let status = data.count("statusCode").map(|status| format!(" ({status})")).unwrap_or_default();
        format!("{kind} error{status}")
    });
    Event::Error { message, scope }
}
