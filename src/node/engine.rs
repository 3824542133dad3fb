//! An observer's engine, as `lib/observer.js` drives it.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use napi::bindgen_prelude::{Function, Uint32Array};
use napi::{Env, Error, Result, Status, Unknown};
use napi_derive::napi;
use observe_config::budget::Budget;
use observe_config::{Capture, options};
use observe_model::own::{EndReason, Own, Warning};
use observe_model::snapshot::BatchState;
use observe_render::{Surface, View, summary};
use observe_sources::{copilot, masking};

use super::parcel::Sent;
use super::{bad_option, inside_cli, parse_json, parse_options, send, settings, threadsafe};
use crate::clock::now_ms;
use crate::engine::channel::Message;
use crate::engine::{self, Handle, StartError};
use crate::jobs::work::to_json;

#[napi]
pub struct Engine {
    handle: Rc<Handle>,
    view: RefCell<View>,
}

#[napi]
impl Engine {
    /// `bell` is called whenever there is something to pull. With `cli_session`, the user's file takes the place of
    /// `options`.
    #[napi(constructor, catch_unwind)]
    pub fn new(
        env: Env,
        options: String,
        host: String,
        bell: Function<(), ()>,
        cli_session: Option<String>,
    ) -> Result<Self> {
        let settings = match cli_session {
            Some(session) => inside_cli::settings(session, parse_json(&host)?).map_err(Error::from_reason)?,
            None => settings(parse_options(&options)?, &host)?,
        };
        let ring = threadsafe(&bell)?;
        let handle = Rc::new(Handle::start(settings, Box::new(ring)).map_err(|error| match error {
            StartError::BadOption(problem) => bad_option(problem),
            StartError::NoThread(error) => {
                Error::from_reason(format!("the engine's thread can't start: {error}"))
            }
        })?);
        // A terminated worker runs no `exit` listener, only this.
        env.add_env_cleanup_hook(Rc::downgrade(&handle), |handle| {
            if let Some(handle) = handle.upgrade() {
                handle.close_for_exit();
            }
        })?;
        Ok(Self { handle, view: RefCell::default() })
    }

    /// By event type: which keys the encoder leaves out, whether the event is urgent, and what it signals.
    #[napi(catch_unwind)]
    pub fn encoder_hints(&self) -> String {
        to_json(&observe_sources::encoder_hints(self.handle.context.settings.capture))
    }

    /// Whether a budget may ask for a session to be stopped.
    #[napi(catch_unwind)]
    pub fn can_abort(&self) -> bool {
        self.handle.context.settings.budget.as_ref().is_some_and(Budget::can_abort)
    }

    /// A session's id as the log, the snapshots and the notes have it.
    #[napi(catch_unwind)]
    pub fn logged_id(&self, id: String) -> String {
        observe_capture::name(&id, &self.handle.context.rules.redactor).into_owned()
    }

    #[napi(catch_unwind)]
    pub fn define_key(&self, name: String) {
        let _ = self.handle.producer.to_engine.sender.send(Message::Key(name));
    }

    /// A function that copies the tape in `words`, and the text that it is given.
    #[napi(catch_unwind, ts_return_type = "(text: string) => void")]
    pub fn sender<'env>(&self, env: &'env Env, words: Uint32Array) -> Result<Unknown<'env>> {
        send::function(env, Rc::clone(&self.handle), words)
    }

    /// Counts a value that was no event.
    #[napi(catch_unwind)]
    pub fn refuse(&self) {
        self.handle.context.counts.refused_events.fetch_add(1, Relaxed);
    }

    /// `metrics` is the runtime's own count of the session as of now, or `null` while that is unknown.
    #[napi(catch_unwind)]
    pub fn baseline(&self, agent: String, session: String, metrics: String) {
        let mut baseline = copilot::runtime_baseline(&metrics);
        masking::baseline(&mut baseline, &self.handle.context.rules.redactor);
        self.handle.producer.to_engine.send_own(&agent, &session, Own::Baseline(baseline));
    }

    /// `metadata` is the runtime's description of the session.
    #[napi(catch_unwind)]
    pub fn workspace(&self, agent: String, session: String, metadata: String) {
        let context = &self.handle.context;
        if let Some(mut workspace) = copilot::runtime_workspace(&metadata, &context.rules.redactor) {
            workspace.cwd.take_if(|_| context.settings.capture == Capture::Metadata);
            self.handle.producer.to_engine.send_own(&agent, &session, Own::Workspace(workspace));
        }
    }

    #[napi(catch_unwind)]
    pub fn end_session(&self, agent: String, session: String, reason: String) -> Result<()> {
        let reason = options::parse(reason.into()).map_err(Error::from_reason)?;
        self.handle.producer.to_engine.send_own(&agent, &session, Own::SessionEnd { reason });
        Ok(())
    }

    /// Counts what a session's transcript holds and the batch lacks. Call it before any of the session's events.
    #[napi(catch_unwind)]
    pub fn catch_up(&self, transcript: String) {
        self.handle.send(Message::CatchUp(transcript.into()));
    }

    /// Takes the budget from the CLI's settings as they stand now. If they have a new mistake, as a file that is half
    /// edited does, the budget stays as it is and the answer is false.
    #[napi(catch_unwind)]
    pub fn reread_budget(&self, host: String) -> Result<bool> {
        let known = &self.handle.context.settings.problems;
        let settings = inside_cli::users_settings(parse_json(&host)?).ok();
        let sound =
            settings.filter(|settings| settings.problems.iter().all(|problem| known.contains(problem)));
        let Some(settings) = sound else { return Ok(false) };
        self.handle.send(Message::Budget(settings.budget.map(Box::new)));
        Ok(true)
    }

    /// The latest snapshot's cost by member, and its budgets.
    #[napi(catch_unwind)]
    pub fn cost_table(&self, columns: u32, host: String) -> Result<String> {
        let budget = inside_cli::users_settings(parse_json(&host)?).ok().and_then(|settings| settings.budget);
        let named: Vec<_> =
            budget.iter().flat_map(|budget| budget.agents.keys()).map(String::as_str).collect();
        Ok(summary::cost_table(
            &self.handle.context.mailbox.latest().parcel.snapshot,
            &named,
            columns as usize,
        ))
    }

    #[napi(catch_unwind)]
    pub fn warn(&self, code: String, message: String) {
        self.handle.producer.to_engine.send_own("", "", Own::Warning(Warning { code, message }));
    }

    #[napi(catch_unwind)]
    pub fn flush(&self, ticket: u32) {
        self.handle.send(Message::Flush(ticket));
    }

    #[napi(catch_unwind)]
    pub fn agent_of(&self, ticket: u32, session: String) {
        self.handle.send(Message::AgentOf { session, ticket });
    }

    #[napi(catch_unwind)]
    pub fn start_batch(&self, ticket: u32, id: Option<String>) -> Result<()> {
        let id = engine::batch_id(id.as_deref())
            .map_err(|problem| Error::new(Status::InvalidArg, format!("bad batch id: {problem}")))?;
        self.handle.send(Message::NextBatch { ts: now_ms(), id, ticket });
        Ok(())
    }

    /// Its answer has ticket 0.
    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.handle.send(Message::Close { ts: now_ms(), reason: EndReason::Close });
    }

    /// Blocks until the batch is ended, or for five seconds.
    #[napi(catch_unwind)]
    pub fn close_for_exit(&self) {
        self.handle.close_for_exit();
    }

    #[napi(catch_unwind)]
    pub fn pull(&self) -> String {
        self.handle.context.mailbox.pull()
    }

    #[napi(catch_unwind)]
    pub fn snapshot(&self, env: Env) -> Result<Sent> {
        Sent::new(env, Arc::clone(&self.handle.context.mailbox.latest().parcel))
    }

    /// The summary of the batch that the request with this ticket has ended. It is given once.
    #[napi(catch_unwind)]
    pub fn take_summary(&self, env: Env, ticket: u32) -> Result<Option<Sent>> {
        let parcel = self.handle.context.mailbox.take_summary(ticket);
        parcel.map(|parcel| Sent::new(env, Arc::new(parcel))).transpose()
    }

    /// `{ frames, isOver }` as JSON: a frame for each batch that ended, and the latest.
    #[napi(catch_unwind)]
    pub fn render(&self, surface: String) -> Result<String> {
        let surface: Surface = parse_options(&surface)?;
        let (ended, latest) = self.handle.context.mailbox.take_unshown(surface);
        let is_over = latest.parcel.snapshot.state != BatchState::Live;
        let mut view = self.view.borrow_mut();
        let mut draw = |snapshot, is_last| Cow::Owned(view.frame(snapshot, None, surface, is_last));
        let mut frames: Vec<_> = ended.iter().map(|snapshot| draw(snapshot, true)).collect();
        frames.push(
            latest.table_for(surface).map_or_else(|| draw(&latest.parcel.snapshot, is_over), Cow::Borrowed),
        );
        Ok(format!(r#"{{"frames":{},"isOver":{is_over}}}"#, to_json(&frames)))
    }
}

impl Drop for Engine {
    /// A worker's objects may be finalized before its cleanup hooks run.
    fn drop(&mut self) {
        self.handle.close_for_exit();
    }
}
