//! Work in the background when a batch opens: reading earlier summaries, then retention. Nothing waits for it.
//!
//! Both begin with a survey of the whole folder. A host that starts thousands of batches would spend most of its time
//! on those, so the larger the folder, the more batches share one survey.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use observe_model::own::{Own, Warning};
use observe_store::batch_id::BatchId;
use observe_store::history::History;

use super::Context;
use super::channel::EngineSender;
use crate::jobs::cleanup::Cleanup;

/// A survey is due once this observer has added this part to the folder's batches, or after [`SURVEY_INTERVAL`].
const GROWTH_SHARE: usize = 20;
const SURVEY_INTERVAL: Duration = Duration::from_mins(1);

pub struct BackgroundTasks {
    shared: Arc<Shared>,
    /// Set once the batch has ended that the latest history is for.
    batch_ended: Arc<AtomicBool>,
    cancel_cleanup: Arc<AtomicBool>,
    surveyed_at: Instant,
    batches_since_survey: usize,
}

struct Shared {
    context: Arc<Context>,
    to_engine: EngineSender,
    history: Mutex<History>,
    /// As the latest survey counted them.
    batches_in_folder: AtomicUsize,
}

impl BackgroundTasks {
    pub fn new(context: Arc<Context>, to_engine: EngineSender) -> Self {
        let (history, batches_in_folder) = Default::default();
        Self {
            shared: Arc::new(Shared { context, to_engine, history, batches_in_folder }),
            batch_ended: Arc::default(),
            cancel_cleanup: Arc::default(),
            surveyed_at: Instant::now(),
            batches_since_survey: 0,
        }
    }

    /// The batch `id` has just opened.
    pub fn start(&mut self, id: &BatchId) {
        std::mem::take(&mut self.batch_ended).store(true, Relaxed);
        self.batches_since_survey += 1;
        let surveys = self.batches_since_survey * GROWTH_SHARE >= self.shared.batches_in_folder.load(Relaxed)
            || self.surveyed_at.elapsed() >= SURVEY_INTERVAL;
        if surveys {
            std::mem::take(&mut self.cancel_cleanup).store(true, Relaxed);
            (self.surveyed_at, self.batches_since_survey) = (Instant::now(), 0);
        }
        let (shared, id) = (Arc::clone(&self.shared), id.clone());
        let (batch_ended, cancel) = (Arc::clone(&self.batch_ended), Arc::clone(&self.cancel_cleanup));
        // If the thread can't start, this batch just goes without history and cleanup.
        let _ = thread::Builder::new().name("observe-tasks".into()).spawn(move || {
            let Shared { context, to_engine, history, batches_in_folder } = &*shared;
            let mut history = history.lock().unwrap_or_else(PoisonError::into_inner);
            if surveys {
                let batches = context.folder.batches().unwrap_or_default();
                batches_in_folder.store(batches.len(), Relaxed);
                *history = History::of(batches);
            }
            let medians = history.open(&context.folder, id);
            drop(history);
            if !medians.is_empty() && !batch_ended.load(Relaxed) {
                to_engine.send_own("", "", Own::History { medians });
            }
            let failure = surveys.then(|| clean_up(context, &cancel)).flatten();
            if let Some(failure) = failure.filter(|_| !cancel.load(Relaxed)) {
                to_engine.send_own("", "", Own::Warning(Warning::new("cleanup_failed", failure)));
            }
        });
    }

    pub fn cancel(&self) {
        self.cancel_cleanup.store(true, Relaxed);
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
