//! What an agent is doing, as an icon and a few words, and how a batch stands.
//!
//! Each icon is one code point, wide and an emoji by default since Unicode 9: two columns in every terminal.

use observe_model::snapshot::{BatchState, Status};

use super::{Line, Tone};

/// The icon, word and tone of a status.
pub fn look(status: Status) -> (char, &'static str, Tone) {
    match status {
        Status::Waiting => ('⏳', "waiting", Tone::Dim),
        Status::Thinking => ('💭', "thinking...", Tone::Normal),
        Status::Planning => ('📋', "planning", Tone::Normal),
        Status::Tool => ('🔧', "running a tool", Tone::Normal),
        Status::Delegating => ('👥', "waiting for", Tone::Normal),
        Status::Permission => ('🔐', "needs permission", Tone::Warn),
        Status::UserInput => ('💬', "needs an answer", Tone::Warn),
        Status::Retrying => ('🔁', "retrying", Tone::Warn),
        Status::Compacting => ('📦', "compacting context...", Tone::Normal),
        Status::Completed => ('✅', "idle (completed)", Tone::Good),
        Status::Failed => ('❌', "error", Tone::Bad),
        Status::Aborted => ('🛑', "aborted", Tone::Bad),
        Status::Interrupted => ('🔌', "interrupted", Tone::Bad),
    }
}

/// A status with its icon and activity, such as `❌ error: rate limited`.
pub fn line(status: Status, activity: Option<&str>) -> Line {
    let (icon, word, tone) = look(status);
    let words = match (status, activity.filter(|activity| !activity.is_empty())) {
        (Status::Tool | Status::Planning, Some(activity)) => activity.into(),
        (Status::Delegating, activity) => format!("{word} {}", activity.unwrap_or("a sub-agent")),
        (Status::Waiting, Some(activity)) => format!("{word} {activity}"),
        (_, Some(activity)) => format!("{word}: {activity}"),
        (_, None) => word.into(),
    };
    Line::plain(format!("{icon} ")).with(tone, words)
}

/// As [`line`], with fewer words where the icon says enough: `✅ completed`, `👥 tests`.
pub fn brief(status: Status, activity: Option<&str>) -> Line {
    let (icon, _, tone) = look(status);
    let words = match (status, activity) {
        (Status::Completed, _) => "completed",
        (Status::Compacting, _) => "compacting...",
        (Status::Delegating, Some(names)) => names,
        _ => return line(status, activity),
    };
    Line::plain(format!("{icon} ")).with(tone, words)
}

pub fn of_batch(state: BatchState) -> (&'static str, Tone) {
    match state {
        BatchState::Live => ("live", Tone::Accent),
        BatchState::Finished => ("finished", Tone::Normal),
        BatchState::Crashed => ("crashed", Tone::Bad),
    }
}
