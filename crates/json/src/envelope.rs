//! The fields around a payload: those of a line of our log, or of a runtime's transcript.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::escape::unescaped;

/// One record with its payload unparsed. A field whose value has the wrong type is `None`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Envelope<'a> {
    /// When the observer received the event, in ms. A transcript has none.
    pub ts: Option<i64>,
    /// The runtime's ISO 8601 text, unparsed.
    pub timestamp: Option<Cow<'a, str>>,
    pub agent: Option<Cow<'a, str>>,
    pub session: Option<Cow<'a, str>>,
    pub type_name: Cow<'a, str>,
    pub id: Option<Cow<'a, str>>,
    pub agent_id: Option<Cow<'a, str>>,
    /// JSON text; `{}` when absent or null.
    pub data: &'a str,
    /// JSON text of the `observe` key.
    pub observe: Option<&'a str>,
    /// The whole record, on one line, without its line end.
    pub text: &'a str,
}

impl<'a> Envelope<'a> {
    /// Whether the line is a runtime's event as it came, without the fields that an observer adds.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.ts.is_none() && self.session.is_none()
    }

    /// Reads strict JSON: an object with a string `type`, and a numeric `ts` or a string `timestamp`.
    pub fn parse(text: &'a str) -> Option<Self> {
        Self::parse_untimed(text).filter(Self::has_time)
    }

    pub fn has_time(&self) -> bool {
        self.ts.is_some() || self.timestamp.is_some()
    }

    /// The same, though the object may have no time.
    pub fn parse_untimed(text: &'a str) -> Option<Self> {
        let mut json = serde_json::Deserializer::from_str(text);
        let raw = json.deserialize_map(RawFields::default()).ok()?;
        json.end().ok()?;
        Some(Self {
            ts: raw.ts.and_then(milliseconds),
            timestamp: raw.timestamp.and_then(unescaped),
            agent: raw.agent.and_then(unescaped),
            session: raw.session.and_then(unescaped),
            type_name: raw.type_name.and_then(unescaped)?,
            id: raw.id.and_then(unescaped),
            agent_id: raw.agent_id.and_then(unescaped),
            data: raw.data.unwrap_or("{}"),
            observe: raw.observe,
            text,
        })
    }
}

/// The JSON text of each known key. As in `JSON.parse`, the last of two equal keys wins.
#[derive(Default)]
struct RawFields<'a> {
    ts: Option<&'a str>,
    timestamp: Option<&'a str>,
    agent: Option<&'a str>,
    session: Option<&'a str>,
    type_name: Option<&'a str>,
    id: Option<&'a str>,
    agent_id: Option<&'a str>,
    data: Option<&'a str>,
    observe: Option<&'a str>,
}

impl<'a> Visitor<'a> for RawFields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            let field = match unescaped(key.get()).as_deref() {
                Some("ts") => &mut self.ts,
                Some("timestamp") => &mut self.timestamp,
                Some("agent") => &mut self.agent,
                Some("session") => &mut self.session,
                Some("type") => &mut self.type_name,
                Some("id") => &mut self.id,
                Some("agentId") => &mut self.agent_id,
                Some("data") => &mut self.data,
                Some("observe") => &mut self.observe,
                _ => continue,
            };
            *field = Some(value.get()).filter(|json| *json != "null");
        }
        Ok(self)
    }
}

/// Other tools rewrite a large integer as `1.798e12` or `1798000000000.0`.
fn milliseconds(json: &str) -> Option<i64> {
    json.parse().ok().or_else(|| json.parse::<f64>().ok().filter(|ms| ms.abs() < 9e18).map(|ms| ms as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_keys_in_any_order_and_leaves_the_payload_as_written() {
        let text = r#"{ "data": {"a": 1.0}, "type": "x", "agent": "R\u00e9", "ts": 1.5e3, "observe": {} }"#;
        let envelope = Envelope::parse(text).unwrap();
        assert_eq!((envelope.ts, envelope.agent.as_deref()), (Some(1500), Some("Ré")));
        assert_eq!((envelope.data, envelope.observe, envelope.text), (r#"{"a": 1.0}"#, Some("{}"), text));
    }

    #[test]
    fn a_value_of_the_wrong_type_is_absent() {
        let text = r#"{"type":"x","timestamp":"t","ts":"1","id":7,"agentId":{},"data":null}"#;
        let envelope = Envelope::parse(text).unwrap();
        assert_eq!((envelope.ts, envelope.id, envelope.agent_id, envelope.data), (None, None, None, "{}"));
    }

    #[test]
    fn needs_one_object_with_a_type_and_a_time() {
        for text in
            [r#"{"type":"x"}"#, r#"{"ts":1}"#, r#"{"ts":1,"type":2}"#, r#"{"ts":1,"type":"x"}}"#, "[]"]
        {
            assert_eq!(Envelope::parse(text), None, "{text}");
        }
    }
}
