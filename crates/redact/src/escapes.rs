//! Text without its escapes: the colour codes that `grep`, `jq` and `git` put in the middle of names and
//! values, and the signs that URLs, HTML and JSON spell in other ways.

use std::ops::Range;

use super::{head, run};

/// How a control sequence opens: as a terminal gets it, and as JSON, source code and `cat -v` spell it.
pub const OPENINGS: &[&str] = &["\x1b[", "\\u001b[", "\\u001B[", "\\x1b[", "\\x1B[", "\\033[", "\\e[", "^[["];

/// An anchor needs three bytes, so `ESC [` is listed with each byte that may follow it.
#[rustfmt::skip]
pub const COLOUR_ANCHORS: &[&str] = &[
    "\x1b[0", "\x1b[1", "\x1b[2", "\x1b[3", "\x1b[4", "\x1b[5", "\x1b[6", "\x1b[7", "\x1b[8", "\x1b[9",
    "\x1b[m", "\x1b[K", "\x1b[;", "\x1b[?", "\x1b(B",
];

/// Encoded forms of `=`, `:` and quotes. Other escapes can't hide an assignment, so only these cause decoding.
pub const SIGN_ANCHORS: &[&str] =
    &["%3D", "%3d", "%3A", "%3a", "&quot;", "&#34;", "&#39;", "\\u0022", "\\u0027", "\\u003d"];

/// The width of the escape at the start of a text, and the character that it stands for, if any.
type Reader = fn(&[u8]) -> Option<(usize, Option<char>)>;

pub struct Unescaped {
    pub text: String,
    /// For each escape: the offset in `text` just after it, and the number of bytes removed up to there.
    cuts: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if `text` holds no colour code.
    pub fn without_colours(text: &str) -> Option<Self> {
        Self::of(text, [0x1b, b'\\', b'^'], colour)
    }

    /// `None` if `text` holds no encoded sign.
    pub fn with_signs(text: &str) -> Option<Self> {
        Self::of(text, [b'%', b'\\', b'&'], sign)
    }

    fn of(text: &str, [first, second, third]: [u8; 3], read: Reader) -> Option<Self> {
        let mut plain = Self { text: String::with_capacity(text.len()), cuts: Vec::new() };
        let mut done = 0;
        for at in memchr::memchr3_iter(first, second, third, text.as_bytes()) {
            if let Some((width, meaning)) = read(&text.as_bytes()[at..]).filter(|_| at >= done) {
                // Text that was put in JSON twice has two backslashes.
                let is_spelled = text.as_bytes()[at] == b'\\';
                plain.text.push_str(text[done..at].trim_end_matches(|c| is_spelled && c == '\\'));
                plain.text.extend(meaning);
                done = at + width;
                plain.cuts.push((plain.text.len(), done - plain.text.len()));
            }
        }
        plain.text.push_str(&text[done..]);
        (done > 0).then_some(plain)
    }

    /// Maps a range of the unescaped text to the original. A colour code at either end is left outside.
    pub fn original(&self, part: &Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let cuts = &self.cuts[..self.cuts.partition_point(|&(cut, _)| cut <= at)];
            at + cuts.last().map_or(0, |&(_, gone)| gone)
        };
        place(part.start)..place(part.end - 1) + 1
    }
}

/// A code that sets a colour, clears a line or hides the cursor.
fn colour(text: &[u8]) -> Option<(usize, Option<char>)> {
    // `tput sgr0` sends this before its reset.
    if text.starts_with(b"\x1b(B") {
        return Some((3, None));
    }
    let opening = OPENINGS.iter().find(|opening| text.starts_with(opening.as_bytes()))?.len();
    let end =
        opening + run(head(&text[opening..], 64), |byte| byte.is_ascii_digit() || b";:?".contains(&byte));
    b"mKhl".contains(text.get(end)?).then_some((end + 1, None))
}

fn sign(text: &[u8]) -> Option<(usize, Option<char>)> {
    let (width, digits, radix) = match text {
        [b'&', b'q', b'u', b'o', b't', b';', ..] => return Some((6, Some('"'))),
        [b'&', b'#', _, _, b';', ..] => (5, 2..4, 10),
        [b'%', _, _, ..] => (3, 1..3, 16),
        [b'\\', b'u', b'0', b'0', _, _, ..] => (6, 4..6, 16),
        _ => return None,
    };
    let byte = u8::from_str_radix(str::from_utf8(&text[digits]).ok()?, radix).ok()?;
    (byte == b' ' || byte.is_ascii_punctuation()).then_some((width, Some(byte.into())))
}
