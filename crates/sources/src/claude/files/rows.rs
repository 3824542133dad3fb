//! Turns a transcript's rows into the lines that the same messages would have had live.
//!
//! Most of a transcript's bytes are copies of what was sent to the model. Such rows give no line.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use observe_capture::Vocabulary;
use observe_json::{Envelope, Parts};
use observe_model::own::Own;
use serde::Serialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::forks::Copies;
use crate::claude::NAMES;
use crate::claude::message::SYNTHETIC;
use crate::claude::types::{Kind, PREFIX, kind_of};
use crate::fields::Fields;
use crate::{AllSources, Translated, Translator};

const UUID_BYTES: usize = 36;
const TURN_LIMIT: &str = "max_turns_reached";

pub fn is_row(line: &Envelope) -> bool {
    let is_plain_type =
        !line.type_name.contains(['.', ':']) && AllSources.event_type(&line.type_name).is_none();
    let marks_row = |key| matches!(key, r#""sessionId""# | r#""leafUuid""# | r#""snapshot""#);
    line.is_bare() && is_plain_type && Parts::of(line.text, '{').step_by(2).any(marks_row)
}

pub fn time_of(row: &Fields) -> Option<i64> {
    row.string("timestamp")?.parse().ok().map(jiff::Timestamp::as_millisecond)
}

/// The translator of one file.
#[derive(Default)]
pub struct Rows {
    log: Option<PathBuf>,
    /// The id that the file is named after, if its name is one.
    file_id: Option<String>,
    session: String,
    /// Hashes of the rows' ids. The runtime can write a row again, and people join files.
    seen: HashSet<u64>,
    copies: Copies,
    leg: Leg,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Leg {
    #[default]
    NotBegun,
    Open,
    Ended,
}

impl Rows {
    pub fn new(log: Option<&Path>) -> Self {
        let is_id = |name: &&str| {
            name.len() == UUID_BYTES && name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        };
        let file_id = log.and_then(super::stem).filter(is_id).map(Into::into);
        Self { log: log.map(Into::into), file_id, ..Self::default() }
    }

    fn line(&self, ts: Option<i64>, type_name: &str, id: Option<&str>, data: &str) -> Translated {
        #[derive(Serialize)]
        struct Head<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            ts: Option<i64>,
            agent: &'a str,
            session: &'a str,
            r#type: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<&'a str>,
        }
        let head = Head { ts, agent: NAMES.flag, session: &self.session, r#type: type_name, id };
        let head = serde_json::to_string(&head).expect("plain data");
        Translated { ts, text: [&head[..head.len() - 1], r#","data":"#, data, "}"].concat() }
    }

    /// A sub-agent's file has no row for its start. What the stream would have said is in a file beside it.
    fn subagent_start(&self, row: &Fields, ts: i64) -> Option<Translated> {
        let notes = self.log.as_deref().and_then(super::notes_of);
        let about: Value =
            notes.and_then(|notes| serde_json::from_slice(&fs::read(notes).ok()?).ok()).unwrap_or_default();
        let data = json!({
            "task_id": row.string("agentId")?,
            "task_type": "local_agent",
            "tool_use_id": about["toolUseId"],
            "parent_task_id": about["parentAgentId"],
            "description": about["description"],
            "subagent_type": about["agentType"],
            "prompt": row.object("message").string("content"),
            "sessionId": self.session,
        });
        Some(self.line(Some(ts), "claude.system.task_started", None, &data.to_string()))
    }

    /// The time in which no runtime had the session is no part of it.
    fn skip_to(ts: i64) -> Translated {
        let mut line = Vec::new();
        Own::Clock { ms: i64::from(u32::MAX) << 16 }.write_line(ts, "", "", &mut line);
        Translated { ts: Some(ts), text: String::from_utf8_lossy(line.trim_ascii_end()).into() }
    }
}

impl Translator for Rows {
    fn has_read_relatives(&self) -> bool {
        self.copies.has_sought_parent
    }

    fn translate(&mut self, line: &Envelope, out: &mut VecDeque<Translated>) {
        let row = LazyCell::new(|| Fields::parse(line.text, None));
        let type_name = match &*line.type_name {
            "system" => format!("{PREFIX}system.{}", row.string("subtype").unwrap_or_default()),
            "attachment"
                if line.text.contains(TURN_LIMIT) && row.object("attachment").is("type", TURN_LIMIT) =>
            {
                [PREFIX, TURN_LIMIT].concat()
            }
            "api-request" => [PREFIX, "request"].concat(),
            other => [PREFIX, other].concat(),
        };
        let kind = kind_of(&type_name).unwrap_or(Kind::Other);
        if kind == Kind::Other && self.copies.has_ended {
            return;
        }
        let ts =
            line.timestamp.as_ref().and_then(|text| text.parse().ok()).map(jiff::Timestamp::as_millisecond);
        let id = row.string("uuid");
        if self.copies.takes(&row, ts, self.file_id.as_deref())
            || kind == Kind::Other
            || id.as_ref().is_some_and(|id| !self.seen.insert(xxh3_64(id.as_bytes())))
        {
            return;
        }
        let is_synthetic = kind == Kind::Assistant && row.object("message").is("model", SYNTHETIC);
        if let Some(session) = row.string("sessionId").filter(|session| *session != self.session) {
            (self.session, self.leg) = (session.into(), Leg::NotBegun);
        }
        if kind == Kind::CostState {
            // It has no time, and is of no use before the session's first row.
            if self.leg != Leg::NotBegun {
                self.leg = Leg::Ended;
                out.push_back(self.line(None, &type_name, None, line.text));
            }
            return;
        }
        let Some(ts) = ts else { return };
        // A resume after a kill begins with an answer that the runtime has made up.
        let is_resumed = is_synthetic && row.flag("isApiErrorMessage") != Some(true);
        match std::mem::replace(&mut self.leg, Leg::Open) {
            Leg::NotBegun if row.has("agentId") => out.extend(self.subagent_start(&row, ts)),
            Leg::Open if !is_resumed => {}
            _ => out.push_back(Self::skip_to(ts)),
        }
        match kind {
            Kind::Assistant if !is_synthetic => {
                let totals = self.copies.end(self.log.as_deref(), ts);
                out.extend(totals.map(|totals| self.line(Some(ts), "claude.baseline", None, &totals)));
            }
            Kind::Compacted => {
                let began = ts - row.object("compactMetadata").count("durationMs").unwrap_or(0) as i64;
                let status = json!({ "status": "compacting", "agentId": line.agent_id });
                out.push_back(self.line(Some(began), "claude.system.status", None, &status.to_string()));
            }
            // A request's row is mostly hashes. Those of side calls must not pass for the agent's turns.
            Kind::Request => {
                let is_turn = |source: &str| {
                    ["sdk", "repl_main_thread", "agent:"].iter().any(|start| source.starts_with(start))
                };
                let request = json!({ "agentId": line.agent_id, "sessionId": self.session });
                if row.string("querySource").is_some_and(|source| is_turn(&source)) {
                    out.push_back(self.line(Some(ts), &type_name, None, &request.to_string()));
                }
                return;
            }
            _ => {}
        }
        out.push_back(self.line(Some(ts), &type_name, id.as_deref(), line.text));
    }
}
