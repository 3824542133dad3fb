//! Finds the log that a command was given, and opens it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use observe_config::absolute;
use observe_model::snapshot::Summary;
use observe_model::text::{counted, short_id};
use observe_reducer::State;
use observe_sources::{log_at, reads_payload};
use observe_store::batch_id::BatchId;
use observe_store::folder::BatchFiles;
use observe_store::reader::{Reading, Records, scan};
use observe_store::scan::{Access, Cause, Scanner};
use observe_store::sequel;

use super::context::Context;
use super::{Outcome, Stop};
use crate::jobs::follow::{End, Follower};

/// The argument that names a log, for `#[command(flatten)]`.
#[derive(clap::Args)]
pub struct LogArg {
    /// A path, a batch id, or - for standard input [default: the latest batch]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub log: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Log {
    /// An absolute path.
    File(PathBuf),
    Stdin,
}

impl Log {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Stdin => None,
        }
    }

    /// How messages refer to the log.
    pub fn name(&self) -> String {
        self.path().map_or_else(|| "standard input".into(), |path| path.display().to_string())
    }

    /// `access` applies only to a closed log. A live one is always streamed.
    fn scanner(&self, access: Access) -> Outcome<Scanner> {
        Ok(match self {
            Self::File(path) => scan(path, access)?,
            Self::Stdin => Scanner::from_reader(&self.name(), Box::new(io::stdin())),
        })
    }
}

impl Context<'_> {
    pub fn find_log(&self, arg: &LogArg) -> Outcome<Log> {
        if let Some(transcripts) = self.transcripts.as_ref().filter(|_| arg.log.as_deref() != Some("-")) {
            let named = arg.log.as_ref().map(|name| log_at(absolute(&self.settings.host.cwd, name)));
            return match named.filter(|log| log.is_file()) {
                Some(log) => Ok(Log::File(log)),
                None => self.find_session(transcripts, arg.log.as_deref()),
            };
        }
        match arg.log.as_deref() {
            Some("-") if io::stdin().is_terminal() => {
                Err(Stop::Usage("- reads a log from standard input, which is a terminal: pipe one in".into()))
            }
            Some("-") => Ok(Log::Stdin),
            Some(name) => self.named_log(name).map(Log::File),
            None => {
                if let Some(latest) = self.folder.batches()?.iter().find_map(log_of) {
                    return Ok(Log::File(latest.into()));
                }
                let (folder, hint) = (self.folder.path().display(), self.transcript_hint(None));
                Err(format!("no logs in {folder}: name a log, or its folder with --dir{hint}").into())
            }
        }
    }

    /// Looks for a file of that name, then for its archive, and then for a batch with that id. If the batch has a
    /// sequel, the sequel's log is chosen.
    fn named_log(&self, name: &str) -> Outcome<PathBuf> {
        let path = log_at(absolute(&self.settings.host.cwd, name));
        let id = BatchId::parse(name).map(|id| self.completed(id));
        let mut candidates =
            vec![path.clone(), path.with_added_extension("zst"), path.with_added_extension("gz")];
        if let Ok(id) = &id {
            let id = sequel::latest(&self.folder, id).unwrap_or_else(|| id.clone());
            candidates.extend(self.folder.records_path(&id).into_iter().chain([self.folder.log_path(&id)]));
        }
        match (candidates.into_iter().find(|file| file.exists() && !file.is_dir()), id) {
            (Some(file), _) => Ok(file),
            (None, Ok(id)) if self.folder.summary_path(&id).is_file() => {
                let summary = self.folder.summary_path(&id);
                Err(format!("the log of batch {id} was deleted; its summary is {}", summary.display()).into())
            }
            (None, Ok(id)) if !path.exists() => {
                let hint = self.transcript_hint(Some(name));
                Err(format!("{id}: no such file, nor a batch in {}{hint}", self.folder.path().display())
                    .into())
            }
            // Opening it will say what is wrong.
            (None, _) => Ok(path),
        }
    }

    /// The id of the one batch whose id `list` shortens to this; otherwise the same.
    fn completed(&self, id: BatchId) -> BatchId {
        let given = id.to_string();
        let ids = self.folder.batches().into_iter().flatten().map(|batch| batch.id);
        let mut found: Vec<_> = ids.filter(|other| short_id(&other.to_string()) == given).collect();
        found.pop().filter(|_| found.is_empty()).unwrap_or(id)
    }

    /// Parses only the payloads that the reducer reads.
    pub fn open(&self, log: &Log) -> Outcome<Reading> {
        Ok(Reading::new(log.scanner(Access::Closed)?.skim(reads_payload), &self.rules, log.path()))
    }

    /// Checks every payload, for a command that passes the records on.
    pub fn open_in_full(&self, log: &Log, access: Access) -> Outcome<Reading> {
        Ok(Reading::new(log.scanner(access)?, &self.rules, log.path()))
    }

    /// Reads the whole log, showing progress, and notes anything that makes its figures doubtful.
    pub fn summarize(&self, log: &Log) -> Outcome<(Summary, State)> {
        let mut reading = self.open(log)?;
        let summary = reading.summarize(self.go_on())?;
        self.note_doubts(log, &reading, &summary)?;
        Ok((summary, reading.state))
    }

    pub fn note_doubts(&self, log: &Log, reading: &Reading, summary: &Summary) -> Outcome {
        self.note_read_problems(&reading.records)?;
        if summary.snapshot.started_at.is_none() {
            self.note(&format!("{}: it holds no record", log.name()))?;
        }
        if summary.snapshot.health.invalid_usage > 0 {
            let calls = counted(summary.snapshot.health.invalid_usage, "call");
            self.note(&format!("{}: a token count is not a whole number in {calls}", log.name()))?;
        }
        Ok(())
    }

    /// Call it once a log has been followed to its end. Fails if the log was deleted while its run was still going.
    pub fn check_end(&self, follower: &Follower) -> Outcome {
        let log = Log::File(follower.path.clone());
        self.note_read_problems(&follower.reading().records)?;
        if follower.end() == Some(End::Deleted) {
            return Err(format!("{} was deleted before its run ended", log.name()).into());
        }
        Ok(())
    }

    /// Notes on standard error what could not be read as it stood, such as damaged lines. Call it after reading.
    pub fn note_read_problems(&self, records: &Records) -> Outcome {
        records.problems().iter().try_for_each(|problem| self.note(problem))
    }
}

/// The file to read for a batch. `None` if its content is not a log, since other tools keep `.jsonl` files here too.
pub fn log_of(batch: &BatchFiles) -> Option<&Path> {
    let path = batch.log.as_deref().or(batch.archive.as_deref())?;
    let first = Scanner::open(path, Access::Stream).and_then(|mut scanner| scanner.next_record().map(drop));
    (!first.is_err_and(|error| matches!(error.cause, Cause::NotALog))).then_some(path)
}
