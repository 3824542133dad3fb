//! Remembers each failed test run until a passing run has covered the same tests.

use observe_model::emission::TestType;

const MAX_RUNS: usize = 16;

pub struct TestRun {
    /// The words of the runner's command.
    pub words: Vec<String>,
    pub test_type: TestType,
    /// How many tests the runner counted.
    pub total: Option<u32>,
}

impl TestRun {
    /// Whether this run included the tests of `failed`. Extra words only narrow a command, so `npm test` covers
    /// `npm test auth`. Any other run must be of the same type and count at least as many tests.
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
