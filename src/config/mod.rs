//! Settings, from options, the environment and `.squad/config.json`.

pub mod units;
