//! Clues: the parts of an event's payload that a build's emissions are derived from.
//!
//! They are drawn from the payload once it is redacted, and before it is trimmed. Only a live build asks for them.
//! They are never logged, since the emissions that come of them are.

use crate::emission::{FileStep, TestType};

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

/// What a command line sets out to do. It may do several of these, or none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Purpose {
    pub tests: Option<TestType>,
    /// The command that runs them, without launchers and redirections.
    pub test_words: Vec<String>,
    pub git: GitUse,
    pub sets_up: bool,
    /// False if it only shows text, which may well be the output of an earlier test run.
    pub runs_programs: bool,
    pub removes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GitUse {
    pub inits: bool,
    pub commits: bool,
}
