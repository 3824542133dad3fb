//! `cleanup(options)`, off the JS thread.

use napi::Result;
use napi::bindgen_prelude::Function;
use napi_derive::napi;

use super::work::Work;
use super::{parse_options, settings};
use crate::config::Options;
use crate::engine::cleanup::{Cleanup, Request};
use crate::event::interpret::Rules;
use crate::store::folder::Folder;

/// Its one item is the report, as JSON.
#[napi(catch_unwind)]
pub fn cleanup(options: String, host: String, bell: Function<(), ()>) -> Result<Work> {
    let request: Request = parse_options(&options)?;
    let mut settings = settings(Options { dir: request.dir.clone(), ..Options::default() }, &host)?;
    Work::start(&bell, move |outlet| {
        let cleanup = Cleanup {
            rules: &Rules::new(&mut settings)?,
            folder: &Folder::of(&settings),
            retention: request.retention(&settings),
            dry_run: request.dry_run.unwrap_or(false),
        };
        let report = cleanup.run(outlet.cancel_flag(), &|_| {});
        Ok(outlet.send("report", serde_json::to_string(&report).expect("plain data"))?)
    })
}
