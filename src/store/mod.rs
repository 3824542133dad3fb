//! The log folder and its files.

pub mod batch_id;
mod files;
pub mod folder;
pub mod lock;
mod tail;

pub mod retention;
pub mod scan;
