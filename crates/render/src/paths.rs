//! Makes paths relative to their session's folder, since a narrow column would cut the file's name off a full path.

use observe_model::snapshot::{AgentRow, Snapshot};

/// The working directory of the row's session.
pub fn cwd<'a>(snapshot: &'a Snapshot, row: &AgentRow) -> Option<&'a str> {
    let session = snapshot.sessions.iter().rfind(|session| session.session_id == row.session_id)?;
    session.workspace.as_ref()?.cwd.as_deref()
}

/// Text that doesn't begin with a path below `cwd` stays as it is.
pub fn relative<'a>(text: &'a str, cwd: Option<&str>) -> &'a str {
    let below = cwd.and_then(|cwd| text.strip_prefix(cwd)?.strip_prefix(['/', '\\']));
    below.filter(|rest| rest.starts_with(|c| c != ' ')).unwrap_or(text)
}

/// The row's activity, with a tool's path made relative.
pub fn activity(snapshot: &Snapshot, row: &AgentRow) -> Option<String> {
    let activity = row.activity.as_deref()?;
    Some(match activity.split_once(": ") {
        Some((action, subject)) => format!("{action}: {}", relative(subject, cwd(snapshot, row))),
        None => activity.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_below_the_working_directory_is_shortened() {
        assert_eq!(relative("/app/src/a.ts", Some("/app")), "src/a.ts");
        assert_eq!(relative(r"C:\app\a.ts", Some(r"C:\app")), "a.ts");
        for text in ["/app", "/app/", "/app/ (+1 more)", "/apple/a.ts", "cat /app/a.ts"] {
            assert_eq!(relative(text, Some("/app")), text);
        }
    }
}
