//! A name that fills a table's cell. Its value is further along the row, or in the column under it.

use std::ops::Range;

use super::names::{self, Kind, Name};
use super::{Found, assignment, is_word, lines, looks, run, run_back, tail, value};

/// What separates a table's cells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Divider {
    /// A bar, as Markdown and database shells draw it, or a tab, a comma or a semicolon.
    Sign(&'static [u8]),
    /// Columns are aligned with spaces, as by `column -t`, `kubectl` and PowerShell.
    Spaces,
}

const SIGNS: [&str; 6] = ["|", "│", "┃", "\t", ",", ";"];

pub fn secrets(text: &[u8], name: &Name, found: &mut Found) {
    let Some(divider) = divider(text, name) else { return };
    let (Some(start), Some(end)) = (lines::start(text, name.place.start), lines::end(text, name.closed))
    else {
        return;
    };
    let row = cells(text, start..end, divider);
    let Some(index) =
        row.iter().position(|cell| cell.start <= name.place.start && cell.end == name.place.end)
    else {
        return;
    };
    let is_listed = matches!(divider, Divider::Sign(b"," | b";"));
    let is_label = text[row[index].clone()].iter().all(|&byte| is_word(byte) || b" ./:".contains(&byte));
    // Code has commas and semicolons too, so a longer row with brackets or `=` is not taken for CSV.
    if !is_label || (is_listed && text[start..end].iter().any(|byte| b"({[=".contains(byte)) && row.len() > 2)
    {
        return;
    }
    for (distance, cell) in row[index + 1..].iter().enumerate() {
        let value = &text[cell.clone()];
        let is_plain_password = row.len() == 2
            && !is_listed
            && name.kind == Kind::Password
            && name.is_variable()
            && name.is_compound()
            && value.len() >= 6
            && value.iter().all(u8::is_ascii_lowercase)
            && !looks::is_common_word(value)
            && assignment::is_secret_literal(name, value);
        let is_sure = distance == 0 || (looks::is_random(value) && !looks::is_identifier(value));
        if is_plain_password || (is_sure && name.kind.fits(value) && !looks::is_code(value)) {
            found.push(cell.clone());
        }
    }
    let is_heading = |cell: &Range<usize>| {
        text[cell.clone()].iter().all(|&byte| is_word(byte) || b" .()#".contains(&byte))
    };
    // An empty last cell means `password,` on a line of a list in code, not a row of headings.
    if row.len() > 1 && row.iter().all(is_heading) && !row[row.len() - 1].is_empty() {
        column(text, name, divider, &row, index, found);
    }
}

/// The cells under the heading at `index`.
fn column(
    text: &[u8],
    name: &Name,
    divider: Divider,
    headings: &[Range<usize>],
    index: usize,
    found: &mut Found,
) {
    let is_rule =
        |line: &Range<usize>| !line.is_empty() && !text[line.clone()].iter().any(u8::is_ascii_alphanumeric);
    let offset = lines::start(text, name.place.start).map(|start| headings[index].start - start);
    for line in lines::after(text, name.closed).filter(|line| !is_rule(line)) {
        let row = cells(text, line.clone(), divider);
        // With spaces as dividers an empty cell vanishes, so a row with fewer cells is matched by offset.
        let aligned =
            || row.iter().find(|cell| divider == Divider::Spaces && Some(cell.start - line.start) == offset);
        let Some(cell) = row.get(index).filter(|_| row.len() == headings.len()).or_else(aligned) else {
            return;
        };
        let value = &text[cell.clone()];
        if name.kind.fits(value) && !looks::is_code(value) {
            found.push(cell.clone());
        } else if names::kind(value).is_some() {
            // This cell is a secret-looking name too, and the search from its own anchor covers the rows below.
            return;
        }
    }
}

/// The divider on either side of the name.
fn divider(text: &[u8], name: &Name) -> Option<Divider> {
    let (gap, after) = (&text[name.closed..name.next], &text[name.next..]);
    let sign = |is_there: &dyn Fn(&[u8]) -> bool| {
        SIGNS.map(str::as_bytes).into_iter().find(|sign| is_there(sign)).map(Divider::Sign)
    };
    // PowerShell leaves a single space between headings, and underlines them.
    let is_underlined =
        || lines::after(text, name.next).next().is_some_and(|line| text[line].starts_with(b"--"));
    if lines::is_at_end(after) {
        let before = &text[..name.place.start];
        let label = run_back(tail(before, 64), |byte| is_word(byte) || byte == b' ' || value::is_quote(byte));
        let drawn = sign(&|sign| before[..before.len() - label].ends_with(sign));
        return drawn.or_else(|| {
            (before.ends_with(b"  ") || (before.ends_with(b" ") && is_underlined()))
                .then_some(Divider::Spaces)
        });
    }
    sign(&|sign| {
        gap.starts_with(sign)
            || (after.starts_with(sign) && !after.starts_with(b"||") && !after.starts_with(b", "))
    })
    .or_else(|| (gap.len() > 1 || (gap.len() == 1 && is_underlined())).then_some(Divider::Spaces))
}

/// Each cell of a line, without the blanks and quotes around it.
fn cells(text: &[u8], line: Range<usize>, divider: Divider) -> Vec<Range<usize>> {
    let sign = if let Divider::Sign(sign) = divider { sign } else { b" " };
    let is_padding = |byte| byte == b' ' || value::is_quote(byte);
    let ends =
        memchr::memmem::find_iter(&text[line.clone()], sign).map(|at| line.start + at).chain([line.end]);
    let mut start = line.start;
    let cells = ends.map(|end| {
        let cell = std::mem::replace(&mut start, end + sign.len())..end;
        let first = cell.start + run(&text[cell.clone()], is_padding);
        first..end - run_back(&text[first..end], is_padding)
    });
    let mut cells: Vec<_> = cells.filter(|cell| divider != Divider::Spaces || !cell.is_empty()).collect();
    // The borders of a drawn table enclose no cell.
    if cells.len() > 2
        && cells[0].is_empty()
        && cells[cells.len() - 1].is_empty()
        && !matches!(sign, b"," | b";" | b"\t")
    {
        cells.pop();
        cells.remove(0);
    }
    cells
}
