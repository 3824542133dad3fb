//! Captures a log's records again, keeping less of each and all of its figures.

use observe_capture::name;
use observe_capture::tape::Tape;
use observe_capture::writer::within_limit;
use observe_config::Capture;
use observe_json::Envelope;
use observe_model::own::{Baseline, Header, Own, Warning, read_stored};
use observe_model::record::{Event, Origin, Record, Workspace};
use observe_redact::Redactor;
use serde_json::{Value, json};

use crate::{Facts, Recorder, Rules, masking};

/// As deep as an event that is recorded live may be.
const MAX_DEPTH: usize = 100;

pub struct Recapturer {
    capture: Capture,
    /// It has a salt of its own, for the fingerprints that a foreign log's lines don't have yet.
    recorder: Recorder,
    redactor: Redactor,
    /// Whether the copy's latest header says that its events are a transcript's.
    copies_transcript: bool,
    /// Events that were copied without their payload, which could not be taken apart.
    pub emptied: u64,
}

impl Recapturer {
    pub fn new(capture: Capture, rules: &Rules) -> Self {
        let (recorder, redactor) = (Recorder::new(capture, rules), rules.redactor.clone());
        Self { capture, recorder, redactor, copies_transcript: false, emptied: 0 }
    }

    /// Appends a copy of `line` to `out`. `record` is the first of the line's records.
    pub fn write(&mut self, record: &Record, line: &Envelope, out: &mut Vec<u8>) {
        if let Some(own) = record.own() {
            if let Own::Start(header) = own {
                self.copies_transcript = header.copies_transcript;
            }
            return self.write_own(record, own, out);
        }
        if matches!(record.origin, Origin::Transcript(_)) && !self.copies_transcript {
            // In our format the events no longer look like a transcript's, so a header has to say that they are.
            let header = Header { capture: self.capture, copies_transcript: true, ..Header::default() };
            Own::Start(header).write_line(record.ts, "", "", out);
            self.copies_transcript = true;
        }
        // The line's facts are kept, since they were drawn from text that it may no longer hold.
        let facts = line.observe.and_then(read_stored).map(|facts| masking::facts(facts, &self.redactor));
        let facts = facts.or_else(|| match &record.event {
            // Priced once, so that the copy gives these figures under any rates.
            Event::Shutdown(shutdown) if self.copies_transcript => {
                let estimates = shutdown.breakdown.shares.iter().map(|share| share.estimate).collect();
                Some(Facts { estimates, ..Facts::default() })
            }
            _ => None,
        });
        let mut write = |text: &str| {
            let tape = Tape::from_json(record.agent, record.session, record.type_name, text)?;
            self.recorder.write(record.ts, &tape, facts.as_ref()).ok()?;
            out.extend_from_slice(self.recorder.capturer.bytes());
            // The prices of later lines can depend on what this one says.
            self.recorder.read(record.line, |_| ());
            Some(())
        };
        if write(line.text).or_else(|| write(&shallow(line.text))).is_none() {
            write(&json!({ "id": line.id, "agentId": line.agent_id, "data": {} }).to_string());
            self.emptied += 1;
        }
    }

    fn write_own(&self, record: &Record, own: &Own, out: &mut Vec<u8>) {
        let (agent, session) = (name(record.agent, &self.redactor), name(record.session, &self.redactor));
        let allowed = self.allowed(own);
        if let Some(masked) = allowed.as_ref().and_then(|own| masking::figures(own, &self.redactor)) {
            return masked.write_line(record.ts, &agent, &session, out);
        }
        let mut line = json!({ "ts": record.ts, "agent": agent, "session": session });
        // A record that we can't read keeps only its place in time.
        let unknown = || json!({ "type": "observe.unknown", "data": {} });
        let mut allowed = allowed.map_or_else(unknown, |own| json!(own));
        line["type"] = allowed["type"].take();
        line["data"] = self.redacted(allowed["data"].take());
        serde_json::to_writer(&mut *out, &line).expect("plain data");
        out.push(b'\n');
    }

    /// What a copy may hold of one of the observer's own records. It is written from the parsed fields alone,
    /// and there is no catch-all here, so that a new kind of record can't let text through unnoticed.
    fn allowed(&self, own: &Own) -> Option<Own> {
        let keeps_text = self.capture > Capture::Metadata;
        let pathless = |workspace: &Workspace| Workspace { cwd: None, ..workspace.clone() };
        Some(match own {
            Own::Start(header) => {
                Own::Start(Header { capture: header.capture.min(self.capture), ..header.clone() })
            }
            Own::Warning(Warning { code, .. }) if !keeps_text => {
                Own::Warning(Warning::new(code, format!("{code}: its text was left out of this copy.")))
            }
            Own::Workspace(workspace) if !keeps_text => Own::Workspace(pathless(workspace)),
            Own::Baseline(baseline) if !keeps_text => Own::Baseline(Baseline {
                workspace: baseline.workspace.as_ref().map(pathless),
                ..baseline.clone()
            }),
            Own::Emission(_) | Own::Features(_) if !keeps_text => {
                let mut own = own.clone();
                own.strip_build_text();
                own
            }
            Own::Warning(_)
            | Own::Emission(_)
            | Own::Features(_)
            | Own::Workspace(_)
            | Own::SessionEnd { .. }
            | Own::Budget { .. }
            | Own::Clock { .. }
            | Own::Gap(_)
            | Own::Fork { .. }
            | Own::StoredCalls { .. }
            | Own::Renamed { .. }
            | Own::Loss {}
            | Own::Sequel { .. }
            | Own::History { .. }
            | Own::Baseline(_)
            | Own::End { .. } => own.clone(),
            Own::Unknown => return None,
        })
    }

    /// Today's patterns may be stricter than those that the log was written with.
    fn redacted(&self, value: Value) -> Value {
        let redact = |text: &str| self.redactor.redact(text).into_owned();
        match value {
            Value::String(text) => within_limit(redact(&text), &text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redacted(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| (redact(&key), self.redacted(field))).collect()
            }
            other => other,
        }
    }
}

/// Valid JSON, with a note in place of whatever lies deeper than [`MAX_DEPTH`].
pub fn shallow(json: &str) -> String {
    let mut out = String::new();
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for c in json.chars() {
        let opens = !in_string && matches!(c, '[' | '{');
        let closes = !in_string && matches!(c, ']' | '}');
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        depth += usize::from(opens);
        if depth <= MAX_DEPTH {
            out.push(c);
        } else if opens && depth == MAX_DEPTH + 1 {
            out.push_str(r#""[too deep]""#);
        }
        depth = depth.saturating_sub(usize::from(closes));
    }
    out
}
