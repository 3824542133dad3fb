use observe_capture::{EventType, Role, Vocabulary};
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::inference::Inference;
use observe_model::record::{Event, Usage};
use observe_model::snapshot::Status;
use observe_model::usage::{Call, Tokens};
use observe_sources::copilot::Copilot;
use observe_sources::{Context, Decoded, Decoder, Facts, Files, Names, Rules, Source};
use observe_testing::Run;
use serde_json::json;

/// Only the decoder of a made-up vendor, whose one message holds a prompt, a call for each number in it, and the end of the work.
struct Acme;

impl Decoder for Acme {
    fn facts(&mut self, _: &Envelope, _: i64, _: u64) -> Option<Facts> {
        None
    }

    fn decode(&mut self, line: &Envelope, _: Context, out: &mut Vec<Decoded>) -> bool {
        let usage = |input| {
            let call =
                Call { tokens: Tokens { input, ..Tokens::default() }, has_usage: true, ..Call::default() };
            Event::Usage(Box::new(Usage { call, ..Usage::default() }))
        };
        let calls = serde_json::from_str::<Vec<u64>>(line.data).unwrap().into_iter().map(usage);
        let events = [Event::Prompt { text: None, automatic: false, bytes: 0 }].into_iter().chain(calls);
        out.extend(events.chain([Event::Idle { aborted: false }]).map(Decoded::from));
        true
    }

    fn speaker(&self) -> (&str, &str) {
        ("acme", "")
    }
}

impl Source for Acme {
    fn claims(&self, line: &Envelope) -> bool {
        line.type_name == "acme.exchange"
    }

    fn decoder(&self, _: &Rules, _: &str) -> Box<dyn Decoder> {
        Box::new(Self)
    }

    fn names(&self) -> &'static Names {
        Copilot.names()
    }

    fn passage(&self, _: &Envelope, _: observe_model::story::Passage) -> Option<String> {
        None
    }

    fn files(&self) -> &'static dyn Files {
        Copilot.files()
    }

    fn inference(&self) -> Option<fn() -> Box<dyn Inference>> {
        None
    }

    fn event_types(&self) -> Vec<(&'static str, &'static EventType)> {
        Vec::new()
    }

    fn clues(&self, _: &str, _: &dyn Fn() -> Option<String>) -> Vec<Clue> {
        Vec::new()
    }
}

impl Vocabulary for Acme {
    fn event_type(&self, _: &str) -> Option<&'static EventType> {
        None
    }

    fn role(&self, _: &str) -> Option<Role> {
        None
    }

    fn is_read_key(&self, _: &str) -> bool {
        false
    }
}

#[test]
fn each_record_of_a_message_counts_once_beside_another_source() {
    let mut run = Run::with_sources(&[&Copilot, &Acme]);
    run.prompt().call(1).by("Hicks", None).event("acme.exchange", json!([10, 20, 20]));
    let repeat = run.lines.last().unwrap().clone();
    let rows = run.line(&repeat).snapshot().agents;
    let figures: Vec<_> = rows.iter().map(|row| (row.metrics.api_calls, row.metrics.input_tokens)).collect();
    assert_eq!(figures, [(1, 1000), (3, 50)]);
    assert_eq!(rows[1].status, Status::Completed);
}
