//! A tool call's emissions, with those of the tests that it runs and the commits that it makes.

use std::collections::BTreeMap;

use observe_model::clue::{BrowserStep, ToolCall, ToolResult};
use observe_model::emission::{
    Amount, Body, BuildPhase, Draft, FileMetadata, FileStep, GitFields, GitStep, TestFields, TestMetadata,
    TestStep, TestType, ToolFields, ToolInput, ToolMetadata, ToolStep,
};
use observe_model::record::{ToolEnd, ToolStart};
use observe_model::text::plain;

use super::DeriveContext;
use super::failing_tests::TestRun;
use super::problems::Problem;
use super::session::Session;
use crate::build::derive::commits::commits;
use crate::build::derive::runners::{TestCounts, test_counts, without_escapes};

/// Bounds the unfinished calls that are remembered, since a call's end event may never come.
const MAX_RUNNING: usize = 256;
const MAX_PREVIEW: usize = 200;

pub struct RunningCall {
    fields: ToolFields,
    call: ToolCall,
    fingerprint: Option<u64>,
    started_at: i64,
}

fn insert_bounded(running: &mut BTreeMap<String, RunningCall>, id: &str, call: RunningCall) {
    if running.len() >= MAX_RUNNING
        && let Some(oldest) = running.iter().min_by_key(|(_, call)| call.started_at).map(|(id, _)| id.clone())
    {
        running.remove(&oldest);
    }
    running.insert(id.into(), call);
}

impl Session {
    pub fn start_tool(&mut self, start: &ToolStart, call: ToolCall, cx: &mut DeriveContext) {
        self.tool_calls = self.tool_calls.saturating_add(1);
        if call.files.is_empty() {
            self.release_writes(cx);
        }
        if call.browser.is_none() {
            self.end_browser_test(None, cx);
        }
        if let Some(phase) = self.phase_of(&call, cx) {
            self.enter_phase(phase, cx);
        }
        if call.browser.is_some() {
            self.start_browser_test(cx);
        }
        let file_path = call.files.first().map(|(_, path)| self.relative(path).to_owned());
        let display =
            file_path.clone().or_else(|| call.argument.clone()).unwrap_or_else(|| start.name.clone());
        let file_size = call.size.map(|size| Amount(size as f64));
        let fields = ToolFields {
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
        self.emit(Body::Tool(fields.clone()), cx);
        if let Some(test_type) = call.purpose.tests {
            let event = if test_type == TestType::Browser {
                self.emit_feature_testing(cx);
                TestStep::BrowserTestStarted
            } else {
                TestStep::TestSuiteStarted
            };
            self.emit(Body::Test(TestFields { event, test_type, ..Default::default() }), cx);
        }
        insert_bounded(
            &mut self.calls,
            &start.call_id,
            RunningCall { fields, call, fingerprint: start.fingerprint, started_at: cx.now },
        );
    }

    fn phase_of(
        &self,
        ToolCall { purpose, files, browser, .. }: &ToolCall,
        cx: &DeriveContext,
    ) -> Option<BuildPhase> {
        let written =
            files.iter().find(|(step, _)| *step != FileStep::FileRead).map(|(_, path)| path.to_lowercase());
        let is_prose = |path: &str| matches!(path.rsplit('.').next(), Some("md" | "txt"));
        if let Some(path) = written {
            return match &path {
                // Marking a feature as passed doesn't change the phase.
                path if path.ends_with("feature_list.json") && self.phase != Some(BuildPhase::Orienting) => {
                    None
                }
                path if is_prose(path) => Some(BuildPhase::Documenting),
                _ if Problem::tests().open_row(cx.build).is_some() => Some(BuildPhase::Fixing),
                _ => Some(BuildPhase::Implementing),
            };
        }
        let checks_earlier_work = self.number > 1 && self.files_modified.is_empty();
        match purpose.tests.or(browser.as_ref().map(|_| TestType::Browser)) {
            Some(_) if checks_earlier_work => Some(BuildPhase::Verifying),
            Some(_) => Some(BuildPhase::Testing),
            None if purpose.git.commits => Some(BuildPhase::Committing),
            None => (purpose.sets_up || purpose.git.inits).then_some(BuildPhase::Environment),
        }
    }

    pub fn end_tool(&mut self, end: &ToolEnd, result: &ToolResult, cx: &mut DeriveContext) {
        let Some(running) = self.calls.remove(&end.call_id) else { return };
        let output = without_escapes(&result.output);
        let has_failed = !end.success || end.exit_code.is_some_and(|code| code != 0);
        let metadata = ToolMetadata {
            duration: Some(Amount::whole(cx.now - running.started_at)),
            exit_code: end.exit_code,
            output_preview: Some(plain(&output, MAX_PREVIEW)).filter(|preview| !preview.is_empty()),
            is_error: Some(has_failed),
            ..running.fields.metadata.clone().unwrap_or_default()
        };
        let event = if has_failed { ToolStep::ToolFailed } else { ToolStep::ToolCompleted };
        self.emit(Body::Tool(ToolFields { event, metadata: Some(metadata), ..running.fields.clone() }), cx);

        match &running.call.browser {
            Some(BrowserStep::Screenshot(name)) if !has_failed => {
                let path =
                    result.picture_path.as_ref().or(name.as_ref()).map(|path| self.relative(path).into());
                self.end_browser_test(path, cx);
            }
            Some(_) => self.note_browser_step(has_failed.then(|| plain(&output, MAX_PREVIEW))),
            None => {}
        }

        // A background command's exit code arrives with a later call that reads its shell. Credit it to the command.
        let is_launch = running.call.purpose.runs_programs || running.call.purpose.git.commits;
        let launched = end.shell.as_ref().filter(|_| !is_launch && end.exit_code.is_some());
        let running = launched.and_then(|shell| self.shells.remove(shell)).unwrap_or(running);
        if let Some(shell) = end.shell.as_ref().filter(|_| end.exit_code.is_none()) {
            if is_launch {
                insert_bounded(&mut self.shells, shell, running);
            }
            return;
        }
        let ran_tests = self.emit_tests(&running, &output, end.success.then_some(has_failed), cx);
        self.emit_git(&running, &output, has_failed, cx);
        let problem = Problem::tool(running.fingerprint);
        if !has_failed {
            self.recover(&problem, cx);
            self.emit_files(&running.call, result, cx);
        } else if !ran_tests {
            let ToolFields { tool, input, .. } = &running.fields;
            let message = match end.exit_code {
                Some(code) => format!("{tool} exited with code {code}: {}", input.display),
                None => format!("{tool} failed: {}", plain(&output, MAX_PREVIEW)),
            };
            self.emit(problem.tool_failed(message, cx.build), cx);
        }
    }

    fn emit_files(&mut self, call: &ToolCall, result: &ToolResult, cx: &mut DeriveContext) {
        // The runtime counts lines for the call as a whole.
        let of_one_file = |lines: Option<u32>| lines.filter(|_| call.files.len() == 1);
        for (step, path) in &call.files {
            let changes = FileMetadata {
                size: call.size.map(|size| Amount(size as f64)),
                lines_added: of_one_file(result.lines_added),
                lines_removed: of_one_file(result.lines_removed),
                ..Default::default()
            };
            let was_known = cx.known_files.note(*step, self.relative(path));
            let is_overwritten = *step == FileStep::FileCreated && result.overwrote.unwrap_or(was_known);
            self.note_file(if is_overwritten { FileStep::FileModified } else { *step }, path, changes, cx);
        }
        call.purpose.removes.iter().for_each(|path| self.guess_removal(path, cx));
    }

    /// `has_failed` is `None` if the command never ran. Returns whether tests ran with a known result.
    fn emit_tests(
        &self,
        running: &RunningCall,
        output: &str,
        has_failed: Option<bool>,
        cx: &mut DeriveContext,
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
            duration: Some(Amount::whole(cx.now - running.started_at)),
            ..Default::default()
        });
        let event = if test_type == TestType::Browser {
            TestStep::BrowserTestCompleted
        } else {
            TestStep::TestSuiteCompleted
        };
        self.emit(Body::Test(TestFields { event, test_type, metadata, ..Default::default() }), cx);

        let display = &running.fields.input.display;
        let failure = match (counts, has_failed) {
            (Some(counts), _) if counts.failed > 0 => {
                Some(format!("{} of {} tests failed", counts.failed, counts.total()))
            }
            (None, Some(true)) => Some(format!("The tests failed: {display}")),
            // In a pipeline, the exit code is not the test runner's, so it proves no pass.
            (_, Some(false)) if counts.is_some() || !display.contains('|') => None,
            _ => return false,
        };
        let words = match &purpose.test_words[..] {
            [] => display.split_whitespace().map(Into::into).collect(),
            words => words.into(),
        };
        let run = TestRun { words, test_type, total: counts.map(TestCounts::total) };
        if let Some(message) = failure {
            cx.failing_tests.fail(run);
            self.emit(Problem::tests().tests_failed(message, cx.build), cx);
        } else if cx.failing_tests.pass(&run) {
            self.recover(&Problem::tests(), cx);
        }
        true
    }

    fn emit_git(&self, running: &RunningCall, output: &str, has_failed: bool, cx: &mut DeriveContext) {
        let git = running.call.purpose.git;
        let fields =
            |event, metadata| Draft::from(Body::Git(GitFields { event, metadata, ..Default::default() }));
        if git.inits && output.contains("Initialized empty Git repository") {
            self.emit(fields(GitStep::GitInit, None), cx);
        } else if git.inits && !has_failed && !output.contains("Reinitialized existing") {
            self.emit(fields(GitStep::GitInit, None).inferred(), cx);
        }
        if !git.commits {
            return;
        }
        let reported = commits(output);
        let was_refused = ["nothing to commit", "nothing added", "no changes added", "fatal:"]
            .iter()
            .any(|words| output.contains(words));
        if reported.is_empty() && !has_failed && !was_refused {
            // `git commit -q` prints neither its hash nor its figures.
            self.emit(fields(GitStep::GitCommit, None).inferred(), cx);
        }
        for commit in reported {
            self.emit(fields(GitStep::GitCommit, Some(commit)), cx);
        }
    }
}
