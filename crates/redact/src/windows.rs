//! Forms that only Windows has: PowerShell's table of variables, and `reg add`.

use std::ops::Range;

use super::names::{self, Kind, Name};
use super::{Found, assignment, ends_with_one_of, lines, looks, run, shell};

/// `Get-ChildItem Env:` gives the names 30 columns, and cuts a longer one.
pub const VARIABLES_RULE: &str = "----                           -----";
/// The table of another command may have the same titles, and go on for long.
const MAX_ROWS: usize = 1000;

/// The values in the rows under `anchor`. A name that was cut may have lost its secret word.
pub fn variables(text: &[u8], anchor: Range<usize>, found: &mut Found) {
    let is_row =
        |line: &Range<usize>| text[line.clone()].first().is_some_and(|&byte| byte > b' ' && byte != b'-');
    for line in lines::after(text, anchor.end).take_while(is_row).take(MAX_ROWS) {
        let place = line.start..line.start + run(&text[line.clone()], |byte| byte > b' ');
        let start = (place.end + lines::blanks(&text[place.end..])).min(line.end);
        let (name, value) = (&text[place.clone()], text[start..line.end].trim_ascii_end());
        let is_secret = match names::kind(name).filter(|kind| kind.is_certain()) {
            _ if value.is_empty() => false,
            Some(kind) => {
                let name = Name { text: name, kind, closed: place.end, next: start, place };
                assignment::is_secret_literal(&name, value) && !looks::is_common_word(value)
            }
            None => {
                ends_with_one_of(name, &["...", "…"])
                    && Kind::Likely.fits(value)
                    && !looks::is_location(value)
            }
        };
        found.extend(is_secret.then_some(start..start + value.len()));
    }
}

/// `reg add KEY /v NAME /t REG_SZ /d value`
pub fn registry_value(text: &[u8], name: &Name) -> Option<Range<usize>> {
    if !ends_with_one_of(&text[..name.place.start], &[" /v ", " /v \""]) {
        return None;
    }
    let words = shell::words(text, name.closed);
    let flag = words.iter().position(|word| text[word.clone()].eq_ignore_ascii_case(b"/d"))?;
    words.get(flag + 1).cloned().filter(|value| assignment::is_secret_literal(name, &text[value.clone()]))
}
