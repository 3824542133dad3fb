//! Draws a picture with ratatui, and gives only what differs from the picture before.
//!
//! It uses buffers and no `Terminal`, which would ask the real terminal for its size. Here Node owns the terminal.

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style as Look};
use ratatui::text::{Line as Spans, Span, Text};
use ratatui::widgets::{Scrollbar, ScrollbarOrientation, ScrollbarState, StatefulWidget, Tabs, Widget};

use crate::table::Size;
use crate::{Line, Style, Tone};

pub const SCROLLBAR_COLUMNS: usize = 2;
/// Line by line, since tmux copies the screen into its history when all of it is erased at once.
const ERASE_LINE: &str = "\u{1b}[2K\u{1b}[B";
const TO_TOP: &str = "\u{1b}[H";

pub struct Picture<'a> {
    pub tabs: Vec<&'static str>,
    /// The index of the tab that is open.
    pub tab: usize,
    pub caption: Line,
    pub fixed: Vec<Line>,
    /// Among `fixed`.
    pub chosen_line: Option<usize>,
    pub scrolled: Option<Scrolled<'a>>,
    pub keys: Line,
}

/// The lines of a body that are in view. They begin with its line `first`, which can be at most `last`.
pub struct Scrolled<'a> {
    pub lines: &'a [Line],
    pub first: usize,
    pub last: usize,
}

#[derive(Default)]
pub struct Painter {
    shown: Buffer,
}

impl Painter {
    pub fn paint(&mut self, picture: &Picture, size: Size, style: Style) -> String {
        let extent = |cells: usize| u16::try_from(cells).unwrap_or(u16::MAX);
        let area = Rect::new(0, 0, extent(size.columns), extent(size.rows));
        let mut out = Vec::new();
        if self.shown.area != area {
            self.shown = Buffer::empty(area);
            out.extend(format!("{TO_TOP}{}", ERASE_LINE.repeat(size.rows)).bytes());
        }
        let mut next = Buffer::empty(area);
        draw(picture, style, &mut next);
        let changes = self.shown.diff(&next);
        if !changes.is_empty() {
            CrosstermBackend::new(&mut out).draw(changes.into_iter()).expect("it writes to memory");
        }
        self.shown = next;
        String::from_utf8_lossy(&out).into()
    }
}

fn draw(picture: &Picture, style: Style, buffer: &mut Buffer) {
    let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
    let [top, middle, bottom] = Layout::vertical(rows).areas(buffer.area);
    let heights = [Constraint::Length(picture.fixed.len() as u16), Constraint::Fill(1)];
    let [upper, lower] = Layout::vertical(heights).areas(middle);

    // The brackets show the open tab without colour too.
    let title =
        |(index, title)| if index == picture.tab { format!("[{title}]") } else { format!(" {title} ") };
    let titles: Vec<_> = picture.tabs.iter().enumerate().map(title).collect();
    let widths = [Constraint::Length(titles.concat().len() as u16), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(widths).spacing(2).areas(top);
    let tabs = Tabs::new(titles).select(picture.tab).divider("").padding("", "");
    tabs.highlight_style(look(Tone::Bold, style)).render(left, buffer);
    spans(&picture.caption.clone().fit(right.width.into()), style).render(right, buffer);

    text(&picture.fixed, style).render(upper, buffer);
    if let Some(line) = picture.chosen_line.filter(|_| style == Style::Color) {
        // The terminal's own two colours, swapped, can be read on any background.
        let width = picture.fixed[line].width() as u16;
        let row = Rect { y: upper.y + line as u16, height: 1, width, ..upper };
        buffer.set_style(row.intersection(upper), Look::reset().reversed());
    }
    if let Some(Scrolled { lines, first, last }) = picture.scrolled {
        text(lines, style).render(lower, buffer);
        if last > 0 && !lower.is_empty() {
            let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight).begin_symbol(None).end_symbol(None);
            let bar = bar.track_symbol(Some("│")).thumb_symbol("┃").track_style(look(Tone::Dim, style));
            bar.render(lower, buffer, &mut ScrollbarState::new(last + 1).position(first));
        }
    }
    spans(&picture.keys, style).render(bottom, buffer);
}

fn text(lines: &[Line], style: Style) -> Text<'_> {
    lines.iter().map(|line| spans(line, style)).collect()
}

fn spans(line: &Line, style: Style) -> Spans<'_> {
    line.runs().map(|(tone, text)| Span::styled(text, look(tone, style))).collect()
}

fn look(tone: Tone, style: Style) -> Look {
    let color = |color| Look::new().fg(color);
    match (style, tone) {
        (Style::Plain, _) | (_, Tone::Normal) => Look::new(),
        (_, Tone::Dim) => Look::new().dim(),
        (_, Tone::Bold) => Look::new().bold(),
        (_, Tone::Good) => color(Color::Green),
        (_, Tone::Warn) => color(Color::Yellow),
        (_, Tone::Bad) => color(Color::Red),
        (_, Tone::Accent) => color(Color::Cyan),
        (_, Tone::Blue) => color(Color::Blue),
        (_, Tone::Magenta) => color(Color::Magenta),
    }
}
