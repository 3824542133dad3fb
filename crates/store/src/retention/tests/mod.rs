//! A folder to clean, and the hook behind `fault_point`.

mod faults;
mod policy;
mod processes;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::batch_id::BatchId;
use crate::lock::BatchLock;

const HEADER: &str =
    "{\"ts\":1,\"agent\":\"\",\"session\":\"\",\"type\":\"observe.start\",\"data\":{\"version\":1}}\n";
const SUMMARY: &str = r#"{"batchId":"b","totals":{},"agents":[]}"#;

/// The steps of archiving a crashed batch, in order.
const STEPS: [&str; 9] = [
    "summary written",
    "summarized",
    "created",
    "writing",
    "written",
    "synced",
    "verified",
    "renamed",
    "removed",
];

type Hook = Box<dyn FnMut(&str) -> io::Result<()>>;

thread_local! {
    static HOOK: RefCell<Option<Hook>> = const { RefCell::new(None) };
}

pub fn fault_point(step: &'static str) -> io::Result<()> {
    HOOK.with_borrow_mut(|hook| hook.as_mut().map_or(Ok(()), |hook| hook(step)))
}

/// Runs `fault` the first time that this thread's cleanup reaches the step.
fn at_step(step: &str, fault: impl FnOnce() -> io::Result<()> + 'static) {
    let (step, mut fault) = (step.to_owned(), Some(fault));
    HOOK.set(Some(Box::new(move |at| fault.take_if(|_| at == step).map_or(Ok(()), |fault| fault()))));
}

fn defaults() -> Policy {
    RetentionOptions::default().into()
}

fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

fn id(name: &str) -> BatchId {
    BatchId::parse(name).unwrap()
}

/// A log of about 110 bytes a record.
fn log(records: u32) -> Vec<u8> {
    let mut text = HEADER.to_owned();
    for n in 0..records {
        let data = format!(r#"{{"text":"{:016x}"}}"#, xxh3_64(&n.to_le_bytes()));
        writeln!(
            text,
            r#"{{"ts":{n},"agent":"Ripley","session":"s","type":"assistant.message","data":{data}}}"#
        )
        .unwrap();
    }
    text.into_bytes()
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

fn task() -> Task<'static> {
    static NEVER: AtomicBool = AtomicBool::new(false);
    Task {
        dry_run: false,
        now: SystemTime::now(),
        cancel: &NEVER,
        on_progress: &|_| {},
        summarize: &|_| Ok(SUMMARY.into()),
    }
}

fn actions(report: &CleanupReport) -> Vec<String> {
    report.actions.iter().map(|action| format!("{:?} {}", action.action, action.file)).collect()
}

fn skipped(report: &CleanupReport) -> Vec<String> {
    report.skipped.iter().map(|skipped| format!("{:?} {}", skipped.reason, skipped.file)).collect()
}

struct Logs {
    folder: Folder,
    start: SystemTime,
    _root: TempDir,
}

impl Logs {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { folder: Folder::at(root.path().to_owned()), start: SystemTime::now(), _root: root }
    }

    /// Holds batch `b`, which ended well two days ago.
    fn with_batch(records: u32) -> Self {
        let logs = Self::new();
        logs.put_batch("b", &log(records), 2);
        logs
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>, days_old: u64) {
        let mut file = File::create(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        file.set_modified(self.start - days(days_old)).unwrap();
    }

    /// A batch that ended well.
    fn put_batch(&self, name: &str, content: &[u8], days_old: u64) {
        self.put(&format!("{name}.jsonl"), content, days_old);
        self.put(&format!("{name}-summary.json"), SUMMARY, days_old);
    }

    fn clean(&self) -> CleanupReport {
        self.clean_with(&defaults())
    }

    fn clean_with(&self, policy: &Policy) -> CleanupReport {
        let report = cleanup(&self.folder, policy, task());
        assert_eq!(report.errors, []);
        report
    }

    fn contents(&self) -> BTreeMap<String, (Vec<u8>, SystemTime)> {
        let read = |(_, name, metadata): (_, String, fs::Metadata)| {
            // Windows won't let a locked sidecar be read.
            let content = if metadata.len() == 0 { Vec::new() } else { fs::read(self.path(&name)).unwrap() };
            (name, (content, metadata.modified().unwrap()))
        };
        self.folder.regular_files().unwrap().into_iter().map(read).collect()
    }

    fn names(&self) -> Vec<String> {
        self.contents().into_keys().collect()
    }

    fn size(&self) -> u64 {
        self.folder.regular_files().unwrap().iter().map(|(.., metadata)| metadata.len()).sum()
    }

    /// What a reader would get: the log, or failing that its archive, unpacked.
    fn records(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.log_path(&id(name)))
            .or_else(|_| zstd::decode_all(File::open(self.folder.archive_path(&id(name)))?))
            .unwrap()
    }
}

/// Reopens a batch as an observer does, and appends a line.
fn append(folder: &Folder, name: &str, line: &[u8]) -> BatchLock {
    let lock = BatchLock::for_writing(folder, &id(name)).unwrap().unwrap();
    folder.open_log(&id(name)).unwrap().write_all(line).unwrap();
    lock
}
