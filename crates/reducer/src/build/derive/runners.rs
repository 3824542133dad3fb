//! The counts that test runners print. Only a runner's own summary is believed: without one there are no counts.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    /// Ignored, to do, expected to fail, or never reached.
    pub skipped: u32,
    pub in_browser: bool,
}

impl TestCounts {
    pub fn total(self) -> u32 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }

    fn add(&mut self, number: &str, word: &str) {
        let count = match word {
            "pass" | "passed" | "flaky" | "xpassed" => &mut self.passed,
            "fail" | "failed" | "cancelled" | "interrupted" | "error" | "errors" => &mut self.failed,
            "skipped" | "ignored" | "todo" | "pending" | "xfailed" | "did" | "expected" => &mut self.skipped,
            _ => return,
        };
        *count = count.saturating_add(number.parse().unwrap_or(0));
    }

    /// Adds each `3 passed` of a list.
    fn add_all(&mut self, list: &str) {
        let words: Vec<_> = list.split([' ', ',', ';', '|']).collect();
        words.windows(2).for_each(|pair| self.add(pair[0], pair[1]));
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// `text` without colours and cursor movements.
pub fn without_escapes(text: &str) -> std::borrow::Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b(?:\[[ -?]*[@-~]|\(B)"));
    ESCAPE.replace_all(text, "")
}

/// The sum of all summaries in `output`, which has no escapes: one command may run several suites.
pub fn test_counts(output: &str) -> Option<TestCounts> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        let cargo = r"test result: (?:ok|FAILED)\. ([0-9]+ passed; .*)";
        let jest = r"Tests: +((?:[0-9]+ [a-z]+, )*[0-9]+ total)";
        let pytest = r"(?:=+ )?((?:[0-9]+ [a-z ]+, )*[0-9]+ [a-z ]+) in [0-9.]+s(?: \([0-9:]+\))?(?: =+)?";
        pattern(&format!("^(?:{cargo}|{jest}|{pytest})$"))
    });
    static VITEST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ +Tests  ((?:[0-9]+ [a-z ]+ \| )*[0-9]+ [a-z ]+) \([0-9]+\)$"));
    static NODE: LazyLock<Regex> =
        LazyLock::new(|| pattern("^[#ℹ] (tests|suites|pass|fail|cancelled|skipped|todo) ([0-9]+)$"));
    static PLAYWRIGHT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^  ([0-9]+) (passed|failed|flaky|skipped|interrupted|did not run)( \([0-9.]+[a-z]+\))?$")
    });
    static PLAYWRIGHT_START: LazyLock<Regex> =
        LazyLock::new(|| pattern("Running [0-9]+ tests? using [0-9]+ worker"));

    let mut total: Option<TestCounts> = None;
    // On a terminal Vitest redraws its summary as it goes, so only the last one of a run counts.
    let mut vitest = None;
    let mut playwright = TestCounts { in_browser: true, ..TestCounts::default() };
    let mut is_playwright = PLAYWRIGHT_START.is_match(output);
    let mut drawn = Vec::new();
    for line in output.split(['\n', '\r']).map(str::trim_end) {
        if let Some(found) = LIST.captures(line) {
            let mut counts = TestCounts::default();
            let list = found.iter().skip(1).flatten().next().map_or("", |list| list.as_str());
            counts.add_all(list);
            // "12 packages in 3s" has the form of pytest's summary, and none of its words.
            if counts.total() > 0 || found.get(3).is_none() {
                total.get_or_insert_default().add_all(list);
            }
        } else if let Some(found) = VITEST.captures(line) {
            vitest = Some(found[1].to_owned());
        } else if line.starts_with(" RUN  v") {
            drawn.extend(vitest.take());
        } else if let Some(found) = NODE.captures(line) {
            if matches!(&found[1], "pass" | "fail" | "cancelled" | "skipped" | "todo") {
                total.get_or_insert_default().add(&found[2], &found[1]);
            }
        } else if let Some(found) = PLAYWRIGHT.captures(line) {
            playwright.add_all(&format!("{} {}", &found[1], &found[2]));
            is_playwright |= found.get(3).is_some();
        }
    }
    for list in drawn.into_iter().chain(vitest) {
        total.get_or_insert_default().add_all(&list);
    }
    if is_playwright && playwright.total() > 0 {
        let TestCounts { passed, failed, skipped, .. } = playwright;
        let counts = total.get_or_insert(TestCounts { in_browser: true, ..TestCounts::default() });
        counts.add_all(&format!("{passed} passed, {failed} failed, {skipped} skipped"));
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(output: &str) -> Option<(u32, u32, u32)> {
        test_counts(output).map(|counts| (counts.passed, counts.failed, counts.skipped))
    }

    #[test]
    fn output_without_a_summary_gives_no_counts() {
        for output in
            ["", "3 passed", "  2 failed", "12 packages in 3s", "the 3 passed in 2s", "ok 1 - a\n# tests 1"]
        {
            assert_eq!(counts(output), None, "{output}");
        }
    }

    #[test]
    fn the_suites_of_one_command_add_up() {
        let output = "Tests:       1 failed, 2 passed, 3 total\n== 4 passed, 1 error, 2 warnings in 61.0s (0:01:01) ==";
        assert_eq!(counts(output), Some((6, 2, 0)));
    }
}
