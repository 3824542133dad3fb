//! `squad-observe list` on a runtime's transcripts.

use observe_config::period::Period;
use observe_model::listing::BatchRow;
use observe_sources::{Presence, TranscriptFile, presence};
use observe_store::reader::Reading;
use observe_store::scan::{Access, Scanner};
use observe_store::transcripts::Transcripts;

use crate::cli::Outcome;
use crate::cli::context::Context;
use crate::cli::list::{Dated, read_row};
use crate::clock::to_ms;
use crate::jobs::parallel;

/// A row for each session that is running or was written since `period` began.
///
/// The runtime keeps no summaries and we write nothing there, so every log is read: on all cores, and
/// without its tools' output.
pub fn rows(transcripts: &Transcripts, period: Period, context: &Context) -> Outcome<Vec<Dated>> {
    let files = transcripts.files()?;
    let (rules, outlet) = (&context.rules, context.outlet);
    let surroundings = transcripts.source.files().surroundings_of_many(&transcripts.dir, rules);
    // A session's row, and why the runtime's other files could add nothing to it.
    let figures =
        |TranscriptFile { log, .. }: &TranscriptFile| -> Result<(BatchRow, Option<String>), String> {
            let mut reading =
                Reading::within(surroundings(log), Scanner::open(log, Access::Stream)?, rules, Some(log));
            reading.records.in_brief = Some(transcripts.source.files());
            Ok((read_row(&mut reading, period, |_, _| true)?, reading.records.note().map(Into::into)))
        };
    let is_wanted = |file: &&TranscriptFile| {
        (to_ms(file.modified) >= period.since || presence(&file.log) == Presence::Running)
            && transcripts.includes(file)
    };
    let read =
        parallel::map(&files, |_| outlet.check().is_ok(), |file| is_wanted(&file).then(|| figures(file)));
    let mut read: Vec<_> =
        files.iter().zip(read).filter_map(|(file, figures)| Some((file, figures?))).collect();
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
