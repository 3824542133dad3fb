//! Scripted runs of the reducer.

#![allow(unused_crate_dependencies, reason = "the library uses them")]

mod accounting;
mod build;
mod diagnosis;
mod properties;
mod sources;
mod status;
mod validation;
