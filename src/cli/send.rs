//! The part of `squad-observe export` that sends a log to OTLP, `StatsD` and webhook receivers.

use std::sync::Arc;
use std::time::Duration;

use observe_config::export::{Plan, Traceparent};
use observe_config::options;
use observe_export::{Channel, Deliveries, ExportThread, Exporter, Mode};
use observe_model::text::counted;
use observe_render::Line;
use observe_store::scan::Access;
use serde_json::{Map, Value, json};

use super::context::Context;
use super::logs::Log;
use super::{Outcome, Stop};

/// A wait for the receivers is split into steps of this length, so that Ctrl-C can end it.
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Values are checked later, since an error of clap's would print them, credentials and all.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Send traces and metrics to this OTLP/HTTP base URL; without one, where the OTEL_* variables say
    #[arg(long, value_name = "URL", group = "destination", num_args = 0..=1, default_missing_value = FROM_ENVIRONMENT)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    otlp: Option<String>,
    /// Hang the batch under this W3C trace context
    #[arg(long, value_name = "VALUE", requires = "otlp")]
    traceparent: Option<String>,
    /// Send metrics to this statsd server, over UDP
    #[arg(long, value_name = "HOST:PORT", group = "destination")]
    statsd: Option<String>,
    /// Send the agent, model and tool as Datadog's tags, not as parts of a metric's name
    #[arg(long, requires = "statsd")]
    statsd_tags: bool,
    /// Post diagnostics, budget events, emissions and the summary to this URL
    #[arg(long, value_name = "URL", group = "destination")]
    webhook: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

/// The flags that go with `--webhook`, in each command that has it.
#[derive(clap::Args)]
#[group(skip)]
pub struct Sending {
    /// Post only these: diagnostic, budget, emission, summary, or for watch alert
    #[arg(long, value_name = "KIND,..", value_delimiter = ',', requires = "webhook")]
    kinds: Option<Vec<String>>,
    /// Post sentences for slack, discord or teams, or json [default: by the URL]
    #[arg(long, value_name = "FORMAT", requires = "webhook")]
    format: Option<String>,
    /// A header for the receiver; may be repeated
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Also send prompts, tool arguments, paths and error messages
    #[arg(long)]
    content: bool,
}

impl Sending {
    /// For a command whose only receiver is a webhook.
    pub fn plan(&self, webhook: Option<&str>, context: &Context) -> Outcome<Option<Plan>> {
        if webhook.is_none() && (self.content || !self.header.is_empty()) {
            return Err(Stop::Usage("--header and --content are for --webhook, so give that too".into()));
        }
        self.resolve(json!({}), webhook, context)
    }

    /// `export` has the options of the other receivers.
    fn resolve(&self, mut export: Value, webhook: Option<&str>, context: &Context) -> Outcome<Option<Plan>> {
        let Self { kinds, format, content, .. } = self;
        let headers = self.headers()?;
        export["webhook"] = json!(
            webhook.map(|url| json!({ "url": url, "headers": headers, "kinds": kinds, "format": format }))
        );
        export["content"] = json!(content);
        let mut problems = Vec::new();
        let options = options::parse(export).map_err(|problem| Stop::Usage(name_flag(&problem)))?;
        let plan = Plan::resolve(options, &context.settings.host, &mut problems);
        problems.iter().try_for_each(|problem| context.note(problem))?;
        Ok(plan)
    }

    fn headers(&self) -> Outcome<Map<String, Value>> {
        let headers = self
            .header
            .iter()
            .map(|line| line.split_once(':').map(|(name, value)| (name.into(), value.into())));
        headers.collect::<Option<_>>().ok_or_else(|| Stop::Usage("--header: expected NAME: VALUE".into()))
    }
}

/// The value of `--otlp` when it is given without a URL. No real argument can hold this character.
const FROM_ENVIRONMENT: &str = "\0";

impl Args {
    /// `None` if no receiver is named.
    pub fn plan(&self, context: &Context) -> Outcome<Option<Plan>> {
        let usage = |message: &str| Stop::Usage(message.into());
        if !self.sending.header.is_empty() && self.otlp.is_some() == self.webhook.is_some() {
            return Err(usage(
                "--header needs either --otlp or --webhook, so that it goes to one receiver only",
            ));
        }
        let headers = self.sending.headers()?;
        let export = json!({
            "otlp": self.otlp.as_ref().map(|url| {
                let url = Some(url).filter(|url| *url != FROM_ENVIRONMENT);
                json!({ "url": url, "headers": headers, "traceparent": self.traceparent })
            }),
            "statsd": self.statsd.as_ref().map(|url| json!({ "url": url, "tags": self.statsd_tags })),
        });
        let plan = self.sending.resolve(export, self.webhook.as_deref(), context)?;
        if plan.as_ref().and_then(|plan| plan.otlp.as_ref()).is_some_and(|otlp| otlp.is_disabled) {
            context.note("OTEL_SDK_DISABLED is true, so nothing is sent to OTLP")?;
        }
        if self.sending.content && plan.is_none() {
            return Err(usage("--content is for what is sent; a copy keeps text with --capture standard"));
        }
        Ok(plan)
    }
}

/// Rewrites an error about an export option so that it names the flag that the user gave.
fn name_flag(problem: &str) -> String {
    let Some((path, why)) = problem.trim_start_matches('`').split_once("`: ") else { return problem.into() };
    let flag = match path.split(['.', '[']).collect::<Vec<_>>()[..] {
        [_, "headers", ..] => "header",
        [flag, "url"] | [_, flag, ..] => flag,
        _ => path,
    };
    format!("--{flag}: {why}")
}

/// A channel that is in use, and what became of its items.
type Sent = (Channel, Deliveries);

pub fn send(plan: Plan, args: &Args, log: &Log, context: &Context) -> Outcome<Vec<Sent>> {
    let mut reading = context.open_in_full(log, Access::Closed)?;
    let is_live = reading.is_live();
    if !reading.step()? {
        return Err(Stop::Failed(format!("{} holds no record to send", log.name())));
    }
    let given: Option<Traceparent> = plan.otlp.as_ref().and_then(|otlp| otlp.traceparent);
    let parent = if args.traceparent.is_some() { given } else { reading.state.trace_parent(given) };
    let export = ExportThread::start(plan, Mode::Command);
    let mut exporter = Exporter::for_log(Arc::clone(&export), &reading.state, parent);
    loop {
        reading.outputs.iter().for_each(|output| exporter.take(output, &reading.state));
        if !reading.outputs.is_empty() {
            context.progress("Sending", reading.records.scanner.progress())?;
            while !export.wait_for_room(CANCEL_CHECK_INTERVAL) {
                context.outlet.check()?;
            }
        }
        if !reading.step()? {
            break;
        }
    }
    context.note_read_problems(&reading.records)?;
    if is_live {
        exporter.flush_all(reading.state.ts());
        context.note(&format!(
            "{} is still being written, so only the work that has ended is sent",
            log.name()
        ))?;
    } else {
        reading.end();
        reading.outputs.iter().for_each(|output| exporter.take(output, &reading.state));
        exporter.end(&reading.summary(), &reading.state);
    }
    while !export.drain(CANCEL_CHECK_INTERVAL) {
        context.outlet.check()?;
    }
    let used = Channel::ALL.into_iter().filter(|&channel| export.is_on(channel));
    Ok(used.map(|channel| (channel, export.take_deliveries(channel))).collect())
}

/// A channel's key and value in the command's JSON.
pub fn json_field((channel, sent): &Sent) -> (String, Value) {
    let key = match channel {
        Channel::Spans => "otlpSpans",
        Channel::Metrics => "otlpMetrics",
        Channel::Statsd => "statsd",
        Channel::Webhook => "webhook",
    };
    (key.into(), json!({ "delivered": sent.delivered, "undelivered": sent.undelivered }))
}

/// A line such as `OTLP: sent 31 spans.`, unless every item was lost.
pub fn success((channel, sent): &Sent) -> Option<Line> {
    let items = counted(sent.delivered, channel.noun());
    (sent.delivered > 0 || sent.undelivered == 0)
        .then(|| Line::plain(format!("{}: sent {items}.", channel.exporter())))
}

pub fn failure((channel, sent): &Sent) -> Option<String> {
    let (items, why) = (counted(sent.undelivered, channel.noun()), sent.problem.as_ref()?);
    (sent.undelivered > 0).then(|| format!("{}: {items} not delivered: {why}", channel.exporter()))
}
