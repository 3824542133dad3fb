//! Which events hold a clue for a build, and what it is.

use observe_model::clue::{Clue, ToolCall, ToolResult};
use observe_model::emission::FileStep;
use observe_model::record::ToolClass;

use super::tools;
use crate::fields::Fields;
use crate::tool_calls::{self, thought};

pub fn find(type_name: &str, payload: impl FnOnce() -> Option<String>) -> Option<Clue> {
    let read: fn(&Fields) -> Option<Clue> = match type_name {
        "tool.execution_start" => |data| Some(call(data)),
        "tool.execution_complete" => |data| Some(result(data)),
        "assistant.message" | "assistant.reasoning" => |data| thought(data, "content"),
        "assistant.intent" => |data| thought(data, "intent"),
        "assistant.usage" => |data| {
            matches!(&*data.string("finishReason")?, "length" | "max_tokens").then_some(Clue::Truncated)
        },
        _ => return None,
    };
    read(&Fields::parse(&payload()?, None))
}

fn call(data: &Fields) -> Clue {
    let name = data.string("toolName").unwrap_or_default();
    let arguments = data.object("arguments");
    let mut call = ToolCall {
        argument: tools::main_argument(data),
        browser: tool_calls::browser_step(&name, &arguments),
        ..ToolCall::default()
    };
    let command = arguments.string("command").unwrap_or_default();
    match tools::class(&name) {
        ToolClass::Shell => {
            call.purpose = tool_calls::purpose(&name, &command);
        }
        ToolClass::Intent => {
            if let Some(thought) = thought(&arguments, "intent") {
                return thought;
            }
        }
        _ if name == "apply_patch" => {
            let patch = data
                .string("arguments")
                .or_else(|| arguments.string("input"))
                .or_else(|| arguments.string("patch"));
            call.files = patch.unwrap_or_default().lines().filter_map(patched_file).take(100).collect();
        }
        _ => {
            let step = match if name == "str_replace_editor" { &*command } else { &*name } {
                "view" | "read_file" => Some(FileStep::FileRead),
                "create" | "write_file" => Some(FileStep::FileCreated),
                "edit" | "str_replace" | "insert" => Some(FileStep::FileModified),
                _ => None,
            };
            call.files.extend(step.zip(arguments.string("path").map(|path| tool_calls::path(&path))));
            call.size = arguments.string("file_text").map(|text| text.len());
        }
    }
    Clue::Call(Box::new(call))
}

fn patched_file(line: &str) -> Option<(FileStep, String)> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File: ")?;
    let step = match verb {
        "Add" => FileStep::FileCreated,
        "Update" => FileStep::FileModified,
        "Delete" => FileStep::FileDeleted,
        _ => return None,
    };
    Some((step, tool_calls::path(path)))
}

fn result(data: &Fields) -> Clue {
    let output = data.object("result").string("content").or_else(|| data.object("error").string("message"));
    let metrics = data.object("toolTelemetry").object("metrics");
    let lines = |key| metrics.count(key).and_then(|count| count.try_into().ok());
    Clue::Result(ToolResult {
        output: output.unwrap_or_default().into_owned(),
        lines_added: lines("linesAdded"),
        lines_removed: lines("linesRemoved"),
        ..ToolResult::default()
    })
}
