//! Follows one session, and says what each of its messages implies: a start, a turn, a call, an end.

use std::collections::BTreeSet;

use foldhash::HashMap;
use observe_model::settlement::{Coverage, Settlement};

use super::account::AgentId;
use super::calls::Calls;
use super::message::Message;
use super::totals::RunningTotals;
use super::types::Kind;
use crate::facts::Implied;
use crate::price::Pricing;

#[derive(Default)]
pub struct Conversation {
    phase: Phase,
    /// Whether it comes through `wrap()`, which reports prompts, permission waits and the end by itself.
    is_wrapped: bool,
    compaction: Compaction,
    /// The sub-agents that are at work, by their own ids where those are known.
    subagents: BTreeSet<String>,
    /// The id of each sub-agent, by the id of the call that started it.
    ids_by_call: HashMap<String, String>,
    calls: Calls,
    /// The branch that the latest row of a transcript named.
    branch: Option<String>,
}

/// What the session's own agent is doing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unstarted,
    Idle,
    /// It has a prompt, or news of a finished task, and the runtime has yet to take that up.
    Prompted,
    Working,
    /// Its runtime has exited. A transcript goes on if the session is resumed.
    Closed,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Compaction {
    #[default]
    None,
    Running,
    /// No call has followed it yet.
    JustEnded,
}

impl Conversation {
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }

    pub fn is_at_work(&self) -> bool {
        matches!(self.phase, Phase::Prompted | Phase::Working) || !self.subagents.is_empty()
    }

    /// `id` is that of the message's line.
    pub fn follow(&mut self, message: &Message, id: Option<&str>, pricing: Pricing) -> Vec<Implied> {
        let (data, out) = (&message.data, &mut Vec::new());
        // A host may both wrap a query and record its messages. These would then be taken for news twice.
        if matches!(message.kind, Kind::Init | Kind::Result | Kind::User) && !self.calls.note_id(id) {
            return Vec::new();
        }
        let agent = message.subagent().map(|id| self.ids_by_call.get(&id).cloned().unwrap_or(id));
        self.begin_if_closed(message, out);
        // A sub-agent may work in a worktree of its own.
        if let Some(branch) = data.name("gitBranch").filter(|_| agent.is_none())
            && self.branch.replace(branch.clone()).is_some_and(|before| before != branch)
        {
            out.push(Implied::BranchChange);
        }
        match message.kind {
            Kind::Init => self.init(pricing.ts, out),
            Kind::User => self.user(message, &agent, pricing, out),
            Kind::Assistant if message.is_synthetic() => self.synthetic(message, &agent, out),
            Kind::Assistant | Kind::ApiMessage => self.answer(message, &agent, pricing, out),
            Kind::Request => self.request(&agent, pricing.ts, out),
            Kind::Status if data.is("status", "requesting") => self.request(&agent, pricing.ts, out),
            Kind::Status if data.is("status", "compacting") && self.compaction != Compaction::Running => {
                self.compaction = Compaction::Running;
                out.push(Implied::CompactionStart);
            }
            Kind::Status if data.has("compact_result") => self.compaction = Compaction::JustEnded,
            Kind::Compacted => {
                self.compaction = Compaction::JustEnded;
                self.note_hidden_call(&agent, out);
            }
            Kind::StreamStart => drop(self.calls.start_stream(&agent, &message.inner, out)),
            Kind::StreamEnd => {
                self.calls.end_stream(&agent, &data.object("event"), pricing, out);
                out.push(Implied::TotalsDue);
            }
            Kind::ApiStreamStart if self.calls.start_stream(&agent, &message.inner, out) => lose_a_call(out),
            Kind::RequestFailure => {
                self.phase = Phase::Idle;
                if self.calls.end_work(&agent) {
                    lose_a_call(out);
                }
            }
            Kind::TurnLimit => self.end_work(&agent, false, out),
            Kind::TaskStart if is_subagent_task(message) => self.start_subagent(message, pricing.ts, out),
            Kind::TaskEnd | Kind::BackgroundTasks => self.end_tasks(message, out),
            Kind::State if !self.is_wrapped && data.is("state", "requires_action") => {
                out.push(Implied::PermissionWait);
            }
            Kind::Result | Kind::Poll | Kind::CostState | Kind::Baseline => {
                self.totals(message, pricing, out);
            }
            Kind::QueryEnd => {
                let has_died = data.is("reason", "failed") && self.phase != Phase::Prompted;
                // `/clear` looks like a prompt, and ends its session without a result.
                let is_cleared = data.is("reason", "done") && self.phase == Phase::Prompted;
                out.extend(is_cleared.then_some(Implied::Idle { aborted: false }));
                out.push(if has_died { Implied::RuntimeLost } else { Implied::Shutdown });
                *self = Self { phase: Phase::Closed, ..Self::default() };
            }
            _ => {}
        }
        std::mem::take(out)
    }

    fn begin_if_closed(&mut self, message: &Message, out: &mut Vec<Implied>) {
        use Kind::{ApiMessage, ApiStreamStart, Assistant, Init, Query, Request, StreamStart, User};
        let mut resumed = self.phase == Phase::Closed;
        if message.kind == Query {
            *self = Self { is_wrapped: true, ..Self::default() };
            resumed = message.data.flag("resumes") == Some(true);
            if resumed {
                self.calls.totals = RunningTotals::default();
            }
        }
        let is_work = matches!(
            message.kind,
            Query | Init | User | Assistant | Request | StreamStart | ApiMessage | ApiStreamStart
        );
        if is_work && matches!(self.phase, Phase::Unstarted | Phase::Closed) {
            self.phase = Phase::Idle;
            out.push(Implied::SessionStart {
                resumed,
                announces_end: self.is_wrapped || message.is_from_transcript(),
            });
        }
    }

    /// An `init` opens each prompt, and some versions repeat it after a compaction.
    fn init(&mut self, ts: i64, out: &mut Vec<Implied>) {
        if self.phase == Phase::Working && self.compaction != Compaction::None {
            return;
        }
        if self.phase == Phase::Working && !self.is_wrapped {
            self.restart(false, out);
        }
        if self.phase == Phase::Idle && !self.is_wrapped {
            out.push(Implied::Prompt);
        }
        self.phase = Phase::Working;
        self.wait_for_model(&None, ts, out);
    }

    /// A new runtime has taken the session up while the one before was at work.
    fn restart(&mut self, announces_end: bool, out: &mut Vec<Implied>) {
        self.calls.note_kill();
        (self.phase, self.subagents) = (Phase::Idle, BTreeSet::new());
        out.extend([Implied::RuntimeLost, Implied::SessionStart { resumed: true, announces_end }]);
    }

    fn wait_for_model(&mut self, agent: &AgentId, ts: i64, out: &mut Vec<Implied>) {
        self.calls.note_wait(agent, ts);
        out.push(Implied::TurnDue);
    }

    fn request(&mut self, agent: &AgentId, ts: i64, out: &mut Vec<Implied>) {
        self.note_work(agent);
        self.calls.note_wait(agent, ts);
        self.calls.open_turn(agent, out);
    }

    fn note_work(&mut self, agent: &AgentId) {
        if let Some(id) = agent {
            self.subagents.insert(id.clone());
        } else {
            (self.phase, self.compaction) = (Phase::Working, Compaction::None);
        }
    }

    fn user(&mut self, message: &Message, agent: &AgentId, pricing: Pricing, out: &mut Vec<Implied>) {
        if message.is_interruption() && message.is_from_transcript() {
            // A transcript has no result, so this is its only sign of an interrupt.
            self.calls.account.was_cut_short = true;
            return self.end_work(agent, true, out);
        }
        if agent.is_none() && message.is_prompt() {
            self.phase = if self.phase == Phase::Working { Phase::Working } else { Phase::Prompted };
            self.calls.prompts += 1;
            out.push(Implied::Prompt);
            return self.wait_for_model(agent, pricing.ts, out);
        }
        let details = message.tool_details();
        for call_id in message.blocks("tool_result").filter_map(|block| block.name("tool_use_id")) {
            let started = self.ids_by_call.get(&call_id).cloned().or_else(|| details.name("agentId"));
            let started = started.filter(|_| !self.subagents.contains(&call_id)).unwrap_or(call_id);
            if details.is("status", "completed")
                && details.has("totalTokens")
                && !message.is_from_transcript()
            {
                self.calls.note_last_call(&Some(started.clone()), &details, pricing, out);
            }
            // Older versions have no message for a sub-agent's end.
            if details.flag("isAsync") != Some(true) && self.subagents.remove(&started) {
                out.push(Implied::SubagentEnd { id: started, cancelled: false });
            }
            self.wait_for_model(agent, pricing.ts, out);
        }
    }

    fn answer(&mut self, message: &Message, agent: &AgentId, pricing: Pricing, out: &mut Vec<Implied>) {
        let is_from_api = message.kind == Kind::ApiMessage;
        if self.calls.note_answer(agent, message, pricing, out) && is_from_api {
            lose_a_call(out);
        }
        // Only a new call shows work. A repeat, or the last block of an aborted one, can come after the end.
        if out.iter().any(|implied| matches!(implied, Implied::Call(_))) {
            self.note_work(agent);
            out.extend((!is_from_api).then_some(Implied::TotalsDue));
        }
        let mut calls_tools = false;
        for call in message.blocks("tool_use") {
            calls_tools = true;
            // The runtime makes a model call of its own for each of these.
            if !is_from_api && (call.is("name", "WebSearch") || call.is("name", "WebFetch")) {
                self.note_hidden_call(agent, out);
            }
        }
        // Where no result follows, an answer that asks for nothing more is the end of the work.
        let goes_on = calls_tools
            || ["tool_use", "pause_turn"].iter().any(|reason| message.inner.is("stop_reason", reason));
        if message.is_from_transcript() && calls_tools {
            self.note_work(agent);
        } else if !goes_on && (is_from_api || (message.is_from_transcript() && message.raw_text().is_some()))
        {
            self.end_work(agent, false, out);
        }
    }

    /// Live, a result or a task's end follows and says the same.
    fn synthetic(&mut self, message: &Message, agent: &AgentId, out: &mut Vec<Implied>) {
        if !message.is_from_transcript() {
            return;
        }
        if message.is_api_error() {
            out.push(Implied::Error);
            self.end_work(agent, false, out);
        } else if agent.is_none()
            && self.is_at_work()
            && message.text().is_some_and(|text| text.starts_with("No response requested"))
        {
            // A resume writes this if the conversation was left without an answer.
            self.restart(true, out);
        }
    }

    fn note_hidden_call(&mut self, agent: &AgentId, out: &mut Vec<Implied>) {
        self.calls.account.hidden_calls += 1;
        self.calls.account.suspects.insert((agent.clone(), None));
        out.push(Implied::TotalsDue);
    }

    fn start_subagent(&mut self, message: &Message, ts: i64, out: &mut Vec<Implied>) {
        let Some(id) = message.data.name("task_id") else { return };
        self.ids_by_call.extend(message.data.name("tool_use_id").map(|call_id| (call_id, id.clone())));
        self.subagents.insert(id.clone());
        // A sub-agent's transcript has all its calls. The stream has them only if it is asked to, as `wrap()` does.
        if !message.is_from_transcript() && !self.is_wrapped {
            self.calls.account.suspects.insert((Some(id.clone()), None));
        }
        out.push(Implied::TotalsDue);
        self.wait_for_model(&Some(id), ts, out);
    }

    fn end_tasks(&mut self, message: &Message, out: &mut Vec<Implied>) {
        let data = &message.data;
        if message.kind == Kind::BackgroundTasks {
            // While the own agent is idle, all sub-agents are in the background. One that is not listed is gone.
            let listed: Vec<_> = data.list("tasks").filter_map(|task| task.name("task_id")).collect();
            let is_gone = |id: &&String| self.phase == Phase::Idle && !listed.contains(id);
            for id in self.subagents.iter().filter(is_gone).cloned().collect::<Vec<_>>() {
                self.calls.account.was_cut_short = true;
                self.end_work(&Some(id), true, out);
            }
            return;
        }
        let (id, is_stopped) = (data.name("task_id").unwrap_or_default(), data.is("status", "stopped"));
        self.calls.account.was_cut_short |= is_stopped;
        // Unless it was stopped, the task's end starts a turn that is no new prompt.
        if self.phase == Phase::Idle && !is_stopped {
            self.phase = Phase::Prompted;
        }
        if self.subagents.contains(&id) {
            self.end_work(&Some(id), is_stopped, out);
        }
    }

    /// A session is idle only when none of its agents is at work.
    fn end_work(&mut self, agent: &AgentId, aborted: bool, out: &mut Vec<Implied>) {
        self.calls.end_work(agent);
        if let Some(id) = agent {
            self.subagents.remove(id);
            out.push(Implied::SubagentEnd { id: id.clone(), cancelled: aborted });
        } else {
            (self.phase, self.compaction) = (Phase::Idle, Compaction::None);
        }
        if self.phase == Phase::Idle && (self.subagents.is_empty() || (aborted && agent.is_none())) {
            out.push(Implied::Idle { aborted });
        } else if agent.is_none() {
            out.push(Implied::TurnEnd);
        }
    }

    fn totals(&mut self, message: &Message, pricing: Pricing, out: &mut Vec<Implied>) {
        match message.kind {
            Kind::Result => {
                self.calls.account.was_cut_short |= message.is_aborted();
                self.end_work(&None, message.is_aborted(), out);
            }
            Kind::CostState => {
                // A transcript doesn't show every kill, and the totals of a killed leg are lost.
                self.calls.account.was_cut_short = true;
                self.calls.end_work(&None);
                out.extend(
                    (self.phase != Phase::Closed && self.phase != Phase::Unstarted)
                        .then_some(Implied::Shutdown),
                );
                (self.phase, self.subagents, self.ids_by_call) =
                    (Phase::Closed, BTreeSet::new(), HashMap::default());
            }
            _ => {}
        }
        let main = matches!(self.phase, Phase::Working).then_some(None);
        let at_work: Vec<_> = self.subagents.iter().cloned().map(Some).chain(main).collect();
        self.calls.settle(message, &at_work, pricing, out);
    }
}

/// A task is a sub-agent, or a command that has run for a few seconds.
pub fn is_subagent_task(message: &Message) -> bool {
    message.data.is("task_type", "local_agent") || message.data.has("subagent_type")
}

/// The API bills a stream that broke off, and has no totals that would say how much.
fn lose_a_call(out: &mut Vec<Implied>) {
    let settlement = Settlement { coverage: Coverage::Lacking, ..Settlement::default() };
    out.extend([Implied::TotalsDue, Implied::Settled(settlement)]);
}
