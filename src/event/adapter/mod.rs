//! The adapter: the only place that knows the SDK's event types and the shapes of their payloads.

mod allowed;
mod decode;
mod extensions;
mod facts;
mod fields;
mod parts;
pub mod runtime;
mod tools;
mod types;
mod usage;

pub use allowed::Allowed;
pub use decode::{decode, runtime_workspace};
pub use facts::Facts;
pub use types::{EventType, encoder_hints, event_type, is_read, is_read_key};
pub use usage::runtime_totals;
