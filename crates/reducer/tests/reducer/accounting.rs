use observe_model::metrics::CostSource;
use observe_reducer::together::together;
use observe_testing::{Run, billed_call};
use serde_json::json;

#[test]
fn a_thousand_small_costs_add_up_exactly() {
    let mut run = Run::default();
    for _ in 0..1000 {
        run.event(
            "assistant.usage",
            json!({"inputTokens": 1, "outputTokens": 1, "copilotUsage": {"totalNanoAiu": 10_000_000}}),
        );
    }
    let totals = run.snapshot().totals;
    assert_eq!((totals.estimated_cost, totals.billed_credits), (Some(0.1), Some(10.0)));
}

#[test]
fn the_cost_says_where_it_came_from() {
    let call = |model| json!({"model": model, "inputTokens": 1000, "outputTokens": 0});
    let mut run = Run::default();
    let cost = |run: &mut Run| (run.snapshot().totals.estimated_cost, run.snapshot().totals.cost_source);
    assert_eq!(cost(run.prompt()), (None, CostSource::Unavailable));
    assert_eq!(cost(run.usage()), (Some(0.01), CostSource::Billed));
    assert_eq!(cost(run.event("assistant.usage", call("gpt-4.1"))), (Some(0.012), CostSource::Mixed));
    run.event("assistant.usage", call("home-made")).event("assistant.usage", call("home-made"));
    assert_eq!(cost(&mut run), (Some(0.012), CostSource::Partial));
    assert_eq!(run.warnings(), ["cost_unavailable"]);
}

#[test]
fn no_credits_on_a_provider_of_ones_own_is_unknown_rather_than_free() {
    let cost = |is_byok: bool| {
        let call = json!({"model": "m", "inputTokens": 1, "outputTokens": 1, "isByok": is_byok, "copilotUsage": {"totalNanoAiu": 0}});
        Run::default().event("assistant.usage", call).snapshot().totals.estimated_cost
    };
    assert_eq!([cost(true), cost(false)], [None, Some(0.0)]);
}

#[test]
fn a_call_told_as_both_an_event_and_a_record_counts_once_and_its_twin_counts_too() {
    let mut run = Run::default();
    let record = json!({"usage": billed_call()});
    run.usage().event("session.usage_record", record.clone()).event("session.usage_record", record).usage();
    assert_eq!(run.snapshot().totals.api_calls, 2);
}

#[test]
fn events_without_an_id_are_never_merged() {
    let line =
        json!({"ts": 1, "agent": "a", "session": "s", "type": "assistant.usage", "data": billed_call()})
            .to_string();
    assert_eq!(Run::default().line(&line).line(&line).snapshot().totals.api_calls, 2);
}

#[test]
fn a_long_log_that_is_repeated_whole_counts_once() {
    let mut run = Run::default();
    run.bare("session.start").prompt();
    for _ in 0..1500 {
        run.call(0);
    }
    run.event("session.compaction_complete", json!({"compactionTokensUsed": billed_call()}));
    run.bare("session.idle").event("session.shutdown", observe_testing::totals_of(1500));
    let once = run.snapshot();
    for line in run.lines.clone() {
        run.line(&line);
    }
    assert_eq!((run.snapshot().totals, run.snapshot().sessions), (once.totals, once.sessions));
}

#[test]
fn a_successful_call_whose_usage_never_comes_is_counted_and_warned_of() {
    let success = || json!({"outcome": "success"});
    let mut run = Run::default();
    run.prompt().begin_call().event("model.call_finished", success()).usage();
    run.begin_call().event("model.call_finished", success());
    run.begin_call().event("model.call_finished", json!({"outcome": "cancelled"})).bare("session.idle");
    let totals = run.snapshot().totals;
    assert_eq!((totals.api_calls, totals.calls_without_usage), (2, 1));
    assert_eq!(run.warnings(), ["usage_missing"]);
}

#[test]
fn a_call_counts_once_though_the_work_ends_between_its_usage_and_its_end() {
    let usage = ("assistant.usage", billed_call());
    let end = ("model.call_finished", json!({"outcome": "success"}));
    let abort = ("abort", json!({}));
    let cancel = ("subagent.completed", json!({"cancelled": true}));
    for (subagent, events) in [
        (None, [&usage, &abort, &end]),
        (None, [&end, &abort, &usage]),
        (None, [&abort, &usage, &end]),
        (None, [&abort, &end, &usage]),
        (None, [&usage, &("session.error", json!({})), &end]),
        (Some("scout"), [&usage, &cancel, &end]),
        (Some("scout"), [&end, &cancel, &usage]),
    ] {
        let mut run = Run::default();
        run.prompt().spawn("scout").by("Ripley", subagent).begin_call();
        for (type_name, data) in events {
            run.event(type_name, data.clone());
        }
        run.by("Ripley", None).event("session.idle", json!({"aborted": true}));
        let totals = run.event("session.shutdown", observe_testing::totals_of(1)).snapshot().totals;
        assert_eq!((totals.api_calls, totals.calls_without_usage), (1, 0), "{events:?}");
    }
}

#[test]
fn a_call_whose_usage_never_comes_is_counted_after_an_abort_too() {
    let abort = ("abort", json!({}));
    let shutdown = ("session.shutdown", json!({}));
    for events in [
        &[&abort, &("assistant.turn_start", json!({}))][..],
        &[&abort, &("observe.end", json!({"reason": "close", "losses": {}}))],
        &[&abort, &shutdown],
        &[&shutdown],
    ] {
        let mut run = Run::default();
        run.prompt().begin_call().usage().bare("abort");
        run.prompt().begin_call().event("model.call_finished", json!({"outcome": "success"}));
        for (type_name, data) in events {
            run.event(type_name, data.clone());
        }
        let totals = run.snapshot().totals;
        assert_eq!((totals.api_calls, totals.calls_without_usage), (2, 1), "{events:?}");
    }
}

#[test]
fn a_call_whose_usage_falls_in_the_next_batch_is_left_to_that_one() {
    let mut run = Run::default();
    run.prompt().call(1).begin_call().event("model.call_finished", json!({"outcome": "success"}));
    let totals = run.event("observe.end", json!({"reason": "nextBatch", "losses": {}})).snapshot().totals;
    assert_eq!((totals.api_calls, totals.calls_without_usage), (1, 0));
}

#[test]
fn on_a_runtime_that_announces_no_calls_an_answer_without_usage_is_such_a_call() {
    let mut run = Run::default();
    run.prompt()
        .bare("assistant.turn_start")
        .bare("assistant.message")
        .bare("assistant.turn_end")
        .bare("session.idle");
    assert_eq!(run.snapshot().totals.calls_without_usage, 1);
}

#[test]
fn sub_agents_have_rows_under_their_task_names_in_the_order_of_the_tree() {
    let mut run = Run::default();
    run.prompt().usage().spawn("builder").usage().by("Ripley", None).spawn("scout");
    run.by("Ripley", Some("builder")).spawn("nested").usage().usage();
    run.event("session.usage_info", json!({"currentTokens": 5, "tokenLimit": 10}));
    let snapshot = run.snapshot();
    let rows: Vec<_> =
        snapshot.agent_rows().map(|row| (&*row.agent_name, row.depth, row.metrics.api_calls)).collect();
    assert_eq!(rows, [("Ripley", 0, 1), ("builder", 1, 1), ("nested", 2, 2), ("scout", 1, 0)]);
    assert_eq!(snapshot.agents[0].context, None);
    assert_eq!(snapshot.costliest_prompts[0].cost, Some(0.04));
}

#[test]
fn a_nearly_full_context_and_a_low_quota_are_each_warned_of_once() {
    let quota = |left: f64, entitlement: i64| {
        let mut call = billed_call();
        call["quotaSnapshots"] = json!({"chat": {"remainingPercentage": left, "entitlementRequests": entitlement, "resetDate": "2027-01-01T00:00:00Z"}});
        call
    };
    let context = |tokens| json!({"currentTokens": tokens, "tokenLimit": 128_000});
    let mut run = Run::default();
    run.event("session.usage_info", context(85_760)).event("assistant.usage", quota(0.0, -1));
    assert!(run.warnings().is_empty());
    for _ in 0..2 {
        run.event("session.usage_info", context(120_000)).event("assistant.usage", quota(12.5, 300));
    }
    let messages: Vec<_> = run.snapshot().warnings.into_iter().map(|warning| warning.message).collect();
    assert_eq!(
        messages,
        [
            "Ripley is at 94% context (120,000 / 128,000).",
            "12.5% of the chat quota is left; it resets on 2027-01-01."
        ]
    );
}

#[test]
fn logs_that_are_shown_together_keep_their_losses_and_interrupted_sessions() {
    let mut run = Run::default();
    run.prompt().usage().event("observe.end", json!({"reason": "exit", "losses": {"undeliveredOtlp": 3}}));
    let (both, _) = together([(&run.state, run.snapshot()), (&run.state, run.snapshot())]);
    assert_eq!(
        (both.totals.api_calls, both.health.undelivered_otlp, both.interrupted_sessions.len()),
        (2, 6, 2)
    );
}

#[test]
fn a_quota_is_read_from_the_second_telling_of_a_call_too() {
    let mut call = billed_call();
    call["quotaSnapshots"] = json!({"chat": {"remainingPercentage": 50}});
    let mut run = Run::default();
    run.event("session.usage_record", json!({"usage": billed_call()})).event("assistant.usage", call);
    assert_eq!((run.snapshot().totals.api_calls, run.snapshot().quota.unwrap().name), (1, "chat".into()));
}
