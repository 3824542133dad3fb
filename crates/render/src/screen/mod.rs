//! The full-screen view of `watch` and `replay`. Keys and a [`Scene`] go in, and what to write to the terminal comes out.
//!
//! [`Screen`] holds only where the user is: the page, the chosen row and how far it is scrolled. `pages.rs` turns that
//! and a scene into lines, and `painter.rs` has ratatui draw them.

mod order;
mod pages;
mod painter;

use observe_model::snapshot::Snapshot;

use self::order::Order;
use self::painter::Painter;
use crate::table::Size;
use crate::{Line, Style};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Page {
    #[default]
    Agents,
    /// The chosen agent's, under a short table.
    Story,
    Timeline,
    Build,
}

/// What there is to show at one moment.
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    pub caption: &'a str,
    /// The latest thing that the command would have written to standard error.
    pub note: Option<&'a str>,
    pub has_build: bool,
    /// The command's own keys, each with what it does.
    pub keys: &'a [(&'static str, &'static str)],
}

/// The content of any page but [`Page::Agents`]. The caller reads it from the log.
#[derive(Default)]
pub struct Body {
    /// It stays in place while the lines scroll.
    pub heading: Vec<Line>,
    pub lines: Vec<Line>,
    /// Whether all of a story has been read, and the line to show first then, if that is not its end.
    pub is_whole: bool,
    pub opens_at: Option<usize>,
}

#[derive(Default)]
pub struct Screen {
    pub page: Page,
    /// The index of the chosen row among the snapshot's agents.
    pub chosen: usize,
    /// Whether a story has all its text.
    pub is_full: bool,
    order: Order,
    /// The first of the table's rows that is shown.
    first_row: usize,
    scroll: Scroll,
    /// How many rows or lines the latest drawing had room for, and the furthest that its body could be scrolled.
    room: usize,
    last_line: usize,
    painter: Painter,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Scroll {
    /// A story has been opened, and is still being read.
    #[default]
    Opening,
    /// It stays at the end as lines are added.
    Following,
    From(usize),
}

impl Screen {
    /// `key` has the name that Node's `readline` gives it.
    pub fn press(&mut self, key: &str, scene: &Scene) {
        let page = self.room.max(2) as isize - 1;
        match (key, self.page) {
            ("up" | "k", _) => self.move_by(-1, scene),
            ("down" | "j", _) => self.move_by(1, scene),
            ("pageup", _) => self.move_by(-page, scene),
            ("pagedown", _) => self.move_by(page, scene),
            ("home" | "g", _) => self.move_by(isize::MIN, scene),
            ("end" | "G", _) => self.move_by(isize::MAX, scene),
            ("return" | "enter", Page::Agents) if !scene.snapshot.agents.is_empty() => self.open(Page::Story),
            ("escape" | "backspace", _) => self.open(Page::Agents),
            ("tab", _) => self.turn(1, scene),
            ("shift-tab", _) => self.turn(-1, scene),
            ("s", Page::Agents) => {
                self.order = self.order.next();
                self.move_by(isize::MIN, scene);
            }
            ("f", Page::Story) => (self.is_full, self.scroll) = (!self.is_full, Scroll::Opening),
            ("redraw", _) => self.painter = Painter::default(),
            _ => {}
        }
    }

    /// What to write so that the terminal shows the scene. It is empty if nothing has changed.
    pub fn draw(&mut self, scene: &Scene, body: &Body, size: Size, style: Style) -> String {
        let picture = self.picture(scene, body, size);
        self.painter.paint(&picture, size, style)
    }

    /// The width that a body's lines may have.
    pub fn body_columns(size: Size) -> usize {
        size.columns.saturating_sub(painter::SCROLLBAR_COLUMNS).max(1)
    }

    fn open(&mut self, page: Page) {
        (self.page, self.scroll) =
            (page, if page == Page::Story { Scroll::Opening } else { Scroll::From(0) });
    }

    fn turn(&mut self, by: isize, scene: &Scene) {
        let tabs = pages::tabs(scene);
        let current = tabs.iter().position(|(page, _)| *page == self.page).unwrap_or(0);
        self.open(tabs[(current as isize + by).rem_euclid(tabs.len() as isize) as usize].0);
    }

    fn move_by(&mut self, by: isize, scene: &Scene) {
        if self.page == Page::Agents {
            let order = self.order.of(scene.snapshot);
            let place = order.iter().position(|&index| index == self.chosen).unwrap_or(0);
            self.chosen = order.get(place.saturating_add_signed(by)).or(order.last()).copied().unwrap_or(0);
            return;
        }
        let line = self.first_line().saturating_add_signed(by).min(self.last_line);
        let follows = self.page == Page::Story && line == self.last_line;
        self.scroll = if follows { Scroll::Following } else { Scroll::From(line) };
    }

    fn first_line(&self) -> usize {
        match self.scroll {
            Scroll::Opening | Scroll::Following => self.last_line,
            Scroll::From(line) => line.min(self.last_line),
        }
    }
}
