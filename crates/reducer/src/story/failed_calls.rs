//! Keeps the output of each agent's latest failed call, for the summary's first failure.

use foldhash::HashMap;
use observe_model::output::Ending;
use observe_model::record::{Event, Record};
use observe_model::snapshot::Failure;
use observe_model::story::{FailedCall, FindPassage, Passage};

use super::excerpt::excerpt;
use crate::State;
use crate::places::Place;

/// A call that this many others have followed is unlikely to be why its agent failed.
const CALLS_REMEMBERED: u64 = 5;

/// Each with how many calls its agent had made by then.
#[derive(Default)]
pub struct FailedCalls(HashMap<Place, (u64, FailedCall)>);

impl FailedCalls {
    /// Call it once `state` has applied the `records` of a line.
    #[inline]
    pub fn note(&mut self, records: &[Record], state: &State, find: FindPassage) {
        for record in records {
            let may_matter = match &record.event {
                Event::ToolEnd(end) => !self.0.is_empty() || !end.success || end.exit_code.unwrap_or(0) != 0,
                Event::Prompt { .. } => !self.0.is_empty(),
                _ => false,
            };
            if may_matter && let Some(place) = state.sender_of(record) {
                self.note_step(&record.event, place, state, find);
            }
        }
    }

    fn note_step(&mut self, event: &Event, place: Place, state: &State, find: FindPassage) {
        let agent = &state.sessions[place.0].agents[place.1];
        // What came before a failure is kept until the agent has recovered.
        if agent.failure.is_some() {
            return;
        }
        let Event::ToolEnd(end) = event else { return drop(self.0.remove(&place)) };
        let Some((tool, ending)) = agent.tools.just_ended(&end.call_id) else { return };
        let (calls, label) = (agent.tools.calls, tool.label());
        if matches!(ending, Ending::Failed { .. }) {
            match find(Passage::Output(&end.call_id)) {
                Some(output) => self.0.insert(place, (calls, FailedCall { label, output: excerpt(&output) })),
                None => self.0.remove(&place),
            };
        } else if self
            .0
            .get(&place)
            .is_some_and(|(then, call)| call.label == label || calls - then >= CALLS_REMEMBERED)
        {
            self.0.remove(&place);
        }
    }

    /// The call that came before this failure of the batch in `state`.
    pub fn before(self, failure: &Failure, state: &State) -> Option<FailedCall> {
        let is_its = |(session, agent): &Place| {
            state.sessions[*session].agents[*agent].failure.as_deref() == Some(failure)
        };
        self.0.into_iter().find(|(place, _)| is_its(place)).map(|(_, (_, call))| call)
    }
}
