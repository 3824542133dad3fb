//! The files in the user's cache folder that belong to one transcript. Without them a reading is only slower, so no
//! failure here is reported.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use observe_config::Host;
use observe_store::files::write_whole;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

/// It has no path for a user without a home folder.
pub struct CacheFile(Option<PathBuf>);

impl CacheFile {
    pub fn of(log: &Path, kind: &str, host: &Host) -> Self {
        let name = format!("{:016x}.{kind}.json", xxh3_64(log.as_os_str().as_encoded_bytes()));
        Self(host.cache_folder().map(|folder| folder.join("bookmarks").join(name)))
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()
    }

    /// A new file also clears those of old sessions away.
    pub fn save(&self, value: &impl Serialize) {
        let Some(path) = &self.0 else { return };
        if let Some(folder) = path.parent().filter(|_| !path.exists()) {
            let _ = remove_old(folder);
        }
        let _ = write_whole(path, &serde_json::to_vec(value).expect("plain data"));
    }
}

fn remove_old(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
