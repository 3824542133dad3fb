//! Which names look secret. The last word decides: `accessToken` is one, `tokenLimit` is not.

use super::{is_one_of, run_back, tail};

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A person may have chosen it, so a plain word or a number can be one.
    Password,
    /// A machine made it.
    Token,
    Authorization,
    Cookie,
    /// Only a value that looks random is a secret.
    Doubtful,
}

pub const KEYWORDS: &[(&str, Kind)] = &[
    ("password", Kind::Password),
    ("passwd", Kind::Password),
    ("passphrase", Kind::Password),
    ("pass", Kind::Password),
    ("pwd", Kind::Password),
    ("secret", Kind::Password),
    ("token", Kind::Token),
    ("key", Kind::Token),
    ("credential", Kind::Token),
    ("credentials", Kind::Token),
    ("authorization", Kind::Authorization),
    ("cookie", Kind::Cookie),
    ("auth", Kind::Doubtful),
    ("sig", Kind::Doubtful),
    ("signature", Kind::Doubtful),
    ("_pat", Kind::Token),
];

/// Words after a keyword that leave the name as secret as it was: `SECRET_KEY_BASE`, `API_KEY_PROD`.
const SUFFIXES: &[&str] =
    &["value", "string", "base", "header", "confirmation", "production", "prod", "staging", "dev", "test"];

/// Words that make a `key` a secret one.
const SECRET_KEYS: &[&str] = &[
    "api",
    "access",
    "secret",
    "private",
    "signing",
    "encryption",
    "master",
    "account",
    "auth",
    "license",
    "client",
    "subscription",
    "app",
    "ssh",
    "deploy",
    "service",
    "role",
    "admin",
    "shared",
    "hmac",
    "jwt",
];

/// Words that make a `pass` a password.
const SECRET_PASSES: &[&str] =
    &["db", "user", "admin", "root", "smtp", "mail", "ssh", "ftp", "sql", "redis", "auth", "proxy", "store"];

/// Words that make a `token` a unit of text or a cursor.
const PLAIN_TOKENS: &[&str] = &[
    "first",
    "last",
    "next",
    "prev",
    "max",
    "min",
    "per",
    "page",
    "continuation",
    "cancellation",
    "cancel",
    "progress",
    "eos",
    "bos",
    "pad",
    "unk",
    "stop",
    "unexpected",
    "expected",
];

/// For each last letter of a keyword or suffix, the set of letters that come before it.
const ENDINGS: [u32; 32] = {
    let mut endings = [0; 32];
    let mut index = 0;
    while index < KEYWORDS.len() + SUFFIXES.len() {
        let word = if index < KEYWORDS.len() { KEYWORDS[index].0 } else { SUFFIXES[index - KEYWORDS.len()] };
        if let [.., before, last] = word.as_bytes() {
            endings[(*last % 32) as usize] |= 1 << (*before % 32);
        }
        index += 1;
    }
    endings
};

/// Whether strings under this JSON key are masked whole.
pub fn is_secret_key(key: &str) -> bool {
    match kind(key.as_bytes()) {
        Some(Kind::Doubtful) => is_one_of(key.as_bytes(), &["auth", "_auth"]),
        Some(_) => !matches!(key, "PWD" | "OLDPWD"),
        None => false,
    }
}

/// What `name` says of its value, if it looks secret.
pub fn kind(name: &[u8]) -> Option<Kind> {
    let name = stem(name)?;
    let (keyword, kind, before) =
        KEYWORDS.iter().find_map(|&(keyword, kind)| Some((keyword, kind, strip(name, keyword)?)))?;
    let follows = |words: &[&str]| words.iter().any(|word| strip(trim(before), word).is_some());
    let follows_word = |words| is_one_of(last_word(trim(before)), words);
    match keyword {
        "token" if follows_word(PLAIN_TOKENS) => None,
        "key" if follows(SECRET_KEYS) => Some(kind),
        "key" if follows(&["public", "cache", "idempotency"]) => None,
        "pass" if follows(SECRET_PASSES) || name.ends_with(b"_PASS") => Some(kind),
        "pass" if name != b"pass" => None,
        "key" | "pass" => Some(Kind::Doubtful),
        _ => Some(kind),
    }
}

/// `name` without the numbers and suffixes at its end, or `None` if it plainly ends in no keyword.
pub fn stem(mut name: &[u8]) -> Option<&[u8]> {
    loop {
        name = trim(name);
        // Nearly every name leaves here, which matters because each key of each event is asked about.
        let [.., before, last] = name else { return None };
        if ENDINGS[usize::from(last % 32)] & (1 << (before % 32)) == 0 {
            return None;
        }
        match SUFFIXES.iter().find_map(|suffix| strip(name, suffix)) {
            Some(rest) => name = rest,
            None => return Some(name),
        }
    }
}

fn trim(name: &[u8]) -> &[u8] {
    &name[..name.len() - run_back(name, |byte| matches!(byte, b'0'..=b'9' | b'_' | b'-' | b'.' | b' '))]
}

fn strip<'a>(name: &'a [u8], word: &str) -> Option<&'a [u8]> {
    tail(name, word.len()).eq_ignore_ascii_case(word.as_bytes()).then(|| &name[..name.len() - word.len()])
}

/// The last word of a name in snake, kebab or camel case.
fn last_word(name: &[u8]) -> &[u8] {
    let small = run_back(name, |byte| byte.is_ascii_lowercase());
    let capitals = run_back(&name[..name.len() - small], |byte| byte.is_ascii_uppercase());
    tail(name, if small == 0 { capitals } else { small + capitals.min(1) })
}
