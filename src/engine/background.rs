//! Work in the background when a batch opens: reading earlier summaries, then retention.
//! Nothing waits for it, and it stops when the batch ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use observe_model::own::{Own, Warning};
use observe_store::batch_id::BatchId;
use observe_store::history;

use super::Context;
use super::channel::EngineSender;
use crate::jobs::cleanup::Cleanup;

pub struct BackgroundTasks {
    cancel: Arc<AtomicBool>,
}

impl BackgroundTasks {
    pub fn start(context: &Arc<Context>, id: &BatchId, to_engine: &EngineSender) -> Self {
        let tasks = Self { cancel: Arc::default() };
        let (context, id, to_engine, cancel) =
            (Arc::clone(context), id.clone(), to_engine.clone(), Arc::clone(&tasks.cancel));
        // If the thread can't start, this batch just goes without history and cleanup.
        let _ = thread::Builder::new().name("observe-tasks".into()).spawn(move || {
            let medians = history::medians(&context.folder, &id);
            if !medians.is_empty() && !cancel.load(Relaxed) {
                to_engine.send_own("", "", Own::History { medians });
            }
            if let Some(failure) = clean_up(&context, &cancel).filter(|_| !cancel.load(Relaxed)) {
                to_engine.send_own("", "", Own::Warning(Warning::new("cleanup_failed", failure)));
            }
        });
        tasks
    }

    pub fn cancel(&self) {
        self.cancel.store(true, Relaxed);
    }
}

/// Returns the first failure that concerns one batch. If the whole folder is unusable, the writer warns of that.
fn clean_up(context: &Context, cancel: &AtomicBool) -> Option<String> {
    let Context { folder, rules, settings, .. } = context;
    let report =
        Cleanup { folder, rules, retention: settings.retention?, dry_run: false }.run(cancel, &|_| {});
    let failure = report.errors.into_iter().find(|failure| failure.batch_id.is_some())?;
    Some(format!("An old log could not be cleaned up: {}", failure.message))
}
