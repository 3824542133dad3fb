//! From a line of a log, ours or not, to its records.

use std::borrow::Cow;

use observe_json::Envelope;
use observe_model::own::{self, FORMAT_VERSION, Own};
use observe_model::record::{Event, Origin, Record};
use observe_redact::Redactor;

use crate::{Context, Decoded, Decoder, Facts, Rules, SOURCES, Source, Trust, reread};

/// The version of a log that is too new to read.
pub struct NewerFormat(pub u64);

pub struct Interpreter {
    /// `None` for lines that the recorder has just redacted.
    redactor: Option<Redactor>,
    decoders: Vec<(&'static dyn Source, Box<dyn Decoder>)>,
    /// The time of the latest line, and which decoder read it.
    latest: (i64, usize),
    /// The latest agent and session that needed no redacting. Most lines repeat them.
    clean: [String; 2],
    /// Whether the latest header says that the log is a copy of a transcript.
    copies_transcript: bool,
    decoded: Vec<Decoded>,
}

impl Interpreter {
    /// `session` is the id to give a transcript's events until one of them names the session.
    pub fn new(rules: &Rules, session: &str) -> Self {
        Self::with_sources(SOURCES, rules, session)
    }

    pub(crate) fn for_recorder(rules: &Rules) -> Self {
        Self { redactor: None, ..Self::new(rules, "") }
    }

    pub fn with_sources(sources: &[&'static dyn Source], rules: &Rules, session: &str) -> Self {
        let session = rules.redactor.name(session);
        Self {
            redactor: Some(rules.redactor.clone()),
            decoders: sources.iter().map(|&source| (source, source.decoder(rules, &session))).collect(),
            latest: (0, 0),
            clean: Default::default(),
            copies_transcript: false,
            decoded: Vec::new(),
        }
    }

    pub(crate) fn facts(&mut self, line: &Envelope, ts: i64, salt: u64) -> Option<Facts> {
        let index = self.index_for(line);
        self.decoders[index].1.facts(line, ts, salt)
    }

    /// Lends `take` the records of line `number`. There is always at least one.
    #[inline]
    pub fn interpret<T>(
        &mut self,
        number: u64,
        line: &Envelope,
        take: impl FnOnce(&[Record]) -> T,
    ) -> Result<T, NewerFormat> {
        let stamped = || line.timestamp.as_ref()?.parse().ok().map(jiff::Timestamp::as_millisecond);
        self.latest = (line.ts.or_else(stamped).unwrap_or(self.latest.0), self.index_for(line));
        let (ts, is_transcript) = (self.latest.0, line.is_bare() || self.copies_transcript);
        let (redactor, (source, decoder)) = (self.redactor.as_ref(), &mut self.decoders[self.latest.1]);

        self.decoded.clear();
        let is_known = if line.type_name.starts_with(own::TYPE_PREFIX) {
            let own = read_own(line, redactor, &mut self.copies_transcript)?;
            let is_known = own != Own::Unknown;
            self.decoded.push(Event::Own(Box::new(own)).into());
            is_known
        } else {
            let trust = redactor.map_or(Trust::JustWritten, Trust::Unknown);
            decoder.decode(line, Context { ts, is_transcript, trust }, &mut self.decoded)
        };

        let [clean_agent, clean_session] = &mut self.clean;
        let (speaker, latest_session) =
            if line.is_bare() { decoder.speaker() } else { (source.names().flag, "") };
        let agent = line.agent.as_deref().map(|agent| reread::name(agent, clean_agent, redactor));
        let session = line.session.as_deref().map(|session| reread::name(session, clean_session, redactor));
        let subagent = line.agent_id.as_deref().map(|id| redacted(id, redactor));
        let type_name = redacted(&line.type_name, redactor.filter(|_| !is_known));
        let record = |part, event, named| Record {
            ts,
            line: number,
            part,
            agent: agent.as_deref().unwrap_or(speaker),
            session: session.as_deref().unwrap_or(latest_session),
            type_name: &type_name,
            id: line.id.as_deref(),
            subagent: subagent.as_deref().or(named),
            origin: source.inference().filter(|_| is_transcript).map_or(Origin::Observer, Origin::Transcript),
            is_known,
            event,
        };
        let mut records = self.decoded.iter_mut().enumerate().map(|(part, Decoded { event, subagent })| {
            record(part, std::mem::replace(event, Event::Other), subagent.as_deref())
        });
        // Nearly every line gives one record, which needs no allocation.
        Ok(match records.len() {
            0 | 1 => take(&[records.next().unwrap_or_else(|| record(0, Event::Other, None))]),
            _ => take(&records.collect::<Vec<_>>()),
        })
    }

    /// Lends `take` a record that no line of the log holds, and a line made for it, as of the latest line.
    pub fn insert<T>(&self, own: Own, take: impl FnOnce(&[Record], &Envelope) -> T) -> T {
        let (ts, (agent, session)) = (self.latest.0, self.decoders[self.latest.1].1.speaker());
        let mut text = Vec::new();
        own.write_line(ts, agent, session, &mut text);
        let line = str::from_utf8(text.trim_ascii_end())
            .ok()
            .and_then(Envelope::of_sound_line)
            .expect("a line of ours");
        take(&[Record { type_name: &line.type_name, ..Record::of_own(own, ts, 0, agent, session) }], &line)
    }

    #[inline]
    fn index_for(&self, line: &Envelope) -> usize {
        (1..self.decoders.len()).find(|&index| self.decoders[index].0.claims(line)).unwrap_or(0)
    }
}

fn read_own(
    line: &Envelope,
    redactor: Option<&Redactor>,
    copies_transcript: &mut bool,
) -> Result<Own, NewerFormat> {
    if line.type_name == own::START_TYPE {
        // These two fields are read by themselves, since a newer or damaged header may not parse as a whole.
        let header: serde_json::Value = serde_json::from_str(line.data).unwrap_or_default();
        if let Some(version) = header["version"].as_f64().filter(|&version| version > FORMAT_VERSION as f64) {
            return Err(NewerFormat(version as u64));
        }
        *copies_transcript = header["fromRuntime"] == true;
    }
    let own = Own::parse(&line.type_name, line.data).unwrap_or(Own::Unknown);
    Ok(match redactor {
        Some(redactor) => reread::own(own, line.data, redactor),
        None => own,
    })
}

#[inline]
fn redacted<'a>(name: &'a str, redactor: Option<&Redactor>) -> Cow<'a, str> {
    redactor.map_or(name.into(), |redactor| redactor.name(name))
}
