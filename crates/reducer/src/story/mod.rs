//! Collects what some agents did, in order, from a log as it is read.
//!
//! The reducer keeps no such history, so that its memory doesn't grow with the run. [`Stories`] is shown each line
//! once the reducer has applied it. An entry is made when a step begins, and gets its outcome when that step ends.

mod excerpt;
mod failed_calls;
mod fold;
mod teller;

use std::collections::BTreeMap;
use std::sync::Arc;

use observe_config::budget::is_same_name;
use observe_config::options::Capture;
use observe_model::output::{Output, Who};
use observe_model::record::Record;
use observe_model::snapshot::AgentRow;
use observe_model::story::{FindPassage, Story};

pub use self::failed_calls::FailedCalls;
use self::teller::Teller;
use crate::State;
use crate::places::Place;

/// Whose stories are wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Each agent and each spawn of a member that has this name, in any letter case.
    Named(String),
    /// A session's own agent.
    Agent {
        session: String,
        name: String,
    },
    Subagent {
        session: String,
        id: String,
    },
}

impl Subject {
    pub fn of(row: &AgentRow) -> Self {
        let session = row.session_id.clone();
        match row.subagent_id.clone() {
            Some(id) => Self::Subagent { session, id },
            None => Self::Agent { session, name: row.agent_name.clone() },
        }
    }

    /// A transcript may name a session's own agent late, so until its end that agent may have any name.
    fn may_be(&self, who: &Who, is_transcript: bool) -> bool {
        let is_named =
            |name: &str| (is_transcript && who.subagent.is_none()) || is_same_name(name, who.name());
        match self {
            Self::Named(name) => is_named(name),
            Self::Agent { session, name } => {
                *session == who.session && who.subagent.is_none() && is_named(name)
            }
            Self::Subagent { session, id } => {
                *session == who.session && who.subagent.as_ref().is_some_and(|subagent| subagent.id == *id)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Long texts are cut, only a failed call has output, and repeats are folded.
    Brief,
    /// All that the log has kept.
    Full,
}

pub struct Stories {
    subject: Subject,
    detail: Detail,
    max_entries: usize,
    tellers: BTreeMap<Place, Teller>,
    /// The agents that are at work, whose end can come with any line.
    at_work: Vec<Place>,
}

impl Stories {
    /// Beyond `max_entries`, a story loses its oldest ones.
    pub fn new(subject: Subject, detail: Detail, max_entries: usize) -> Self {
        Self { subject, detail, max_entries, tellers: BTreeMap::new(), at_work: Vec::new() }
    }

    /// Call it once `state` has applied the `records` of a line, which gave the `outputs`.
    pub fn note(&mut self, records: &[Record], outputs: &[Output], state: &State, find: FindPassage) {
        for record in records {
            if let Some(place) = state.sender_of(record)
                && let Some(teller) = self.teller(place, state)
            {
                teller.note_record(record, &state.sessions[place.0], place.1, find);
                if !self.at_work.contains(&place) {
                    self.at_work.push(place);
                }
            }
        }
        for output in outputs {
            if let Output::Span(span) = output
                && let Some(place) =
                    state.place_of(&span.who.session, &span.who.agent, span.who.subagent_id())
                && let Some(teller) = self.tellers.get_mut(&place)
            {
                teller.note_span(span, &state.sessions[place.0].agents[place.1]);
            }
        }
        self.at_work.retain(|place| {
            let agent = &state.sessions[place.0].agents[place.1];
            self.tellers.get_mut(place).is_some_and(|teller| teller.note_phase(agent, state.ts()))
        });
    }

    fn teller(&mut self, place: Place, state: &State) -> Option<&mut Teller> {
        let who = state.sessions[place.0].agents[place.1].who();
        self.subject.may_be(who, state.current.is_some()).then(|| {
            let teller =
                self.tellers.entry(place).or_insert_with(|| Teller::new(self.detail, self.max_entries));
            teller.has_text &= state.header.as_ref().is_none_or(|header| header.capture != Capture::Metadata);
            teller
        })
    }

    /// A story for each of the `rows` of `state` that is the subject.
    pub fn told(&self, rows: &[Arc<AgentRow>], state: &State) -> Vec<Story> {
        let story = |row: &Arc<AgentRow>| {
            let is_subject = match &self.subject {
                Subject::Named(name) => is_same_name(name, &row.agent_name),
                subject => Subject::of(row) == *subject,
            };
            let place = state.place_of(&row.session_id, &row.agent_name, row.subagent_id.as_deref());
            let teller = self.tellers.get(&place.filter(|_| is_subject)?);
            Some(Story {
                cwd: state.workspace(&row.session_id).and_then(|workspace| workspace.cwd.clone()),
                has_text: teller.is_none_or(|teller| teller.has_text),
                left_out: teller.map_or(0, |teller| teller.left_out),
                entries: teller.map(Teller::entries).unwrap_or_default(),
                row: AgentRow::clone(row),
            })
        };
        rows.iter().filter_map(story).collect()
    }
}
