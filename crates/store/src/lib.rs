//! The log folder and its files: naming, locking, writing, reading and cleaning up.
//!
//! A batch has a log, `<id>.jsonl`, which may later become an archive, and a summary file beside it.
//!
//! - **Where things are:** the [`folder`], a [`batch_id`], and the [`lock`] that marks a log as live.
//!   [`transcripts`] finds the logs that a runtime keeps by itself.
//! - **Writing:** only the [`writer`] thread touches a live log. A log that can't be appended to gets a [`sequel`].
//! - **Reading:** [`scan`] turns bytes into whole lines, however the file was stored or damaged, and the [`reader`]
//!   takes those through the reducer, after a transcript's rows have been `translated` if need be.
//!   [`shortfall`] tells whether lines were lost.
//! - **Cleaning up:** [`retention`] archives and deletes. A whole copy of each log that is not being deleted is on
//!   disk at every moment.

pub mod batch_id;
pub mod copy;
pub mod emissions;
pub mod files;
pub mod folder;
pub mod history;
pub mod lock;
#[cfg(windows)]
mod owner_only;
pub mod reader;
mod repository;
pub mod retention;
pub mod salt;
pub mod scan;
pub mod sequel;
pub mod shortfall;
pub mod summary_file;
mod tail;
pub mod transcripts;
mod translated;
pub mod writer;
