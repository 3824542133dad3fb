//! `squad-observe watch`

mod alarm;
mod alerts;
mod batches;
mod full_screen;
mod sessions;
mod table;
mod webhook;

use std::path::PathBuf;

use observe_config::units::parse_usd;
use observe_render::{Line, View};

use self::batches::Batches;
use self::sessions::Sessions;
use self::table::{Feed, Look, Sharing, Table};
use self::webhook::Webhook;
use super::context::Context;
use super::logs::{Log, LogArg};
use super::screen::FullScreen;
use super::send::Sending;
use super::{Outcome, Stop};
use crate::jobs::follow::POLL;

/// Follow a run in another process: its live table, and each agent's story
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe watch                       Every batch as it runs
  squad-observe watch nightly               That batch
  squad-observe watch --copilot             The Copilot CLI's sessions in this repository
  squad-observe watch --webhook $SLACK_URL  Also tell a channel when an agent needs you
  squad-observe watch --json | jq .totals.estimatedCost")]
pub struct Args {
    /// Paths or batch ids, shown in one table [default: the live batches, and those that begin]
    #[arg(value_name = "LOG", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    logs: Vec<String>,
    /// Print a snapshot at each change, as one line of JSON
    #[arg(long)]
    json: bool,
    /// Ring the bell when the table's cost passes this. It stops nothing
    #[arg(long, value_name = "USD", value_parser = parse_usd, allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// In a terminal, show only the table: take no keys, and exit when the named logs end
    #[arg(long, conflicts_with = "json")]
    plain: bool,
    /// Ring no bell, and leave the terminal's title alone
    #[arg(long)]
    quiet: bool,
    /// Post alerts, diagnostics, budget events, emissions and each summary to this URL
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let plan = args.sending.plan(args.webhook.as_deref(), context)?;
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
    let mut table = Table::new(context, assumed, feed, args, plan.map(Webhook::start));
    let outcome = match (!args.json && !args.plain).then(|| FullScreen::new(context)).flatten() {
        Some(screen) => full_screen::run(&mut table, screen),
        None => run_plain(&mut table, args.json),
    };
    let sent = table.webhook.map_or(Ok(()), |webhook| webhook.finish(context));
    outcome.and(sent)
}

/// When a table's last batch has ended, its frame is left on the screen and the table is emptied. A table of a
/// runtime's sessions is never emptied.
fn run_plain(table: &mut Table, json: bool) -> Outcome {
    let (context, mut view) = (table.context, View::default());
    // A batch that waited for its turn would send its alerts too late.
    let sharing = if table.webhook.is_some() { Sharing::Together } else { Sharing::OneAtATime };
    loop {
        let has_news = table.join(sharing)? | table.poll()?;
        if table.followed.is_empty() {
            view = View::default();
        } else {
            let Look { mut snapshot, caption, is_last, .. } = table.look()?;
            if !json {
                if matches!(table.feed, Feed::Sessions(_)) {
                    sessions::label(&mut snapshot);
                }
                context.frame(&view.frame(
                    &snapshot,
                    Some(Line::dim(caption)),
                    context.surface(),
                    is_last,
                ))?;
            } else if has_news {
                context.write_json_line(&snapshot)?;
            }
            if is_last {
                table.empty()?;
            }
        }
        if table.followed.is_empty() && matches!(table.feed, Feed::Named(_)) {
            return table.alarm.verdict();
        }
        context.sleep(POLL)?;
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
