//! Work on a thread of its own, as `lib/work.js` drives it.

use std::path::Path;

use napi::bindgen_prelude::Function;
use napi::{Error, Result};
use napi_derive::napi;
use observe_config::{Options, absolute};
use observe_sources::{Rules, log_at};

use super::{settings, threadsafe};
use crate::jobs::work::{Job, Outlet};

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
        let job = Job::start(threadsafe(bell)?, work);
        Ok(Self { job: job.map_err(|error| Error::from_reason(format!("a thread can't start: {error}")))? })
    }

    /// Starts work on the log that `path` names, with the rules that the host's settings give.
    pub(super) fn on_log(
        path: String,
        host: &str,
        bell: &Function<(), ()>,
        work: impl FnOnce(&Path, &Rules, &Outlet) -> std::result::Result<(), String> + Send + 'static,
    ) -> Result<Self> {
        let mut settings = settings(Options::default(), host)?;
        Self::start(bell, move |outlet| {
            let path = log_at(absolute(&settings.host.cwd, path));
            work(&path, &Rules::new(&mut settings)?, outlet)
        })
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
        self.job.set_input(text);
    }

    /// Passes on a key that the user has pressed.
    #[napi(catch_unwind)]
    pub fn press(&self, key: String) {
        self.job.press(key);
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.job.cancel();
    }
}
