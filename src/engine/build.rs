//! A batch as a build: logs each emission, published or derived, and tells listeners of it.

use super::Context;
use super::batch::Batch;
use super::feature_file::FeatureFile;
use crate::config::{Capture, absolute};
use crate::event::emission::Draft;
use crate::event::own::{Own, Warning};
use crate::state::build::derive::Deriver;

/// What the `build` option adds to a batch.
pub struct Deriving {
    pub deriver: Deriver,
    file: Option<FeatureFile>,
}

impl Batch {
    pub fn start_build(&mut self) {
        let Context { settings, rules, .. } = &*self.context;
        let Some(mut options) = settings.build.clone() else { return };
        options.name = options.name.map(|name| rules.redactor.redact(&name).into());
        let path = options.feature_list.as_ref().map(|path| absolute(&settings.host.cwd, path));
        let file = path.map(|path| FeatureFile::follow(path, rules.redactor.clone())).transpose();
        let file = file.unwrap_or_else(|error| {
            self.warn(Warning::new(
                "feature_list_unreadable",
                format!("The feature list can't be followed: {error}"),
            ));
            None
        });
        self.deriving = Some(Box::new(Deriving { deriver: Deriver::new(&options, &self.state), file }));
        self.log_derived();
        // So that what passes already is known before any work is.
        self.poll_build(true);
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
            deriving.deriver.review();
            self.log_derived();
        }
    }

    /// Listeners have been told of a derived build's start before the harness can publish one.
    fn admit(&self, draft: Draft) -> Result<Draft, String> {
        if self.deriving.is_some() && self.state.build.is_second_start(&draft.body) {
            return Err("the `build` option has sent `build_started`; give the name as `build.name`".into());
        }
        Ok(draft)
    }

    /// Takes in the feature list and the passing of time. With `is_flush`, waits for a fresh read and holds nothing back.
    pub fn poll_build(&mut self, is_flush: bool) {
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
            deriving.deriver.lose(session, &self.state);
            self.log_derived();
        }
    }

    /// Nothing is derived after this.
    pub fn finish_build(&mut self, ts: i64) {
        if self.deriving.is_some() {
            self.advance(ts);
        }
        self.poll_build(true);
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
