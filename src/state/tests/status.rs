use serde_json::json;

use super::Run;
use crate::state::snapshot::{Status, TimeSplit};

fn status(run: &Run) -> (Status, String) {
    (run.row().status, run.row().activity.unwrap_or_default())
}

#[test]
fn each_kind_of_work_has_its_status() {
    let mut run = Run::default();
    assert_eq!(status(run.bare("session.start")), (Status::Waiting, String::new()));
    assert_eq!(status(run.bare("assistant.message_delta")).0, Status::Thinking);
    assert_eq!(
        status(run.event("assistant.intent", json!({"intent": "Fixing"}))),
        (Status::Planning, "Fixing".into())
    );
    assert_eq!(status(run.bare("assistant.message_delta")).0, Status::Thinking);
    assert_eq!(
        status(run.begin_tool("a", "ls").begin_tool("b", "pwd")),
        (Status::Tool, "bash: ls (+1 more)".into())
    );
    assert_eq!(status(run.end_tool("a", "")), (Status::Tool, "bash: pwd".into()));
    assert_eq!(status(run.end_tool("b", "").bare("session.idle")).0, Status::Completed);
    assert_eq!(status(run.bare("session.compaction_start")).0, Status::Compacting);
    assert_eq!(status(run.bare("session.compaction_complete")).0, Status::Completed);
    assert_eq!(status(run.prompt().spawn("scout")), (Status::Delegating, "scout".into()));
}

#[test]
fn the_idle_after_an_error_or_an_abort_is_no_completion() {
    let mut run = Run::default();
    run.prompt().event("session.error", json!({"message": "401"})).bare("session.idle");
    assert_eq!(
        status(run.event("session.shutdown", json!({"shutdownType": "routine"}))),
        (Status::Failed, "401".into())
    );
    run.prompt().begin_call().bare("abort").bare("assistant.message_delta").bare("session.idle");
    assert_eq!(status(&run).0, Status::Aborted);
}

#[test]
fn a_sub_agents_end_is_its_own_and_is_not_undone_at_disconnect() {
    let mut run = Run::default();
    run.prompt()
        .spawn("good")
        .bare("subagent.completed")
        .event("subagent.completed", json!({"cancelled": true}));
    run.by("Ripley", None).spawn("bad").event("subagent.failed", json!({"error": "no quota"}));
    run.by("Ripley", None).bare("session.idle");
    let statuses: Vec<_> = run.snapshot().agents.iter().map(|row| row.status).collect();
    assert_eq!(statuses, [Status::Completed, Status::Completed, Status::Failed]);
    assert_eq!(run.snapshot().failure.unwrap().subagent_name.as_deref(), Some("bad"));
}

#[test]
fn a_failure_dates_from_its_first_failed_call_and_goes_once_it_is_recovered() {
    let mut run = Run::default();
    run.prompt().step("npm test", 1, "<shellId: 1 completed with exit code 3>");
    run.begin_call().event("model.call_failure", json!({"statusCode": 500}));
    let line = run.lines.len() as u64;
    run.wait(9).begin_call().event("model.call_failure", json!({"statusCode": 500}));
    let failure = run.event("session.error", json!({"message": "gave up"})).snapshot().failure.unwrap();
    assert_eq!((failure.line, failure.recent_actions), (line, vec!["bash: npm test (exit 3)".to_owned()]));
    assert_eq!(run.bare("session.idle").prompt().call(1).bare("session.idle").snapshot().failure, None);
}

#[test]
fn time_counts_once_and_a_tools_time_is_its_own() {
    let mut run = Run::default();
    run.prompt().call(2).begin_tool("quick", "ls").begin_tool("slow", "make");
    run.event("permission.requested", json!({"requestId": "r", "permissionRequest": {"toolCallId": "slow"}}))
        .wait(5);
    run.event("permission.completed", json!({"requestId": "r"})).bare("session.compaction_start").wait(7);
    run.end_tool("quick", "").end_tool("slow", "");
    run.event("model.tool_execution", json!({"toolCallId": "quick", "durationMs": 30.2}));
    run.wait(3).bare("session.compaction_complete").bare("session.idle").wait(100);

    let split = TimeSplit {
        model_ms: 2000,
        people_ms: 5000,
        tools_ms: 7000,
        compaction_ms: 3000,
        ..TimeSplit::default()
    };
    assert_eq!(run.row().time, split);
    let slowest: Vec<_> = run.row().slowest_tools.iter().map(|tool| tool.duration_ms).collect();
    assert_eq!(slowest, [7000, 30]);
}
