//! The batch being written: each record goes into the next chunk and through the reducer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use observe_capture::Fit;
use observe_config::Capture;
use observe_config::budget::Budget;
use observe_config::file::without_folder;
use observe_export::{CLOSE_LIMIT, Exporter};
use observe_model::clue::Clue;
use observe_model::gap::Gap;
use observe_model::output::Output;
use observe_model::own::{ENGINE_STALLED, EndReason, Header, Losses, Own, Warning};
use observe_model::record::Record;
use observe_model::snapshot::{Snapshot, Summary};
use observe_model::text::plain;
use observe_reducer::State;
use observe_sources::{Recorder, Rules};
use observe_store::batch_id::BatchId;
use observe_store::shortfall::Shortfall;
use observe_store::writer::{Chunk, Past, Writer, usage_of};

use super::Context;
use super::build::{BuildPoll, Deriving};
use super::channel::EVENTS_PER_WRITE;
use super::renames::Renames;

const MAX_CHUNK_BYTES: usize = 512 << 10;

pub struct Batch {
    pub state: State,
    pub chunk: Chunk,
    /// Whether anything has changed since the last snapshot that listeners were told of.
    pub is_dirty: bool,
    pub deriving: Option<Box<Deriving>>,
    pub context: Arc<Context>,
    writer: Writer,
    exporter: Option<Box<Exporter>>,
    outputs: Vec<Output>,
    renames: Renames,
    lines: u64,
    /// The time of the latest record or tick.
    pub ts: i64,
    /// What this run has lost so far. Its last record will hold these counts.
    losses: Losses,
    /// The writer's count of events whose lines were lost, as of the last poll.
    lost_lines: u64,
}

impl Batch {
    pub fn open(context: Arc<Context>, id: BatchId, ts: i64) -> Self {
        let settings = &context.settings;
        let rules = Rules { redactor: context.rules.redactor.sparing_names(), ..context.rules.clone() };
        let header = Header {
            capture: settings.capture,
            slow_after_ms: settings.slow_after_ms,
            budget: settings.budget.as_ref().map(|budget| as_logged(budget, &context)),
            tracing: context.export.as_ref().and_then(|export| export.tracing()),
            ..Header::default()
        };
        let heartbeat = Arc::clone(&context.counts.heartbeat);
        let (mut writer, past) =
            Writer::open(context.folder.clone(), id, ts, header.clone(), rules, heartbeat);
        let Past { state, lines, shortfall } = past.unwrap_or_default();
        let exporter = (context.export.clone())
            .map(|export| Box::new(Exporter::for_run(export, &state, &writer.id.to_string(), ts)));
        let header = Own::Start(Header { batch_id: writer.id.to_string(), ..header });
        let chunk = writer.chunk(ts);
        let mut batch = Self {
            renames: Renames::new(&state, &context.rules.redactor),
            state,
            chunk,
            is_dirty: true,
            deriving: None,
            context,
            writer,
            exporter,
            outputs: Vec::new(),
            lines,
            ts,
            losses: Losses::default(),
            lost_lines: 0,
        };
        // The writer itself writes this record, ahead of whatever first reaches the disk.
        batch.apply_own(ts, "", "", header);
        if let Some(shortfall) = shortfall {
            batch.warn(shortfall.warning());
            if let Shortfall::Summarized { totals, .. } = shortfall {
                batch.log_own(ts, "", "", Own::Gap(totals));
            }
        }
        batch.poll();
        batch.start_build();
        batch
    }

    pub fn change_budget(&mut self, budget: Option<&Budget>) {
        let budget = budget.map(|budget| as_logged(budget, &self.context));
        if budget.as_ref() != self.state.budget() {
            self.log_own(self.ts, "", "", Own::Budget { budget });
        }
    }

    pub fn id(&self) -> &BatchId {
        &self.writer.id
    }

    /// Adds the line that `recorder` has just written, and applies its records.
    #[inline]
    pub fn log_event(&mut self, recorder: &mut Recorder, fit: Fit, mut clues: Vec<Clue>) {
        self.chunk.bytes.extend_from_slice(recorder.capturer.bytes());
        self.losses.altered_events += u64::from(fit == Fit::Reduced);
        recorder.read(self.lines + 1, |records| {
            self.apply(records);
            let Record { ts, agent, session, .. } = records[0];
            if let Some(renamed) = self.renames.record_for(agent, &self.context.rules.redactor) {
                self.log_own(ts, agent, session, renamed);
            }
            self.count_line();
            for record in records {
                let Some(deriving) = &mut self.deriving else { break };
                deriving.deriver.observe(record, Clue::take_for(&record.event, &mut clues), &self.state);
                self.log_derived();
            }
        });
    }

    /// Counts the event or emission that was just applied, so that a gap record can report it if its chunk is lost. A
    /// full chunk goes to the writer.
    #[inline]
    pub fn count_line(&mut self) {
        self.chunk.contents.events += 1;
        if self.chunk.contents.events >= EVENTS_PER_WRITE || self.chunk.bytes.len() >= MAX_CHUNK_BYTES {
            self.write();
        }
    }

    pub fn log_own(&mut self, ts: i64, agent: &str, session: &str, own: Own) {
        own.write_line(ts, agent, session, &mut self.chunk.bytes);
        self.apply_own(ts, agent, session, own);
    }

    fn apply_own(&mut self, ts: i64, agent: &str, session: &str, own: Own) {
        self.apply(&[Record::of_own(own, ts, self.lines + 1, agent, session)]);
    }

    /// Applies the records of one line.
    #[inline]
    fn apply(&mut self, records: &[Record]) {
        (self.lines, self.ts, self.is_dirty) = (records[0].line, records[0].ts, true);
        self.state.apply(records, &mut self.outputs);
        self.dispatch();
    }

    pub fn advance(&mut self, ts: i64) {
        self.ts = ts;
        self.state.advance(ts, &mut self.outputs);
        self.dispatch();
    }

    #[inline]
    fn dispatch(&mut self) {
        if self.outputs.is_empty() {
            return;
        }
        self.is_dirty = true;
        for output in std::mem::take(&mut self.outputs) {
            if let Some(exporter) = &mut self.exporter {
                exporter.take(&output, &self.state);
            }
            self.chunk.contents.usage.extend(usage_of(&output));
            match output {
                Output::Span(_) => {}
                Output::Diagnostic(diagnostic) => self.context.mailbox.notify("diagnostic", &diagnostic),
                Output::Warning(warning) => self.context.mailbox.notify("warning", &warning),
                Output::Budget(event) => self.context.mailbox.notify("budget", &event),
                Output::Emission(emission) => self.context.mailbox.notify("emission", &emission),
                Output::Stop(stop) => self.context.mailbox.notify("stop", &stop),
            }
        }
    }

    /// Tells listeners of trouble that only the engine knows of, and logs it.
    pub fn warn(&mut self, Warning { code, message }: Warning) {
        let mut warning =
            Warning { code, message: plain(&self.context.rules.redactor.redact(&message), 600) };
        self.context.mailbox.notify("warning", &warning);
        if self.context.settings.capture == Capture::Metadata {
            // The message may hold a path.
            warning.message = match &*warning.code {
                "bad_config" => without_folder(&warning.message).into(),
                code => code.replace('_', " "),
            };
        }
        self.log_own(self.ts, "", "", Own::Warning(warning));
    }

    /// Hands the chunk to the writer.
    pub fn write(&mut self) {
        let next = self.writer.chunk(self.ts);
        self.writer.append(std::mem::replace(&mut self.chunk, next));
    }

    /// Collects the warnings and the counts of losses from the writer, the exporters and the JS thread.
    pub fn poll(&mut self) {
        self.poll_build(BuildPoll::Tick);
        self.writer.poll();
        if self.writer.has_gap_to_write() {
            self.write();
        }
        for warning in std::mem::take(&mut self.writer.warnings) {
            self.warn(warning);
        }
        let undelivered = self.poll_exporter();
        let counts = &self.context.counts;
        let new = Losses {
            dropped_events: counts.dropped_events.swap(0, Relaxed),
            refused_events: counts.refused_events.swap(0, Relaxed),
            altered_events: counts.altered_events.swap(0, Relaxed),
            dropped_notifications: self.context.mailbox.take_dropped_notes(),
            ..undelivered
        };
        self.is_dirty |= new != Losses::default() || self.lost_lines != self.writer.dropped_events;
        let is_first_drop = new.dropped_events > 0 && self.losses.dropped_events == 0;
        (self.losses, self.lost_lines) =
            (self.losses.zip(new, u64::saturating_add), self.writer.dropped_events);
        if is_first_drop {
            let message = "The engine fell behind and events were dropped, uncounted.";
            self.warn(Warning::new(ENGINE_STALLED, message));
        }
    }

    /// Queues the metrics that are due, and returns how many items went undelivered since the last poll.
    fn poll_exporter(&mut self) -> Losses {
        let Some(exporter) = &mut self.exporter else { return Losses::default() };
        exporter.flush_due(self.ts);
        let (losses, warnings) = exporter.take_losses();
        for warning in warnings {
            self.warn(warning);
        }
        losses
    }

    /// Whether any lines are still to be written, or the writer has yet to report on them.
    pub fn is_writing(&self) -> bool {
        !self.chunk.bytes.is_empty() || !self.writer.is_idle()
    }

    /// Waits until all so far is in the file, or the disk has stalled.
    pub fn flush(&mut self) {
        self.poll_build(BuildPoll::Flush);
        self.write();
        self.writer.drain();
        self.poll();
    }

    pub fn snapshot(&self) -> Snapshot {
        let unlogged = Losses { dropped_events: self.losses.dropped_events + self.lost_lines, ..self.losses };
        let earlier = &self.context.mailbox.latest().parcel.snapshot;
        Snapshot { batch_id: self.id().to_string(), ..self.state.snapshot_after(earlier, unlogged) }
    }

    /// Ends the batch with its last record and its summary.
    pub fn finish(&mut self, ts: i64, reason: EndReason) -> Summary {
        self.finish_build(ts);
        self.flush();
        let losses = std::mem::take(&mut self.losses);
        self.chunk.ends_run = true;
        let mut summary = self.log_end(ts, reason, losses);
        if let Some(exporter) = &mut self.exporter {
            exporter.end(&summary, &self.state);
        }
        // Only a close waits for the receivers. When another batch follows, it counts whatever goes undelivered later.
        if let Some(export) = self.context.export.clone().filter(|_| reason != EndReason::NextBatch) {
            // The process may be killed during the wait, so the log and the summary are whole before it.
            self.writer.write_interim_summary(summary.to_json());
            export.drain(CLOSE_LIMIT);
            export.stop();
            let losses = self.poll_exporter();
            if losses != Losses::default() || !self.chunk.bytes.is_empty() {
                summary = self.log_end(ts, reason, losses);
            }
        }
        if !self.writer.finish(summary.to_json()) {
            summary.summary_path = None;
        }
        for warning in std::mem::take(&mut self.writer.warnings) {
            self.context.mailbox.notify("warning", &warning);
        }
        summary
    }

    /// Logs the run's last record, waits for the writer, and returns the summary as of then.
    fn log_end(&mut self, ts: i64, reason: EndReason, losses: Losses) -> Summary {
        self.log_own(ts, "", "", Own::End { reason, losses });
        // A reader works out the usage of the spans that this record closes from the record itself, so no gap record
        // needs to carry that usage.
        self.chunk.contents = Gap::default();
        self.write();
        self.writer.drain();
        self.lost_lines = self.writer.dropped_events + self.writer.pending_events;

        let (log, file) =
            (self.context.folder.log_path(self.id()), self.context.folder.summary_path(self.id()));
        Summary::new(self.snapshot(), Some(&log), Some(&file))
    }
}

/// With its agents' names as the log has them.
fn as_logged(budget: &Budget, context: &Context) -> Budget {
    budget.renamed(|name: &str| observe_capture::name(name, &context.rules.redactor).into_owned())
}
