use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use flate2::Compression;
use flate2::write::DeflateEncoder;

fn main() -> io::Result<()> {
    napi_build::setup();
    println!("cargo::rerun-if-changed=Cargo.lock");

    // As genai-prices would bundle it, the list is 780 KB of the binary. Compressed, it is a tenth of that.
    let packed = fs::File::create(Path::new(&variable("OUT_DIR")?).join("prices.deflate"))?;
    let mut encoder = DeflateEncoder::new(packed, Compression::best());
    io::copy(
        &mut fs::File::open(manifest_of("genai-prices")?.with_file_name("data/prices.json"))?,
        &mut encoder,
    )?;
    encoder.finish().map(drop)
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(io::Error::other)
}

fn manifest_of(dependency: &str) -> io::Result<PathBuf> {
    let args = ["metadata", "--format-version=1", "--filter-platform", &variable("TARGET")?];
    let output = Command::new(variable("CARGO")?).args(args).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).map_err(|_| {
        io::Error::other(format!("cargo metadata: {}", String::from_utf8_lossy(&output.stderr)))
    })?;
    let package =
        metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == dependency);
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    manifest.map(PathBuf::from).ok_or_else(|| io::Error::other(format!("{dependency} is not a dependency")))
}
