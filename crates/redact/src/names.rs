//! Which names look secret. A secret word at the end makes one certain, as in `accessToken`. Earlier in the
//! name it makes one likely, as in `TOKEN_LIVE`, unless the last word names something else, as in `tokenUrl`.

use std::ops::Range;

use super::{ends_with_one_of, head, is_one_of, is_word, lines, looks, run, run_back, tail, value};

const LONGEST_NAME: usize = 64;

/// What kind of secret a name suggests. The first four are *certain*: a value need not look random to be masked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A person may have chosen the value, so even a plain word or a number counts as a secret.
    Password,
    /// The value is generated, so a short number is taken for a count.
    Token,
    Authorization,
    Cookie,
    /// The value is masked only if it looks like a password or a key, as under `creds`.
    Likely,
    /// The value is masked only if it looks like a generated key, as under a bare `key` or `sig`.
    Doubtful,
}

impl Kind {
    pub fn is_certain(self) -> bool {
        !matches!(self, Self::Likely | Self::Doubtful)
    }

    /// Whether `value` looks like a secret of this kind. This is the test wherever the name alone doesn't settle it.
    pub fn fits(self, value: &[u8]) -> bool {
        match self {
            Self::Password => looks::is_secret(value, 6),
            Self::Doubtful => looks::is_key(value) && !looks::is_identifier(value),
            _ => looks::is_secret(value, 7),
        }
    }
}

const KEYWORDS: &[(&str, Kind)] = &[
    ("password", Kind::Password),
    ("passwd", Kind::Password),
    ("passphrase", Kind::Password),
    ("passcode", Kind::Password),
    ("pass", Kind::Password),
    ("pwd", Kind::Password),
    ("pw", Kind::Password),
    ("psk", Kind::Password),
    ("secret", Kind::Password),
    ("token", Kind::Token),
    ("key", Kind::Token),
    ("credential", Kind::Token),
    ("credentials", Kind::Token),
    ("creds", Kind::Likely),
    ("authorization", Kind::Authorization),
    ("cookie", Kind::Cookie),
    ("auth", Kind::Doubtful),
    ("sig", Kind::Doubtful),
    ("signature", Kind::Doubtful),
    ("pat", Kind::Likely),
    ("bearer", Kind::Likely),
    ("hmac", Kind::Doubtful),
    ("dockerconfigjson", Kind::Token),
    ("jwt", Kind::Likely),
    ("_salt", Kind::Likely),
    ("_pepper", Kind::Likely),
];

/// Every keyword contains one of these. An anchor needs three bytes, so `pw` is listed with its usual neighbours.
#[rustfmt::skip]
pub const ANCHORS: &[&str] = &[
    "pass", "pwd", "pw=", "pw:", "_pw ", "-pw ", "tpw ", "dpw ", "pw_", "pw\"", "pw'", "pw\t", "pw\\", "psk=",
    "psk:", "psk\"", "_psk", "secret", "token", "key", "credential", "creds", "cookie", "auth", "sig=",
    "sig\"", "sig:", "signature", "_pat", "hubpat", "jwt", "bearer", "hmac", "configjson", "_salt", "_pepper",
];

/// Words after a keyword that leave the name as secret as it was: `SECRET_KEY_BASE`, `API_KEY_PROD`.
const SUFFIXES: &[&str] =
    &["value", "string", "base", "header", "confirmation", "production", "prod", "staging", "dev", "test"];

/// Words before `key` that make it a secret: `apiKey`.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "secret", "private", "priv", "signing", "encryption", "master", "account", "auth", "license",
    "client", "subscription", "app", "ssh", "deploy", "service", "role", "admin", "shared", "hmac", "jwt", "unseal", "recovery",
];

/// Words before `key` that make it a public key or a lookup key: `cacheKey`.
#[rustfmt::skip]
const PLAIN_KEYS: &[&str] = &[
    "public", "pub", "publishable", "cache", "idempotency", "partition", "sort", "foreign", "row", "object", "host",
    "gpg", "routing", "mon", "hot",
];

/// Words before `pass` or `pw` that make it a password: `db_pass`.
#[rustfmt::skip]
const SECRET_PASSES: &[&str] = &[
    "db", "user", "admin", "root", "smtp", "mail", "ssh", "ftp", "sql", "redis", "auth", "proxy", "store", "key",
    "require", "bind", "pg",
];

/// Words before `token` that make it a unit of text or a cursor: `nextToken`.
#[rustfmt::skip]
const PLAIN_TOKENS: &[&str] = &[
    "first", "last", "next", "prev", "max", "min", "per", "page", "continuation", "cancellation", "cancel",
    "progress", "eos", "bos", "pad", "unk", "stop", "unexpected", "expected", "input", "output", "total",
];

/// Last words that name something about a secret, and not the secret.
#[rustfmt::skip]
const PLAIN_ENDINGS: &[&str] = &[
    "id", "ids", "name", "names", "file", "path", "dir", "url", "uri", "endpoint", "host", "arn", "ref", "type",
    "kind", "version", "sha", "fingerprint", "thumbprint", "digest", "algorithm", "alg", "method", "format",
    "encoding", "pattern", "regex", "re", "count", "length", "limit", "size", "ttl", "at", "user", "username",
    "model", "provider", "region", "prefix", "field", "label", "class", "error", "chars",
];

/// A secret-looking name in a text.
pub struct Name<'a> {
    pub text: &'a [u8],
    pub kind: Kind,
    pub place: Range<usize>,
    /// The offset after any closing quotes and brackets, such as the `"]` of `env["TOKEN"]`.
    pub closed: usize,
    /// The first offset from `closed` on that is not a space or a tab.
    pub next: usize,
}

/// Whether the anchor may be, or start, a whole keyword. This rules out most words such as `author` and `passed`.
pub fn suspect(text: &[u8], anchor: Range<usize>) -> bool {
    let (before, word, after) = (&text[..anchor.start], &text[anchor.clone()], &text[anchor.end..]);
    let ends = |rest: &[u8]| rest.first().is_some_and(|next| !next.is_ascii_lowercase());
    // Where strings are joined, a name at the end of one runs straight into the next. So an anchor that is likely to be
    // a keyword by itself (`token`, `PWD`, `Key`, `_key`) is suspect whatever follows it.
    let may_end_string = word.len() > 4
        || word[1].is_ascii_uppercase()
        || (word[0] | 0x20 == b'k' && (word[0] == b'K' || matches!(before, [.., b'_' | b'-'])));
    may_end_string
        || ends(after)
        || !word[word.len() - 1].is_ascii_alphabetic()
        || after.strip_prefix(b"s").is_some_and(ends)
        || [&b"word"[..], b"wd", b"phrase", b"code", b"orization"].iter().any(|rest| after.starts_with(rest))
}

impl<'a> Name<'a> {
    /// The name around the anchor at `at`, if it looks secret. Later segments of a path belong to it: `password.prod`.
    pub fn around(text: &'a [u8], at: usize) -> Option<Self> {
        let mut start = at - run_back(tail(&text[..at], LONGEST_NAME), is_word);
        // The letter of `\n` or `\t` is no part of the name.
        start += usize::from(start < at && text[..start].ends_with(b"\\") && b"nrt".contains(&text[start]));
        let rest = head(&text[at..], LONGEST_NAME);
        let first_step = run(rest, is_word);
        let steps = &rest[..run(rest, |byte| is_word(byte) || matches!(byte, b'.' | b'/'))];
        let end = at + (steps.len() - run_back(steps, |byte| matches!(byte, b'.' | b'/'))).max(first_step);
        // The word before may say more than the name itself: `API key`, `Unexpected token`.
        let previous = match text[..start] {
            [.., b' ' | b'.'] => {
                1 + run_back(tail(&text[..start - 1], 16), |byte| byte.is_ascii_alphabetic())
            }
            _ => 0,
        };
        let name = &text[start..end];
        let is_short = is_one_of(name, &["key", "keys", "token", "tokens"]);
        let kind = kind(if is_short { &text[start - previous..end] } else { name })?;
        let after = head(&text[end..], 32);
        let is_closing = |at: usize| match &after[at..] {
            [b'\\', b'\\' | b'"' | b'\'', ..]
            | [b']', ..]
            | [b'*', b'*' | b':' | b' ', ..]
            | [b'}', b' ', b'=', ..]
            // Leader dots, as in `Password....: value`.
            | [b'.', b'.' | b':', ..] => true,
            rest => rest.first().copied().is_some_and(value::is_quote),
        };
        let closed = end + (0..after.len()).take_while(|&at| is_closing(at)).count();
        let is_noise = steps.len() == LONGEST_NAME || (name.len() > 20 && looks::is_random(name));
        (!is_noise).then(|| Self {
            text: name,
            kind,
            place: start..end,
            closed,
            next: closed + lines::blanks(&text[closed..]),
        })
    }

    pub fn is_quoted(&self) -> bool {
        self.closed > self.place.end
    }

    pub fn is_flag(&self) -> bool {
        self.text.starts_with(b"-")
    }

    /// Whether the name has no lower-case letter, like an environment variable.
    pub fn is_variable(&self) -> bool {
        !self.text.iter().any(u8::is_ascii_lowercase)
    }

    /// Whether the name joins several words, as `dbPassword` does, and so can't be a word of a sentence.
    pub fn is_compound(&self) -> bool {
        last_word(self.text).len() < self.text.len()
    }
}

/// The kind of secret that `name` suggests; `None` for an ordinary name.
pub fn kind(name: &[u8]) -> Option<Kind> {
    if name.len() > 2 * LONGEST_NAME {
        return None;
    }
    let mut stem = trim(name);
    while let Some(rest) = SUFFIXES.iter().find_map(|suffix| strip(stem, suffix)) {
        stem = trim(rest);
    }
    kind_by_ending(stem).or_else(|| kind_by_inner_word(trim(name)))
}

/// The kind of a name that ends in a keyword: `accessToken`.
fn kind_by_ending(name: &[u8]) -> Option<Kind> {
    let (keyword, kind, before) =
        KEYWORDS.iter().find_map(|&(keyword, kind)| Some((keyword, kind, strip(name, keyword)?)))?;
    let follows = |words| ends_with_one_of(trim(before), words);
    let follows_word = |words| is_one_of(last_word(trim(before)), words);
    let is_variable = || before.ends_with(b"_") && !name.iter().any(u8::is_ascii_lowercase);
    match keyword {
        "token" if follows_word(PLAIN_TOKENS) => None,
        "key" if follows(SECRET_KEYS) => Some(kind),
        "key" if follows_word(PLAIN_KEYS) => None,
        "key" | "auth" if is_variable() => Some(Kind::Likely),
        "key" => Some(Kind::Doubtful),
        "auth" if trim(before).is_empty() || follows(&["basic", "master"]) => Some(Kind::Likely),
        "pass" | "pw" if follows(SECRET_PASSES) || is_variable() => Some(kind),
        "pat" if is_variable() => Some(Kind::Token),
        "pass" | "pw" | "psk" | "pat" if last_word(name).len() > keyword.len() => None,
        "pass" | "pw" => Some(Kind::Likely),
        _ => Some(kind),
    }
}

/// The kind of a name whose keyword is plural or not last: `apiKeys`, `TOKEN_LIVE`. It is never a certain kind.
fn kind_by_inner_word(mut name: &[u8]) -> Option<Kind> {
    if is_one_of(last_word(name), PLAIN_ENDINGS) {
        return None;
    }
    // A name in a single case may run its words together: `DBPASSWORDPROD`.
    let holds = |word: &str| name.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
    if last_word(name).len() > 8 && ["password", "secretkey", "apikey"].into_iter().any(holds) {
        return Some(Kind::Likely);
    }
    let mut found = None;
    while !name.is_empty() {
        match kind_by_ending(name).or_else(|| kind_by_ending(strip(name, "s")?)) {
            Some(Kind::Doubtful | Kind::Cookie) => found = Some(Kind::Doubtful),
            Some(_) => return Some(Kind::Likely),
            None => {}
        }
        name = trim(&name[..name.len() - last_word(name).len().max(1)]);
    }
    found
}

fn trim(name: &[u8]) -> &[u8] {
    &name[..name.len() - run_back(name, |byte| matches!(byte, b'0'..=b'9' | b'_' | b'-' | b'.' | b' '))]
}

fn strip<'a>(name: &'a [u8], word: &str) -> Option<&'a [u8]> {
    // For speed, compare the last letter first: it nearly always differs.
    let is_there = name.last()? | 0x20 == word.as_bytes()[word.len() - 1]
        && tail(name, word.len()).eq_ignore_ascii_case(word.as_bytes());
    is_there.then(|| &name[..name.len() - word.len()])
}

/// The last word of a name in snake, kebab or camel case.
pub fn last_word(name: &[u8]) -> &[u8] {
    let small = run_back(name, |byte| byte.is_ascii_lowercase());
    let capitals = run_back(&name[..name.len() - small], |byte| byte.is_ascii_uppercase());
    tail(name, if small == 0 { capitals } else { small + capitals.min(1) })
}
