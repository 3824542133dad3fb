//! The engine of squad-observe. Modules depend only on those listed after them; `docs/architecture.md` has the map.
//!
//! - An **event** is what the SDK delivers, and a **record** is one line of a log.
//! - An **agent** works in a **session**, and may start sub-agents within it.
//! - A **batch** is one log: the sessions observed for one request or build.
//! - A **snapshot** is a batch's state at one moment, and its **summary** is the last one.
//! - A **diagnostic** says why an agent is slow, and an **emission** tells of a build's progress.

mod node;

mod cli;

mod engine;

mod store;

mod render;

mod export;

mod state;

mod event;

mod config;

mod order;

#[cfg(test)]
mod seeded;
#[cfg(test)]
mod typescript;
