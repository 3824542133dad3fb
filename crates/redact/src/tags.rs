//! Masks names and ids so that different ones stay different.
//!
//! Figures are summed by agent and model, and events are joined by id. Two names with the same mask would merge, so
//! each gets a *tag*, a salted hash of the original: `[redacted]#3f…`. No log holds the salt, so a tag can't be used to
//! confirm a guess at the name.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{MASK, Redactor};

/// The longest masked name, without its tag. It is short enough that no limit on names cuts the tag off.
const MAX_STEM: usize = 80;
const TAG_DIGITS: usize = 16;

/// The salt of the tags. It is loaded lazily, since most runs never mask a name.
#[derive(Clone)]
pub struct Salt(Arc<LazyLock<u64, Box<dyn FnOnce() -> u64 + Send>>>);

impl Salt {
    /// `load` is given a random salt, and returns it or the one that earlier runs used.
    pub fn loaded_by(load: impl FnOnce(u64) -> u64 + Send + 'static) -> Self {
        let random = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        Self(Arc::new(LazyLock::new(Box::new(move || load(random())))))
    }
}

impl Default for Salt {
    fn default() -> Self {
        Self::loaded_by(|random| random)
    }
}

impl Redactor {
    pub fn salted(self, salt: Salt) -> Self {
        Self { salt, ..self }
    }

    /// `words` are keys of payloads, each with a value that is never masked under it, whatever a user's pattern says.
    pub fn keeping(self, words: impl IntoIterator<Item = (&'static str, &'static str)>) -> Self {
        Self { fixed_words: words.into_iter().collect(), ..self }
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// The built-in rules alone.
    pub fn without_patterns(&self) -> Self {
        Self { patterns: Arc::default(), ..self.clone() }
    }

    /// A redactor that doesn't apply the user's patterns to names, for reading the earlier runs of a reopened batch.
    /// Their agents must keep their logged names, since a later reader of the log could not match them to masked ones.
    pub fn sparing_names(&self) -> Self {
        Self { spares_names: true, ..self.clone() }
    }

    /// A name or an id, tagged if it had to be masked. Idempotent.
    pub fn name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.spares_names {
            return Self { spares_names: false, ..self.without_patterns() }.name(text);
        }
        let stem = split_tag(text).map_or(text, |(stem, _)| stem);
        let Cow::Owned(mut stem) = self.redact(stem) else { return text.into() };
        let doubled = MASK.repeat(2);
        while stem.contains(&doubled) {
            stem = stem.replace(&doubled, MASK);
        }
        let stem = if stem.len() > MAX_STEM { MASK } else { &stem };
        format!("{stem}#{:0TAG_DIGITS$x}", self.tag(text)).into()
    }

    /// The name's hash, which is equal for the original and for every masked form of it.
    pub fn tag(&self, name: &str) -> u64 {
        split_tag(name).map_or_else(|| xxh3_64_with_seed(name.as_bytes(), **self.salt.0), |(_, tag)| tag)
    }

    /// Masks a name inside a payload, such as a model's. The built-in rules hardly ever match such a name, so it is
    /// tagged only if the user has patterns.
    pub fn inner_name<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.has_patterns() { self.name(text) } else { self.redact(text) }
    }

    /// Whether [`Self::field`] differs from [`Self::redact`] under this key.
    pub fn guards_field(&self, key: &str) -> bool {
        self.has_patterns() && (holds_name(key) || self.fixed_words.iter().any(|(known, _)| *known == key))
    }

    /// Masks the string that a payload has under `key`: as a name if the key holds one, else as text.
    pub fn field<'a>(&self, key: &str, text: &'a str) -> Cow<'a, str> {
        if self.fixed_words.contains(&(key, text)) {
            text.into()
        } else if holds_name(key) {
            self.inner_name(text)
        } else {
            self.redact(text)
        }
    }
}

pub fn is_tagged(name: &str) -> bool {
    split_tag(name).is_some()
}

/// SDKs name such keys `model`, `selectedModel`, `apiCallId`, `tool_use_id`, `agentName` and so on.
fn holds_name(key: &str) -> bool {
    matches!(key, "model" | "id") || ["Model", "Id", "_id", "Name"].iter().any(|end| key.ends_with(end))
}

fn split_tag(name: &str) -> Option<(&str, u64)> {
    let (stem, tag) =
        name.rsplit_once('#').filter(|(stem, tag)| tag.len() == TAG_DIGITS && stem.contains(MASK))?;
    Some((stem, u64::from_str_radix(tag, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_name_is_short_keeps_its_tag_and_does_not_change_again() {
        let long = "claude-sonnet-4.5-".repeat(40);
        for pattern in [".", ".+", "[0-9a-f]", "sonnet", "#|son"] {
            let redactor = Redactor::new(&[pattern.into()], []).unwrap();
            let names = ["claude-sonnet-4", "claude-sonnet-5", &long].map(|given| {
                let masked = redactor.name(given).into_owned();
                assert!(masked.len() < 100 && is_tagged(&masked), "{masked}");
                assert_eq!(redactor.name(&masked), masked);
                assert_eq!(redactor.tag(&masked), redactor.tag(given));
                masked
            });
            assert_ne!(names[0], names[1]);
        }
    }
}
