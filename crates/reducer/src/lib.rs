//! The reducer: records in, state and outputs out. It does no I/O, reads no clock and names no vendor.
//!
//! [`State`] is one batch. It holds a `Session` for each session, which holds an `Agent` for its own agent and for
//! each sub-agent. It is used in two ways:
//!
//! - [`State::apply`] takes a line's records, and [`State::advance`] lets time pass. Both add what falls due to a list of
//!   outputs: finished spans, diagnostics, warnings, emissions, budget events and requests to stop a session.
//! - [`State::snapshot`] gives the batch as users see it.
//!
//! The state depends only on the records, never on how often or when `advance` was called between them, because
//! checks fall due on a fixed grid. That is why a log replays to what was shown live.
//!
//! Every token is on exactly one span. An agent only closes spans; its session and then the batch book the charges
//! that they find on them, in the two functions called `update`.

#![cfg_attr(test, allow(unused_crate_dependencies, reason = "the dev-dependencies are for `tests/`"))]

mod agent;
pub mod audit;
mod bounded;
mod budget;
pub mod build;
mod clock;
mod copies;
mod diagnostics;
mod extensions;
pub mod focus;
mod ledger;
mod lifecycle;
mod own;
pub mod period;
mod places;
mod rate;
pub mod report;
mod seen;
mod session;
pub mod steps;
pub mod story;
pub mod together;
mod trace;
mod transcript;
mod validation;
pub mod view;
mod warnings;

use std::collections::BTreeSet;

use foldhash::HashMap;
use observe_config::budget::Budget;
use observe_config::{DEFAULT_SLOW_AFTER_MS, MAX_SLOW_AFTER_MS, Settings};
use observe_model::extension::Extension;
use observe_model::inference::MAIN;
use observe_model::output::{Output, SpanKind};
use observe_model::own::{Header, Losses};
use observe_model::record::{CompactionEnd, Credits, ErrorScope, Event, Obstacle, Origin, Quota, Record};
use observe_model::snapshot::{BatchState, PromptRow};
use observe_model::usage::Tally;

use self::build::Build;
use self::clock::{Clock, Moment};
use self::copies::Copies;
use self::diagnostics::{Diagnostics, Reviewed};
use self::ledger::Ledger;
use self::rate::SpendRate;
use self::seen::{Seen, Sighting};
use self::session::{Leaving, Session, charges};
use self::validation::Validator;
use self::warnings::Warnings;

/// A session with this many events, none of them understood, gets its warning without waiting for its end.
const OPAQUE_AFTER_EVENTS: u64 = 20;

#[derive(Default)]
pub struct State {
    pub build: Build,
    /// The latest run's; `None` for a log that something else wrote.
    header: Option<Header>,
    /// The settings that a reader has chosen for a log without a header.
    assumed: Option<Header>,
    batch_id: String,
    batch_state: BatchState,
    clock: Clock,
    /// The time and line of the latest record.
    latest: (i64, u64),
    sessions: Vec<Session>,
    /// Each session id's rows: more than one only if it went under more than one agent's name.
    by_id: HashMap<String, Vec<usize>>,
    busy: BTreeSet<usize>,
    ledger: Ledger,
    /// What each agent has spent, over all its sessions and sub-agents.
    spent: HashMap<String, Tally>,
    members: budget::Members,
    reported_levels: budget::ReportedLevels,
    seen: Seen,
    diagnostics: Diagnostics,
    warnings: Warnings,
    costliest_prompts: Vec<PromptRow>,
    first_prompt: Option<String>,
    quota: Option<Quota>,
    losses: Losses,
    traced: trace::Traced,
    invalid_usage: u64,
    /// In a transcript, the session of the latest record.
    current: Option<usize>,
    copies: Copies,
    rate: SpendRate,
    /// A session whose turn has ended in autopilot, and until when it may yet prompt itself.
    pause: Option<(usize, i64)>,
}

impl State {
    /// `batch_id` is used until a header gives one.
    pub fn new(batch_id: &str) -> Self {
        Self { batch_id: batch_id.into(), ..Self::default() }
    }

    /// Gives thresholds and a budget to a log that has none of its own. Call it before the first record.
    pub fn assume(&mut self, settings: &Settings) {
        let budget = settings.budget.clone().map(Budget::only_warning);
        self.assumed = Some(Header { slow_after_ms: settings.slow_after_ms, budget, ..Header::default() });
    }

    fn settings(&self) -> Option<&Header> {
        self.header.as_ref().or(self.assumed.as_ref())
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn first_prompt(&self) -> Option<&str> {
        self.first_prompt.as_deref()
    }

    pub fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    /// Lets time pass until `ts`.
    #[inline]
    pub fn advance(&mut self, ts: i64, out: &mut Vec<Output>) {
        let target = self.clock.at(ts);
        if self.pause.is_some() {
            self.end_pause_if_due(target, out);
        }
        if target > self.clock.now && self.is_busy() {
            self.check_until(target, out);
        }
        self.clock.now = target;
    }

    fn check_until(&mut self, target: i64, out: &mut Vec<Output>) {
        let window = self.window();
        let period = (window / 4).clamp(10, 1000);
        // This long after the last record, nothing that a check looks at changes any more.
        let settled = self.latest.0 + 2 * window + 2 * period;
        let mut due = (self.clock.now / period + 1) * period;
        while due <= target.min(settled) {
            self.clock.now = due;
            let at = &mut self.clock.moment(self.latest.1, out);
            for &index in &self.busy {
                let reviewed = Reviewed { index, session: &self.sessions[index], spent: &self.spent };
                self.diagnostics.review(&reviewed, window, at);
            }
            due += period;
        }
    }

    /// Lets time pass until the records of one line, and applies them.
    #[inline]
    pub fn apply(&mut self, records: &[Record], out: &mut Vec<Output>) {
        for record in records {
            self.apply_one(record, out);
        }
    }

    fn apply_one(&mut self, record: &Record, out: &mut Vec<Output>) {
        if let Some(own) = record.own() {
            return self.apply_own(own, record, out);
        }
        if let Origin::Transcript(infer) = record.origin {
            return self.apply_from_transcript(record, infer, out);
        }
        let sighting = self.seen.note(record);
        if sighting == Sighting::Recent {
            return;
        }
        self.advance(record.ts, out);
        self.latest = (self.clock.now, record.line);
        let at = &mut self.clock.moment(record.line, out);
        let index = self.session(record.agent, record.session);
        let session = &mut self.sessions[index];
        let agent = session.agent_of(record, at.now);
        session.agents[agent].note_event(record.type_name, at.now);
        if session.note_understanding(record.is_known) == Some(OPAQUE_AFTER_EVENTS) {
            at.out.extend(self.warnings.about_opaque(session.who(), record.type_name));
        }
        match (&record.event, sighting) {
            // A stretch of events is being repeated. Its idle event will be dropped as a repeat, so its chunks must
            // not set the agent to work.
            (Event::Streaming, _) if self.seen.is_repeating && !session.agents[agent].is_busy() => {}
            (Event::Streaming, _) if session.agents[agent].is_streaming() => {}
            (Event::Usage(_), Sighting::Old) => {
                self.update(index, at, |session, at| {
                    session.update(agent, at, |agent, at| agent.usage_repeated(at.now));
                });
            }
            (Event::Shutdown(_), Sighting::Old) => {
                self.update(index, at, |session, at| session.leave(Leaving::Unobserved, at));
            }
            (Event::CompactionEnd(end), Sighting::Old) => {
                let unpaid = Event::CompactionEnd(Box::new(CompactionEnd { call: None, ..**end }));
                self.apply_event(index, agent, &unpaid, at);
            }
            (Event::Other, _) | (_, Sighting::Old) => {}
            (event @ Event::SessionStart { resumed: true, .. }, _) if agent == MAIN => {
                self.take_over(record.session, index, at);
                self.apply_event(index, agent, event, at);
            }
            (_, _) => self.apply_record(index, agent, record, at),
        }
    }

    fn apply_record(&mut self, index: usize, agent: usize, record: &Record, at: &mut Moment) {
        let session = &self.sessions[index];
        match &record.event {
            Event::Error { message, scope } if !session.agents[agent].is_ended_by(*scope) => {
                at.out.extend(self.warnings.about_error(session.agents[agent].who(), message));
                if *scope == ErrorScope::Service {
                    self.sessions[index].agents[agent].meet_obstacle(&Obstacle::Error(message.clone()));
                }
            }
            Event::Credits(Credits::Subtotal(sum)) if session.can_account_for(*sum) => {}
            Event::Credits(_) => {
                self.sessions[index].agents[agent].ledger.is_lower_bound = true;
                self.mark_lower_bound(index);
                at.out.extend(self.warnings.about_credits(record.type_name));
            }
            event @ Event::Settled(settlement) => {
                for model in &settlement.priced_models {
                    let calls = session.ledger.of_model(model).calls_without_price;
                    self.ledger.note_priced(model, calls);
                    if let Some(spent) = self.spent.get_mut(&session.who().agent) {
                        spent.calls_without_price = spent.calls_without_price.saturating_sub(calls);
                    }
                }
                self.apply_event(index, agent, event, at);
            }
            event => self.apply_event(index, agent, event, at),
        }
        if self.sessions[index].validator.is_short_of_bill {
            self.mark_lower_bound(index);
        }
    }

    fn mark_lower_bound(&mut self, index: usize) {
        let session = &mut self.sessions[index];
        (session.ledger.is_lower_bound, self.ledger.is_lower_bound) = (true, true);
        self.spent.entry(session.who().agent.clone()).or_default().is_lower_bound = true;
    }

    fn apply_event(&mut self, index: usize, sender: usize, event: &Event, at: &mut Moment) {
        if let (MAIN, Event::Prompt { text, automatic: false, .. }) = (sender, event) {
            self.first_prompt = self.first_prompt.take().or_else(|| text.clone());
            view::rank_prompts(&mut self.costliest_prompts, self.sessions[index].prompt_row());
        }
        let is_new_call = self.update(index, at, |session, at| session.apply(sender, event, at));
        let agent = &self.sessions[index].agents[sender];
        match event {
            Event::Usage(usage) => {
                self.invalid_usage += u64::from(is_new_call && usage.call.has_invalid_count);
                if let Some(quota) = &usage.quota {
                    at.out.extend(self.warnings.about_quota(quota));
                    self.quota = Some(quota.clone());
                }
            }
            Event::Extension(extension) => {
                if let Extension::McpServers(statuses) = &**extension {
                    at.out.extend(statuses.iter().filter_map(|status| self.warnings.about_server(status)));
                }
            }
            Event::Context { .. } => {
                at.out.extend(
                    agent.context().and_then(|context| self.warnings.about_context(agent.who(), context)),
                );
            }
            _ => {}
        }
        // A quick loop can be over before the next check falls due.
        let may_loop = matches!(event, Event::Prompt { .. } | Event::Usage(_) | Event::ToolEnd(_));
        if may_loop && agent.urgent_finding().is_some() {
            self.review(index, at);
        }
        if matches!(event, Event::Prompt { .. } | Event::CallStart { .. } | Event::TurnDue) {
            self.check_budget(index, &[], at);
        }
        self.stop_subagents(index, sender, event, at);
    }

    /// Changes one session, then books what that charged and keeps the batch in step with it.
    fn update<T>(
        &mut self,
        index: usize,
        at: &mut Moment,
        change: impl FnOnce(&mut Session, &mut Moment) -> T,
    ) -> T {
        let session = &mut self.sessions[index];
        let (first_output, were_busy) = (at.out.len(), session.busy.len());
        let (was_completed, was_lower_bound) = (session.is_completed(), session.ledger.is_lower_bound);
        let result = change(session, at);
        let has_completed = !was_completed && session.is_completed();
        let (mut warnings, mut has_spent) = (Vec::new(), false);
        for charge in charges(&at.out[first_output..]) {
            self.ledger.add(&charge.model, &charge.tally);
            match self.spent.get_mut(&session.who().agent) {
                Some(spent) => spent.add(&charge.tally),
                None => drop(self.spent.insert(session.who().agent.clone(), charge.tally)),
            }
            warnings.extend(self.warnings.about_charge(charge));
            // A sum of many calls is left out of the rate, since it arrives long after they were made.
            if let Some(cost) = charge.tally.cost().filter(|_| charge.tally.calls == 1 || charge.compaction) {
                self.rate.spend(cost, at.now);
            }
            has_spent = true;
        }
        let members =
            if has_spent { self.members.book(session, &at.out[first_output..]) } else { Vec::new() };
        for output in &at.out[first_output..] {
            if let Output::Span(span) = output
                && span.kind == SpanKind::Person
            {
                self.rate.end_wait(span.end - span.start, at.now);
            }
        }
        at.out.extend(warnings);
        if session.busy.len() != were_busy {
            if session.busy.is_empty() {
                self.busy.remove(&index)
            } else {
                self.busy.insert(index)
            };
            self.rate.set_busy(!self.busy.is_empty(), at.now);
        }
        let has_stopped = were_busy > 0 && session.busy.is_empty();
        let is_newly_lower_bound = session.ledger.is_lower_bound && !was_lower_bound;
        if self.diagnostics.is_standing(index)
            && (self.diagnostics.note_ended_waits(index, session, at.now) || has_stopped)
        {
            self.review(index, at);
        }
        if is_newly_lower_bound {
            self.mark_lower_bound(index);
        }
        if has_completed {
            self.clear_failures(index);
        }
        if has_spent {
            self.check_budget(index, &members, at);
        }
        result
    }

    fn review(&mut self, index: usize, at: &mut Moment) {
        let reviewed = Reviewed { index, session: &self.sessions[index], spent: &self.spent };
        self.diagnostics.review(&reviewed, self.window(), at);
    }

    fn window(&self) -> i64 {
        let slow_after_ms = self.settings().map(|header| header.slow_after_ms);
        slow_after_ms.unwrap_or(DEFAULT_SLOW_AFTER_MS).min(MAX_SLOW_AFTER_MS) as i64
    }

    fn session(&mut self, agent: &str, id: &str) -> usize {
        let rows = self.by_id.get(id).map_or(&[][..], Vec::as_slice);
        if let Some(&index) = rows.iter().rev().find(|&&index| self.sessions[index].who().agent == agent) {
            return index;
        }
        let earlier =
            rows.last().map(|&index| &self.sessions[index]).filter(|earlier| !earlier.phase.is_open());
        let validator = earlier.map_or_else(Validator::default, |earlier| earlier.validator.successor());
        self.sessions.push(Session::new(agent, id, validator, self.window(), self.clock.now));
        self.by_id.entry(id.into()).or_default().push(self.sessions.len() - 1);
        self.sessions.len() - 1
    }
}
