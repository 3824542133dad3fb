//! Seeded property tests.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::tests::{ORDINARY, PLACES, plain, tokens};
use super::{Redactor, corpus, rules};

const KNOWN: &str = "open \"sesame\"";

fn redactor(patterns: &[String]) -> Redactor {
    Redactor::new(patterns, [("DB_PASSWORD".to_owned(), KNOWN.to_owned())]).unwrap()
}

/// Text made of anchors, signs and secrets, which meets the rules' edges far more often than chance would.
fn tricky() -> impl Strategy<Value = String> {
    let anchors: Vec<_> = rules::built_in().map(|(literal, _)| literal.to_owned()).collect();
    let forms: Vec<_> = corpus::masked_forms().map(|(_, form)| form).collect();
    let signs =
        ["=", ": ", "\"", "\\", "'", " ", "\t", "\n", "--", "@", "<", ">", "]", "é", super::MASK, KNOWN];
    let piece = prop_oneof![
        2 => select(anchors),
        4 => select(signs.to_vec()).prop_map(str::to_owned),
        1 => select(tokens()),
        2 => (select(PLACES), "[ -~é]{0,12}").prop_map(|(place, value)| place.replace('§', &value)),
        3 => (select(forms), "[ -~é]{0,12}|[a-zA-Z0-9]{20}", 0.0..2.0).prop_map(|(form, value, share)| {
            let text = form.replace('§', &value);
            text[..text.floor_char_boundary((share * text.len() as f64) as usize)].to_owned()
        }),
        1 => select(ORDINARY).prop_map(str::to_owned),
        2 => "[a-zA-Z0-9]{1,24}",
    ];
    vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

/// `text` cut into strings at `cuts`, each a share of its length.
fn cut<'a>(text: &'a str, cuts: &[f64]) -> Vec<&'a str> {
    let mut ends: Vec<_> =
        cuts.iter().map(|cut| text.floor_char_boundary((cut * text.len() as f64) as usize)).collect();
    ends.extend([0, text.len()]);
    ends.sort_unstable();
    ends.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_token_never_survives_whatever_is_around_it(
        before in tricky(), token in select(tokens()), after in tricky(),
    ) {
        let text = format!("{before} {token} {after}");
        // Marks this copy, since the text around may hold others that are glued to a word.
        let text = text.replacen(&format!(" {token} "), &format!(" {} ", token.replace('7', "6")), 1);
        let masked = plain().redact(&text).to_lowercase();
        prop_assert!(!masked.contains("q6zx3"), "{masked}");
    }

    #[test]
    fn a_named_value_never_survives_whatever_lines_are_around_it(
        before in tricky(), place in select(PLACES), secret in "[a-z][0-9][a-zA-Z0-9]{10,40}", after in tricky(),
    ) {
        let text = format!("{before}\n{}\n{after}", place.replace('§', &secret));
        let masked = plain().redact(&text).into_owned();
        prop_assert!(!masked.contains(&secret), "{masked}");
    }

    #[test]
    fn every_string_that_would_change_holds_a_suspect(text in tricky(), cuts in vec(0.0..1.0, 0..5)) {
        let redactor = redactor(&[]);
        let mut start = 0;
        for string in cut(&text, &cuts) {
            let place = start..start + string.len();
            if redactor.redact_with(string, Vec::new()) != string {
                let suspect = redactor.next_suspect(&text, start);
                prop_assert!(suspect.is_some_and(|at| place.contains(&at)), "{string:?}");
            }
            start = place.end;
        }
    }

    #[test]
    fn redacting_twice_changes_nothing_more(
        text in tricky(), patterns in vec(select(vec!["ed", r"\].", "^.", "[0-9]*"]).prop_map(str::to_owned), 0..2),
    ) {
        let redactor = redactor(&patterns);
        let once = redactor.redact(&text);
        prop_assert_eq!(&redactor.redact(&once), &once);
    }

    #[test]
    fn ordinary_lines_ids_and_counts_survive_in_any_order(
        lines in vec(prop_oneof![
            select(ORDINARY).prop_map(str::to_owned),
            "commit [0-9a-f]{40}",
            "id [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            "(max_tokens=|inputTokens: )[0-9]{1,7}",
            "((the|token|secret|password|key|bearer|[a-z]{1,9})[,.]? ){1,12}",
        ], 0..12),
    ) {
        let text = lines.join("\n");
        prop_assert_eq!(plain().redact(&text), text.as_str());
    }
}
