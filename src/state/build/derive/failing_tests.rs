//! The test runs that have failed, until a passing run is known to have covered each.

use crate::event::emission::TestType;

const MAX_RUNS: usize = 16;

pub struct TestRun {
    /// The words of the runner's command.
    pub words: Vec<String>,
    pub test_type: TestType,
    /// How many tests the runner counted.
    pub total: Option<u32>,
}

impl TestRun {
    /// Further words only narrow a command. Of another command, only its count tells how much it ran.
    fn covers(&self, failed: &Self) -> bool {
        let is_as_wide = !self.words.is_empty() && self.words.iter().all(|word| failed.words.contains(word));
        is_as_wide || (self.test_type == failed.test_type && self.total >= failed.total)
    }
}

#[derive(Default)]
pub struct FailingTests(Vec<TestRun>);

impl FailingTests {
    pub fn fail(&mut self, run: TestRun) {
        self.0.retain(|earlier| earlier.words != run.words);
        if self.0.len() == MAX_RUNS {
            self.0.remove(0);
        }
        self.0.push(run);
    }

    /// Returns whether no failing run is left.
    pub fn pass(&mut self, run: &TestRun) -> bool {
        self.0.retain(|failed| !run.covers(failed));
        self.0.is_empty()
    }
}
