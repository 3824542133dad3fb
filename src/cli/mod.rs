//! The `squad-observe` command. Each of its subcommands has a file here.
//!
//! A command runs on a thread of its own and never prints. It sends items, which `lib/command.js` acts on:
//! `stdout`, `stderr`, `frame`, `progress`, `bell`, `title`, and at last `exit`. The full-screen view adds `screen`,
//! `last` and `leave`.

mod cleanup;
mod context;
mod export;
mod gate;
mod install;
mod list;
mod logs;
mod replay;
mod report;
mod screen;
mod send;
mod show;
mod status;
pub mod statusline;
mod summary;
mod timeline;
pub mod transcripts;
mod watch;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use observe_config::Host;

use self::context::Context;
pub use self::context::Terminal;
pub use self::install::Program;
use crate::jobs::work::{Cancelled, Outlet};

/// See what each agent of a team did, what it cost and where the time went.
#[derive(Parser)]
#[command(name = "squad-observe", bin_name = "squad-observe", version, after_help = AFTER_HELP)]
#[command(args = transcripts::flags().map(|flag| flag.global(true)))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The log folder [default: the team's .squad/logs]
    #[arg(long, global = true, value_name = "FOLDER", display_order = 100)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    dir: Option<String>,
}

const AFTER_HELP: &str = "\
A LOG is a path, a batch id, or - for standard input. The default is the latest batch.
With --copilot or --claude, it may be a session's id or the start of one.

Examples:
  squad-observe install                  Show cost and enforce budgets inside the Copilot CLI
  squad-observe summary                  What went wrong in the last run, and what it cost
  squad-observe summary --max-cost 5     Fail a CI job that spent more than $5
  squad-observe show dallas              What one member did, call by call
  squad-observe list --since 7d          The last week's batches, and their total
  squad-observe report --by agent        What each member cost, and what was wasted
  squad-observe watch                    The live table of a run in another terminal
  squad-observe watch --copilot          The same for the Copilot CLI, by team member
  squad-observe status --claude --watch  A build on Claude: its progress, time left and cost
  squad-observe help summary             A command's options and examples

Exit status: 0 done, 1 failed, 2 wrong usage, 3 a check that you asked for failed.";

#[derive(Subcommand)]
enum Command {
    Summary(summary::Args),
    Show(show::Args),
    List(list::Args),
    Report(report::Args),
    Watch(watch::Args),
    Replay(replay::Args),
    Timeline(timeline::Args),
    Export(export::Args),
    Cleanup(cleanup::Args),
    Status(status::Args),
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
    Statusline(statusline::Args),
}

impl Command {
    fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Summary(args) => summary::run(&args, context),
            Self::Show(args) => show::run(&args, context),
            Self::List(args) => list::run(&args, context),
            Self::Report(args) => report::run(&args, context),
            Self::Watch(args) => watch::run(&args, context),
            Self::Replay(args) => replay::run(&args, context),
            Self::Timeline(args) => timeline::run(&args, context),
            Self::Export(args) => export::run(&args, context),
            Self::Cleanup(args) => cleanup::run(&args, context),
            Self::Status(args) => status::run(&args, context),
            Self::Install(args) => install::install(&args, context),
            Self::Uninstall(args) => install::uninstall(&args, context),
            Self::Statusline(_) => statusline::run(),
        }
    }
}

/// Why a command ends early. Each text is a line that names the cause.
#[derive(Debug)]
pub enum Stop {
    Failed(String),
    Usage(String),
    /// A check that the user asked for did not pass.
    Check(String),
    Cancelled,
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Cancelled> for Stop {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

/// Runs the command that `args` name; they don't include the program.
pub fn run(
    args: Vec<String>,
    host: Host,
    program: Program,
    terminal: Terminal,
    outlet: &Outlet,
) -> Result<(), Cancelled> {
    let given = Cli::command().try_get_matches_from(std::iter::once(String::new()).chain(args));
    let (cli, given) = match given.and_then(|given| Ok((Cli::from_arg_matches(&given)?, given))) {
        Ok(parsed) => parsed,
        Err(error) => {
            outlet.send(if error.use_stderr() { "stderr" } else { "stdout" }, error.to_string())?;
            return outlet.send("exit", error.exit_code().to_string());
        }
    };
    let is_report = matches!(cli.command, Command::Report(_));
    let outcome = transcripts::asked(&given, &host, is_report).and_then(|all_transcripts| {
        let settings = transcripts::settings(all_transcripts.first(), cli.dir, host);
        let mut context = Context::new(settings.map_err(Stop::Usage)?, terminal, outlet)?;
        context.transcripts = all_transcripts.first().cloned();
        (context.all_transcripts, context.program) = (all_transcripts, program);
        cli.command.run(&context)
    });
    let (code, message) = match outcome {
        Ok(()) => return outlet.send("exit", "0"),
        Err(Stop::Cancelled) => return Err(Cancelled),
        Err(Stop::Failed(message)) => ("1", message),
        Err(Stop::Usage(message)) => ("2", message),
        Err(Stop::Check(message)) => ("3", message),
    };
    outlet.send("stderr", context::note_line(&message))?;
    outlet.send("exit", code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_a_description_and_examples() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(command.get_about().is_some(), "{command}");
            assert!(after.contains(&format!("squad-observe {command}")), "{command}");
        }
    }

    #[test]
    fn every_example_in_the_help_is_right_usage() {
        let cli = Cli::command();
        let helps = cli.get_subcommands().chain([&cli]).filter_map(clap::Command::get_after_help);
        let helps = helps.map(ToString::to_string).collect::<Vec<_>>().join("\n");
        let examples: Vec<_> = helps.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        assert!(examples.len() > cli.get_subcommands().count());
        for example in examples {
            let words = example.split(' ').take_while(|word| !matches!(*word, "" | "|" | ">>"));
            let error = Cli::try_parse_from(words).err().filter(clap::Error::use_stderr);
            assert_eq!(error.map(|error| error.to_string()), None, "{example}");
        }
    }
}
