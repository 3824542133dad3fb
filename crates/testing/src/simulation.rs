//! A build for tests, driven as the engine drives one but on a clock of its own.

use observe_config::build::BuildOptions;
use observe_model::emission::{Draft, feature_list};
use observe_model::own::{Header, Losses, Own};
use observe_model::record::Record;
use observe_model::snapshot::Snapshot;
use observe_redact::Redactor;
use observe_reducer::State;
use observe_reducer::build::derive::Deriver;
use serde_json::{Value, json};

pub const MINUTE: i64 = 60_000;

pub struct Simulation {
    /// Each feature's number and whether it passes, in the order of the file.
    pub list: Vec<(usize, bool)>,
    pub emissions: Vec<Value>,
    /// Set to false to simulate `metadata` capture.
    pub keeps_text: bool,
    ts: i64,
    state: State,
    deriver: Deriver,
    redactor: Redactor,
}

impl Simulation {
    pub fn new(features: usize) -> Self {
        Self::with_list((1..=features).map(|number| (number, false)).collect())
    }

    pub fn with_list(list: Vec<(usize, bool)>) -> Self {
        let state = State::default();
        let (deriver, redactor) =
            (Deriver::new(&BuildOptions::default(), &state), Redactor::new(&[], []).unwrap());
        let mut build = Self {
            list,
            emissions: Vec::new(),
            keeps_text: true,
            ts: 1_800_000_000_000,
            state,
            deriver,
            redactor,
        };
        build.restart_after(0);
        build
    }

    /// The process dies, and another reopens the batch.
    pub fn restart_after(&mut self, ms: i64) {
        self.ts += ms;
        self.apply(Own::Start(Header { batch_id: "shop".into(), ..Header::default() }));
        self.deriver = Deriver::new(&BuildOptions::default(), &self.state);
        self.drain();
        self.save();
    }

    pub fn wait(&mut self, ms: i64) {
        let end = self.ts + ms;
        while self.ts < end {
            self.ts = end.min(self.ts + 10_000);
            self.state.advance(self.ts, &mut Vec::new());
            self.drain();
        }
    }

    pub fn pass_after(&mut self, ms: i64) {
        self.wait(ms);
        self.list.iter_mut().find(|(_, passes)| !passes).unwrap().1 = true;
        self.save();
    }

    /// Writes the list to its file.
    pub fn save(&mut self) {
        let entry = |&(number, passes): &(usize, bool)| {
            let category = if number % 4 == 0 { "style" } else { "functional" };
            json!({ "category": category, "description": format!("Screen {number}"), "passes": passes })
        };
        let file = self.list.iter().map(entry).collect::<Value>().to_string();
        let entries = feature_list::parse(file.as_bytes(), &self.redactor).unwrap();
        if let Some(change) = self.deriver.read_list(entries, self.keeps_text, &self.state) {
            self.apply(Own::Features(change));
        }
        self.drain();
    }

    pub fn publish(&mut self, emission: &Value) {
        self.emit(Draft::parse(&emission.to_string()).unwrap(), true);
        self.deriver.note_published();
        self.drain();
    }

    pub fn snapshot(&self) -> Snapshot {
        self.state.snapshot(Losses::default())
    }

    fn drain(&mut self) {
        while let Some(draft) = self.deriver.next(&self.state) {
            self.emit(draft, false);
        }
    }

    fn emit(&mut self, draft: Draft, published: bool) {
        let logged = self.state.build.seal(draft, published, self.ts, "shop");
        self.emissions.push(json!(logged.emission));
        self.apply(Own::Emission(logged.into()));
    }

    fn apply(&mut self, own: Own) {
        self.state.apply(&[Record::of_own(own, self.ts, 0, "", "")], &mut Vec::new());
    }
}
