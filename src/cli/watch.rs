//! `squad-observe watch`

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::alarm::Alarm;
use super::context::Context;
use super::logs::{Log, LogArg, log_of};
use super::{Outcome, Stop, copilot};
use crate::config::units::parse_usd;
use crate::engine::clock::now_ms;
use crate::engine::follow::{Follower, POLL};
use crate::render::{Line, View};
use crate::state::snapshot::Snapshot;
use crate::state::together::together;
use crate::store::reader::is_live;

/// Show the live table of a run in another process
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe watch                       Each batch as it runs, until Ctrl-C
  squad-observe watch nightly               That batch, until it ends
  squad-observe watch --copilot             The Copilot CLI's sessions in this repository
  squad-observe watch --json | jq .totals.estimatedCost")]
pub struct Args {
    /// Paths or batch ids, shown in one table [default: wait for a batch, and follow on to the next]
    #[arg(value_name = "LOG", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    logs: Vec<String>,
    /// Print a snapshot at each change, as one line of JSON
    #[arg(long)]
    json: bool,
    /// Ring the bell when the table's cost passes this. It stops nothing
    #[arg(long, value_name = "USD", value_parser = parse_usd, allow_negative_numbers = true)]
    max_cost: Option<f64>,
}

/// Where the logs to follow come from.
trait Source {
    /// The logs that join the table now. `is_idle` when none is being followed.
    fn arrivals(&mut self, context: &Context, is_idle: bool) -> Outcome<Vec<PathBuf>>;

    /// Whether more may come once the table is empty. A log that can't be read then doesn't end the command.
    fn is_endless(&self) -> bool;
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let alarm = Alarm::new(args.max_cost);
    if let Some(sessions) = context.copilot.as_ref().filter(|_| args.logs.is_empty()) {
        return copilot::watch::run(sessions, args.json, alarm, context);
    }
    let mut source: Box<dyn Source> = if args.logs.is_empty() {
        Box::new(Batches::new(context)?)
    } else {
        Box::new(Named::new(&args.logs, context)?)
    };
    let mut table = Table { context, json: args.json, alarm, followers: Vec::new(), view: View::default() };
    loop {
        let arrivals = source.arrivals(context, table.followers.is_empty())?;
        match table.update(&arrivals) {
            Err(Stop::Failed(message)) if source.is_endless() => {
                (table.followers, table.view) = Default::default();
                context.note(&message)?;
            }
            outcome => outcome?,
        }
        if table.followers.is_empty() && !source.is_endless() {
            return table.alarm.verdict();
        } else if table.followers.is_empty() {
            table.alarm.reset();
        }
        context.sleep(POLL)?;
    }
}

/// The logs that are shown together. When the last of them ends, its frame stays and the table is empty again.
struct Table<'a> {
    context: &'a Context<'a>,
    json: bool,
    alarm: Alarm,
    followers: Vec<Follower>,
    view: View,
}

impl Table<'_> {
    fn update(&mut self, arrivals: &[PathBuf]) -> Outcome {
        for path in arrivals {
            self.followers.push(Follower::open(path, self.context.rules.clone(), now_ms())?);
        }
        if self.followers.is_empty() {
            return Ok(());
        }
        let (context, mut has_news) = (self.context, !arrivals.is_empty());
        for follower in &mut self.followers {
            has_news |= follower.poll(now_ms(), &context.go_on())?;
        }
        let is_over = self.followers.iter().all(|follower| follower.end().is_some());
        let readings = self.followers.iter().map(Follower::reading);
        let mut snapshot = together(readings.map(|reading| (&reading.state, reading.snapshot())));
        self.alarm.check(&mut snapshot, context)?;
        self.show(&snapshot, has_news, is_over)?;

        self.followers.extract_if(.., |_| is_over).try_for_each(|follower| context.tell_end(&follower))
    }

    fn show(&mut self, snapshot: &Snapshot, has_news: bool, is_last: bool) -> Outcome {
        if !self.json {
            let ended = if self.followers.len() > 1 { "Batches" } else { "Batch" };
            let caption =
                Line::dim(format!("{} {}", if is_last { ended } else { "Watching" }, snapshot.batch_id));
            self.context.frame(&self.view.frame(snapshot, Some(caption), self.context.surface(), is_last))
        } else if has_news {
            self.context.write_json_line(snapshot)
        } else {
            Ok(())
        }
    }
}

/// The logs that the user named.
struct Named(Vec<PathBuf>);

impl Named {
    fn new(names: &[String], context: &Context) -> Outcome<Self> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut paths = Vec::new();
        for name in names {
            match context.find_log(&LogArg { log: Some(name.clone()) })? {
                Log::Stdin => {
                    return Err(Stop::Usage(
                        "watch follows files; for standard input, use `replay -`".into(),
                    ));
                }
                // Named twice, it would be counted twice.
                Log::File(path) if paths.iter().any(|other| real(other) == real(&path)) => {}
                Log::File(path) => paths.push(path),
            }
        }
        Ok(Self(paths))
    }
}

impl Source for Named {
    fn arrivals(&mut self, _: &Context, _: bool) -> Outcome<Vec<PathBuf>> {
        Ok(std::mem::take(&mut self.0))
    }

    fn is_endless(&self) -> bool {
        false
    }
}

/// The folder's batches, one at a time: those that are live, and those that are written to from now on.
struct Batches {
    /// When each log was last written, as of when it needed no more showing.
    settled: HashMap<PathBuf, SystemTime>,
    shown: Option<PathBuf>,
    is_waiting: bool,
}

impl Batches {
    fn new(context: &Context) -> Outcome<Self> {
        let logs =
            context.folder.batches()?.into_iter().filter_map(|batch| Some((batch.log?, batch.modified)));
        Ok(Self { settled: logs.filter(|(log, _)| !is_live(log)).collect(), shown: None, is_waiting: false })
    }

    fn settle(&mut self, log: &Path) {
        self.settled
            .extend(fs::metadata(log).and_then(|file| file.modified()).map(|time| (log.into(), time)));
    }
}

impl Source for Batches {
    fn arrivals(&mut self, context: &Context, is_idle: bool) -> Outcome<Vec<PathBuf>> {
        if !is_idle {
            return Ok(Vec::new());
        }
        if let Some(log) = self.shown.take() {
            self.settle(&log);
        }
        let (mut ended, mut live) = (Vec::new(), Vec::new());
        for batch in context.folder.batches()? {
            let Some(log) = batch.log.clone().filter(|log| self.settled.get(log) != Some(&batch.modified))
            else {
                continue;
            };
            match log_of(&batch) {
                Some(_) if is_live(&log) => live.push(log),
                Some(_) => ended.push(log),
                None => self.settle(&log),
            }
        }
        // Those that came and went unseen go first, oldest first; then the live one that was written last.
        if ended.is_empty() && live.len() > 1 {
            context.note(&format!(
                "{} batches are live, and this is the latest; name them to see them together",
                live.len()
            ))?;
        }
        self.shown = ended.pop().or(live.into_iter().next());
        if self.shown.is_none() && !self.is_waiting {
            let hint = context.copilot_hint(None);
            context.note(&format!(
                "waiting for a batch in {} (Ctrl-C ends){hint}",
                context.folder.path().display()
            ))?;
        }
        self.is_waiting = self.shown.is_none();
        Ok(self.shown.iter().cloned().collect())
    }

    fn is_endless(&self) -> bool {
        true
    }
}
