//! Object keys that JS has sent once and names by number from then on.

use crate::event::escape;
use crate::event::redact::{Redactor, is_secret_key};

pub struct Key {
    pub name: Box<str>,
    /// `"name":`, ready to copy into a line.
    pub json: Box<[u8]>,
    pub is_secret: bool,
}

impl Key {
    pub fn new(name: &str, redactor: &Redactor) -> Self {
        let mut json = Vec::with_capacity(name.len() + 3);
        escape::string(&redactor.redact(name), &mut json);
        json.push(b':');
        Self { name: name.into(), json: json.into(), is_secret: is_secret_key(name) }
    }
}

/// Keys by number, in the order that they were defined. The encoder bounds how many there are.
pub type Keys = Vec<Key>;
