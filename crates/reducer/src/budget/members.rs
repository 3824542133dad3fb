//! What the sub-agents of each name have spent. They count as one *member*, however often it is spawned and however
//! its name is capitalised. A member's spend includes that of the sub-agents that it starts, as an agent's does.

use std::collections::BTreeMap;

use observe_config::budget::is_same_name;
use observe_model::output::Output;
use observe_model::usage::Tally;

use crate::session::Session;

/// By name in lower case.
#[derive(Default)]
pub struct Members(BTreeMap<String, Member>);

pub struct Member {
    /// As it was first spelled.
    pub name: String,
    pub spent: Tally,
    /// Without what it spent in the sessions of an agent of its own name, which that agent's spend has already.
    pub spent_apart: Tally,
}

impl Members {
    /// Books the charges among the `outputs` of one session. Returns the names of the members that they were for.
    pub fn book(&mut self, session: &Session, outputs: &[Output]) -> Vec<String> {
        let mut charged = Vec::new();
        for output in outputs {
            let Output::Span(span) = output else { continue };
            let Some((charge, subagent)) = span.charge.as_ref().zip(span.who.subagent.as_ref()) else {
                continue;
            };
            for name in session.members_of(&subagent.id) {
                let new =
                    || Member { name: name.into(), spent: Tally::default(), spent_apart: Tally::default() };
                let member = self.0.entry(name.to_lowercase()).or_insert_with(new);
                member.spent.add(&charge.tally);
                if !is_same_name(name, &span.who.agent) {
                    member.spent_apart.add(&charge.tally);
                }
                charged.push(name.into());
            }
        }
        charged
    }

    pub fn get(&self, name: &str) -> Option<&Member> {
        self.0.get(&name.to_lowercase())
    }

    pub fn all(&self) -> impl Iterator<Item = &Member> {
        self.0.values()
    }

    pub fn mark_lower_bound(&mut self) {
        for member in self.0.values_mut() {
            (member.spent.is_lower_bound, member.spent_apart.is_lower_bound) = (true, true);
        }
    }
}
