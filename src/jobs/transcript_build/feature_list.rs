//! The feature list of a build that is read from transcripts.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use observe_model::emission::feature_list::{self, Entry};
use observe_redact::Redactor;

const MAX_BYTES: u64 = 16 << 20;

pub struct FeatureList {
    path: PathBuf,
    last_read: Option<Vec<u8>>,
    /// Why the file can't be used as it stands.
    pub problem: Option<String>,
}

impl FeatureList {
    pub fn at(path: PathBuf) -> Self {
        Self { path, last_read: None, problem: None }
    }

    /// Its entries, if it has changed and can be used.
    pub fn news(&mut self, redactor: &Redactor) -> Option<Vec<Entry>> {
        let read = feature_list_bytes(&self.path);
        if read.as_ref().is_ok_and(|bytes| self.last_read.as_ref() == Some(bytes)) {
            return None;
        }
        let path = self.path.display();
        let entries = match &read {
            Ok(bytes) => {
                feature_list::parse(bytes, redactor).map_err(|why| format!("{path} can't be used: {why}"))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(format!("there is no {path}, so the build's progress is unknown"))
            }
            Err(error) => Err(format!("{path} can't be read: {error}")),
        };
        (self.last_read, self.problem) = (read.ok(), entries.as_ref().err().cloned());
        entries.ok()
    }
}

pub fn feature_list_bytes(path: &Path) -> io::Result<Vec<u8>> {
    // Checked before opening, since opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 16 MB"));
    }
    Ok(bytes)
}
