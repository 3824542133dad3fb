//! The OTLP settings. An option wins over a signal's own variable, which wins over the general one.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::options::{Compression, Headers, OtlpOptions, Traceparent, Url};
use super::place::{self, Checkout};
use super::{DEFAULT_TIMEOUT, Endpoint};
use crate::config::Host;

const DEFAULT_URL: &str = "http://localhost:4318";
const DEFAULT_METRIC_INTERVAL: Duration = Duration::from_mins(1);
/// Stands for a time of 0, which means no limit.
const NO_LIMIT: Duration = Duration::from_hours(365 * 24);

#[derive(Clone, Debug)]
pub struct Otlp {
    pub traces: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    pub metric_interval: Duration,
    /// Whether a metric tells what was added since it was last sent, rather than its total.
    pub delta: bool,
    /// These win over what a session tells of its repository and branch.
    pub resource: BTreeMap<String, String>,
    /// For a session that tells neither.
    pub checkout: Checkout,
    pub traceparent: Option<Traceparent>,
}

impl Otlp {
    pub(super) fn resolve(options: OtlpOptions, host: &Host, problems: &mut Vec<String>) -> Self {
        let mut env = Environment { host, problems };
        let traces = env.endpoint("TRACES", &options);
        let metrics = if options.metrics == Some(false) { None } else { env.endpoint("METRICS", &options) };

        let mut resource = BTreeMap::from([("service.name".to_owned(), "squad".to_owned())]);
        resource.extend(place::host_name().map(|name| ("host.name".into(), name)));
        resource.extend(env.read(&["OTEL_RESOURCE_ATTRIBUTES"], pairs).unwrap_or_default());
        resource.extend(host.var("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.into())));
        resource.extend(options.resource.unwrap_or_default());

        let delta = env.read(&["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"], |value| {
            match &*value.to_ascii_lowercase() {
                "cumulative" => Ok(false),
                "delta" | "lowmemory" => Ok(true),
                _ => Err("expected cumulative, delta or lowmemory".into()),
            }
        });
        Self {
            traces,
            metrics,
            metric_interval: env
                .read(&["OTEL_METRIC_EXPORT_INTERVAL"], time)
                .unwrap_or(DEFAULT_METRIC_INTERVAL),
            delta: delta.unwrap_or(false),
            resource,
            checkout: Checkout::of(&host.cwd),
            traceparent: (options.traceparent)
                .or_else(|| env.read(&["TRACEPARENT"], |value| Ok(value.to_owned().try_into()?))),
        }
    }
}

struct Environment<'a> {
    host: &'a Host,
    problems: &'a mut Vec<String>,
}

impl Environment<'_> {
    /// The first of `names` that is set and valid.
    fn read<T>(&mut self, names: &[impl AsRef<str>], parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        names.iter().map(AsRef::as_ref).find_map(|name| {
            let parsed = parse(self.host.var(name)?.trim());
            let problem = parsed.as_ref().err().map(|problem| format!("{name} is ignored: {problem}"));
            self.problems.extend(problem.filter(|problem| !self.problems.contains(problem)));
            parsed.ok()
        })
    }

    fn endpoint(&mut self, signal: &str, options: &OtlpOptions) -> Option<Endpoint> {
        let exporter = self.host.var(&format!("OTEL_{signal}_EXPORTER"));
        if exporter.is_some_and(|exporter| exporter.trim().eq_ignore_ascii_case("none")) {
            return None;
        }
        let names = |setting| {
            [format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")]
        };
        if options.url.is_none() {
            // The endpoint of a variable is then likely to be a port that takes only gRPC.
            self.read(&names("PROTOCOL"), |protocol| match protocol {
                "grpc" => Err("only http/protobuf is sent, usually to port 4318".into()),
                _ => Ok(()),
            });
        }
        let mut headers = self.read(&names("HEADERS"), headers).unwrap_or_default().0;
        headers.extend(options.headers.clone().unwrap_or_default().0);
        let compression = options.compression.or_else(|| self.read(&names("COMPRESSION"), compression));
        let timeout =
            options.timeout_ms.map(|timeout| timeout.0).or_else(|| self.read(&names("TIMEOUT"), time));
        Some(Endpoint {
            url: self.url(signal, &names("ENDPOINT"), options.url.as_ref()),
            headers,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            gzip: compression == Some(Compression::Gzip),
        })
    }

    fn url(
        &self,
        signal: &str,
        [own, general]: &[String; 2],
        given: Option<&Url>,
    ) -> Result<reqwest::Url, String> {
        let parse = |name, text: &str| {
            Url::try_from(text.to_owned()).map(|url| url.0).map_err(|problem| format!("{name}: {problem}"))
        };
        let mut url = match (given, self.host.var(own)) {
            (Some(base), _) => base.0.clone(),
            (None, Some(whole)) => return parse(own, whole),
            (None, None) => parse(general, self.host.var(general).unwrap_or(DEFAULT_URL))?,
        };
        url.set_path(&format!("{}/v1/{}", url.path().trim_end_matches('/'), signal.to_ascii_lowercase()));
        Ok(url)
    }
}

/// `a=1,b=two%20words`
fn pairs(text: &str) -> Result<Vec<(String, String)>, String> {
    let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let entries = text.split(',').filter(|entry| !entry.trim().is_empty());
    let pairs = entries.map(|entry| {
        let (key, value) = entry.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((decode(key), decode(value)))
    });
    pairs.collect::<Option<_>>().ok_or_else(|| "expected key=value pairs with commas between".into())
}

fn headers(text: &str) -> Result<Headers, String> {
    let mut headers = Headers::default();
    pairs(text)?.iter().try_for_each(|(name, value)| headers.insert(name, value))?;
    Ok(headers)
}

fn compression(text: &str) -> Result<Compression, String> {
    match &*text.to_ascii_lowercase() {
        "gzip" => Ok(Compression::Gzip),
        "none" => Ok(Compression::None),
        _ => Err("expected gzip or none".into()),
    }
}

fn time(text: &str) -> Result<Duration, String> {
    match text.parse::<u32>() {
        Ok(0) => Ok(NO_LIMIT),
        Ok(ms) => Ok(Duration::from_millis(ms.into())),
        Err(_) => Err("expected a whole number of milliseconds".into()),
    }
}
