//! Looks ahead on a tape for what makes a string secret: another field of its object, or its list's other items.

use std::ops::Range;

use observe_redact::{Guard, Part, Redactor};

use super::tape::{Cursor, Keys, Malformed, Token};

/// What an object's fields say of each other.
#[derive(Clone, Copy, Default)]
pub struct Siblings<'a> {
    /// For the value of `{ name: 'DB_PASSWORD', value }`.
    pub guard: Option<Guard>,
    /// For the arguments of `{ command: 'mysql', args }`.
    pub program: Option<&'a str>,
}

impl<'a> Siblings<'a> {
    /// `cursor` stands before the object's first key.
    pub fn of(mut cursor: Cursor<'a>, keys: &Keys) -> Result<Self, Malformed> {
        let mut siblings = Self::default();
        loop {
            let part = match cursor.token()? {
                Token::Key(id) => keys.get(id)?.part,
                Token::Text(name) => Part::of(name.text.as_bytes()),
                _ => return Ok(siblings),
            };
            match (part, cursor.token()?) {
                (Part::Name, Token::Text(name)) => {
                    siblings.guard = Guard::either(siblings.guard, Guard::of(name.text));
                }
                (Part::Program, Token::Text(program)) => siblings.program = Some(program.text),
                (_, value) => cursor.skip(value)?,
            }
        }
    }
}

/// The items of the list that `cursor` stands in, joined as lines. `None` unless all are strings.
pub fn joined_lines(mut cursor: Cursor) -> Result<Option<String>, Malformed> {
    let mut lines = Vec::new();
    loop {
        match cursor.token()? {
            Token::End => return Ok(Some(lines.join("\n"))),
            Token::Text(line) | Token::Cut(line, _) => lines.push(line.text),
            _ => return Ok(None),
        }
    }
}

/// For each item of the list that `cursor` stands in, the secrets that show when it is read as a command.
pub fn argument_secrets<'a>(
    mut cursor: Cursor<'a>,
    program: Option<&'a str>,
    redactor: &Redactor,
) -> Result<Vec<Vec<Range<usize>>>, Malformed> {
    let mut items = Vec::from_iter(program);
    loop {
        match cursor.token()? {
            Token::End => {
                return Ok(redactor.argument_secrets(&items).split_off(usize::from(program.is_some())));
            }
            Token::Text(item) => items.push(item.text),
            other => {
                cursor.skip(other)?;
                items.push("");
            }
        }
    }
}
