//! Turns an event into its line of the log: redacted first, then trimmed to what the `capture` setting keeps.
//!
//! JS hands an event over as a [`tape`], a flat encoding that is cheaper to make than JSON. The [`Capturer`] walks
//! the tape once and writes the line. It knows no vendor. Which keys are ids, which fields hold no text and which
//! events are pieces of a stream, it asks of a [`Vocabulary`], which the sources provide.
//!
//! Some figures, such as a price or an exit code, rest on text that is then trimmed away. These **facts** are drawn
//! from the whole payload by a function of the caller's, and written under the line's `observe` key.

mod allowed;
mod capturer;
mod siblings;
pub mod tape;
mod vocabulary;
pub mod writer;

pub use allowed::Allowed;
pub use capturer::{Capturer, Fit, name};
pub use vocabulary::{EventType, Role, Signal, Texts, Vocabulary};
