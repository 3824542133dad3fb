use std::collections::HashSet;

use observe_model::output::Output;
use observe_model::usage::Tally;
use observe_testing::{Run, billed_call, totals_of};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

/// An event's sender, type and payload, and the seconds that pass before it.
type Step = ((&'static str, Option<&'static str>), (&'static str, Value), i64);

/// Events in any order at all, sensible or not.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    let tool = |id, name| json!({"toolCallId": id, "toolName": name, "arguments": {"name": "scout"}});
    let events = vec![
        ("session.start", json!({})),
        ("session.resume", json!({})),
        ("user.message", json!({"content": "go"})),
        ("user.message", json!({"isAutopilotContinuation": true})),
        ("assistant.turn_start", json!({})),
        ("assistant.turn_end", json!({})),
        ("model.call_start", json!({})),
        ("assistant.message_delta", json!({})),
        ("model.call_failure", json!({"statusCode": 429})),
        ("model.call_finished", json!({"outcome": "success"})),
        ("assistant.usage", billed_call()),
        ("assistant.usage", json!({"model": "unlisted", "inputTokens": 7, "outputTokens": 1})),
        ("assistant.message", json!({})),
        ("tool.execution_start", tool("a", "bash")),
        ("tool.execution_start", tool("b", "task")),
        ("tool.execution_complete", json!({"toolCallId": "a"})),
        (
            "tool.execution_complete",
            json!({"toolCallId": "a", "result": {"content": "<command with shellId: 1 is"}}),
        ),
        ("tool.execution_complete", json!({"toolCallId": "b"})),
        ("permission.requested", json!({"requestId": "r"})),
        ("permission.completed", json!({"requestId": "r"})),
        ("subagent.started", json!({"toolCallId": "b", "parentId": "x"})),
        ("subagent.completed", json!({})),
        ("subagent.failed", json!({})),
        ("session.compaction_start", json!({})),
        ("session.compaction_complete", json!({"compactionTokensUsed": billed_call()})),
        ("session.idle", json!({})),
        ("abort", json!({})),
        ("session.error", json!({})),
        ("session.shutdown", totals_of(1)),
    ];
    let sender =
        (select(vec!["Ripley", "Ripley", "Dallas"]), select(vec![None, None, None, Some("x"), Some("y")]));
    prop::collection::vec((sender, select(events), select(vec![0, 0, 0, 1, 7, 20, 100])), 0..80)
}

/// `ticks` tells the reducer of every second that passes, as the live engine does.
fn play(steps: &[Step], ticks: bool) -> Run {
    let mut run = Run::default();
    run.bare("observe.start");
    for ((agent, subagent), (type_name, data), seconds) in steps {
        for _ in 0..*seconds {
            if ticks {
                run.wait(1)
            } else {
                run.skip(1)
            };
        }
        run.by(agent, *subagent).event(type_name, data.clone());
    }
    run
}

proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(150))]

    #[test]
    fn ticks_between_records_change_nothing(steps in steps()) {
        let (live, read) = (play(&steps, true), play(&steps, false));
        prop_assert_eq!(live.snapshot(), read.snapshot());
        prop_assert_eq!(live.outputs, read.outputs);
    }

    #[test]
    fn every_event_twice_changes_nothing_that_is_counted(steps in steps()) {
        let once = play(&steps, false);
        let mut twice = Run::default();
        for line in &once.lines {
            twice.line(line).line(line);
        }
        prop_assert_eq!(twice.snapshot().sessions, once.snapshot().sessions);
    }

    #[test]
    fn rows_and_spans_each_sum_to_the_totals(steps in steps()) {
        let mut run = play(&steps, false);
        run.state.cut_off(&mut run.outputs);
        let snapshot = run.snapshot();
        let totals = (snapshot.totals.api_calls, snapshot.totals.input_tokens);
        let rows = snapshot.agent_rows().fold((0, 0), |sum, row| (sum.0 + row.metrics.api_calls, sum.1 + row.metrics.input_tokens));
        let mut spans = Tally::default();
        run.spans().filter_map(|span| span.charge.as_ref()).for_each(|charge| spans.add(&charge.tally));
        prop_assert_eq!([rows, (spans.calls, spans.tokens.input)], [totals; 2]);
    }

    #[test]
    fn after_a_crash_nothing_stays_open_and_the_spans_form_a_tree(steps in steps()) {
        let mut run = play(&steps, false);
        run.state.cut_off(&mut run.outputs);
        let snapshot = run.snapshot();
        prop_assert!(snapshot.agent_rows().all(|row| row.busy_ms.is_none()));
        prop_assert!(snapshot.diagnostics.iter().all(|diagnostic| diagnostic.cleared_at.is_some()));
        let ids: HashSet<_> = run.spans().map(|span| span.id).collect();
        prop_assert_eq!(ids.len(), run.outputs.iter().filter(|output| matches!(output, Output::Span(_))).count());
        prop_assert!(run.spans().all(|span| span.start <= span.end && span.parent.is_none_or(|parent| ids.contains(&parent))));
    }
}

#[test]
fn an_agents_state_stops_growing_however_long_it_works() {
    let mut run = Run::default();
    let mut size_after = |rounds: std::ops::Range<u32>| {
        for round in rounds {
            let id = format!("{round:05}");
            run.begin_tool(&format!("lost{id}"), "never ends")
                .event("permission.requested", json!({"requestId": id}));
            run.begin_tool(&id, &id)
                .wait(20)
                .end_tool(&id, &format!("<command with shellId: {id} is still running>"));
            run.bare("session.compaction_start").bare("session.compaction_complete");
        }
        run.state.dump_agents().len()
    };
    let (early, late) = (size_after(0..300), size_after(300..1200));
    assert!(late < early + early / 20, "{early} grew to {late}");
}
