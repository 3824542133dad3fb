//! Clues: the parts of an event's payload that a build's emissions are derived from.
//!
//! They are drawn from the payload once it is redacted, and before it is trimmed. Only a live build asks for them.
//! They are never logged, since the emissions that come of them are.

use crate::emission::{FileStep, SessionEndReason, TestType};
use crate::record::{Event, ToolClass};

#[derive(Clone, Debug, PartialEq)]
pub enum Clue {
    Call(Box<ToolCall>),
    Result(ToolResult),
    Thought(String),
    /// The model stopped at its limit of output.
    Truncated,
    /// The limit that an error is about.
    Limit(SessionEndReason),
}

impl Clue {
    /// Takes the first of a line's `clues` that belongs with `event`, which is one of that line's.
    pub fn take_for(event: &Event, clues: &mut Vec<Self>) -> Option<Self> {
        let belongs = |clue: &Self| match (clue, event) {
            (Self::Thought(_), Event::ToolStart(start)) => start.class == ToolClass::Intent,
            (Self::Thought(_), Event::Message(_) | Event::Intent(_) | Event::Other)
            | (Self::Call(_), Event::ToolStart(_))
            | (Self::Result(_), Event::ToolEnd(_))
            | (Self::Truncated, Event::Usage(_))
            | (Self::Limit(_), Event::Error { .. }) => true,
            _ => false,
        };
        clues.iter().position(belongs).map(|index| clues.remove(index))
    }
}

/// What a tool is asked to do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    pub argument: Option<String>,
    pub purpose: Purpose,
    pub files: Vec<(FileStep, String)>,
    /// The size of a file that it creates.
    pub size: Option<usize>,
    pub browser: Option<BrowserStep>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BrowserStep {
    /// It navigates, clicks, types or reads the page.
    Act,
    /// Holds the path or the name that the picture is given.
    Screenshot(Option<String>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub output: String,
    pub lines_added: Option<u32>,
    pub lines_removed: Option<u32>,
    /// Whether the file that the call wrote was there before, if the runtime says so.
    pub overwrote: Option<bool>,
    /// Where the runtime has saved a picture that the call gave.
    pub picture_path: Option<String>,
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
