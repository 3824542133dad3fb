//! `squad-observe watch`

mod alarm;
mod batches;
mod sessions;

use std::path::PathBuf;

use observe_config::Settings;
use observe_config::units::parse_usd;
use observe_reducer::together::together;
use observe_render::{Line, View};

use self::alarm::Alarm;
use self::batches::Batches;
use self::sessions::Sessions;
use super::context::Context;
use super::logs::{Log, LogArg};
use super::{Outcome, Stop};
use crate::clock::now_ms;
use crate::jobs::follow::{Follower, POLL};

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
enum Feed<'a> {
    /// Logs named on the command line. The command ends when they have all ended, and fails if one can't be read.
    Named(Vec<PathBuf>),
    Batches(Batches),
    Sessions(Sessions<'a>),
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let feed = match &context.transcripts {
        _ if !args.logs.is_empty() => Feed::Named(named(&args.logs, context)?),
        Some(transcripts) => Feed::Sessions(Sessions::new(transcripts)),
        None => Feed::Batches(Batches::new(context)?),
    };
    // The settings are this repository's, so they don't hold for the sessions of all.
    let is_local = context.transcripts.as_ref().is_some_and(|transcripts| transcripts.repository().is_some());
    let assumed = is_local.then_some(&context.settings);
    if assumed.is_some_and(|settings| settings.budget.is_some()) {
        context.note("watch can only warn of a budget, and stops no agent")?;
    }
    let (alarm, view) = (Alarm::new(args.max_cost), View::default());
    let mut table = Table { context, assumed, feed, json: args.json, alarm, followed: Vec::new(), view };
    loop {
        let has_news = table.join()? | table.poll()?;
        if !table.followed.is_empty() {
            table.show(has_news)?;
        }
        match table.feed {
            Feed::Named(_) if table.followed.is_empty() => return table.alarm.verdict(),
            Feed::Batches(_) if table.followed.is_empty() => table.alarm.reset(),
            _ => {}
        }
        context.sleep(POLL)?;
    }
}

/// The logs that are shown together.
struct Table<'a> {
    context: &'a Context<'a>,
    /// The thresholds and the budget for transcripts, which have none of their own.
    assumed: Option<&'a Settings>,
    feed: Feed<'a>,
    json: bool,
    alarm: Alarm,
    /// Each follower, with the path that the feed gave. If that is a link, the follower's own path differs from it.
    followed: Vec<(PathBuf, Follower)>,
    view: View,
}

impl Table<'_> {
    /// Adds the logs that the feed has found, and returns whether there were any. A log that had ended is read again
    /// from its start, and keeps its place in the table.
    fn join(&mut self) -> Outcome<bool> {
        let arrivals = match &mut self.feed {
            Feed::Named(logs) => std::mem::take(logs),
            Feed::Batches(batches) if self.followed.is_empty() => batches.arrivals(self.context)?,
            Feed::Batches(_) => Vec::new(),
            Feed::Sessions(sessions) => sessions.arrivals(self.context)?,
        };
        let mut has_joined = false;
        for log in arrivals {
            let known = self.followed.iter().position(|(path, _)| *path == log);
            if known.is_some_and(|index| self.followed[index].1.end().is_none()) {
                continue;
            }
            let follower = Follower::open(&log, self.context.rules.clone(), now_ms());
            match (follower.map(|follower| follower.assuming(self.assumed)), known) {
                (Ok(follower), Some(index)) => self.followed[index].1 = follower,
                (Ok(follower), None) => self.followed.push((log, follower)),
                (Err(why), _) => self.handle_failure(why.into())?,
            }
            has_joined = true;
        }
        Ok(has_joined)
    }

    /// True if more than the time has changed. A log that can't be read leaves the table.
    fn poll(&mut self) -> Outcome<bool> {
        let (context, mut has_news, mut unreadable) = (self.context, false, Vec::new());
        for (log, follower) in self.followed.iter_mut().filter(|(_, follower)| follower.end().is_none()) {
            match follower.poll(now_ms(), &context.go_on()) {
                Ok(is_news) => has_news |= is_news,
                Err(why) => unreadable.push((log.clone(), why)),
            }
            if let Feed::Sessions(sessions) = &mut self.feed {
                sessions.note_changes(log, follower, context)?;
            }
        }
        for (log, why) in unreadable {
            self.followed.retain(|(path, _)| *path != log);
            self.handle_failure(why.into())?;
        }
        Ok(has_news)
    }

    /// Draws the table. When its last batch has ended, the frame is left on the screen and the table is emptied. A
    /// table of a runtime's sessions is never emptied.
    fn show(&mut self, has_news: bool) -> Outcome {
        let (context, readings) =
            (self.context, self.followed.iter().map(|(_, follower)| follower.reading()));
        let mut snapshot = together(readings.map(|reading| (&reading.state, reading.snapshot())));
        let running = self.followed.iter().filter(|(_, follower)| follower.end().is_none()).count();
        let (caption, is_last) = match (&mut self.feed, running, self.followed.len()) {
            (Feed::Sessions(sessions), _, all) => {
                sessions.keep_time(&mut snapshot);
                if !self.json {
                    sessions::label(&mut snapshot);
                }
                (sessions.caption(running, all), false)
            }
            (_, 0, 1) => (format!("Batch {}", snapshot.batch_id), true),
            (_, 0, _) => (format!("Batches {}", snapshot.batch_id), true),
            _ => (format!("Watching {}", snapshot.batch_id), false),
        };
        self.alarm.check(&mut snapshot, context)?;
        if !self.json {
            context.frame(&self.view.frame(
                &snapshot,
                Some(Line::dim(caption)),
                context.surface(),
                is_last,
            ))?;
        } else if has_news {
            context.write_json_line(&snapshot)?;
        }
        if is_last {
            for (_, follower) in std::mem::take(&mut self.followed) {
                context.check_end(&follower).or_else(|stop| self.handle_failure(stop))?;
            }
        }
        Ok(())
    }

    /// A watch that waits for further logs notes a failure and goes on.
    fn handle_failure(&mut self, stop: Stop) -> Outcome {
        self.context.outlet.check()?;
        if self.followed.is_empty() {
            self.view = View::default();
        }
        match (stop, &self.feed) {
            (Stop::Failed(why), Feed::Batches(_) | Feed::Sessions(_)) => self.context.note(&why),
            (stop, _) => Err(stop),
        }
    }
}

fn named(names: &[String], context: &Context) -> Outcome<Vec<PathBuf>> {
    let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
    let mut paths = Vec::new();
    for name in names {
        let Log::File(path) = context.find_log(&LogArg { log: Some(name.clone()) })? else {
            return Err(Stop::Usage("watch follows files; for standard input, use `replay -`".into()));
        };
        // A log that is named twice must not be counted twice.
        if !paths.iter().any(|other| real(other) == real(&path)) {
            paths.push(path);
        }
    }
    Ok(paths)
}
