//! Which diagnostics stand, and when each is raised and cleared.
//!
//! A session is slow once it has been busy for longer than the window. Each of its agents that is held up
//! then gets a diagnostic of its own; if none is, the session gets one that says it is working.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::agent::Finding;
use super::output::{Moment, Output};
use super::session::{MAIN, Session};
use super::snapshot::{Cause, Comparison, Diagnostic};
use crate::event::record::Medians;
use crate::event::text::duration;
use crate::event::usage::{Money, Tally};

const MAX_KEPT: usize = 200;

#[derive(Default)]
pub struct Diagnostics {
    pub raised: Vec<Diagnostic>,
    pub medians: Medians,
    /// The id and cause of each that stands, by session and agent.
    standing: BTreeMap<(usize, usize), (u64, Cause)>,
    count: u64,
}

/// A session, its index, and what each agent has spent in the whole batch.
pub struct Patient<'a> {
    pub index: usize,
    pub session: &'a Session,
    pub spent: &'a HashMap<String, Tally>,
}

impl Diagnostics {
    pub fn is_standing(&self, session: usize) -> bool {
        self.standing.range((session, 0)..(session + 1, 0)).next().is_some()
    }

    pub fn review(&mut self, patient: &Patient, window: i64, at: &mut Moment) {
        let session = patient.session;
        let busy = || session.busy.iter().map(|&index| (index, &session.agents[index]));
        let elapsed_ms =
            busy().filter_map(|(_, agent)| agent.busy_since).min().map_or(0, |since| at.since(since));
        let is_slow = elapsed_ms > window as u64;
        let mut findings: BTreeMap<usize, Finding> = busy()
            .filter_map(|(index, agent)| {
                Some((
                    index,
                    if is_slow { agent.finding(at.now, window) } else { agent.autopilot_finding() }?,
                ))
            })
            .collect();
        if is_slow && findings.is_empty() {
            findings.insert(self.at_work(patient), Finding::WORKING);
        }

        let ended =
            self.standing.extract_if((patient.index, 0)..(patient.index + 1, 0), |(_, agent), (_, cause)| {
                findings.get(agent).is_none_or(|finding| finding.cause != *cause)
            });
        for ((_, agent), (id, cause)) in ended.collect::<Vec<_>>() {
            // One that gives way to another needs no word of its own.
            let is_replaced =
                findings.contains_key(&agent) || (cause == Cause::Working && !findings.is_empty());
            self.clear(id, !is_replaced, at);
        }
        for (agent, finding) in findings {
            self.uphold(patient, agent, &finding, elapsed_ms, at);
        }
    }

    /// Whom to name for ordinary work: the only sub-agent that the session waits on, else its own agent.
    fn at_work(&self, Patient { index, session, .. }: &Patient) -> usize {
        let mut standing = self.standing.range((*index, 0)..(index + 1, 0));
        let named = standing.find(|(_, (_, cause))| *cause == Cause::Working).map(|((_, agent), _)| *agent);
        let mut leaves =
            session.busy.iter().copied().filter(|&agent| session.agents[agent].busy_children == 0);
        named.filter(|agent| session.busy.contains(agent)).unwrap_or(match (leaves.next(), leaves.next()) {
            (Some(only), None) if named.is_none() => only,
            _ => MAIN,
        })
    }

    fn uphold(
        &mut self,
        patient: &Patient,
        agent: usize,
        finding: &Finding,
        elapsed_ms: u64,
        at: &mut Moment,
    ) {
        let standing = self.standing.get(&(patient.index, agent)).map(|(id, _)| *id);
        if standing.is_some() && finding.cause != Cause::Loop {
            return;
        }
        let fresh = patient.session.agents[agent].diagnostic(finding, elapsed_ms, at);
        if let Some(id) = standing {
            // A loop's count and cost go on rising after it is reported.
            if let Some(kept) = self.find(id) {
                (kept.message, kept.repeats) = (fresh.message, fresh.repeats);
            }
            return;
        }
        self.count += 1;
        let diagnostic = Diagnostic {
            id: self.count,
            tokens_so_far: patient.session.ledger.total().tokens.total(),
            history: self.compare(patient),
            ..fresh
        };
        self.standing.insert((patient.index, agent), (diagnostic.id, diagnostic.cause));
        if self.raised.len() >= MAX_KEPT
            && let Some(oldest) = self.raised.iter().position(|kept| kept.cleared_at.is_some())
        {
            self.raised.remove(oldest);
        }
        self.raised.push(diagnostic.clone());
        at.out.push(Output::Diagnostic(Box::new(diagnostic)));
    }

    fn clear(&mut self, id: u64, announce: bool, at: &mut Moment) {
        let Some(kept) = self.find(id) else { return };
        kept.cleared_at = Some(at.ts());
        if announce {
            let lasted = duration((at.ts() - kept.ts).max(0) as u64);
            let message = format!("Cleared after {lasted}: {}", kept.message);
            at.out.push(Output::Diagnostic(Box::new(Diagnostic { message, ..kept.clone() })));
        }
    }

    fn find(&mut self, id: u64) -> Option<&mut Diagnostic> {
        let index = self.raised.binary_search_by_key(&id, |kept| kept.id).ok()?;
        self.raised.get_mut(index)
    }

    fn compare(&self, Patient { session, spent, .. }: &Patient) -> Option<Comparison> {
        let median = self.medians.get(&session.who().agent)?;
        let spent = spent.get(&session.who().agent).copied().unwrap_or_default();
        let costs = spent.cost().zip(median.nano_credits).map(|(now, usual)| (now.0, usual.0));
        let (now, usual) =
            costs.filter(|(_, usual)| *usual > 0).unwrap_or((spent.tokens.total(), median.tokens));
        (usual > 0).then(|| Comparison {
            batches: median.batches,
            median_tokens: median.tokens,
            median_cost: median.nano_credits.map(Money::usd),
            ratio: now as f64 / usual as f64,
        })
    }
}
