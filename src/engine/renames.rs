//! Recognizes an agent in a reopened batch when the redaction patterns have changed, so that its name is masked
//! differently. Its budget would otherwise start from zero.

use foldhash::HashMap;
use observe_model::own::Own;
use observe_redact::{Redactor, is_tagged};
use observe_reducer::State;

/// The names of the agents of earlier runs that have sent no event in this one. The key is a name's tag, a hash that is
/// the same however the name is masked.
pub struct Renames(HashMap<u64, String>);

impl Renames {
    pub fn new(past: &State, redactor: &Redactor) -> Self {
        let may_differ = |name: &&str| is_tagged(name) || redactor.name(name) != **name;
        Self(past.spenders().filter(may_differ).map(|name| (redactor.tag(name), name.into())).collect())
    }

    /// The record to log, if this is the first event of an agent that had another name.
    #[inline]
    pub fn record_for(&mut self, agent: &str, redactor: &Redactor) -> Option<Own> {
        if self.0.is_empty() {
            return None;
        }
        self.0
            .remove(&redactor.tag(agent))
            .filter(|former| former != agent)
            .map(|former| Own::Renamed { former })
    }
}
