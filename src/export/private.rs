//! Keeps text from payloads on this machine. Only what is listed leaves, so a field added later stays too.

use serde_json::Value;

use crate::event::text::duration;
use crate::state::snapshot::{Cause, Diagnostic};

/// The keys whose strings are names, ids, times or one of a fixed set.
const NOT_CONTENT: &str = "action agentName batchId branch buildId by category cause code costSource \
    currentPace customAgent ended featureId field lastEmissionId lastEvent level model name outcome parentName \
    phase pricedBy problemId repository resetDate sessionId severity state status strategy subagentId subagentName \
    tone tool unit";

/// Turns every other string into null, or drops it from its list.
pub fn without_content(json: &mut Value) {
    match json {
        Value::String(_) => *json = Value::Null,
        Value::Array(items) => {
            items.retain(|item| !item.is_string());
            items.iter_mut().for_each(without_content);
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let is_text = value.is_string()
                    || value.as_array().is_some_and(|list| list.iter().all(Value::is_string));
                if !(is_text && NOT_CONTENT.split(' ').any(|listed| listed == key)) {
                    without_content(value);
                }
            }
        }
        _ => {}
    }
}

/// Stands in for a diagnostic's own message, which quotes commands, questions and errors.
pub fn diagnostic_message(diagnostic: &Diagnostic) -> String {
    let name = diagnostic.subagent_name.as_ref().unwrap_or(&diagnostic.agent_name);
    let what = match diagnostic.cause {
        Cause::Permission => "is waiting for permission",
        Cause::UserInput => "is waiting for an answer",
        Cause::Tool => "is held up by a tool",
        Cause::Model => "is held up by its model",
        Cause::Retry => "is retrying failed model calls",
        Cause::Compaction => "is held up by compaction",
        Cause::Loop => "is going round in a loop",
        Cause::Working => "is working in many short steps",
        Cause::Silent => "has given no sign",
    };
    let cleared = if diagnostic.cleared_at.is_some() { "Cleared: " } else { "" };
    format!("{cleared}{name} {what}, after {} of work.", duration(diagnostic.elapsed_ms))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_listed_strings_are_kept_at_any_depth() {
        let mut json = json!({
            "agentName": "Ripley", "calls": 2, "unheardOf": "text", "pending": ["text"], "pricedBy": ["credits"],
            "name": { "note": "text" }, "rows": [{ "model": "m", "task": "text" }],
        });
        without_content(&mut json);
        let expected = json!({
            "agentName": "Ripley", "calls": 2, "unheardOf": null, "pending": [], "pricedBy": ["credits"],
            "name": { "note": null }, "rows": [{ "model": "m", "task": null }],
        });
        assert_eq!(json, expected);
    }

    #[test]
    fn a_mismatch_still_names_its_field_and_a_problem_keeps_its_id() {
        let given =
            json!({ "differences": [{ "field": "inputTokens" }], "errors": [{ "problemId": "tests" }] });
        let mut sent = given.clone();
        without_content(&mut sent);
        assert_eq!(sent, given);
    }
}
