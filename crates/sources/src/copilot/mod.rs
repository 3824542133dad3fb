//! GitHub Copilot: the events of its SDK and CLI, also as Squad wraps them, and the CLI's files.
//!
//! `types.rs` is the table of event types, and the place to start. `decode.rs` turns each into an event, with help
//! from the files for usage, tools, outcomes and extensions. The runtime's transcripts lack its ephemeral events,
//! which `inference/` makes up for, and `files/` knows where they lie. `cli.rs` has what the CLI
//! needs in order to run us itself. The JS half is `lib/sources/copilot/`.

pub mod cli;
mod clues;
mod decode;
mod decoder;
mod extensions;
mod facts;
mod files;
mod ignored;
mod inference;
mod outcome;
mod passages;
mod providers;
#[cfg(test)]
mod schema;
mod tools;
mod transcript;
mod types;
mod usage;
mod whole;

use observe_capture::{EventType, Role, Vocabulary};
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::inference::Inference;
use observe_model::story::Passage;

pub use self::decode::runtime_workspace;
pub use self::usage::runtime_baseline;
use crate::{Decoder, Files, Names, Rules, Source};

const NAMES: Names = Names {
    flag: "copilot",
    vendor: "Copilot",
    runtime: "the Copilot CLI",
    home_variable: "COPILOT_HOME",
    home_folder: ".copilot",
    seller: "github-copilot",
    credit_provider: Some(providers::COPILOT),
    fixed_words: &[
        ("trigger", "manual"),
        ("outcome", "success"),
        ("outcome", "error"),
        ("outcome", "blocked"),
        ("finishReason", "stop"),
        ("shutdownType", "error"),
        ("aiCreditsStatus", "partial"),
        ("warningType", "session_limits"),
    ],
};

pub struct Copilot;

impl Vocabulary for Copilot {
    #[inline]
    fn event_type(&self, name: &str) -> Option<&'static EventType> {
        types::find(name).map(|(_, event_type)| event_type)
    }

    fn role(&self, key: &str) -> Option<Role> {
        match key {
            "id" => Some(Role::Id),
            "agentId" => Some(Role::SubagentId),
            "ephemeral" => Some(Role::Ephemeral),
            "timestamp" | "parentId" => Some(Role::Envelope),
            _ => None,
        }
    }

    fn is_read_key(&self, key: &str) -> bool {
        types::is_read_key(key)
    }
}

impl Source for Copilot {
    fn names(&self) -> &'static Names {
        &NAMES
    }

    fn event_types(&self) -> Vec<(&'static str, &'static EventType)> {
        types::all().collect()
    }

    fn decoder(&self, rules: &Rules, session: &str) -> Box<dyn Decoder> {
        Box::new(decoder::CopilotDecoder::new(rules, session))
    }

    fn inference(&self) -> Option<fn() -> Box<dyn Inference>> {
        Some(|| Box::<inference::CopilotInference>::default())
    }

    fn clues(&self, type_name: &str, payload: &dyn Fn() -> Option<String>) -> Vec<Clue> {
        Vec::from_iter(clues::find(type_name, payload))
    }

    fn passage(&self, line: &Envelope, wanted: Passage) -> Option<String> {
        passages::find(line, wanted)
    }

    fn files(&self) -> &'static dyn Files {
        &files::CliFolder
    }
}
