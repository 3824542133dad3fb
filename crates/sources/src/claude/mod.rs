//! Claude: the messages of its Agent SDK and of its Messages API, and the transcripts of its runtime, Claude Code.
//!
//! All three arrive as lines whose type is `claude.` and the message's own type, and whose payload is the message. The
//! JS half in `lib/sources/claude/` makes such lines live, and `files/` makes them of a transcript's rows.
//!
//! One message says little by itself. Each block of an answer repeats its call's usage, most carry a placeholder for
//! the output, and some calls show only in the totals. So `conversation.rs` follows each session, with `calls.rs` and
//! `account.rs` for the money, and what a line implies is kept among its facts. `decode.rs` then needs no memory, and a
//! log gives what was shown live even if it begins in the middle of a session.

mod account;
mod calls;
mod clues;
mod conversation;
mod decode;
mod figures;
mod files;
mod message;
mod passages;
mod tools;
mod totals;
mod types;

use foldhash::HashMap;
use observe_capture::{EventType, Role, Vocabulary};
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::inference::Inference;
use observe_model::story::Passage;

use self::conversation::Conversation;
use self::message::Message;
use crate::facts::Implied;
use crate::price::{Pricer, Pricing, Route};
use crate::{Context, Decoded, Decoder, Facts, Files, Names, Rules, Source, masking};

const NAMES: Names = Names {
    flag: "claude",
    vendor: "Claude",
    runtime: "Claude Code",
    home_variable: "CLAUDE_CONFIG_DIR",
    home_folder: ".claude",
    seller: "anthropic",
    credit_provider: None,
    fixed_words: &[
        ("type", "text"),
        ("type", "tool_use"),
        ("type", "tool_result"),
        ("subtype", "success"),
        ("trigger", "manual"),
        ("status", "failed"),
        ("status", "stopped"),
    ],
};

/// Past this many sessions, those at rest are forgotten. A session that only came through `record()` never ends.
const MAX_SESSIONS: usize = 4096;

pub struct Claude;

impl Vocabulary for Claude {
    fn event_type(&self, name: &str) -> Option<&'static EventType> {
        types::find(name).map(|(_, event_type)| event_type)
    }

    /// Its messages are payloads as a whole, so no key of theirs stands on an envelope.
    fn role(&self, _: &str) -> Option<Role> {
        None
    }

    fn is_read_key(&self, key: &str) -> bool {
        types::is_read_key(key)
    }
}

impl Source for Claude {
    fn names(&self) -> &'static Names {
        &NAMES
    }

    fn event_types(&self) -> Vec<(&'static str, &'static EventType)> {
        types::all().collect()
    }

    #[inline]
    fn claims(&self, line: &Envelope) -> bool {
        line.type_name.starts_with(types::PREFIX)
    }

    fn decoder(&self, rules: &Rules, _: &str) -> Box<dyn Decoder> {
        Box::new(ClaudeDecoder { pricer: rules.pricer.clone(), sessions: HashMap::default() })
    }

    fn inference(&self) -> Option<fn() -> Box<dyn Inference>> {
        None
    }

    fn clues(&self, type_name: &str, payload: &dyn Fn() -> Option<String>) -> Vec<Clue> {
        clues::find(type_name, payload).unwrap_or_default()
    }

    fn passage(&self, line: &Envelope, wanted: Passage) -> Option<String> {
        passages::find(line, wanted)
    }

    fn files(&self) -> &'static dyn Files {
        &files::Projects
    }
}

struct ClaudeDecoder {
    pricer: Pricer,
    sessions: HashMap<String, Conversation>,
}

impl Decoder for ClaudeDecoder {
    fn facts(&mut self, line: &Envelope, ts: i64, salt: u64) -> Option<Facts> {
        let kind = types::kind_of(&line.type_name)?;
        let message = Message::parse(kind, line.data, None);
        if self.sessions.len() > MAX_SESSIONS {
            self.sessions.retain(|_, conversation| conversation.is_at_work());
        }
        // A host may record several queries under one id of its own, and at once. Each has its own totals.
        let given = line.session.as_deref().unwrap_or_default();
        let is_wrapped = self.sessions.get(given).is_some_and(Conversation::is_wrapped);
        let own = message.data.string("session_id").filter(|own| !is_wrapped && own != given);
        let key = own.map_or_else(|| given.into(), |own| format!("{given}\n{own}"));
        let conversation = self.sessions.entry(key).or_default();
        let pricing = Pricing { pricer: &self.pricer, route: &Route::through(NAMES.seller), ts };
        let implied = conversation.follow(&message, line.id.as_deref(), pricing);
        let bytes = implied
            .contains(&Implied::Prompt)
            .then(|| message.raw_text())
            .flatten()
            .map(|json| json.len() as u64);
        Some(Facts { implied, bytes, blocks: tools::facts(&message, salt), ..Facts::default() })
    }

    fn decode(&mut self, line: &Envelope, context: Context, out: &mut Vec<Decoded>) -> bool {
        let Some(kind) = types::kind_of(&line.type_name) else { return false };
        if let Some(event) = kind.event_without_payload() {
            out.push(event.into());
            return true;
        }
        let redactor = context.trust.redactor();
        let mut facts = Facts::of_line(line, context.trust, || self.facts(line, context.ts, 0));
        if let Some(redactor) = redactor {
            facts = masking::facts(facts, redactor);
        }
        decode::decode(&Message::parse(kind, line.data, redactor), facts, out);
        true
    }

    fn speaker(&self) -> (&str, &str) {
        (NAMES.flag, "")
    }
}
