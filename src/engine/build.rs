//! A batch as a build: logs each emission, published or derived, and tells listeners of it.

use observe_config::{Capture, absolute};
use observe_model::emission::Draft;
use observe_model::own::{Own, Warning};
use observe_reducer::build::derive::Deriver;

use super::Context;
use super::batch::Batch;
use super::feature_file::FeatureFile;

/// What the `build` option adds to a batch.
pub struct Deriving {
    pub deriver: Deriver,
    file: Option<FeatureFile>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuildPoll {
    /// Takes only what is ready.
    Tick,
    /// Waits for a fresh read of the feature list, and holds no emission back.
    Flush,
}

impl Batch {
    pub fn start_build(&mut self) {
        let Context { settings, rules, .. } = &*self.context;
        let Some(mut options) = settings.build.clone() else { return };
        options.name = options.name.map(|name| rules.redactor.redact(&name).into());
        let path = options.feature_list.as_ref().map(|path| absolute(&settings.host.cwd, path));
        let file = path.map(|path| FeatureFile::follow(path, rules.redactor.clone())).transpose();
        let file = file.unwrap_or_else(|error| {
            let message = format!("The feature list can't be followed: {error}");
            self.warn(Warning::new("feature_list_unreadable", message));
            None
        });
        self.deriving = Some(Box::new(Deriving { deriver: Deriver::new(&options, &self.state), file }));
        self.log_derived();
        // The feature list is read at once, so that features which already pass are not credited to the work that
        // follows.
        self.poll_build(BuildPoll::Flush);
    }

    /// `json` is redacted and bounded, or `None` if it could not be read.
    pub fn publish(&mut self, ts: i64, json: Option<&str>) {
        let draft = match Draft::parse(json.unwrap_or_default()).and_then(|draft| self.admit(draft)) {
            Ok(draft) => draft,
            Err(problem) => {
                return self
                    .warn(Warning::new("invalid_emission", format!("An emission was refused: {problem}")));
            }
        };
        self.advance(ts);
        if let Some(id) =
            draft.head.id.as_ref().filter(|id| self.state.build.has_id(id, &self.id().to_string()))
        {
            let message = format!("An emission's `id`, {id}, is taken, so it was given a new one.");
            self.warn(Warning::new("duplicate_emission_id", message));
        }
        self.log_emission(draft, true);
        if let Some(deriving) = &mut self.deriving {
            deriving.deriver.note_published();
            self.log_derived();
        }
    }

    /// Refuses a published `build_started` if the `build` option is on, since listeners have already had the derived
    /// one.
    fn admit(&self, draft: Draft) -> Result<Draft, String> {
        if self.deriving.is_some() && self.state.build.is_second_start(&draft.body) {
            return Err("the `build` option has sent `build_started`; give the name as `build.name`".into());
        }
        Ok(draft)
    }

    /// Derives emissions from changes to the feature list and from the passing of time.
    pub fn poll_build(&mut self, poll: BuildPoll) {
        let is_flush = poll == BuildPoll::Flush;
        let keeps_text = self.context.settings.capture != Capture::Metadata;
        let Some(deriving) = &mut self.deriving else { return };
        deriving.deriver.advance(is_flush, &self.state);
        if let Some(file) = deriving.file.as_ref().filter(|_| is_flush) {
            file.catch_up();
        }
        self.log_derived();
        while let Some(deriving) = &mut self.deriving
            && let Some(news) = deriving.file.as_ref().and_then(FeatureFile::take)
        {
            match news.map(|entries| deriving.deriver.read_list(entries, keeps_text, &self.state)) {
                Ok(Some(change)) => self.log_own(self.ts, "", "", Own::Features(change)),
                Ok(None) => {}
                Err(warning) => self.warn(warning),
            }
            self.log_derived();
        }
    }

    pub fn end_build_session(&mut self, session: &str) {
        if let Some(deriving) = &mut self.deriving {
            deriving.deriver.end_lost_session(session, &self.state);
            self.log_derived();
        }
    }

    /// Nothing is derived after this.
    pub fn finish_build(&mut self, ts: i64) {
        if self.deriving.is_some() {
            self.advance(ts);
        }
        self.poll_build(BuildPoll::Flush);
        if let Some(deriving) = &mut self.deriving {
            deriving.deriver.finish(&self.state);
            self.log_derived();
        }
        self.deriving = None;
    }

    pub fn log_derived(&mut self) {
        while let Some(draft) = self.deriving.as_mut().and_then(|deriving| deriving.deriver.next(&self.state))
        {
            self.log_emission(draft, false);
        }
    }

    fn log_emission(&mut self, draft: Draft, published: bool) {
        let mut own =
            Own::Emission(self.state.build.seal(draft, published, self.ts, &self.id().to_string()).into());
        if self.context.settings.capture == Capture::Metadata {
            own.strip_build_text();
        }
        self.log_own(self.ts, "", "", own);
        self.count_line();
    }
}
