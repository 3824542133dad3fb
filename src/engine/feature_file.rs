//! Follows a feature list on a thread of its own, so that a stalled disk holds up nothing else.
//!
//! It reads the whole file each time and compares the bytes. So it needs no special case for a rename, for a rewrite
//! that leaves the modification time the same, or for a file that doesn't exist yet.

use std::io;
use std::path::{Path, PathBuf};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use observe_model::emission::feature_list::{self, Entry};
use observe_model::own::Warning;
use observe_redact::Redactor;

use crate::jobs::transcript_build::feature_list_bytes;

const INTERVAL: Duration = Duration::from_millis(200);
/// An unusable file causes a warning only after this long, since it may just be half written.
const WARN_AFTER: Duration = Duration::from_secs(5);
/// The longest that a flush waits for a fresh read.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(1);

type Update = Result<Vec<Entry>, Warning>;

/// Its thread ends when it is dropped.
pub struct FeatureFile {
    requests: Sender<Sender<()>>,
    updates: Receiver<Update>,
}

impl FeatureFile {
    /// Starts the thread, which unparks the calling thread whenever there is an update to take.
    pub fn follow(path: PathBuf, redactor: Redactor) -> io::Result<Self> {
        let (requests, inbox) = crossbeam_channel::bounded(1);
        let (outbox, updates) = crossbeam_channel::bounded(4);
        let engine = thread::current();
        let run = move || watch(&path, &redactor, &inbox, &outbox, &engine);
        thread::Builder::new().name("observe-features".into()).spawn(run)?;
        Ok(Self { requests, updates })
    }

    pub fn take(&self) -> Option<Update> {
        self.updates.try_recv().ok()
    }

    /// Waits for a fresh read of the file. Returns at once if an earlier request is still queued, as on a stalled disk.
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
    outbox: &Sender<Update>,
    engine: &Thread,
) {
    let send = |update| {
        let _ = outbox.send(update);
        engine.unpark();
    };
    let (mut last_read, mut problem, mut bad_since, mut warned) = (None, None, None, false);
    let mut reply: Option<Sender<()>> = None;
    loop {
        match feature_list_bytes(path) {
            Ok(bytes) if last_read.as_ref() == Some(&bytes) => {}
            Ok(bytes) => {
                problem = feature_list::parse(&bytes, redactor).map(|entries| send(Ok(entries))).err();
                last_read = Some(bytes);
            }
            Err(error) => {
                problem = (error.kind() != io::ErrorKind::NotFound).then(|| error.to_string());
                last_read = None;
            }
        }
        match &problem {
            None => (bad_since, warned) = (None, false),
            Some(why) if !warned && bad_since.get_or_insert_with(Instant::now).elapsed() >= WARN_AFTER => {
                warned = true;
                let message =
                    format!("{} can't be used, so its last good state stands: {why}", path.display());
                send(Err(Warning::new("feature_list_unreadable", message)));
            }
            Some(_) => {}
        }
        // Dropping the reply channel tells `catch_up` that the read is done.
        drop(reply);
        reply = match requests.recv_timeout(INTERVAL) {
            Err(RecvTimeoutError::Disconnected) => return,
            request => request.ok(),
        };
    }
}
