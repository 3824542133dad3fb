//! `squad-observe show`

use jiff::tz::TimeZone;
use observe_model::snapshot::Snapshot;
use observe_model::story::Story;
use observe_model::text::short_id;
use observe_reducer::focus::Focus;
use observe_reducer::story::{Detail, Stories, Subject};
use observe_render::{Line, story};
use observe_store::reader::{Applied, Reading};
use serde::Serialize;

use super::context::Context;
use super::logs::{Log, LogArg, log_of};
use super::{Outcome, Stop};

/// Without a log named, this many of the latest are searched for the agent.
const MAX_SEARCHED: usize = 50;

/// Show what one agent or team member did, call by call
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe show dallas                  In the latest batch that has Dallas
  squad-observe show dallas nightly --full   With every argument and output
  squad-observe show dallas --copilot        In the Copilot CLI's sessions")]
pub struct Args {
    /// The agent's or member's name, in any letter case
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent: String,
    /// A path, a batch id, or - for standard input [default: the latest batch that has the agent]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    log: Option<String>,
    /// Show all the text that the log kept, and each repeat
    #[arg(long)]
    full: bool,
    /// Print the story as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    batch_id: String,
    agents: Vec<Story>,
}

struct Read {
    reading: Reading,
    snapshot: Snapshot,
    stories: Vec<Story>,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let first = context.find_log(&LogArg { log: args.log.clone() })?;
    let latest = read(&first, args, context)?;
    let earlier =
        if latest.stories.is_empty() && args.log.is_none() { search(&first, args, context)? } else { None };
    let Read { reading, snapshot, stories: agents } = earlier.unwrap_or(latest);
    if agents.is_empty() {
        let scope = if args.log.is_none() {
            ". That is the latest log, and no earlier one has the name either"
        } else {
            ""
        };
        Focus::on(&args.agent).check(&snapshot).map_err(|why| format!("{why}{scope}"))?;
    }
    context.note_read_problems(&reading.records)?;
    let batch_id = snapshot.batch_id;
    if args.json {
        return context.write_json(&Shown { batch_id, agents });
    }
    let (columns, zone) = (context.terminal().columns, &TimeZone::system());
    context.write_lines(&[Line::dim(format!("Batch {}", short_id(&batch_id))).fit(columns)])?;
    agents.iter().try_for_each(|told| {
        let gap = || vec![Line::default()];
        context.write_lines(
            &[gap(), story::heading(told, columns, zone), gap(), story::lines(told, columns, zone).0]
                .concat(),
        )
    })
}

fn read(log: &Log, args: &Args, context: &Context) -> Outcome<Read> {
    let detail = if args.full { Detail::Full } else { Detail::Brief };
    let mut stories = Stories::new(Subject::Named(args.agent.clone()), detail, usize::MAX);
    let mut reading = context.open(log)?;
    let is_live = reading.is_live();
    let note =
        |line: Applied| stories.note(line.records, line.outputs, line.state, &line.passages(&context.rules));
    reading.read_all_with(note, context.go_on())?;
    if !is_live {
        reading.end();
        stories.note(&[], &reading.outputs, &reading.state, &|_| None);
    }
    let snapshot = reading.snapshot();
    Ok(Read { stories: stories.told(&snapshot.agents, &reading.state), reading, snapshot })
}

/// Reads the logs before `latest`, until one has the agent.
fn search(latest: &Log, args: &Args, context: &Context) -> Outcome<Option<Read>> {
    let logs: Vec<_> = if let Some(transcripts) = &context.transcripts {
        let files = transcripts.files()?.into_iter().filter(|file| transcripts.includes(file));
        files.take(MAX_SEARCHED).map(|file| file.log).collect()
    } else {
        context.folder.batches()?.iter().filter_map(log_of).take(MAX_SEARCHED).map(Into::into).collect()
    };
    for log in logs.into_iter().map(Log::File).filter(|log| log != latest) {
        match read(&log, args, context) {
            Ok(read) if read.stories.is_empty() => {}
            Err(Stop::Failed(why)) => context.note(&why)?,
            read => return read.map(Some),
        }
    }
    Ok(None)
}

/// The command that shows `agent` in the log, for a shell. A log from standard input can't be read again.
pub fn command(agent: &str, log: &Log, given: &LogArg, context: &Context) -> Option<String> {
    let (path, transcripts) = (log.path()?, context.transcripts.as_ref());
    let session = transcripts.and_then(|transcripts| {
        given.log.as_deref().or_else(|| transcripts.source.files().session_id(path).map(short_id))
    });
    let nearby = path.strip_prefix(&context.settings.host.cwd).unwrap_or(path).to_string_lossy();
    let names = [agent, session.unwrap_or(&nearby)];
    let flag = transcripts.map(|transcripts| format!("--{} ", transcripts.source.names().flag));
    let end_of_flags = if names.iter().any(|name| name.starts_with('-')) { "-- " } else { "" };
    Some(format!(
        "squad-observe show {}{end_of_flags}{}",
        flag.unwrap_or_default(),
        names.map(quoted).join(" ")
    ))
}

/// One word for a POSIX shell, or on Windows for PowerShell.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c) || (cfg!(windows) && c == '\\');
    if word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', if cfg!(windows) { "''" } else { r"'\''" }))
}
