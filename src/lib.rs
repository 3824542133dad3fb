//! The engine of squad-observe.

pub mod config;
pub mod event;
pub mod node;
pub mod store;
