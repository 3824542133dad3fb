//! `squad-observe report`

use observe_config::options;
use observe_config::period::Period;
use observe_model::report::Key;
use observe_render::Style;
use observe_render::report::{self, Form};

use super::context::Context;
use super::list::PeriodArgs;
use super::{Outcome, Stop};
use crate::jobs::report::{Coverage, Question};

/// Show where the money of many runs went, and what would have saved it
#[derive(clap::Args)]
#[command(after_help = "\
It covers the batches of the log folder. --copilot and --claude add those runtimes' own sessions.

Examples:
  squad-observe report --copilot --since 7d            The last week, by day
  squad-observe report --by agent,model                What each member spent on each model
  squad-observe report --by agent --since 7d --compare
  squad-observe report --copilot --claude --all --by month,repository --csv")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of the command")]
pub struct Args {
    /// One or more of day, week, month, agent, model, branch, repository and session [default: day]
    #[arg(long, value_name = "KEYS", value_delimiter = ',', num_args = 1.., value_parser = parse_key)]
    by: Vec<Key>,
    #[command(flatten)]
    period: PeriodArgs,
    /// Set the period beside the one before it [default period: the last 7 days]
    #[arg(long, conflicts_with = "csv")]
    compare: bool,
    /// Print the report as JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print the rows as CSV
    #[arg(long, group = "form")]
    csv: bool,
    /// Print Markdown: names and figures only
    #[arg(long, group = "form")]
    markdown: bool,
    /// Let the Markdown quote commands and paths
    #[arg(long, requires = "markdown", conflicts_with_all = ["json", "csv"])]
    content: bool,
}

fn parse_key(text: &str) -> Result<Key, String> {
    options::parse(text.trim().to_lowercase().into())
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    let question =
        Question::new(&args.by, [args.period.since, args.period.until], args.compare).map_err(Stop::Usage)?;
    let Context { folder, all_transcripts: transcripts, settings, rules, .. } = context;
    let coverage = Coverage { folder, transcripts, settings, rules };
    let (report, notes) = coverage.report(&question, &context.go_on())?;
    report.unreadable.iter().chain(&notes).try_for_each(|note| context.note(note))?;
    if report.rows.is_empty() && question.period != Period::ALL {
        context.note("no calls to report in that period")?;
    } else if report.rows.is_empty() && report.unreadable.is_empty() {
        let hint = if context.transcripts.is_none() { context.transcript_hint(None) } else { String::new() };
        let places = context
            .all_transcripts
            .iter()
            .map(|asked| format!(", nor {}", super::transcripts::lack(asked, "")));
        context.note(&format!(
            "no calls to report in {}{}{hint}",
            context.folder.path().display(),
            places.collect::<String>()
        ))?;
    }
    if args.json {
        context.write_json(&report)
    } else if args.csv {
        context.write(report::csv(&report, &question.by))
    } else {
        let form = form(args.markdown.then_some(args.content), context);
        context.write(report::report(&report, &question.by, &question.words(question.period), form))
    }
}

/// `markdown` holds whether it may quote commands and paths.
pub fn form(markdown: Option<bool>, context: &Context) -> Form {
    let terminal = context.terminal();
    let text = Form::Text { columns: terminal.columns, style: Style::new(terminal.color) };
    markdown.map_or(text, |quotes| Form::Markdown { quotes })
}
