//! A tape made from a line of a log, so that a log can be captured again with less in it.

use serde_json::Value;

use super::{Tag, Tape};

impl Tape {
    /// `None` when `record` is no JSON object, or is nested too deeply to read.
    pub fn from_json(agent: &str, session: &str, type_name: &str, record: &str) -> Option<Self> {
        let Value::Object(mut envelope) = serde_json::from_str(record).ok()? else { return None };
        let data = envelope.shift_remove("data");
        envelope.shift_remove("type");
        let mut tape = Self::default();
        for text in [agent, session, type_name] {
            tape.push_text(text);
        }
        tape.push_value(&Value::Object(envelope));
        match data {
            Some(data) => tape.push_value(&data),
            None => tape.words.push(Tag::End.word(0)),
        }
        Some(tape)
    }

    /// A tape of one value and nothing else.
    pub fn of_value(value: &Value) -> Self {
        let mut tape = Self::default();
        tape.push_value(value);
        tape
    }

    fn push_text(&mut self, text: &str) {
        self.words.push(Tag::Text.word(text.len()));
        self.text.push_str(text);
    }

    fn push_value(&mut self, value: &Value) {
        match value {
            Value::Null => self.words.push(Tag::Null.word(0)),
            Value::Bool(flag) => self.words.push(if *flag { Tag::True } else { Tag::False }.word(0)),
            Value::Number(number) => {
                let bits = number.as_f64().unwrap_or(f64::NAN).to_bits();
                self.words.extend([Tag::Float.word(0), bits as u32, (bits >> 32) as u32]);
            }
            Value::String(text) => self.push_text(text),
            Value::Array(items) => {
                self.words.push(Tag::Array.word(0));
                for item in items {
                    self.push_value(item);
                }
                self.words.push(Tag::End.word(0));
            }
            Value::Object(fields) => {
                self.words.push(Tag::Object.word(0));
                for (key, field) in fields {
                    self.push_text(key);
                    self.push_value(field);
                }
                self.words.push(Tag::End.word(0));
            }
        }
    }
}
