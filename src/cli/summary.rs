//! `squad-observe summary`

use super::Outcome;
use super::context::Context;
use super::logs::LogArg;

/// Show how a batch ended, what it cost and where its time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe summary --json | jq .totals")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Print the summary as JSON
    #[arg(long, required = true)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    context.write(context.summarize(&context.find_log(&args.log)?)?.to_json())
}
