//! Gives one agent's spans their ids and their place in the tree.

use std::sync::Arc;

use observe_model::output::{Content, Ending, Output, Span, SpanKind, Who};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::clock::Moment;

#[derive(Clone, Debug, Default)]
pub struct Spans {
    pub who: Arc<Who>,
    pub custom_agent: Option<String>,
    seed: u64,
    serial: u64,
    /// The tool call that started this sub-agent.
    parent: Option<u64>,
    /// The id and start of the agent's own span.
    open: Option<(u64, i64)>,
}

impl Spans {
    pub fn new(who: Who, parent: Option<u64>) -> Self {
        let subagent = who.subagent.as_ref().map_or("", |subagent| &subagent.id);
        let seed = [&who.agent, &who.session, subagent]
            .iter()
            .fold(0, |seed, id| xxh3_64_with_seed(id.as_bytes(), seed));
        Self { who: Arc::new(who), seed, parent, ..Self::default() }
    }

    pub fn next_id(&mut self) -> u64 {
        self.serial += 1;
        xxh3_64_with_seed(&self.serial.to_le_bytes(), self.seed)
    }

    /// The id of the agent's own span, which begins at `start` unless it has begun already.
    pub fn own_id(&mut self, start: i64) -> u64 {
        let (id, since) = self.open.unwrap_or_else(|| (self.next_id(), start));
        self.open = Some((id, since.min(start)));
        id
    }

    /// A step from `start` until now, for the caller to fill in and [`emit`].
    pub fn step(&mut self, kind: SpanKind, name: &str, start: i64, at: &Moment) -> Span {
        let parent = Some(self.own_id(start));
        Span {
            id: self.next_id(),
            parent,
            who: Arc::clone(&self.who),
            kind,
            name: name.into(),
            detail: None,
            tool_call_id: None,
            is_question: false,
            mcp_server: None,
            provider: None,
            custom_agent: None,
            start: start + at.skew,
            end: at.ts(),
            ending: Ending::Done,
            charge: None,
            content: Content::None,
        }
    }

    pub fn close_own(&mut self, ending: Ending, detail: Option<String>, at: &mut Moment) {
        if let Some((id, start)) = self.open {
            let who = Arc::clone(&self.who);
            let span = self.step(SpanKind::Agent, who.name(), start, at);
            let custom_agent = self.custom_agent.clone();
            emit(Span { id, parent: self.parent, ending, detail, custom_agent, ..span }, at);
            self.open = None;
        }
    }
}

pub fn emit(span: Span, at: &mut Moment) {
    at.out.push(Output::Span(Box::new(span)));
}
