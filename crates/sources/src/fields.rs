//! A payload's fields, read on demand. A field of the wrong type is absent, never an error.

use std::borrow::Cow;

use observe_json::Parts;
use observe_json::escape::unescaped;
use observe_model::text::plain;
use observe_redact::Redactor;

/// The longest name and the longest text that the reducer keeps, in characters.
const MAX_NAME: usize = 200;
const MAX_TEXT: usize = 240;

pub struct Fields<'a> {
    /// Each key and value as JSON text.
    entries: Vec<(&'a str, &'a str)>,
    /// Set for a log that something else wrote, whose text may still hold secrets.
    pub redactor: Option<&'a Redactor>,
}

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str, redactor: Option<&'a Redactor>) -> Self {
        let mut entries = Vec::with_capacity(if json.starts_with('{') { 16 } else { 0 });
        let mut parts = Parts::of(json, '{');
        while let Some((key, value)) = parts.next().zip(parts.next()) {
            entries.push((key, value));
        }
        Self { entries, redactor }
    }

    /// Each key, still escaped, with the JSON text of its value. No key that we look for needs an escape.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.entries.iter().map(|&(key, json)| (key.get(1..key.len() - 1).unwrap_or_default(), json))
    }

    /// The JSON text of a field that is present and not null.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        self.find(key).filter(|json| *json != "null")
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    #[inline]
    fn find(&self, key: &str) -> Option<&'a str> {
        let is_it =
            |name: &str| name.len() == key.len() + 2 && name.as_bytes()[1..].starts_with(key.as_bytes());
        self.entries.iter().find(|(name, _)| is_it(name)).map(|(_, json)| *json)
    }

    pub fn object(&self, key: &str) -> Self {
        Self::parse(self.raw(key).unwrap_or_default(), self.redactor)
    }

    /// The objects of a map, each under its name.
    pub fn objects(&self) -> impl Iterator<Item = (String, Self)> {
        let name = |key| self.shown(&unescaped(key).unwrap_or_default(), MAX_NAME, Redactor::inner_name);
        self.entries.iter().map(move |&(key, json)| (name(key), Self::parse(json, self.redactor)))
    }

    /// The JSON text of each item of an array.
    pub fn items(&self, key: &str) -> Vec<&'a str> {
        Parts::of(self.raw(key).unwrap_or_default(), '[').collect()
    }

    /// The objects of an array.
    pub fn list(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        let redactor = self.redactor;
        self.items(key).into_iter().map(move |json| Self::parse(json, redactor))
    }

    /// A string as it is: whole, and not for showing.
    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        unescaped(self.raw(key)?)
    }

    /// Whether a field is this very string.
    pub fn is(&self, key: &str, word: &str) -> bool {
        self.string(key).is_some_and(|text| text == word)
    }

    pub fn name(&self, key: &str) -> Option<String> {
        Some(self.shown(&self.string(key)?, MAX_NAME, |redactor, text| redactor.field(key, text)))
            .filter(|name| !name.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.text_of(self.raw(key)?)
    }

    /// The JSON string `json`, made fit to show.
    pub fn text_of(&self, json: &str) -> Option<String> {
        Some(self.shown(&unescaped(json)?, MAX_TEXT, Redactor::redact)).filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.raw(key)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A number that is not negative, rounded.
    pub fn amount(&self, key: &str) -> Option<u64> {
        self.number(key).filter(|number| (0.0..9e15).contains(number)).map(|number| number.round() as u64)
    }

    /// A whole number of things, small enough that sums of them stay exact.
    pub fn count(&self, key: &str) -> Option<u64> {
        self.number(key)
            .filter(|number| (0.0..1e12).contains(number) && number.fract() == 0.0)
            .map(|n| n as u64)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.raw(key)?.parse().ok()
    }

    fn shown<'t>(
        &self,
        text: &'t str,
        max: usize,
        mask: impl Fn(&Redactor, &'t str) -> Cow<'t, str>,
    ) -> String {
        match self.redactor {
            Some(redactor) => plain(&mask(redactor, text), max),
            None => plain(text, max),
        }
    }
}
