//! A session as rows of the snapshot.

use observe_model::inference::MAIN;
use observe_model::metrics::CostSource;
use observe_model::record::Shutdown;
use observe_model::snapshot::{AgentRow, PromptRow, SessionRow, ShutdownModel, ShutdownRow};
use observe_model::usage::{Counted, Money};

use super::{Prompt, Session};

impl Session {
    pub fn prompt_row(&self) -> Option<PromptRow> {
        let Prompt { ts, text, tally } = self.prompt.as_ref().filter(|prompt| prompt.tally.calls > 0)?;
        Some(PromptRow {
            ts: *ts,
            agent_name: self.who().agent.clone(),
            session_id: self.who().session.clone(),
            prompt: text.clone(),
            api_calls: tally.calls,
            tokens: tally.tokens.total(),
            cost: tally.cost().map(Money::usd),
            cost_source: CostSource::of(tally),
            calls_without_usage: tally.calls_without_usage,
        })
    }

    /// Each agent, followed by those that it started.
    pub fn agent_rows(&self, now: i64, rows: &mut Vec<AgentRow>) {
        let mut children = vec![Vec::new(); self.agents.len()];
        for (index, parent) in
            self.agents.iter().enumerate().filter_map(|(index, agent)| Some((index, agent.parent?)))
        {
            children[parent].push(index);
        }
        let (mut stack, provisional) = (vec![(MAIN, 0)], self.provisional());
        while let Some((index, depth)) = stack.pop() {
            let agent = &self.agents[index];
            let at_work =
                children[index].iter().map(|&child| &self.agents[child]).filter(|child| child.is_busy());
            let waits_for: Vec<_> = at_work.take(10).map(|child| child.who().name()).collect();
            let row = agent.row(agent.parent.map(|parent| &self.agents[parent]), depth, &waits_for, now);
            rows.extend(self.with_inferred(index, row, &provisional));
            stack.extend(children[index].iter().rev().map(|&child| (child, depth + 1)));
        }
    }

    pub fn row(&self) -> SessionRow {
        SessionRow {
            session_id: self.who().session.clone(),
            agent_name: self.who().agent.clone(),
            workspace: self.workspace.clone(),
            metrics: self.ledger_so_far().metrics(),
            ended: self.phase.end(),
            extensions: self.extensions.clone(),
            validation: self.validator.validation(),
            shutdown: self.shutdown.as_ref().map(shutdown_row),
        }
    }
}

fn shutdown_row(shutdown: &Shutdown) -> ShutdownRow {
    let model_row = |counted: &Counted| ShutdownModel {
        api_calls: counted.calls,
        input_tokens: counted.tokens.input,
        output_tokens: counted.tokens.output,
        cache_read_tokens: counted.tokens.cache_read,
        cache_write_tokens: counted.tokens.cache_write,
        reasoning_tokens: counted.tokens.reasoning,
    };
    ShutdownRow {
        total_premium_requests: shutdown.premium_requests,
        total_api_duration_ms: shutdown.api_duration_ms,
        billed_credits: shutdown.billed.map(Money::credits),
        model_metrics: shutdown.totals.as_ref().map(|totals| totals.map(model_row)).unwrap_or_default(),
        code_changes: shutdown.code_changes.clone(),
    }
}
