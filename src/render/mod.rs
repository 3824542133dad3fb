//! Text for terminals: a snapshot, a size and a style in, lines out. No I/O, and no clock.
//!
//! All text goes through a [`Line`], which is what keeps an agent's words from acting on the terminal.

pub mod columns;
pub mod cost;
mod glyphs;
mod line;
pub mod status;
mod style;

pub use self::line::Line;
pub use self::style::{Style, Tone};
