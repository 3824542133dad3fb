//! Emissions: a build's reports of its progress. Each is either derived from events or published by the *harness*, the
//! user's program that drives the build.

mod categories;
pub mod feature_list;
mod shape;
#[cfg(test)]
mod tests;

use observe_config::options::parse;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::categories::*;
pub use self::shape::{Amount, Identifier, OMITTED, Strip};

/// One report about a build. `type` tells the twelve categories apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Emission {
    /// Unique in its build, and the same on every reading of the log.
    pub id: Identifier,
    /// ISO 8601.
    pub timestamp: String,
    pub build_id: Identifier,
    #[serde(flatten)]
    pub body: Body,
    /// True for a guess, such as a phase that is read from the tools in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub inferred: Option<bool>,
    /// The agent whose session it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub agent_name: Option<Identifier>,
}

macro_rules! body {
    ($($name:literal $variant:ident($fields:ident),)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS, schemars::JsonSchema)]
        #[serde(tag = "type", rename_all = "snake_case")]
        pub enum Body {
            $($variant($fields),)*
        }

        impl Body {
            /// Dispatches by hand, since serde's errors for a tagged enum don't name the field at fault.
            fn parse(type_name: &Value, fields: Value) -> Result<Self, String> {
                match type_name.as_str() {
                    $(Some($name) => parse(fields).map(Self::$variant),)*
                    _ => Err(format!("`type`: expected one of {}, not {type_name}", [$($name),*].join(", "))),
                }
            }
        }

        impl Strip for Body {
            fn strip(&mut self) -> bool {
                match self {
                    $(Self::$variant(fields) => fields.strip(),)*
                }
            }
        }
    };
}

body! {
    "build_lifecycle" BuildLifecycle(LifecycleFields),
    "session" Session(SessionFields),
    "phase" Phase(PhaseFields),
    "iteration" Iteration(IterationFields),
    "feature" Feature(FeatureFields),
    "tool" Tool(ToolFields),
    "file" File(FileFields),
    "test" Test(TestFields),
    "progress" Progress(ProgressFields),
    "error" Error(ErrorFields),
    "git" Git(GitFields),
    "thinking" Thinking(ThinkingFields),
}

/// An emission as the log holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logged {
    /// Counts a build's emissions from 1, over all its runs.
    pub number: u64,
    /// Whether the harness published it. Published emissions take precedence over derived ones.
    pub published: bool,
    pub emission: Emission,
}

/// An emission before `Build::seal` has numbered it and filled in its missing id, time and build id.
#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub head: Head,
    pub body: Body,
}

/// The fields that all categories share.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    pub id: Option<Identifier>,
    pub timestamp: Option<String>,
    pub build_id: Option<Identifier>,
    pub inferred: Option<bool>,
    pub agent_name: Option<Identifier>,
}

impl From<Body> for Draft {
    fn from(body: Body) -> Self {
        Self { head: Head::default(), body }
    }
}

impl Draft {
    /// Reads what a harness has published, or says which field is wrong and how.
    pub fn parse(json: &str) -> Result<Self, String> {
        let Ok(Value::Object(mut fields)) = serde_json::from_str(json) else {
            return Err("expected an object with a `type`".into());
        };
        let type_name = fields.shift_remove("type").unwrap_or_default();
        let shared = ["id", "timestamp", "buildId", "inferred", "agentName"];
        let head: Map<_, _> = shared.iter().filter_map(|key| fields.shift_remove_entry(*key)).collect();
        let head: Head = parse(head.into())?;
        if let Some(timestamp) = head.timestamp.as_ref().filter(|text| parse_time(text).is_none()) {
            return Err(format!("`timestamp`: expected an ISO 8601 time with its offset, not {timestamp:?}"));
        }
        if head.id.as_deref() == Some("") {
            return Err("`id`: expected a string that is not empty".into());
        }
        let in_plain_words = |problem: String| {
            problem
                .replace("expected u32", "expected a whole number from 0 up")
                .replace("expected i64", "expected a whole number")
                .replace("unknown variant", "unknown value")
        };
        Ok(Self { head, body: Body::parse(&type_name, fields.into()).map_err(in_plain_words)? })
    }

    /// Marks it as a guess.
    pub fn inferred(mut self) -> Self {
        self.head.inferred = Some(true);
        self
    }
}

/// Milliseconds since the epoch. An annotation such as `[Europe/Paris]` is refused, since it could hold any text.
pub fn parse_time(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| !text.contains('[')).map(jiff::Timestamp::as_millisecond)
}

/// As `Date.prototype.toISOString` writes it.
pub fn format_time(ts: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(ts).unwrap_or_default())
}
