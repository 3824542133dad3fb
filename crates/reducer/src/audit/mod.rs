//! Keeps each charge of one log, with when, where and by whom it was made, and what of it may be waste.
//!
//! An [`Audit`] is shown what the reducer gives for each line. It works from spans, so a call that is reported twice or
//! that a fork has copied counts here as it does in every other view. `conversation.rs` has the formulas.

mod books;
mod conversation;
mod paths;

use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use foldhash::HashMap;
use observe_model::output::{Content, Ending, Output, Span, SpanKind};
use observe_model::own::Own;
use observe_model::record::{Event, Record, Workspace};
use observe_model::usage::{Charge, Tally, TokenRates, UNKNOWN_MODEL};

use self::books::Place;
pub use self::books::{Books, Claim, Entry, EntryKind, EntryNames, Label, Suspect};
use self::conversation::Conversation;
use crate::State;

/// Gives a model's rates at some time, where its calls don't state them.
pub type FindRates<'a> = &'a dyn Fn(&str, i64) -> Option<TokenRates>;

pub struct Audit<'a> {
    books: Books,
    /// By session and sub-agent.
    conversations: HashMap<(String, Option<String>), Conversation>,
    /// Where each session has worked, from what time on.
    places: HashMap<String, Vec<(i64, Workspace, Arc<Place>)>>,
    find_rates: FindRates<'a>,
    rates: HashMap<String, Option<TokenRates>>,
}

impl<'a> Audit<'a> {
    pub fn new(find_rates: FindRates<'a>) -> Self {
        let (conversations, places, rates) = Default::default();
        Self { books: Books::default(), conversations, places, find_rates, rates }
    }

    /// Call it once `state` has applied the `records` of a line, which gave the `outputs`.
    #[inline]
    pub fn note(&mut self, records: &[Record], outputs: &[Output], state: &State) {
        for output in outputs {
            if let Output::Span(span) = output {
                self.note_span(span, records.first().and_then(|record| record.id));
            }
        }
        let may_move = |record: &&Record| match &record.event {
            Event::Own(own) => matches!(**own, Own::Workspace(_) | Own::Baseline(_)),
            event => matches!(
                event,
                Event::SessionStart { .. } | Event::WorkspaceChange(_) | Event::BranchChange(_)
            ),
        };
        if let Some(record) = records.iter().find(may_move)
            && let Some(&index) = state.by_id.get(record.session).and_then(|rows| rows.last())
            && let Some(workspace) = &state.sessions[index].workspace
        {
            let places = self.places.entry(record.session.into()).or_default();
            // An observer first learns the folder, and a moment later the branch.
            places.pop_if(|(_, known, _)| known.branch.is_none() && known.cwd == workspace.cwd);
            places.push((record.ts, workspace.clone(), Place::of(workspace)));
        }
    }

    fn note_span(&mut self, span: &Span, line_id: Option<&str>) {
        let is_failure = span.kind == SpanKind::Agent && matches!(span.ending, Ending::Failed { .. });
        let nothing = || Charge::new("", Tally::default());
        let entry = span.charge.clone().or_else(|| is_failure.then(nothing)).map(|charge| {
            let entry = Entry::new(charge.made_at.unwrap_or(span.end), Arc::clone(&span.who), &charge);
            let key = match (span.content, line_id.filter(|_| charge.made_at.is_none())) {
                (Content::Call(call), _) if call.id.is_some() => entry.key_from(call.id),
                (_, Some(line_id)) => entry.key_from(line_id),
                (_, None) => entry.key_from(entry.ts),
            };
            Entry { key, kind: if is_failure { EntryKind::Failure } else { EntryKind::Spend }, ..entry }
        });
        self.books.entries.extend(entry);
        if span.content == Content::None && !matches!(span.kind, SpanKind::Compaction | SpanKind::Agent) {
            return;
        }
        let subagent = span.who.subagent.as_ref().map(|subagent| subagent.id.clone());
        let conversation = self.conversations.entry((span.who.session.clone(), subagent)).or_default();
        match span.content {
            Content::Call(call) => {
                let listed = || match self.rates.entry(span.name.clone()) {
                    Slot::Occupied(known) => *known.get(),
                    Slot::Vacant(new) => *new.insert((self.find_rates)(&span.name, span.end)),
                };
                conversation.call(span, &call, call.rates.or_else(listed), &mut self.books);
            }
            Content::Result { .. } => {
                let place = self.places.get(&span.who.session).and_then(|places| places.last());
                conversation.result(span, place.map(|(_, workspace, _)| workspace));
            }
            Content::None if span.kind == SpanKind::Compaction && span.ending != Ending::Done => {}
            Content::None => conversation.pause(span.kind == SpanKind::Compaction, &mut self.books),
        }
    }

    /// Call it once the log has been ended, so that `state` has booked everything.
    pub fn finish(mut self, state: &State) -> Books {
        self.conversations.values_mut().for_each(|conversation| conversation.pause(false, &mut self.books));
        self.books.settle_loops();
        let mut entries = std::mem::take(&mut self.books.entries);
        let doubts: HashMap<_, _> =
            state.sessions.iter().map(|session| (&*session.who().session, session)).collect();
        let totals: HashMap<_, _> =
            doubts.iter().map(|(&id, session)| (id, session.ledger.total())).collect();
        for entry in &mut entries {
            let id = entry.who.session.as_str();
            if let Some(places) = self.places.get(id) {
                let place = places.iter().rfind(|(since, ..)| *since < entry.ts).or(places.first());
                entry.place = place.map(|(.., place)| Arc::clone(place));
            }
            if let Some((session, total)) =
                doubts.get(id).zip(totals.get(id)).filter(|_| entry.kind != EntryKind::Failure)
            {
                entry.tally.is_lower_bound |= total.is_lower_bound || state.has_lost_lines();
                // The runtime's totals may have given a price to calls that had none.
                entry.tally.calls_without_price =
                    entry.tally.calls_without_price.min(total.calls_without_price);
                entry.is_understated = session.is_understated(&entry.who);
            }
        }
        // A session that has no known call may have spent all the same.
        for session in state.sessions.iter().filter(|session| session.ledger.by_model().is_empty()) {
            let (total, ts) = (session.ledger.total(), state.clock.started_at.unwrap_or(0));
            if total.lacks_cost() {
                let entry =
                    Entry::new(ts, Arc::new(session.who().clone()), &Charge::new(UNKNOWN_MODEL, total));
                entries.push(Entry { key: entry.key_from(ts), ..entry });
            }
        }
        Books { entries, ..self.books }
    }
}
