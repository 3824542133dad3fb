//! The tape: how an event crosses from JS without being turned into JSON there.
//!
//! `lib/encoder.js` walks the event once. Structure, numbers and string lengths go into 32-bit words, each
//! a [`Tag`] in the low four bits and a payload above; the strings go, unescaped, into one text.
//!
//! ```text
//! tape   = TEXT(agent) TEXT(session) TEXT(type) object(envelope) (value(data) | END)
//! value  = NULL | FALSE | TRUE | INT(n) | FLOAT low high | TEXT(length) | CUT(length) whole-length
//!        | ARRAY value* END | object
//! object = OBJECT ((KEY(id) | TEXT(length)) value)* END
//! ```
//!
//! Nothing here trusts the words: any sequence gives either tokens or [`Malformed`].

mod from_json;
mod keys;

use encoding_rs::mem;

pub use keys::{Key, Keys};

/// The order is the wire format, which `lib/encoder.js` shares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Null,
    False,
    True,
    Int,
    Float,
    Text,
    Cut,
    Array,
    Object,
    End,
    Key,
}

impl Tag {
    const BITS: u32 = 4;

    fn of(word: u32) -> Option<Self> {
        use Tag::{Array, Cut, End, False, Float, Int, Key, Null, Object, Text, True};
        [Null, False, True, Int, Float, Text, Cut, Array, Object, End, Key].get((word & 15) as usize).copied()
    }

    pub fn word(self, payload: usize) -> u32 {
        (payload as u32) << Self::BITS | self as u32
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

/// A text as V8 holds it.
#[derive(Clone, Copy)]
pub enum Units<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [u16]),
}

/// A tape whose text is UTF-8, with lengths in bytes.
#[derive(Default, PartialEq, Eq)]
pub struct Tape {
    words: Vec<u32>,
    text: String,
}

impl Tape {
    /// Takes a tape as JS wrote it, with lengths in units. Half a surrogate pair becomes U+FFFD.
    pub fn load(&mut self, words: &[u32], text: Units) -> Result<(), Malformed> {
        self.words.clear();
        self.words.extend_from_slice(words);
        self.text.clear();
        match text {
            Units::Latin1(ascii) if ascii.is_ascii() => {
                // SAFETY: ASCII is UTF-8.
                self.text.push_str(unsafe { str::from_utf8_unchecked(ascii) });
                Ok(())
            }
            Units::Latin1(units) => self.convert(units, mem::convert_latin1_to_utf8),
            Units::Utf16(units) => self.convert(units, mem::convert_utf16_to_utf8),
        }
    }

    /// Takes each string in turn, since its length changes. `to_utf8` writes at most three bytes a unit.
    fn convert<Unit>(
        &mut self,
        mut rest: &[Unit],
        to_utf8: fn(&[Unit], &mut [u8]) -> usize,
    ) -> Result<(), Malformed> {
        let mut index = 0;
        while let Some(word) = self.words.get_mut(index) {
            let tag = Tag::of(*word).ok_or(Malformed)?;
            if matches!(tag, Tag::Text | Tag::Cut) {
                let units = rest.split_off(..(*word >> Tag::BITS) as usize).ok_or(Malformed)?;
                let start = self.text.len();
                // SAFETY: the zeroes are UTF-8, and are replaced by whole characters up to where it is cut.
                let bytes = unsafe { self.text.as_mut_vec() };
                bytes.resize(start + units.len() * 3, 0);
                let written = to_utf8(units, &mut bytes[start..]);
                bytes.truncate(start + written);
                *word = tag.word(written);
            }
            index += match tag {
                Tag::Float => 3,
                Tag::Cut => 2,
                _ => 1,
            };
        }
        Ok(())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { words: &self.words, text: &self.text, offset: 0 }
    }
}

/// A string, and where it starts in the tape's text.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub text: &'a str,
    pub offset: usize,
}

#[derive(Clone, Copy)]
pub enum Token<'a> {
    Null,
    Bool(bool),
    Int(u32),
    Float(f64),
    Text(Slice<'a>),
    /// The start of a string that was too long to send, and its whole length.
    Cut(Slice<'a>, u32),
    Array,
    Object,
    End,
    Key(u32),
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    words: &'a [u32],
    text: &'a str,
    offset: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "as a call it took a tenth of the engine's time")]
    pub fn token(&mut self) -> Result<Token<'a>, Malformed> {
        let word = self.word()?;
        let payload = word >> Tag::BITS;
        Ok(match Tag::of(word).ok_or(Malformed)? {
            Tag::Null => Token::Null,
            Tag::False => Token::Bool(false),
            Tag::True => Token::Bool(true),
            Tag::Int => Token::Int(payload),
            Tag::Float => {
                Token::Float(f64::from_bits(u64::from(self.word()?) | u64::from(self.word()?) << 32))
            }
            Tag::Text => Token::Text(self.slice(payload)?),
            Tag::Cut => Token::Cut(self.slice(payload)?, self.word()?),
            Tag::Array => Token::Array,
            Tag::Object => Token::Object,
            Tag::End => Token::End,
            Tag::Key => Token::Key(payload),
        })
    }

    /// Passes the rest of the value that begins with `first`.
    pub fn skip(&mut self, first: Token<'a>) -> Result<(), Malformed> {
        let mut depth = usize::from(matches!(first, Token::Array | Token::Object));
        while depth > 0 {
            match self.token()? {
                Token::Array | Token::Object => depth += 1,
                Token::End => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn word(&mut self) -> Result<u32, Malformed> {
        self.words.split_off_first().copied().ok_or(Malformed)
    }

    #[inline]
    fn slice(&mut self, length: u32) -> Result<Slice<'a>, Malformed> {
        let offset = self.offset;
        self.offset += length as usize;
        Ok(Slice { text: self.text.get(offset..self.offset).ok_or(Malformed)?, offset })
    }
}
