//! The `squad-observe` command, as `lib/command.js` drives it.

use napi::bindgen_prelude::Function;
use napi::{Error, Result};
use napi_derive::napi;

use super::work::Work;
use crate::cli;

/// `host` and `terminal` are JSON; `tell` takes a later `terminal`.
#[napi(catch_unwind)]
pub fn command(args: Vec<String>, host: String, terminal: String, bell: Function<(), ()>) -> Result<Work> {
    let bad = |error: serde_json::Error| Error::from_reason(error.to_string());
    let (host, terminal) =
        (serde_json::from_str(&host).map_err(bad)?, serde_json::from_str(&terminal).map_err(bad)?);
    Work::start(&bell, move |outlet| Ok(cli::run(args, host, terminal, outlet)?))
}
