//! The functions that do their work off the JS thread. Each returns a [`Work`], whose items JS pulls.

use napi::Result;
use napi::bindgen_prelude::Function;
use napi_derive::napi;
use observe_config::Options;
use observe_model::own::Warning;
use observe_sources::{Rules, reads_payload};
use observe_store::folder::Folder;
use observe_store::reader::{Reading, scan};
use observe_store::scan::Access;

use super::work::Work;
use super::{parse_json, parse_options, settings};
use crate::cli;
use crate::jobs::cleanup::{Cleanup, Request};
use crate::jobs::work::to_json;

/// `host`, `program` and `terminal` are JSON; `tell` takes a later `terminal`.
#[napi(catch_unwind)]
pub fn command(
    args: Vec<String>,
    host: String,
    program: String,
    terminal: String,
    bell: Function<(), ()>,
) -> Result<Work> {
    let (host, program, terminal) = (parse_json(&host)?, parse_json(&program)?, parse_json(&terminal)?);
    Work::start(&bell, move |outlet| Ok(cli::run(args, host, program, terminal, outlet)?))
}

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
        Ok(outlet.send("report", to_json(&report))?)
    })
}

/// Each item is an emission, as JSON.
#[napi(catch_unwind)]
pub fn emissions(path: String, options: String, host: String, bell: Function<(), ()>) -> Result<Work> {
    let query = parse_options(&options)?;
    Work::on_log(path, &host, &bell, move |path, rules, outlet| {
        let wait = |time| Ok(outlet.sleep(time)?);
        let send = |emission: &_| Ok(outlet.send("emission", to_json(emission))?);
        observe_store::emissions::read(path, query, rules, wait, send)
    })
}

/// Its one item is the summary, as JSON.
#[napi(catch_unwind)]
pub fn summarize(path: String, host: String, bell: Function<(), ()>) -> Result<Work> {
    Work::on_log(path, &host, &bell, |path, rules, outlet| {
        // The log is never mapped, since a mapped file that shrinks would kill the host.
        let mut reading = Reading::new(scan(path, Access::Stream)?.skim(reads_payload), rules, Some(path));
        let mut summary = reading.summarize(|_, _| outlet.check().is_ok())?;
        let unread =
            reading.records.note().map(|note| Warning::new("session_store_unread", format!("{note}.")));
        summary.snapshot.warnings.extend(unread);
        Ok(outlet.send("summary", summary.to_json())?)
    })
}
