use std::time::Duration;

use observe_capture::tape::Tag;
use observe_config::{Host, Options, Settings};
use observe_model::own::EndReason;
use serde_json::Value;

use super::Handle;
use super::channel::Message;
use super::mailbox::CLOSE_TICKET;
use super::packet::{Packet, Slab};
use crate::clock::now_ms;

/// The tape of an event of type `x` with no payload; `words` follow its three names.
fn packet(words: &[u32]) -> Packet {
    let words = [&[Tag::Text.word(1); 3], words].concat();
    Slab::default().packet_of(&words, b"asx")
}

#[test]
fn a_panic_or_a_malformed_tape_costs_neither_the_engine_nor_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { batch_id: Some("batch".into()), ..Options::default() };
    let settings = Settings::resolve(options, Host { cwd: folder.path().into(), ..Host::default() }).unwrap();
    let Ok(handle) = Handle::start(settings, Box::new(|| {})) else { panic!("it did not start") };

    let whole = [Tag::Object.word(0), Tag::End.word(0), Tag::End.word(0)];
    handle.producer.send(packet(&whole), false);
    handle.send(Message::Panic);
    handle.send(Message::Panic);
    handle.producer.send(packet(&whole[..1]), false);
    handle.producer.send(packet(&whole), false);
    handle.send(Message::Close { ts: now_ms(), reason: EndReason::Close });
    handle.context.mailbox.wait_until_closed(Duration::from_mins(1));

    let pulled: Value = serde_json::from_str(&handle.context.mailbox.pull()).unwrap();
    assert_eq!(pulled["notes"][0]["value"]["code"], "engine_panic");
    assert_eq!(handle.context.mailbox.take_summary(CLOSE_TICKET).unwrap().snapshot.health.refused_events, 1);
    let log = std::fs::read_to_string(folder.path().join(".squad/logs/batch.jsonl")).unwrap();
    let types = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].as_str().unwrap().to_owned());
    let types: Vec<_> = types.filter(|name| name != "observe.clock").collect();
    assert_eq!(types, ["observe.start", "x", "observe.warning", "x", "observe.end"]);
}
