//! Finds the logs that a report covers, and adds up their books.

mod origin;
mod question;
mod shelf;

use std::collections::{HashMap, HashSet};
use std::io;

use observe_config::Settings;
use observe_model::report::Report;
use observe_reducer::report::{Accounts, compare};
use observe_sources::Rules;
use observe_store::folder::Folder;
use observe_store::transcripts::Transcripts;

use self::origin::{Item, Origin, Read};
pub use self::question::Question;
use super::follow::GoOn;
use super::parallel;

/// Where a report's calls are.
pub struct Coverage<'a> {
    pub folder: &'a Folder,
    pub transcripts: &'a [Transcripts],
    pub settings: &'a Settings,
    pub rules: &'a Rules,
}

impl Coverage<'_> {
    /// The second part is what the user should be told beside the files that can't be read.
    pub fn report(&self, question: &Question, go_on: GoOn) -> Result<(Report, Vec<String>), String> {
        let &Question { period, compares, ref by, ref zone } = question;
        let before = compares.then(|| period.previous(zone));
        let origins = self.origins(before.unwrap_or(period).since).map_err(|error| error.to_string())?;
        let items: Vec<_> =
            origins.iter().flat_map(|origin| origin.items.iter().map(move |item| (origin, item))).collect();

        let (mut logs, mut transcripts, mut to_keep) = (Vec::new(), Vec::new(), Vec::new());
        let (mut unreadable, mut notes) = (Vec::new(), Vec::new());
        for (index, result) in self.read_all(&items, go_on)?.into_iter().enumerate() {
            let mut read = result.unwrap_or_else(|why| Read { unreadable: Some(why), ..Read::default() });
            read.books.log = index;
            if items[index].0.is_runtimes() { &mut transcripts } else { &mut logs }.push(read.books);
            notes.extend(read.problems);
            unreadable.extend(read.unreadable);
            to_keep.push(read.to_keep);
        }
        // Many sessions share one database.
        let mut told = HashSet::new();
        for texts in [&mut unreadable, &mut notes] {
            texts.retain(|text| told.insert(text.clone()));
        }
        let mut accounts = Accounts::new(logs, transcripts);
        accounts.is_incomplete = !unreadable.is_empty();
        let comparison = before
            .map(|before| compare([before, period].map(|side| (question.words(side), &accounts, side))));

        // The cache holds no path or command, so the few logs that a finding quotes are read again.
        let mut quoted = HashMap::new();
        let report = accounts.report(period, by, zone, &mut |log, label| {
            let (origin, item) = items[log];
            let read = quoted.entry(log).or_insert_with(|| origin.read(item, self.rules, None).ok());
            read.as_ref()?.books.text_of(label).map(Into::into)
        });
        for origin in origins {
            let own = to_keep.drain(..origin.items.len()).collect();
            origin.keep(own);
        }
        Ok((Report { unreadable, comparison, ..report }, notes))
    }

    fn origins(&self, since: i64) -> io::Result<Vec<Origin>> {
        let of_runtime = |asked| Origin::of_transcripts(asked, since, self.settings, self.rules);
        let of_batches = Origin::of_batches(self.folder, since, self.settings, self.rules);
        [of_batches].into_iter().chain(self.transcripts.iter().map(of_runtime)).collect()
    }

    fn read_all(&self, items: &[(&Origin, &Item)], go_on: GoOn) -> Result<Vec<Result<Read, String>>, String> {
        let sizes = || items.iter().map(|(_, item)| item.bytes);
        let starts: Vec<_> = sizes().scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size))).collect();
        let all = sizes().sum();
        let results = parallel::map(
            items,
            |begun| go_on(starts.get(begun).copied().unwrap_or(all), Some(all)),
            |(origin, item)| origin.books_of(item, self.rules),
        );
        if results.len() < items.len() { Err("cancelled".into()) } else { Ok(results) }
    }
}
