//! The commands on a runtime's own transcripts, which each source's flag asks for.

pub mod build;
pub mod list;
pub mod search;

use clap::{Arg, ArgAction, ArgMatches};
use observe_config::{Host, Options, Settings, absolute};
use observe_sources::{Names, SOURCES, TranscriptFile};
use observe_store::transcripts::Transcripts;

use super::context::Context;
use super::logs::Log;
use super::{Outcome, Stop};

/// How many ids an error names.
const MAX_CANDIDATES: usize = 5;

/// A flag for each source, and `--all`.
pub fn flags() -> impl Iterator<Item = Arg> {
    let of_sources = SOURCES.iter().map(|source| source.names()).map(|Names { flag, runtime, .. }| {
        (*flag, format!("Read {runtime}'s own sessions in this repository"))
    });
    let all = ("all", format!("With {}, the sessions of every repository", any_flag()));
    of_sources.chain([all]).zip(101..).map(|((name, help), place)| {
        Arg::new(name).long(name).help(help).action(ArgAction::SetTrue).display_order(place)
    })
}

fn any_flag() -> String {
    SOURCES.iter().map(|source| format!("--{}", source.names().flag)).collect::<Vec<_>>().join(" or ")
}

/// The transcripts that were asked for. With `are_added`, they are read beside the log folder, not in its place.
pub fn asked(given: &ArgMatches, host: &Host, are_added: bool) -> Outcome<Vec<Transcripts>> {
    let all = given.get_flag("all");
    let sources: Vec<_> =
        SOURCES.iter().copied().filter(|source| given.get_flag(source.names().flag)).collect();
    let misuse = match &sources.iter().map(|source| source.names()).collect::<Vec<_>>()[..] {
        [] if all => format!("--all widens {}, so give both", any_flag()),
        [one, other, ..] if !are_added => format!("give --{} or --{}, not both", one.flag, other.flag),
        [Names { flag, home_variable, .. }] if !are_added && given.contains_id("dir") => {
            format!("--{flag} takes no --dir: set {home_variable} to look in another folder")
        }
        _ => {
            return Ok(sources
                .into_iter()
                .map(|source| Transcripts::of(source, host, all))
                .collect::<Result<_, _>>()?);
        }
    };
    Err(Stop::Usage(misuse))
}

/// With a runtime's transcripts, the user's file in its folder counts too.
pub fn settings(
    transcripts: Option<&Transcripts>,
    dir: Option<String>,
    host: Host,
) -> Result<Settings, String> {
    let Some(asked) = transcripts else {
        return Settings::resolve(Options { dir, ..Options::default() }, host);
    };
    let dir = dir.map(|dir| absolute(&host.cwd, dir));
    let settings = Settings::for_runtime(&asked.source.names().home(&host)?, host)?;
    Ok(Settings { dir: dir.or(settings.dir), ..settings })
}

impl Context<'_> {
    /// The session that `name` is the id of, or the start of the id of; by default, the one written last.
    pub fn find_session(&self, transcripts: &Transcripts, name: Option<&str>) -> Outcome<Log> {
        let Some(name) = name else {
            let latest = transcripts.latest()?.ok_or_else(|| format!("no {}", lack(transcripts, "")))?;
            return Ok(Log::File(latest.log));
        };
        let path = absolute(&self.settings.host.cwd, name);
        let mut found = named(transcripts, name)?;
        // An id is looked for everywhere, and the repository settles a tie.
        if found.len() > 1 && found.iter().any(|file| transcripts.includes(file)) {
            found.retain(|file| transcripts.includes(file));
        }
        match &found[..] {
            _ if path.is_file() => Ok(Log::File(path)),
            [only] => Ok(Log::File(only.log.clone())),
            [] => Err(format!("{name}: no such file, nor a session in {}", transcripts.dir.display()).into()),
            several => {
                let ids: Vec<_> = several.iter().take(MAX_CANDIDATES).map(|file| &*file.id).collect();
                let more = if several.len() > ids.len() { ", …" } else { "" };
                Err(format!("{name} is the start of {} sessions: {}{more}", several.len(), ids.join(", "))
                    .into())
            }
        }
    }

    /// The end of a message for someone who has no log of ours, or none of this `name`. It is empty
    /// unless a runtime has such a transcript.
    pub fn transcript_hint(&self, name: Option<&str>) -> String {
        let hint = |transcripts: Transcripts| {
            let Names { flag, runtime, .. } = transcripts.source.names();
            let which = match name {
                Some(name) => {
                    named(&transcripts, name).ok()?.first().map(|_| format!("{runtime}'s session of that id"))
                }
                None => transcripts
                    .latest()
                    .ok()?
                    .map(|_| format!("this repository's {} sessions", runtime.trim_start_matches("the "))),
            };
            Some(format!("; add --{flag} for {}", which?))
        };
        SOURCES
            .iter()
            .filter_map(|&source| Transcripts::of(source, &self.settings.host, false).ok())
            .find_map(hint)
            .unwrap_or_default()
    }
}

fn named(transcripts: &Transcripts, name: &str) -> std::io::Result<Vec<TranscriptFile>> {
    let mut files = transcripts.files()?;
    let is_exact = files.iter().any(|file| file.id == name);
    files.retain(|file| if is_exact { file.id == name } else { file.id.starts_with(name) });
    Ok(files)
}

/// For a message that starts with "no": which sessions there are none of `when`, and where else to look.
pub fn lack(transcripts: &Transcripts, when: &str) -> String {
    let vendor = transcripts.source.names().vendor;
    match transcripts.repository().filter(|_| transcripts.files().is_ok_and(|files| !files.is_empty())) {
        Some(root) => {
            format!("{vendor} sessions of {}{when}; add --all for those of other folders", root.display())
        }
        None => format!("{vendor} sessions in {}{when}", transcripts.dir.display()),
    }
}
