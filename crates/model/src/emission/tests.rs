use observe_redact::Redactor;
use serde_json::{Value, json};

use super::*;

#[test]
fn a_refusal_names_the_field() {
    let cases = [
        (json!([]), "expected an object with a `type`"),
        (json!({ "type": "mood" }), "`type`: expected one of build_lifecycle, session"),
        (json!({ "type": "git" }), "missing field `event`"),
        (json!({ "type": "git", "event": "git_push" }), "`event`: unknown value `git_push`, expected one of"),
        (json!({ "type": "git", "event": "git_init", "id": 7 }), "`id`: invalid type"),
        (json!({ "type": "git", "event": "git_init", "timestamp": "noon" }), "`timestamp`: expected an ISO"),
        (
            json!({ "type": "git", "event": "git_init", "metadata": { "insertions": -1 } }),
            "`metadata.insertions`: invalid value: integer `-1`, expected a whole number from 0 up",
        ),
        (json!({ "type": "error", "severity": "fatal", "error": {} }), "`error`: missing field `message`"),
    ];
    for (emission, expected) in cases {
        let problem = Draft::parse(&emission.to_string()).unwrap_err();
        assert!(problem.starts_with(expected), "{problem}");
    }
}

fn tool_call() -> Value {
    json!({
        "type": "tool", "event": "tool_completed", "toolUseId": "t1", "tool": "deploy", "team": "blue",
        "input": { "display": "deploy /srv/app", "full": { "to": "/srv/app" } },
        "metadata": { "duration": 1.5, "exitCode": 0, "filePath": "/srv/app", "/srv/app": 3 },
    })
}

#[test]
fn a_harness_s_own_fields_are_kept() {
    assert_eq!(json!(Draft::parse(&tool_call().to_string()).unwrap().body), tool_call());
}

#[test]
fn stripping_leaves_names_and_numbers() {
    let mut body = Draft::parse(&tool_call().to_string()).unwrap().body;
    body.strip();
    let expected = json!({
        "type": "tool", "event": "tool_completed", "toolUseId": "t1", "tool": "deploy",
        "input": { "display": OMITTED }, "metadata": { "duration": 1.5, "exitCode": 0 },
    });
    assert_eq!(json!(body), expected);
}

#[test]
fn a_feature_needs_only_its_description() {
    let read = |text: &str| feature_list::parse(text.as_bytes(), &Redactor::new(&[], []).unwrap());
    let entries = read("\u{feff}[{\"description\":\"Log in\",\"passes\":\"yes\"}]").unwrap();
    assert_eq!((entries[0].feature.description.as_str(), entries[0].passes), ("Log in", false));
    assert_eq!(read(r#"[{"description":"a"},7]"#).unwrap_err(), "feature 2 has no `description`");
    assert!(read(r#"[{"descr"#).unwrap_err().starts_with("it is not JSON"));
}
