//! What the observer's own records do to the state.

use foldhash::HashMap;
use observe_model::gap::{Gap, GapUsage};
use observe_model::inference::MAIN;
use observe_model::output::{Output, Who};
use observe_model::own::{ENGINE_STALLED, Header, Own, RECORD_UNREADABLE, Warning};
use observe_model::record::Record;
use observe_model::snapshot::BatchState;
use observe_model::usage::{Charge, Tally};

use super::State;
use super::clock::Moment;
use crate::budget::UNMATCHED;
use crate::ledger::LostLines;

impl State {
    pub(super) fn apply_own(&mut self, own: &Own, record: &Record, out: &mut Vec<Output>) {
        match own {
            // These two come from the runtime's other files, so their time must not move the clock.
            Own::Fork { last_copied } => return self.copies.expect(record.session, last_copied),
            Own::StoredCalls { .. } => return self.add_stored_calls(record),
            // These two can stand between runs, where no time passes.
            Own::Loss {} => return self.set_lost_lines(self.ledger.lost_lines.max(LostLines::UntilGap)),
            Own::Sequel { .. } => return,
            Own::Clock { ms } => self.clock.skip(*ms, record.ts),
            Own::Start(_) if self.clock.started_at.is_some() => {
                self.cut_off(out);
                self.clock.skip_to(record.ts);
            }
            _ => {}
        }
        self.advance(record.ts, out);
        self.latest = (self.clock.now, record.line);
        let at = &mut self.clock.moment(record.line, out);
        match own {
            Own::Start(header) => self.start(header),
            Own::Budget { budget } => {
                self.header.iter_mut().for_each(|header| header.budget.clone_from(budget));
            }
            Own::Gap(gap) => {
                let first = at.out.len();
                self.book_gap(gap, at);
                // What a gap holds was spent earlier, and is no sign that anyone spends on.
                at.out.extract_if(first.., |output| matches!(output, Output::Stop(_))).for_each(drop);
            }
            Own::History { medians } => self.diagnostics.medians.clone_from(medians),
            Own::Baseline(baseline) => {
                let index = self.session(record.agent, record.session);
                self.sessions[index].baseline(baseline, at);
            }
            Own::Workspace(workspace) => {
                let index = self.session(record.agent, record.session);
                self.sessions[index].workspace = Some(workspace.clone());
            }
            Own::SessionEnd { reason } => self.end_session(record, *reason, at),
            Own::Renamed { former } => self.rename_spender(former, record, at),
            Own::Warning(warning) if [RECORD_UNREADABLE, ENGINE_STALLED].contains(&&*warning.code) => {
                self.lose_lines(Some(warning.clone()));
            }
            Own::Warning(warning) => self.warnings.keep(warning.clone()),
            Own::Emission(logged) => {
                self.build.apply(logged, &self.batch_id, at.now, record.ts);
                at.out.push(Output::Emission(Box::new(logged.emission.clone())));
            }
            Own::Features(change) => self.build.apply_change(change, at.now),
            Own::End { reason, losses } => {
                self.end_sessions(*reason, at);
                self.mention_unmatched(at);
                // Every run begins with a header, so a log without one has lost its start.
                if self.header.is_none() || losses.dropped_events > 0 {
                    self.lose_lines(None);
                }
                self.losses = self.losses.zip(*losses, u64::saturating_add);
                self.batch_state = BatchState::Finished;
                self.traced.has_ended |= self.header.as_ref().is_some_and(|header| header.tracing.is_some());
            }
            Own::Clock { .. }
            | Own::Fork { .. }
            | Own::StoredCalls { .. }
            | Own::Loss {}
            | Own::Sequel { .. }
            | Own::Unknown => {}
        }
    }

    fn start(&mut self, header: &Header) {
        if self.has_lost_lines() {
            self.lose_lines(None);
        }
        if !header.batch_id.is_empty() {
            self.batch_id.clone_from(&header.batch_id);
        }
        self.build.start_run();
        self.warnings.kept.retain(|warning| warning.code != UNMATCHED);
        (self.header, self.batch_state) = (Some(header.clone()), BatchState::Live);
        self.traced.first = self.traced.first.or(header.tracing);
        let window = self.window();
        self.sessions.iter_mut().for_each(|session| session.window = window);
    }

    /// Books the usage of lines that were lost.
    fn book_gap(&mut self, gap: &Gap, at: &mut Moment) {
        self.losses.dropped_events = self.losses.dropped_events.saturating_add(gap.events);
        if self.ledger.lost_lines == LostLines::UntilGap {
            self.set_lost_lines(LostLines::None);
        }
        // Of each agent's usage of each model, what was booked before this gap and no entry has matched yet.
        let mut booked: HashMap<(usize, usize, &str), Tally> = HashMap::default();
        for GapUsage { agent, session, subagent, charge } in &gap.usage {
            let index = self.session(agent, session);
            self.update(index, at, |session, at| {
                session.side_calls.has_missed_events = true;
                let agent = subagent
                    .as_ref()
                    .map_or(MAIN, |known| session.subagent(&known.id, Some(&known.name), at.now));
                let mut tally = charge.tally;
                if gap.is_total {
                    let before = || session.agents[agent].ledger.of_model(&charge.model);
                    tally.cancel(booked.entry((index, agent, &charge.model)).or_insert_with(before));
                }
                if tally != Tally::default() {
                    let charge = Charge { tally, ..charge.clone() };
                    session.update(agent, at, |agent, at| agent.charge_in_bulk(charge, at));
                }
            });
        }
    }

    /// The log has lost lines whose usage nobody knows, which makes every cost so far a lower bound.
    pub fn lose_lines(&mut self, warning: Option<Warning>) {
        self.set_lost_lines(LostLines::ForGood);
        self.spent.values_mut().for_each(|spent| spent.is_lower_bound = true);
        self.members.mark_lower_bound();
        if let Some(warning) = warning {
            self.warnings.keep(warning);
        }
    }

    pub fn has_lost_lines(&self) -> bool {
        self.ledger.lost_lines != LostLines::None
    }

    /// Whether an observer began the latest run and never ended it, so that its last lines may be missing.
    pub fn lacks_end(&self) -> bool {
        self.batch_state == BatchState::Crashed
            && self.header.as_ref().is_some_and(|header| !header.copies_transcript)
    }

    /// All that the batch has spent.
    pub fn total(&self) -> Tally {
        self.ledger_so_far().total()
    }

    /// All that each agent has spent, as a record that brings another state up to this one's spend.
    pub fn spend_as_gap(&self) -> Gap {
        let mut usage = Vec::new();
        for session in &self.sessions {
            let (provisional, is_lower_bound) =
                (session.provisional(), session.ledger_so_far().total().is_lower_bound);
            for (index, agent) in session.agents.iter().enumerate() {
                let Who { agent: name, session, subagent } = &**agent.who();
                for (model, tally) in
                    agent.ledger.with(provisional.get(&index).into_iter().flatten()).by_model().iter()
                {
                    let is_lower_bound = tally.is_lower_bound || (is_lower_bound && index == MAIN);
                    let charge = Charge::new(model, Tally { is_lower_bound, ..*tally });
                    usage.push(GapUsage {
                        agent: name.clone(),
                        session: session.clone(),
                        subagent: subagent.clone(),
                        charge,
                    });
                }
            }
        }
        Gap { events: 0, usage, is_total: true }
    }

    /// The name under which the batch knows a session.
    pub fn agent_of(&self, session: &str) -> Option<&str> {
        Some(&self.sessions[*self.by_id.get(session)?.last()?].who().agent)
    }

    fn set_lost_lines(&mut self, lost: LostLines) {
        self.ledger.lost_lines = lost;
        for session in &mut self.sessions {
            session.ledger.lost_lines = lost;
            session.agents.iter_mut().for_each(|agent| agent.ledger.lost_lines = lost);
        }
    }
}
