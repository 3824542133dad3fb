//! Which diagnostics stand, and when each is raised and cleared.
//!
//! A session is slow once it has been busy for longer than the window. Each of its agents that is held up
//! then gets a diagnostic of its own; if none is, the session gets one that says it is working.

use std::collections::BTreeMap;

use foldhash::HashMap;
use observe_model::inference::MAIN;
use observe_model::output::Output;
use observe_model::record::Medians;
use observe_model::snapshot::{Cause, Comparison, Diagnostic};
use observe_model::text::duration;
use observe_model::usage::{Money, Tally};

use super::agent::{Agent, Finding, Holdup, Stretch};
use super::clock::Moment;
use super::session::Session;

const MAX_KEPT: usize = 200;

#[derive(Default)]
pub struct Diagnostics {
    pub raised: Vec<Diagnostic>,
    pub medians: Medians,
    /// By session and agent.
    standing: BTreeMap<(usize, usize), Standing>,
    /// Each agent's latest wait for a person that had a diagnostic. That wait stays within the window for a while
    /// after it has ended, and must not get a second diagnostic.
    ended_waits: BTreeMap<(usize, usize), Holdup>,
    count: u64,
}

struct Standing {
    id: u64,
    cause: Cause,
    /// The wait that it is about, if that was under way when it was raised.
    wait: Option<Stretch>,
    has_wait_ended: bool,
}

impl Standing {
    fn has_just_ended(&self, agent: &Agent) -> bool {
        !self.has_wait_ended
            && self.wait.as_ref().is_some_and(|wait| Some(wait.holdup) != agent.current_holdup())
    }

    /// Whether it asked a person to act and they have, in which case it is cleared at once.
    fn is_answered(&self) -> bool {
        self.has_wait_ended && matches!(self.cause, Cause::Permission | Cause::UserInput)
    }

    /// Whether the finding is no longer what this says: it has another cause, or is about a later wait.
    fn gives_way_to(&self, finding: &Finding, agent: &Agent) -> bool {
        let is_later_wait = self.has_wait_ended
            && finding.holdup().is_some_and(|holdup| Some(holdup) == agent.current_holdup());
        finding.cause != self.cause || is_later_wait
    }
}

/// The session under review, its index, and what each agent has spent in the whole batch.
pub struct Reviewed<'a> {
    pub index: usize,
    pub session: &'a Session,
    pub spent: &'a HashMap<String, Tally>,
}

impl Diagnostics {
    pub fn is_standing(&self, session: usize) -> bool {
        self.standing.range((session, 0)..(session + 1, 0)).next().is_some()
    }

    /// Gives the session's diagnostics the whole length of the waits that have just ended.
    /// Returns whether one was for a person, which calls for a review.
    pub fn note_ended_waits(&mut self, index: usize, session: &Session, now: i64) -> bool {
        let mut is_answered = false;
        for ((_, agent), standing) in self.standing.range_mut((index, 0)..(index + 1, 0)) {
            let agent = &session.agents[*agent];
            let Some(wait) = standing.wait.clone().filter(|_| standing.has_just_ended(agent)) else {
                continue;
            };
            standing.has_wait_ended = true;
            is_answered |= standing.is_answered();
            if let Some(kept) = find(&mut self.raised, standing.id) {
                let wait = Stretch { to: now, ..wait };
                kept.waited_ms = Some(wait.length());
                if standing.is_answered() {
                    kept.message = agent.ended_wait_sentence(&wait);
                }
            }
        }
        is_answered
    }

    pub fn review(&mut self, reviewed: &Reviewed, window: i64, at: &mut Moment) {
        let session = reviewed.session;
        let busy = || session.busy.iter().map(|&index| (index, &session.agents[index]));
        let elapsed_ms =
            busy().filter_map(|(_, agent)| agent.phase.busy_since()).min().map_or(0, |since| at.since(since));
        let is_slow = elapsed_ms > window as u64;
        let mut findings: BTreeMap<usize, Finding> = busy()
            .filter_map(|(index, agent)| {
                Some((index, if is_slow { agent.finding(at.now, window) } else { agent.urgent_finding() }?))
            })
            .collect();
        if is_slow && findings.is_empty() {
            findings.insert(self.at_work(reviewed), Finding::WORKING);
        }

        let ended =
            self.standing.extract_if((reviewed.index, 0)..(reviewed.index + 1, 0), |(_, agent), standing| {
                standing.is_answered()
                    || findings
                        .get(agent)
                        .is_none_or(|finding| standing.gives_way_to(finding, &session.agents[*agent]))
            });
        let ended: Vec<_> = ended.collect();
        let answered = ended.iter().filter(|(_, standing)| standing.is_answered());
        self.ended_waits
            .extend(answered.filter_map(|(key, standing)| Some((*key, standing.wait.as_ref()?.holdup))));
        findings.retain(|&agent, finding| {
            let is_past = |holdup: &Holdup| Some(*holdup) != session.agents[agent].current_holdup();
            finding
                .holdup()
                .filter(is_past)
                .is_none_or(|holdup| self.ended_waits.get(&(reviewed.index, agent)) != Some(&holdup))
        });
        for ((_, agent), Standing { id, cause, .. }) in ended {
            // A diagnostic that is replaced by another is not announced as cleared.
            let is_replaced =
                findings.contains_key(&agent) || (cause == Cause::Working && !findings.is_empty());
            self.clear(id, !is_replaced, at);
        }
        for (agent, finding) in findings {
            self.raise_or_update(reviewed, agent, &finding, elapsed_ms, at);
        }
    }

    /// Whom to name for ordinary work: the only sub-agent that the session waits on, else its own agent.
    fn at_work(&self, Reviewed { index, session, .. }: &Reviewed) -> usize {
        let mut standing = self.standing.range((*index, 0)..(index + 1, 0));
        let named =
            standing.find(|(_, standing)| standing.cause == Cause::Working).map(|((_, agent), _)| *agent);
        let mut leaves =
            session.busy.iter().copied().filter(|&agent| session.agents[agent].busy_children == 0);
        named.filter(|agent| session.busy.contains(agent)).unwrap_or(match (leaves.next(), leaves.next()) {
            (Some(only), None) if named.is_none() => only,
            _ => MAIN,
        })
    }

    fn raise_or_update(
        &mut self,
        reviewed: &Reviewed,
        agent: usize,
        finding: &Finding,
        elapsed_ms: u64,
        at: &mut Moment,
    ) {
        let standing = self.standing.get(&(reviewed.index, agent)).map(|standing| standing.id);
        if standing.is_some() && finding.cause != Cause::Loop {
            return;
        }
        let fresh = reviewed.session.agents[agent].diagnostic(finding, elapsed_ms, at);
        if let Some(id) = standing {
            // A loop's count and cost go on rising after it is reported.
            if let Some(kept) = find(&mut self.raised, id) {
                (kept.message, kept.repeats) = (fresh.message, fresh.repeats);
            }
            return;
        }
        self.count += 1;
        let diagnostic = Diagnostic {
            id: self.count,
            tokens_so_far: reviewed.session.ledger.total().tokens.total(),
            history: self.compare(reviewed),
            ..fresh
        };
        let current = reviewed.session.agents[agent].current_holdup();
        let wait = finding.stretch().filter(|wait| Some(wait.holdup) == current).cloned();
        self.standing.insert(
            (reviewed.index, agent),
            Standing { id: diagnostic.id, cause: diagnostic.cause, wait, has_wait_ended: false },
        );
        if self.raised.len() >= MAX_KEPT
            && let Some(oldest) = self.raised.iter().position(|kept| kept.cleared_at.is_some())
        {
            self.raised.remove(oldest);
        }
        self.raised.push(diagnostic.clone());
        at.out.push(Output::Diagnostic(Box::new(diagnostic)));
    }

    fn clear(&mut self, id: u64, announce: bool, at: &mut Moment) {
        let Some(kept) = find(&mut self.raised, id) else { return };
        kept.cleared_at = Some(at.ts());
        if announce {
            let lasted = duration((at.ts() - kept.ts).max(0) as u64);
            let message = format!("Cleared after {lasted}: {}", kept.message);
            at.out.push(Output::Diagnostic(Box::new(Diagnostic { message, ..kept.clone() })));
        }
    }

    fn compare(&self, Reviewed { session, spent, .. }: &Reviewed) -> Option<Comparison> {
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

fn find(raised: &mut [Diagnostic], id: u64) -> Option<&mut Diagnostic> {
    let index = raised.binary_search_by_key(&id, |kept| kept.id).ok()?;
    raised.get_mut(index)
}
