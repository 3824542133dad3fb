//! Events and records: what comes in, and what a log line holds.

pub mod envelope;
pub mod redact;
