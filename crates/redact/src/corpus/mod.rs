//! Tables of texts that must be masked and texts that must be kept, and the two rates that `docs/privacy.md` gives.
//!
//! A line of `masked.txt` or `kept.txt` is one text, with `⏎`, `␍`, `⇥` and `␛` for the control characters. In
//! `masked.txt`, `§` stands for a value that is made here, and a heading says which values the lines under it
//! must catch: any `password`, a `word` without signs that a shell or markup would need escaped, or a `key`.

mod vendors;

use super::MASK;
use super::tests::plain;

const VALUES_PER_SORT: usize = 20;
/// A value has leaked if this many of its characters in a row are left.
const LEAK_LENGTH: usize = 6;

const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const HEX: &str = "0123456789abcdef";

/// A seeded source of values, so that no secret-looking one is in the repository.
pub struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 += 1;
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % limit as u64) as usize
    }

    fn text(&mut self, alphabet: &str, length: usize) -> String {
        (0..length).map(|_| char::from(alphabet.as_bytes()[self.below(alphabet.len())])).collect()
    }

    fn base64(&mut self, length: usize) -> String {
        self.text(&format!("{ALPHANUMERIC}+/"), length)
    }

    /// One value of each sort that a heading's `class` stands for.
    fn values(&mut self, class: &str) -> Vec<String> {
        let mut values = vec![self.text(ALPHANUMERIC, 24), self.text(HEX, 32), self.base64(43) + "="];
        if class != "key" {
            let word = ["Summer", "hunter", "notReal", "Dragon", "letmein"][self.below(5)];
            values.extend([self.text(ALPHANUMERIC, 14), format!("{word}{}", 10 + self.below(9990))]);
        }
        if class == "password" {
            values.push(self.text(&format!("{ALPHANUMERIC}!@#$%^&*()-_=+"), 24));
        }
        values
    }
}

/// Each text of a table, with the first word of its heading.
fn rows(table: &str) -> impl Iterator<Item = (&str, String)> {
    let mut class = "";
    table.lines().filter_map(move |line| {
        if let Some(heading) = line.strip_prefix("== ") {
            class = heading.split(':').next()?;
            return None;
        }
        Some((class, line.replace('⏎', "\n").replace('␍', "\r").replace('⇥', "\t").replace('␛', "\x1b")))
    })
}

pub fn masked_forms() -> impl Iterator<Item = (&'static str, String)> {
    rows(include_str!("masked.txt"))
}

pub fn kept_texts() -> impl Iterator<Item = String> {
    rows(include_str!("kept.txt")).map(|(_, text)| text)
}

fn leaks(value: &str, redacted: &str) -> bool {
    (0..=value.len() - LEAK_LENGTH).any(|at| redacted.contains(&value[at..at + LEAK_LENGTH]))
}

#[test]
fn every_form_loses_its_value_and_keeps_the_rest() {
    let (redactor, value) = (plain(), Dice(0).text(ALPHANUMERIC, 24));
    let wrong: Vec<_> = masked_forms()
        .filter_map(|(_, form)| {
            let redacted = redactor.redact(&form.replace('§', &value)).into_owned();
            // A mask may take along what touches the value, such as the `Bearer` or the `bob:` before it.
            let (start, end) = (form.split('§').next()?, form.rsplit('§').next()?);
            let start = &start[..start.floor_char_boundary(start.len().saturating_sub("Bearer ".len()))];
            let is_right = redacted.starts_with(start) && redacted.ends_with(&format!("{MASK}{end}"));
            (!is_right || leaks(&value, &redacted)).then_some(redacted)
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn fewer_than_one_in_200_values_leak() {
    let (redactor, mut dice) = (plain(), Dice(0));
    let (mut tried, mut leaked, mut examples) = (0, 0, Vec::new());
    for (class, form) in masked_forms() {
        let values: Vec<_> = (0..VALUES_PER_SORT).flat_map(|_| dice.values(class)).collect();
        let left = values.iter().filter_map(|value| {
            let redacted = redactor.redact(&form.replace('§', value)).into_owned();
            (leaks(value, &redacted) && !leaks(value, &form)).then_some(redacted)
        });
        let left: Vec<_> = left.collect();
        (tried, leaked) = (tried + values.len(), leaked + left.len());
        examples.extend(left.first().map(|first| format!("{} like {first}", left.len())));
    }
    let forms = masked_forms().count();
    #[expect(clippy::print_stderr, reason = "the docs quote this figure")]
    {
        eprintln!("{leaked} of {tried} values leaked, in {forms} forms: {examples:#?}");
    }
    assert!(leaked * 200 < tried);
}

#[test]
fn every_ordinary_text_is_unchanged() {
    let redactor = plain();
    let changed: Vec<_> = kept_texts()
        .filter_map(|text| Some(redactor.redact(&text).into_owned()).filter(|new| *new != text))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn no_base64_password_in_a_url_leaks() {
    let (redactor, mut dice) = (plain(), Dice(0));
    for length in (0..3000).map(|index| [16, 24, 44][index % 3]) {
        let url = format!("postgres://app:{}@db.example/app", dice.base64(length));
        assert_eq!(redactor.redact(&url), format!("postgres://app:{MASK}@db.example/app"));
    }
}

#[test]
fn a_colour_at_any_place_of_a_name_or_a_value_hides_nothing() {
    let (redactor, value) = (plain(), Dice(0).text(ALPHANUMERIC, 36));
    for text in [format!("DB_PASSWORD={value}"), format!("ghp_{value}"), format!("redis://:{value}@cache")] {
        for at in 0..text.len() - 2 {
            let coloured = format!(
                "{}\x1b[01;31m\x1b[K{}\x1b[m\x1b[K{}",
                &text[..at],
                &text[at..at + 2],
                &text[at + 2..]
            );
            assert!(!leaks(&value, &redactor.redact(&coloured)), "{coloured:?}");
        }
    }
}

#[test]
fn a_plain_word_is_masked_where_only_a_password_can_stand() {
    let redactor = plain();
    for form in [
        "machine r.example login bob password §",
        "ENV DB_PASSWORD §",
        "- name: DB_PASSWORD\n  value: §",
        "password: |\n  §",
        "DB_PASSWORD  §",
        "mysql -p§ app",
        "docker login -p §",
        "CREATE USER a WITH PASSWORD '§'",
        "CREATE USER a IDENTIFIED BY §;",
        "env.DB_PASSWORD || '§'",
        "getenv('DB_PASSWORD', '§')",
        "['--password', '§']",
    ] {
        assert_eq!(redactor.redact(&form.replace('§', "swordfish")), form.replace('§', MASK));
    }
}
