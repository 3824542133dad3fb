//! What must be remembered from line to line: whose a transcript's events are, and where each agent's calls go.

use foldhash::HashMap;
use observe_json::Envelope;
use observe_model::record::{Credits, Event};

use super::decode::{decode, selected_model};
use super::extensions::Topic;
use super::types::{Kind, kind_of};
use super::usage::holds_credits;
use super::{NAMES, facts, transcript};
use crate::fields::Fields;
use crate::price::{Pricer, Pricing, Routes, Sender};
use crate::{Context, Decoded, Decoder, Facts, Rules, Trust};

pub struct CopilotDecoder {
    pricer: Pricer,
    routes: Routes,
    /// The session that a transcript's events belong to: the latest to start.
    session: String,
    /// The custom agent that each such session has chosen.
    agents: HashMap<String, String>,
}

impl CopilotDecoder {
    pub fn new(rules: &Rules, session: &str) -> Self {
        let routes = Routes::through(NAMES.seller);
        Self { pricer: rules.pricer.clone(), routes, session: session.into(), agents: HashMap::default() }
    }

    fn learn_names(&mut self, kind: Kind, line: &Envelope, trust: Trust) {
        let name = |key| Fields::parse(line.data, trust.redactor()).name(key);
        match kind {
            Kind::SessionStart => {
                self.session = name("sessionId").unwrap_or(std::mem::take(&mut self.session));
            }
            Kind::Extension(Topic::CustomAgent) => {
                self.agents.extend(name("agentName").map(|agent| (self.session.clone(), agent)));
            }
            _ => {}
        }
    }

    fn draw_facts(
        &mut self,
        kind: Kind,
        line: &Envelope,
        data: &Fields,
        ts: i64,
        salt: u64,
    ) -> Option<Facts> {
        let sender = sender(line, &self.session);
        if kind.selects_model() {
            self.routes.select(sender, selected_model(data, sender));
            return None;
        }
        let pricing = Pricing { pricer: &self.pricer, route: self.routes.of(sender), ts };
        Some(facts::extract(kind, data, pricing, salt))
    }
}

impl Decoder for CopilotDecoder {
    fn facts(&mut self, line: &Envelope, ts: i64, salt: u64) -> Option<Facts> {
        match kind_of(&line.type_name) {
            Some(kind) => self.draw_facts(kind, line, &Fields::parse(line.data, None), ts, salt),
            None => holds_credits(line.data).then(|| Facts { has_credits: true, ..Facts::default() }),
        }
    }

    fn decode(&mut self, line: &Envelope, context: Context, out: &mut Vec<Decoded>) -> bool {
        let Some(kind) = kind_of(&line.type_name) else {
            let has_credits =
                Facts::of_line(line, context.trust, || self.facts(line, context.ts, 0)).has_credits;
            out.extend(has_credits.then(|| Event::Credits(Credits::NotUnderstood).into()));
            return false;
        };
        if let Some(event) = kind.event_without_payload() {
            out.push(event.into());
            return true;
        }
        if line.is_bare() && line.agent_id.is_none() {
            self.learn_names(kind, line, context.trust);
        }
        // In a transcript, the totals of a shutdown may need a price.
        let has_facts = kind.has_facts() || (context.is_transcript && kind == Kind::Shutdown);
        let mut data = Fields::parse(line.data, None);
        let draw = || self.draw_facts(kind, line, &data, context.ts, 0);
        let facts = if has_facts { Facts::of_line(line, context.trust, draw) } else { Facts::default() };
        data.redactor = context.trust.redactor();
        let decoded = match context.is_transcript.then(|| transcript::decode(kind, &data, &facts)).flatten() {
            Some(event) => event.into(),
            None => decode(kind, &data, facts, context.ts),
        };
        self.routes.note(sender(line, &self.session), &decoded.event);
        out.push(decoded);
        true
    }

    fn speaker(&self) -> (&str, &str) {
        (self.agents.get(&self.session).map_or(NAMES.flag, String::as_str), &self.session)
    }
}

fn sender<'a>(line: &'a Envelope, latest_session: &'a str) -> Sender<'a> {
    (line.session.as_deref().unwrap_or(latest_session), line.agent_id.as_deref())
}
