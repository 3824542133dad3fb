//! An emission in a line of words, for the feed and for the card's activity.

use super::snapshot::FeedTone::{self, Action, Failure, Milestone, Success, Thought, Warning};
use crate::event::emission::{
    Body, ErrorFields, ErrorSeverity, FeatureFields, FeatureStep, FileFields, FileStep, GitFields, GitStep,
    LifecycleFields, LifecycleStep, OMITTED, RecoveryOutcome, SessionStep, TestFields, TestStep, TestType,
    ToolFields, ToolStep,
};
use crate::event::text::counted;

/// `label: text`, or the label alone where there is no text to show.
fn labelled(label: &str, text: Option<&str>) -> String {
    match text {
        None | Some("" | OMITTED) => label.into(),
        Some(text) => format!("{label}: {text}"),
    }
}

/// `None` for what is too frequent or too slight for the feed.
pub fn feed_line(body: &Body, published: bool) -> Option<(FeedTone, String)> {
    match body {
        Body::BuildLifecycle(news) => Some(lifecycle(news)),
        Body::Session(news) => {
            let verb = match news.event {
                SessionStep::SessionStarted => "started",
                SessionStep::SessionEnded => "ended",
                SessionStep::SessionCheckpoint => "reached a checkpoint",
            };
            Some((Milestone, format!("Session {} {verb}", news.session_number)))
        }
        Body::Phase(news) if published => {
            Some((Action, labelled(&format!("{:?}", news.phase), news.message.as_deref())))
        }
        Body::Feature(news) => Some(feature(news)),
        // A derived call of a file tool shows as its file.
        Body::Tool(news)
            if published || news.metadata.as_ref().is_none_or(|about| about.file_path.is_none()) =>
        {
            match news.event {
                ToolStep::ToolStarted => Some((Action, tool(news))),
                ToolStep::ToolFailed if published => Some((Failure, format!("Failed: {}", tool(news)))),
                _ => None,
            }
        }
        Body::File(news) => file(news),
        Body::Test(news) => test(news),
        Body::Error(news) => Some(error(news)),
        Body::Git(news) => Some((Milestone, git(news))),
        Body::Thinking(news) if news.summary != OMITTED => Some((Thought, news.summary.clone())),
        _ => None,
    }
}

pub fn tool(news: &ToolFields) -> String {
    let display = news.input.display.as_str();
    if display.starts_with(&*news.tool) { display.into() } else { labelled(&news.tool, Some(display)) }
}

pub fn has_started(news: &TestFields) -> bool {
    matches!(
        news.event,
        TestStep::TestSuiteStarted | TestStep::BrowserTestStarted | TestStep::VerificationStarted
    )
}

pub fn tests(news: &TestFields) -> &'static str {
    match news.test_type {
        TestType::Unit => "Tests",
        TestType::Integration => "Integration tests",
        TestType::Browser => "Browser tests",
        TestType::Verification => "Verification tests",
    }
}

fn lifecycle(news: &LifecycleFields) -> (FeedTone, String) {
    let (tone, label) = match news.event {
        LifecycleStep::BuildStarted => (Milestone, "Build started"),
        LifecycleStep::BuildCompleted => (Success, "Build completed"),
        LifecycleStep::BuildFailed => (Failure, "Build failed"),
        LifecycleStep::BuildCancelled => (Warning, "Build cancelled"),
        LifecycleStep::BuildPaused => (Milestone, "Build paused"),
        LifecycleStep::BuildResumed => (Milestone, "Build resumed"),
    };
    (tone, labelled(label, news.metadata.as_ref().and_then(|about| about.reason.as_deref())))
}

fn feature(news: &FeatureFields) -> (FeedTone, String) {
    let (tone, verb) = match news.event {
        FeatureStep::FeatureStarted => (Milestone, "started"),
        FeatureStep::FeatureProgress => (Action, "moved on"),
        FeatureStep::FeatureTesting => (Action, "is being tested"),
        FeatureStep::FeaturePassed => (Success, "passed"),
        FeatureStep::FeatureFailed => (Failure, "failed"),
        FeatureStep::FeatureSkipped => (Warning, "skipped"),
    };
    let step = news.metadata.as_ref().and_then(|about| about.step_description.as_deref());
    (
        tone,
        labelled(&format!("Feature {} {verb}", news.feature_index), step.or(Some(&news.feature.description))),
    )
}

fn file(news: &FileFields) -> Option<(FeedTone, String)> {
    let verb = match news.event {
        FileStep::FileCreated => "Created",
        FileStep::FileModified => "Modified",
        FileStep::FileDeleted => "Deleted",
        FileStep::FileRead => return None,
    };
    Some((Action, format!("{verb} {}", if news.path == OMITTED { "a file" } else { &news.path })))
}

fn test(news: &TestFields) -> Option<(FeedTone, String)> {
    if has_started(news) {
        return None;
    }
    let about = news.metadata.clone().unwrap_or_default();
    let counts =
        [(about.passed, "passed"), (about.failed, "failed"), (about.skipped.filter(|&n| n > 0), "skipped")];
    let counts: Vec<_> =
        counts.iter().filter_map(|&(count, word)| Some(format!("{} {word}", count?))).collect();
    let tone = about.failed.map_or(Action, |failed| if failed > 0 { Failure } else { Success });
    let end = if counts.is_empty() { " ended".into() } else { format!(": {}", counts.join(", ")) };
    Some((tone, format!("{}{end}", tests(news))))
}

fn error(news: &ErrorFields) -> (FeedTone, String) {
    let message = if news.error.message == OMITTED {
        news.error.code.as_deref()
    } else {
        Some(news.error.message.as_str())
    };
    match (news.recovery.as_ref().and_then(|recovery| recovery.outcome), news.severity) {
        (Some(RecoveryOutcome::Recovered), _) => (Success, labelled("Recovered", message)),
        (_, ErrorSeverity::Warning) => (Warning, labelled("Warning", message)),
        _ => (Failure, labelled("Error", message)),
    }
}

fn git(news: &GitFields) -> String {
    let about = news.metadata.clone().unwrap_or_default();
    let label = match news.event {
        GitStep::GitInit => return "Created the git repository".into(),
        GitStep::GitCommit => "Commit",
        GitStep::GitCheckpoint => "Checkpoint",
    };
    let hash = about.commit_hash.map(|hash| format!(" {:.7}", &*hash)).unwrap_or_default();
    let files =
        about.files_changed.map(|files| format!(" ({})", counted(files.into(), "file"))).unwrap_or_default();
    labelled(&format!("{label}{hash}{files}"), about.message.as_deref())
}
