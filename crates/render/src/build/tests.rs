use observe_testing::simulation::{MINUTE, Simulation};
use serde_json::json;

use super::*;
use crate::Style;

/// A build of 200 features, 75 of which have passed.
fn midway() -> Snapshot {
    let mut build = Simulation::new(200);
    for _ in 0..75 {
        build.pass_after(3 * MINUTE);
    }
    build.publish(&json!({
        "type": "iteration", "event": "iteration_started", "sessionNumber": 3, "iterationNumber": 8, "maxIterations": 20,
    }));
    build.publish(&json!({
        "type": "error", "severity": "error", "error": { "message": "Test failed: 決済の検証 \u{1b}[2J" },
        "recovery": { "strategy": "fix", "attempt": 2, "maxAttempts": 3 },
    }));
    build.publish(&json!({ "type": "test", "event": "browser_test_started", "testType": "browser" }));
    build.snapshot()
}

fn lines(snapshot: &Snapshot, columns: usize, extent: Extent) -> Vec<Line> {
    views(&snapshot.totals, snapshot.build.as_ref().unwrap(), Origin::Log, columns, extent, &TimeZone::UTC)
}

#[test]
fn the_four_views_at_two_widths() {
    let snapshot = midway();
    let paint = |columns, extent| Line::paint_all(&lines(&snapshot, columns, extent), Style::Plain);
    insta::assert_snapshot!("views", paint(100, Extent::Glance) + &paint(40, Extent::Rows(24)));
}

#[test]
fn the_views_fit_the_room_that_they_are_given() {
    let snapshot = midway();
    for columns in 0..110 {
        assert!(
            lines(&snapshot, columns, Extent::Glance).iter().all(|line| line.width() <= columns),
            "{columns}"
        );
    }
    for rows in 20..60 {
        assert!(lines(&snapshot, 80, Extent::Rows(rows)).len() <= rows, "{rows}");
    }
}

#[test]
fn all_shows_every_feature() {
    let text = Line::paint_all(&lines(&midway(), 100, Extent::All), Style::Plain);
    assert_eq!(text.lines().filter(|line| line.starts_with("  ") && line.contains("Screen ")).count(), 200);
}
