//! Follows a feature list on a thread of its own, so that a stalled disk holds up nothing else.
//!
//! It reads the whole file each time and compares the bytes: neither a rename, nor a rewrite within one tick of
//! the file's clock, nor a file that doesn't exist yet is then a special case.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use crate::event::emission::feature_list::{self, Entry};
use crate::event::own::Warning;
use crate::event::redact::Redactor;

const INTERVAL: Duration = Duration::from_millis(200);
/// A file that stays bad for this long is not merely half-written.
const PATIENCE: Duration = Duration::from_secs(5);
/// The longest that a flush waits for a fresh read.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(1);
const MAX_BYTES: u64 = 16 << 20;

pub type News = Result<Vec<Entry>, Warning>;

/// Its thread ends when it is dropped.
pub struct FeatureFile {
    requests: Sender<Sender<()>>,
    news: Receiver<News>,
}

impl FeatureFile {
    /// Wakes the calling thread whenever there is news.
    pub fn follow(path: PathBuf, redactor: Redactor) -> io::Result<Self> {
        let (requests, inbox) = crossbeam_channel::bounded(1);
        let (outbox, news) = crossbeam_channel::bounded(4);
        let engine = thread::current();
        let run = move || watch(&path, &redactor, &inbox, &outbox, &engine);
        thread::Builder::new().name("observe-features".into()).spawn(run)?;
        Ok(Self { requests, news })
    }

    pub fn take(&self) -> Option<News> {
        self.news.try_recv().ok()
    }

    /// Has the file read once more. On a stalled disk an earlier request is still waiting, and this one is not made.
    pub fn catch_up(&self) {
        let (reply, done) = crossbeam_channel::bounded(1);
        if self.requests.try_send(reply).is_ok() {
            let _ = done.recv_timeout(CATCH_UP_LIMIT);
        }
    }
}

fn watch(
    path: &Path,
    redactor: &Redactor,
    requests: &Receiver<Sender<()>>,
    outbox: &Sender<News>,
    engine: &Thread,
) {
    let tell = |news| {
        let _ = outbox.send(news);
        engine.unpark();
    };
    let (mut last_read, mut problem, mut bad_since, mut has_warned) = (None, None, None, false);
    let mut asker: Option<Sender<()>> = None;
    loop {
        match read(path) {
            Ok(bytes) if last_read.as_ref() == Some(&bytes) => {}
            Ok(bytes) => {
                problem = feature_list::parse(&bytes, redactor).map(|entries| tell(Ok(entries))).err();
                last_read = Some(bytes);
            }
            Err(error) => {
                problem = (error.kind() != io::ErrorKind::NotFound).then(|| error.to_string());
                last_read = None;
            }
        }
        match &problem {
            None => (bad_since, has_warned) = (None, false),
            Some(why) if !has_warned && bad_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE => {
                has_warned = true;
                let message =
                    format!("{} can't be used, so its last good state stands: {why}", path.display());
                tell(Err(Warning::new("feature_list_unreadable", message)));
            }
            Some(_) => {}
        }
        // Hanging up is the answer.
        drop(asker);
        asker = match requests.recv_timeout(INTERVAL) {
            Err(RecvTimeoutError::Disconnected) => return,
            request => request.ok(),
        };
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Asked first, since opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 16 MB"));
    }
    Ok(bytes)
}
