//! The error panel: what went wrong, and how its recovery stands.

use jiff::tz::TimeZone;
use observe_model::build::{BuildSnapshot, ProblemRow};
use observe_model::emission::{ErrorSeverity, OMITTED, Recovery, RecoveryOutcome, RecoveryStrategy};

use super::titled;
use crate::words::local_time;
use crate::{Line, Tone};

/// Up to `count` problems: open errors first, then open warnings, then those that have recovered.
pub fn panel(build: &BuildSnapshot, width: usize, count: usize, zone: &TimeZone) -> Vec<Line> {
    let mut problems: Vec<_> = build.errors.iter().rev().collect();
    problems.sort_by_key(|problem| (has_recovered(problem), problem.severity == ErrorSeverity::Warning));
    titled(
        "Errors",
        problems.into_iter().take(count).flat_map(|problem| lines(problem, width, zone)).collect(),
    )
}

fn has_recovered(problem: &ProblemRow) -> bool {
    problem.recovery.as_ref().is_some_and(|recovery| recovery.outcome == Some(RecoveryOutcome::Recovered))
}

fn lines(problem: &ProblemRow, width: usize, zone: &TimeZone) -> Vec<Line> {
    let (tone, label) = match problem.severity {
        _ if has_recovered(problem) => (Tone::Good, "✓ Recovered"),
        ErrorSeverity::Warning => (Tone::Warn, "! Warning"),
        ErrorSeverity::Error => (Tone::Bad, "✗ Error"),
        ErrorSeverity::Fatal => (Tone::Bad, "✗ Fatal error"),
    };
    let message = problem.code.as_ref().filter(|_| problem.message == OMITTED).unwrap_or(&problem.message);
    let head = Line::new(tone, label).with(Tone::Dim, local_time(problem.ts, zone, " at %H:%M:%S: "));
    let mut lines = head.with(Tone::Normal, message).wrap(width, 2, 3);
    let recovery = problem.recovery.as_ref().filter(|_| !has_recovered(problem));
    lines.extend(recovery.map(|recovery| Line::dim("  Strategy: ").with(Tone::Normal, strategy(recovery))));
    lines
}

fn strategy(recovery: &Recovery) -> String {
    let verb = match recovery.strategy {
        RecoveryStrategy::Retry => "retrying",
        RecoveryStrategy::Skip => "skipping",
        RecoveryStrategy::Fix => "fixing",
        RecoveryStrategy::Abort => "giving up",
    };
    let limit = recovery.max_attempts.map(|max| format!("/{max}")).unwrap_or_default();
    let attempt = recovery.attempt.map(|attempt| format!(" (attempt {attempt}{limit})")).unwrap_or_default();
    let has_failed = recovery.outcome.is_some() && recovery.strategy != RecoveryStrategy::Abort;
    format!("{verb}{attempt}{}", if has_failed { ", which failed" } else { "" })
}
