//! The live path: writes an event's line, and then reads the event's records from that line.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use observe_capture::tape::{Malformed, Tape};
use observe_capture::{Capturer, Fit, Signal};
use observe_config::Capture;
use observe_model::clue::Clue;
use observe_model::record::Record;
use serde::Serialize;

use crate::{AllSources, Facts, Interpreter, Rules, SOURCES, masking};

pub struct Recorder {
    /// It holds the latest line.
    pub capturer: Capturer,
    interpreter: Interpreter,
    rules: Rules,
    /// It is never written down, so that a fingerprint can't be used to confirm a guess at the text behind it.
    salt: u64,
}

impl Recorder {
    pub fn new(capture: Capture, rules: &Rules) -> Self {
        Self {
            capturer: Capturer::new(capture, rules.redactor.clone(), &AllSources),
            interpreter: Interpreter::for_recorder(rules),
            rules: rules.clone(),
            salt: RandomState::new().hash_one(0),
        }
    }

    /// Writes the tape's line. `known` are the facts of a line that is captured a second time.
    #[inline]
    pub fn write(&mut self, ts: i64, tape: &Tape, known: Option<&Facts>) -> Result<Fit, Malformed> {
        self.capturer.write(ts, tape, known, |whole| {
            let facts = self.interpreter.facts(whole, ts, self.salt)?;
            Some(masking::facts(facts, &self.rules.redactor))
        })
    }

    /// Lends `take` the records of the line that was just written. Call it once for each line.
    #[inline]
    pub fn read(&mut self, number: u64, take: impl FnOnce(&[Record])) {
        // Only a header can be of a newer format, and no event's line is a header.
        let _ = self.interpreter.interpret(number, &self.capturer.envelope(), take);
    }

    /// The clues of the event that was just written from `tape`.
    pub fn clues(&self, tape: &Tape) -> Vec<Clue> {
        crate::clues(&self.capturer.envelope().type_name, &|| self.capturer.payload(tape, true).ok())
    }
}

#[derive(Serialize)]
pub struct EncoderHint {
    skip: &'static [&'static str],
    urgent: bool,
    signal: Option<Signal>,
}

/// What the JS side must know of each type of event, for the types of which there is anything to know.
pub fn encoder_hints(capture: Capture) -> BTreeMap<&'static str, EncoderHint> {
    let hints = SOURCES.iter().flat_map(|source| source.event_types()).map(|(name, known)| {
        let skip = if capture == Capture::Full { &[] } else { known.repeated };
        (name, EncoderHint { skip, urgent: known.is_urgent, signal: known.signal })
    });
    hints.filter(|(_, hint)| hint.urgent || hint.signal.is_some() || !hint.skip.is_empty()).collect()
}
