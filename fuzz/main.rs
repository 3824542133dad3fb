//! Coverage-guided fuzzing of the two places that take bytes on trust from nobody: the tape and the reader.
//! The product is a `cdylib`, which can't be linked to, so its lower layers are compiled in again.
#![no_main]

#[path = "../src"]
#[allow(dead_code, unused_imports, reason = "the layers above use the rest")]
mod product {
    pub mod config;
    pub mod event;
    pub mod order;
    pub mod state;
    pub mod store;
}

use std::io::Cursor;
use std::sync::LazyLock;

use product::{config, event, order, state, store};

use crate::config::Capture;
use crate::event::capture::Capturer;
use crate::event::envelope::Envelope;
use crate::event::interpret::Rules;
use crate::event::price::Pricer;
use crate::event::recapture::Recapturer;
use crate::event::redact::Redactor;
use crate::event::tape::{Tape, Units};
use crate::store::reader::{Reading, Records};
use crate::store::scan::Scanner;

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules { redactor: Redactor::new(&[], []).unwrap(), pricer: Pricer::default() });
static IS_TAPE: LazyLock<bool> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").is_ok_and(|name| name == "tape"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| if *IS_TAPE { tape(bytes) } else { reader(bytes) });

/// Any words and any text give one valid line, or nothing.
fn tape(bytes: &[u8]) {
    let mut halves = bytes.splitn(2, |&byte| byte == 0xff);
    // A byte a word, so that small changes keep a tape whole; two values stand for huge words.
    let word = |&byte: &u8| match byte {
        0xfe => u32::MAX - 10,
        0xfd => u32::MAX,
        _ => byte.into(),
    };
    let unit = |&byte: &u8| match byte {
        0xf0.. => 0xd83d,
        0xe0.. => 0xde00,
        0xd0.. => 0x65e5,
        _ => byte.into(),
    };
    let words: Vec<u32> = halves.next().unwrap_or_default().iter().map(word).collect();
    let narrow = halves.next().unwrap_or_default();
    let wide: Vec<u16> = narrow.iter().map(unit).collect();
    let text =
        if wide.iter().all(|&unit| unit <= 0xff) { Units::Latin1(narrow) } else { Units::Utf16(&wide) };
    let mut tape = Tape::default();
    if tape.load(&words, text).is_err() {
        return;
    }
    assert!(str::from_utf8(tape.text().as_bytes()).is_ok());
    for capture in [Capture::Metadata, Capture::Standard, Capture::Full] {
        let mut capturer = Capturer::new(capture, RULES.clone());
        for key in
            ["id", "agentId", "ts", "model", "inputTokens", "password", "toolName", "arguments", "result"]
        {
            capturer.define_key(key);
        }
        let mut line = Vec::new();
        match capturer.write(0, &tape, None, &mut line) {
            Ok(_) => assert_lines(&line),
            Err(_) => assert!(line.is_empty()),
        }
    }
}

/// Any bytes give a summary or an error, and a copy of what they hold is valid.
fn reader(bytes: &[u8]) {
    let scanner = || Scanner::from_reader("fuzz", Box::new(Cursor::new(bytes.to_vec())));
    let records = Records::new("fuzz", scanner().skim(event::adapter::is_read), RULES.clone());
    if let Ok(summary) = Reading::new(records, None).summarize(|_, _| true) {
        summary.to_json();
    }

    let mut records = Records::new("fuzz", scanner(), RULES.clone());
    let (mut recapturer, mut copy) = (Recapturer::new(Capture::Standard, RULES.clone()), Vec::new());
    while let Ok(Some(())) = records.next(|record, line| recapturer.write(record, line, &mut copy)) {}
    assert_lines(&copy);
}

fn assert_lines(bytes: &[u8]) {
    for line in str::from_utf8(bytes).unwrap().split_terminator('\n') {
        assert!(serde_json::from_str::<serde_json::Value>(line).is_ok(), "{line}");
        assert!(Envelope::parse(line).is_some(), "{line}");
    }
}
