//! Sets up the addon's linking, and gives the build a mark that changes with its sources.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// The lockfile stands for the price list, which is a dependency.
const SOURCES: [&str; 3] = ["Cargo.lock", "crates", "src"];

fn main() -> io::Result<()> {
    napi_build::setup();
    // What one build has cached must not be believed by another, and installs from git share a version number.
    let mut hasher = DefaultHasher::new();
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
        hash(Path::new(source), &mut hasher)?;
    }
    println!("cargo::rustc-env=BUILD_MARK={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        // An editor's lock file may be a link to nothing.
        fs::read(path).unwrap_or_default().hash(hasher);
        return Ok(());
    }
    let mut paths = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash(path, hasher))
}
