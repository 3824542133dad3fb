use observe_model::snapshot::Status;
use observe_model::validation::ValidationStatus::{Incomplete, Match, Mismatch, Unavailable};
use observe_testing::{Run, billed_call, totals_of};
use serde_json::json;

#[test]
fn within_one_percent_is_a_match_and_beyond_it_the_differences_are_named() {
    let against = |input: u64| {
        let mut totals = totals_of(1);
        totals["modelMetrics"]["m"]["usage"]["inputTokens"] = input.into();
        Run::default().usage().event("session.shutdown", totals).snapshot().sessions[0].validation.clone()
    };
    assert_eq!(against(1010).status, Match);
    let validation = against(1011);
    assert_eq!(validation.status, Mismatch);
    let differences = serde_json::to_value(validation.differences).unwrap();
    assert_eq!(
        differences,
        json!([{"model": "m", "field": "inputTokens", "observed": 1000, "reported": 1011}])
    );
}

#[test]
fn tokens_under_the_wrong_model_are_a_mismatch_though_the_sums_agree() {
    let call = json!({"model": "other", "inputTokens": 1000, "outputTokens": 100});
    assert_eq!(Run::default().event("assistant.usage", call).shutdown(1), Mismatch);
}

#[test]
fn without_a_shutdown_it_is_unavailable() {
    assert_eq!(Run::default().usage().validation(), Unavailable);
}

#[test]
fn totals_may_be_cumulative_across_a_resume_or_start_afresh() {
    for (reported, status) in [(3, Match), (1, Match), (4, Mismatch)] {
        let mut run = Run::default();
        run.bare("session.start").usage().usage().shutdown(2);
        assert_eq!(run.bare("session.resume").usage().shutdown(reported), status);
        assert_eq!(run.snapshot().totals.api_calls, 3);
    }
}

#[test]
fn a_resumed_session_can_be_checked_only_with_its_earlier_totals() {
    assert_eq!(Run::default().bare("session.resume").usage().shutdown(5), Incomplete);

    // The answer to our question came after one call of this leg, and counts it.
    let baseline = json!({"totals": {"m": {"calls": 4, "tokens": {"input": 4000, "output": 400}}}});
    let mut run = Run::default();
    assert_eq!(
        run.bare("session.resume").usage().event("observe.baseline", baseline).usage().shutdown(5),
        Match
    );
}

#[test]
fn a_leg_without_a_shutdown_makes_it_incomplete() {
    assert_eq!(
        Run::default().bare("session.start").usage().bare("session.resume").usage().shutdown(1),
        Incomplete
    );
}

#[test]
fn after_a_rewind_a_difference_proves_nothing() {
    assert_eq!(Run::default().usage().usage().bare("session.snapshot_rewind").shutdown(1), Incomplete);
}

#[test]
fn a_session_that_comes_back_to_an_earlier_name_is_checked_from_its_latest_totals() {
    let mut run = Run::default();
    for (agent, start, calls) in
        [("Ripley", "session.start", 1), ("Dallas", "session.resume", 2), ("Ripley", "session.resume", 3)]
    {
        run.under(agent, start, &json!({})).under(agent, "assistant.usage", &billed_call());
        run.under(agent, "session.shutdown", &totals_of(calls));
    }
    let statuses: Vec<_> = run.snapshot().sessions.iter().map(|row| row.validation.status).collect();
    assert_eq!(statuses, [Match, Match]);
}

#[test]
fn a_resume_under_a_new_name_ends_the_work_under_the_old_one() {
    let mut run = Run::default();
    run.under("Ripley", "user.message", &json!({})).under("Dallas", "session.resume", &json!({}));
    assert_eq!((run.row().status, run.state.is_busy()), (Status::Interrupted, false));
}

#[test]
fn work_that_completes_under_a_new_name_recovers_what_was_interrupted_under_the_old_one() {
    let mut run = Run::default();
    run.under("Ripley", "user.message", &json!({}));
    run.under("Ripley", "subagent.started", &json!({"toolCallId": "scout"}));
    run.under("Dallas", "session.resume", &json!({})).under("Dallas", "user.message", &json!({}));
    assert_eq!(run.snapshot().failure.unwrap().agent_name, "Ripley");
    assert_eq!(run.under("Dallas", "session.idle", &json!({})).snapshot().failure, None);
}
