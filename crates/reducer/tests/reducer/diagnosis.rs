use observe_model::output::Output;
use observe_model::snapshot::{Cause, Diagnostic, Repeats};
use observe_testing::Run;
use serde_json::json;

fn first(run: &Run) -> Diagnostic {
    run.snapshot().diagnostics.remove(0)
}

/// What listeners heard: each cause, and whether it was its clearing.
fn heard(run: &Run) -> Vec<(Cause, bool)> {
    let diagnostics = run
        .outputs
        .iter()
        .filter_map(|output| if let Output::Diagnostic(d) = output { Some(d) } else { None });
    diagnostics.map(|diagnostic| (diagnostic.cause, diagnostic.cleared_at.is_some())).collect()
}

#[test]
fn a_chatty_command_is_reported_once_after_the_threshold_and_once_as_it_clears() {
    let mut run = Run::default();
    run.prompt().call(0).begin_tool("t", "npm test");
    for second in 1..=300 {
        run.wait(1).bare("tool.execution_partial_result");
        assert_eq!(run.causes().len(), usize::from(second > 30));
    }
    run.end_tool("t", "").bare("session.idle");
    assert_eq!(heard(&run), [(Cause::Tool, false), (Cause::Tool, true)]);
    assert_eq!(
        first(&run).message,
        "Ripley has been running `bash: npm test` for 31s; check that it will end."
    );
}

#[test]
fn the_cause_is_where_the_time_went_and_not_the_last_event() {
    let mut run = Run::default();
    run.prompt().step("make", 28, "").begin_call().wait(4);
    assert_eq!(run.causes(), [Cause::Tool]);
    assert_eq!(run.wait(20).causes(), [Cause::Tool, Cause::Model]);
    assert_eq!(heard(&run), [(Cause::Tool, false), (Cause::Model, false)]);
}

#[test]
fn a_file_tool_whose_completion_is_held_back_is_not_blamed_for_the_call_beside_it() {
    let view = || json!({"toolCallId": "v", "toolName": "view", "arguments": {"path": "a.md"}});
    let mut run = Run::default();
    run.prompt().event("tool.execution_start", view()).begin_tool("t", "make").wait(31);
    let expected = "Ripley has been running `bash: make` and 1 other call for 31s; check that they will end.";
    assert_eq!(first(&run).message, expected);

    let mut run = Run::default();
    run.prompt().event("tool.execution_start", view()).spawn("thinker").begin_call().wait(31);
    assert_eq!(run.causes(), [Cause::Model]);
}

#[test]
fn many_short_steps_are_work_whatever_their_sum() {
    let mut run = Run::default();
    run.prompt();
    for step in 0..20 {
        run.step(&format!("make part{step}"), 12, "ok").call(12);
    }
    assert_eq!(run.causes(), [Cause::Working]);
}

#[test]
fn a_cycle_of_calls_with_the_same_outcomes_is_a_loop_and_with_better_ones_is_work() {
    for (improves, cause) in [(false, Cause::Loop), (true, Cause::Working)] {
        let mut run = Run::default();
        run.prompt();
        for round in 0..8 {
            let failed = if improves { 9 - round } else { 9 };
            run.step("git stash", 2, "saved");
            run.step(
                "npm test",
                3,
                &format!("{failed} failed in 2.{round}s\n<shellId: {round} completed with exit code 1>"),
            );
        }
        assert_eq!(run.causes(), [cause]);
    }
}

#[test]
fn a_tool_that_waited_for_permission_is_not_blamed_for_that_time() {
    let mut run = Run::default();
    let request = json!({"kind": "shell", "toolCallId": "t", "fullCommandText": "rm -r build"});
    run.prompt().begin_tool("t", "rm -r build");
    run.event("permission.requested", json!({"requestId": "r", "permissionRequest": request})).wait(40);
    run.event("permission.completed", json!({"requestId": "r"})).wait(5);
    assert_eq!(run.causes(), [Cause::Permission]);
    assert_eq!(first(&run).message, "Ripley waited 40s for permission (shell: rm -r build).");
}

#[test]
fn each_wait_for_a_person_is_named_while_it_lasts_and_no_longer() {
    let standing = |run: &Run| {
        let standing = run.snapshot().diagnostics.into_iter().filter(|raised| raised.cleared_at.is_none());
        standing.map(|raised| raised.message).collect::<Vec<_>>()
    };
    let mut run = Run::default();
    run.prompt();
    for (id, command) in [("a", "rm -r build"), ("b", "git push")] {
        let request = json!({"kind": "shell", "toolCallId": id, "fullCommandText": command});
        run.begin_tool(id, command)
            .event("permission.requested", json!({"requestId": id, "permissionRequest": request}));
    }
    run.wait(67);
    assert_eq!(
        standing(&run),
        ["Ripley has waited 31s for permission (shell: rm -r build); approve or deny it."]
    );
    run.event("permission.completed", json!({"requestId": "a"})).wait(3);
    assert_eq!(
        standing(&run),
        ["Ripley has waited 1m 08s for permission (shell: git push); approve or deny it."]
    );
    run.event("permission.completed", json!({"requestId": "b"}));
    assert_eq!(standing(&run), [""; 0]);
    run.wait(5);
    let waits: Vec<_> = run.snapshot().diagnostics.iter().map(|raised| raised.waited_ms).collect();
    assert_eq!((standing(&run).len(), waits), (0, vec![Some(67_000), Some(70_000)]));
}

#[test]
fn short_back_offs_add_up_to_a_retry() {
    let mut run = Run::default();
    run.prompt();
    for seconds in [1, 2, 4, 8, 8, 8, 8] {
        run.begin_call().event("model.call_failure", json!({"statusCode": 429})).wait(seconds);
    }
    assert_eq!(run.causes(), [Cause::Retry]);
}

#[test]
fn a_background_command_is_blamed_only_when_the_agent_waits_for_it() {
    let mut run = Run::default();
    run.prompt().step("npm run dev", 0, "<command started in background with shellId: dev>");
    for step in 0..10 {
        run.step(&format!("curl /page{step}"), 4, "ok");
    }
    assert_eq!(run.causes(), [Cause::Working]);
    run.call(0).bare("assistant.idle").wait(20);
    assert_eq!(run.causes(), [Cause::Working, Cause::Tool]);
}

#[test]
fn compaction_is_blamed_only_when_nothing_else_goes_on() {
    let mut run = Run::default();
    run.prompt().call(0).bare("session.compaction_start").step("make", 35, "");
    assert_eq!(run.bare("assistant.turn_start").wait(30).causes(), [Cause::Tool, Cause::Compaction]);
}

#[test]
fn an_automatic_compaction_that_outlives_the_idle_is_no_stall() {
    assert_eq!(
        Run::default().prompt().bare("session.compaction_start").bare("session.idle").wait(99).causes(),
        []
    );
}

#[test]
fn no_sign_with_nothing_pending_is_silence() {
    assert_eq!(Run::default().prompt().call(1).bare("assistant.turn_end").wait(31).causes(), [Cause::Silent]);
}

#[test]
fn each_sub_agent_that_holds_its_parent_up_is_named_with_its_own_cause() {
    let mut run = Run::default();
    run.prompt()
        .spawn("digger")
        .begin_tool("t", "make")
        .by("Ripley", None)
        .spawn("thinker")
        .begin_call()
        .wait(31);
    let found: Vec<_> = run
        .snapshot()
        .diagnostics
        .into_iter()
        .map(|d| (d.agent_name, d.subagent_name.unwrap(), d.cause))
        .collect();
    assert_eq!(
        found,
        [("Ripley".into(), "digger".into(), Cause::Tool), ("Ripley".into(), "thinker".into(), Cause::Model)]
    );
}

#[test]
fn an_autopilot_loop_is_reported_however_short_with_its_count_and_cost() {
    for (does_work, repeats) in [(false, Some(Repeats { count: 5, cost: Some(0.05) })), (true, None)] {
        let mut run = Run::default();
        run.prompt().call(0);
        for round in 0..5 {
            run.event("user.message", json!({"isAutopilotContinuation": true})).call(0);
            if does_work {
                run.begin_tool("t", &format!("make part{round}")).end_tool("t", "");
            }
        }
        let diagnostics = run.bare("session.idle").snapshot().diagnostics;
        assert_eq!(
            diagnostics.iter().map(|diagnostic| diagnostic.repeats.unwrap()).collect::<Vec<_>>(),
            Vec::from_iter(repeats)
        );
    }
}

#[test]
fn an_idle_failed_or_finished_agent_gets_none() {
    for ending in ["session.idle", "session.error", "abort", "session.shutdown"] {
        assert_eq!(
            Run::default().prompt().begin_tool("t", "make").bare(ending).wait(3600).causes(),
            [],
            "{ending}"
        );
    }
}

#[test]
fn a_gap_is_real_time_unless_a_record_says_that_the_machine_slept() {
    let mut run = Run::default();
    run.prompt().begin_tool("t", "make").skip(3600).event("observe.clock", json!({"ms": 3_600_000})).wait(10);
    assert_eq!((run.causes(), run.snapshot().elapsed_ms), (vec![], 10_000));
    run.skip(3600).end_tool("t", "");
    assert_eq!((first(&run).cause, first(&run).ts - observe_testing::START), (Cause::Tool, 3_631_000));
}

#[test]
fn the_time_between_a_crash_and_the_next_run_is_no_stall() {
    let mut run = Run::default();
    run.bare("observe.start").prompt().begin_tool("t", "make").skip(3600).bare("observe.start").wait(60);
    assert_eq!((run.causes(), run.snapshot().elapsed_ms), (vec![], 60_000));
}
