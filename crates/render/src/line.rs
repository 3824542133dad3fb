//! One line of styled text that knows its width. All text is sanitized on the way in, so it can't control a terminal.

use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;

use super::glyphs::{sanitize, width};
use super::{Style, Tone};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    runs: Vec<(Tone, String)>,
    width: usize,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self::default().with(tone, text)
    }

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(Tone::Normal, text)
    }

    pub fn dim(text: impl AsRef<str>) -> Self {
        Self::new(Tone::Dim, text)
    }

    pub fn spaces(count: usize) -> Self {
        Self::plain(" ".repeat(count))
    }

    pub fn rule(columns: usize) -> Self {
        Self::dim("─".repeat(columns))
    }

    pub fn with(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        self.push(tone, &sanitize(text.as_ref()));
        self
    }

    pub fn then(mut self, next: &Self) -> Self {
        next.runs.iter().for_each(|(tone, text)| self.push(*tone, text));
        self
    }

    fn push(&mut self, tone: Tone, sanitized: &str) {
        self.width += width(sanitized);
        match self.runs.last_mut() {
            Some((last, text)) if *last == tone => text.push_str(sanitized),
            _ if sanitized.is_empty() => {}
            _ => self.runs.push((tone, sanitized.into())),
        }
    }

    /// In terminal columns.
    pub fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.runs.iter().map(|(tone, text)| (*tone, text.as_str()))
    }

    fn clusters(&self) -> impl Iterator<Item = (Tone, &str)> {
        self.runs.iter().flat_map(|(tone, text)| text.graphemes(true).map(|cluster| (*tone, cluster)))
    }

    /// Cut to at most `columns`, with an ellipsis where something was lost.
    pub fn fit(self, columns: usize) -> Self {
        if self.width <= columns {
            return self;
        }
        let mut cut = Self::default();
        for (tone, cluster) in self.clusters() {
            if cut.width + width(cluster) >= columns {
                cut.push(tone, if columns > 0 { "…" } else { "" });
                break;
            }
            cut.push(tone, cluster);
        }
        cut
    }

    /// Left-aligned, and cut or padded to exactly `columns`.
    pub fn left(self, columns: usize) -> Self {
        let line = self.fit(columns);
        let rest = Self::spaces(columns - line.width);
        line.then(&rest)
    }

    /// Right-aligned, and cut or padded to exactly `columns`.
    pub fn right(self, columns: usize) -> Self {
        let line = self.fit(columns);
        Self::spaces(columns - line.width).then(&line)
    }

    pub fn trim_end(mut self) -> Self {
        while let Some((_, text)) = self.runs.last_mut() {
            let kept = text.trim_end_matches(' ').len();
            self.width -= text.len() - kept;
            text.truncate(kept);
            if kept > 0 {
                break;
            }
            self.runs.pop();
        }
        self
    }

    /// Broken between words into at most `max_lines`, of which all but the first are indented.
    pub fn wrap(&self, columns: usize, indent: usize, max_lines: usize) -> Vec<Self> {
        let clusters: Vec<_> = self.clusters().collect();
        let (mut lines, mut rest) = (Vec::new(), &clusters[..]);
        while !rest.is_empty() && lines.len() < max_lines {
            let mut line = Self::spaces(if lines.is_empty() { 0 } else { indent.min(columns / 2) });
            let mut used = line.width;
            let overflow = rest.iter().position(|(_, cluster)| {
                used += width(cluster);
                used > columns
            });
            let end = overflow.filter(|_| lines.len() + 1 < max_lines).map_or(rest.len(), |overflow| {
                let space = rest[..=overflow].iter().rposition(|(_, cluster)| *cluster == " ");
                // A word that would leave the line mostly empty is broken instead.
                space.filter(|&space| space > overflow / 3).unwrap_or(overflow.max(1))
            });
            rest[..end].iter().for_each(|(tone, cluster)| line.push(*tone, cluster));
            lines.push(line.trim_end().fit(columns));
            rest = &rest[end..];
            rest = &rest[rest.iter().take_while(|(_, cluster)| *cluster == " ").count()..];
        }
        lines
    }

    /// Phrases with a dot between them, on as many lines as it takes to keep each phrase whole.
    pub fn flow(phrases: impl IntoIterator<Item = Self>, columns: usize) -> Vec<Self> {
        let dot = Self::dim(" · ");
        let mut lines: Vec<Self> = Vec::new();
        for phrase in phrases {
            match lines.pop_if(|last| last.width + dot.width + phrase.width <= columns) {
                Some(last) => lines.push(last.then(&dot).then(&phrase)),
                None => lines.extend(phrase.wrap(columns, 2, usize::MAX)),
            }
        }
        lines
    }

    /// The text to write, without a line break. Every colour that it sets is reset again.
    pub fn paint(&self, style: Style) -> String {
        let mut out = String::new();
        for (tone, text) in &self.runs {
            match tone.code().filter(|_| style == Style::Color) {
                Some(code) => _ = write!(out, "\u{1b}[{code}m{text}\u{1b}[0m"),
                None => out.push_str(text),
            }
        }
        out
    }

    /// The text to write, with a line break after each line.
    pub fn paint_all(lines: &[Self], style: Style) -> String {
        lines.iter().map(|line| line.paint(style) + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(lines: &[Line]) -> String {
        Line::paint_all(lines, Style::Plain)
    }

    #[test]
    fn escapes_controls_and_bidi_marks_never_get_in() {
        let line = Line::plain("a\u{1b}[2Jb\n\u{202e}c\u{7}\u{9b}\u{1b}]0;d");
        assert_eq!(line.paint(Style::Color), "ab c]0;d");
    }

    #[test]
    fn a_composed_emoji_becomes_one_whose_width_is_certain() {
        let line = Line::plain("👩🏽\u{200d}💻⚠\u{fe0f}1\u{fe0f}\u{20e3}");
        assert_eq!((line.paint(Style::Plain).as_str(), line.width()), ("👩⚠1", 4));
    }

    #[test]
    fn a_cut_never_halves_a_wide_character() {
        assert_eq!(text(&[Line::plain("日本語").left(4), Line::plain("日本").right(5)]), "日… \n 日本\n");
    }

    #[test]
    fn wrapping_breaks_between_words_and_marks_what_is_left_out() {
        let line = Line::plain("one two three four five six");
        assert_eq!(text(&line.wrap(12, 2, 9)), "one two\n  three four\n  five six\n");
        assert_eq!(text(&line.wrap(12, 2, 2)), "one two\n  three fou…\n");
    }

    #[test]
    fn phrases_stay_whole() {
        assert_eq!(text(&Line::flow(["a b", "c d", "e f"].map(Line::plain), 12)), "a b · c d\ne f\n");
    }

    #[test]
    fn colour_is_written_only_when_asked_for() {
        let line = Line::new(Tone::Bad, "no").with(Tone::Normal, "!");
        assert_eq!(
            [Style::Color, Style::Plain].map(|style| line.paint(style)),
            ["\u{1b}[31mno\u{1b}[0m!", "no!"]
        );
    }
}
