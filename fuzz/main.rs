//! Coverage-guided fuzzing of the places that take untrusted bytes: the tape, the reader and redaction.

#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use observe_capture::tape::{Tape, Units};
use observe_config::Capture;
use observe_json::Envelope;
use observe_sources::recapture::Recapturer;
use observe_sources::{Recorder, Rules, reads_payload};
use observe_store::reader::{Reading, Records};
use observe_store::scan::Scanner;

static RULES: LazyLock<Rules> = LazyLock::new(Rules::built_in);
static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("tape") => tape,
    Ok("redact") => redact,
    _ => reader,
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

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
        let mut recorder = Recorder::new(capture, &RULES);
        for key in
            ["id", "agentId", "ts", "model", "inputTokens", "password", "toolName", "arguments", "result"]
        {
            recorder.capturer.define_key(key);
        }
        if recorder.write(0, &tape, None).is_ok() {
            assert_lines(recorder.capturer.bytes());
            recorder.read(1, |_| ());
        }
    }
}

/// Any bytes give a summary or an error, and a copy of what they hold is valid.
fn reader(bytes: &[u8]) {
    let scanner = || Scanner::from_reader("fuzz", Box::new(Cursor::new(bytes.to_vec())));
    let mut reading = Reading::new(scanner().skim(reads_payload), &RULES, None);
    if let Ok((_, summary)) = reading.audit(&RULES, |_, _| true, |_| {}, Reading::summary) {
        summary.to_json();
    }

    let mut records = Records::new(scanner(), &RULES);
    let (mut recapturer, mut copy) = (Recapturer::new(Capture::Standard, &RULES), Vec::new());
    while let Ok(Some(())) = records.next(|records, line| recapturer.write(&records[0], line, &mut copy)) {}
    assert_lines(&copy);
}

/// Redacted text stays as it is, and nothing that comes before or after a token can hide it.
fn redact(bytes: &[u8]) {
    const TOKEN: &str = "Zx81kQp0Lm27vBn64cRt93wYh05dFg18sJe7";
    let (redactor, text) = (&RULES.redactor, String::from_utf8_lossy(bytes));
    let once = redactor.redact(&text);
    assert_eq!(redactor.redact(&once), once);

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    redactor.redact_piece(before, after);
    let planted = format!("{before} ghp_{TOKEN} {after}");
    let copies = |text: &str| text.matches(TOKEN).count();
    assert!(copies(&redactor.redact(&planted)) < copies(&planted), "{planted}");
}

fn assert_lines(bytes: &[u8]) {
    for line in str::from_utf8(bytes).unwrap().split_terminator('\n') {
        assert!(serde_json::from_str::<serde_json::Value>(line).is_ok(), "{line}");
        assert!(Envelope::parse(line).is_some(), "{line}");
    }
}
