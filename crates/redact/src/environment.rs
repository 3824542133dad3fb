//! Picks the secrets out of the process's environment.

use std::collections::BTreeSet;

use super::names::{self, Kind};
use super::{is_one_of, looks};

/// A shorter value would also match ordinary text.
const SHORTEST: usize = 8;

/// Default passwords and settings that are also common words. Masking them everywhere would ruin a log.
#[rustfmt::skip]
const TRIVIAL: &[&str] = &[
    "password", "postgres", "changeme", "localhost", "disabled", "required", "optional", "placeholder",
    "development", "production", "keychain", "rabbitmq",
];

/// The secret values of `env`, each also as it is written inside a JSON string.
pub fn secrets(env: impl IntoIterator<Item = (String, String)>) -> BTreeSet<String> {
    let mut secrets = BTreeSet::new();
    for (name, value) in env {
        let value = value.trim();
        if is_secret(&name, value.as_bytes()) {
            let json = serde_json::Value::from(value).to_string();
            secrets.insert(json[1..json.len() - 1].to_owned());
            secrets.insert(value.to_owned());
        }
    }
    secrets
}

fn is_secret(name: &str, value: &[u8]) -> bool {
    // One base64 key in 64 starts with a slash.
    let is_key = looks::is_key(value) && !value.iter().any(|byte| b"._-".contains(byte));
    let is_path = looks::is_path(value) && (!is_key || matches!(name, "PWD" | "OLDPWD"));
    let is_count = value.len() < 12 && value.iter().all(u8::is_ascii_digit);
    if value.len() < SHORTEST
        || is_path
        || is_count
        || is_one_of(value, TRIVIAL)
        || looks::is_placeholder(value)
    {
        return false;
    }
    match names::kind(name.as_bytes()) {
        Some(Kind::Likely | Kind::Doubtful) => looks::is_key(value),
        kind => kind.is_some(),
    }
}
