//! The engine thread's loop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use observe_capture::name;
use observe_capture::tape::Tape;
use observe_config::budget::Budget;
use observe_model::own::{Baseline, EndReason, Own, Warning};
use observe_model::snapshot::Summary;
use observe_sources::{Recorder, load_price_list};
use observe_store::batch_id::BatchId;

use super::Context;
use super::background::BackgroundTasks;
use super::batch::Batch;
use super::channel::{EVENTS_PER_WRITE, EngineSender, Inbox, Message};
use super::mailbox::CLOSE_TICKET;
use super::packet::Packet;
use crate::clock::{Stamper, now_ms};
use crate::jobs::work::panic_message;

/// Half the promised 100 ms between writes, to leave time for the write itself.
const TICK: Duration = Duration::from_millis(50);
const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(250);
/// How often a snapshot is published when only its elapsed time has changed. The engine never sleeps for longer.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// In a burst, the number of messages between two looks at the clock.
const MESSAGES_PER_ROUND: usize = 512;

pub struct Engine {
    context: Arc<Context>,
    inbox: Inbox,
    recorder: Recorder,
    tape: Tape,
    stamper: Stamper,
    /// The heartbeat at the last look. It rises while the engine waits for the disk.
    heartbeat: u64,
    batch: Batch,
    background: BackgroundTasks,
    /// Sessions that earlier batches left open, by agent and id, until they next send an event.
    handovers: HashMap<(String, String), Baseline>,
    published_at: Instant,
    /// Longer than [`SNAPSHOT_INTERVAL`] when snapshots have grown slow to make.
    snapshot_interval: Duration,
    has_panicked: bool,
    is_closed: bool,
}

impl Engine {
    pub fn new(context: Arc<Context>, inbox: Inbox, to_engine: EngineSender, id: BatchId, ts: i64) -> Self {
        let mut batch = Batch::open(Arc::clone(&context), id, ts);
        for problem in &context.settings.problems {
            batch.warn(Warning::new("bad_config", problem));
        }
        if let Some(hiding) = context.settings.team.hidden_warning() {
            batch.warn(Warning::new("team_hidden", hiding));
        }
        if context.settings.budget.as_ref().is_some_and(Budget::can_abort) {
            load_price_list(ts);
        }
        let mut stamper = Stamper::new(ts);
        stamper.explain(now_ms());
        let mut background = BackgroundTasks::new(Arc::clone(&context), to_engine);
        background.start(batch.id());
        Self {
            recorder: Recorder::new(context.settings.capture, &context.rules),
            background,
            tape: Tape::default(),
            handovers: HashMap::default(),
            published_at: Instant::now().checked_sub(SNAPSHOT_INTERVAL).unwrap_or_else(Instant::now),
            snapshot_interval: SNAPSHOT_INTERVAL,
            heartbeat: 0,
            has_panicked: false,
            is_closed: false,
            context,
            inbox,
            stamper,
            batch,
        }
    }

    pub fn run(mut self) {
        while !self.is_closed {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| self.round())) {
                self.survive(&*panic);
            }
        }
    }

    fn round(&mut self) {
        let mut taken = 0;
        while taken < MESSAGES_PER_ROUND
            && let Some(message) = self.inbox.take()
        {
            taken += 1;
            self.handle(message);
            if self.is_closed {
                return;
            }
        }
        let has_caught_up = taken < MESSAGES_PER_ROUND;
        if has_caught_up {
            let ts = self.stamp(now_ms());
            self.batch.advance(ts);
        }
        self.batch.poll();
        if has_caught_up && !self.batch.chunk.bytes.is_empty() {
            self.batch.write();
        }
        let until_snapshot = self.publish_if_due();
        if has_caught_up && taken as u64 >= EVENTS_PER_WRITE / 2 {
            Inbox::nap();
        } else if has_caught_up {
            let time =
                if taken > 0 || self.batch.is_writing() { TICK } else { IDLE_INTERVAL }.min(until_snapshot);
            self.stamper.explain(now_ms() + time.as_millis() as i64);
            self.inbox.sleep(time, time > TICK);
        }
    }

    fn handle(&mut self, message: Message) {
        match message {
            Message::Event(packet) => return self.event(&packet),
            Message::Key(name) => return self.recorder.capturer.define_key(&name),
            Message::Own { ts, agent, session, own } => {
                let ts = self.stamp(ts);
                return self.own(ts, &agent, &session, *own);
            }
            Message::CatchUp(transcript) => self.batch.catch_up(&transcript),
            Message::Budget(budget) => self.batch.change_budget(budget.as_deref()),
            Message::Flush(ticket) => {
                // Changes that the flush finds in the feature list get the current time. That must not happen while
                // earlier events are still queued, since time can't go back for them.
                if self.batch.deriving.is_some() && self.inbox.is_empty() {
                    let ts = self.stamp(now_ms());
                    self.batch.advance(ts);
                }
                self.batch.flush();
                self.context.mailbox.replace(self.batch.snapshot());
                self.context.mailbox.answer(ticket, &());
            }
            Message::AgentOf { session, ticket } => {
                let session = name(&session, &self.context.rules.redactor);
                self.context.mailbox.answer(ticket, &self.batch.state.agent_of(&session));
            }
            Message::NextBatch { ts, id, ticket } => {
                let ts = self.stamp(ts);
                let summary = self.next_batch(ts, id);
                self.context.mailbox.answer_with_summary(ticket, summary);
            }
            Message::Close { ts, reason } => {
                self.is_closed = true;
                self.background.cancel();
                let ts = self.stamp(ts);
                let summary = self.batch.finish(ts, reason);
                self.context.mailbox.replace(summary.snapshot.clone());
                self.context.mailbox.answer_with_summary(CLOSE_TICKET, summary);
            }
            #[cfg(test)]
            Message::Panic => panic!("on purpose"),
        }
        self.stamper.explain(now_ms());
    }

    #[inline]
    fn event(&mut self, packet: &Packet) {
        let ts = self.stamp(packet.ts);
        let loaded = self.tape.load(packet.words(), packet.text());
        if packet.is_emission {
            let json = loaded.and_then(|()| self.recorder.capturer.payload(&self.tape, false));
            return self.batch.publish(ts, json.ok().as_deref());
        }
        let Ok(fit) = loaded.and_then(|()| self.recorder.write(ts, &self.tape, None)) else {
            self.inbox.counts.refused_events.fetch_add(1, Relaxed);
            return;
        };
        if !self.handovers.is_empty() {
            let line = self.recorder.capturer.envelope();
            let sender = (line.agent.unwrap_or_default().into(), line.session.unwrap_or_default().into());
            if let Some(baseline) = self.handovers.remove(&sender) {
                self.batch.log_own(ts, &sender.0, &sender.1, Own::Baseline(baseline));
            }
        }
        let clues = if self.batch.deriving.is_some() { self.recorder.clues(&self.tape) } else { Vec::new() };
        self.batch.log_event(&mut self.recorder, fit, clues);
    }

    fn own(&mut self, ts: i64, agent: &str, session: &str, own: Own) {
        if let Own::Warning(warning) = own {
            return self.batch.warn(warning);
        }
        let [agent, session] =
            [agent, session].map(|given| name(given, &self.context.rules.redactor).into_owned());
        if !self.handovers.is_empty() && !session.is_empty() {
            let handover = self.handovers.remove(&(agent.clone(), session.clone()));
            // The previous batch's baseline is logged first, or it would later replace what this record says. A
            // session that ends while it is idle has nothing to carry over, so it needs no baseline.
            let is_end = matches!(own, Own::SessionEnd { .. });
            if let Some(baseline) = handover.filter(|baseline| baseline.is_at_work || !is_end) {
                self.batch.log_own(ts, &agent, &session, Own::Baseline(baseline));
            }
        }
        match own {
            Own::SessionEnd { reason } if self.batch.state.is_ended_by(&session, reason) => {
                self.batch.log_own(ts, &agent, &session, own);
                self.batch.end_build_session(&session);
            }
            Own::SessionEnd { .. } => {}
            _ => self.batch.log_own(ts, &agent, &session, own),
        }
    }

    /// Returns the time to record for `ts`. If the machine slept or its clock was set since the last call, logs that
    /// first.
    #[inline]
    fn stamp(&mut self, ts: i64) -> i64 {
        let heartbeat = self.inbox.counts.heartbeat.load(Relaxed);
        if std::mem::replace(&mut self.heartbeat, heartbeat) != heartbeat {
            self.stamper.explain(now_ms());
        }
        let (ts, jump) = self.stamper.stamp(ts);
        if let Some(ms) = jump {
            self.batch.log_own(ts, "", "", Own::Clock { ms });
        }
        ts
    }

    fn next_batch(&mut self, ts: i64, id: BatchId) -> Summary {
        let open = self.batch.state.handover();
        self.handovers
            .extend(open.map(|(agent, session, baseline)| ((agent.into(), session.into()), baseline)));
        let summary = self.batch.finish(ts, EndReason::NextBatch);
        self.batch = Batch::open(Arc::clone(&self.context), id, ts);
        self.background.start(self.batch.id());
        self.context.mailbox.switch_batch(summary.snapshot.clone(), self.batch.snapshot());
        summary
    }

    /// Returns how long it is until the next snapshot falls due.
    fn publish_if_due(&mut self) -> Duration {
        let interval = if self.batch.is_dirty {
            self.snapshot_interval
        } else if self.batch.state.is_busy() || self.batch.state.build.is_running() {
            self.snapshot_interval.max(IDLE_INTERVAL)
        } else {
            return IDLE_INTERVAL;
        };
        // Counted from when JS took the last one, so that a late delivery is not followed by an early one.
        let pulled_at = self.context.mailbox.pulled_snapshot_at();
        let last = pulled_at.map_or(self.published_at, |at| at.max(self.published_at));
        if let Some(wait) = interval.checked_sub(last.elapsed()) {
            return wait;
        }
        (self.published_at, self.batch.is_dirty) = (Instant::now(), false);
        self.context.mailbox.publish(self.batch.snapshot());
        self.snapshot_interval = SNAPSHOT_INTERVAL.max(self.published_at.elapsed() * 10);
        self.snapshot_interval
    }

    /// Carries on after a bug, and warns of the first.
    fn survive(&mut self, panic: &(dyn std::any::Any + Send)) {
        if std::mem::replace(&mut self.has_panicked, true) {
            // A bug that strikes on every round must not spin.
            return self.inbox.sleep(TICK, false);
        }
        let message =
            format!("The engine hit a bug and carries on; its figures may be off: {}", panic_message(panic));
        self.batch.warn(Warning::new("engine_panic", message));
    }
}
