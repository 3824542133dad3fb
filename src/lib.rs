//! The addon of squad-observe: what ties the crates in `crates/` to Node. `docs/architecture.md` has the map.
//!
//! - `node` is the binding, and the only code that knows napi.
//! - `cli` is the `squad-observe` command.
//! - `engine` is an observer's own thread, which turns live events into a log and snapshots.
//! - `jobs` is the work on finished or foreign logs that the command and the library share.
//!
//! Each of these uses only those after it.

mod cli;
mod clock;
mod engine;
mod jobs;
mod node;
#[cfg(test)]
mod typescript;
