//! Work on a stored log, or on one that another process writes. The command and the library share it, and run it
//! off the JS thread through [`work`].

pub mod bookmark;
mod cache;
pub mod cleanup;
pub mod follow;
pub mod parallel;
pub mod replay;
pub mod report;
pub mod transcript_build;
pub mod work;
