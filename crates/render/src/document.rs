//! Sections of plain blocks, and the two ways to lay them out.

use std::fmt::Write;

use crate::columns::{Column, lay_out_whole, without_empty};
use crate::{Line, Style, Tone};

const INDENT: usize = 2;
const MAX_LABEL: usize = 30;
/// Leaves some room beside the longest label.
const MIN_COLUMNS: usize = 50;

pub enum Block {
    Text(Line),
    /// One entry of a list.
    Item(Line),
    /// Values by label. A value of several lines is a list.
    Fields(Vec<(Line, Vec<Line>)>),
    Table(Vec<Column>, Vec<Vec<Line>>),
    /// What to run next. It is never broken, so that it can be copied.
    Command(String),
}

impl Block {
    /// A table without its empty columns, or no block if there are no rows.
    pub fn table(columns: &[Column], rows: impl IntoIterator<Item = Vec<Line>>) -> Vec<Self> {
        let (columns, rows) = without_empty(columns, rows.into_iter().collect());
        if rows.is_empty() { Vec::new() } else { vec![Self::Table(columns, rows)] }
    }

    /// One block of fields, or no block if there are none.
    pub fn fields(fields: impl IntoIterator<Item = (Line, Vec<Line>)>) -> Vec<Self> {
        let fields: Vec<_> = fields.into_iter().collect();
        if fields.is_empty() { Vec::new() } else { vec![Self::Fields(fields)] }
    }

    /// Says that a list was cut to `shown` of its `total` entries.
    pub fn more(total: usize, shown: usize) -> Option<Self> {
        (total > shown).then(|| Self::Text(Line::dim(format!("and {} more", total - shown))))
    }

    fn lines(self, columns: usize) -> Vec<Line> {
        match self {
            Self::Text(line) | Self::Item(line) => line.wrap(columns, INDENT, usize::MAX),
            Self::Command(command) => vec![Line::dim("Next: ").with(Tone::Accent, command)],
            Self::Table(titles, rows) => lay_out_whole(&titles, rows, columns),
            Self::Fields(fields) => {
                let margin = fields.iter().map(|(label, _)| label.width()).max().unwrap_or(0).min(MAX_LABEL);
                let field = |(label, values): &(Line, Vec<Line>)| {
                    let lines =
                        values.iter().flat_map(|value| value.wrap(columns - margin - 2, 0, usize::MAX));
                    let labels = std::iter::once(label.clone()).chain(std::iter::repeat(Line::default()));
                    lines
                        .zip(labels)
                        .map(|(line, label)| label.left(margin).then(&Line::spaces(2)).then(&line))
                        .collect::<Vec<_>>()
                };
                fields.iter().flat_map(field).collect()
            }
        }
    }

    fn markdown(&self) -> String {
        let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        match self {
            Self::Text(line) => format!("{}\n", literal(line)),
            Self::Command(command) => format!("Next:\n\n    {}\n", Line::plain(command).paint(Style::Plain)),
            Self::Item(line) => format!("- {}\n", literal(line)),
            Self::Fields(fields) => fields.iter().fold(String::new(), |mut out, (label, values)| {
                let gap = if values.len() > 1 { "\n  - " } else { " " };
                let values: Vec<_> = values.iter().map(literal).collect();
                let _ = writeln!(out, "- **{}**:{gap}{}", literal(label).trim_start(), values.join(gap));
                out
            }),
            Self::Table(columns, rows) => {
                let titles = columns.iter().map(|column| column.title.to_owned());
                let rules =
                    columns.iter().map(|column| if column.is_right { "--:" } else { ":--" }.to_owned());
                let rows = rows.iter().map(|cells| cells.iter().map(literal).collect());
                [titles.collect(), rules.collect()].into_iter().chain(rows).map(row).collect()
            }
        }
    }
}

pub struct Document {
    pub title: Line,
    /// Short phrases under the title.
    pub lead: Vec<Line>,
    pub sections: Vec<(&'static str, Vec<Block>)>,
}

impl Document {
    pub fn text(self, columns: usize, style: Style) -> String {
        let columns = columns.max(MIN_COLUMNS);
        let mut lines = self.title.wrap(columns, INDENT, usize::MAX);
        lines.extend(Line::flow(self.lead, columns));
        for (title, blocks) in self.sections {
            lines.extend([Line::default(), Line::new(Tone::Bold, title)]);
            let body = blocks.into_iter().flat_map(|block| block.lines(columns - INDENT));
            lines.extend(body.map(|line| Line::spaces(INDENT).then(&line)));
        }
        Line::paint_all(&lines, style)
    }

    pub fn markdown(&self) -> String {
        let lead: Vec<_> = self.lead.iter().map(literal).collect();
        let mut out = format!("## {}\n", literal(&self.title));
        if !lead.is_empty() {
            let _ = writeln!(out, "\n{}", lead.join(" · "));
        }
        for (title, blocks) in &self.sections {
            let _ = writeln!(out, "\n### {title}");
            let mut is_in_list = false;
            for block in blocks {
                let is_item = matches!(block, Block::Item(_));
                out.push_str(if is_item && is_in_list { "" } else { "\n" });
                out.push_str(&block.markdown());
                is_in_list = is_item;
            }
        }
        out
    }
}

/// Escapes the line, so that Markdown shows it literally.
///
/// No escape stops GitHub from making a link of an address, `@name` or `#12`, so such a word goes in a code span.
fn literal(line: &Line) -> String {
    let text = line.paint(Style::Plain);
    let mut out = String::new();
    for (index, word) in text.split_whitespace().enumerate() {
        out.push_str(if index > 0 { " " } else { "" });
        let lower = word.to_ascii_lowercase();
        if ["@", "#", "://", "www.", "gh-"].iter().any(|mark| lower.contains(mark)) {
            let fence = "`".repeat(word.matches('`').count() + 1);
            let pad = if fence.len() > 1 { " " } else { "" };
            // `|` ends a table's cell even in a code span, and `\|` would show outside a table, so use `¦`.
            let _ = write!(out, "{fence}{pad}{}{pad}{fence}", word.replace('|', "\u{a6}"));
            continue;
        }
        let starts_list = index == 0 && word.trim_start_matches(|c: char| c.is_ascii_digit()).len() == 1;
        for (at, c) in word.char_indices() {
            let is_markup = match c {
                '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => true,
                '-' | '+' | '=' => index == 0 && at == 0,
                '.' | ')' => starts_list,
                _ => false,
            };
            out.extend(is_markup.then_some('\\').into_iter().chain([c]));
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_text_is_escaped_and_what_would_link_is_code() {
        for (text, markdown) in [
            ("a | <img src=x> **b**", r"a \| \<img src=x\> \*\*b\*\*"),
            ("![x](y) `z` &amp; $1", r"!\[x\](y) \`z\` \&amp; \$1"),
            ("ask @all, see https://x.test/a|b #12", "ask `@all,` see `https://x.test/a¦b` `#12`"),
            ("`@all`", "``` `@all` ```"),
            ("    - 1. a\nb", r"\- 1. a b"),
            ("12. a", r"12\. a"),
        ] {
            assert_eq!(literal(&Line::plain(text)), markdown);
        }
    }
}
