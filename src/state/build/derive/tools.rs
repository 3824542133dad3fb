//! A tool call's emissions, with those of the tests that it runs and the commits that it makes.

use std::collections::BTreeMap;

use super::Scene;
use super::failing_tests::TestRun;
use super::problems::Problem;
use super::session::Session;
use crate::event::adapter::{TestCounts, ToolCall, ToolResult, commits, test_counts, without_escapes};
use crate::event::emission::{
    Amount, Body, BuildPhase, Draft, FileMetadata, FileStep, GitFields, GitStep, TestFields, TestMetadata,
    TestStep, TestType, ToolFields, ToolInput, ToolMetadata, ToolStep,
};
use crate::event::record::{ToolEnd, ToolStart};
use crate::event::text::plain;

/// A start may never get its end.
const MAX_RUNNING: usize = 256;
const MAX_PREVIEW: usize = 200;

pub struct Running {
    news: ToolFields,
    call: ToolCall,
    fingerprint: Option<u64>,
    started_at: i64,
}

fn keep(running: &mut BTreeMap<String, Running>, id: &str, call: Running) {
    if running.len() >= MAX_RUNNING
        && let Some(oldest) = running.iter().min_by_key(|(_, call)| call.started_at).map(|(id, _)| id.clone())
    {
        running.remove(&oldest);
    }
    running.insert(id.into(), call);
}

impl Session {
    pub fn start_tool(&mut self, start: &ToolStart, call: ToolCall, scene: &mut Scene) {
        self.tool_calls = self.tool_calls.saturating_add(1);
        if call.files.is_empty() {
            self.release_writes(scene);
        }
        if let Some(phase) = self.phase_of(&call, scene) {
            self.enter(phase, scene);
        }
        let file_path = call.files.first().map(|(_, path)| self.relative(path).to_owned());
        let display =
            file_path.clone().or_else(|| call.argument.clone()).unwrap_or_else(|| start.name.clone());
        let file_size = call.size.map(|size| Amount(size as f64));
        let news = ToolFields {
            event: ToolStep::ToolStarted,
            tool_use_id: start.call_id.as_str().into(),
            tool: start.name.as_str().into(),
            input: ToolInput { display, ..Default::default() },
            metadata: file_path.is_some().then(|| ToolMetadata {
                file_path,
                file_size,
                ..Default::default()
            }),
            ..Default::default()
        };
        self.emit(Body::Tool(news.clone()), scene);
        if let Some(test_type) = call.purpose.tests {
            let event = if test_type == TestType::Browser {
                TestStep::BrowserTestStarted
            } else {
                TestStep::TestSuiteStarted
            };
            self.emit(Body::Test(TestFields { event, test_type, ..Default::default() }), scene);
        }
        keep(
            &mut self.calls,
            &start.call_id,
            Running { news, call, fingerprint: start.fingerprint, started_at: scene.now },
        );
    }

    fn phase_of(&self, ToolCall { purpose, files, .. }: &ToolCall, scene: &Scene) -> Option<BuildPhase> {
        let written =
            files.iter().find(|(step, _)| *step != FileStep::FileRead).map(|(_, path)| path.to_lowercase());
        let is_prose = |path: &str| matches!(path.rsplit('.').next(), Some("md" | "txt"));
        if let Some(path) = written {
            return match &path {
                // Ticking a feature off belongs to whatever phase it follows.
                path if path.ends_with("feature_list.json") && self.phase != Some(BuildPhase::Orienting) => {
                    None
                }
                path if is_prose(path) => Some(BuildPhase::Documenting),
                _ if Problem::tests().standing(scene.build).is_some() => Some(BuildPhase::Fixing),
                _ => Some(BuildPhase::Implementing),
            };
        }
        let checks_earlier_work = self.number > 1 && self.files_modified.is_empty();
        match purpose.tests {
            Some(_) if checks_earlier_work => Some(BuildPhase::Verifying),
            Some(_) => Some(BuildPhase::Testing),
            None if purpose.git.commits => Some(BuildPhase::Committing),
            None => (purpose.sets_up || purpose.git.inits).then_some(BuildPhase::Environment),
        }
    }

    pub fn end_tool(&mut self, end: &ToolEnd, result: &ToolResult, scene: &mut Scene) {
        let Some(running) = self.calls.remove(&end.call_id) else { return };
        let output = without_escapes(&result.output);
        let has_failed = !end.success || end.exit_code.is_some_and(|code| code != 0);
        let metadata = ToolMetadata {
            duration: Some(Amount::whole(scene.now - running.started_at)),
            exit_code: end.exit_code,
            output_preview: Some(plain(&output, MAX_PREVIEW)).filter(|preview| !preview.is_empty()),
            is_error: Some(has_failed),
            ..running.news.metadata.clone().unwrap_or_default()
        };
        let event = if has_failed { ToolStep::ToolFailed } else { ToolStep::ToolCompleted };
        self.emit(Body::Tool(ToolFields { event, metadata: Some(metadata), ..running.news.clone() }), scene);

        // The tool that looks in on a background command gets that command's verdict.
        let is_launch = running.call.purpose.runs_programs || running.call.purpose.git.commits;
        let launched = end.shell.as_ref().filter(|_| !is_launch && end.exit_code.is_some());
        let running = launched.and_then(|shell| self.shells.remove(shell)).unwrap_or(running);
        if let Some(shell) = end.shell.as_ref().filter(|_| end.exit_code.is_none()) {
            if is_launch {
                keep(&mut self.shells, shell, running);
            }
            return;
        }
        let ran_tests = self.tell_tests(&running, &output, end.success.then_some(has_failed), scene);
        self.tell_git(&running, &output, has_failed, scene);
        let problem = Problem::tool(running.fingerprint);
        if !has_failed {
            self.recover(&problem, scene);
            self.tell_files(&running.call, result, scene);
        } else if !ran_tests {
            let ToolFields { tool, input, .. } = &running.news;
            let message = match end.exit_code {
                Some(code) => format!("{tool} exited with code {code}: {}", input.display),
                None => format!("{tool} failed: {}", plain(&output, MAX_PREVIEW)),
            };
            self.emit(problem.tool_failed(message, scene.build), scene);
        }
    }

    fn tell_files(&mut self, call: &ToolCall, result: &ToolResult, scene: &mut Scene) {
        // The runtime counts lines for the call as a whole.
        let of_one_file = |lines: Option<u32>| lines.filter(|_| call.files.len() == 1);
        for (step, path) in &call.files {
            let changes = FileMetadata {
                size: call.size.map(|size| Amount(size as f64)),
                lines_added: of_one_file(result.lines_added),
                lines_removed: of_one_file(result.lines_removed),
                ..Default::default()
            };
            self.touch(*step, path, changes, scene);
        }
        call.purpose.removes.iter().for_each(|path| self.guess_removal(path, scene));
    }

    /// `has_failed` is `None` if the command never ran. Returns whether tests did.
    fn tell_tests(
        &self,
        running: &Running,
        output: &str,
        has_failed: Option<bool>,
        scene: &mut Scene,
    ) -> bool {
        let purpose = &running.call.purpose;
        let counts = purpose.runs_programs.then(|| test_counts(output)).flatten();
        let by_output =
            counts.map(|counts| if counts.in_browser { TestType::Browser } else { TestType::Unit });
        let Some(test_type) =
            by_output.filter(|kind| *kind == TestType::Browser).or(purpose.tests).or(by_output)
        else {
            return false;
        };
        let metadata = counts.map(|counts| TestMetadata {
            command: running.call.argument.clone(),
            passed: Some(counts.passed),
            failed: Some(counts.failed),
            skipped: Some(counts.skipped),
            total: Some(counts.total()),
            duration: Some(Amount::whole(scene.now - running.started_at)),
            ..Default::default()
        });
        let event = if test_type == TestType::Browser {
            TestStep::BrowserTestCompleted
        } else {
            TestStep::TestSuiteCompleted
        };
        self.emit(Body::Test(TestFields { event, test_type, metadata, ..Default::default() }), scene);

        let display = &running.news.input.display;
        let failure = match (counts, has_failed) {
            (Some(counts), _) if counts.failed > 0 => {
                Some(format!("{} of {} tests failed", counts.failed, counts.total()))
            }
            (None, Some(true)) => Some(format!("The tests failed: {display}")),
            // Behind a pipe, the exit code is not the runner's.
            (_, Some(false)) if counts.is_some() || !display.contains('|') => None,
            _ => return false,
        };
        let words = match &purpose.test_words[..] {
            [] => display.split_whitespace().map(Into::into).collect(),
            words => words.into(),
        };
        let run = TestRun { words, test_type, total: counts.map(TestCounts::total) };
        if let Some(message) = failure {
            scene.failing_tests.fail(run);
            self.emit(Problem::tests().tests_failed(message, scene.build), scene);
        } else if scene.failing_tests.pass(&run) {
            self.recover(&Problem::tests(), scene);
        }
        true
    }

    fn tell_git(&self, running: &Running, output: &str, has_failed: bool, scene: &mut Scene) {
        let git = running.call.purpose.git;
        let news =
            |event, metadata| Draft::from(Body::Git(GitFields { event, metadata, ..Default::default() }));
        if git.inits && output.contains("Initialized empty Git repository") {
            self.emit(news(GitStep::GitInit, None), scene);
        } else if git.inits && !has_failed && !output.contains("Reinitialized existing") {
            self.emit(news(GitStep::GitInit, None).inferred(), scene);
        }
        if !git.commits {
            return;
        }
        let reported = commits(output);
        let was_refused = ["nothing to commit", "nothing added", "no changes added", "fatal:"]
            .iter()
            .any(|words| output.contains(words));
        if reported.is_empty() && !has_failed && !was_refused {
            // A quiet commit tells neither its hash nor its figures.
            self.emit(news(GitStep::GitCommit, None).inferred(), scene);
        }
        for commit in reported {
            self.emit(news(GitStep::GitCommit, Some(commit)), scene);
        }
    }
}
