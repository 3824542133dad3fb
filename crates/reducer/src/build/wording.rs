//! Describes an emission in one line, for the feed and for the card's activity.

use observe_model::build::FeedTone::{self, Action, Failure, Milestone, Success, Thought, Warning};
use observe_model::emission::{
    Body, ErrorFields, ErrorSeverity, FeatureFields, FeatureStep, FileFields, FileStep, GitFields, GitStep,
    LifecycleFields, LifecycleStep, OMITTED, RecoveryOutcome, SessionStep, TestFields, TestStep, TestType,
    ToolFields, ToolStep,
};
use observe_model::text::counted;

/// `label: text`, or the label alone where there is no text to show.
fn labelled(label: &str, text: Option<&str>) -> String {
    match text {
        None | Some("" | OMITTED) => label.into(),
        Some(text) => format!("{label}: {text}"),
    }
}

/// `None` for an emission that is too frequent or too minor for the feed.
pub fn feed_line(body: &Body, published: bool) -> Option<(FeedTone, String)> {
    match body {
        Body::BuildLifecycle(fields) => Some(lifecycle(fields)),
        Body::Session(fields) => {
            let verb = match fields.event {
                SessionStep::SessionStarted => "started",
                SessionStep::SessionEnded => "ended",
                SessionStep::SessionCheckpoint => "reached a checkpoint",
            };
            Some((Milestone, format!("Session {} {verb}", fields.session_number)))
        }
        Body::Phase(fields) if published => {
            Some((Action, labelled(&format!("{:?}", fields.phase), fields.message.as_deref())))
        }
        Body::Feature(fields) => Some(feature(fields)),
        // A derived call of a file tool is left out, since its file emission is shown instead.
        Body::Tool(fields)
            if published || fields.metadata.as_ref().is_none_or(|metadata| metadata.file_path.is_none()) =>
        {
            match fields.event {
                ToolStep::ToolStarted => Some((Action, tool(fields))),
                ToolStep::ToolFailed if published => Some((Failure, format!("Failed: {}", tool(fields)))),
                _ => None,
            }
        }
        Body::File(fields) => file(fields),
        Body::Test(fields) => test(fields),
        Body::Error(fields) => Some(error(fields)),
        Body::Git(fields) => Some((Milestone, git(fields))),
        Body::Thinking(fields) if fields.summary != OMITTED => Some((Thought, fields.summary.clone())),
        _ => None,
    }
}

pub fn tool(fields: &ToolFields) -> String {
    let display = fields.input.display.as_str();
    if display.starts_with(&*fields.tool) { display.into() } else { labelled(&fields.tool, Some(display)) }
}

pub fn has_started(fields: &TestFields) -> bool {
    matches!(
        fields.event,
        TestStep::TestSuiteStarted | TestStep::BrowserTestStarted | TestStep::VerificationStarted
    )
}

pub fn tests(fields: &TestFields) -> &'static str {
    match fields.test_type {
        TestType::Unit => "Tests",
        TestType::Integration => "Integration tests",
        TestType::Browser => "Browser tests",
        TestType::Verification => "Verification tests",
    }
}

fn lifecycle(fields: &LifecycleFields) -> (FeedTone, String) {
    let (tone, label) = match fields.event {
        LifecycleStep::BuildStarted => (Milestone, "Build started"),
        LifecycleStep::BuildCompleted => (Success, "Build completed"),
        LifecycleStep::BuildFailed => (Failure, "Build failed"),
        LifecycleStep::BuildCancelled => (Warning, "Build cancelled"),
        LifecycleStep::BuildPaused => (Milestone, "Build paused"),
        LifecycleStep::BuildResumed => (Milestone, "Build resumed"),
    };
    (tone, labelled(label, fields.metadata.as_ref().and_then(|metadata| metadata.reason.as_deref())))
}

fn feature(fields: &FeatureFields) -> (FeedTone, String) {
    let (tone, verb) = match fields.event {
        FeatureStep::FeatureStarted => (Milestone, "started"),
        FeatureStep::FeatureProgress => (Action, "moved on"),
        FeatureStep::FeatureTesting => (Action, "is being tested"),
        FeatureStep::FeaturePassed => (Success, "passed"),
        FeatureStep::FeatureFailed => (Failure, "failed"),
        FeatureStep::FeatureSkipped => (Warning, "skipped"),
    };
    let step = fields.metadata.as_ref().and_then(|metadata| metadata.step_description.as_deref());
    (
        tone,
        labelled(
            &format!("Feature {} {verb}", fields.feature_index),
            step.or(Some(&fields.feature.description)),
        ),
    )
}

fn file(fields: &FileFields) -> Option<(FeedTone, String)> {
    let verb = match fields.event {
        FileStep::FileCreated => "Created",
        FileStep::FileModified => "Modified",
        FileStep::FileDeleted => "Deleted",
        FileStep::FileRead => return None,
    };
    Some((Action, format!("{verb} {}", if fields.path == OMITTED { "a file" } else { &fields.path })))
}

fn test(fields: &TestFields) -> Option<(FeedTone, String)> {
    if has_started(fields) {
        return None;
    }
    let metadata = fields.metadata.clone().unwrap_or_default();
    if metadata.passed.is_none() && metadata.screenshot_path.is_some() {
        return Some((Action, labelled("Screenshot", metadata.screenshot_path.as_deref())));
    }
    let counts = [
        (metadata.passed, "passed"),
        (metadata.failed, "failed"),
        (metadata.skipped.filter(|&n| n > 0), "skipped"),
    ];
    let counts: Vec<_> =
        counts.iter().filter_map(|&(count, word)| Some(format!("{} {word}", count?))).collect();
    let tone = metadata.failed.map_or(Action, |failed| if failed > 0 { Failure } else { Success });
    let end = if counts.is_empty() { " ended".into() } else { format!(": {}", counts.join(", ")) };
    Some((tone, format!("{}{end}", tests(fields))))
}

fn error(fields: &ErrorFields) -> (FeedTone, String) {
    let message = if fields.error.message == OMITTED {
        fields.error.code.as_deref()
    } else {
        Some(fields.error.message.as_str())
    };
    match (fields.recovery.as_ref().and_then(|recovery| recovery.outcome), fields.severity) {
        (Some(RecoveryOutcome::Recovered), _) => (Success, labelled("Recovered", message)),
        (_, ErrorSeverity::Warning) => (Warning, labelled("Warning", message)),
        _ => (Failure, labelled("Error", message)),
    }
}

fn git(fields: &GitFields) -> String {
    let metadata = fields.metadata.clone().unwrap_or_default();
    let label = match fields.event {
        GitStep::GitInit => return "Created the git repository".into(),
        GitStep::GitCommit => "Commit",
        GitStep::GitCheckpoint => "Checkpoint",
    };
    let hash = metadata.commit_hash.map(|hash| format!(" {:.7}", &*hash)).unwrap_or_default();
    let files = metadata
        .files_changed
        .map(|files| format!(" ({})", counted(files.into(), "file")))
        .unwrap_or_default();
    labelled(&format!("{label}{hash}{files}"), metadata.message.as_deref())
}
