//! A tape's values as JSON: redacted first, then trimmed.

use std::borrow::Cow;

use observe_json::escape;
use observe_redact::{Guard, MASK, Part, Redactor};

use super::Allowed;
use super::siblings::{self, Siblings};
use super::tape::{Cursor, Key, Keys, Malformed, Slice, Tape, Token};

/// Deeper than the encoder goes, and within what serde and jq will read.
const MAX_DEPTH: usize = 110;
/// Under `standard` capture a longer string keeps only its start and its end, where a command's verdict is.
const LONG_STRING: usize = 2000;
const KEPT_HEAD: usize = 1400;
const KEPT_TAIL: usize = 500;
/// The encoder may have cut through a secret, whose first part then matches no pattern.
const UNSAFE_TAIL: usize = 4096;

/// How much of a value to write.
#[derive(Clone, Copy)]
pub enum Keep {
    Whole,
    /// Long strings are cut, and these keys of the outermost object are left out.
    Short(&'static [&'static str]),
    Only(&'static Allowed),
    /// For a piece of a stream: numbers, ids and these fields, and no other text.
    Textless(&'static Allowed),
}

impl Keep {
    /// What to keep under `key`, or of an array's items; `None` to leave it out.
    fn within(self, key: Option<&str>, value: Token) -> Option<Self> {
        match self {
            Self::Whole => Some(self),
            Self::Short(left_out) => {
                key.is_none_or(|key| !left_out.contains(&key)).then_some(Self::Short(&[]))
            }
            Self::Only(allowed) => allowed.within(key, value).map(Self::Only),
            Self::Textless(allowed) => {
                // A list of numbers may be a text's bytes.
                let is_kept = key.is_some_and(|key| match value {
                    Token::Text(_) => is_id_key(key),
                    Token::Cut(..) | Token::Array => false,
                    _ => true,
                });
                let listed = || allowed.within(key, value);
                match value {
                    Token::Object => listed().or(is_kept.then_some(Allowed::NOTHING)),
                    _ => is_kept.then_some(Allowed::NOTHING).or_else(listed),
                }
                .map(Self::Textless)
            }
        }
    }
}

pub fn is_id_key(key: &str) -> bool {
    key == "id" || key.ends_with("Id") || key.ends_with("_id")
}

pub struct JsonWriter<'a> {
    pub cursor: Cursor<'a>,
    pub keys: &'a Keys,
    pub redactor: &'a Redactor,
    text: &'a str,
    /// No string between the cursor and these offsets needs redacting, or escaping. Searching the whole text
    /// once is far quicker than searching each of its many short strings.
    next_suspect: usize,
    next_special: usize,
}

impl<'a> JsonWriter<'a> {
    pub fn new(tape: &'a Tape, keys: &'a Keys) -> Self {
        let (text, redactor) = (tape.text(), &keys.redactor);
        Self {
            cursor: tape.cursor(),
            keys,
            redactor,
            text,
            next_suspect: redactor.next_suspect(text, 0).unwrap_or(usize::MAX),
            next_special: escape::plain_run(text.as_bytes()),
        }
    }

    /// A second writer, to write what follows once more.
    pub fn fork(&self) -> Self {
        Self { ..*self }
    }

    /// The next key of an object, or `None` at its end. A key that JS did not number is built in `spare`.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "it runs for every field")]
    pub fn key<'k>(&mut self, spare: &'k mut Option<Key>) -> Result<Option<&'k Key>, Malformed>
    where
        'a: 'k,
    {
        match self.cursor.token()? {
            Token::End => Ok(None),
            Token::Key(id) => self.keys.get(id).map(Some),
            Token::Text(name) => Ok(Some(spare.insert(self.keys.make(name.text)))),
            _ => Err(Malformed),
        }
    }

    pub fn value(&mut self, first: Token<'a>, keep: Keep, out: &mut Vec<u8>) -> Result<(), Malformed> {
        self.nested(first, keep, None, 0, out)
    }

    /// Writes `"key":value,` if `keep` lets it through.
    pub fn field(
        &mut self,
        key: &Key,
        value: Token<'a>,
        keep: Keep,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        self.nested_field(key, value, keep, Siblings::default(), 1, out)
    }

    /// `around` is what the field's object says of it.
    #[inline]
    fn nested_field(
        &mut self,
        key: &Key,
        value: Token<'a>,
        keep: Keep,
        around: Siblings<'a>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let Some(keep) = keep.within(Some(&key.name), value) else { return self.cursor.skip(value) };
        out.extend_from_slice(&key.json);
        let guard = Guard::either(key.guard, around.guard);
        match value {
            Token::Text(Slice { text, .. })
                if key.is_guarded && guard.is_none() && text.len() <= LONG_STRING =>
            {
                escape::string(&self.redactor.field(&key.name, text), out);
            }
            Token::Array if &*key.name == "lines" && guard.is_none() && self.secret_lines(keep, out)? => {}
            Token::Array if depth < MAX_DEPTH => {
                self.array(keep, Siblings { guard, ..around }, depth, out)?;
            }
            _ => self.nested(value, keep, guard, depth, out)?,
        }
        out.push(b',');
        Ok(())
    }

    fn nested(
        &mut self,
        first: Token<'a>,
        keep: Keep,
        guard: Option<Guard>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        match first {
            _ if guard.is_some_and(|guard| is_hidden(first, guard)) => escape::plain_string(MASK, out),
            Token::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            Token::Float(number) if number.is_finite() => {
                out.extend_from_slice(ryu_js::Buffer::new().format_finite(number).as_bytes());
            }
            Token::Null | Token::Float(_) => out.extend_from_slice(b"null"),
            Token::Bool(true) => out.extend_from_slice(b"true"),
            Token::Bool(false) => out.extend_from_slice(b"false"),
            Token::Text(slice) => self.string(slice, keep, out),
            Token::Cut(slice, length) => {
                let text = self.redacted(slice);
                let limit = if matches!(keep, Keep::Whole) { usize::MAX } else { KEPT_HEAD };
                let head =
                    &text[..text.floor_char_boundary(text.len().saturating_sub(UNSAFE_TAIL).min(limit))];
                escape::string(&format!("{head}…[cut from {length} characters]"), out);
            }
            Token::Array if depth < MAX_DEPTH => {
                self.array(keep, Siblings { guard, program: None }, depth, out)?;
            }
            Token::Object if depth < MAX_DEPTH => {
                self.object(keep, guard.and_then(Guard::of_fields), depth, out)?;
            }
            Token::Array | Token::Object | Token::End | Token::Key(_) => return Err(Malformed),
        }
        Ok(())
    }

    fn array(
        &mut self,
        keep: Keep,
        around: Siblings<'a>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let (start, mut secrets) = (self.cursor, Vec::new());
        out.push(b'[');
        for index in 0.. {
            let item = self.cursor.token()?;
            // A list is read as a command only from its first flag or suspect word on, and most have none.
            if let Token::Text(slice) = item
                && secrets.is_empty()
                && (around.program.is_some() || slice.text.starts_with('-') || self.is_suspect(slice))
            {
                secrets = siblings::argument_secrets(start, around.program, self.redactor)?;
            }
            match (item, keep.within(None, item), secrets.get_mut(index).filter(|known| !known.is_empty())) {
                (Token::End, ..) => break,
                (Token::Text(slice), Some(keep), Some(known)) if around.guard.is_none() => {
                    let text = self.redactor.redact_with(slice.text, std::mem::take(known)).into_owned();
                    escape::string(
                        &if matches!(keep, Keep::Whole) { text } else { within_limit(text, slice.text) },
                        out,
                    );
                }
                (_, Some(_), Some(_)) => escape::plain_string(MASK, out),
                (_, Some(keep), None) => self.nested(item, keep, around.guard, depth + 1, out)?,
                (_, None, _) => {
                    // The number of items is worth keeping even when they are not.
                    self.cursor.skip(item)?;
                    out.extend_from_slice(b"null");
                }
            }
            out.push(b',');
        }
        close(b']', out);
        Ok(())
    }

    /// A patch lists its lines one by one, so a secret of several lines shows only when they are joined. Writes the
    /// list and returns true if it has a secret.
    fn secret_lines(&mut self, keep: Keep, out: &mut Vec<u8>) -> Result<bool, Malformed> {
        let keeps_text = matches!(keep, Keep::Whole | Keep::Short(_));
        let Some(text) = siblings::joined_lines(self.cursor)?.filter(|_| keeps_text) else {
            return Ok(false);
        };
        let Cow::Owned(redacted) = self.redactor.redact(&text) else { return Ok(false) };
        self.cursor.skip(Token::Array)?;
        out.push(b'[');
        for line in redacted.split('\n') {
            escape::string(
                &if matches!(keep, Keep::Whole) { line.into() } else { within_limit(line.into(), line) },
                out,
            );
            out.push(b',');
        }
        close(b']', out);
        Ok(true)
    }

    fn object(
        &mut self,
        keep: Keep,
        guard: Option<Guard>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let (start, mut spare, mut siblings) = (self.cursor, None, None);
        out.push(b'{');
        while let Some(key) = self.key(&mut spare)? {
            let mut around = Siblings { guard, program: None };
            if matches!(key.part, Part::Value | Part::Arguments) {
                let said = *siblings.insert(siblings.map_or_else(|| Siblings::of(start, self.keys), Ok)?);
                around.program = said.program;
                around.guard = Guard::either(said.guard.filter(|_| key.part == Part::Value), guard);
            }
            let value = self.cursor.token()?;
            self.nested_field(key, value, keep, around, depth + 1, out)?;
        }
        close(b'}', out);
        Ok(())
    }

    #[inline]
    pub fn redacted(&mut self, slice: Slice<'a>) -> Cow<'a, str> {
        if self.is_suspect(slice) { self.redactor.redact(slice.text) } else { Cow::Borrowed(slice.text) }
    }

    #[inline]
    pub fn string(&mut self, slice: Slice<'a>, keep: Keep, out: &mut Vec<u8>) {
        let text = self.redacted(slice);
        if text.len() > LONG_STRING && !matches!(keep, Keep::Whole) {
            return escape::string(&shortened(&text, slice.text), out);
        }
        if matches!(text, Cow::Borrowed(_)) && self.is_plain(slice) {
            escape::plain_string(&text, out);
        } else {
            escape::string(&text, out);
        }
    }

    /// Whether the string needs neither redacting nor escaping, as far as one search of the whole text can tell.
    #[inline]
    pub fn is_clean(&mut self, slice: Slice) -> bool {
        !self.is_suspect(slice) && self.is_plain(slice)
    }

    #[inline]
    fn is_suspect(&mut self, slice: Slice) -> bool {
        if self.next_suspect < slice.offset {
            self.next_suspect = self.redactor.next_suspect(self.text, slice.offset).unwrap_or(usize::MAX);
        }
        self.next_suspect < slice.offset + slice.text.len()
    }

    #[inline]
    fn is_plain(&mut self, slice: Slice) -> bool {
        if self.next_special < slice.offset {
            self.next_special = slice.offset + escape::plain_run(&self.text.as_bytes()[slice.offset..]);
        }
        self.next_special >= slice.offset + slice.text.len()
    }
}

fn is_hidden(value: Token, guard: Guard) -> bool {
    match value {
        Token::Text(slice) | Token::Cut(slice, _) => guard.hides(slice.text),
        Token::Int(number) => guard.hides_number(number.into()),
        Token::Float(number) => guard.hides_number(number),
        _ => false,
    }
}

/// `redacted` as `standard` capture keeps it.
pub fn within_limit(redacted: String, original: &str) -> String {
    if redacted.len() > LONG_STRING { shortened(&redacted, original) } else { redacted }
}

fn shortened(redacted: &str, original: &str) -> String {
    let head = &redacted[..redacted.floor_char_boundary(KEPT_HEAD)];
    let tail = &redacted[redacted.ceil_char_boundary(redacted.len() - KEPT_TAIL)..];
    format!("{head}…[cut from {} characters]…{tail}", original.chars().count())
}

/// Ends an array or object whose items were each written with a comma after them.
#[inline]
pub fn close(bracket: u8, out: &mut Vec<u8>) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}
