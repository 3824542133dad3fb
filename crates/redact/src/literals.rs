//! Secrets as quoted literals in code: a call's arguments, a default after `||`, the items of a list.

use std::ops::Range;

use super::names::{self, Kind, Name};
use super::value::{self, Quote, SAMPLE};
use super::{Found, assignment, ends_with_one_of, head, looks, run_back, starts_with_one_of, tail};

/// How far a statement is read for a literal.
const STATEMENT: usize = 240;

/// The operators and calls that introduce a default value.
const FALLBACKS: &[&str] =
    &["||", "??", "?:", " or", "unwrap_or(", "orElse(", "default(", "default=", "default:"];

/// Functions that take a secret, though their names hold no secret word.
#[rustfmt::skip]
pub const CALL_ANCHORS: &[&str] = &[
    "login(", "Login(", "signIn(", "authenticate(", "_connect(", ".connect(", "getConnection(", "jwt.sign(",
    "jwt.verify(", "createHmac(",
];

/// Finds the secrets in the rest of the statement, for a name that no `=` or `:` follows.
pub fn after(text: &[u8], name: &Name, found: &mut Found) {
    if let Some(from) = inserted_values(text, name).or(leads_to_literal(text, name).then_some(name.next)) {
        in_statement(text, name, from, found);
    }
}

/// Finds the secrets among the arguments that `anchor` opens.
pub fn in_call(text: &[u8], anchor: Range<usize>, found: &mut Found) {
    let end = anchor.end - 1;
    let place = anchor.start..end;
    let function = Name { text: &text[place.clone()], kind: Kind::Likely, place, closed: end, next: end };
    in_statement(text, &function, end, found);
}

/// Where the row starts, if the name is a column of SQL's `INSERT INTO table (…) VALUES (…)`.
fn inserted_values(text: &[u8], name: &Name) -> Option<usize> {
    let rest = Some(head(&text[name.next..], SAMPLE)).filter(|rest| matches!(rest, [b',' | b')', ..]))?;
    let after = rest[memchr::memchr(b')', rest)? + 1..].trim_ascii_start();
    starts_with_one_of(after, &["values"]).then(|| name.next + rest.len() - after.len())
}

/// Whether the name is followed by code that may lead to its value, such as `("…")` or `|| "…"`.
fn leads_to_literal(text: &[u8], name: &Name) -> bool {
    let rest = &text[name.next..];
    match rest {
        [b',', ..] => name.is_quoted() || name.is_variable() || text[..name.place.start].ends_with(b"."),
        [b')', more @ ..] => {
            starts_with_one_of(more, &[" { \"", " { '", ".", " ||", " ??", " ?:", " or ", " =", "||", "??"])
                || (name.is_quoted() && more.starts_with(b","))
        }
        _ => starts_with_one_of(rest, &["(", "[", "||", "??", "?:", "or ", "==", "!=", "| default"]),
    }
}

/// The quoted literals in the rest of the statement: `getenv("PASSWORD", "…")`, `env.TOKEN || "…"`, `keys = ["…"]`.
pub fn in_statement(text: &[u8], name: &Name, from: usize, found: &mut Found) {
    if memchr::memchr3(b'"', b'\'', b'`', head(&text[from..], STATEMENT)).is_none() {
        return;
    }
    let (mut at, mut depth, mut limit) = (from, 0, from + STATEMENT);
    let known = found.len();
    while at < limit.min(text.len()) {
        // Rust's lifetimes open no string.
        if let Some(quote) = Quote::at(&text[at..]).filter(|_| !text[..at].ends_with(b"&")) {
            let (before, literal) = (text[from..at].trim_ascii_end(), value::at(text, at, SAMPLE));
            let after = text.get(literal.end + quote.width()..).unwrap_or_default();
            let is_cut = literal.end == at + SAMPLE;
            if after.starts_with(b":") || (!is_cut && Quote::at(&text[literal.end..]).is_none()) {
                return;
            }
            // Look inside a template, which may hold a default: `"{{ token | default('…') }}"`.
            if let [b'{', b'{', ..] | [b'$', b'{', b'{', ..] = text[literal.clone()] {
                at = literal.start + 3;
                continue;
            }
            let is_fallback = ends_with_one_of(before, FALLBACKS)
                || (before == b"," && is_second_of_pair(text, name, after));
            let is_secret = |value: &[u8]| {
                let value = assignment::without_scheme(value);
                let is_name = value.starts_with(b"-")
                    || names::kind(value).is_some()
                    || looks::is_common_word(value)
                    || !value.iter().any(u8::is_ascii_lowercase);
                name.kind.fits(value)
                    || (is_fallback && !is_name && assignment::is_secret_literal(name, value))
            };
            at = literal.end + quote.width();
            if let Some(secret) = value::if_secret(text, literal.start - quote.width(), is_secret) {
                at = secret.end + quote.width();
                // Inside brackets, each secret extends the search, so that a long list of keys is read on.
                limit = if depth > 0 { limit.max(at + SAMPLE).min(from + 16 * STATEMENT) } else { limit };
                found.push(secret);
            }
            continue;
        }
        match text[at] {
            b'(' | b'[' => depth += 1,
            b')' | b']' if depth <= 1 && found.len() > known => return,
            b')' | b']' => depth -= 1,
            b',' if depth <= 0 && at > from && !(depth < 0 && at == from + 1) => return,
            // Ruby's `fetch` takes its default in a block.
            b'{' if at == from + 2 && text[from] == b')' => {}
            b';' | b'{' | b'}' => return,
            b'\n' if depth <= 0 && !ends_with_one_of(text[from..at].trim_ascii_end(), &[",", "||", "??"]) => {
                return;
            }
            _ => {}
        }
        at += 1;
    }
}

/// Whether the name and a literal form `"--password", "…"` or `("DB_PASSWORD", "…")`. `after` follows the literal.
fn is_second_of_pair(text: &[u8], name: &Name, after: &[u8]) -> bool {
    let before = &text[..name.place.start];
    let opening =
        &before[..before.len() - run_back(tail(before, 4), |byte| value::is_quote(byte) || byte == b'\\')];
    name.is_flag()
        || ends_with_one_of(opening, &["SetEnvironmentVariable("])
        || (name.is_variable() || name.is_compound()) && opening.ends_with(b"(") && after.starts_with(b")")
}
