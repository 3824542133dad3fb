//! The engine: one thread that owns all state, between the JS thread and the writer.

mod background;
mod batch;
mod build;
mod catch_up;
pub mod channel;
mod feature_file;
pub mod mailbox;
pub mod packet;
pub mod parcel;
mod renames;
mod run;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use observe_config::Settings;
use observe_export::{ExportThread, Mode};
use observe_model::own::EndReason;
use observe_model::snapshot::Snapshot;
use observe_redact::Salt;
use observe_sources::Rules;
use observe_store::batch_id::BatchId;
use observe_store::folder::Folder;
use observe_store::salt;

use self::channel::{EngineSender, Message, Producer, SharedCounts};
use self::mailbox::Mailbox;
use self::run::Engine;
use crate::clock::now_ms;

/// The longest that the end of a process or worker is held up.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// What stays the same from one batch to the next.
pub struct Context {
    pub settings: Settings,
    pub rules: Rules,
    pub folder: Folder,
    pub counts: Arc<SharedCounts>,
    pub mailbox: Mailbox,
    /// `None` unless export is turned on.
    pub export: Option<Arc<ExportThread>>,
}

/// What the JS thread uses to reach an engine.
pub struct Handle {
    pub producer: Producer,
    pub context: Arc<Context>,
}

pub enum StartError {
    BadOption(String),
    NoThread(std::io::Error),
}

impl Handle {
    /// Writes no file: the writer thread opens the log. `bell` tells JS to pull from the mailbox.
    pub fn start(mut settings: Settings, bell: Box<dyn Fn() + Send + Sync>) -> Result<Self, StartError> {
        let id = batch_id(settings.batch_id.as_deref())
            .map_err(|problem| StartError::BadOption(format!("`batchId`: {problem}")))?;
        let folder = Folder::of(&settings);
        let home = folder.clone();
        // If the salt can't be stored in the folder, neither can the log, and the writer warns of that.
        let salt = Salt::loaded_by(move |fresh| salt::load(&home, fresh).unwrap_or(fresh));
        let rules = Rules::salted(&mut settings, salt).map_err(StartError::BadOption)?;
        let ts = now_ms();
        let (sender, inbox) = channel::channel();
        let first = Snapshot { batch_id: id.to_string(), started_at: Some(ts), ..Snapshot::default() };
        let counts = Arc::clone(&inbox.counts);
        let export = settings.export.take().map(|plan| ExportThread::start(plan, Mode::Live));
        let context =
            Arc::new(Context { settings, rules, folder, counts, mailbox: Mailbox::new(first, bell), export });

        let (engine_context, engine_sender) = (Arc::clone(&context), sender.clone());
        let run = move || {
            let _marks_closed = ClosedOnDrop(Arc::clone(&engine_context));
            let to_engine = EngineSender { sender: engine_sender, engine: thread::current() };
            Engine::new(engine_context, inbox, to_engine, id, ts).run();
        };
        let engine =
            thread::Builder::new().name("observe-engine".into()).spawn(run).map_err(StartError::NoThread)?;
        let to_engine = EngineSender { sender, engine: engine.thread().clone() };
        Ok(Self { producer: Producer::new(to_engine, Arc::clone(&context.counts)), context })
    }

    pub fn send(&self, message: Message) {
        self.producer.to_engine.send(message);
    }

    /// Closes now, for a process or worker that is ending. Harmless after a close.
    pub fn close_for_exit(&self) {
        self.send(Message::Close { ts: now_ms(), reason: EndReason::Exit });
        self.context.mailbox.wait_until_closed(EXIT_LIMIT);
    }
}

/// The id that was asked for, or a new one.
pub fn batch_id(asked: Option<&str>) -> Result<BatchId, String> {
    asked.map_or_else(|| Ok(BatchId::generate()), BatchId::parse)
}

/// Marks the mailbox as closed however the engine thread ends, so that nobody is left waiting for it.
struct ClosedOnDrop(Arc<Context>);

impl Drop for ClosedOnDrop {
    fn drop(&mut self) {
        self.0.mailbox.mark_closed();
    }
}
