//! Reduces text to printable characters whose width terminals agree on.

use observe_model::text::is_unsafe;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

const JOINER: char = '\u{200d}';
/// The most characters kept of a grapheme cluster. No script needs more, and more would overlap other lines.
const MAX_CLUSTER: usize = 12;

/// `text` without escape sequences, control and bidi characters; tabs and line breaks become spaces.
///
/// A composed emoji is 2, 4 or more columns wide, depending on the terminal. So only its first part is kept.
pub fn sanitize(text: &str) -> String {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c == '\u{1b}' && chars.next_if_eq(&'[').is_some() {
            chars.find(|c| !(' '..='?').contains(c));
        } else if is_unsafe(c) {
            safe.extend(c.is_whitespace().then_some(' '));
        } else if !is_modifier(c) {
            safe.push(c);
        }
    }
    let parts = safe.graphemes(true).flat_map(|cluster| {
        let is_emoji =
            cluster.starts_with(|c| matches!(c, '\u{2190}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}'));
        cluster.chars().take_while(move |&c| !is_emoji || c != JOINER).take(MAX_CLUSTER)
    });
    parts.collect()
}

/// A soft hyphen, presentation selector, keycap, skin tone or tag.
fn is_modifier(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{fe0e}' | '\u{fe0f}' | '\u{20e3}' | '\u{1f3fb}'..='\u{1f3ff}' | '\u{e0000}'..='\u{e007f}')
}

/// The width of sanitized text in columns. Terminals sum the widths of characters, however a font joins them.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().filter_map(UnicodeWidthChar::width).sum() }
}
