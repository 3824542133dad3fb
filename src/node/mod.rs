//! The binding to Node: the only module that knows napi. Data crosses as JSON text, except for the tape.
#![expect(clippy::needless_pass_by_value, reason = "napi hands over owned arguments")]
#![cfg_attr(test, allow(dead_code, reason = "napi registers nothing in a test build"))]

mod engine;
mod inside_cli;
mod jobs;
mod parcel;
mod replay;
mod send;

mod work;

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Error, Result, Status};
use observe_config::{Options, Settings, options};
use observe_model::text::plain;
use observe_sources::Rules;

/// The version of the package that this binary was built for.
#[napi_derive::napi]
pub fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

/// What is wrong in the config file and the environment.
#[napi_derive::napi(catch_unwind)]
pub fn config_problems(host: String) -> Result<Vec<String>> {
    let mut settings = settings(Options::default(), &host)?;
    let rules = Rules::new(&mut settings).map_err(bad_option)?;
    Ok(settings.problems.iter().map(|problem| plain(&rules.redactor.redact(problem), 600)).collect())
}

/// Panics are caught and reported as warnings or errors, so they must not also print. The hook is this
/// library's own: another addon has its own copy of the standard library.
#[cfg(not(test))]
#[napi_derive::module_init]
fn silence_panics() {
    std::panic::set_hook(Box::new(|_| {}));
}

fn bad_option(problem: impl std::fmt::Display) -> Error {
    Error::new(Status::InvalidArg, format!("bad option {problem}"))
}

/// Options from JS, as JSON text.
fn parse_options<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    options::parse(serde_json::from_str(json).map_err(bad_option)?).map_err(bad_option)
}

/// `host` is `{ cwd, env }` as JSON text.
fn settings(options: Options, host: &str) -> Result<Settings> {
    Settings::resolve(options, parse_json(host)?).map_err(bad_option)
}

fn parse_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::from_reason(error.to_string()))
}

/// Makes `bell` callable from any thread. It never keeps the process alive, and its calls can't pile up.
fn threadsafe(bell: &Function<(), ()>) -> Result<impl Fn() + Send + Sync + 'static> {
    let bell = bell.build_threadsafe_function::<()>().weak::<true>().max_queue_size::<1>().build()?;
    Ok(move || _ = bell.call((), ThreadsafeFunctionCallMode::NonBlocking))
}
