//! Estimates the time remaining from the pace of the latest features. All times here are work time (see `clock`).

use std::collections::VecDeque;

use observe_model::emission::{Amount, BuildPace, BuildTiming};

/// How many of the latest passes the pace is taken from.
const WINDOW: usize = 20;
/// Passes this close together count as one, since their features were verified together.
const TOGETHER_MS: i64 = 2000;

#[derive(Clone, Copy, Default)]
struct Pass {
    at: i64,
    /// How many features this build had passed by then.
    count: u32,
}

#[derive(Default)]
pub struct Pace {
    first: Pass,
    recent: VecDeque<Pass>,
}

impl Pace {
    pub fn note(&mut self, at: i64, features: u32) {
        let count = self.recent.back().map_or(0, |last| last.count).saturating_add(features);
        self.recent.pop_back_if(|last| at - last.at <= TOGETHER_MS.min(at / 100));
        if self.recent.is_empty() {
            self.first = Pass { at, count };
        } else if self.recent.len() > WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(Pass { at, count });
    }

    pub fn timing(&self, now: i64, left: u32) -> BuildTiming {
        let mut timing = BuildTiming { elapsed: Amount::whole(now), ..BuildTiming::default() };
        let Some(last) = self.recent.back().filter(|last| last.count >= 2) else { return timing };
        let overall = match last.count - self.first.count {
            0 => last.at as f64 / f64::from(last.count),
            features => (last.at - self.first.at) as f64 / f64::from(features),
        };
        let each = self.recent_average().unwrap_or(overall);
        let since = (now - last.at) as f64;
        // The longer the current feature is overdue, the more time it is still expected to need.
        let remaining = left
            .checked_sub(1)
            .map_or(0.0, |after| f64::from(after) * each + (each - since).max(since / 2.0));
        timing.estimated_remaining = Some(Amount(remaining.round()));
        timing.average_feature_duration = Some(Amount(each.round()));
        timing.current_pace = Some(if each > 1.25 * overall || (left > 0 && since > 3.0 * each) {
            BuildPace::Slow
        } else if each < 0.8 * overall {
            BuildPace::Fast
        } else {
            BuildPace::Normal
        });
        timing
    }

    /// The time a feature takes, with the later ones weighing more. The first feature's own time is left out,
    /// since it includes setting the project up.
    fn recent_average(&self) -> Option<f64> {
        let steps = self.recent.iter().zip(self.recent.iter().skip(1));
        let steps: Vec<_> =
            steps.map(|(a, b)| ((b.at - a.at) as f64, f64::from(b.count - a.count))).collect();
        let mut each: Vec<_> = steps.iter().map(|(ms, features)| ms / features).collect();
        each.sort_by(|a, b| b.total_cmp(a));
        // Cap each time at twice the second longest, so that one stall barely moves the estimate but two do.
        let cap = if each.len() >= 4 { 2.0 * each[1] } else { f64::MAX };
        let weighted = steps.iter().zip(1..).map(|(&(ms, features), weight)| {
            (ms.min(cap * features) * f64::from(weight), features * f64::from(weight))
        });
        let (ms, features) = weighted.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        (features > 0.0).then(|| ms / features)
    }
}
