//! The salt in the tags of masked names. It is kept beside the logs, so that an agent whose name is masked has the
//! same name, and so the same spend, in each run of a batch.

use std::fs::OpenOptions;
use std::io::{self, Read, Write};

use super::files::open_regular;
use super::folder::Folder;

/// No batch's file starts with a dot.
const FILE: &str = ".observe-salt";

/// The folder's salt. If it has none yet, `fresh` becomes its salt.
pub fn load(folder: &Folder, fresh: u64) -> io::Result<u64> {
    folder.prepare()?;
    let mut file =
        open_regular(&folder.path().join(FILE), OpenOptions::new().read(true).write(true).create(true))?;
    // Two observers may start at once.
    file.lock()?;
    let mut salt = [0; 8];
    if file.metadata()?.len() < salt.len() as u64 {
        return file.write_all(&fresh.to_le_bytes()).map(|()| fresh);
    }
    file.read_exact(&mut salt).map(|()| u64::from_le_bytes(salt))
}
