//! The redactor and the prices that the settings ask for.

use observe_config::Settings;
use observe_config::export::Plan;
use observe_config::file::Pattern;
use observe_redact::{Redactor, Salt, check_pattern};

use crate::SOURCES;
use crate::price::Pricer;

/// What the user's settings mean for events, whether they arrive live or in a log that something else wrote.
#[derive(Clone)]
pub struct Rules {
    pub redactor: Redactor,
    pub pricer: Pricer,
}

impl Rules {
    /// Those of a user who has set nothing.
    pub fn built_in() -> Self {
        let redactor = Redactor::new(&[], []).expect("there is no pattern").keeping(fixed_words());
        Self { redactor, pricer: Pricer::default() }
    }

    /// For reading logs, where a masked name need only keep its tag until the reading ends.
    pub fn new(settings: &mut Settings) -> Result<Self, String> {
        Self::salted(settings, Salt::default())
    }

    /// A bad pattern in the options is an error; one in the config file joins the settings' problems.
    pub fn salted(settings: &mut Settings, salt: Salt) -> Result<Self, String> {
        let mut patterns = settings.redact.clone();
        for (index, pattern) in patterns.iter().enumerate() {
            check_pattern(pattern).map_err(|problem| format!("`redact[{index}]`: {problem}"))?;
        }
        for Pattern { text, place } in &settings.redact_from_file {
            match check_pattern(text) {
                Ok(()) => patterns.push(text.clone()),
                Err(problem) => settings.problems.push(format!("{place} is ignored: {problem}")),
            }
        }
        let credentials = settings.export.iter().flat_map(Plan::credentials);
        let redactor = Redactor::new(&patterns, settings.host.env.clone().into_iter().chain(credentials))
            .map_err(|problem| format!("`redact`: {problem}"))?
            .keeping(fixed_words())
            .salted(salt);
        Ok(Self { redactor, pricer: Pricer::new(settings) })
    }
}

fn fixed_words() -> impl Iterator<Item = (&'static str, &'static str)> {
    SOURCES.iter().flat_map(|source| source.names().fixed_words).copied()
}
