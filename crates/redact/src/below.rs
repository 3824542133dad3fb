//! A value on the lines below its name.

use std::ops::Range;

use super::names::{Kind, Name};
use super::value::{self, Quote};
use super::{Found, assignment, head, is_word, lines, looks, run};

/// Finds the secrets below an assignment with no value at `at`: a YAML block or list, a here-document, a wrapped line.
pub fn under_assignment(text: &[u8], name: &Name, at: usize, found: &mut Found) {
    let rest = &text[at..];
    let marker = match rest {
        [b'|' | b'>', more @ ..] => 1 + run(head(more, 2), |byte| b"+-123456789".contains(&byte)),
        [b'<', b'<', more @ ..] => {
            2 + run(head(more, 24), |byte| is_word(byte) || value::is_quote(byte) || byte == b'~')
        }
        [b'\\', b'\r' | b'\n', ..] => 1,
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => 3,
        _ => 0,
    };
    if !lines::is_at_end(&rest[marker..]) {
        return;
    }
    let Some(line_start) = lines::start(text, name.place.start) else { return };
    let column = lines::content(text, &(line_start..name.place.end)).start - line_start;
    let is_block = matches!(rest, [b'|' | b'>', ..]) && name.kind.is_certain();
    let is_filled = |line: &Range<usize>| !lines::content(text, line).is_empty();
    for (index, line) in lines::after(text, at).take(64).filter(is_filled).enumerate() {
        let mut content = lines::content(text, &line);
        content.end -= usize::from(text[content.clone()].ends_with(b" \\")) * 2;
        let is_inside = content.start - line.start > column;
        let value = if Quote::at(&text[content.clone()]).is_some() {
            value::at(head(text, line.end), content.start, usize::MAX)
        } else {
            content.clone()
        };
        let stands_alone = text[value.end..content.end.max(value.end)]
            .iter()
            .all(|&byte| value::is_quote(byte) || b",;)\\".contains(&byte));
        let word = &text[value.clone()];
        let is_secret = if is_block && is_inside {
            assignment::is_secret_literal(name, word)
                && (name.kind == Kind::Password || !word.contains(&b' '))
        } else {
            let is_data =
                value != content || !(looks::is_code(word) || looks::is_pair(word) || word.ends_with(b":"));
            (is_inside || index == 0)
                && stands_alone
                && is_data
                && name.kind.fits(word)
                && (is_inside || marker > 0 || looks::is_random(word))
        };
        if !is_secret {
            return;
        }
        found.push(value);
    }
}

/// The secret below a name that ends its line: the output of `echo $TOKEN`, or a flag's argument in a YAML list.
pub fn under_name(text: &[u8], name: &Name) -> Option<Range<usize>> {
    // A heading may be underlined.
    let mut contents = lines::after(text, name.next).take(2).map(|line| lines::content(text, &line));
    let content = contents.find(|content| text[content.clone()].iter().any(u8::is_ascii_alphanumeric))?;
    let word = value::at(head(text, content.end), content.start, usize::MAX);
    let value = &text[word.clone()];
    let is_secret = content.len() - word.len() <= 2
        && name.kind != Kind::Doubtful
        && name.kind.fits(value)
        && !looks::is_code(value)
        && !looks::is_pair(value)
        && ((name.is_flag() && value[0] != b'-')
            || (looks::is_random(value) && value.len() >= 12 && !looks::is_identifier(value)));
    is_secret.then_some(word)
}
