use observe_model::snapshot::{Status, TimeSplit};
use observe_testing::Run;
use serde_json::json;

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
    assert_eq!(status(run.end_tool("b", "")).0, Status::Thinking);
    assert_eq!(status(run.bare("session.idle")).0, Status::Completed);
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

#[test]
fn a_sub_agent_that_is_prompted_again_is_done_with_its_last_turn() {
    let mut run = Run::default();
    let scout = |run: &Run| run.snapshot().agents[1].status;
    run.prompt().spawn("scout").bare("subagent.completed").prompt().call(1).bare("assistant.message");
    run.begin_tool("t", "ls").end_tool("t", "").bare("assistant.turn_end");
    assert!(run.snapshot().agents[1].busy_ms.is_some());
    run.call(1).bare("assistant.message").bare("assistant.turn_end");
    assert_eq!(scout(&run), Status::Completed);
    run.by("Ripley", None).bare("session.idle").wait(99);
    run.by("Ripley", Some("scout")).event("subagent.completed", json!({"cancelled": true}));
    assert_eq!((scout(&run), run.causes()), (Status::Completed, vec![]));
}

#[test]
fn the_end_of_a_sub_agent_that_was_never_seen_at_work_changes_no_row() {
    let mut run = Run::default();
    run.prompt().begin_call().event("subagent.failed", json!({"error": "no id"}));
    run.by("Ripley", Some("of an earlier batch")).event("subagent.completed", json!({"cancelled": true}));
    let statuses: Vec<_> = run.snapshot().agents.iter().map(|row| row.status).collect();
    assert_eq!(statuses, [Status::Thinking]);
}

#[test]
fn a_sub_agents_unmarked_stream_is_not_its_parents() {
    let mut run = Run::default();
    run.prompt().spawn("scout").by("Ripley", None).bare("assistant.message_delta");
    assert_eq!(status(&run), (Status::Delegating, "scout".into()));
}

#[test]
fn a_sub_agents_failure_is_made_good_only_by_a_later_one_of_its_name() {
    let mut run = Run::default();
    let mut attempt = |id, name, ending| {
        run.by("Ripley", Some(id)).event("subagent.started", json!({"agentName": name})).bare(ending);
        run.snapshot().failure.is_some()
    };
    assert!(attempt("1", "scout", "subagent.failed"));
    assert!(attempt("2", "tester", "subagent.completed"));
    assert!(!attempt("3", "scout", "subagent.completed"));
}

#[test]
fn warnings_of_one_kind_do_not_silence_another() {
    let mut run = Run::default();
    for index in 0..300 {
        run.event("assistant.usage", json!({"model": format!("ours-{index}")}));
    }
    run.event("session.usage_info", json!({"currentTokens": 99, "tokenLimit": 100}));
    assert_eq!(run.warnings().last().unwrap(), "context_nearly_full");
}

#[test]
fn a_sub_agent_whose_end_is_never_told_ends_with_its_sessions_work() {
    let cases = [
        ("assistant.message", "session.idle", Status::Completed),
        ("assistant.turn_start", "session.idle", Status::Aborted),
        ("assistant.turn_start", "abort", Status::Aborted),
        ("assistant.turn_start", "session.shutdown", Status::Aborted),
    ];
    for (its_last, ending, expected) in cases {
        let mut run = Run::default();
        run.prompt().spawn("scout").call(1).bare(its_last).by("Ripley", None).bare(ending);
        assert_eq!((run.snapshot().agents[1].status, run.state.is_busy()), (expected, false), "{ending}");
    }
}

#[test]
fn a_sub_agent_ends_with_its_call_only_if_that_fails() {
    for (success, is_busy) in [(true, true), (false, false)] {
        let mut run = Run::default();
        run.prompt().spawn("scout").begin_call().by("Ripley", None);
        run.event("tool.execution_complete", json!({"toolCallId": "scout", "success": success}));
        assert_eq!(run.snapshot().agents[1].busy_ms.is_some(), is_busy);
    }
}

#[test]
fn a_compaction_whose_end_never_comes_is_given_up() {
    let next_turn = |run: &mut Run| status(run.wait(1).prompt().call(1).bare("assistant.turn_start")).0;
    for ending in ["abort", "session.error", "session.shutdown"] {
        let mut run = Run::default();
        run.prompt().bare("session.compaction_start").bare(ending);
        assert_eq!(next_turn(&mut run), Status::Thinking, "{ending}");
    }
    let mut run = Run::default();
    run.prompt().bare("session.compaction_start").bare("session.idle");
    assert_eq!(next_turn(&mut run), Status::Compacting);
    assert_eq!(next_turn(run.bare("session.idle")), Status::Thinking);
}
