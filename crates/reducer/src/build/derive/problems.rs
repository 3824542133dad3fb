//! Errors and their recovery. The attempts so far are read from the build, so they carry over sessions and runs.

use observe_model::build::ProblemRow;
use observe_model::emission::{
    Body, Draft, ErrorDetails, ErrorFields, ErrorSeverity, ErrorSource, Recovery, RecoveryOutcome,
    RecoveryStrategy,
};

use crate::build::Build;

/// Identifies something that can fail and recover: a session's model calls, the tests, or one tool call.
pub struct Problem {
    id: String,
    source: ErrorSource,
}

impl Problem {
    pub fn api(session: u32, subagent: Option<&str>) -> Self {
        let subagent = subagent.map(|id| format!("-{id:.64}")).unwrap_or_default();
        Self { id: format!("api-{session}{subagent}"), source: ErrorSource::Api }
    }

    pub fn tests() -> Self {
        Self { id: "tests".into(), source: ErrorSource::Tool }
    }

    /// Calls with the same arguments are attempts at the same thing.
    pub fn tool(fingerprint: Option<u64>) -> Self {
        Self { id: format!("tool-{:x}", fingerprint.unwrap_or(0)), source: ErrorSource::Tool }
    }

    pub fn open_row<'a>(&self, build: &'a Build) -> Option<&'a ProblemRow> {
        let is_open =
            |row: &&ProblemRow| row.recovery.as_ref().is_none_or(|recovery| recovery.outcome.is_none());
        build.problems.iter().filter(is_open).find(|row| row.problem_id.as_ref() == Some(&self.id))
    }

    fn attempts(&self, build: &Build) -> Option<u32> {
        self.open_row(build)
            .map(|row| row.recovery.as_ref().and_then(|recovery| recovery.attempt).unwrap_or(0))
    }

    fn next_attempt(&self, strategy: RecoveryStrategy, build: &Build) -> Recovery {
        let attempt = Some(self.attempts(build).unwrap_or(0).saturating_add(1));
        Recovery { strategy, attempt, ..Default::default() }
    }

    /// The runtime retries a failed call by itself, and says so if it gives up.
    pub fn call_failed(&self, status: Option<u64>, message: Option<&str>, build: &Build) -> Draft {
        let code = status.map_or_else(|| "call_failed".into(), |status| status.to_string());
        let status = status.map(|status| format!(" with status {status}")).unwrap_or_default();
        let message = format!(
            "A model call failed{status}{}",
            message.map(|text| format!(": {text}")).unwrap_or_default()
        );
        self.draft(
            ErrorSeverity::Warning,
            &code,
            message,
            Some(self.next_attempt(RecoveryStrategy::Retry, build)),
        )
    }

    pub fn gave_up(&self, message: &str, build: &Build) -> Draft {
        let (attempt, outcome) = (self.attempts(build), Some(RecoveryOutcome::Failed));
        let recovery = Recovery { strategy: RecoveryStrategy::Abort, attempt, outcome, ..Default::default() };
        self.draft(ErrorSeverity::Error, "agent_failed", message.into(), Some(recovery))
    }

    /// Marked as inferred, since the `fix` strategy is a guess at what the agent will do.
    pub fn tests_failed(&self, message: String, build: &Build) -> Draft {
        let recovery = self.next_attempt(RecoveryStrategy::Fix, build);
        self.draft(ErrorSeverity::Error, "tests_failed", message, Some(recovery)).inferred()
    }

    /// The first failure has no `recovery`; a later one shows that the call is being retried.
    pub fn tool_failed(&self, message: String, build: &Build) -> Draft {
        let recovery = self.open_row(build).map(|_| self.next_attempt(RecoveryStrategy::Retry, build));
        self.draft(ErrorSeverity::Warning, "tool_failed", message, recovery)
    }

    /// The emission that closes this problem; `None` if it is not open.
    pub fn recovered(&self, build: &Build) -> Option<Draft> {
        let row = self.open_row(build)?;
        let recovery = Recovery {
            outcome: Some(RecoveryOutcome::Recovered),
            ..row.recovery.clone().unwrap_or_default()
        };
        Some(self.draft(ErrorSeverity::Warning, row.code.as_deref()?, row.message.clone(), Some(recovery)))
    }

    fn draft(
        &self,
        severity: ErrorSeverity,
        code: &str,
        message: String,
        recovery: Option<Recovery>,
    ) -> Draft {
        let error = ErrorDetails {
            message,
            code: Some(code.into()),
            source: Some(self.source),
            ..Default::default()
        };
        let problem_id = Some(self.id.as_str().into());
        Body::Error(ErrorFields { severity, error, recovery, problem_id, ..Default::default() }).into()
    }
}
