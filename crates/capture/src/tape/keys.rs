//! Object keys that JS has sent once and names by number from then on.

use observe_json::escape;
use observe_redact::{Guard, Part, Redactor};

use super::Malformed;
use crate::{Role, Vocabulary};

pub struct Key {
    pub name: Box<str>,
    /// `"name":`, ready to copy into a line.
    pub json: Box<[u8]>,
    /// What its name says of the strings under it.
    pub guard: Option<Guard>,
    pub part: Part,
    /// Whether its strings go through [`Redactor::field`].
    pub is_guarded: bool,
    pub role: Option<Role>,
    /// Whether a line has a field of this name, which an event's envelope must then not add to it.
    pub is_reserved: bool,
}

/// Keys by number, in the order that they were defined. The encoder bounds how many there are.
pub struct Keys {
    pub redactor: Redactor,
    pub vocabulary: &'static dyn Vocabulary,
    numbered: Vec<Key>,
}

impl Keys {
    pub fn new(redactor: Redactor, vocabulary: &'static dyn Vocabulary) -> Self {
        Self { redactor, vocabulary, numbered: Vec::new() }
    }

    pub fn define(&mut self, name: &str) {
        self.numbered.push(self.make(name));
    }

    #[inline]
    pub fn get(&self, number: u32) -> Result<&Key, Malformed> {
        self.numbered.get(number as usize).ok_or(Malformed)
    }

    pub fn make(&self, name: &str) -> Key {
        let is_read = self.vocabulary.is_read_key(name);
        let mut json = Vec::with_capacity(name.len() + 3);
        escape::string(&if is_read { name.into() } else { self.redactor.inner_name(name) }, &mut json);
        json.push(b':');
        Key {
            name: name.into(),
            json: json.into(),
            // A count of tokens has "token" in its name, as many secrets do.
            guard: Guard::of_key(name).filter(|_| !is_read),
            part: Part::of(name.as_bytes()),
            is_guarded: self.redactor.guards_field(name),
            role: self.vocabulary.role(name),
            is_reserved: matches!(name, "ts" | "agent" | "session" | "type" | "data" | "observe"),
        }
    }
}
