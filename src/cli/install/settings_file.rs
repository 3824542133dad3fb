//! The CLI's `settings.json`, edited in place so that the user's other settings and comments stay as they are.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use observe_config::file::SYNTAX;
use observe_store::files::{remove_if_present, write_whole};
use serde_json::Value;

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct SettingsFile {
    pub path: PathBuf,
    /// Its text as it was read; `None` if there was no such file.
    pub found: Option<String>,
    root: CstRootNode,
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Result<Self, String> {
        let refused = |why: String| format!("{} {why}, so nothing was changed", path.display());
        let found = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => None,
            read => Some(read.map_err(|error| refused(format!("can't be read ({error})")))?),
        };
        let json = found.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        let root = CstRootNode::parse(json, &SYNTAX)
            .map_err(|error| refused(format!("is not valid JSON ({error})")))?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(refused("holds no object".into()));
        }
        Ok(Self { path, found, root })
    }

    pub fn get(&self, keys: &[&str]) -> Option<Value> {
        let (last, parents) = keys.split_last()?;
        self.object(parents)?.get(last)?.value()?.to_serde_value()
    }

    fn object(&self, keys: &[&str]) -> Option<CstObject> {
        keys.iter().try_fold(self.root.object_value()?, |object, key| object.object_value(key))
    }

    /// `None` removes the key. The objects above it must be there, or be absent or null.
    pub fn set(&self, keys: &[&str], value: Option<Value>) {
        let Some((last, parents)) = keys.split_last() else { return };
        let Some(value) = value else {
            return self
                .object(parents)
                .and_then(|object| object.get(last))
                .into_iter()
                .for_each(CstObjectProp::remove);
        };
        let object = parents
            .iter()
            .fold(self.root.object_value_or_set(), |object, key| object.object_value_or_set(key));
        match object.get(last) {
            Some(old) => old.set_value(input(value)),
            None => drop(object.append(last, input(value))),
        }
    }

    /// Fails if the key has a value that no key can be added to.
    pub fn check_is_object(&self, key: &str) -> Result<(), String> {
        match self.get(&[key]) {
            None | Some(Value::Null | Value::Object(_)) => Ok(()),
            Some(_) => {
                Err(format!("`{key}` in {} is not an object, so nothing was changed", self.path.display()))
            }
        }
    }

    pub fn check_is_writable(&self) -> Result<(), String> {
        match self.path.metadata() {
            Ok(about) if about.permissions().readonly() => {
                Err(format!("{} is read-only, so nothing was changed", self.path.display()))
            }
            _ => Ok(()),
        }
    }

    /// Its text with the changes; `None` if there was no file and nothing has been set.
    pub fn text(&self) -> Option<String> {
        let has_mark = self.found.as_ref().is_some_and(|text| text.starts_with(BYTE_ORDER_MARK));
        let text = format!("{}{}", if has_mark { BYTE_ORDER_MARK } else { "" }, self.root);
        (self.found.is_some() || !text.is_empty()).then_some(text)
    }
}

/// Writes the settings, through a link if they are one, and keeps their permissions. `None` removes them.
pub fn write(path: &Path, text: Option<&str>) -> io::Result<()> {
    let Some(text) = text else { return remove_if_present(path) };
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let permissions = target.metadata().map(|about| about.permissions()).ok();
    write_whole(&target, text.as_bytes())?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(&target, permissions))
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(keys) => {
            CstInputValue::Object(keys.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}
