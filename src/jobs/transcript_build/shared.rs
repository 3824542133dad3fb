//! The reducer and the deriver that all of a build's sessions go through.

use observe_config::build::BuildOptions;
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::own::{Own, SessionEnd};
use observe_model::record::Record;
use observe_reducer::State;
use observe_reducer::build::derive::Deriver;
use observe_sources::{Rules, clues, reread};

use super::{FeatureList, Scope};

pub struct Shared {
    pub state: State,
    deriver: Deriver,
    pub rules: Rules,
    name: String,
}

impl Shared {
    pub fn new(name: &str, rules: &Rules) -> Self {
        let name: String = rules.redactor.name(name).into();
        let state = State::new(&name);
        Self { deriver: Deriver::new(&BuildOptions::default(), &state), state, rules: rules.clone(), name }
    }

    pub fn apply(&mut self, records: &[Record], line: &Envelope) {
        // A session may wait for its next prompt for days, and that is no time spent on a feature.
        if !self.state.is_busy() && self.state.clock().started_at.is_some() {
            let pause = Record::of_own(Own::Clock { ms: i64::MAX }, records[0].ts, 0, "", "");
            self.state.apply(&[pause], &mut Vec::new());
        }
        self.state.apply(records, &mut Vec::new());
        let mut clues = clues(&line.type_name, &|| reread::payload(line.data, &self.rules.redactor));
        for record in records {
            self.deriver.observe(record, Clue::take_for(&record.event, &mut clues), &self.state);
            self.apply_derived();
        }
        self.deriver.advance(false, &self.state);
    }

    pub fn end_session(&mut self, session: &str, reason: SessionEnd) {
        if self.state.is_ended_by(session, reason) {
            self.apply_own(session, Own::SessionEnd { reason });
        }
        self.deriver.end_lost_session(session, &self.state);
        self.apply_derived();
    }

    pub fn read_features(&mut self, features: &mut FeatureList, scope: Scope) {
        if self.state.clock().started_at.is_none() {
            return;
        }
        let entries = features.news(&self.rules.redactor);
        if let Some(mut change) = entries.and_then(|list| self.deriver.read_list(list, true, &self.state)) {
            // A baseline is kept out of the pace. These features get no emission all the same, since their time is
            // unknown.
            change.baseline &= scope == Scope::OneSession;
            self.apply_own("", Own::Features(change));
        }
        self.deriver.advance(true, &self.state);
        self.apply_derived();
    }

    fn apply_derived(&mut self) {
        while let Some(ts) = self.state.clock().time_of_day()
            && let Some(draft) = self.deriver.next(&self.state)
        {
            let logged = self.state.build.seal(draft, false, ts, &self.name);
            self.apply_own("", Own::Emission(logged.into()));
        }
    }

    /// Applies it as of the latest record.
    fn apply_own(&mut self, session: &str, own: Own) {
        if let Some(ts) = self.state.clock().time_of_day() {
            self.state.apply(&[Record::of_own(own, ts, 0, "", session)], &mut Vec::new());
        }
    }
}
