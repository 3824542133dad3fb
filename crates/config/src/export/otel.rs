//! The OTLP settings. An option wins over a signal's own variable, which wins over the general one.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use super::environment::Environment;
use super::options::{Compression, Headers, OtlpOptions, Traceparent, Url};
use super::place::{self, Checkout};
use super::{DEFAULT_TIMEOUT, Endpoint};
use crate::Host;

const DEFAULT_URL: &str = "http://localhost:4318";
/// Stands for a time of 0, which means no limit.
const NO_LIMIT: Duration = Duration::from_hours(365 * 24);

#[derive(Clone, Debug)]
pub struct Otlp {
    pub traces: Option<Endpoint>,
    pub metrics: Option<Endpoint>,
    /// Whether `OTEL_SDK_DISABLED` has turned both off.
    pub is_disabled: bool,
    /// `None` unless the user has set one.
    pub metric_interval: Option<Duration>,
    /// Whether a metric reports its increase since it was last sent, rather than its total.
    pub delta: bool,
    /// Resource attributes. They override the repository and branch that a session reports.
    pub resource: BTreeMap<String, String>,
    /// This process's repository and branch, used for a session that reports neither.
    pub checkout: Checkout,
    pub traceparent: Option<Traceparent>,
}

impl Otlp {
    pub(super) fn resolve(options: OtlpOptions, host: &Host, problems: &mut Vec<String>) -> Self {
        let mut env = Environment { host, problems };
        let is_disabled = env.read(&["OTEL_SDK_DISABLED"], boolean).unwrap_or(false);
        let mut endpoint =
            |signal, is_on: bool| (is_on && !is_disabled).then(|| env.endpoint(signal, &options))?;
        let (traces, metrics) =
            (endpoint("TRACES", true), endpoint("METRICS", options.metrics != Some(false)));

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
            is_disabled,
            metric_interval: env.read(&["OTEL_METRIC_EXPORT_INTERVAL"], time),
            delta: delta.unwrap_or(false),
            resource,
            checkout: Checkout::of(&host.cwd),
            traceparent: (options.traceparent)
                .or_else(|| env.read(&["TRACEPARENT"], |value| Ok(value.to_owned().try_into()?))),
        }
    }
}

impl Environment<'_> {
    fn endpoint(&mut self, signal: &str, options: &OtlpOptions) -> Option<Endpoint> {
        let exporter = self.host.var(&format!("OTEL_{signal}_EXPORTER"));
        if exporter.is_some_and(|exporter| exporter.trim().eq_ignore_ascii_case("none")) {
            return None;
        }
        let names = |setting| {
            [format!("OTEL_EXPORTER_OTLP_{signal}_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")]
        };
        self.read(&names("PROTOCOL"), |protocol| match &*protocol.to_ascii_lowercase() {
            "http/protobuf" => Ok(()),
            "grpc" => Err("gRPC is not spoken; http/protobuf is sent, which usually has port 4318".into()),
            "http/json" => Err("JSON is not spoken; http/protobuf is sent".into()),
            _ => Err("it names no known protocol; http/protobuf is sent".into()),
        });
        let mut headers = self.read(&names("HEADERS"), headers).unwrap_or_default().0;
        headers.extend(options.headers.clone().unwrap_or_default().0);
        let compression = options.compression.or_else(|| self.read(&names("COMPRESSION"), compression));
        let timeout =
            options.timeout_ms.map(|timeout| timeout.0).or_else(|| self.read(&names("TIMEOUT"), time));
        let url = self.url(signal, &names("ENDPOINT"), options.url.as_ref());
        let certificates = url.as_ref().map(|url| self.certificates(url, &names("CERTIFICATE")));
        Some(Endpoint {
            certificates: certificates.unwrap_or_default(),
            url,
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
    ) -> Result<url::Url, String> {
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

/// OpenTelemetry's specification lets no other word mean true.
fn boolean(text: &str) -> Result<bool, String> {
    text.to_ascii_lowercase().parse().map_err(|_| "expected true or false".into())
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
