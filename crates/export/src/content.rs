//! Strips payload text from what is exported. It works by an allowlist, so a field added later is private by default.

use serde_json::Value;

/// The keys whose strings are names, ids, times or one of a fixed set.
const NOT_CONTENT: &str = "action agentName batchId branch buildId by category cause code costSource \
    currentPace customAgent ended featureId field lastEmissionId lastEvent level model name outcome parentName \
    phase pricedBy problemId repository resetDate sessionId severity state status strategy subagentId subagentName \
    tone tool unit";

/// Turns each string whose key is not in [`NOT_CONTENT`] into null, or drops it if it is in an array.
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
