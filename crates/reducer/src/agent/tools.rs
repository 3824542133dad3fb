//! One agent's tool calls, its background commands, and its questions to people.

use std::collections::VecDeque;

use observe_model::extension::DeniedBy;
use observe_model::output::{Content, Ending, Span, SpanKind};
use observe_model::record::{AskKind, ToolClass, ToolEnd, ToolStart};
use observe_model::snapshot::ToolRow;

use super::loops::Loops;
use super::spans::{Spans, emit};
use crate::bounded::push_bounded;
use crate::clock::Moment;

/// A start may never get its completion, so each list is bounded.
const MAX_PENDING: usize = 128;
const SLOWEST: usize = 3;
const RECENT: usize = 5;

#[derive(Clone, Debug)]
pub struct Tool {
    pub start: ToolStart,
    pub span_id: u64,
    pub progress: Option<String>,
    began: i64,
    /// How long it has waited for a person.
    waited: i64,
    shell: Option<String>,
    /// Whether the runtime reported a question to a person while it ran.
    has_asked: bool,
    content: Content,
}

impl Tool {
    /// When it would have begun, had it not waited for a person.
    pub fn since(&self) -> i64 {
        self.began + self.waited
    }

    /// The tool's name, then a colon and its main argument.
    pub fn label(&self) -> String {
        let name = &self.start.name;
        self.start.argument.as_ref().map_or_else(|| name.clone(), |argument| [name, ": ", argument].concat())
    }

    pub fn row(&self, end: i64) -> ToolRow {
        let duration_ms = (end - self.since()).max(0) as u64;
        ToolRow { name: self.start.name.clone(), argument: self.start.argument.clone(), duration_ms }
    }
}

#[derive(Clone, Debug)]
pub struct Ask {
    pub kind: AskKind,
    pub request_id: String,
    pub call_id: Option<String>,
    pub text: Option<String>,
    pub since: i64,
}

impl Ask {
    /// Whether no tool call waits for it. The work can then go on without an answer, as it does without a sign-in.
    pub fn is_beside_work(&self) -> bool {
        self.kind == AskKind::UserInput && self.call_id.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tools {
    pub running: Vec<Tool>,
    /// Commands whose call has returned while they run on.
    pub background: Vec<Tool>,
    pub asks: Vec<Ask>,
    pub calls: u64,
    pub slowest: Vec<ToolRow>,
    pub recent: VecDeque<String>,
    /// Calls that have ended, whose true duration may yet arrive.
    ended: Vec<(Tool, i64, Ending)>,
}

impl Tools {
    pub fn start(&mut self, start: ToolStart, spans: &mut Spans, at: &mut Moment) {
        self.calls += 1;
        if self.running.len() == MAX_PENDING {
            let oldest = self.running.remove(0);
            self.close(&oldest, at.now, Ending::Unfinished, spans, at);
        }
        spans.own_id(at.now);
        self.running.push(Tool {
            start,
            span_id: spans.next_id(),
            progress: None,
            began: at.now,
            waited: 0,
            shell: None,
            has_asked: false,
            content: Content::None,
        });
    }

    pub fn is_delegating(&self) -> bool {
        self.running.iter().any(|tool| tool.start.class == ToolClass::Spawn)
    }

    pub fn find(&mut self, call_id: &str) -> Option<&mut Tool> {
        let ended = self.ended.iter_mut().map(|(tool, ..)| tool);
        self.running.iter_mut().chain(ended).find(|tool| tool.start.call_id == call_id)
    }

    /// A call that has just ended, and how.
    pub fn just_ended(&self, call_id: &str) -> Option<(&Tool, &Ending)> {
        let (tool, _, ending) = self.ended.iter().rfind(|(tool, ..)| tool.start.call_id == call_id)?;
        Some((tool, ending))
    }

    pub fn end(&mut self, end: &ToolEnd, loops: &mut Loops, spans: &mut Spans, at: &mut Moment) {
        self.close_asks(|ask| ask.call_id.as_ref() == Some(&end.call_id), &Ending::Done, spans, at);
        let Some(index) = self.running.iter().position(|tool| tool.start.call_id == end.call_id) else {
            return;
        };
        let mut tool = self.running.remove(index);
        let class = tool.start.class;
        let shell = end.shell.as_deref().filter(|_| matches!(class, ToolClass::Shell | ToolClass::ShellPoll));
        let runs_on = shell.is_some() && end.exit_code.is_none();
        if runs_on && class == ToolClass::Shell && self.background.len() < MAX_PENDING {
            tool.shell.clone_from(&end.shell);
            return self.background.push(tool);
        }

        let ending = ending(end);
        tool.content = Content::Result {
            bytes: end.bytes,
            call: tool.start.fingerprint,
            outcome: end.fingerprint,
            class,
        };
        if let Some(shell) = shell.filter(|_| !runs_on) {
            self.background_end(shell, ending.clone(), spans, at);
        }
        if let Some(shell) = tool.start.stops_shell.as_deref().filter(|_| end.success) {
            self.background_end(shell, Ending::Done, spans, at);
        }
        // Looking in on something that is still at work is waiting: neither progress nor a loop.
        if !runs_on && !matches!(class, ToolClass::AgentPoll | ToolClass::Intent) {
            let fingerprint =
                tool.start.fingerprint.zip(end.fingerprint).map(|(call, outcome)| call ^ outcome << 12);
            loops.tool_done(fingerprint, ending != Ending::Done, at.now, || tool.label());
        }
        if self.ended.len() == MAX_PENDING {
            self.settle(spans, at);
        }
        self.ended.push((tool, at.now, ending));
    }

    pub fn correct_duration(&mut self, call_id: &str, ms: u64) {
        if let Some((tool, end, _)) = self.ended.iter_mut().find(|(tool, ..)| tool.start.call_id == call_id) {
            *end = (*end).min(tool.began + ms as i64);
        }
    }

    pub fn background_end(&mut self, shell: &str, ending: Ending, spans: &mut Spans, at: &mut Moment) {
        if let Some(index) = self.background.iter().position(|tool| tool.shell.as_deref() == Some(shell)) {
            let tool = self.background.remove(index);
            self.close(&tool, at.now, ending, spans, at);
        }
    }

    pub fn ask(&mut self, ask: Ask) {
        if self.asks.len() < MAX_PENDING {
            self.asks.push(ask);
        }
    }

    pub fn close_asks(
        &mut self,
        which: impl Fn(&Ask) -> bool,
        ending: &Ending,
        spans: &mut Spans,
        at: &mut Moment,
    ) {
        for ask in self.asks.extract_if(.., |ask| which(ask)) {
            let for_this = |tool: &&mut Tool| ask.call_id.as_ref().is_none_or(|id| *id == tool.start.call_id);
            for tool in self.running.iter_mut().filter(for_this) {
                tool.waited += (at.now - ask.since.max(tool.since())).max(0);
                tool.has_asked |= ask.kind == AskKind::UserInput;
            }
            let span = spans.step(SpanKind::Person, ask.kind.word(), ask.since, at);
            emit(Span { detail: ask.text, tool_call_id: ask.call_id, ending: ending.clone(), ..span }, at);
        }
    }

    /// Closes the calls that have ended, now that no better duration will come.
    pub fn settle(&mut self, spans: &mut Spans, at: &mut Moment) {
        let mut ended = std::mem::take(&mut self.ended);
        for (tool, end, ending) in ended.drain(..) {
            self.close(&tool, end, ending, spans, at);
        }
        self.ended = ended;
    }

    /// Gives up on the calls under way: the agent has moved on without their completions.
    pub fn abandon_running(&mut self, spans: &mut Spans, at: &mut Moment) {
        while !self.running.is_empty() {
            let tool = self.running.remove(0);
            self.close_asks(
                |ask| ask.call_id.as_ref() == Some(&tool.start.call_id),
                &Ending::Unfinished,
                spans,
                at,
            );
            self.close(&tool, at.now, Ending::Unfinished, spans, at);
        }
    }

    pub fn abandon_all(&mut self, spans: &mut Spans, at: &mut Moment) {
        self.close_asks(|_| true, &Ending::Unfinished, spans, at);
        self.settle(spans, at);
        self.abandon_running(spans, at);
        // An idle agent frees its buffers, since a batch can have thousands of agents.
        (self.running, self.ended) = Default::default();
        for tool in std::mem::take(&mut self.background) {
            self.close(&tool, at.now, Ending::Unfinished, spans, at);
        }
    }

    fn close(&mut self, tool: &Tool, end: i64, ending: Ending, spans: &mut Spans, at: &mut Moment) {
        push_bounded(
            &mut self.recent,
            RECENT,
            match &ending {
                Ending::Failed { code, .. } => format!("{} ({code})", tool.label()),
                _ => tool.label(),
            },
        );
        if !matches!(
            tool.start.class,
            ToolClass::Spawn | ToolClass::AgentPoll | ToolClass::AskUser | ToolClass::Intent
        ) {
            let rank = self.slowest.partition_point(|row| row.duration_ms as i64 >= end - tool.since());
            if rank < SLOWEST {
                self.slowest.insert(rank, tool.row(end));
                self.slowest.truncate(SLOWEST);
            }
        }
        let span = spans.step(SpanKind::Tool, &tool.start.name, tool.began, at);
        let (detail, tool_call_id) = (tool.start.argument.clone(), Some(tool.start.call_id.clone()));
        let mcp_server = tool.start.mcp.as_ref().map(|mcp| mcp.server.clone());
        let is_question = tool.start.class == ToolClass::AskUser;
        let span = Span { end: end + at.skew, detail, tool_call_id, mcp_server, ending, ..span };
        // A transcript has no event for the question, so the call stands for it.
        if is_question && !tool.has_asked {
            emit(Span { kind: SpanKind::Person, name: "user_input".into(), ..span.clone() }, at);
        }
        emit(Span { id: tool.span_id, is_question, content: tool.content, ..span }, at);
    }
}

/// A command that exits with 3 is still a "success" to the runtime.
fn ending(end: &ToolEnd) -> Ending {
    let code = match (end.denied_by, end.exit_code) {
        (Some(DeniedBy::Hook), _) => "denied by a hook".into(),
        (Some(DeniedBy::Permission), _) => "denied".into(),
        (_, Some(code)) if code != 0 => format!("exit {code}"),
        _ if !end.success => "failed".into(),
        _ => return Ending::Done,
    };
    Ending::Failed { code, message: end.error.clone() }
}
