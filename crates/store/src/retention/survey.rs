//! Tells which files are ours. A log, an archive or a summary is judged by its content.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::batch_id::BatchId;
use crate::files::{Draft, failed, open_if_present};
use crate::folder::{ARCHIVE, LOG, SUMMARY, split_name};
use crate::lock::{GATE, LOCK};

/// A log that we wrote opens with a short header, so a longer first line is someone else's.
const MAX_FIRST_LINE: u64 = 4 << 20;

/// One of our files, as it was when it was judged.
pub struct OwnFile {
    pub path: PathBuf,
    /// An archive or summary that is made from this file inherits the owner and time in here.
    pub metadata: Metadata,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl OwnFile {
    /// The archive or summary that was made from this log.
    pub fn derived(&self, path: PathBuf, bytes: u64) -> Self {
        Self { path, bytes, metadata: self.metadata.clone(), modified: self.modified }
    }

    pub fn is_unchanged(&self) -> bool {
        fs::symlink_metadata(&self.path).is_ok_and(|now| {
            now.is_file() && now.len() == self.bytes && now.modified().is_ok_and(|time| time == self.modified)
        })
    }
}

pub enum Verdict {
    Ours(Box<OwnFile>),
    Foreign,
    Gone,
}

/// The files of a batch that are ours.
pub struct Batch {
    pub id: BatchId,
    pub log: Option<OwnFile>,
    pub archive: Option<OwnFile>,
    pub summary: Option<OwnFile>,
}

impl Batch {
    /// The file that holds the batch's records.
    pub fn records(&self) -> Option<&OwnFile> {
        self.log.as_ref().or(self.archive.as_ref())
    }

    pub fn files(&self) -> impl Iterator<Item = &OwnFile> {
        [&self.log, &self.archive, &self.summary].into_iter().flatten()
    }

    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.bytes).sum()
    }

    /// When the log was last modified. A summary that has outlived its log has only its own time.
    pub fn modified(&self) -> Option<SystemTime> {
        let records = self.log.iter().chain(&self.archive).map(|file| file.modified).max();
        records.or(self.summary.as_ref().map(|summary| summary.modified))
    }
}

pub fn judge(path: &Path, is_ours: fn(File) -> io::Result<bool>) -> io::Result<Verdict> {
    let Some(file) = open_if_present(path)? else { return Ok(Verdict::Gone) };
    let metadata = file.metadata().map_err(failed("read", path))?;
    if !is_ours(file).map_err(failed("read", path))? {
        return Ok(Verdict::Foreign);
    }
    Ok(Verdict::Ours(Box::new(OwnFile {
        path: path.to_owned(),
        bytes: metadata.len(),
        modified: metadata.modified()?,
        metadata,
    })))
}

/// Whether the first line is a whole record in our format, as the header is. A runtime's
/// bare events have no `ts`, `agent` or `session`.
pub fn is_log(content: impl Read) -> io::Result<bool> {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "the fields only have to be there, with these types")]
    struct Record<'a> {
        ts: f64,
        agent: String,
        session: String,
        r#type: String,
        #[serde(borrow)]
        data: &'a RawValue,
    }
    let mut line = Vec::new();
    BufReader::new(content.take(MAX_FIRST_LINE)).read_until(b'\n', &mut line)?;
    let line = String::from_utf8_lossy(&line);
    let line = line.trim_start_matches('\u{feff}');
    // Serde would take an array of five values for the struct too.
    Ok(line.starts_with('{')
        && serde_json::from_str::<Record>(line).is_ok_and(|record| record.data.get().starts_with('{')))
}

pub fn is_archive(file: File) -> io::Result<bool> {
    match is_log(zstd::Decoder::new(file)?) {
        // An error that doesn't come from the system means that the content isn't zstd.
        Err(error) if error.raw_os_error().is_none() => Ok(false),
        verdict => verdict,
    }
}

pub fn is_summary(file: File) -> io::Result<bool> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    #[expect(dead_code, reason = "the fields only have to be there, with these types")]
    struct Summary {
        batch_id: String,
        totals: IgnoredAny,
        agents: Vec<IgnoredAny>,
    }
    let mut content = BufReader::new(file);
    let is_object = content.fill_buf()?.starts_with(b"{");
    match serde_json::from_reader::<_, Summary>(content) {
        Err(error) if error.is_io() => Err(error.into()),
        parsed => Ok(is_object && parsed.is_ok()),
    }
}

/// The batch that a draft or a lock's sidecar belongs to. A killed process leaves these behind.
pub fn leftover_of(name: &str, bytes: u64) -> Option<BatchId> {
    let (id, _) = match Draft::target_of(name) {
        Some(target) => split_name(target, &[LOG, ARCHIVE, SUMMARY])?,
        None => split_name(name, &[LOCK, GATE]).filter(|_| bytes == 0)?,
    };
    Some(id)
}
