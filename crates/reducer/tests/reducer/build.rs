use observe_model::build::{BuildSnapshot, BuildStatus};
use observe_model::emission::{Amount, BuildPace, OMITTED, format_time};
use observe_testing::simulation::{MINUTE, Simulation};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

fn state(build: &Simulation) -> BuildSnapshot {
    build.snapshot().build.unwrap()
}

fn remaining(build: &Simulation) -> Option<f64> {
    state(build).timing.estimated_remaining.map(|ms| ms.0)
}

/// The estimate after each feature, as a share of the time that was really left.
fn estimates(durations: &[i64]) -> Vec<f64> {
    let mut build = Simulation::new(durations.len());
    let estimate = |(done, &ms): (usize, &i64)| {
        build.pass_after(ms);
        remaining(&build).unwrap_or(f64::NAN) / durations[done + 1..].iter().sum::<i64>() as f64
    };
    durations.iter().enumerate().map(estimate).collect()
}

fn assert_within(shares: &[f64], low: f64, high: f64) {
    assert!(shares.iter().all(|share| (low..=high).contains(share)), "{shares:.2?}");
}

/// What has been emitted since the last call, in short.
fn news(build: &mut Simulation) -> Vec<String> {
    let line = |emission: Value| match (emission["event"].as_str(), emission["featureId"].as_str()) {
        (Some(event), Some(id)) => format!("{event} {id} at {}", emission["featureIndex"]),
        (Some(event), None) => event.into(),
        (None, _) => format!("{}/{}", emission["progress"]["completed"], emission["progress"]["total"]),
    };
    build.emissions.drain(..).map(line).collect()
}

#[test]
fn a_steady_build_is_estimated_from_its_second_feature_whatever_its_setup_took() {
    let mut durations = [2 * MINUTE; 200];
    durations[0] = 30 * MINUTE;
    let shares = estimates(&durations);
    assert!(shares[0].is_nan());
    assert_within(&shares[1..199], 0.999, 1.001);
}

#[test]
fn uneven_features_average_out() {
    let durations: Vec<_> = (0..200).map(|number| 30_000 + (xxh3_64(&[number]) % 180_000) as i64).collect();
    assert_within(&estimates(&durations)[20..180], 0.65, 1.35);
}

#[test]
fn the_estimate_follows_a_build_that_slows_down() {
    let stepped: Vec<_> = (0..200).map(|number| if number < 100 { MINUTE } else { 4 * MINUTE }).collect();
    assert_within(&estimates(&stepped)[112..199], 0.85, 1.001);
    let gradual: Vec<_> = (0..200).map(|number| MINUTE + number * 600).collect();
    assert_within(&estimates(&gradual)[100..199], 0.75, 1.0);
}

#[test]
fn a_long_stall_raises_the_estimate_while_it_lasts_and_hardly_after() {
    let mut durations = [2 * MINUTE; 200];
    durations[80] = 180 * MINUTE;
    assert_within(&estimates(&durations)[80..199], 0.999, 1.1);

    let mut build = Simulation::new(200);
    (0..80).for_each(|_| build.pass_after(2 * MINUTE));
    let before = remaining(&build);
    build.wait(180 * MINUTE);
    assert!(remaining(&build) > before);
    assert_eq!(state(&build).timing.current_pace, Some(BuildPace::Slow));
}

#[test]
fn features_that_pass_together_share_their_time() {
    let durations: Vec<_> = (0..200).map(|number| if number % 5 == 0 { 10 * MINUTE } else { 300 }).collect();
    let after_each_group: Vec<_> = estimates(&durations)[4..195].iter().copied().step_by(5).collect();
    assert_within(&after_each_group, 0.99, 1.01);
}

#[test]
fn pauses_restarts_and_what_passed_before_do_not_count() {
    let mut build = Simulation::with_list((1..=200).map(|number| (number, number <= 50)).collect());
    build.pass_after(MINUTE);
    assert_eq!(remaining(&build), None);
    build.publish(&json!({ "type": "build_lifecycle", "event": "build_paused" }));
    build.wait(60 * MINUTE);
    build.publish(&json!({ "type": "build_lifecycle", "event": "build_resumed" }));
    build.list[199].1 = true;
    build.restart_after(600 * MINUTE);
    build.pass_after(MINUTE);
    assert_eq!(remaining(&build), Some(147.0 * MINUTE as f64));
    assert_eq!(state(&build).timing.elapsed, Amount::whole(2 * MINUTE));
}

#[test]
fn progress_comes_every_thirty_seconds_except_in_a_pause() {
    let mut build = Simulation::new(2);
    news(&mut build);
    build.wait(65_000);
    build.publish(&json!({ "type": "build_lifecycle", "event": "build_paused" }));
    build.wait(10 * MINUTE);
    assert_eq!(news(&mut build), ["0/2", "0/2", "build_paused"]);
}

#[test]
fn a_feature_keeps_its_id_when_the_list_is_reordered_grown_or_reworded() {
    let mut build = Simulation::new(2);
    assert_eq!(news(&mut build), ["build_started", "0/2", "feature_started feature-1 at 1"]);
    build.list = vec![(9, false), (2, true), (1, false)];
    build.save();
    assert_eq!(news(&mut build), ["feature_passed feature-2 at 2", "1/3", "feature_started feature-3 at 1"]);
    build.list[1].0 = 22;
    build.save();
    assert_eq!(news(&mut build), [""; 0]);
    assert_eq!(state(&build).features[1].description, "Screen 22");
}

#[test]
fn a_regression_reopens_a_completed_build_and_its_fix_is_no_new_pace() {
    let mut build = Simulation::new(2);
    (0..2).for_each(|_| build.pass_after(MINUTE));
    assert!(news(&mut build).ends_with(&["2/2".into(), "build_completed".into()]));
    build.restart_after(MINUTE);
    build.list[0].1 = false;
    build.save();
    assert_eq!(
        news(&mut build),
        ["feature_failed feature-1 at 1", "build_resumed", "1/2", "feature_started feature-1 at 1"]
    );
    build.pass_after(10);
    assert_eq!(state(&build).status, BuildStatus::Completed);
    assert_eq!(state(&build).timing.average_feature_duration, Some(Amount::whole(MINUTE)));
}

fn feature(event: &str, index: usize) -> Value {
    json!({
        "type": "feature", "event": event, "featureId": format!("own-{index}"), "featureIndex": index, "totalFeatures": 3,
        "feature": { "category": "functional", "description": format!("Screen {index}"), "steps": [] },
    })
}

#[test]
fn what_the_harness_publishes_wins_and_is_not_told_twice() {
    let mut build = Simulation::new(3);
    news(&mut build);
    build.publish(&feature("feature_started", 3));
    build.publish(&feature("feature_passed", 3));
    build.list[2].1 = true;
    build.save();
    assert_eq!(news(&mut build), ["feature_started own-3 at 3", "feature_passed own-3 at 3", "1/3"]);
    build.publish(&json!({ "type": "build_lifecycle", "event": "build_cancelled" }));
    (0..2).for_each(|_| build.pass_after(1));
    assert_eq!(state(&build).status, BuildStatus::Cancelled);
}

#[test]
fn hours_that_a_harness_relays_at_once_keep_their_length() {
    let mut build = Simulation::new(0);
    for index in 1..=2 {
        let mut passed = feature("feature_passed", index);
        passed["timestamp"] = format_time(index as i64 * 60 * MINUTE).into();
        build.publish(&passed);
    }
    assert_eq!(remaining(&build), Some(60.0 * MINUTE as f64));
}

#[test]
fn the_snapshot_stops_growing() {
    let mut build = Simulation::new(3);
    let mut size_after_more = || {
        for number in 0..100 {
            let message = format!("{number:03}{}", "x".repeat(1000));
            build.publish(&json!({ "type": "error", "severity": "error", "error": { "message": message } }));
        }
        json!(state(&build)).to_string().len()
    };
    assert_eq!(size_after_more(), size_after_more());
}

#[test]
fn without_its_text_in_the_log_a_feature_is_known_by_it_within_a_run_and_by_its_place_after() {
    let mut build = Simulation::new(0);
    (build.keeps_text, build.list) = (false, vec![(1, false), (2, true)]);
    build.save();
    build.list.reverse();
    build.save();
    build.restart_after(MINUTE);
    let rows = state(&build).features;
    let shown: Vec<_> = rows.iter().map(|row| (&*row.feature_id, &*row.description)).collect();
    assert_eq!(shown, [("feature-2", OMITTED), ("feature-1", OMITTED)]);
}

#[test]
fn the_feed_tells_of_one_start_though_the_harness_publishes_its_own() {
    let mut build = Simulation::new(0);
    build.publish(&json!({ "type": "build_lifecycle", "event": "build_started" }));
    let feed: Vec<_> = state(&build).feed.into_iter().map(|row| row.text).collect();
    assert_eq!(feed, ["Build started"]);
}
