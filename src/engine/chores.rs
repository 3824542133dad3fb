//! Work in the background when a batch opens: reading earlier summaries, then retention.
//! Nothing waits for it, and it stops when the batch ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::Context;
use super::channel::Courier;
use super::cleanup::Cleanup;
use crate::event::own::{Own, Warning};
use crate::store::batch_id::BatchId;
use crate::store::history;

pub struct Chores {
    cancel: Arc<AtomicBool>,
}

impl Chores {
    pub fn start(context: &Arc<Context>, id: &BatchId, courier: &Courier) -> Self {
        let chores = Self { cancel: Arc::default() };
        let (context, id, courier, cancel) =
            (Arc::clone(context), id.clone(), courier.clone(), Arc::clone(&chores.cancel));
        // Without a thread there is no history and no cleanup this time, and no harm either.
        let _ = thread::Builder::new().name("observe-chores".into()).spawn(move || {
            let medians = history::medians(&context.folder, &id);
            if !medians.is_empty() && !cancel.load(Relaxed) {
                courier.send_own("", "", Own::History { medians });
            }
            if let Some(failure) = clean_up(&context, &cancel).filter(|_| !cancel.load(Relaxed)) {
                courier.send_own("", "", Own::Warning(Warning::new("cleanup_failed", failure)));
            }
        });
        chores
    }

    pub fn cancel(&self) {
        self.cancel.store(true, Relaxed);
    }
}

/// Returns the first failure that concerns a batch. One of the folder as a whole is the writer's to tell.
fn clean_up(context: &Context, cancel: &AtomicBool) -> Option<String> {
    let Context { folder, rules, settings, .. } = context;
    let report =
        Cleanup { folder, rules, retention: settings.retention?, dry_run: false }.run(cancel, &|_| {});
    let failure = report.errors.into_iter().find(|failure| failure.batch_id.is_some())?;
    Some(format!("An old log could not be cleaned up: {}", failure.message))
}
