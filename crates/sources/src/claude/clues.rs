//! Which messages hold clues for a build, and what they are.

use observe_json::escape::unescaped;
use observe_model::clue::{Clue, ToolCall, ToolResult};
use observe_model::emission::{FileStep, SessionEndReason};
use observe_model::record::ToolClass;

use super::message::{Message, output};
use super::tools;
use super::types::{Kind, kind_of};
use crate::fields::Fields;
use crate::tool_calls;

pub fn find(type_name: &str, payload: impl FnOnce() -> Option<String>) -> Option<Vec<Clue>> {
    let read: fn(&Message) -> Vec<Clue> = match kind_of(type_name)? {
        Kind::Assistant | Kind::ApiMessage => answer,
        Kind::User => |message| message.blocks("tool_result").map(|block| result(&block, message)).collect(),
        Kind::StreamEnd => {
            |message| Vec::from_iter(truncation(&message.data.object("event").object("delta")))
        }
        Kind::Result => |message| Vec::from_iter(limit(&message.data).map(Clue::Limit)),
        Kind::TurnLimit => |_| vec![Clue::Limit(SessionEndReason::MaxIterations)],
        _ => return None,
    };
    Some(read(&Message::parse(kind_of(type_name)?, &payload()?, None)))
}

fn answer(message: &Message) -> Vec<Clue> {
    if message.is_synthetic() {
        let is_too_long = message.text().is_some_and(|text| text.starts_with("Prompt is too long"));
        return Vec::from_iter(is_too_long.then_some(Clue::Limit(SessionEndReason::ContextFull)));
    }
    let thought =
        |block_type| message.blocks(block_type).find_map(|block| tool_calls::thought(&block, block_type));
    let clues = thought("text").or_else(|| thought("thinking")).into_iter().chain(truncation(&message.inner));
    clues.chain(message.blocks("tool_use").map(|block| call(&block))).collect()
}

fn truncation(answer: &Fields) -> Option<Clue> {
    answer.is("stop_reason", "max_tokens").then_some(Clue::Truncated)
}

fn limit(result: &Fields) -> Option<SessionEndReason> {
    let is_full =
        ["prompt_too_long", "blocking_limit"].iter().any(|reason| result.is("terminal_reason", reason));
    let at_turns = result.is("subtype", "error_max_turns").then_some(SessionEndReason::MaxIterations);
    at_turns.or(is_full.then_some(SessionEndReason::ContextFull))
}

fn call(block: &Fields) -> Clue {
    let (name, input) = (block.string("name").unwrap_or_default(), block.object("input"));
    let mut call = ToolCall {
        argument: tools::main_argument(&name, &input),
        browser: tool_calls::browser_step(&name, &input),
        ..ToolCall::default()
    };
    let command = input.string("command").unwrap_or_default();
    match tools::class(&name) {
        ToolClass::Shell => call.purpose = tool_calls::purpose(&name, &command),
        ToolClass::File => {
            let step = match if name.starts_with("str_replace") { &*command } else { &*name } {
                "Read" | "read_file" | "view" => FileStep::FileRead,
                "Write" | "write_file" | "create" => FileStep::FileCreated,
                _ => FileStep::FileModified,
            };
            call.files
                .extend(tools::path(&input).and_then(unescaped).map(|path| (step, tool_calls::path(&path))));
            call.size = input.string("content").or_else(|| input.string("file_text")).map(|text| text.len());
        }
        _ => {}
    }
    Clue::Call(Box::new(call))
}

fn result(block: &Fields, message: &Message) -> Clue {
    let (output, details) = (output(block).into_owned(), message.tool_details());
    let overwrote = details.has("structuredPatch").then(|| !details.is("type", "create"));
    let patched: Vec<_> = details.list("structuredPatch").flat_map(|hunk| hunk.items("lines")).collect();
    let count = |start: &str| patched.iter().filter(|line| line.starts_with(start)).count() as u32;
    let (lines_added, lines_removed) = match overwrote {
        Some(true) => (Some(count("\"+")), Some(count("\"-"))),
        Some(false) => (details.string("content").map(|text| text.lines().count() as u32), Some(0)),
        None => (None, None),
    };
    // The runtime saves each picture that a tool gives, and adds a line that says where.
    let saved = output.lines().find_map(|line| line.strip_prefix("[Image: source: ")?.strip_suffix(']'));
    let picture_path = saved.map(tool_calls::path);
    Clue::Result(ToolResult { output, lines_added, lines_removed, overwrote, picture_path })
}
