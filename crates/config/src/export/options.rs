//! The `export` option as a user gives it. URLs and headers hold credentials, so no error repeats them.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use http::header::{HeaderMap, HeaderName, HeaderValue};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::options::{Switch, number_in};

/// Where a batch is sent. Nothing is sent to a destination that is not named here.
#[derive(Clone, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct ExportOptions {
    /// The base URL of an OTLP/HTTP receiver. `true` takes it from `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub otlp: Option<Target<OtlpOptions>>,
    /// `HOST:PORT` of a server that takes UDP.
    pub statsd: Option<Target<StatsdOptions>>,
    /// A URL to post JSON to.
    pub webhook: Option<Target<WebhookOptions>>,
    /// Also send prompts, tool arguments, paths and error messages, as far as the log keeps them. Default: off.
    pub content: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct OtlpOptions {
    /// `/v1/traces` and `/v1/metrics` are added to it. Default: from `OTEL_*`, else `http://localhost:4318`.
    #[ts(type = "string", optional)]
    pub url: Option<Url>,
    #[ts(type = "Record<string, string>", optional)]
    pub headers: Option<Headers>,
    /// For one request. Default: 10,000.
    #[ts(type = "number", optional)]
    pub timeout_ms: Option<Timeout>,
    /// Default: `none`.
    pub compression: Option<Compression>,
    /// More resource attributes, or other values for `service.name` and the like.
    pub resource: Option<BTreeMap<String, String>>,
    /// The W3C trace context of each batch's parent span. Default: the `TRACEPARENT` variable.
    #[ts(type = "string", optional)]
    pub traceparent: Option<Traceparent>,
    /// `false` sends only traces.
    pub metrics: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct StatsdOptions {
    /// `HOST:PORT` or `udp://HOST:PORT`.
    #[ts(type = "string")]
    pub url: Address,
    /// What each metric's name begins with. Default: `squad`.
    pub prefix: Option<String>,
    /// Send the agent, model and tool as Datadog's tags, not as parts of the name. An object adds tags of your own.
    pub tags: Option<Switch<BTreeMap<String, String>>>,
}

#[derive(Clone, Debug, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct WebhookOptions {
    #[ts(type = "string")]
    pub url: Url,
    #[ts(type = "Record<string, string>", optional)]
    pub headers: Option<Headers>,
    /// For one request. Default: 10,000.
    #[ts(type = "number", optional)]
    pub timeout_ms: Option<Timeout>,
    /// Default: all.
    pub kinds: Option<Vec<WebhookKind>>,
    /// Default: the chat service whose webhook the URL is, and otherwise `json`.
    pub format: Option<WebhookFormat>,
}

/// `json` is our own items. The others are a sentence for each item, in the body that the service takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    Json,
    Slack,
    Discord,
    Teams,
}

impl WebhookFormat {
    /// Only the addresses that would refuse `json` count. Those of workflows and logic apps may take any body.
    pub fn of(url: &url::Url) -> Self {
        let is_under = |domain: &str| {
            url.domain()
                .and_then(|host| host.strip_suffix(domain))
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let is_discord = is_under("discord.com") || is_under("discordapp.com");
        match url.path() {
            path if is_under("hooks.slack.com") && path.starts_with("/services/") => Self::Slack,
            path if is_discord && path.ends_with("/slack") => Self::Slack,
            _ if is_discord => Self::Discord,
            _ if is_under("webhook.office.com") => Self::Teams,
            _ => Self::Json,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum WebhookKind {
    #[serde(alias = "diagnostics")]
    Diagnostic,
    #[serde(alias = "budgets")]
    Budget,
    #[serde(alias = "emissions")]
    Emission,
    Summary,
    /// An agent needs a person, or has failed. Only `squad-observe watch` sends it.
    #[serde(alias = "alerts")]
    Alert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
}

/// A URL alone, or an object with more settings. `false` is off.
#[derive(Clone, Debug, ts_rs::TS)]
#[ts(rename = "ExportTarget", bound = "T: ts_rs::TS")]
pub struct Target<T>(#[ts(type = "string | boolean | T")] pub Option<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Target<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TargetVisitor(PhantomData)).map(Self)
    }
}

struct TargetVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TargetVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a URL or an object")
    }

    fn visit_bool<E: Error>(self, on: bool) -> Result<Self::Value, E> {
        on.then(|| T::deserialize(json!({})).map_err(E::custom)).transpose()
    }

    fn visit_str<E: Error>(self, url: &str) -> Result<Self::Value, E> {
        T::deserialize(json!({ "url": url })).map(Some).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Some)
    }
}

/// Reads the `export` option. Serde's own error for a URL given in its place would repeat the URL.
pub fn object_only<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ExportOptions>, D::Error> {
    struct Object;

    impl<'de> Visitor<'de> for Object {
        type Value = Option<ExportOptions>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object with `otlp`, `statsd` or `webhook`")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_str<E: Error>(self, _: &str) -> Result<Self::Value, E> {
            Err(E::invalid_type(serde::de::Unexpected::Other("string"), &self))
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            ExportOptions::deserialize(MapAccessDeserializer::new(map)).map(Some)
        }
    }
    deserializer.deserialize_any(Object)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Url(pub url::Url);

impl TryFrom<String> for Url {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = url::Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("expected a URL that begins with http:// or https://")
    }
}

/// `HOST:PORT`
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(pub String);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.strip_prefix("udp://").unwrap_or(&text).trim_end_matches('/');
        let url = url::Url::parse(&format!("udp://{address}")).ok();
        url.and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port().filter(|&port| port > 0)?)))
            .filter(|parsed| parsed == address)
            .map(Self)
            .ok_or("expected HOST:PORT, such as 127.0.0.1:8125")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Headers(pub HeaderMap);

impl Headers {
    pub fn insert(&mut self, name: &str, value: &str) -> Result<(), String> {
        let name = HeaderName::try_from(name.trim()).map_err(|_| "a header's name is not valid")?;
        let mut value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("the value of `{name}` has a line break or a control character"))?;
        value.set_sensitive(true);
        self.0.try_insert(name, value).map(drop).map_err(|_| "there are too many headers".into())
    }
}

impl TryFrom<Value> for Headers {
    type Error = String;

    fn try_from(json: Value) -> Result<Self, String> {
        const EXPECTED: &str = "expected an object of header names and strings";
        let mut headers = Self::default();
        for (name, value) in json.as_object().ok_or(EXPECTED)? {
            headers.insert(name, value.as_str().ok_or(EXPECTED)?)?;
        }
        Ok(headers)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timeout(pub Duration);

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 1.0, 3.6e6, "milliseconds, from 1 up to an hour's")
            .map(|ms| Self(Duration::from_millis(ms as u64)))
    }
}

/// The caller's span, in the format of W3C Trace Context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Traceparent {
    pub trace: u128,
    pub span: u64,
}

impl TryFrom<String> for Traceparent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut parts = text.trim().split('-');
        let mut hex = |digits: usize| {
            let part = parts.next().filter(|part| part.len() == digits && !part.starts_with('+'))?;
            u128::from_str_radix(part, 16).ok()
        };
        // A later version may add parts.
        match (hex(2), hex(32), hex(16), hex(2), parts.next()) {
            (Some(version @ ..0xff), Some(trace @ 1..), Some(span @ 1..), Some(_), rest)
                if version > 0 || rest.is_none() =>
            {
                Ok(Self { trace, span: span as u64 })
            }
            _ => Err("expected a W3C traceparent: 00-<32 hex digits>-<16 hex digits>-01"),
        }
    }
}

impl From<Traceparent> for String {
    fn from(Traceparent { trace, span }: Traceparent) -> Self {
        format!("00-{trace:032x}-{span:016x}-01")
    }
}
