//! Spend against the limits: which thresholds have been passed, and who must stop.

mod limit_use;
mod members;

use std::collections::BTreeMap;

use observe_config::budget::{Budget, is_same_name};
use observe_model::budget::{BudgetEvent, BudgetLevel, BudgetRow, BudgetUnit};
use observe_model::inference::MAIN;
use observe_model::output::{Output, Stop, Who};
use observe_model::own::Warning;
use observe_model::record::{Event, Record};
use observe_model::snapshot::{AgentRow, Status};
use observe_model::text::plain;
use observe_model::usage::Tally;

use self::limit_use::{LimitUse, Spender};
pub use self::members::Members;
use crate::State;
use crate::clock::Moment;
use crate::session::Session;

/// The code of the warning that an override was for nobody.
pub const UNMATCHED: &str = "budget_unmatched";

/// The levels that listeners have heard of, by spender, unit and limit. The limit is part of the key because a batch
/// can be reopened with another.
#[derive(Default)]
pub struct ReportedLevels(BTreeMap<(Option<String>, bool, BudgetUnit, u64), Vec<BudgetLevel>>);

impl ReportedLevels {
    /// Returns whether the row's level is news.
    fn note(&mut self, row: &BudgetRow) -> bool {
        let key = (row.agent_name.clone(), row.is_subagent, row.unit, row.limit.to_bits());
        let levels = self.0.entry(key).or_default();
        let is_new = !levels.contains(&row.level);
        levels.extend(is_new.then_some(row.level));
        is_new
    }
}

impl State {
    pub fn budget(&self) -> Option<&Budget> {
        self.settings()?.budget.as_ref()
    }

    fn limit_uses<'a>(&'a self, spender: Spender<'a>) -> impl Iterator<Item = LimitUse<'a>> {
        self.budget().into_iter().flat_map(move |budget| {
            let (spender, limits, spent) = match spender {
                Spender::Batch => (spender, &budget.batch, self.ledger.total()),
                Spender::Agent(name) | Spender::Subagents(name) if budget.is_shared(name) => {
                    let (spender, spent) = self.shared_spend(name).unwrap_or((spender, Tally::default()));
                    (spender, budget.of_agent(name), spent)
                }
                Spender::Agent(name) => {
                    (spender, budget.of_agent(name), self.spent.get(name).copied().unwrap_or_default())
                }
                Spender::Subagents(name) => {
                    let known =
                        self.members.get(name).map(|member| (Spender::Subagents(&member.name), member.spent));
                    let (spender, spent) = known.unwrap_or((spender, Tally::default()));
                    (spender, budget.of_subagents(name), spent)
                }
            };
            LimitUse::all(spender, limits, &spent)
        })
    }

    /// What the agents and the sub-agents of one name have spent together, and what to call them.
    fn shared_spend(&self, name: &str) -> Option<(Spender<'_>, Tally)> {
        let agents = self.spent.iter().filter(|(agent, _)| is_same_name(agent, name));
        let member = self.members.get(name);
        let mut sum = member.map(|member| member.spent_apart).unwrap_or_default();
        agents.clone().for_each(|(_, spent)| sum.add(spent));
        let agent = agents.map(|(agent, _)| agent).min().map(|agent| Spender::Agent(agent));
        Some((agent.or(member.map(|member| Spender::Subagents(&member.name)))?, sum))
    }

    /// The limits that bind a session as a whole: its agent's, then the batch's.
    fn limits_of_session<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = LimitUse<'a>> {
        self.limit_uses(Spender::Agent(agent)).chain(self.limit_uses(Spender::Batch))
    }

    /// The limits that bind one sub-agent alone: those of its own name, and of the sub-agents above it.
    fn limits_of_subagent<'a>(
        &'a self,
        session: &'a Session,
        id: &str,
    ) -> impl Iterator<Item = LimitUse<'a>> {
        session.members_of(id).into_iter().flat_map(|name| self.limit_uses(Spender::Subagents(name)))
    }

    /// Reports each level that is newly reached, and asks for sessions to be stopped. The session at `index` is about
    /// to spend something, or has just done so, in part for `members`.
    #[inline]
    pub(super) fn check_budget(&mut self, index: usize, members: &[String], at: &mut Moment) {
        if self.budget().is_none() {
            return;
        }
        let of_members = members.iter().flat_map(|name| self.limit_uses(Spender::Subagents(name)));
        let uses = of_members.chain(self.limits_of_session(&self.sessions[index].who().agent));
        let mut events: Vec<_> =
            uses.flat_map(|used| used.levels().map(move |level| used.row(level))).collect();
        events.retain(|row| self.reported_levels.note(row));

        // A limit that has just been reached may bind other sessions too. The stops come before the
        // budget events, so that a slow listener can't delay them.
        let others = self.busy.iter().filter(|&&other| !events.is_empty() && other != index);
        for session in others.chain([&index]).map(|&index| &self.sessions[index]) {
            let who = session.who();
            at.out.extend(stop(who, self.limits_of_session(&who.agent)).filter(|_| session.phase.is_open()));
        }
        for budget in events {
            let message = budget.sentence();
            if budget.level == BudgetLevel::Unknown {
                let warning = Warning::new("budget_unmeasured", &message);
                self.warnings.keep(warning.clone());
                at.out.push(Output::Warning(warning));
            }
            at.out.push(Output::Budget(Box::new(BudgetEvent { ts: at.ts(), budget, message })));
        }
    }

    /// Asks for the session's sub-agents that are over their own limits to be stopped, if the event of `sender` shows
    /// that one has spent or is about to.
    #[inline]
    pub(super) fn stop_subagents(&self, index: usize, sender: usize, event: &Event, at: &mut Moment) {
        // An answer that has been paid for is not thrown away. If the sub-agent goes on, its next call stops it.
        let is_finishing = match event {
            Event::Usage(usage) => usage.is_last,
            Event::SubagentStart(_) | Event::Prompt { .. } | Event::CallStart { .. } | Event::Settled(_) => {
                false
            }
            _ => return,
        };
        if !self.budget().is_some_and(Budget::limits_subagents) {
            return;
        }
        let session = &self.sessions[index];
        for &busy in session.busy.iter().filter(|&&busy| busy != MAIN && !(is_finishing && busy == sender)) {
            let who = session.agents[busy].who();
            let uses =
                who.subagent.iter().flat_map(|subagent| self.limits_of_subagent(session, &subagent.id));
            at.out.extend(stop(who, uses));
        }
    }

    /// Warns of the overrides whose names no agent or sub-agent has had.
    pub(super) fn mention_unmatched(&mut self, at: &mut Moment) {
        // Release 0.1 gave no such warning, and its budgets have no entries for sub-agents.
        let Some(budget) = self.budget().filter(|budget| !budget.subagents.is_empty()) else { return };
        let agents = self.sessions.iter().flat_map(|session| &session.agents);
        let is_unmatched =
            |name: &&String| !agents.clone().any(|agent| is_same_name(agent.who().name(), name));
        let names: Vec<_> = budget.agents.keys().filter(is_unmatched).map(String::as_str).collect();
        if !names.is_empty()
            && !self.sessions.is_empty()
            && self.warnings.kept.iter().all(|kept| kept.code != UNMATCHED)
        {
            let message =
                format!("No agent or sub-agent had a name that the budget lists: {}.", names.join(", "));
            let warning = Warning::new(UNMATCHED, plain(&message, 600));
            self.warnings.keep(warning.clone());
            at.out.push(Output::Warning(warning));
        }
    }

    /// The agents that have spent something.
    pub fn spenders(&self) -> impl Iterator<Item = &str> {
        self.spent.keys().map(String::as_str)
    }

    /// Counts what was spent as `former` against the budget of the record's agent.
    pub(super) fn rename_spender(&mut self, former: &str, record: &Record, at: &mut Moment) {
        if let Some(spent) = self.spent.remove(former) {
            self.spent.entry(record.agent.into()).or_default().add(&spent);
            let index = self.session(record.agent, record.session);
            self.check_budget(index, &[], at);
        }
    }

    /// The batch's limits, then each agent's, then each member's.
    pub(super) fn budget_rows(&self) -> Vec<BudgetRow> {
        if self.budget().is_none() {
            return Vec::new();
        }
        let mut agents: Vec<_> = self.spenders().collect();
        agents.sort_unstable();
        let members = self.members.all().map(|member| Spender::Subagents(&member.name));
        let spenders =
            [Spender::Batch].into_iter().chain(agents.into_iter().map(Spender::Agent)).chain(members);
        let uses = spenders.flat_map(|spender| self.limit_uses(spender));
        // Those who share a limit would each give its row.
        let mut given = ReportedLevels::default();
        uses.map(|used| used.row(used.levels().last().unwrap_or(BudgetLevel::Ok)))
            .filter(|row| given.note(row))
            .collect()
    }

    /// Says why an agent that a limit stops is aborted. `rows` are those of the session.
    pub(super) fn explain_aborts(&self, session: &Session, rows: &mut [AgentRow]) {
        // A transcript doesn't say whether the budget that is assumed for it could stop anyone.
        let explains = |used: LimitUse| used.stops() || (self.header.is_none() && used.is_reached());
        for row in rows.iter_mut().filter(|row| row.status == Status::Aborted) {
            let over = match &row.subagent_id {
                None => self.limits_of_session(&row.agent_name).any(explains).then_some(&*row.agent_name),
                Some(id) => (session.members_of(id).into_iter())
                    .find(|name| self.limit_uses(Spender::Subagents(name)).any(explains)),
            };
            match over {
                Some(name) if is_same_name(name, &row.agent_name) => {
                    row.activity = Some("over budget".into());
                }
                Some(above) => row.activity = Some(format!("{above} is over budget")),
                None => {}
            }
        }
    }
}

fn stop<'a>(who: &Who, mut uses: impl Iterator<Item = LimitUse<'a>>) -> Option<Output> {
    let message = uses.find(LimitUse::stops)?.row(BudgetLevel::Exceeded).stop_sentence(who.name());
    let subagent_id = who.subagent.as_ref().map(|subagent| subagent.id.clone());
    Some(Output::Stop(Box::new(Stop {
        agent: who.agent.clone(),
        session: who.session.clone(),
        subagent_id,
        message,
    })))
}
