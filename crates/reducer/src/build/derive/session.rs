//! One session's emissions: its start and end, its iterations, its phases and its thinking.

use std::collections::{BTreeMap, BTreeSet};

use observe_model::clue::Clue;
use observe_model::emission::{
    Amount, Body, BuildPhase, Draft, Identifier, IterationFields, IterationMetadata, IterationStep,
    PhaseFields, SessionEndReason, SessionFields, SessionMetadata, SessionStep, StopReason, ThinkingCategory,
    ThinkingFields,
};
use observe_model::record::{CallOutcome, ErrorScope, Event, Record};
use observe_model::text::plain;

use super::DeriveContext;
use super::browser::BrowserTest;
use super::files::Writes;
use super::problems::Problem;
use super::tools::RunningCall;
use crate::agent::Outcome;

/// The most files and features that a session's end lists.
pub const MAX_LISTED: usize = 200;
const MAX_SUMMARY: usize = 160;

#[derive(Default)]
pub struct Session {
    pub number: u32,
    pub cwd: Option<String>,
    pub phase: Option<BuildPhase>,
    pub tool_calls: u32,
    /// Unfinished tool calls by call id. `shells` holds the commands still running in the background, by shell id.
    pub calls: BTreeMap<String, RunningCall>,
    pub shells: BTreeMap<String, RunningCall>,
    pub writes: Writes,
    pub browser_test: Option<BrowserTest>,
    pub files_modified: BTreeSet<String>,
    agent: Identifier,
    started_at: i64,
    iterations: u32,
    max_iterations: Option<u32>,
    iteration: Option<Iteration>,
    /// The tokens in the context, and its limit.
    context: Option<(u64, u64)>,
    /// The limit that its latest error was about.
    limit: Option<SessionEndReason>,
    /// Whether its latest iteration asked for tools, so that the model had not finished.
    was_cut_short: bool,
    /// Whether no event will say that it has ended.
    ends_silently: bool,
    features: Vec<String>,
}

#[derive(Default)]
struct Iteration {
    started_at: i64,
    tool_calls: u32,
    tokens: Option<u64>,
    stop_reason: Option<StopReason>,
}

impl Session {
    pub fn start(number: u32, agent: &str, max_iterations: Option<u32>, cx: &mut DeriveContext) -> Self {
        let mut session =
            Self { number, agent: agent.into(), max_iterations, started_at: cx.now, ..Self::default() };
        session.emit_session(SessionStep::SessionStarted, None, cx);
        session.enter_phase(BuildPhase::Orienting, cx);
        session
    }

    pub fn emit(&self, draft: impl Into<Draft>, cx: &mut DeriveContext) {
        let mut draft = draft.into();
        draft.head.agent_name = Some(self.agent.clone());
        cx.due.push_back(draft);
    }

    pub fn observe(&mut self, record: &Record, clue: Option<Clue>, cx: &mut DeriveContext) {
        let is_main = record.subagent.is_none();
        let api = || Problem::api(self.number, record.subagent);
        if let Event::SessionStart { announces_end, .. } = record.event {
            self.ends_silently = !announces_end;
        }
        match (&record.event, clue) {
            (_, Some(Clue::Thought(text))) => self.think(text, cx),
            (Event::SessionStart { workspace: Some(place), .. } | Event::WorkspaceChange(place), _) => {
                self.cwd.clone_from(&place.cwd);
            }
            (Event::Context { tokens, limit }, _) if is_main => self.context = Some((*tokens, *limit)),
            (Event::TurnStart, _) if is_main => self.start_iteration(cx),
            (Event::TurnEnd, _) if is_main => self.end_iteration(cx),
            (Event::Usage(usage), clue) => {
                if let Some(iteration) = self.iteration.as_mut().filter(|_| is_main) {
                    // Assigned, not added: an iteration is one model call, and newer runtimes report it twice.
                    iteration.tokens = usage.call.has_usage.then(|| usage.call.tokens.total());
                    iteration.stop_reason = clue.map(|_| StopReason::MaxTokens).or(iteration.stop_reason);
                }
                self.recover(&api(), cx);
            }
            (Event::CallEnd(CallOutcome::Success), _) => self.recover(&api(), cx),
            (Event::CallFailure { status, message }, _) => {
                self.emit(api().call_failed(*status, message.as_deref(), cx.build), cx);
            }
            (
                Event::Error { message, scope: ErrorScope::Prompt | ErrorScope::Work }
                | Event::SubagentEnd { error: Some(message), .. },
                clue,
            ) => {
                self.emit(api().gave_up(message, cx.build), cx);
                if let Some(Clue::Limit(limit)) = clue {
                    self.limit = Some(limit);
                }
            }
            (Event::ToolStart(start), Some(Clue::Call(call))) => {
                if let Some(iteration) = self.iteration.as_mut().filter(|_| is_main) {
                    iteration.tool_calls += 1;
                }
                self.start_tool(start, *call, cx);
            }
            (Event::ToolEnd(end), Some(Clue::Result(result))) => self.end_tool(end, &result, cx),
            (Event::CompactionEnd(end), _) if end.success && is_main => {
                self.emit_session(SessionStep::SessionCheckpoint, Some(self.metadata(cx)), cx);
            }
            (Event::Idle { .. }, _) if is_main => {
                self.end_browser_test(None, cx);
                self.end_iteration(cx);
                self.release_writes(cx);
            }
            _ => {}
        }
    }

    pub fn recover(&self, problem: &Problem, cx: &mut DeriveContext) {
        if let Some(draft) = problem.recovered(cx.build) {
            self.emit(draft, cx);
        }
    }

    pub fn note_passed(&mut self, feature_id: &str) {
        if self.features.len() < MAX_LISTED {
            self.features.push(feature_id.into());
        }
    }

    pub fn enter_phase(&mut self, phase: BuildPhase, cx: &mut DeriveContext) {
        if self.phase.replace(phase) != Some(phase) {
            let fields = PhaseFields { phase, session_number: self.number, ..Default::default() };
            self.emit(Draft::from(Body::Phase(fields)).inferred(), cx);
        }
    }

    fn think(&self, text: String, cx: &mut DeriveContext) {
        let summary = plain(text.split_inclusive(". ").next().unwrap_or_default(), MAX_SUMMARY);
        let lower = summary.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        let category = if says(&["fail", "error", "bug", "broke", "fix"]) {
            ThinkingCategory::Debugging
        } else if says(&["instead", "rather than", "decid", "choose"]) {
            ThinkingCategory::Deciding
        } else if says(&["read", "look", "check", "review", "understand"]) {
            ThinkingCategory::Analyzing
        } else {
            ThinkingCategory::Planning
        };
        let detail = (text != summary).then_some(text);
        let fields = ThinkingFields { category, summary, detail, ..Default::default() };
        self.emit(Draft::from(Body::Thinking(fields)).inferred(), cx);
    }

    fn start_iteration(&mut self, cx: &mut DeriveContext) {
        self.end_iteration(cx);
        (self.iterations, self.limit) = (self.iterations.saturating_add(1), None);
        self.iteration = Some(Iteration { started_at: cx.now, ..Iteration::default() });
        self.emit_iteration(IterationStep::IterationStarted, None, cx);
    }

    fn end_iteration(&mut self, cx: &mut DeriveContext) {
        let Some(Iteration { started_at, tool_calls, tokens, stop_reason }) = self.iteration.take() else {
            return;
        };
        self.was_cut_short = tool_calls > 0;
        let plain_reason =
            if tool_calls > 0 { Some(StopReason::ToolUse) } else { tokens.map(|_| StopReason::EndTurn) };
        let metadata = IterationMetadata {
            duration: Some(Amount::whole(cx.now - started_at)),
            tool_calls: Some(tool_calls),
            tokens_used: tokens.map(|tokens| Amount(tokens as f64)),
            stop_reason: stop_reason.or(plain_reason),
            ..Default::default()
        };
        self.emit_iteration(IterationStep::IterationEnded, Some(metadata), cx);
    }

    fn emit_iteration(
        &self,
        event: IterationStep,
        metadata: Option<IterationMetadata>,
        cx: &mut DeriveContext,
    ) {
        let (session_number, iteration_number, max_iterations) =
            (self.number, self.iterations, self.max_iterations);
        let fields = IterationFields {
            event,
            session_number,
            iteration_number,
            max_iterations,
            metadata,
            ..Default::default()
        };
        self.emit(Body::Iteration(fields), cx);
    }

    /// Whether it must be over, now that `agent` has begun another session. `outcome` is that of its latest work.
    pub fn is_left_by(&self, agent: &str, outcome: Option<&Outcome>) -> bool {
        self.ends_silently && *self.agent == *agent && (outcome.is_some() || self.is_at_max_iterations())
    }

    fn is_at_max_iterations(&self) -> bool {
        self.max_iterations.is_some_and(|max| self.iterations >= max)
    }

    /// There is none for a session that was stopped from outside, unless a limit explains that.
    fn end_reason(&self, outcome: Option<&Outcome>) -> Option<SessionEndReason> {
        let is_completed = outcome == Some(&Outcome::Completed);
        match outcome {
            Some(Outcome::Failed(_) | Outcome::Interrupted) => self.limit.or(Some(SessionEndReason::Error)),
            _ if self.is_at_max_iterations() && (self.was_cut_short || !is_completed) => {
                Some(SessionEndReason::MaxIterations)
            }
            _ if self.context.is_some_and(|(tokens, limit)| tokens * 10 >= limit * 9) => {
                Some(SessionEndReason::ContextFull)
            }
            _ => is_completed.then_some(SessionEndReason::Complete),
        }
    }

    /// `outcome` is that of its latest work, or `None` if that is unknown.
    pub fn end(mut self, outcome: Option<&Outcome>, cx: &mut DeriveContext) {
        self.end_browser_test(None, cx);
        self.end_iteration(cx);
        self.release_writes(cx);
        let end_reason = self.end_reason(outcome);
        self.emit_session(
            SessionStep::SessionEnded,
            Some(SessionMetadata { end_reason, ..self.metadata(cx) }),
            cx,
        );
    }

    fn metadata(&self, cx: &DeriveContext) -> SessionMetadata {
        SessionMetadata {
            context_tokens_used: self.context.map(|(tokens, _)| Amount(tokens as f64)),
            tool_call_count: Some(self.tool_calls),
            files_modified: Some(self.files_modified.iter().cloned().collect()),
            features_completed: Some(self.features.clone()),
            duration: Some(Amount::whole(cx.now - self.started_at)),
            ..Default::default()
        }
    }

    fn emit_session(&self, event: SessionStep, metadata: Option<SessionMetadata>, cx: &mut DeriveContext) {
        let (session_number, is_initializer) = (self.number, self.number == 1);
        self.emit(
            Body::Session(SessionFields {
                event,
                session_number,
                is_initializer,
                metadata,
                ..Default::default()
            }),
            cx,
        );
    }
}
