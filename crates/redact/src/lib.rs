//! Masks secrets in text.
//!
//! Every built-in rule starts from an *anchor*, a short literal such as `ghp_` or `password`, and has two checks.
//! `suspect` is cheap, and stays true whatever text is added on either side, so it can run over many strings joined
//! together. `secrets` is exact, sees one string, and runs only where `suspect` holds. Each check reads either a
//! bounded number of bytes or bytes that no later anchor reads again, so the time is linear in the text's length.
//!
//! A secret is recognized by its own form (`shapes`, `layouts`, `private_keys`), by where it stands (`urls`,
//! `commands`), or by its name (`names`). A name's value may follow `=` or `:` (`assignment`) or stand further off
//! (`apart`, `below`, `literals`, `markup`, `pairs`, `tables`); the further off, the more it must look like a secret
//! (`looks`). `escapes` lets every rule see through colour codes. In this folder, a *sign* is a punctuation mark.

mod anchors;
mod apart;
mod assignment;
mod below;
mod commands;
mod environment;
mod escapes;
mod fields;
mod layouts;
mod lines;
mod literals;
mod looks;
mod markup;
mod names;
mod pairs;
mod private_keys;
mod rules;
mod shapes;
mod shell;
mod tables;
mod tags;
mod urls;
mod value;
mod windows;

#[cfg(test)]
mod corpus;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use regex::Regex;

use anchors::Anchors;
use escapes::Unescaped;
pub use fields::{Guard, Part, may_be_secret};
use rules::Rule;
pub use tags::{Salt, is_tagged};

/// What stands in a secret's place.
pub const MASK: &str = "[redacted]";

/// Masking one secret can reveal another, since the mask makes a word boundary where there was none. Text that still
/// changes after this many passes is masked whole, which keeps `redact` both idempotent and linear.
const MAX_PASSES: usize = 6;

/// Anchors inside a secret are skipped, except in this many bytes at its end, which may hold the next secret's name.
const OVERLAP: usize = 96;

/// The byte ranges of secrets, in any order and perhaps overlapping.
type Found = Vec<Range<usize>>;

/// The built-in rules, the environment's secrets and the user's patterns.
#[derive(Clone)]
pub struct Redactor {
    anchors: Arc<Anchors>,
    patterns: Arc<[Regex]>,
    salt: Salt,
    /// Whether [`Self::name`] ignores the user's patterns. See [`Self::sparing_names`].
    spares_names: bool,
    fixed_words: Arc<[(&'static str, &'static str)]>,
    fingerprint: u64,
}

impl Redactor {
    /// `patterns` are the user's regexes. `env` is the process's variables: the values of the
    /// secret-looking ones are masked wherever they appear.
    pub fn new(patterns: &[String], env: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let secrets = environment::secrets(env);
        let fingerprint = xxhash_rust::xxh3::xxh3_64(format!("{:?}", (patterns, &secrets)).as_bytes());
        let patterns = patterns.iter().map(|pattern| compile(pattern)).collect::<Result<_, _>>()?;
        let known = secrets.into_iter().map(|secret| (secret, Rule::Known));
        let built_in = rules::built_in().map(|(literal, rule)| (literal.to_owned(), rule));
        Ok(Self {
            anchors: Arc::new(Anchors::new(built_in.chain(known))),
            patterns,
            salt: Salt::default(),
            spares_names: false,
            fixed_words: Arc::default(),
            fingerprint,
        })
    }

    /// A hash of the patterns and the secrets that [`Self::new`] was given.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The first offset at or after `from` that may be part of a secret.
    ///
    /// `text` may be many strings joined with no separator. Every string that [`Self::redact`] would
    /// change holds such an offset, whatever its neighbours are.
    pub fn next_suspect(&self, text: &str, from: usize) -> Option<usize> {
        if !self.patterns.is_empty() {
            return (from < text.len()).then_some(from);
        }
        let text = text.as_bytes();
        self.anchors.find(text, from, |rule, anchor| rule.suspect(text, anchor))
    }

    /// `text` with each secret replaced by [`MASK`], borrowed if it holds none. Idempotent.
    #[inline]
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.next_suspect(text, 0).is_none() {
            return Cow::Borrowed(text);
        }
        self.redact_with(text, Found::new())
    }

    /// As [`Self::redact`], but also masks `known`: ranges that the caller has found to be secret from their context.
    pub fn redact_with<'a>(&self, text: &'a str, mut known: Found) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for _ in 0..MAX_PASSES {
            let mut secrets = self.secrets(&text);
            secrets.append(&mut known);
            match mask(&text, secrets) {
                Some(masked) => text = Cow::Owned(masked),
                None => return text,
            }
        }
        Cow::Owned(MASK.to_owned())
    }

    /// Redacts one piece of a stream, given the text that came `before` it. What follows is not known yet, so
    /// the piece's end is masked too if it could be the start of a secret.
    pub fn redact_piece<'a>(&self, before: &str, piece: &'a str) -> Cow<'a, str> {
        let joined = [before, piece].concat();
        let mut secrets = self.secrets(&joined);
        // Try an invented continuation: hex capitals fit every token's alphabet, and `@host` completes a URL.
        let continued = format!("{joined}{}@host", "7A3F9C1E".repeat(16));
        let starts = self.secrets(&continued).into_iter().filter(|secret| secret.end > joined.len());
        // Plain words are excluded, or any word after `token` would count as the start of a secret.
        let is_word = |start: &[u8]| start.iter().all(u8::is_ascii_alphabetic) && !looks::is_random(start);
        secrets.extend(
            starts
                .filter(|secret| joined.as_bytes().get(secret.start..).is_some_and(|start| !is_word(start))),
        );
        let within = |at: usize| at.clamp(before.len(), joined.len()) - before.len();
        self.redact_with(
            piece,
            secrets.iter().map(|secret| within(secret.start)..within(secret.end)).collect(),
        )
    }

    fn secrets(&self, text: &str) -> Found {
        let mut found = Found::new();
        let Escapes { has_colour, has_sign } = self.search(text, |_| true, &mut found);
        let within = |plain: &Unescaped| {
            let mut found = Found::new();
            self.search(&plain.text, |_| true, &mut found);
            found.iter().map(|secret| plain.original(secret)).collect()
        };
        if has_colour && let Some(plain) = Unescaped::without_colours(text) {
            found = within(&plain);
            // Search the original too: a colour code may be all that separates a token from the word before it.
            self.search(text, |rule| matches!(rule, Rule::Known | Rule::Shape(_)), &mut found);
        }
        if has_sign && let Some(plain) = Unescaped::with_signs(text) {
            found.extend(within(&plain));
        }
        found
    }

    /// Applies the user's patterns and the `chosen` rules.
    fn search(&self, text: &str, chosen: fn(Rule) -> bool, found: &mut Found) -> Escapes {
        let bytes = text.as_bytes();
        let mut escapes = Escapes::default();
        // The range that each family of rules last found. A family skips the anchors inside its own range, but not
        // inside another family's, since its secret may reach further.
        let mut masked = [const { 0..0 }; Rule::FAMILIES];
        self.anchors.find(bytes, 0, |rule, anchor| {
            escapes.has_colour |= matches!(rule, Rule::Colour);
            escapes.has_sign |= matches!(rule, Rule::EncodedSign);
            let masked = &mut masked[rule.family()];
            let is_masked = masked.start <= anchor.start && anchor.end + OVERLAP <= masked.end;
            if !is_masked && chosen(rule) && rule.suspect(bytes, anchor.clone()) {
                let old = found.len();
                rule.secrets(bytes, anchor, found);
                if let Some(longest) = found[old..].iter().max_by_key(|secret| secret.len()) {
                    let start = if longest.start <= masked.end {
                        masked.start.min(longest.start)
                    } else {
                        longest.start
                    };
                    *masked = start..longest.end;
                }
            }
            false
        });
        found.extend(self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|hit| hit.range()));
        found.retain(|secret| !secret.is_empty());
        escapes
    }
}

/// The kinds of escape that a search has met. Each calls for another search, of the text without those escapes.
#[derive(Default)]
struct Escapes {
    has_colour: bool,
    has_sign: bool,
}

/// Checks one of the user's patterns. The error says what is wrong with it.
pub fn check_pattern(pattern: &str) -> Result<(), String> {
    compile(pattern).map(drop)
}

fn compile(pattern: &str) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err("the pattern is empty".to_owned());
    }
    Regex::new(pattern).map_err(|error| {
        // Keep only the error's last line, the cause. The others quote the pattern, which may itself be a secret.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("not a valid pattern in Rust's regex syntax: {cause}")
    })
}

/// `text` with `secrets` masked, or `None` if that changes nothing.
fn mask(text: &str, mut secrets: Found) -> Option<String> {
    secrets.retain(|secret| !secret.is_empty());
    if secrets.is_empty() {
        return None;
    }
    // Masks already in the text count as secrets, so that a match inside one, such as `red`, changes nothing.
    secrets.extend(memchr::memmem::find_iter(text.as_bytes(), MASK).map(|at| at..at + MASK.len()));
    secrets.sort_unstable_by_key(|secret| secret.start);
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for secret in secrets {
        if secret.start >= done {
            masked.push_str(&text[done..text.floor_char_boundary(secret.start)]);
            masked.push_str(MASK);
        }
        done = done.max(text.ceil_char_boundary(secret.end));
    }
    masked.push_str(&text[done..]);
    (masked != text).then_some(masked)
}

/// How many bytes at the start of `text` are `wanted`.
fn run(text: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !wanted(byte)).unwrap_or(text.len())
}

/// How many bytes at the end of `text` are `wanted`.
fn run_back(text: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().rev().position(|&byte| !wanted(byte)).unwrap_or(text.len())
}

/// The first `most` bytes of `text`.
fn head(text: &[u8], most: usize) -> &[u8] {
    &text[..most.min(text.len())]
}

/// The last `most` bytes of `text`.
fn tail(text: &[u8], most: usize) -> &[u8] {
    &text[text.len().saturating_sub(most)..]
}

/// Where `part` first stands in a short `text`.
fn position(text: &[u8], part: &[u8]) -> Option<usize> {
    text.windows(part.len()).position(|window| window == part)
}

/// Whether `word` is in `list`, in any case.
fn is_one_of(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|entry| word.eq_ignore_ascii_case(entry.as_bytes()))
}

fn starts_with_one_of(text: &[u8], list: &[&str]) -> bool {
    list.iter().any(|entry| head(text, entry.len()).eq_ignore_ascii_case(entry.as_bytes()))
}

fn ends_with_one_of(text: &[u8], list: &[&str]) -> bool {
    list.iter().any(|entry| tail(text, entry.len()).eq_ignore_ascii_case(entry.as_bytes()))
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// A letter, a digit, `_` or `-`: the alphabet of names, and of base64url.
fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}
