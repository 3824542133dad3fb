//! The built-in rules, and the checks of those too small for a file of their own.

use std::ops::Range;

use super::commands::{self, TOOLS, Tool};
use super::shapes::{SHAPES, Shape};
use super::{
    Found, apart, escapes, head, is_word, layouts, literals, looks, names, pairs, position, private_keys,
    run, run_back, urls, windows,
};

/// What to look for around an anchor.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The anchor is itself a secret, from the environment.
    Known,
    /// The anchor opens a colour code, which may hide any other anchor.
    Colour,
    EncodedSign,
    Shape(&'static Shape),
    Layout,
    /// The anchor is part of a secret-looking name.
    Name,
    /// The anchor opens the arguments of a function that takes a secret.
    Call,
    Command(&'static Tool),
    Sql,
    Manifest,
    /// The anchor is the rule under the titles of PowerShell's table of variables.
    Variables,
    Jwt,
    Pem,
    Base64Key,
    PuttyKey,
    Url,
    Dsn,
    Pgpass,
    Bearer,
}

/// Each built-in anchor with its rule.
pub fn built_in() -> impl Iterator<Item = (&'static str, Rule)> {
    const OTHERS: &[(&[&str], Rule)] = &[
        (escapes::COLOUR_ANCHORS, Rule::Colour),
        (escapes::OPENINGS.split_at(1).1, Rule::Colour),
        (escapes::SIGN_ANCHORS, Rule::EncodedSign),
        (literals::CALL_ANCHORS, Rule::Call),
        (layouts::ANCHORS, Rule::Layout),
        (names::ANCHORS, Rule::Name),
        (&["identified "], Rule::Sql),
        (pairs::MANIFEST_ANCHORS, Rule::Manifest),
        (&[windows::VARIABLES_RULE], Rule::Variables),
        (&[".eyJ"], Rule::Jwt),
        (&["PRIVATE KEY"], Rule::Pem),
        (private_keys::BASE64_ANCHORS, Rule::Base64Key),
        (&["Private-Lines:"], Rule::PuttyKey),
        (&["://", ":\\/\\/"], Rule::Url),
        (&["@tcp(", "@unix("], Rule::Dsn),
        (&[":5432:", "*:*:"], Rule::Pgpass),
        (&["bearer"], Rule::Bearer),
    ];
    let shapes = SHAPES.iter().map(|shape| (shape.prefixes, Rule::Shape(shape)));
    let tools = TOOLS.iter().map(|tool| (tool.anchors, Rule::Command(tool)));
    let rules = shapes.chain(tools).chain(OTHERS.iter().copied());
    rules.flat_map(|(anchors, rule)| anchors.iter().map(move |&anchor| (anchor, rule)))
}

impl Rule {
    pub const FAMILIES: usize = 8;

    /// An index below [`Self::FAMILIES`]. A rule skips the anchors inside a secret that its own family has found.
    pub fn family(self) -> usize {
        match self {
            Self::Known | Self::Colour | Self::EncodedSign => 0,
            Self::Shape(_) | Self::Layout => 1,
            Self::Name | Self::Call => 2,
            Self::Command(_) | Self::Sql | Self::Manifest | Self::Variables => 3,
            Self::Jwt => 4,
            Self::Pem => 5,
            Self::Base64Key | Self::PuttyKey => 6,
            Self::Url | Self::Dsn | Self::Pgpass | Self::Bearer => 7,
        }
    }

    pub fn ignores_case(self) -> bool {
        match self {
            Self::Command(tool) => tool.ignores_case(),
            _ => matches!(self, Self::Name | Self::Sql | Self::Bearer),
        }
    }

    /// Whether there may be a secret at `anchor`. Adding text on either side never makes this false.
    pub fn suspect(self, text: &[u8], anchor: Range<usize>) -> bool {
        let after = &text[anchor.end..];
        match self {
            Self::Shape(shape) => shape.suspect(after),
            Self::Name => names::suspect(text, anchor),
            Self::Url => urls::suspect(after),
            Self::Bearer => {
                after.strip_prefix(b" ").is_some_and(|token| run(head(token, 16), is_bearer) == 16)
            }
            _ => true,
        }
    }

    /// Adds the secrets at a suspect `anchor`, if there are any.
    pub fn secrets(self, text: &[u8], anchor: Range<usize>, found: &mut Found) {
        let secret = match self {
            Self::Name => return apart::secrets(text, anchor.start, found),
            Self::Command(tool) => return tool.secrets(text, anchor, found),
            Self::Manifest => return pairs::manifest_secrets(text, anchor, found),
            Self::Variables => return windows::variables(text, anchor, found),
            Self::Call => return literals::in_call(text, anchor, found),
            Self::Colour | Self::EncodedSign => None,
            Self::Known => Some(anchor),
            Self::Shape(shape) => shape.secret(text, anchor),
            Self::Layout => layouts::secret(text, anchor),
            Self::Sql => commands::identified_by(text, anchor.end),
            Self::Jwt => jwt(text, anchor.start),
            Self::Pem => private_keys::pem(text, anchor),
            Self::Base64Key => private_keys::base64(text, anchor),
            Self::PuttyKey => private_keys::putty(text, anchor.end),
            Self::Url => urls::password(text, anchor.end),
            Self::Dsn => urls::dsn_password(text, anchor.start),
            Self::Pgpass => urls::pgpass_password(text, anchor.end),
            Self::Bearer => bearer(text, anchor.end + 1),
        };
        found.extend(secret);
    }
}

/// A JWT whose header ends at `dot`.
fn jwt(text: &[u8], dot: usize) -> Option<Range<usize>> {
    let word = dot - run_back(&text[..dot], is_word);
    let start = word + position(&text[word..dot], b"eyJ")?;
    let end = dot + run(&text[dot..], |byte| is_word(byte) || byte == b'.');
    Some(start..end - run_back(&text[..end], |byte| byte == b'.'))
}

fn is_bearer(byte: u8) -> bool {
    is_word(byte) || b".~+/=%".contains(&byte)
}

fn bearer(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = start + run(&text[start..], is_bearer);
    let end = end - run_back(&text[start..end], |byte| byte == b'.');
    looks::is_key(&text[start..end]).then_some(start..end)
}
