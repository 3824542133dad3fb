//! Why one agent is slow, judged by where its time went, in a sentence that a person can act on.

use observe_model::snapshot::{Cause, Diagnostic, Repeats};
use observe_model::text::{counted, duration, plain, usd};

use super::Agent;
use super::calls::Awaiting;
use super::timeline::{Holdup, Stretch, Wait};
use crate::clock::Moment;

pub struct Finding {
    pub cause: Cause,
    repeats: Option<Repeats>,
    stretch: Option<Stretch>,
}

impl Finding {
    pub const WORKING: Self = Self { cause: Cause::Working, repeats: None, stretch: None };

    fn of_loop(repeats: Repeats) -> Self {
        Self { cause: Cause::Loop, repeats: Some(repeats), stretch: None }
    }

    /// The one wait that it is about. There is none for retries or a loop, which consist of many waits.
    pub fn stretch(&self) -> Option<&Stretch> {
        let is_one = matches!(self.cause, Cause::Permission | Cause::UserInput | Cause::Tool | Cause::Model);
        self.stretch.as_ref().filter(|_| is_one)
    }

    pub fn holdup(&self) -> Option<Holdup> {
        self.stretch().map(|stretch| stretch.holdup)
    }
}

impl Agent {
    /// A loop in autopilot or of one failing call, which costs money however short it is.
    pub fn urgent_finding(&self) -> Option<Finding> {
        self.loops.autopilot_loop().or_else(|| self.loops.failing_loop()).map(Finding::of_loop)
    }

    /// What is wrong over the last `window`; `None` for ordinary work, and for waiting on a sub-agent.
    pub fn finding(&self, now: i64, window: i64) -> Option<Finding> {
        let holdup = self.timeline.holdup()?;
        let stretch = self.timeline.dominant(now, window);
        // Slow repeats are still a loop, until one wait alone outlasts the window or needs a person.
        let outweighs_loop = stretch.as_ref().is_some_and(|stretch| {
            let needs_person = matches!(stretch.holdup.wait, Wait::Permission | Wait::UserInput);
            stretch.holdup == holdup && (needs_person || stretch.length() > window as u64)
        });
        let tool_loop = || self.loops.tool_loop(now - 2 * window).map(Finding::of_loop);
        if !outweighs_loop && let Some(finding) = self.urgent_finding().or_else(tool_loop) {
            return Some(finding);
        }
        let quiet_ms = now - self.last_event_at;
        // A tool that waits for a hook has not begun, or is over.
        let is_held = holdup.wait == Wait::Tool && self.hooks.awaited().is_some();
        if (holdup.wait == Wait::Nothing || is_held) && quiet_ms >= window / 2 {
            return Some(Finding { cause: Cause::Silent, ..Finding::WORKING });
        }
        Some(Finding { cause: stretch.as_ref()?.holdup.wait.cause()?, repeats: None, stretch })
    }

    /// The diagnostic for a finding. The caller fills in the id, the session's tokens and the history.
    pub fn diagnostic(&self, finding: &Finding, elapsed_ms: u64, at: &Moment) -> Diagnostic {
        let who = self.who();
        let tools = self.tools.running.iter().chain(&self.tools.background);
        Diagnostic {
            id: 0,
            ts: at.ts(),
            agent_name: who.agent.clone(),
            session_id: who.session.clone(),
            subagent_name: who.subagent.as_ref().map(|subagent| subagent.name.clone()),
            cause: finding.cause,
            message: self.sentence(&self.explain(finding, elapsed_ms, at)),
            cleared_at: None,
            waited_ms: None,
            elapsed_ms,
            last_event: self.last_event.clone(),
            last_event_ago_ms: at.since(self.last_event_at),
            pending_tools: tools.take(10).map(|tool| tool.row(at.now)).collect(),
            model: self.calls.model.clone(),
            context: self.context(),
            compacting: self.calls.compacting_since.is_some(),
            tokens_so_far: 0,
            repeats: finding.repeats,
            history: None,
        }
    }

    /// The message that a diagnostic keeps once its wait for a person has ended. It gives the wait's whole length.
    pub fn ended_wait_sentence(&self, wait: &Stretch) -> String {
        let what = if wait.holdup.wait == Wait::Permission { "permission" } else { "an answer" };
        let quoted = wait.subject.as_ref().map(|text| format!(" ({text})")).unwrap_or_default();
        self.sentence(&format!("waited {} for {what}{quoted}.", duration(wait.length())))
    }

    fn sentence(&self, predicate: &str) -> String {
        let who = self.who();
        let sentence = match &who.subagent {
            Some(subagent) => format!("{}'s sub-agent {} {predicate}", who.agent, subagent.name),
            None => format!("{} {predicate}", who.agent),
        };
        plain(&sentence, 600)
    }

    fn explain(&self, finding: &Finding, elapsed_ms: u64, at: &Moment) -> String {
        let elapsed = duration(elapsed_ms);
        match (&finding.stretch, finding.repeats) {
            (Some(stretch), _) => self.explain_wait(stretch),
            (_, Some(repeats)) => self.explain_loop(repeats),
            _ if finding.cause == Cause::Silent && self.hooks.awaited().is_some() => format!(
                "has given no sign for {} while its {} hook runs; check that the hook returns, or abort it.",
                duration(at.since(self.last_event_at)),
                self.hooks.awaited().unwrap_or_default(),
            ),
            _ if finding.cause == Cause::Silent => format!(
                "has given no sign for {} since {}, with nothing pending; check its hooks and runtime, or abort it.",
                duration(at.since(self.last_event_at)),
                self.last_event,
            ),
            _ => format!(
                "has been busy for {elapsed} in many short steps ({}, {} so far); nothing is stuck.",
                counted(self.ledger.total().calls + self.calls.not_yet_charged(), "model call"),
                counted(self.tools.calls, "tool call"),
            ),
        }
    }

    fn explain_loop(&self, Repeats { count, cost }: Repeats) -> String {
        let cost = cost.map(|cost| format!(", for {}", usd(cost))).unwrap_or_default();
        if self.loops.autopilot_loop().is_some() {
            return format!(
                "has prompted itself {count} times in autopilot without progress{cost}; unblock it, or abort it."
            );
        }
        let call = self.loops.repeated_call().unwrap_or("its calls");
        format!(
            "has repeated `{call}` {count} times with the same outcome{cost}; give it a hint, or abort it."
        )
    }

    fn explain_wait(&self, stretch: &Stretch) -> String {
        let time = duration(stretch.length());
        let about = stretch.subject.as_deref();
        let quoted = about.map(|text| format!(" ({text})")).unwrap_or_default();
        let (tool, model) = (about.unwrap_or("a tool"), about.unwrap_or("its model"));
        let is_current = self.timeline.holdup() == Some(stretch.holdup);
        match (stretch.holdup.wait, is_current) {
            (Wait::Permission, true) => {
                format!("has waited {time} for permission{quoted}; approve or deny it.")
            }
            (Wait::UserInput, true) => format!("has waited {time} for an answer{quoted}; reply to it."),
            (Wait::Permission, false) => format!("lost most of its time waiting for permission{quoted}."),
            (Wait::UserInput, false) => format!("lost most of its time waiting for an answer{quoted}."),
            (Wait::Tool, true) if self.tools.running.is_empty() => {
                format!("is waiting for `{tool}`, in the background for {time}; check that it will end.")
            }
            // The runtime doesn't tell which of several parallel calls is the slow one.
            (Wait::Tool, true) if self.tools.running.len() > 1 => {
                let others = counted(self.tools.running.len() as u64 - 1, "other call");
                format!("has been running `{tool}` and {others} for {time}; check that they will end.")
            }
            (Wait::Tool, true) => format!("has been running `{tool}` for {time}; check that it will end."),
            (Wait::Tool, false) => format!("spent {time} in `{tool}`, and has moved on."),
            (Wait::Model, true) if matches!(self.calls.awaiting, Awaiting::Stream(_)) => {
                format!("has been streaming from {model} for {time}; wait, or pick a faster model.")
            }
            (Wait::Model, true) => {
                format!("has waited {time} for {model} to answer; wait, or pick a faster model.")
            }
            (Wait::Model, false) => format!("spent {time} in one call to {model}, and has moved on."),
            (Wait::Retry, _) => match &self.calls.failures {
                Some(failures) => format!(
                    "is backing off after {}{quoted}; check the provider and your rate limits.",
                    counted(failures.count, "failed model call"),
                ),
                None => format!("lost most of its time to retries{quoted}, and has recovered."),
            },
            (_, true) => format!(
                "has been held up for {time} by compaction of its context; it goes on when that ends."
            ),
            (_, false) => format!("spent {time} compacting its context, and has moved on."),
        }
    }
}
