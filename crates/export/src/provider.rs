//! Finds the provider that served a span's calls, as OpenTelemetry's conventions name it.

use foldhash::HashMap;
use observe_model::output::Span;
use observe_sources::SOURCES;

/// The provider of each session's latest call.
#[derive(Default)]
pub struct Providers(HashMap<String, String>);

impl Providers {
    /// Only a model call names its provider. Any other span gets the provider of its session's latest call.
    pub fn of(&mut self, span: &Span) -> Option<String> {
        let session = &span.who.session;
        let is_billed = span.charge.as_ref().is_some_and(|charge| charge.tally.billed().is_some());
        if let Some(provider) = &span.provider {
            self.0.insert(session.clone(), provider.clone());
        } else if is_billed
            && let Some(biller) = SOURCES.iter().find_map(|source| source.names().credit_provider)
        {
            self.0.entry(session.clone()).or_insert_with(|| biller.into());
        }
        self.0.get(session).cloned()
    }
}
