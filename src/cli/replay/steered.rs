//! A replay in full screen, which a person pauses, steps through and speeds up.

use std::path::Path;
use std::time::Duration;

use observe_model::snapshot::Snapshot;
use observe_model::text::short_id;
use observe_reducer::story::Subject;
use observe_store::reader::Reading;

use super::speed_in_words;
use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::screen::{Action, FullScreen, Reach, Showing, ShownLog};
use crate::jobs::follow::POLL;
use crate::jobs::replay::{Audience, Cue, Pace, Played, SnapshotTiming, replay};
use crate::jobs::work::{Cancelled, Outlet};

const SPEEDS: [f64; 12] = [0.1, 0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 25.0, 100.0, 250.0, 1000.0, f64::INFINITY];

struct Steered<'a> {
    screen: FullScreen<'a>,
    showing: Showing,
    speed: f64,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Playing,
    Paused,
    Ended,
    Quit,
}

/// The last table stays in view until the user quits.
pub fn run(
    reading: &mut Reading,
    path: &Path,
    pace: &Pace,
    screen: FullScreen,
    context: &Context,
) -> Outcome {
    let logs = vec![ShownLog { path: path.into(), pass: 0, reach: Reach::Lines(0) }];
    let showing = Showing { logs, ..Showing::default() };
    let mut steered = Steered { screen, showing, speed: pace.speed, phase: Phase::Playing };
    let is_live = reading.is_live();
    let last = replay(reading, None, pace, SnapshotTiming::ByClock, context.outlet, &mut steered);
    if steered.phase == Phase::Quit {
        return Ok(());
    }
    steered.show(last?, if is_live { Reach::Lines(u64::MAX) } else { Reach::Whole });
    steered.phase = Phase::Ended;
    while steered.run_for(POLL)? != Some(Action::Quit) {}
    Ok(())
}

impl Steered<'_> {
    fn show(&mut self, snapshot: Snapshot, reach: Reach) {
        self.showing.rows = snapshot.agent_rows().map(|row| (0, Subject::of(row))).collect();
        (self.showing.snapshot, self.showing.logs[0].reach) = (snapshot, reach);
    }

    fn run_for(&mut self, length: Duration) -> Outcome<Option<Action>> {
        let speed = speed_in_words(self.speed);
        let (state, keys): (_, &[_]) = match self.phase {
            Phase::Playing => {
                (format!("Playing at {speed}"), &[("Space", "pause"), ("→", "step"), ("+-", "speed")])
            }
            Phase::Paused => {
                (format!("Paused at {speed}"), &[("Space", "play"), ("→", "step"), ("+-", "speed")])
            }
            Phase::Ended | Phase::Quit => ("Ended".into(), &[]),
        };
        self.showing.caption = format!("{state} · replay of {}", short_id(&self.showing.snapshot.batch_id));
        self.screen.run_for(length, &self.showing, keys)
    }
}

impl Audience for Steered<'_> {
    fn take(&mut self, played: Played, lines: u64) -> Result<(), Cancelled> {
        if let Played::Snapshot(snapshot) = played {
            self.show(snapshot.clone(), Reach::Lines(lines));
        }
        Ok(())
    }

    fn wait(&mut self, length: Duration, _: &Outlet) -> Result<Option<Cue>, Cancelled> {
        let Some(action) = self.run_for(length).map_err(|_| Cancelled)? else { return Ok(None) };
        let speed = self.speed;
        match action {
            Action::Quit => {
                self.phase = Phase::Quit;
                return Err(Cancelled);
            }
            Action::Step => {
                self.phase = Phase::Paused;
                return Ok(Some(Cue::Step));
            }
            Action::Pause => {
                self.phase = if self.phase == Phase::Paused { Phase::Playing } else { Phase::Paused }
            }
            Action::Faster => self.speed = SPEEDS.into_iter().find(|&other| other > speed).unwrap_or(speed),
            Action::Slower => self.speed = SPEEDS.into_iter().rfind(|&other| other < speed).unwrap_or(speed),
        }
        Ok(Some(if self.phase == Phase::Paused { Cue::Pause } else { Cue::Play(self.speed) }))
    }
}
