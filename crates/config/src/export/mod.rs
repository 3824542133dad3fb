//! Where to export, from the `export` option and, once that turns OTLP on, the `OTEL_*` variables.

mod environment;
pub mod options;
mod otel;
mod place;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use http::header::HeaderMap;
use rustls::pki_types::CertificateDer;

use self::environment::Environment;
pub use self::options::{ExportOptions, Traceparent, WebhookFormat, WebhookKind};
pub use self::otel::Otlp;
pub use self::place::Checkout;
use super::Host;
use super::options::Switch;

/// The most that the user's statsd tags may take, so that our longest line still fits in a packet.
const MAX_TAG_BYTES: usize = 1000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// At least one destination, and what may go there.
#[derive(Clone, Debug)]
pub struct Plan {
    pub otlp: Option<Otlp>,
    pub statsd: Option<Statsd>,
    pub webhook: Option<Webhook>,
    /// Whether text from payloads may leave the machine.
    pub content: bool,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// An error if a variable gave an invalid URL. Nothing is sent then, not even to the default URL.
    pub url: Result<url::Url, String>,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub gzip: bool,
    /// Trusted besides the system's.
    pub certificates: Vec<CertificateDer<'static>>,
}

#[derive(Clone, Debug)]
pub struct Statsd {
    pub address: String,
    pub prefix: String,
    /// The user's own tags; `None` for a server that takes no tags.
    pub tags: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub endpoint: Endpoint,
    /// `None` for all.
    pub kinds: Option<Vec<WebhookKind>>,
    pub format: WebhookFormat,
}

impl Plan {
    /// `None` if no destination is turned on. An invalid variable is ignored, and reported in `problems`.
    pub fn resolve(options: ExportOptions, host: &Host, problems: &mut Vec<String>) -> Option<Self> {
        let otlp = options.otlp.and_then(|target| target.0).map(|otlp| Otlp::resolve(otlp, host, problems));
        let statsd = options.statsd.and_then(|target| target.0).map(|statsd| Statsd {
            address: statsd.url.0,
            prefix: statsd.prefix.unwrap_or_else(|| "squad".into()),
            tags: statsd.tags.and_then(Switch::into_option).map(|tags| tags_that_fit(tags, problems)),
        });
        let webhook = options.webhook.and_then(|target| target.0).map(|webhook| Webhook {
            format: webhook.format.unwrap_or_else(|| WebhookFormat::of(&webhook.url.0)),
            endpoint: Endpoint {
                certificates: Environment { host, problems }.certificates(&webhook.url.0, &[]),
                url: Ok(webhook.url.0),
                headers: webhook.headers.unwrap_or_default().0,
                timeout: webhook.timeout_ms.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
                gzip: false,
            },
            kinds: webhook.kinds,
        });
        let content = options.content.unwrap_or(false);
        (otlp.is_some() || statsd.is_some() || webhook.is_some()).then_some(Self {
            otlp,
            statsd,
            webhook,
            content,
        })
    }

    /// Header values and URL passwords, as environment variables for the redactor, since an agent may print them.
    pub fn credentials(&self) -> Vec<(String, String)> {
        let otlp = self.otlp.iter().flat_map(|otlp| otlp.traces.iter().chain(&otlp.metrics));
        let mut found = Vec::new();
        for endpoint in otlp.chain(self.webhook.iter().map(|webhook| &webhook.endpoint)) {
            let password = endpoint.url.as_ref().ok().and_then(url::Url::password);
            found.extend(password.map(|password| ("PASSWORD".into(), password.into())));
            for (name, value) in &endpoint.headers {
                // The token alone, without `Bearer` or `Basic`.
                let token = value.to_str().ok().and_then(|value| value.rsplit(' ').next());
                let name = if name == "authorization" { "token" } else { name.as_str() };
                found.extend(token.map(|token| (name.to_ascii_uppercase().replace('-', "_"), token.into())));
            }
        }
        found
    }
}

/// The first tags that fit in [`MAX_TAG_BYTES`].
fn tags_that_fit(mut tags: BTreeMap<String, String>, problems: &mut Vec<String>) -> BTreeMap<String, String> {
    let mut bytes = 0;
    tags.retain(|key, value| {
        // Leaves room for the hash that the exporter may append to the key and to the value.
        bytes += key.len() + value.len() + 20;
        bytes <= MAX_TAG_BYTES
    });
    if bytes > MAX_TAG_BYTES {
        problems.push(format!("`export.statsd.tags`: only the first {} fit in a packet", tags.len()));
    }
    tags
}
