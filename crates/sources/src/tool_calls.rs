//! What every source draws from a tool call, whatever its vendor calls the tools.

use observe_model::clue::{BrowserStep, Clue, Purpose};
use observe_model::record::ToolClass;
use observe_model::text::plain;
use observe_redact::may_be_secret;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::facts::without_noise;
use crate::fields::Fields;
use crate::shell;

const MAX_PATH: usize = 1000;
const MAX_THOUGHT: usize = 2000;
/// No real command is longer, unless it carries a file's content.
const MAX_COMMAND: usize = 64 << 10;
/// A fingerprint keeps 52 bits, so that jq leaves it exact.
const DROPPED_BITS: u32 = 12;

/// The first of `keys` that `arguments` has, or else any text that can't be a secret.
pub fn main_argument(arguments: &Fields, keys: &[&str]) -> Option<String> {
    let mut others = arguments.entries().filter(|(key, json)| !may_be_secret(key, json.trim_matches('"')));
    keys.iter()
        .find_map(|key| arguments.text(key))
        .or_else(|| others.find_map(|(_, json)| arguments.text_of(json)))
}

/// Equal for two calls that ask the same of the same tool. `call` has its arguments under `key`.
pub fn call_fingerprint(name: &str, class: ToolClass, call: &Fields, key: &str, salt: u64) -> u64 {
    let hash = |text: &str, seed| xxh3_64_with_seed(text.as_bytes(), seed);
    let (seed, arguments) = (hash(name, salt), call.object(key));
    // A sum, since the order of the arguments means nothing. A model rewords a command's description freely.
    let meaningful =
        arguments.entries().filter(|(key, _)| class != ToolClass::Shell || *key != "description");
    let sum = meaningful.map(|(key, json)| hash(json, hash(key, seed))).reduce(u64::wrapping_add);
    sum.unwrap_or_else(|| hash(call.raw(key).unwrap_or_default(), seed)) >> DROPPED_BITS
}

/// Equal for two results that differ only in ids, times and durations.
pub fn result_fingerprint(output: &str, has_failed: bool, exit_code: Option<i64>, salt: u64) -> u64 {
    let seed = salt ^ u64::from(has_failed) ^ (exit_code.unwrap_or(0) as u64) << 1;
    xxh3_64_with_seed(&without_noise(output), seed) >> DROPPED_BITS
}

pub fn purpose(tool: &str, command: &str) -> Purpose {
    shell::purpose(&command[..command.floor_char_boundary(MAX_COMMAND)], shell::Dialect::of_tool(tool))
}

pub fn path(given: &str) -> String {
    plain(given, MAX_PATH)
}

pub fn thought(fields: &Fields, key: &str) -> Option<Clue> {
    Some(plain(&fields.string(key)?, MAX_THOUGHT)).filter(|text| !text.is_empty()).map(Clue::Thought)
}

/// For the tools of the Puppeteer, Playwright and Chrome servers. A runtime puts the server's name before the tool's.
pub fn browser_step(name: &str, arguments: &Fields) -> Option<BrowserStep> {
    let name = name.to_ascii_lowercase();
    let is_browser = |word: &str| ["puppeteer", "playwright", "browser", "chrome"].contains(&word);
    name.split(['_', '-', '.', '/']).any(is_browser).then(|| {
        let named = ["path", "filePath", "filename", "name"].iter().find_map(|key| arguments.string(key));
        if name.contains("screenshot") {
            BrowserStep::Screenshot(named.map(|name| path(&name)))
        } else {
            BrowserStep::Act
        }
    })
}
