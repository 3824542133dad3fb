//! Drives the reducer for the tests of other crates. It is never part of the addon.
//!
//! A [`Run`] is a script of events, whose lines go through the interpreter as those of a log do. A
//! [`simulation::Simulation`] is a build, driven as the engine drives one. Both have a clock of their own.

pub mod simulation;

use std::sync::Arc;

use observe_json::Envelope;
use observe_model::output::{Output, Span};
use observe_model::own::Losses;
use observe_model::snapshot::{AgentRow, Cause, Snapshot};
use observe_model::validation::ValidationStatus;
use observe_reducer::State;
use observe_sources::{Interpreter, Rules, SOURCES, Source};
use serde_json::{Value, json};

pub const START: i64 = 1_798_000_000_000;

pub struct Run {
    pub state: State,
    pub outputs: Vec<Output>,
    pub lines: Vec<String>,
    interpreter: Interpreter,
    ts: i64,
    /// Who sends the next events: the agent, whose session has its name, and the sub-agent.
    sender: (&'static str, Option<&'static str>),
}

impl Default for Run {
    fn default() -> Self {
        Self::with_sources(SOURCES)
    }
}

impl Run {
    pub fn with_sources(sources: &[&'static dyn Source]) -> Self {
        Self {
            state: State::default(),
            outputs: Vec::new(),
            lines: Vec::new(),
            interpreter: Interpreter::with_sources(sources, &Rules::built_in(), ""),
            ts: START,
            sender: ("Ripley", None),
        }
    }

    pub fn line(&mut self, line: &str) -> &mut Self {
        self.lines.push(line.into());
        let envelope = Envelope::parse(line).unwrap();
        let applied = self.interpreter.interpret(self.lines.len() as u64, &envelope, |records| {
            self.state.apply(records, &mut self.outputs);
        });
        assert!(applied.is_ok(), "a newer format");
        self
    }

    pub fn event(&mut self, type_name: &str, data: Value) -> &mut Self {
        let (agent, subagent) = self.sender;
        let mut line = json!({
            "ts": self.ts, "agent": agent, "session": agent, "type": type_name,
            "id": self.lines.len().to_string(), "agentId": subagent,
        });
        line["data"] = data;
        self.line(&line.to_string())
    }

    pub fn bare(&mut self, type_name: &str) -> &mut Self {
        self.event(type_name, json!({}))
    }

    pub fn by(&mut self, agent: &'static str, subagent: Option<&'static str>) -> &mut Self {
        self.sender = (agent, subagent);
        self
    }

    /// Moves the time of the next records, without telling the reducer.
    pub fn skip(&mut self, seconds: i64) -> &mut Self {
        self.ts += seconds * 1000;
        self
    }

    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.skip(seconds);
        self.state.advance(self.ts, &mut self.outputs);
        self
    }

    pub fn prompt(&mut self) -> &mut Self {
        self.event("user.message", json!({"content": "Fix it"}))
    }

    pub fn begin_call(&mut self) -> &mut Self {
        self.bare("assistant.turn_start").event("model.call_start", json!({"model": "m"}))
    }

    /// 1,000 tokens in and 100 out, billed at one credit.
    pub fn usage(&mut self) -> &mut Self {
        self.event("assistant.usage", billed_call())
    }

    pub fn call(&mut self, seconds: i64) -> &mut Self {
        self.begin_call().wait(seconds).usage().event("model.call_finished", json!({"outcome": "success"}))
    }

    pub fn begin_tool(&mut self, id: &str, command: &str) -> &mut Self {
        self.event(
            "tool.execution_start",
            json!({"toolCallId": id, "toolName": "bash", "arguments": {"command": command}}),
        )
    }

    pub fn end_tool(&mut self, id: &str, output: &str) -> &mut Self {
        self.event(
            "tool.execution_complete",
            json!({"toolCallId": id, "success": true, "result": {"content": output}}),
        )
    }

    /// A quick model call, then a command.
    pub fn step(&mut self, command: &str, seconds: i64, output: &str) -> &mut Self {
        self.call(0).begin_tool("t", command).wait(seconds).end_tool("t", output)
    }

    /// Starts a sub-agent whose id is its name, and has it send what follows.
    pub fn spawn(&mut self, name: &'static str) -> &mut Self {
        self.event(
            "tool.execution_start",
            json!({"toolCallId": name, "toolName": "task", "arguments": {"name": name}}),
        );
        self.by(self.sender.0, Some(name))
            .event("subagent.started", json!({"toolCallId": name, "agentName": "explore"}))
    }

    /// An event of one session that goes under several agents' names.
    pub fn under(&mut self, agent: &str, type_name: &str, data: &Value) -> &mut Self {
        self.line(
            &json!({"ts": 1, "agent": agent, "session": "s", "type": type_name, "data": data}).to_string(),
        )
    }

    pub fn shutdown(&mut self, calls: u64) -> ValidationStatus {
        self.event("session.shutdown", totals_of(calls)).validation()
    }

    pub fn validation(&self) -> ValidationStatus {
        self.snapshot().sessions[0].validation.status
    }

    pub fn snapshot(&self) -> Snapshot {
        self.state.snapshot(Losses::default())
    }

    pub fn row(&self) -> AgentRow {
        Arc::unwrap_or_clone(self.snapshot().agents.remove(0))
    }

    pub fn causes(&self) -> Vec<Cause> {
        self.snapshot().diagnostics.iter().map(|diagnostic| diagnostic.cause).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.snapshot().warnings.into_iter().map(|warning| warning.code).collect()
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.outputs
            .iter()
            .filter_map(|output| if let Output::Span(span) = output { Some(&**span) } else { None })
    }
}

pub fn billed_call() -> Value {
    json!({"model": "m", "inputTokens": 1000, "outputTokens": 100, "copilotUsage": {"totalNanoAiu": 1_000_000_000}})
}

/// A shutdown's payload, for a number of calls like [`billed_call`].
pub fn totals_of(calls: u64) -> Value {
    json!({"modelMetrics": {"m": {"requests": {"count": calls}, "usage": {"inputTokens": calls * 1000, "outputTokens": calls * 100}}}})
}
