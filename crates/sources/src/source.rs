//! What a source must provide.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use observe_capture::{EventType, Vocabulary};
use observe_config::{Host, absolute};
use observe_json::Envelope;
use observe_model::clue::Clue;
use observe_model::inference::Inference;
use observe_model::own::Own;
use observe_model::record::Event;
use observe_model::story::Passage;
use observe_redact::Redactor;

use crate::{Facts, Rules};

pub trait Source: Vocabulary {
    fn names(&self) -> &'static Names;

    /// Each type of event that it knows, under each name that the type goes by.
    fn event_types(&self) -> Vec<(&'static str, &'static EventType)>;

    /// Whether a line is this vendor's.
    fn claims(&self, line: &Envelope) -> bool {
        self.event_type(&line.type_name).is_some()
    }

    /// For one log. `session` is the id to give a transcript's events until one of them names the session.
    fn decoder(&self, rules: &Rules, session: &str) -> Box<dyn Decoder>;

    /// The function that makes an [`Inference`] for one session of its transcripts. A source that has a
    /// [`Translator`] needs none, since its transcripts then read as an observer's log does.
    fn inference(&self) -> Option<fn() -> Box<dyn Inference>>;

    /// `payload` gives the event's whole payload. That is costly, so call it only for a type that holds clues.
    fn clues(&self, type_name: &str, payload: &dyn Fn() -> Option<String>) -> Vec<Clue>;

    /// A text in the line's payload, whole and not redacted.
    fn passage(&self, line: &Envelope, wanted: Passage) -> Option<String>;

    fn files(&self) -> &'static dyn Files;
}

pub struct Names {
    /// The command's flag without its dashes. It is also the name of an agent that a transcript doesn't name.
    pub flag: &'static str,
    /// As in "Copilot sessions".
    pub vendor: &'static str,
    /// As in "the Copilot CLI's folder".
    pub runtime: &'static str,
    /// The variable that moves the runtime's folder.
    pub home_variable: &'static str,
    /// The runtime's folder otherwise, within the user's home.
    pub home_folder: &'static str,
    /// The price list's id of the vendor.
    pub seller: &'static str,
    /// The provider's name in traces, if the vendor bills in credits.
    pub credit_provider: Option<&'static str>,
    /// Keys of payloads, each with a value that figures depend on. No pattern of the user's may mask these.
    pub fixed_words: &'static [(&'static str, &'static str)],
}

impl Names {
    /// The runtime's folder.
    pub fn home(&self, host: &Host) -> Result<PathBuf, String> {
        let Self { vendor, home_variable, .. } = self;
        let home =
            host.var(home_variable).map(PathBuf::from).or_else(|| Some(host.home()?.join(self.home_folder)));
        let home = home
            .ok_or_else(|| format!("no home folder to find {vendor}'s sessions in: set {home_variable}"))?;
        Ok(absolute(&host.cwd, home))
    }
}

/// Turns the lines of one log into events, in order. It may remember what earlier lines said.
pub trait Decoder: Send {
    /// Draws the facts from a line whose payload is whole. `salt` goes into its fingerprints.
    fn facts(&mut self, line: &Envelope, ts: i64, salt: u64) -> Option<Facts>;

    /// Adds the line's events to `out`, and returns whether it knows the line's type.
    fn decode(&mut self, line: &Envelope, context: Context, out: &mut Vec<Decoded>) -> bool;

    /// The agent and the session of the latest bare line, which names neither.
    fn speaker(&self) -> (&str, &str);
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub ts: i64,
    /// Whether the line is from a transcript or from a copy of one.
    pub is_transcript: bool,
    pub trust: Trust<'a>,
}

#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// The recorder has just written the line, so it is redacted and has all its facts.
    JustWritten,
    /// Anything may have written it. Its texts must be redacted, and facts that it lacks drawn from its payload.
    Unknown(&'a Redactor),
}

impl<'a> Trust<'a> {
    pub fn redactor(self) -> Option<&'a Redactor> {
        if let Self::Unknown(redactor) = self { Some(redactor) } else { None }
    }
}

pub struct Decoded {
    pub event: Event,
    /// The sub-agent that the payload names. One that the line's envelope names comes first.
    pub subagent: Option<String>,
}

impl From<Event> for Decoded {
    fn from(event: Event) -> Self {
        Self { event, subagent: None }
    }
}

/// Where a runtime keeps its transcripts. They are only ever read.
pub trait Files: Sync {
    /// The folder of all sessions, within the runtime's folder.
    fn sessions_in(&self, home: &Path) -> PathBuf;

    /// The transcripts in a folder of sessions. None is opened.
    fn list(&self, sessions: &Path) -> io::Result<Vec<TranscriptFile>>;

    /// Whether `wanted` accepts the place where the session began, or one that it has moved to.
    fn has_worked_in(&self, log: &Path, wanted: &dyn Fn(&Place) -> bool) -> bool;

    /// Where the transcript would be if `folder` were one session's own.
    fn transcript_in(&self, folder: &Path) -> Option<PathBuf>;

    /// The session's id, if the path of its transcript holds it, and the file's name is not that id.
    fn session_id<'a>(&self, _log: &'a Path) -> Option<&'a str> {
        None
    }

    /// Whether the runtime may write to this file again, or shorten it.
    fn is_transcript(&self, path: &Path) -> bool;

    fn presence(&self, log: &Path) -> Presence;

    /// Whether a session's cost, state or members rest on this line's payload. `list` skips the others.
    fn is_read_in_brief(&self, _line: &Envelope) -> bool {
        true
    }

    /// `None` for a log that is not in this runtime's folder.
    fn surroundings(&self, _log: &Path, _rules: &Rules) -> Option<Box<dyn Surroundings>> {
        None
    }

    /// The same for each of many logs of one folder of sessions, with what they share read only once.
    fn surroundings_of_many(&self, _sessions: &Path, _rules: &Rules) -> Box<FindSurroundings> {
        Box::new(|_| None)
    }

    /// The files that those surroundings are read from, other than transcripts.
    fn shared_files(&self, _sessions: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether this is a row of its transcripts that needs its [`Translator`]. Such a row may have no time.
    fn is_row(&self, _line: &Envelope) -> bool {
        false
    }

    /// For one file of such rows. There is no `log` for standard input.
    fn translator(&self, _log: Option<&Path>) -> Option<Box<dyn Translator>> {
        None
    }

    /// The other files that hold rows of this transcript's session, such as those of its sub-agents.
    fn companions(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The companions, and any other file of the session's own that is read with its transcript.
    fn own_files(&self, log: &Path) -> Vec<PathBuf> {
        self.companions(log)
    }
}

/// For a runtime whose transcripts are not shaped like a log: it turns each row into any number of lines.
pub trait Translator: Send {
    fn translate(&mut self, row: &Envelope, out: &mut VecDeque<Translated>);

    /// Whether the lines so far rest on another session's transcript, as those of a fork do.
    fn has_read_relatives(&self) -> bool;
}

pub struct Translated {
    /// `None` for a line that follows all that came before it in any of the session's files.
    pub ts: Option<i64>,
    pub text: String,
}

pub type FindSurroundings = dyn Fn(&Path) -> Option<Box<dyn Surroundings>> + Sync;

/// What a runtime's other files add to one transcript.
pub trait Surroundings: Send {
    /// The records that they add and that have not been given yet.
    fn news(&mut self) -> Vec<Own>;

    /// What the user should be told, if one of those files could not be read.
    fn note(&self) -> Option<&str>;

    /// Whether the note is about a file that is there. A copy of a session may well come without the others.
    fn is_unreadable(&self) -> bool;

    /// A hash of all that they add, other sessions' transcripts aside. It needs [`Files::surroundings_of_many`].
    fn fingerprint(&self) -> u64;

    /// Whether the news so far rest on another session's transcript, as those of a fork do.
    fn has_read_relatives(&self) -> bool;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptFile {
    /// The session's id.
    pub id: String,
    pub log: PathBuf,
    pub modified: SystemTime,
    pub bytes: u64,
}

/// Where a session works. It is not redacted, and so not for showing.
pub struct Place {
    pub dir: String,
    /// `owner/name`
    pub repository: Option<String>,
}

/// Whether a runtime has a session open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Unmarked,
    /// Only processes that are gone have marked it as open.
    Dead,
    Running,
}
