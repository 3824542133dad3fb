//! The types that the sources, the reducer and the views share. It is plain data, with a little arithmetic and wording, and no I/O.
//!
//! - **What goes into the reducer.** A [`record`] says what happened, in terms that name no vendor. The observer's
//!   [`own`] records and [`gap`]s say what no event tells. An [`inference`] adds what a transcript leaves out, and a
//!   [`settlement`] what only a runtime's totals hold. A [`clue`] is what a build's emissions are derived from.
//! - **What is counted.** [`usage`] has tokens and money, as integers.
//! - **What comes out.** A [`snapshot`] is a batch at one moment, with parts in [`metrics`], [`budget`],
//!   [`validation`], [`extension`] and [`build`]. An [`output`] is something that happens once, such as a finished
//!   span or an [`emission`]. [`steps`] and a [`listing`] are what `timeline` and `list` print.
//!
//! Most of these types are also written to logs and summaries, or published in `lib/engine.d.ts`. A field may be
//! added to such a type, but none may be renamed or change its meaning.

pub mod alert;
pub mod budget;
pub mod build;
pub mod by_model;
pub mod clue;
pub mod emission;
pub mod extension;
pub mod gap;
pub mod inference;
pub mod listing;
pub mod metrics;
pub mod output;
pub mod own;
pub mod record;
pub mod report;
pub mod settlement;
pub mod snapshot;
pub mod spend;
pub mod steps;
pub mod story;
pub mod text;
pub mod usage;
pub mod validation;
