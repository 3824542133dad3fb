//! Tool calls and their results: Claude Code's built-in tools, and those that a loop on the API usually defines.

use std::sync::LazyLock;

use observe_model::extension::{DeniedBy, McpTool};
use observe_model::record::{Event, ToolClass, ToolEnd, ToolStart};
use regex::Regex;

use super::message::{Message, output};
use crate::fields::Fields;
use crate::{Facts, tool_calls};

pub fn class(name: &str) -> ToolClass {
    match name {
        "Bash" | "PowerShell" | "bash" => ToolClass::Shell,
        "BashOutput" | "TaskOutput" => ToolClass::ShellPoll,
        "KillShell" | "KillBash" | "TaskStop" => ToolClass::ShellStop,
        "Agent" | "Task" => ToolClass::Spawn,
        "AskUserQuestion" => ToolClass::AskUser,
        "Read"
        | "Write"
        | "Edit"
        | "MultiEdit"
        | "NotebookEdit"
        | "read_file"
        | "write_file"
        | "str_replace_editor"
        | "str_replace_based_edit_tool" => ToolClass::File,
        _ => ToolClass::Other,
    }
}

/// The one argument that says most about a call.
pub fn main_argument(name: &str, input: &Fields) -> Option<String> {
    const KEYS: [&str; 10] = [
        "command",
        "pattern",
        "file_path",
        "path",
        "url",
        "query",
        "selector",
        "skill",
        "subject",
        "description",
    ];
    match class(name) {
        ToolClass::File => path(input).and_then(|json| input.text_of(json)),
        ToolClass::AskUser => input.list("questions").find_map(|question| question.text("question")),
        _ => tool_calls::main_argument(input, &KEYS),
    }
}

/// The JSON of a file tool's path.
pub fn path<'a>(input: &Fields<'a>) -> Option<&'a str> {
    ["file_path", "notebook_path", "path"].iter().find_map(|key| input.raw(key))
}

/// The facts of each tool call or result in a message, in their order.
pub fn facts(message: &Message, salt: u64) -> Vec<Facts> {
    let of_call = |call: Fields| {
        let (name, input) = (call.string("name").unwrap_or_default(), call.object("input"));
        let stopped = || input.name("task_id").or_else(|| input.name("shell_id"));
        Facts {
            fingerprint: Some(tool_calls::call_fingerprint(&name, class(&name), &call, "input", salt)),
            shell: (class(&name) == ToolClass::ShellStop).then(stopped).flatten(),
            ..Facts::default()
        }
    };
    let of_result = |result: Fields| {
        let (output, is_error) = (output(&result), result.flag("is_error") == Some(true));
        // The Agent SDK always sets the flag. A loop on the API may not, and then only the text shows a failure.
        let exit_code = exit_code(&output).filter(|_| is_error || !result.has("is_error"));
        Facts {
            fingerprint: Some(tool_calls::result_fingerprint(&output, is_error, exit_code, salt)),
            exit_code,
            bytes: Some(output.len() as u64),
            denied_by: is_error.then(|| denied_by(message, &output)).flatten(),
            shell: message.tool_details().name("backgroundTaskId"),
            ..Facts::default()
        }
    };
    message.blocks("tool_use").map(of_call).chain(message.blocks("tool_result").map(of_result)).collect()
}

/// A failed command's code is only in the first line of its text.
fn exit_code(output: &str) -> Option<i64> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:Error: )?(?:Exit code|Command (?:exited|failed) with (?:exit )?code):? (-?[0-9]+)")
            .expect("a valid pattern")
    });
    LINE.captures(output)?[1].parse().ok()
}

/// A result without a first line that gives nothing but its exit code.
pub fn without_exit_code(output: &str) -> &str {
    let (first, rest) = output.split_once('\n').unwrap_or((output, ""));
    if exit_code(first).is_some_and(|code| first.ends_with(&code.to_string())) { rest } else { output }
}

fn denied_by(message: &Message, output: &str) -> Option<DeniedBy> {
    let data = &message.data;
    let decision = data
        .list("tool_result_meta")
        .next()
        .map_or_else(|| data.object("permissionDecision"), |about| about.object("permission_decision"));
    let is_rejected = decision.is("decision", "reject");
    if output.starts_with("PreToolUse:") || (is_rejected && decision.is("source", "hook")) {
        return Some(DeniedBy::Hook);
    }
    is_rejected.then_some(DeniedBy::Permission)
}

pub fn starts<'a>(message: &'a Message, facts: Vec<Facts>) -> impl Iterator<Item = Event> + 'a {
    message.blocks("tool_use").zip(padded(facts)).map(|(call, facts)| {
        let (name, input) = (call.name("name").unwrap_or_else(|| "tool".into()), call.object("input"));
        let class = class(&name);
        let subagent_name = ["name", "description", "subagent_type"].iter().find_map(|key| input.name(key));
        let mcp = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        Event::ToolStart(Box::new(ToolStart {
            call_id: call.name("id").unwrap_or_default(),
            class,
            argument: main_argument(&name, &input),
            fingerprint: facts.fingerprint,
            subagent_name: subagent_name.filter(|_| class == ToolClass::Spawn),
            stops_shell: facts.shell,
            mcp: mcp.map(|(server, tool)| McpTool { server: server.into(), name: tool.into() }),
            name,
        }))
    })
}

pub fn ends<'a>(message: &'a Message, facts: Vec<Facts>) -> impl Iterator<Item = Event> + 'a {
    message.blocks("tool_result").zip(padded(facts)).map(|(result, facts)| {
        // A command that exits with a code has run, so the call itself has not failed.
        let success = result.flag("is_error") != Some(true) || facts.exit_code.is_some();
        let text =
            || result.text("content").or_else(|| result.list("content").find_map(|part| part.text("text")));
        Event::ToolEnd(Box::new(ToolEnd {
            call_id: result.name("tool_use_id").unwrap_or_default(),
            success,
            error: (!success).then(text).flatten(),
            exit_code: facts.exit_code,
            bytes: facts.bytes,
            denied_by: facts.denied_by,
            shell: facts.shell,
            fingerprint: facts.fingerprint,
            ..ToolEnd::default()
        }))
    })
}

fn padded(facts: Vec<Facts>) -> impl Iterator<Item = Facts> {
    facts.into_iter().chain(std::iter::repeat_with(Facts::default))
}
