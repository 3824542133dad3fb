//! What `install` found in the settings, so that `uninstall` can put it back. This is stored data.

use std::path::Path;
use std::{fs, io};

use observe_store::files::{remove_if_present, write_whole};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Receipt {
    /// Present while our status line is set.
    pub status_line: Option<Former>,
    /// The user's own status line. `lib/sources/copilot/cli/statusline.js` runs it too.
    pub also_run: Option<String>,
    /// Present if we turned extensions on.
    pub extensions_flag: Option<Former>,
    pub texts: Option<Texts>,
}

/// The value that a top-level key of the settings had.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Former {
    pub value: Option<Value>,
}

/// The whole settings file before our changes and after them. While it is still `after`, it can be put back to the byte.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Texts {
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Receipt {
    pub fn read(path: &Path) -> Result<Self, String> {
        let read = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        read.map_err(|error| format!("{} can't be read ({error}): delete it, and try again", path.display()))
    }

    pub fn is_empty(&self) -> bool {
        self.status_line.is_none() && self.extensions_flag.is_none()
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        if self.is_empty() {
            remove_if_present(path)
        } else {
            write_whole(path, &serde_json::to_vec_pretty(self)?)
        }
    }
}
