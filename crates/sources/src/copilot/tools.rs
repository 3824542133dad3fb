//! The runtime's built-in tools: what each is for, and how a shell words its result.

use std::sync::LazyLock;

use observe_model::record::ToolClass;
use regex::Regex;

use crate::fields::Fields;
use crate::tool_calls;

pub fn class(name: &str) -> ToolClass {
    match name {
        "bash" | "powershell" | "shell" => ToolClass::Shell,
        "read_bash" | "write_bash" | "read_powershell" | "write_powershell" => ToolClass::ShellPoll,
        "stop_bash" | "stop_powershell" => ToolClass::ShellStop,
        "task" => ToolClass::Spawn,
        "read_agent" => ToolClass::AgentPoll,
        "ask_user" => ToolClass::AskUser,
        "report_intent" => ToolClass::Intent,
        "view" | "edit" | "create" | "str_replace_editor" | "apply_patch" => ToolClass::File,
        _ => ToolClass::Other,
    }
}

/// The one argument that says most about a call.
pub fn main_argument(data: &Fields) -> Option<String> {
    const MOST_USEFUL: [&str; 9] =
        ["command", "pattern", "path", "question", "intent", "url", "query", "name", "description"];
    tool_calls::main_argument(&data.object("arguments"), &MOST_USEFUL).or_else(|| data.text("arguments"))
}

/// The shell that a result is about, and its exit code unless it runs on.
pub fn shell_state(result: &str) -> Option<(&str, Option<i64>)> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let ended = r"<(?:shellId: ([!-=?-~]+) completed|exited) with exit code (-?[0-9]+)>";
        let running = r"<command (?:with|started in (?:detached )?background with) shellId: ([!-=?-~]+)";
        Regex::new(&format!("^(?:{ended}|{running})")).expect("a valid pattern")
    });
    // The runtime's mark is the last line; the same words earlier are the command's own output.
    let last_line = result.trim_end().rsplit('\n').next()?;
    let start =
        ["<shellId: ", "<command ", "<exited "].iter().filter_map(|mark| last_line.rfind(mark)).max()?;
    let found = MARK.captures(&last_line[start..])?;
    let shell = found.get(1).or(found.get(3)).map_or("", |id| id.as_str());
    Some((shell, found.get(2).and_then(|code| code.as_str().parse().ok())))
}

/// A shell's result without the runtime's mark that gives its exit code.
pub fn without_end_mark(result: &str) -> &str {
    let has_ended = shell_state(result).is_some_and(|(_, code)| code.is_some());
    result.rsplit_once('<').filter(|_| has_ended).map_or(result, |(output, _)| output)
}

#[cfg(test)]
mod tests {
    use super::shell_state;

    #[test]
    fn a_result_tells_whether_its_shell_has_ended() {
        assert_eq!(shell_state("no\n<shellId: 4 completed with exit code 3>"), Some(("4", Some(3))));
        assert_eq!(shell_state("ok\n<exited with exit code 0>\n"), Some(("", Some(0))));
        assert_eq!(
            shell_state("<command with shellId: 2 is still running after 30 seconds.>"),
            Some(("2", None))
        );
        assert_eq!(shell_state("<command started in background with shellId: web>"), Some(("web", None)));
        assert_eq!(shell_state("<shellId: 4 completed with exit code 3>\nis what the log said"), None);
    }
}
