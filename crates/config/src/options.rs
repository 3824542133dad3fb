//! The options as a user gives them. Each type checks its own values, so an error can name the option.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Deserializer, Error as _, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MAX_SLOW_AFTER_MS;
use super::budget::BudgetOptions;
use super::build::BuildOptions;
use super::units::{parse_duration, parse_size};

#[derive(Clone, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(rename = "EngineOptions", optional_fields)]
pub struct Options {
    /// The log folder. Default: `logs` in the team's `.squad` folder.
    pub dir: Option<String>,
    /// Names the log. An id that exists is reopened, and its totals carry on. Default: the time and a random suffix.
    pub batch_id: Option<String>,
    /// How much of each event the log keeps. Default: `standard`.
    pub capture: Option<Capture>,
    /// How long an agent may be busy before it gets a diagnostic. Default: 30,000.
    #[ts(type = "number", optional)]
    pub slow_after_ms: Option<SlowAfter>,
    /// Prices by model id, for calls that carry no billed credits.
    pub rates: Option<BTreeMap<String, Rate>>,
    /// Take the SDK's `cost` field as dollars. On Copilot it is a premium-request multiplier instead.
    pub sdk_cost_is_usd: Option<bool>,
    /// Limits on spend, which `.squad/config.json` can only tighten. `false` sets none, whatever the file says.
    pub budget: Option<Switch<BudgetOptions>>,
    /// More patterns to redact. A string is a pattern too.
    #[ts(type = "ReadonlyArray<RegExp | string>", optional)]
    pub redact: Option<Vec<String>>,
    /// How the folder is kept small, in the background. `false` turns that off.
    pub retention: Option<Switch<RetentionOptions>>,
    /// Send each batch to an OTLP, statsd or webhook receiver as it runs. Default: nothing leaves the machine.
    #[serde(default, deserialize_with = "super::export::options::object_only")]
    #[ts(as = "Option<super::export::ExportOptions>", optional)]
    pub export: Option<super::export::ExportOptions>,
    /// Take the batch as a build, and derive its emissions from the events and from a feature list.
    pub build: Option<Switch<BuildOptions>>,
}

/// Reads options, or says which one is wrong and how.
pub fn parse<T: DeserializeOwned>(json: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("`{}`: {}", error.path(), error.inner()),
        None => error.inner().to_string(),
    })
}

/// From the most private to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "lowercase")]
pub enum Capture {
    Metadata,
    #[default]
    Standard,
    Full,
}

/// US dollars per 1,000 tokens.
#[derive(Clone, Copy, Debug, Deserialize, ts_rs::TS)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "an object with `input` and `output` prices"
)]
#[ts(optional_fields)]
pub struct Rate {
    #[ts(type = "number")]
    pub input: Usd,
    #[ts(type = "number")]
    pub output: Usd,
    /// Default: the input price.
    #[ts(type = "number", optional)]
    pub cache_read: Option<Usd>,
    /// Default: the input price.
    #[ts(type = "number", optional)]
    pub cache_write: Option<Usd>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetentionOptions {
    /// Archive a log last modified this long ago. Default: `24h`.
    #[ts(type = "string", optional)]
    pub compress_after: Option<Age>,
    /// Delete a log last modified this long ago, such as `30d`. Default: never.
    #[ts(type = "string", optional)]
    pub delete_after: Option<Age>,
    /// Delete the oldest logs until the folder fits in this, such as `500MB`. Default: no limit.
    #[ts(type = "string", optional)]
    pub max_size: Option<Size>,
    /// Delete a log's summary with it.
    #[ts(optional)]
    pub summaries: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usd(pub f64);

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 0.0, 1e7, "US dollars, from 0 up").map(Self)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlowAfter(pub u64);

impl<'de> Deserialize<'de> for SlowAfter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_in(deserializer, 1.0, MAX_SLOW_AFTER_MS as f64, "milliseconds, from 1 up to a day's")
            .map(|ms| Self(ms as u64))
    }
}

pub fn number_in<'de, D: Deserializer<'de>>(
    deserializer: D,
    min: f64,
    max: f64,
    what: &str,
) -> Result<f64, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = value.as_f64().filter(|number| (min..=max).contains(number));
    number.ok_or_else(|| D::Error::custom(format!("expected a number of {what}, not {value}")))
}

#[derive(Clone, Copy, Debug)]
pub struct Age(pub Duration);

impl<'de> Deserialize<'de> for Age {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_unit(deserializer, parse_duration).map(Self)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_unit(deserializer, parse_size).map(Self)
    }
}

/// A bare number is parsed as text too, so that the error asks for its unit.
fn with_unit<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => parse(&text),
        other => parse(&other.to_string()),
    }
    .map_err(D::Error::custom)
}

/// An option that is `false`, `true` for the defaults, or an object.
#[derive(Clone, Copy, Debug, ts_rs::TS)]
#[ts(untagged)]
pub enum Switch<T> {
    Flag(bool),
    With(T),
}

impl<T: Default> Switch<T> {
    pub fn into_option(self) -> Option<T> {
        match self {
            Self::Flag(on) => on.then(T::default),
            Self::With(value) => Some(value),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SwitchVisitor(PhantomData))
    }
}

/// Written by hand, since serde's errors for an untagged enum don't name the field at fault.
struct SwitchVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for SwitchVisitor<T> {
    type Value = Switch<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a boolean or an object")
    }

    fn visit_bool<E>(self, on: bool) -> Result<Self::Value, E> {
        Ok(Switch::Flag(on))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Switch::With)
    }
}
