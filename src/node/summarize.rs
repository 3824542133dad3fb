//! `summarize(path)`, off the JS thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Error, Result, Task};
use napi_derive::napi;

use super::{bad_option, settings};
use crate::config::{Options, absolute};
use crate::event::interpret::Rules;
use crate::store::reader::Reading;
use crate::store::scan::Access;

pub struct Summarize {
    path: PathBuf,
    rules: Rules,
}

#[napi]
impl Task for Summarize {
    type Output = String;
    type JsValue = String;

    fn compute(&mut self) -> Result<String> {
        // Never mapped: a mapped file that shrinks would kill the host.
        let read = || Reading::open(&self.path, Access::Stream, self.rules.clone())?.summarize(|_, _| true);
        let summary =
            catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("the reader hit a bug".into()));
        summary.map(|summary| summary.to_json()).map_err(Error::from_reason)
    }

    fn resolve(&mut self, _: Env, json: String) -> Result<String> {
        Ok(json)
    }
}

#[napi(catch_unwind)]
pub fn summarize(path: String, host: String) -> Result<AsyncTask<Summarize>> {
    let mut settings = settings(Options::default(), &host)?;
    let rules = Rules::new(&mut settings).map_err(bad_option)?;
    Ok(AsyncTask::new(Summarize { path: absolute(&settings.host.cwd, path), rules }))
}
