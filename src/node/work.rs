//! Work on a thread of its own, as `lib/work.js` drives it.

use napi::bindgen_prelude::Function;
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Error, Result};
use napi_derive::napi;

use crate::engine::work::{Job, Outlet};

#[napi]
pub struct Work {
    job: Job,
}

impl Work {
    /// `bell` is called whenever there is something to pull.
    pub(super) fn start(
        bell: &Function<(), ()>,
        work: impl FnOnce(&Outlet) -> std::result::Result<(), String> + Send + 'static,
    ) -> Result<Self> {
        // Weak, so that work that nobody waits for lets the process end.
        let bell = bell.build_threadsafe_function::<()>().weak::<true>().max_queue_size::<1>().build()?;
        let ring = move || _ = bell.call((), ThreadsafeFunctionCallMode::NonBlocking);
        let job = Job::start(ring, work);
        Ok(Self { job: job.map_err(|error| Error::from_reason(format!("a thread can't start: {error}")))? })
    }
}

#[napi]
impl Work {
    /// The queued items, each as its kind and its text.
    #[napi(catch_unwind)]
    pub fn pull(&self) -> Vec<(&'static str, String)> {
        self.job.pull()
    }

    /// Passes on something that changes while the work runs.
    #[napi(catch_unwind)]
    pub fn tell(&self, text: String) {
        self.job.tell(text);
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.job.cancel();
    }
}
