//! A name and its value in two fields of one object: `name: DB_PASSWORD` beside `value: …`, in YAML, JSON, attributes
//! or flags. Also the entries of a Kubernetes `Secret`, whatever they are called.

use std::ops::Range;

use super::assignment::{self, Assignment, Form};
use super::fields::Part;
use super::names::Name;
use super::{
    Found, below, head, is_one_of, is_word, lines, looks, run, run_back, starts_with_one_of, tail, value,
};

/// How far apart the two fields may be.
const REACH: usize = 320;

pub const MANIFEST_ANCHORS: &[&str] = &["kind: Secret", "\"kind\": \"Secret\""];

pub fn secrets(text: &[u8], name: &Name, found: &mut Found) {
    let label = label_of(text, name);
    let rest = &text[name.next..];
    // `<Password Value="…">`, and PowerShell's `Set-Item Env:PASSWORD -Value …`.
    let is_before_value = starts_with_one_of(rest, &["value=", "-value ", "--value"]);
    if label.is_none() && !is_before_value && !opens_object(rest) {
        return;
    }
    let mut take = |field: Field| {
        let assignment = Assignment { name, form: field.form, value: field.value };
        found.extend(assignment.secret(text));
        below::under_assignment(text, name, field.value, found);
    };
    let end = object_end(text, name.closed, label.is_some());
    let later =
        fields(text, name.closed..end).take_while(|field| field.part != Part::Name && !field.opens_item);
    let mut later = later.filter(|field| field.part == Part::Value).peekable();
    if later.peek().is_some() {
        return later.for_each(take);
    }
    // No value follows the name, so look before it: the `value` field may come first.
    let Some(label) = label.filter(|&label| !text[..label].ends_with(b"- ")) else { return };
    let before = tail(&text[..label], REACH);
    let start = label - run_back(before, |byte| !b"{}<>".contains(&byte));
    if let Some(field) = fields(text, start..label).last().filter(|field| field.part == Part::Value) {
        take(field);
    }
}

/// The start of the label that marks `name` as a name, such as `key` in `key="/db/password"`.
fn label_of(text: &[u8], name: &Name) -> Option<usize> {
    let before = tail(&text[..name.place.start], 128);
    let before = &before[..before.len() - run_back(before, |byte| is_word(byte) || b"/.".contains(&byte))];
    // .NET joins the segments of a name with colons: `Db:Password`.
    let before = match before {
        [.., last, b':'] if is_word(*last) => {
            &before[..before.len() - run_back(before, |byte| is_word(byte) || byte == b':')]
        }
        _ => before,
    };
    let gap = run_back(before, |byte| value::is_quote(byte) || b" \t\\:=>,".contains(&byte));
    let (before, gap) = before.split_at(before.len() - gap);
    let label = tail(before, run_back(before, is_word));
    let is_linked = label.starts_with(b"-") || gap.iter().any(|byte| b":=".contains(byte));
    let start = name.place.start - tail(&text[..name.place.start], 128).len() + before.len() - label.len();
    (is_linked && (part(label) == Part::Name || is_one_of(label, &["type", "id"]))).then_some(start)
}

fn part(label: &[u8]) -> Part {
    // The value of a `<meta>`.
    if label == b"content" { Part::Value } else { Part::of(&label[run(label, |byte| byte == b'-')..]) }
}

/// Whether the name opens an object, as in Terraform's `"password": {` and `variable "password" {`.
fn opens_object(rest: &[u8]) -> bool {
    let sign = run(head(rest, 1), |byte| b":=".contains(&byte));
    let rest = &rest[sign..];
    rest[lines::blanks(rest)..].starts_with(b"{") || (sign > 0 && lines::is_at_end(rest))
}

fn object_end(text: &[u8], from: usize, has_label: bool) -> usize {
    let rest = head(&text[from..], REACH);
    // In YAML, the object that a name opens is the lines indented under it.
    if !has_label && rest.starts_with(b":") && lines::is_at_end(&rest[1..]) {
        let column =
            lines::start(text, from).map_or(0, |start| lines::content(text, &(start..from)).start - start);
        let inside = |line: &Range<usize>| lines::content(text, line).start - line.start > column;
        return lines::after(text, from).take(4).take_while(inside).last().map_or(from, |line| line.end);
    }
    let ends = |at: &usize| {
        matches!(rest[*at..], [b'}', ..] | [b'/', b'>', ..] | [b'\n', b'\n', ..] | [b'&', b'&', ..])
    };
    from + (0..rest.len()).find(ends).unwrap_or(rest.len())
}

/// A field that holds a name or a value.
struct Field {
    part: Part,
    form: Form,
    /// Where its content starts.
    value: usize,
    /// Whether it is the first field of an item in a YAML list, and so belongs to another object.
    opens_item: bool,
}

fn fields(text: &[u8], within: Range<usize>) -> impl Iterator<Item = Field> {
    let starts = within.filter(|&at| is_word(text[at]) && (at == 0 || !is_word(text[at - 1])));
    starts.filter_map(|start| {
        let label = &text[start..][..run(head(&text[start..], 32), is_word)];
        let part = Some(part(label)).filter(|part| matches!(part, Part::Name | Part::Value))?;
        let end = start + label.len();
        let closed = end + run(head(&text[end..], 8), |byte| value::is_quote(byte) || byte == b'\\');
        let next = closed + lines::blanks(&text[closed..]);
        let flag = label.starts_with(b"-").then(|| (Form::Flag, usize::from(text[next..].starts_with(b","))));
        let (form, width) = assignment::sign(&text[next..], next == end).or(flag)?;
        let value = next + width + lines::blanks(&text[next + width..]);
        Some(Field { part, form, value, opens_item: text[..start].ends_with(b"- ") })
    })
}

/// The values under `data` and `stringData` in the manifest whose `kind` stands at `anchor`.
pub fn manifest_secrets(text: &[u8], anchor: Range<usize>, found: &mut Found) {
    if text.get(anchor.end).is_some_and(|&next| is_word(next)) {
        return;
    }
    let Some(line_start) = lines::start(text, anchor.start) else { return };
    let column = anchor.start - line_start;
    let depth = |line: &Range<usize>| lines::content(text, line).start - line.start;
    let label = |line: &Range<usize>| {
        let content = &text[lines::content(text, line)];
        let content = content.strip_prefix(b"\"").unwrap_or(content);
        &content[..run(content, is_word)]
    };
    let is_own = |line: &Range<usize>| {
        depth(line) >= column && !matches!(label(line), b"kind" | b"---" | b"apiVersion")
    };
    let mut own: Vec<_> = lines::before(text, anchor.start).take(200).take_while(is_own).collect();
    own.reverse();
    own.extend(
        lines::after(text, anchor.start)
            .take(200)
            .take_while(|line| is_own(line) || label(line) == b"apiVersion" && depth(line) == column),
    );
    let mut is_in_data = false;
    for line in own {
        let content = lines::content(text, &line);
        if depth(&line) == column {
            is_in_data = matches!(label(&line), b"data" | b"stringData");
        } else if is_in_data && let Some(colon) = super::position(&text[content.clone()], b": ") {
            let value = value::at(head(text, content.end), content.start + colon + 2, usize::MAX);
            let is_secret = value.len() > 2 && !looks::is_placeholder(&text[value.clone()]);
            found.extend(is_secret.then_some(value));
        }
    }
}
