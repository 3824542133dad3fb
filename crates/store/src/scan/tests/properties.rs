use std::io;
use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

/// Records 1 and up. The first is never damaged, so that the file stays a log.
fn records() -> impl Strategy<Value = Vec<String>> {
    let record = |(n, (shape, text)): (u64, (u8, String))| match shape {
        0 => usage(n),
        1 => quoting(n),
        2 => usage(n).replace("\":", "\": "),
        _ => tool(n, &serde_json::json!({"text": text, "deep": [{"k": null}]}).to_string()),
    };
    prop::collection::vec((0..4u8, r#"[a-c{}\[\]":,\\\n é😀]{0,20}"#), 2..8)
        .prop_map(move |shapes| (1..).zip(shapes).map(record).collect())
}

/// A log in which bytes were swapped for pieces of syntax, so that anything may have come of it.
fn scrambled() -> impl Strategy<Value = Vec<u8>> {
    let pieces = ["", "{", "}", "[", "]", "\"", "\\", ",", ":", "\n", "\r", "\0", "0", " ", r"\ud83d", "é"];
    let edits = prop::collection::vec((any::<Index>(), 0..3usize, select(pieces.to_vec())), 0..6);
    (records(), edits).prop_map(|(records, edits)| {
        let mut rest = records[1..].join("\n").into_bytes();
        for (at, len, piece) in edits {
            let at = at.index(rest.len());
            rest.splice(at..rest.len().min(at + len), piece.bytes());
        }
        [records[0].as_bytes(), b"\n", &rest, b"\n", usage(99).as_bytes(), b"\n"].concat()
    })
}

/// Gives what was sent so far, as a growing file does.
struct Growing(Receiver<u8>);

impl Read for Growing {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        Ok(out.iter_mut().zip(self.0.try_iter()).map(|(slot, byte)| *slot = byte).count())
    }
}

fn texts(mut scanner: Scanner) -> Vec<String> {
    drain(&mut scanner).unwrap().into_iter().map(|record| record.text).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tears_lose_only_the_torn_records(
        records in records(),
        tears in prop::collection::vec(prop::option::weighted(0.4, any::<Index>()), 8),
        gaps in prop::collection::vec(select(vec!["", "\n", "\r\n", "\0\0\0"]), 8),
    ) {
        let (mut log, mut whole) = (format!("{}\n", records[0]).into_bytes(), vec![records[0].clone()]);
        for ((record, tear), gap) in records[1..].iter().zip(tears).zip(gaps) {
            if let Some(cut) = tear {
                log.extend(record.bytes().take(cut.index(record.len())).chain(gap.bytes()));
            } else {
                log.extend(record.bytes().chain(*b"\n"));
                whole.push(record.clone());
            }
        }
        prop_assert_eq!(texts(scanner(&log)), whole);
    }

    #[test]
    fn a_zeroed_stretch_loses_only_the_records_it_touches(records in records(), at: Index, len in 2..400usize) {
        let mut log = (records.join("\n") + "\n").into_bytes();
        let start = records[0].len() + at.index(log.len() - records[0].len() - 1);
        let zeroed = start..log.len().min(start + len);
        log[zeroed.clone()].fill(0);
        let mut next = 0;
        let untouched: Vec<_> = records.into_iter().filter(|record| {
            let Range { start, end } = next..next + record.len();
            next = end + 1;
            end <= zeroed.start || start >= zeroed.end
        }).collect();
        prop_assert_eq!(&texts(scanner(&log)), &untouched);
        prop_assert_eq!(&texts(scanner(&log).skim(reads_usage)), &untouched);
    }

    #[test]
    fn every_record_of_a_scrambled_log_is_valid_json(log in scrambled()) {
        let found = texts(scanner(&log));
        prop_assert_eq!(found.last(), Some(&usage(99)));
        for text in found {
            prop_assert!(serde_json::from_str::<serde_json::Value>(&text).is_ok(), "{}", text);
        }
    }

    #[test]
    fn skimming_gives_the_same_records_of_the_types_that_are_read(log in scrambled()) {
        let [strict, skimmed] = [scanner(&log), scanner(&log).skim(reads_usage)].map(|mut scanner| {
            drain(&mut scanner).unwrap().into_iter().filter(|record| reads_usage(&record.kind)).collect::<Vec<_>>()
        });
        prop_assert_eq!(strict, skimmed);
    }

    #[test]
    fn following_gives_the_same_records_however_the_file_grows(
        log in scrambled(),
        form in 0..3u8,
        steps in prop::collection::vec(1..90usize, 1..9),
    ) {
        let bytes = match form {
            0 => log,
            1 => pack(log),
            _ => utf16_bytes(&String::from_utf8_lossy(&log), u16::to_be_bytes),
        };
        let (sender, receiver) = channel();
        let mut following = Scanner::from_reader("log", Box::new(Growing(receiver))).follow();
        let (mut found, mut rest) = (Vec::new(), bytes.as_slice());
        for &step in steps.iter().cycle() {
            let Some(part) = rest.split_off(..step.min(rest.len())).filter(|part| !part.is_empty()) else { break };
            part.iter().try_for_each(|&byte| sender.send(byte)).unwrap();
            found.extend(drain(&mut following).unwrap());
        }
        let mut closed = scanner(&bytes);
        prop_assert_eq!(found, drain(&mut closed).unwrap());
        prop_assert_eq!(following.skipped(), closed.skipped());
    }

    #[test]
    fn arbitrary_bytes_never_give_a_record(bytes: Vec<u8>, magic in select(vec![0, 0xFEFF, 0xFD2F_B528_u32])) {
        let found = drain(&mut scanner([&magic.to_le_bytes(), bytes.as_slice()].concat()));
        prop_assert!(found.unwrap_or_default().is_empty());
    }

    #[test]
    fn a_plain_run_ends_at_the_first_special_byte(bytes in prop::collection::vec(prop_oneof![9 => b'a'.., 1 => any::<u8>()], 0..60)) {
        let first = bytes.iter().position(|&byte| byte == b'"' || byte == b'\\' || byte < b' ');
        prop_assert_eq!(observe_json::escape::plain_run(&bytes), first.unwrap_or(bytes.len()));
    }
}
