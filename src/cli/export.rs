//! `squad-observe export`

use serde_json::json;

use super::context::Context;
use super::logs::{Log, LogArg};
use super::{Outcome, Stop};
use crate::config::{Capture, absolute};
use crate::event::recapture::Recapturer;
use crate::event::text::counted;
use crate::render::{Line, Style};
use crate::store::copy::CopyFile;

const BLOCK_BYTES: usize = 64 << 10;

/// Copy a log with less in it and the same figures
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true).multiple(true))]
#[command(after_help = "\
Examples:
  squad-observe export -o report.jsonl                      Safe to attach to a bug report
  squad-observe export nightly --capture standard -o nightly.jsonl.zst")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Where to write the copy; - for standard output. A name that ends in .zst is compressed
    #[arg(short, long, value_name = "FILE", group = "destination")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    output: Option<String>,
    /// What the copy keeps: metadata has no prompt, argument, output or path
    #[arg(long, value_name = "LEVEL", default_value = "metadata")]
    capture: Level,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Metadata,
    Standard,
}

impl From<Level> for Capture {
    fn from(level: Level) -> Self {
        match level {
            Level::Metadata => Self::Metadata,
            Level::Standard => Self::Standard,
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Outcome {
    if args.json && args.output.as_deref() == Some("-") {
        return Err(Stop::Usage("--json and -o - can't both have standard output".into()));
    }
    let log = context.find_log(&args.log)?;
    args.output.as_deref().map_or(Ok(()), |output| write_copy(args, &log, output, context))
}

fn write_copy(args: &Args, log: &Log, output: &str, context: &Context) -> Outcome {
    let capture = args.capture.into();
    if output == "-" {
        return recapture(log, capture, context, |lines| context.write(String::from_utf8_lossy(lines)))
            .map(drop);
    }
    let path = absolute(&context.settings.host.cwd, output);
    let mut file = CopyFile::create(&path, log.path())?;
    let records = recapture(log, capture, context, |lines| Ok(file.write(lines)?))?;
    file.finish()?;
    if args.json {
        return context.write_json(
            &json!({ "path": path.display().to_string(), "capture": capture, "records": records }),
        );
    }
    let kept = match args.capture {
        Level::Metadata => "names, ids, times and numbers only",
        Level::Standard => "secrets redacted; prompts, arguments and output kept",
    };
    let line = Line::plain(format!("Wrote {} to {output}: {kept}.", counted(records, "record")));
    context.write(Line::paint_all(&[line], Style::Plain))
}

/// Gives `write` whole lines, and returns how many.
fn recapture(
    log: &Log,
    capture: Capture,
    context: &Context,
    mut write: impl FnMut(&[u8]) -> Outcome,
) -> Outcome<u64> {
    let mut records = context.reading(log, log.scanner()?).records;
    let mut recapturer = Recapturer::new(capture, context.rules.clone());
    let (mut lines, mut count) = (Vec::new(), 0);
    while records.next(|record, line| recapturer.write(record, line, &mut lines))?.is_some() {
        count += 1;
        if lines.len() >= BLOCK_BYTES {
            write(&lines)?;
            lines.clear();
            let (done, total) = records.scanner.progress();
            context.progress("Copying", done, total)?;
        }
    }
    write(&lines)?;
    context.tell_skipped(log, &records.scanner)?;
    if recapturer.emptied > 0 {
        let events = counted(recapturer.emptied, "event");
        context.note(&format!(
            "{}: left out the payload of {events}, which could not be taken apart",
            log.name()
        ))?;
    }
    Ok(count)
}
