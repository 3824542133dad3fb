//! The `observe` key of `.squad/config.json`.
//!
//! That file arrives with a cloned repository, so it is not trusted. It may set rates, thresholds and budgets, but it
//! can't choose where data goes, turn on deletion or reduce privacy. A mistake in it costs only the key that is wrong.
//!
//! A runtime that has no host program takes its options from the **user's file**. That is read in the same way, but it
//! is trusted, and has its keys at the top.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::options::{self, Capture, Options, Switch};

const MAX_BYTES: u64 = 1 << 20;
/// Each mistake costs another pass over the settings, on the host's own thread.
const MAX_MISTAKES: usize = 100;
const ALLOWED_KEYS: [&str; 7] =
    ["rates", "budget", "sdkCostIsUsd", "slowAfterMs", "capture", "redact", "retention"];
const ONLY_USERS_KEYS: [&str; 2] = ["dir", "export"];

/// JSON with comments and trailing commas. Anything looser would be a guess at what a damaged file meant.
pub const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Owner {
    #[default]
    Repository,
    User,
}

#[derive(Default)]
pub struct File {
    owner: Owner,
    pub options: Options,
    pub patterns: Vec<Pattern>,
    /// What is wrong in the file, and what was done about it. Each message begins with the file's path.
    pub problems: Vec<String>,
}

/// One of the file's `redact` patterns, not yet checked.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// The file and the key that hold it.
    pub place: String,
}

/// The first of these files that has an `observe` key, or that can't be read.
pub fn read(paths: impl IntoIterator<Item = PathBuf>) -> File {
    paths.into_iter().find_map(|path| read_one(&path, Owner::Repository)).unwrap_or_default()
}

pub fn read_users(path: &Path) -> File {
    read_one(path, Owner::User).unwrap_or_default()
}

fn read_one(path: &Path, owner: Owner) -> Option<File> {
    let keys = keys_in(path, owner).transpose()?;
    let mut file =
        keys.and_then(|keys| File::new(keys, path, owner)).unwrap_or_else(|why| File::unusable(&why));
    file.problems.iter_mut().for_each(|problem| *problem = format!("{}: {problem}", path.display()));
    Some(file)
}

/// Removes the config file's folder from one of `Settings::problems`, since `metadata` capture logs no paths.
pub fn without_folder(problem: &str) -> &str {
    let Some(end) = problem.find(".json: ") else { return problem };
    &problem[problem[..end].rfind(['/', '\\']).map_or(0, |at| at + 1)..]
}

impl File {
    fn new(mut keys: Map<String, Value>, path: &Path, owner: Owner) -> Result<Self, String> {
        let mut file = Self { owner, ..Self::default() };
        let own_keys = ONLY_USERS_KEYS.into_iter().filter(|_| owner == Owner::User);
        let allowed: Vec<_> = ALLOWED_KEYS.into_iter().chain(own_keys).collect();
        for key in keys.keys().filter(|key| !allowed.contains(&key.as_str())) {
            file.note_mistake(&format!(
                "`{key}` can't be set in this file, which takes only {}",
                allowed.join(", ")
            ))?;
        }
        keys.retain(|key, _| allowed.contains(&key.as_str()));
        let (capture, patterns) = (keys.shift_remove("capture"), keys.shift_remove("redact"));
        file.take_valid(Value::Object(keys))?;
        file.take_capture(capture.unwrap_or_default());
        file.take_patterns(patterns.unwrap_or_default(), path)?;
        if let Some(Switch::With(retention)) = &mut file.options.retention
            && owner == Owner::Repository
            && (retention.delete_after.take().is_some()
                | retention.max_size.take().is_some()
                | retention.summaries.take().is_some())
        {
            file.problems.push("`observe.retention` can't turn deletion on in this file".into());
        }
        Ok(file)
    }

    /// Stands in for a file that can't be used. It may have asked for privacy, so `capture` becomes `metadata`.
    fn unusable(why: &str) -> Self {
        let problem = format!(
            "{why}. Its budget, rates and patterns are not in force, and its `capture` counts as `metadata`"
        );
        Self {
            options: Options { capture: Some(Capture::Metadata), ..Options::default() },
            problems: vec![problem],
            ..Self::default()
        }
    }

    /// Removes the key at fault, however deep it lies, until the rest is valid.
    fn take_valid(&mut self, mut keys: Value) -> Result<(), String> {
        self.options = loop {
            let error = match serde_path_to_error::deserialize(&keys) {
                Ok(options) => break options,
                Err(error) => error,
            };
            let steps = error.path().iter().map_while(|step| match step {
                Segment::Map { key } => Some(key.as_str()),
                _ => None,
            });
            let steps: Vec<_> = steps.collect();
            // Without one of its keys, an export could go to its default address or say more than was meant.
            let is_export = steps.len() > 1 && steps[0] == "export";
            let (ignored, why) = if is_export {
                (&steps[..1], error.to_string())
            } else {
                (&steps[..], error.inner().to_string())
            };
            remove(&mut keys, ignored).ok_or_else(|| error.to_string())?;
            self.ignore(&ignored.join("."), &why)?;
        };
        Ok(())
    }

    fn take_capture(&mut self, given: Value) {
        self.options.capture = match options::parse(given) {
            Ok(Some(Capture::Full)) if self.owner == Owner::Repository => {
                self.problems
                    .push("`observe.capture` can't ask for more than `standard` in this file".into());
                None
            }
            Ok(capture) => capture,
            Err(problem) => {
                // A mistyped value may have asked for privacy, so use the most private mode.
                self.problems.push(format!("{}`capture`: {problem}; `metadata` is used", self.under()));
                Some(Capture::Metadata)
            }
        };
    }

    /// A pattern may spell out a secret, so no problem quotes one.
    fn take_patterns(&mut self, given: Value, path: &Path) -> Result<(), String> {
        let items = match given {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            single => vec![single],
        };
        for (index, item) in items.into_iter().enumerate() {
            let key = format!("redact[{index}]");
            if let Value::String(text) = item {
                let place = format!("{}: {}`{key}`", path.display(), self.under());
                self.patterns.push(Pattern { text, place });
            } else {
                self.ignore(&key, "expected a pattern, as a string")?;
            }
        }
        Ok(())
    }

    /// Where in the file its keys are.
    fn under(&self) -> &'static str {
        if self.owner == Owner::Repository { "under `observe`, " } else { "" }
    }

    fn ignore(&mut self, key: &str, why: &str) -> Result<(), String> {
        self.note_mistake(&format!("`{key}` is ignored: {why}"))
    }

    fn note_mistake(&mut self, problem: &str) -> Result<(), String> {
        self.problems.push(format!("{}{problem}", self.under()));
        if self.problems.len() > MAX_MISTAKES {
            return Err(format!("it has over {MAX_MISTAKES} mistakes; the first is {}", self.problems[0]));
        }
        Ok(())
    }
}

fn remove(value: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    parents.iter().try_fold(value, |value, key| value.get_mut(key))?.as_object_mut()?.shift_remove(*last)
}

/// `None` if the file or its `observe` key is absent.
fn keys_in(path: &Path, owner: Owner) -> Result<Option<Map<String, Value>>, String> {
    let text = match text(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            // A dangling link counts as an unreadable file, not as an absent one.
            return if path.is_symlink() { Err("it is a link to nothing".into()) } else { Ok(None) };
        }
        text => text.map_err(|error| format!("it can't be read ({error})"))?,
    };
    let config = jsonc_parser::parse_to_serde_value(&text, &SYNTAX);
    match config.map_err(|error| format!("it is not valid JSON: {error}"))? {
        Value::Null => Ok(None),
        Value::Object(keys) if owner == Owner::User => Ok(Some(keys)),
        Value::Object(mut config) => match config.remove("observe") {
            Some(Value::Object(keys)) => Ok(Some(keys)),
            None | Some(Value::Null) => Ok(None),
            Some(_) => Err("`observe` must be an object".into()),
        },
        _ => Err("it must hold an object".into()),
    }
}

pub(super) fn text(path: &Path) -> io::Result<String> {
    // Opening a pipe or a device could block the host for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(decode(&bytes))
}

/// JSON as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
fn decode(bytes: &[u8]) -> String {
    let encoding = match bytes {
        [0, _, ..] => encoding_rs::UTF_16BE,
        [_, 0, ..] => encoding_rs::UTF_16LE,
        _ => encoding_rs::UTF_8,
    };
    encoding.decode(bytes).0.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_the_users_export_turns_all_of_it_off() {
        let json = serde_json::json!({ "capture": "full", "export": { "otlp": { "endpoint": "http://example.com" } } });
        let file = File::new(json.as_object().unwrap().clone(), Path::new(""), Owner::User).unwrap();
        assert!(file.options.export.is_none());
        assert_eq!(file.options.capture, Some(Capture::Full));
        assert!(file.problems[0].starts_with("`export` is ignored: export.otlp"), "{:?}", file.problems);
    }
}
