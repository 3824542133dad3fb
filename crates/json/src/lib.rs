//! Finds the parts of a log's JSON lines without parsing them. It knows the log format's keys, and no event.
//!
//! Most of a log is payloads that no figure rests on, and of the other payloads only a few fields are read. So a
//! line is never turned into a tree. It is split into stretches of its own text:
//!
//! - [`Envelope`] is a line's fields, with the payload left as text. [`Envelope::parse`] reads any line, by serde.
//! - [`Layout`] finds the same fields several times as fast in a compact line, and declines any other line.
//! - [`Parts`] splits a payload into its keys and values.
//!
//! The last two are hand-written SIMD code, because `summary` takes about half as long again with a library;
//! `docs/performance.md` has the figures. Their tests compare them with serde on generated and damaged input.
//!
//! [`escape`] and [`syntax`] are about the insides of strings, for the code that writes and mends lines.

mod block;
mod compact;
mod envelope;
pub mod escape;
mod parts;
mod survey;
pub mod syntax;
mod valid;

pub use compact::{Layout, Reads};
pub use envelope::Envelope;
pub use parts::Parts;

/// No line that we write is this long, and the reader refuses one that is longer.
pub const MAX_LINE_BYTES: usize = 64 << 20;
