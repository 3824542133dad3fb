//! Clues: what a build's emissions are derived from, drawn from a payload that is redacted but not yet trimmed.
//!
//! Only a live build asks for them, and they are never logged: the emissions that come of them are.

use super::fields::Fields;
use super::shell::{self, Purpose};
use super::tools;
use crate::event::emission::FileStep;
use crate::event::record::ToolClass;
use crate::event::text::plain;

const MAX_PATH: usize = 1000;
const MAX_THOUGHT: usize = 2000;
/// No real command is longer, unless it carries a file's content.
const MAX_COMMAND: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Clue {
    Call(Box<ToolCall>),
    Result(ToolResult),
    Thought(String),
    /// The model stopped at its limit of output.
    Truncated,
}

/// What a tool is asked to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub argument: Option<String>,
    pub purpose: Purpose,
    pub files: Vec<(FileStep, String)>,
    /// The size of a file that it creates.
    pub size: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub output: String,
    pub lines_added: Option<u32>,
    pub lines_removed: Option<u32>,
}

impl Clue {
    /// `payload` is called only for the types of event that hold a clue.
    pub fn find(type_name: &str, payload: impl FnOnce() -> Option<String>) -> Option<Self> {
        let read: fn(&Fields) -> Option<Self> = match type_name {
            "tool.execution_start" => |data| Some(call(data)),
            "tool.execution_complete" => |data| Some(result(data)),
            "assistant.message" | "assistant.reasoning" => |data| thought(data, "content"),
            "assistant.intent" => |data| thought(data, "intent"),
            "assistant.usage" => |data| {
                matches!(&*data.string("finishReason")?, "length" | "max_tokens").then_some(Self::Truncated)
            },
            _ => return None,
        };
        read(&Fields::parse(&payload()?, None))
    }
}

fn thought(data: &Fields, key: &str) -> Option<Clue> {
    Some(plain(&data.string(key)?, MAX_THOUGHT)).filter(|text| !text.is_empty()).map(Clue::Thought)
}

fn call(data: &Fields) -> Clue {
    let name = data.string("toolName").unwrap_or_default();
    let arguments = data.object("arguments");
    let mut call = ToolCall { argument: tools::main_argument(data), ..ToolCall::default() };
    let command = arguments.string("command").unwrap_or_default();
    match tools::class(&name) {
        ToolClass::Shell => {
            call.purpose = shell::purpose(&command[..command.floor_char_boundary(MAX_COMMAND)]);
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
            call.files.extend(step.zip(arguments.string("path").map(|path| plain(&path, MAX_PATH))));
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
    Some((step, plain(path, MAX_PATH)))
}

fn result(data: &Fields) -> Clue {
    let output = data.object("result").string("content").or_else(|| data.object("error").string("message"));
    let metrics = data.object("toolTelemetry").object("metrics");
    let lines = |key| metrics.count(key).and_then(|count| count.try_into().ok());
    Clue::Result(ToolResult {
        output: output.unwrap_or_default().into_owned(),
        lines_added: lines("linesAdded"),
        lines_removed: lines("linesRemoved"),
    })
}
