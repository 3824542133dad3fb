//! Turns one agent's records and spans into the entries of its story.

use std::collections::VecDeque;

use observe_model::inference::Roster;
use observe_model::metrics::CostSource;
use observe_model::output::{Ending, Span, SpanKind};
use observe_model::record::{AskKind, CompactionEnd, Event, Record, ToolClass, ToolEnd, ToolStart};
use observe_model::story::{Entry, EntryKind, FindPassage, Outcome, Passage};
use observe_model::text::{counted, plain};
use observe_model::usage::Money;

use super::Detail;
use super::excerpt::excerpt;
use super::fold::{Step, fold};
use crate::agent::{self, Agent};
use crate::session::Session;

/// How much of a prompt or an answer a brief story keeps.
const BRIEF_CHARACTERS: usize = 400;
/// A request that is granted sooner was answered by a rule, and a brief story leaves it out.
const LEAST_WAIT_MS: u64 = 300;

pub struct Teller {
    pub has_text: bool,
    pub left_out: usize,
    detail: Detail,
    max_entries: usize,
    steps: VecDeque<Step>,
    /// How the agent's work ended, once the story has that. It is `None` again when the agent works on.
    ending: Option<agent::Outcome>,
}

impl Teller {
    pub fn new(detail: Detail, max_entries: usize) -> Self {
        Self { has_text: true, left_out: 0, detail, max_entries, steps: VecDeque::new(), ending: None }
    }

    pub fn entries(&self) -> Vec<Entry> {
        let is_by_rule = |Step { entry, .. }: &Step| {
            (entry.kind, entry.outcome) == (EntryKind::Wait, Outcome::Done)
                && entry.duration_ms < Some(LEAST_WAIT_MS)
        };
        match self.detail {
            Detail::Brief => fold(&self.steps.iter().filter(|step| !is_by_rule(step)).collect::<Vec<_>>()),
            Detail::Full => self.steps.iter().map(|step| step.entry.clone()).collect(),
        }
    }

    /// `index` is the agent's within `session`.
    pub fn note_record(&mut self, record: &Record, session: &Session, index: usize, find: FindPassage) {
        let (agent, detail) = (&session.agents[index], self.detail);
        let find = |passage: Passage| find(passage).map(|text| with_names(text, session));
        let worded = |kind, passage| {
            let cut =
                |text: String| if detail == Detail::Brief { plain(&text, BRIEF_CHARACTERS) } else { text };
            Entry { text: find(passage).map(cut), ..entry(kind, record.ts, agent) }
        };
        let with_text = |entry: Entry| entry.text.is_some().then_some(entry);
        let new = match &record.event {
            Event::Prompt { automatic: true, .. } => {
                // The turn before it only looked like the last.
                self.steps.pop_back_if(|last| {
                    (last.entry.kind, last.entry.outcome) == (EntryKind::End, Outcome::Done)
                });
                Some(Entry { name: Some("autopilot".into()), ..worded(EntryKind::Prompt, Passage::Prompt) })
            }
            Event::Prompt { .. } => Some(worded(EntryKind::Prompt, Passage::Prompt)),
            Event::SubagentStart(_) => with_text(worded(EntryKind::Prompt, Passage::Prompt)),
            Event::Message(_) | Event::Other => with_text(worded(EntryKind::Said, Passage::Answer)),
            Event::ToolStart(start) => {
                let text = self.command_polled_by(start).or_else(|| start.argument.clone());
                let text = text.map(|text| with_names(text, session));
                return self.start_tool(
                    start,
                    Entry { text, ..entry(EntryKind::Tool, record.ts, agent) },
                    &find,
                );
            }
            Event::ToolEnd(end) => return self.end_tool(end, record.ts, agent, &find),
            // The tool call that asks the question stands for the wait.
            Event::Ask { kind: AskKind::UserInput, call_id: Some(_), .. } => None,
            Event::Ask { kind, text, .. } => Some(Entry {
                name: Some(kind.word().into()),
                text: text.clone(),
                outcome: Outcome::Running,
                ..entry(EntryKind::Wait, record.ts, agent)
            }),
            Event::CompactionEnd(end) => {
                Some(compaction(end, entry(EntryKind::Compaction, record.ts, agent)))
            }
            _ => None,
        };
        if let Some(entry) = new {
            self.push(entry.into());
        }
    }

    fn start_tool(&mut self, start: &ToolStart, entry: Entry, find: FindPassage) {
        let arguments =
            (self.detail == Detail::Full).then(|| find(Passage::Arguments(&start.call_id))).flatten();
        let arguments = arguments.and_then(|json| json.parse().ok());
        self.push(Step {
            entry: Entry { name: Some(start.name.clone()), arguments, outcome: Outcome::Running, ..entry },
            call_id: Some(start.call_id.clone()),
            shell: None,
            fingerprints: [start.fingerprint, None],
        });
    }

    /// The call's span may come much later, so the outcome is taken from the agent at once.
    fn end_tool(&mut self, end: &ToolEnd, ts: i64, agent: &Agent, find: FindPassage) {
        let detail = self.detail;
        let Some(step) = self.call(&end.call_id) else { return };
        if let Some((_, ending)) = agent.tools.just_ended(&end.call_id) {
            close(&mut step.entry, ending);
            step.entry.duration_ms = Some(ts.saturating_sub(step.entry.ts).max(0) as u64);
        }
        step.shell = end.shell.clone().filter(|_| step.entry.outcome == Outcome::Running);
        let has_failed = step.entry.outcome == Outcome::Failed;
        let output = || find(Passage::Output(&end.call_id)).or_else(|| end.error.clone());
        step.fingerprints[1] = end.fingerprint.filter(|_| has_failed);
        step.entry.output = match detail {
            Detail::Full => output(),
            Detail::Brief => has_failed.then(output).flatten().map(|output| excerpt(&output)),
        };
    }

    pub fn note_span(&mut self, span: &Span, agent: &Agent) {
        let latest = |kind| move |step: &&mut Step| step.entry.kind == kind;
        let step = match (span.kind, &span.ending) {
            (SpanKind::Model, Ending::Failed { message, .. }) => {
                let (name, text) = (Some(span.name.clone()), message.clone());
                self.push(Entry { name, text, ..entry(EntryKind::Retry, span.end, agent) }.into());
                self.steps.back_mut()
            }
            (SpanKind::Tool, _) => span.tool_call_id.as_ref().and_then(|id| self.call(id)),
            (SpanKind::Person, _) => self.steps.iter_mut().rfind(|Step { entry, .. }| {
                (entry.kind, entry.outcome, &entry.text) == (EntryKind::Wait, Outcome::Running, &span.detail)
            }),
            (SpanKind::Compaction, Ending::Done | Ending::Failed { .. }) => {
                self.steps.iter_mut().rfind(latest(EntryKind::Compaction))
            }
            // The pauses between the tries count for the last that failed.
            (SpanKind::Retry, _) => {
                let last = self.steps.iter_mut().rfind(latest(EntryKind::Retry));
                if let Some(Step { entry, .. }) = last {
                    entry.duration_ms =
                        Some(entry.duration_ms.unwrap_or(0) + (span.end - span.start).max(0) as u64);
                }
                None
            }
            _ => None,
        };
        if let Some(Step { entry, .. }) = step {
            close(entry, &span.ending);
            entry.duration_ms = Some((span.end - span.start).max(0) as u64);
        }
    }

    /// Adds an end if the agent has stopped working. Returns whether it is at work.
    pub fn note_phase(&mut self, agent: &Agent, ts: i64) -> bool {
        let told = std::mem::replace(&mut self.ending, agent.phase.outcome().cloned());
        if let Some(ended) = agent.phase.outcome().filter(|&ended| told.as_ref() != Some(ended)) {
            // A transcript may report a failure after what looked like the last turn.
            self.steps.pop_back_if(|last| told.is_some() && last.entry.kind == EntryKind::End);
            let (name, outcome, text) = match ended {
                agent::Outcome::Completed => ("completed", Outcome::Done, None),
                agent::Outcome::Failed(message) => ("failed", Outcome::Failed, Some(message.clone())),
                agent::Outcome::Aborted => ("aborted", Outcome::Unfinished, None),
                agent::Outcome::Interrupted => ("interrupted", Outcome::Unfinished, None),
            };
            self.push(
                Entry { name: Some(name.into()), outcome, text, ..entry(EntryKind::End, ts, agent) }.into(),
            );
        }
        agent.phase.is_at_work()
    }

    /// A call that looks in on a background command has only the id of its shell.
    fn command_polled_by(&self, start: &ToolStart) -> Option<String> {
        let shell = start
            .argument
            .as_ref()
            .filter(|_| matches!(start.class, ToolClass::ShellPoll | ToolClass::ShellStop))?;
        self.steps.iter().rfind(|step| step.shell.as_ref() == Some(shell))?.entry.text.clone()
    }

    fn call(&mut self, id: &str) -> Option<&mut Step> {
        self.steps.iter_mut().rfind(|step| step.call_id.as_deref() == Some(id))
    }

    fn push(&mut self, step: Step) {
        if self.steps.len() == self.max_entries {
            self.steps.pop_front();
            self.left_out += 1;
        }
        self.steps.push_back(step);
    }
}

fn entry(kind: EntryKind, ts: i64, agent: &Agent) -> Entry {
    let spent = agent.ledger.total();
    Entry {
        ts,
        kind,
        name: None,
        text: None,
        arguments: None,
        output: None,
        outcome: Outcome::Done,
        error: None,
        count: 1,
        duration_ms: None,
        cost_so_far: spent.cost().map(Money::usd),
        cost_source: CostSource::of(&spent),
    }
}

fn compaction(end: &CompactionEnd, entry: Entry) -> Entry {
    let text = end.tokens_removed.map(|tokens| format!("{} removed", counted(tokens, "token")));
    Entry { text, outcome: if end.success { Outcome::Done } else { Outcome::Failed }, ..entry }
}

fn close(entry: &mut Entry, ending: &Ending) {
    (entry.outcome, entry.error) = match ending {
        Ending::Done => (Outcome::Done, None),
        Ending::Failed { code, .. } => (Outcome::Failed, Some(code.clone())),
        Ending::Unfinished => (Outcome::Unfinished, None),
    };
}

/// Puts each sub-agent's name in the place of its id, as in the call that looks in on it.
fn with_names(text: String, session: &Session) -> String {
    /// A shorter id could be any word.
    const LEAST_ID_BYTES: usize = 16;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    let ids = words.filter(|word| word.len() >= LEAST_ID_BYTES);
    let named: Vec<_> = ids.filter_map(|id| Some((id.to_owned(), session.find_subagent(id)?))).collect();
    named.into_iter().fold(text, |text, (id, index)| text.replace(&id, session.agents[index].who().name()))
}
