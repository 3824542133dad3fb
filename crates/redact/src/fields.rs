//! Secrets in structured data, where a name and its value are two strings.

use std::ops::Range;

use super::names::{self, Kind};
use super::{MASK, Redactor, head, is_one_of, looks, run};

/// Only this many bytes of a string are read to decide whether it is a name, a flag or a secret.
const SAMPLE: usize = 256;

/// Decides which values to mask under a secret-looking name, such as the key `password` of an object.
#[derive(Clone, Copy)]
pub struct Guard(Kind);

impl Guard {
    pub fn of(name: &str) -> Option<Self> {
        match name {
            "PWD" | "OLDPWD" => None,
            "auth" | "_auth" => Some(Self(Kind::Token)),
            _ if name.bytes().filter(|&byte| byte == b' ').count() > 2 => None,
            _ => names::kind(name.as_bytes()).map(Self),
        }
    }

    /// As [`Self::of`], but less strict for a key with a slash, which is more often a package or a route.
    pub fn of_key(key: &str) -> Option<Self> {
        Self::of(key)
            .map(|guard| if guard.0.is_certain() && key.contains('/') { Self(Kind::Likely) } else { guard })
    }

    /// The stricter of two, or else the first.
    pub fn either(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first
            .filter(|guard| guard.0.is_certain())
            .or(second.filter(|guard| guard.0.is_certain()))
            .or(first)
            .or(second)
    }

    pub fn hides(self, text: &str) -> bool {
        let text = head(text.as_bytes(), SAMPLE);
        if self.0.is_certain() {
            !looks::is_placeholder(text) && !looks::is_version(text)
        } else {
            self.0.fits(text) || text.split(|byte| b", ".contains(byte)).any(|part| self.0.fits(part))
        }
    }

    /// A password may be all digits. Smaller numbers are settings and counts.
    pub fn hides_number(self, number: f64) -> bool {
        self.0 == Kind::Password && number >= 1000.0
    }

    /// The guard for the fields of an object under this name, as in `credentials: { … }`.
    pub fn of_fields(self) -> Option<Self> {
        // A field's own name may not look secret, as in `apiKeys: { stripe: … }`, so it inherits a guard.
        match self.0 {
            Kind::Doubtful => None,
            Kind::Likely => Some(self),
            _ => Some(Self(Kind::Token)),
        }
    }
}

/// The role of a field in an object such as `{ name, value }` or `{ command, args }`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Name,
    Value,
    Program,
    Arguments,
    Other,
}

impl Part {
    #[rustfmt::skip]
    pub fn of(key: &[u8]) -> Self {
        const NAMES: &[&str] = &[
            "name", "key", "variable", "var", "header", "field", "label", "setting", "parameter", "property",
            "ParameterKey", "ParameterName", "OptionName", "secretName", "secret_name", "secret-name", "selector",
        ];
        const VALUES: &[&str] = &[
            "value", "val", "values", "default", "defaultValue", "default_value", "ParameterValue", "stringValue",
            "currentValue", "plaintext", "plaintext_value",
        ];
        const PARTS: [(&[&str], Part); 4] = [
            (NAMES, Part::Name),
            (VALUES, Part::Value),
            (&["command", "cmd", "program", "executable"], Part::Program),
            (&["args", "argv"], Part::Arguments),
        ];
        PARTS.iter().find(|(keys, _)| is_one_of(key, keys)).map_or(Self::Other, |(_, part)| *part)
    }
}

/// Whether the string under `key` may be a secret, for a caller that can't see the object's other fields.
pub fn may_be_secret(key: &str, text: &str) -> bool {
    let is_value = Part::of(key.as_bytes()) == Part::Value;
    match Guard::of_key(key) {
        Some(guard) => text == MASK || guard.hides(text),
        None => is_value && (text == MASK || looks::is_secret(head(text.as_bytes(), SAMPLE), 6)),
    }
}

impl Redactor {
    /// For each item of a list, the secrets that only show when the list is read as a command.
    pub fn argument_secrets(&self, items: &[&str]) -> Vec<Vec<Range<usize>>> {
        let mut list = String::from("[");
        let mut places = Vec::with_capacity(items.len());
        for item in items {
            let start = &item[..item.floor_char_boundary(SAMPLE)];
            let start = start.replace(['"', '\\'], "!");
            let start = &start[..run(start.as_bytes(), |byte| byte >= b' ')];
            list.push_str(if places.is_empty() { "\"" } else { ", \"" });
            places.push(list.len()..list.len() + start.len());
            list.extend([start, "\""]);
        }
        list.push(']');
        let mut found = vec![Vec::new(); items.len()];
        for secret in self.secrets(&list) {
            let index = places.partition_point(|place| place.end <= secret.start);
            let Some(place) = places.get(index).filter(|place| place.start <= secret.start) else { continue };
            let start = secret.start - place.start;
            // After a space, the item is a script. Redacting it as text finds the secret's end more exactly.
            if !list[place.start..secret.start].contains(' ') {
                found[index].push(
                    start..if secret.end < place.end { secret.end - place.start } else { items[index].len() },
                );
            }
        }
        found
    }
}
