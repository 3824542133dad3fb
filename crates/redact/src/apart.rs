//! The entry point for a secret-looking name: tries each place where its value may stand. The simplest places are
//! handled here: after a space, after a few words, and in `echo value > name`.

use std::ops::Range;

use super::assignment::{self, Assignment, Form};
use super::names::{Kind, Name};
use super::value::{self, Quote, SAMPLE};
use super::{
    Found, below, ends_with_one_of, head, is_one_of, is_word, lines, literals, looks, markup, pairs,
    position, run, run_back, shell, tables, tail, windows,
};

/// Commands that take a name and then its value, with only a space between.
const SETTERS: &[&str] = &[
    "\nENV ",
    "setx ",
    "setx.exe ",
    " /m ",
    "Env:",
    "Env:\\",
    "setenv ",
    "#define ",
    "configure set ",
    "config set ",
    "set -x ",
    "set -gx ",
];

/// Finds the secrets that belong to the name around `at`.
pub fn secrets(text: &[u8], at: usize, found: &mut Found) {
    let Some(name) = Name::around(text, at) else { return };
    // Go and Jest print `PASS` for a test that passed.
    if name.text == b"PASS" && !text[name.next..].starts_with(b"=") {
        return;
    }
    let assignment = Assignment::after(text, &name);
    if let Some(secret) = assignment.as_ref().and_then(|assignment| assignment.secret(text)) {
        return found.push(secret);
    }
    pairs::secrets(text, &name, found);
    if let Some(Assignment { value, form, .. }) = assignment {
        below::under_assignment(text, &name, value, found);
        if form != Form::Flag {
            literals::in_statement(text, &name, value, found);
        }
        return;
    }
    found.extend(markup::secret(text, &name));
    found.extend(written_to(text, &name));
    found.extend(windows::registry_value(text, &name));
    found.extend(next_word(text, &name));
    tables::secrets(text, &name, found);
    if lines::is_at_end(&text[name.next..]) || text[name.next..].starts_with(b"<==") {
        found.extend(below::under_name(text, &name));
    } else {
        literals::after(text, &name, found);
    }
}

/// `ENV DB_PASSWORD value`, `PASSWORD 'value'`, `password value` in a `.netrc`, and `the password is value`.
fn next_word(text: &[u8], name: &Name) -> Option<Range<usize>> {
    if name.next == name.closed {
        return None;
    }
    let before = tail(&text[..name.place.start], 160);
    let is_quoted = Quote::at(&text[name.next..]).is_some();
    let is_certain = match name.text {
        b"password" | b"PASSWORD" if is_quoted => {
            name.is_variable() || ends_with_one_of(before, &["with ", "encrypted ", "login "])
        }
        b"password" => is_netrc(before),
        b"requirepass" | b"masterauth" | b"rootpw" | b"bindpw" => matches!(before, [] | [.., b'\n']),
        _ => name.is_compound() && (before == b"ENV " || ends_with_one_of(before, SETTERS)),
    };
    let is_prose = !name.is_compound() && !name.kind.is_certain() && name.text != b"AUTH";
    let is_secret = |value: &[u8]| {
        let is_data =
            is_quoted || !(looks::is_code(value) || assignment::is_flag(value) || looks::is_pair(value));
        is_data
            && if is_certain {
                assignment::is_secret_literal(name, value) && !looks::is_common_word(value)
            } else {
                let is_long =
                    || value.len() >= 16 && looks::is_generated(value) && !looks::is_identifier(value);
                let may_be_word =
                    is_prose || (!name.is_compound() && value.iter().all(u8::is_ascii_lowercase));
                name.kind.fits(value) && (!may_be_word || is_long())
            }
    };
    value::if_secret(text, name.next, is_secret).or_else(|| in_sentence(text, name))
}

/// The value in `echo value > password.txt`.
fn written_to(text: &[u8], name: &Name) -> Option<Range<usize>> {
    let path =
        run_back(tail(&text[..name.place.start], SAMPLE), |byte| is_word(byte) || b"/.~".contains(&byte));
    let before = tail(&text[..name.place.start - path], 3);
    let arrow = name.place.start - path - before.len() + memchr::memchr(b'>', before)?;
    shell::echoed(text, arrow).filter(|value| name.kind.fits(&text[value.clone()]))
}

/// Whether `before` ends as a `.netrc` entry does before its password: `machine HOST login USER`.
fn is_netrc(before: &[u8]) -> bool {
    let words = before.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let words: Vec<_> = words.rev().take(4).collect();
    matches!(words[..], [_, b"login", _, b"machine"] | [_, b"login", b"default", ..])
}

/// A value within a few words of its name, that `is`, `to` or a colon introduces.
fn in_sentence(text: &[u8], name: &Name) -> Option<Range<usize>> {
    // Windows shows the password of a wireless network under this label.
    if name.text == b"Key" && text[name.next..].starts_with(b"Content  ") {
        let colon = name.next + position(head(&text[name.next..], 48), b": ")?;
        return value::if_secret(text, colon + 2, |_| true);
    }
    if name.kind == Kind::Doubtful || (name.kind == Kind::Likely && !name.is_compound()) {
        return None;
    }
    let mut at = name.next;
    for distance in 0..6 {
        let word = &text[at..][..run(head(&text[at..], 64), |byte| byte > b' ')];
        let gap = lines::blanks(&text[at + word.len()..]);
        if gap == 0
            || (matches!(word.last(), None | Some(b'.' | b';' | b',' | b'{')) && !word.starts_with(b".."))
        {
            return None;
        }
        at += word.len() + gap;
        if word.ends_with(b":")
            || is_one_of(word, &["is", "was", "to", "=", "-", "...", "0"])
            || matches!(word, [b'(', .., b')'])
        {
            let is_secret = |value: &[u8]| {
                let is_near = distance == 0
                    || name.kind == Kind::Password && (word == b"=" || word.ends_with(b":") || distance == 1);
                name.kind.fits(value)
                    && !looks::is_code(value)
                    && (is_near || (looks::is_generated(value) && !looks::is_identifier(value)))
            };
            if let Some(secret) = value::if_secret(text, at, is_secret) {
                return Some(secret);
            }
        }
    }
    None
}
