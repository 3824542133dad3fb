//! Text for terminals: a snapshot, a size and a style in, lines out. No I/O, and no clock.
//!
//! All text goes through a [`Line`], which removes escape sequences, so that an agent can't control the terminal.

mod agents;
pub mod build;
mod changes;
mod columns;
pub mod cost;
mod document;
mod frame;
mod glyphs;
mod line;
pub mod list;
mod members;
mod notes;
mod paths;
pub mod report;
pub mod screen;
mod status;
pub mod status_line;
pub mod story;
mod style;
pub mod summary;
pub mod table;
pub mod timeline;
mod totals;
mod words;

#[cfg(test)]
mod tests;

pub use self::frame::{Frame, Surface, View};
pub use self::line::Line;
pub use self::style::{Style, Tone};
