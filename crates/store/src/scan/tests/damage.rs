use serde_json::{Value, json};

use super::*;

fn data(bytes: impl AsRef<[u8]>) -> Value {
    let found = drain(&mut scanner(bytes)).unwrap();
    assert_eq!(found.len(), 1);
    serde_json::from_str::<Value>(&found[0].text).unwrap()["data"].take()
}

#[test]
fn a_clean_line_gives_every_field() {
    let text = concat!(
        r#"{"ts":7,"agent":"Ré","session":"s","type":"t","ephemeral":true,"agentId":"sub","id":"i","#,
        r#""timestamp":"now","parentId":null,"data":{"a":[1]},"observe":{"b":2}}"#
    );
    let expected = Envelope {
        ts: Some(7),
        timestamp: Some("now".into()),
        agent: Some("Ré".into()),
        session: Some("s".into()),
        type_name: "t".into(),
        id: Some("i".into()),
        agent_id: Some("sub".into()),
        data: r#"{"a":[1]}"#,
        observe: Some(r#"{"b":2}"#),
        text,
    };
    assert_eq!(scanner(format!("{text}\r\n")).next_record().unwrap(), Some((1, expected)));
    assert!(Layout::read(text.as_bytes(), |_| true).is_some());
    assert!(Layout::read(runtime(1, r#"{"a":"\\ud83d \ud83d\ude00"}"#).as_bytes(), |_| true).is_some());
}

#[test]
fn marks_line_ends_and_blank_lines_are_no_damage() {
    let log = format!("\u{feff}{}\r\n\r\n \t\n\u{feff}{}\n  {}", usage(1), quoting(2), usage(3));
    assert_eq!(outline(log), "e1@1 e2@4 e3@5 []");
}

#[test]
fn utf16_torn_between_two_units_loses_only_the_torn_record() {
    let text = format!("{}\r\n{}\r\n", tool(3, r#"{"a":"──一 ∀ 笀 é😀 { }"}"#), usage(4));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let [first, torn, rest] =
            [usage(1) + "\r\n", usage(2), text.clone()].map(|part| utf16_bytes(&part, order));
        for kept in (2..torn.len() - 1).step_by(2) {
            assert_eq!(outline([&first, &torn[..kept], &rest].concat()), "e1@1 e3@2 e4@3 [2]", "{kept}");
        }
    }
}

#[test]
fn utf16_reads_in_both_orders_with_and_without_a_mark() {
    let record = tool(1, r#"{"a":"é😀"}"#);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["", "\u{feff}"] {
            assert_eq!(data(utf16_bytes(&format!("{mark}{record}\r\n"), order)), json!({"a": "é😀"}));
        }
    }
}

#[test]
fn reordered_spaced_and_pretty_records_read() {
    let spaced = r#"{"data": {}, "id": "e1", "type": "usage", "ts": 5}"#;
    let log = format!("{spaced}\n{}\r\n{}", pretty(&usage(2)).replace('\n', "\r\n"), pretty(&quoting(3)));
    assert_eq!(outline(log), "e1@1 e2@2 e3@12 []");
    assert_eq!(data(pretty(&quoting(3))), data(quoting(3)));
}

#[test]
fn whole_records_glued_together_all_read() {
    let log = format!("{}{} {}\n{}\r{}", tool(1, "{}"), usage(2), tool(3, "{}"), usage(4), usage(5));
    assert_eq!(outline(log), "e1@1 e2@1 e3@1 e4@2 e5@2 []");
}

#[test]
fn a_tear_at_any_byte_loses_that_record_alone() {
    let nested = format!(r#"{{"event":{},"n":[1,{{}}]}}"#, runtime(0, "{}"));
    let ours = [usage(1), quoting(2), usage(3)];
    for [first, torn, last] in [ours, [runtime(1, "{}"), runtime(2, &nested), runtime(3, "{}")]] {
        for cut in 1..torn.len() {
            let head = [first.as_bytes(), b"\n", &torn.as_bytes()[..cut]].concat();
            let then = |gap: &str| outline([&head, gap.as_bytes(), last.as_bytes(), b"\n"].concat());
            let at = String::from_utf8_lossy(&head);
            assert_eq!(outline(&head), "e1@1 [2]", "{at}");
            assert_eq!(then(""), "e1@1 e3@2 [2]", "{at}");
            assert_eq!(then("\0\0\0\0"), "e1@1 e3@2 [2]", "{at}");
            assert_eq!(then("\n\n"), "e1@1 e3@4 [2]", "{at}");
        }
    }
}

#[test]
fn a_record_that_lost_its_head_gives_none_of_the_events_it_quotes() {
    for torn in [quoting(2), pretty(&quoting(2))] {
        for cut in 1..torn.len() {
            let log = [usage(1).as_bytes(), b"\n\0\0", &torn.as_bytes()[cut..], b"\n", usage(3).as_bytes()]
                .concat();
            assert_eq!(ids(log), ["e1", "e3"], "cut at {cut}");
        }
    }
}

#[test]
fn a_torn_pretty_record_loses_itself_alone() {
    let (torn, last) = (pretty(&quoting(2)), pretty(&usage(3)));
    for cut in 1..torn.len() {
        for gap in ["", "\n"] {
            let log =
                [usage(1).as_bytes(), b"\n", &torn.as_bytes()[..cut], gap.as_bytes(), last.as_bytes(), b"\n"]
                    .concat();
            assert_eq!(ids(log), ["e1", "e3"], "cut at {cut}, then {gap:?}");
        }
    }
}

#[test]
fn zeros_never_join_the_head_of_one_record_to_the_tail_of_another() {
    let log = format!("{}\n{}\n", tool(1, "{\"a\":\"head\0\0\0\0tail\"}"), usage(2));
    assert_eq!(outline(log), "e2@2 [1]");
}

#[test]
fn raw_control_characters_in_a_string_are_escaped() {
    let text = "one\n\n{ not json\r\n}}\ttwo\u{1b}[0m\0\u{2028}";
    assert_eq!(data(tool(1, &format!(r#"{{"a":"{text}"}}"#))), json!({"a": text}));
    assert_eq!(outline(format!("{}\n{}", tool(1, "{\"a\":\"x}\ny\"}"), usage(2))), "e1@1 e2@3 []");
}

#[test]
fn invalid_utf8_and_lone_surrogates_become_replacement_characters() {
    let escapes = tool(1, r#"{"a":"\ud83d \uDE00 \ud83d\ud83d\ude00 \\ud83d \\\ud83d"}"#);
    assert_eq!(data(escapes), json!({"a": "\u{fffd} \u{fffd} \u{fffd}😀 \\ud83d \\\u{fffd}"}));
    let bytes: Vec<_> =
        tool(1, r#"{"a":"x?"}"#).bytes().map(|byte| if byte == b'?' { 0xE2 } else { byte }).collect();
    assert_eq!(data(bytes), json!({"a": "x\u{fffd}"}));
}

#[test]
fn damage_is_counted_by_line_and_the_first_few_are_named() {
    let said = |log: String| {
        let mut scanner = scanner(log);
        drain(&mut scanner).unwrap();
        scanner.skipped().to_string()
    };
    assert_eq!(said(format!("{}\n{{\"a\":1}} junk", usage(1))), "skipped 1 damaged line (2)");
    assert_eq!(said("junk\n".repeat(7) + &usage(1)), "skipped 7 damaged lines (1, 2, 3, 4, 5, ...)");
}

#[test]
fn long_runs_of_any_token_are_read_in_one_pass() {
    // Quadratic time on any of these would take many minutes.
    for token in
        ["{", "[", "{\"a\":", "{\"ts\":1,\"type\":\"", "\"", "\\", "{}", " ", "{\n", "\\\\u", "a\n", "\0"]
    {
        let log = format!("{}\n{{\"a\":{}\n{}\n", usage(1), token.repeat(100_000), usage(2));
        assert_eq!(drain(&mut scanner(log)).unwrap().len(), 2, "{token:?}");
    }
}
