//! `squad-observe export`

use std::ffi::OsStr;
use std::path::Path;

use observe_config::{Capture, absolute};
use observe_model::own::Own;
use observe_model::text::counted;
use observe_render::Line;
use observe_sources::recapture::Recapturer;
use observe_store::copy::CopyFile;
use observe_store::reader::{Reading, is_live};
use observe_store::scan::Access;
use observe_store::shortfall::Shortfall;
use serde_json::{Map, Value, json};

use super::context::Context;
use super::logs::{Log, LogArg};
use super::{Outcome, Stop, send};

const BLOCK_BYTES: usize = 64 << 10;

/// Send a batch to a dashboard, or copy its log with less in it and the same figures
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true).multiple(true))]
#[command(after_help = "\
Examples:
  squad-observe export -o report.jsonl                      Safe to attach to a bug report
  squad-observe export nightly --capture standard -o nightly.jsonl.zst
  squad-observe export --otlp http://localhost:4318         Traces and metrics to a collector
  squad-observe export nightly --statsd localhost:8125 --statsd-tags")]
pub struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Where to write the copy, as JSON lines; - for standard output. A .zst or .gz is compressed
    #[arg(short, long, value_name = "FILE", group = "destination")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    output: Option<String>,
    /// What the copy keeps: metadata has no prompt, argument, output or path
    #[arg(long, value_name = "LEVEL", default_value = "metadata", requires = "output")]
    capture: Level,
    #[command(flatten)]
    receivers: send::Args,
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
    if let Some(output) = &args.output {
        check_name(output, context)?;
    }
    let plan = args.receivers.plan(context)?;
    let is_piped = |output: &str| output == "-" || args.log.log.as_deref() == Some("-");
    if plan.is_some() && args.output.as_deref().is_some_and(is_piped) {
        return Err(Stop::Usage("to copy and send at once, name files rather than -".into()));
    }
    let log = context.find_log(&args.log)?;
    let mut result = Map::new();
    if let Some(output) = &args.output {
        write_copy(args, &log, output, context, &mut result)?;
    }
    let sent = plan.map_or(Ok(Vec::new()), |plan| send::send(plan, &args.receivers, &log, context))?;
    if args.json {
        result.extend(sent.iter().map(send::json_field));
        context.write_json(&result)?;
    } else {
        context.write_lines(&sent.iter().filter_map(send::success).collect::<Vec<_>>())?;
    }
    context.stop_with(Stop::Failed, sent.iter().filter_map(send::failure).collect())
}

/// Refuses a name whose extension stands for a format other than JSON lines, and notes an unknown extension.
fn check_name(output: &str, context: &Context) -> Outcome {
    if output.ends_with(std::path::is_separator) {
        return Err(Stop::Usage("--output names a file, not a folder".into()));
    }
    let name = output.to_ascii_lowercase();
    let unpacked = name.strip_suffix(".zst").or(name.strip_suffix(".gz")).unwrap_or(&name);
    let Some(extension) = Path::new(unpacked).extension().and_then(OsStr::to_str) else { return Ok(()) };
    let advice = match extension {
        "jsonl" | "ndjson" | "jsonlines" | "log" => return Ok(()),
        "json" => "for one JSON document, use `summary --json`",
        "md" | "markdown" | "html" | "htm" | "pdf" | "docx" | "svg" | "png" => {
            "for a report, use `summary --markdown`"
        }
        "csv" | "tsv" | "xlsx" | "xls" | "parquet" | "sqlite" | "db" | "xml" | "yaml" | "yml" => {
            "jq or DuckDB can turn that into other formats"
        }
        "zip" | "tar" | "tgz" | "bz2" | "xz" | "7z" | "br" | "lz4" | "zstd" | "gzip" => {
            "add .zst or .gz to compress it"
        }
        _ => return context.note(&format!("{output}: the copy is JSON lines, whatever its name")),
    };
    Err(Stop::Usage(format!("export writes JSON lines, not .{extension}: name the file .jsonl; {advice}")))
}

/// With `--json` it adds to `result` and prints nothing.
fn write_copy(
    args: &Args,
    log: &Log,
    output: &str,
    context: &Context,
    result: &mut Map<String, Value>,
) -> Outcome {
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
        result.insert("path".into(), json!(path.display().to_string()));
        result.insert("capture".into(), json!(capture));
        result.insert("records".into(), json!(records));
        return Ok(());
    }
    let kept = match args.capture {
        Level::Metadata => "names, ids, times and numbers only",
        Level::Standard => "secrets redacted; prompts, arguments and output kept",
    };
    context.write_lines(&[Line::plain(format!("Wrote {} to {output}: {kept}.", counted(records, "record")))])
}

/// Rewrites the log at the `capture` level, passing whole lines to `write`. Returns the number of records.
fn recapture(
    log: &Log,
    capture: Capture,
    context: &Context,
    mut write: impl FnMut(&[u8]) -> Outcome,
) -> Outcome<u64> {
    let is_live = log.path().is_some_and(is_live);
    let Reading { mut records, mut state, mut outputs, .. } = context.open_in_full(log, Access::Closed)?;
    let mut recapturer = Recapturer::new(capture, &context.rules);
    let (mut lines, mut count) = (Vec::new(), 0);
    while let Some(()) = records.next(|records, line| {
        recapturer.write(&records[0], line, &mut lines);
        state.apply(records, &mut outputs);
        outputs.clear();
    })? {
        count += 1;
        if lines.len() >= BLOCK_BYTES {
            write(&lines)?;
            lines.clear();
            context.progress("Copying", records.scanner.progress())?;
        }
    }
    // An empty pipe must not replace an earlier copy with nothing.
    if count == 0 {
        return Err(Stop::Failed(format!("{} holds no record to copy", log.name())));
    }
    // Damaged lines are not copied. A loss record takes their place, so that the copy fails `summary --max-cost` if the
    // log does.
    if Shortfall::of(log.path().filter(|_| !is_live), &records, &state).is_some() {
        Own::Loss {}.write_line(state.ts(), "", "", &mut lines);
    }
    write(&lines)?;
    context.note_read_problems(&records)?;
    if recapturer.emptied > 0 {
        let events = counted(recapturer.emptied, "event");
        context.note(&format!(
            "{}: left out the payload of {events}, which could not be taken apart",
            log.name()
        ))?;
    }
    Ok(count)
}
