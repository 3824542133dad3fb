//! Posts what a queue holds, and retries as OTLP prescribes.
//!
//! An error message names only a URL's origin, since the path or query may hold a credential. It quotes nothing that
//! the receiver sent, since that may echo a secret header.

use std::error::Error;
use std::io::Write;
use std::time::{Duration, Instant};

use flate2::write::GzEncoder;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use observe_config::export::{Endpoint, WebhookFormat};
use observe_model::text::duration;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, redirect};

use super::queue::{Parcel, Queue};
use super::thread::{Channel, Mode};
use super::{chat, otlp, tls, webhook};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A receiver that is back sooner than this is not worth a warning.
const WARN_AFTER: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const ALL_ITEMS: u64 = u64::MAX;

/// A client that uses the system's proxy, and trusts the system's certificates as well as the endpoint's own.
pub fn client(endpoint: &Endpoint) -> Result<Client, String> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but cross-compiles where aws-lc doesn't"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // This affects only the addon's own copy of rustls. It fails only if an earlier client has installed it.
    let _ = provider.clone().install_default();
    let builder = || {
        let agent = concat!("squad-observe/", env!("CARGO_PKG_VERSION"));
        Client::builder().user_agent(agent).redirect(redirect::Policy::none())
    };
    let client = if endpoint.certificates.is_empty() {
        // Building fails in a container without system certificates, where plain HTTP must still work.
        builder().build().or_else(|_| builder().tls_certs_only([]).build())
    } else {
        let tls = tls::trusting(&endpoint.certificates, provider).map_err(|error| error.to_string())?;
        builder().tls_backend_preconfigured(tls).build()
    };
    client.map_err(|error| root_cause(&error))
}

pub struct Sender<'a> {
    pub client: &'a Client,
    pub endpoint: &'a Endpoint,
    pub channel: Channel,
    pub queue: &'a Queue,
    pub mode: Mode,
    /// The webhook's format, if it is that of a chat.
    pub chat: Option<WebhookFormat>,
}

struct Failure {
    why: String,
    /// How many of the request's items were lost, or [`ALL_ITEMS`].
    items: u64,
    retry: Retry,
}

enum Retry {
    Never,
    Soon,
    After(Duration),
}

impl Sender<'_> {
    pub async fn run(self) {
        let url = match &self.endpoint.url {
            Ok(url) => url,
            Err(problem) => return self.queue.close(problem),
        };
        loop {
            let parcels = match self.chat {
                Some(format) => self.queue.take_up_to(chat::room(format)).await,
                None => self.queue.take().await,
            };
            let (headers, body) = self.request(&parcels);
            match self.deliver(url, &headers, &body).await {
                Ok(()) => self.queue.settle(None),
                Err(Failure { why, items, retry }) => {
                    self.queue.settle(Some((items, &why)));
                    if self.mode == Mode::Command && !matches!(retry, Retry::Never) {
                        return self.queue.close(&why);
                    }
                }
            }
        }
    }

    fn request(&self, parcels: &[Parcel]) -> (HeaderMap, Vec<u8>) {
        let mut headers = HeaderMap::new();
        let (content_type, mut body) = if let Some(format) = self.chat {
            ("application/json", chat::body(format, parcels).to_string().into_bytes())
        } else if self.channel == Channel::Webhook {
            let (id, body) = webhook::body(parcels);
            headers.insert("idempotency-key", id.try_into().expect("hex digits"));
            ("application/json", body)
        } else {
            ("application/x-protobuf", otlp::body(parcels))
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if self.endpoint.gzip {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            body = encoder.write_all(&body).and_then(|()| encoder.finish()).expect("it writes to memory");
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        (headers, body)
    }

    async fn deliver(&self, url: &reqwest::Url, headers: &HeaderMap, body: &[u8]) -> Result<(), Failure> {
        let (began, mut backoff) = (Instant::now(), FIRST_BACKOFF);
        loop {
            let request = self.client.post(url.clone()).timeout(self.endpoint.timeout);
            let request = request.headers(self.endpoint.headers.clone()).headers(headers.clone());
            let outcome = match request.body(body.to_vec()).send().await {
                Ok(response) => self.check_response(response).await,
                Err(error) => Err(self.explain(error)),
            };
            let Err(mut failure) = outcome else { return Ok(()) };
            failure.why = format!("{} {}", url.origin().ascii_serialization(), failure.why);

            let jittered = backoff.mul_f64(0.75 + f64::from(getrandom::u32().unwrap_or(0) % 500) / 1000.0);
            let (asked, retry_limit) = match failure.retry {
                Retry::Never => return Err(failure),
                Retry::Soon => (Duration::ZERO, self.mode.retry_limit()),
                Retry::After(wait) => (wait, self.mode.retry_limit().max(Duration::from_mins(1))),
            };
            if began.elapsed().saturating_add(asked.max(jittered)) > retry_limit {
                return Err(failure);
            }
            self.queue.note_retry(&failure.why, began.elapsed() > WARN_AFTER);
            backoff = (backoff * 2).min(MAX_BACKOFF);
            tokio::time::sleep(asked).await;
            let rest = jittered.saturating_sub(asked);
            if self.queue.is_hurried() {
                tokio::time::sleep(rest).await;
            } else if tokio::time::timeout(rest, self.queue.hurried()).await.is_ok() {
                // The observer is closing and the receiver may be back, so retry now and with short waits.
                backoff = FIRST_BACKOFF;
            }
        }
    }

    async fn check_response(&self, mut response: Response) -> Result<(), Failure> {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        if !status.is_success() {
            let retry = match status.as_u16() {
                429 | 502..=504 => {
                    let wait = header(RETRY_AFTER).and_then(|value| retry_after(value, Timestamp::now()));
                    wait.map_or(Retry::Soon, Retry::After)
                }
                _ => Retry::Never,
            };
            let why = format!("answered {status}{}", self.hint(status));
            return Err(Failure { why, items: ALL_ITEMS, retry });
        }
        if self.channel == Channel::Webhook {
            return Ok(());
        }
        if header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html")) {
            let why = "answered with a web page, as no OTLP receiver does".into();
            return Err(Failure { why, items: ALL_ITEMS, retry: Retry::Never });
        }
        let mut answer = Vec::new();
        while answer.len() < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            answer.extend(chunk);
        }
        match otlp::rejected(&answer) {
            0 => Ok(()),
            items => Err(Failure { why: "rejected part of a request".into(), items, retry: Retry::Never }),
        }
    }

    fn hint(&self, status: StatusCode) -> &'static str {
        match (status.as_u16(), self.channel) {
            (300..=399, _) => "; redirects are not followed, so give the final URL",
            (401 | 403, _) => "; check the headers",
            (404 | 405, Channel::Spans) => "; give the base URL, to which /v1/traces is added",
            (404 | 405, Channel::Metrics) => "; if it takes only traces, set OTEL_METRICS_EXPORTER=none",
            _ => "",
        }
    }

    fn explain(&self, error: reqwest::Error) -> Failure {
        let why = if error.is_timeout() {
            format!("gave no answer within {}", duration(self.endpoint.timeout.as_millis() as u64))
        } else {
            let what = if error.is_connect() { "can't be reached" } else { "gave no valid answer" };
            format!("{what}: {}", root_cause(&error.without_url()))
        };
        // Retrying can't fix a bad certificate. That error is wrapped in several others, so it is matched by its text.
        let retry = if why.contains("invalid peer certificate") { Retry::Never } else { Retry::Soon };
        Failure { why, items: ALL_ITEMS, retry }
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// Parses a `Retry-After` header, which holds either seconds or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    value.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2015-10-21T07:27:30Z".parse().unwrap();
        let waits = ["7", "Wed, 21 Oct 2015 07:28:00 GMT", "Wed, 21 Oct 2015 07:00:00 GMT", "-1", "soon"]
            .map(|value| retry_after(value, now).map(|wait| wait.as_secs()));
        assert_eq!(waits, [Some(7), Some(30), Some(0), None, None]);
    }
}
