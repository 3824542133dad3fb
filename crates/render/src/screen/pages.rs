//! Shares the terminal's rows among the table, the notes and a page's body.

use observe_model::snapshot::{AgentRow, Cause, Diagnostic, Snapshot};
use observe_model::text::count;

use super::order::Order;
use super::painter::{Picture, Scrolled};
use super::{Body, Page, Scene, Screen, Scroll};
use crate::table::{MAX_COLUMNS, Size};
use crate::{Line, Tone, agents, notes, totals};

/// The tabs above, and the keys below.
const FRAME_ROWS: usize = 2;
/// The titles and two rules.
const DECORATION_ROWS: usize = 3;
const MARK_COLUMNS: usize = 2;
/// The table above a story takes at most this part of the rows, and none in a terminal that has fewer than this many.
const TABLE_SHARE: usize = 6;
const ROWS_FOR_BOTH: usize = 14;

pub fn tabs(scene: &Scene) -> Vec<(Page, &'static str)> {
    let build = scene.has_build.then_some((Page::Build, "Build"));
    [(Page::Agents, "Agents"), (Page::Timeline, "Timeline")].into_iter().chain(build).collect()
}

impl Screen {
    pub(super) fn picture<'a>(&mut self, scene: &Scene, body: &'a Body, size: Size) -> Picture<'a> {
        let (width, rows) = (size.columns.min(MAX_COLUMNS), size.rows.saturating_sub(FRAME_ROWS));
        self.chosen = self.chosen.min(scene.snapshot.agents.len().saturating_sub(1));
        let (mut fixed, mut chosen_line) = match self.page {
            Page::Agents => self.agents_page(scene, width, rows),
            Page::Story if rows >= ROWS_FOR_BOTH => self.table(scene.snapshot, width, rows / TABLE_SHARE),
            _ => (Vec::new(), None),
        };
        let scrolled = (self.page != Page::Agents).then(|| {
            fixed.extend(body.heading.iter().take(rows / 3).cloned());
            fixed.push(Line::default());
            self.room = rows.saturating_sub(fixed.len());
            self.last_line = body.lines.len().saturating_sub(self.room);
            if self.scroll == Scroll::Opening && body.is_whole {
                let earlier = body.opens_at.filter(|&line| line < self.last_line);
                self.scroll = earlier.map_or(Scroll::Following, Scroll::From);
            }
            let first = self.first_line();
            let lines = &body.lines[first..body.lines.len().min(first + self.room)];
            Scrolled { lines, first, last: self.last_line }
        });
        chosen_line.take_if(|line| *line >= rows);
        let tabs = tabs(scene);
        Picture {
            tab: tabs.iter().position(|(page, _)| *page == self.page).unwrap_or(0),
            tabs: tabs.into_iter().map(|(_, title)| title).collect(),
            caption: Line::dim(scene.caption),
            fixed,
            chosen_line,
            scrolled,
            keys: self.keys(scene, size.columns),
        }
    }

    fn agents_page(&mut self, scene: &Scene, width: usize, rows: usize) -> (Vec<Line>, Option<usize>) {
        let snapshot = scene.snapshot;
        let note = scene.note.map(|note| Line::dim(note).wrap(width, 0, 3)).unwrap_or_default();
        if snapshot.started_at.is_none() {
            return ([vec![Line::default()], note].concat(), None);
        }
        let mut footer = Line::flow(totals::phrases(snapshot, width), width);
        footer.truncate((rows / 4).max(1));
        let room = rows.saturating_sub(footer.len() + DECORATION_ROWS);
        // The notes get the rows that the agents don't need, and may always take a third.
        let for_notes = room.saturating_sub(snapshot.agents.len().max(1)).max(room / 3);
        let mut notes = notes::lines(snapshot, width, for_notes);
        // The table has no trace of a loop that is over, and its story is the one to open.
        let is_past_loop = |found: &&Diagnostic| found.cause == Cause::Loop && found.cleared_at.is_some();
        let loops = snapshot.diagnostics.iter().rev().filter(is_past_loop);
        let loops =
            loops.flat_map(|found| notes::remark(format!("Earlier: {}", found.message)).wrap(width, 2, 2));
        notes.extend(loops.chain(note).take(for_notes - notes.len()));
        self.room = room - notes.len();
        let (table, chosen_line) = self.table(snapshot, width, self.room);
        ([table, footer, notes].concat(), chosen_line)
    }

    /// The titles, at most `room` rows around the chosen one, and two rules. Also gives the chosen row's line.
    fn table(&mut self, snapshot: &Snapshot, width: usize, room: usize) -> (Vec<Line>, Option<usize>) {
        let (order, room) = (self.order.of(snapshot), room.max(1));
        let place = order.iter().position(|&index| index == self.chosen).unwrap_or(0);
        let first = self
            .first_row
            .clamp((place + 1).saturating_sub(room), place)
            .min(order.len().saturating_sub(room));
        self.first_row = first;
        // Out of their first order, rows are not under their parents.
        let row = |&index: &usize| {
            let row = AgentRow::clone(&snapshot.agents[index]);
            if self.order == Order::Start { row } else { AgentRow { depth: 0, ..row } }
        };
        let shown: Vec<_> = order[first..].iter().take(room).map(row).collect();
        let chosen_line = (!shown.is_empty()).then_some(place - first + 1);
        let marked = |(index, line): (usize, &Line)| {
            Line::plain(if chosen_line == Some(index) { "›" } else { "" }).left(MARK_COLUMNS).then(line)
        };
        let laid_out = agents::laid_out(snapshot, shown.iter(), width.saturating_sub(MARK_COLUMNS));
        let mut lines: Vec<_> = laid_out.iter().enumerate().map(marked).collect();
        lines.insert(1, Line::rule(width));
        let position = (shown.len() < order.len())
            .then(|| Line::dim(format!(" {} of {} ─", count(place as u64 + 1), count(order.len() as u64))));
        let position = position.unwrap_or_default();
        lines.push(Line::rule(width.saturating_sub(position.width())).then(&position));
        (lines, chosen_line.map(|line| line + 1))
    }

    /// Where the line is too short for all, the labels lose their further words, and then the last keys their labels.
    fn keys(&self, scene: &Scene, columns: usize) -> Line {
        let of_page: &[_] = match self.page {
            Page::Agents => {
                &[("↑↓", "choose"), ("Enter", "story"), ("Tab", "page"), ("s", self.order.next().key_label())]
            }
            Page::Story => &[
                ("Esc", "back"),
                ("↑↓", "scroll"),
                ("f", if self.is_full { "brief text" } else { "full text" }),
            ],
            Page::Timeline | Page::Build => &[("Esc", "back"), ("↑↓", "scroll"), ("Tab", "page")],
        };
        let keys = [&[("q", "quit")], of_page, scene.keys].concat();
        let written = |labelled: usize, is_whole: bool| {
            let key = |(index, (key, label)): (usize, &(&str, &str))| {
                let label = if is_whole { label } else { label.split(' ').next().unwrap_or(label) };
                let label = if index < labelled { format!(" {label}") } else { String::new() };
                Line::new(Tone::Bold, key).with(Tone::Dim, label)
            };
            let keys = keys.iter().enumerate().map(key);
            keys.reduce(|line, key| line.then(&Line::spaces(2)).then(&key)).unwrap_or_default()
        };
        let shorter = (0..=keys.len()).rev().map(|labelled| written(labelled, false));
        let mut forms = [written(keys.len(), true)].into_iter().chain(shorter);
        forms.find(|line| line.width() <= columns).unwrap_or_else(|| written(0, false).fit(columns))
    }
}
