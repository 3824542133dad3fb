//! The functions that do their work off the JS thread. Each returns a [`Work`], whose items JS pulls.

use napi::Result;
use napi::bindgen_prelude::Function;
use napi_derive::napi;
use observe_config::Options;
use observe_config::period::Bound;
use observe_model::own::Warning;
use observe_model::report::Key;
use observe_sources::claude::Claude;
use observe_sources::copilot::Copilot;
use observe_sources::{Rules, Source, reads_payload};
use observe_store::folder::Folder;
use observe_store::reader::{Reading, scan};
use observe_store::scan::Access;
use observe_store::transcripts::Transcripts;
use serde::Deserialize;

use super::work::Work;
use super::{bad_option, parse_json, parse_options, settings};
use crate::cli;
use crate::jobs::cleanup::{Cleanup, Request};
use crate::jobs::report::{Coverage, Question};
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ReportOptions {
    dir: Option<String>,
    #[serde(default)]
    by: Vec<Key>,
    since: Option<Bound>,
    until: Option<Bound>,
    compare: Option<bool>,
    all: Option<bool>,
    copilot: Option<bool>,
    claude: Option<bool>,
}

/// Its one item is the report, as JSON.
#[napi(catch_unwind)]
pub fn report(options: String, host: String, bell: Function<(), ()>) -> Result<Work> {
    let ReportOptions { dir, by, since, until, compare, all, copilot, claude } = parse_options(&options)?;
    if all == Some(true) && copilot != Some(true) && claude != Some(true) {
        return Err(bad_option("`all` widens `copilot` or `claude`, so give both"));
    }
    let question = Question::new(&by, [since, until], compare == Some(true)).map_err(bad_option)?;
    let (host, sources) = (parse_json(&host)?, [(copilot, &Copilot as &dyn Source), (claude, &Claude)]);
    let asked = sources.into_iter().filter(|(is_asked, _)| *is_asked == Some(true));
    let transcripts = asked.map(|(_, source)| Transcripts::of(source, &host, all == Some(true)));
    let transcripts: Vec<_> =
        transcripts.collect::<std::result::Result<_, _>>().map_err(napi::Error::from_reason)?;
    let mut settings = cli::transcripts::settings(transcripts.first(), dir, host).map_err(bad_option)?;
    Work::start(&bell, move |outlet| {
        let (rules, folder) = (&Rules::new(&mut settings)?, &Folder::of(&settings));
        let (report, _) = Coverage { folder, transcripts: &transcripts, settings: &settings, rules }
            .report(&question, &|_, _| outlet.check().is_ok())?;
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
