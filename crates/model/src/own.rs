//! The observer's own records: what the reducer needs to know and no event says.
//!
//! These are stored data. A field may be added, with a default; none may change its meaning.

use observe_config::budget::Budget;
use observe_config::export::Traceparent;
use observe_config::{Capture, DEFAULT_SLOW_AFTER_MS};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::emission::feature_list::ListChange;
use super::emission::{Logged, Strip};
use super::gap::Gap;
use super::record::{Medians, Workspace};
use super::usage::{Money, StoredCall, Tokens, Totals};

/// The version of the log format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u64 = 1;
pub const TYPE_PREFIX: &str = "observe.";
pub const START_TYPE: &str = "observe.start";
/// The code of the warning that a damaged record reads as.
pub const RECORD_UNREADABLE: &str = "record_unreadable";
/// The code of the warning that events were dropped before anything had counted them.
pub const ENGINE_STALLED: &str = "engine_stalled";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all_fields = "camelCase")]
pub enum Own {
    /// The first record of a log, and of each later run that reopens it.
    #[serde(rename = "observe.start")]
    Start(Header),
    /// The budget from here on, in place of the header's.
    #[serde(rename = "observe.budget")]
    Budget { budget: Option<Budget> },
    /// The machine slept or its clock was set, so `ms` of the time since the last record never passed.
    #[serde(rename = "observe.clock")]
    Clock { ms: i64 },
    #[serde(rename = "observe.gap")]
    Gap(Gap),
    /// Lines are missing here. Their usage is unknown unless a gap record follows in the same run.
    #[serde(rename = "observe.loss")]
    Loss {},
    /// The log of the batch `of` could not be appended to, so this log starts with a copy of it and continues it.
    #[serde(rename = "observe.sequel")]
    Sequel { of: String },
    #[serde(rename = "observe.history")]
    History { medians: Medians },
    /// What a session had done before this batch came to know it.
    #[serde(rename = "observe.baseline")]
    Baseline(Baseline),
    /// Where a session works, as its runtime answered when asked.
    #[serde(rename = "observe.workspace")]
    Workspace(Workspace),
    /// The client has reported that no more events will come from a session.
    #[serde(rename = "observe.session_end")]
    SessionEnd { reason: SessionEnd },
    /// A fork's events, up to the one with this id, are copies of what another session has paid for.
    #[serde(rename = "observe.fork")]
    Fork { last_copied: String },
    /// Calls from a runtime's database, for the session that has just started or is under way.
    #[serde(rename = "observe.stored_calls")]
    StoredCalls { calls: Vec<StoredCall> },
    /// The line's agent had the name `former` in an earlier run, whose patterns masked it differently.
    #[serde(rename = "observe.renamed")]
    Renamed { former: String },
    #[serde(rename = "observe.warning")]
    Warning(Warning),
    #[serde(rename = "observe.emission")]
    Emission(Box<Logged>),
    #[serde(rename = "observe.features")]
    Features(ListChange),
    /// A second one follows if the last exports fail, with the losses that the first could not know of.
    #[serde(rename = "observe.end")]
    End { reason: EndReason, losses: Losses },
    /// One that a later release added, or that is damaged. It is never written.
    #[serde(skip)]
    Unknown,
}

impl Own {
    /// A damaged record that the figures rest on reads as a warning.
    pub fn parse(type_name: &str, data: &str) -> Option<Self> {
        read_stored(&format!(r#"{{"type":{},"data":{data}}}"#, Value::from(type_name))).or_else(|| {
            let outcome = match type_name {
                "observe.gap" => "the calls that it counts are missing from tokens and cost",
                "observe.baseline" => "a session's earlier usage is unknown",
                START_TYPE => "its run's budget and other settings are unknown",
                _ => return None,
            };
            let message = format!("An `{type_name}` record can't be read, so {outcome}.");
            Some(Self::Warning(Warning::new(RECORD_UNREADABLE, message)))
        })
    }

    /// Strips an emission or a feature list down to what `metadata` capture keeps. The record stays valid.
    pub fn strip_build_text(&mut self) {
        match self {
            Self::Emission(logged) => _ = logged.emission.body.strip(),
            Self::Features(change) => {
                change.list.iter_mut().flatten().for_each(|listed| _ = listed.feature.strip());
            }
            _ => {}
        }
    }

    pub fn write_line(&self, ts: i64, agent: &str, session: &str, out: &mut Vec<u8>) {
        #[derive(Serialize)]
        struct Line<'a> {
            ts: i64,
            agent: &'a str,
            session: &'a str,
            #[serde(flatten)]
            own: &'a Own,
        }
        serde_json::to_writer(&mut *out, &Line { ts, agent, session, own: self }).expect("plain data");
        out.push(b'\n');
    }
}

/// Reads JSON that we wrote, though another tool may since have rewritten its integers as `1.0` or `1.798e12`.
pub fn read_stored<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_json::from_str(json).ok().or_else(|| {
        let mut value = serde_json::from_str(json).ok()?;
        restore_integers(&mut value);
        serde_json::from_value(value).ok()
    })
}

fn restore_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e18) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub version: u64,
    pub batch_id: String,
    pub capture: Capture,
    pub slow_after_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// Whether the log is a copy of a transcript, whose events must still be read as a transcript's.
    #[serde(rename = "fromRuntime", skip_serializing_if = "std::ops::Not::not")]
    pub copies_transcript: bool,
    /// Present if the run sends a trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing: Option<Tracing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracing {
    pub parent: Option<Traceparent>,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            batch_id: String::new(),
            capture: Capture::default(),
            slow_after_ms: DEFAULT_SLOW_AFTER_MS,
            budget: None,
            copies_transcript: false,
            tracing: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subagent {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Baseline {
    /// The runtime's cumulative totals at this point of the log; `None` when they are unknown.
    pub totals: Option<Totals>,
    /// The credits that go with `totals`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credits: Option<Money>,
    /// Whether `totals` may be short of calls that nobody saw, so that a difference proves nothing.
    pub is_guess: bool,
    /// Whether the agent's latest work failed, so that an idle event that follows is no completion.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
    /// Whether the agent is still at work, so that it is interrupted if its runtime goes before it is idle.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_at_work: bool,
    /// Sub-agents that are still at work.
    pub subagents: Vec<Subagent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub last_calls: Vec<LastCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_agent: Option<String>,
}

/// An agent's latest call. The previous batch has counted it, so this one must not if the runtime reports it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastCall {
    pub subagent: Option<String>,
    pub durable: bool,
    pub call_id: Option<String>,
    pub tokens: Tokens,
}

/// `closed` is `destroy()` on an SDK that sends no shutdown. `runtime_stopped` is the client's doing, as by
/// `forceStop()`. `runtime_lost` is a crash or a broken connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum SessionEnd {
    Closed,
    Deleted,
    Detached,
    RuntimeStopped,
    RuntimeLost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EndReason {
    Close,
    /// The process or worker ended without `close()`.
    Exit,
    /// The agents work on, in another batch.
    NextBatch,
}

/// What one run could not keep as it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Losses {
    /// Events that have no line and are not counted in any gap record either.
    pub dropped_events: u64,
    pub refused_events: u64,
    pub altered_events: u64,
    pub dropped_notifications: u64,
    pub undelivered_otlp: u64,
    pub undelivered_statsd: u64,
    pub undelivered_webhook: u64,
}

impl Losses {
    pub fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            dropped_events: combine(self.dropped_events, other.dropped_events),
            refused_events: combine(self.refused_events, other.refused_events),
            altered_events: combine(self.altered_events, other.altered_events),
            dropped_notifications: combine(self.dropped_notifications, other.dropped_notifications),
            undelivered_otlp: combine(self.undelivered_otlp, other.undelivered_otlp),
            undelivered_statsd: combine(self.undelivered_statsd, other.undelivered_statsd),
            undelivered_webhook: combine(self.undelivered_webhook, other.undelivered_webhook),
        }
    }
}

/// Something that the user should know and that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
pub struct Warning {
    /// A stable name for the kind of trouble, such as `cost_unavailable` or `log_unwritable`.
    pub code: String,
    pub message: String,
}

impl Warning {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}
