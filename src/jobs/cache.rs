//! The files in the user's cache folder. Without them a reading is only slower, so no failure here is reported.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use observe_config::Settings;
use observe_redact::Redactor;
use observe_store::files::write_whole;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const KEPT_FOR: Duration = Duration::from_hours(40 * 24);

/// A file holds a checksum, and then its value as `MessagePack`.
pub struct CacheFile {
    /// `None` for a user without a home folder.
    path: Option<PathBuf>,
    /// A hash of this build and of what is redacted. It is the seed of the checksum, so a file that was kept by another
    /// build, or before something became a secret, counts as damaged.
    seed: u64,
}

impl CacheFile {
    /// `subject` is the file or folder that it is about. Each set of prices has a file of its own, since they can
    /// differ between the repositories that a user works in.
    pub fn of(subject: &Path, kind: &str, settings: &Settings, redactor: &Redactor) -> Self {
        let Settings { host, rates, sdk_cost_is_usd, price_floor, .. } = settings;
        let about = format!("{:?}", (subject, rates, sdk_cost_is_usd, price_floor));
        let name = format!("{:016x}.{kind}", xxh3_64(about.as_bytes()));
        Self {
            path: host.cache_folder().map(|folder| folder.join("figures").join(name)),
            seed: xxh3_64_with_seed(env!("BUILD_MARK").as_bytes(), redactor.fingerprint()),
        }
    }

    /// A damaged file is removed.
    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let path = self.path.as_ref()?;
        let bytes = fs::read(path).ok()?;
        let sound = bytes.split_first_chunk().filter(|(checksum, value)| **checksum == self.checksum(value));
        if sound.is_none() {
            let _ = fs::remove_file(path);
        }
        rmp_serde::from_slice(sound?.1).ok()
    }

    /// A new file also clears old ones away.
    pub fn save(&self, value: &impl Serialize) {
        let Some(path) = &self.path else { return };
        if let Some(folder) = path.parent().filter(|_| !path.exists()) {
            let _ = remove_old(folder);
        }
        let value = rmp_serde::to_vec_named(value).expect("plain data");
        let _ = write_whole(path, &[&self.checksum(&value)[..], &value].concat());
    }

    fn checksum(&self, value: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(value, self.seed).to_le_bytes()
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
