//! `squad-observe list` on a runtime's transcripts.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use observe_model::listing::BatchRow;
use observe_sources::{Presence, TranscriptFile, presence};
use observe_store::reader::Reading;
use observe_store::scan::{Access, Scanner};
use observe_store::transcripts::Transcripts;

use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::list::{Dated, read_row};
use crate::clock::to_ms;

const MAX_THREADS: usize = 8;

/// A row for each session that is running or was written since `cutoff`.
///
/// The runtime keeps no summaries and we write nothing there, so every log is read: on all cores, and
/// without its tools' output.
pub fn rows(transcripts: &Transcripts, cutoff: i64, context: &Context) -> Outcome<Vec<Dated>> {
    let (files, next) = (transcripts.files()?, AtomicUsize::new(0));
    let (rules, outlet) = (&context.rules, context.outlet);
    let surroundings = transcripts.source.files().surroundings_of_many(&transcripts.dir, rules);
    // A session's row, and why the runtime's other files could add nothing to it.
    let figures =
        |TranscriptFile { log, .. }: &TranscriptFile| -> Result<(BatchRow, Option<String>), String> {
            let mut reading =
                Reading::within(surroundings(log), Scanner::open(log, Access::Stream)?, rules, Some(log));
            reading.records.in_brief = Some(transcripts.source.files());
            Ok((read_row(&mut reading, cutoff, |_, _| true)?, reading.records.note().map(Into::into)))
        };
    let is_wanted = |file: &&TranscriptFile| {
        (to_ms(file.modified) >= cutoff || presence(&file.log) == Presence::Running)
            && transcripts.includes(file)
    };
    let share = || -> Vec<_> {
        let take = || files.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| outlet.check().is_ok());
        std::iter::from_fn(take).filter(is_wanted).map(|file| (file, figures(file))).collect()
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let mut read = thread::scope(|scope| {
        // Without a thread to spare, this one does it all.
        let others: Vec<_> =
            (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, share)).collect();
        let mut read = share();
        for other in others {
            read.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        read
    });
    outlet.check()?;
    read.sort_by_key(|(file, _)| &file.id);
    if let Some(note) = read.iter().find_map(|(_, figures)| figures.as_ref().ok()?.1.as_ref()) {
        context.note(note)?;
    }
    let row = |(file, figures): (&TranscriptFile, Result<(BatchRow, _), String>)| {
        let row = BatchRow {
            batch_id: rules.redactor.redact(&file.id).into(),
            log_path: Some(file.log.display().to_string()),
            bytes: file.bytes,
            ..figures.map(|(row, _)| row).or_else(|why| context.note(&why).map(|()| BatchRow::default()))?
        };
        Ok(Dated { row, modified: to_ms(file.modified) })
    };
    read.into_iter().map(row).collect()
}
