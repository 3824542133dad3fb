//! From the state to its snapshot.

use std::sync::Arc;

use observe_model::metrics::Metrics;
use observe_model::own::Losses;
use observe_model::snapshot::{BatchState, Health, PromptRow, Snapshot};

use super::State;
use super::rate::MIN_RATE_MS;

const COSTLIEST_PROMPTS: usize = 5;

impl State {
    /// All that is kept of every agent, as text. A test measures it, since it must not grow with the run.
    pub fn dump_agents(&self) -> String {
        format!("{:?}", self.sessions.iter().map(|session| &session.agents).collect::<Vec<_>>())
    }

    /// `unlogged` are the losses of the present run, which reach the log only with its last record.
    pub fn snapshot(&self, unlogged: Losses) -> Snapshot {
        self.snapshot_after(&Snapshot::default(), unlogged)
    }

    /// The same, made with the rows of an `earlier` snapshot that are still true.
    pub fn snapshot_after(&self, earlier: &Snapshot, unlogged: Losses) -> Snapshot {
        let (mut agents, mut sessions, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        let mut costliest_prompts = self.costliest_prompts.clone();
        let mut earlier_agents = earlier.agents.chunk_by(|_, row| row.depth > 0);
        for (index, session) in self.sessions.iter().enumerate() {
            session.agent_rows(self.clock.now, &mut rows);
            self.explain_aborts(session, &mut rows);
            let mut earlier_rows = earlier_agents.next().into_iter().flatten();
            agents.extend(rows.drain(..).map(|row| shared(row, earlier_rows.next())));
            sessions.push(shared(session.row(), earlier.sessions.get(index)));
            rank_prompts(&mut costliest_prompts, session.prompt_row());
        }
        let failures = self
            .sessions
            .iter()
            .flat_map(|session| &session.agents)
            .filter_map(|agent| agent.failure.as_deref());
        let (totals, elapsed_ms) = (self.ledger_so_far().metrics(), self.clock.elapsed_ms());
        let losses = self.losses.zip(unlogged, u64::saturating_add);
        Snapshot {
            batch_id: self.batch_id.clone(),
            state: self.batch_state,
            started_at: self.clock.started_at,
            elapsed_ms,
            cost_per_minute: cost_per_minute(&totals, elapsed_ms),
            recent_cost_per_minute: (self.clock.started_at.filter(|_| self.batch_state == BatchState::Live))
                .and_then(|start| self.rate.per_minute(start, self.clock.now)),
            build: self.build.snapshot(self.batch_state, &totals, self.clock.now),
            totals,
            agents,
            sessions,
            interrupted_sessions: self.interrupted_sessions(),
            diagnostics: self.diagnostics.raised.clone(),
            // Agents that were cut off together share a time; the innermost says most about what was pending.
            failure: failures.rev().min_by_key(|failure| failure.ts).cloned(),
            costliest_prompts,
            budgets: self.budget_rows(),
            quota: self.quota.clone(),
            warnings: self.warnings.kept.iter().cloned().collect(),
            health: Health {
                dropped_events: losses.dropped_events,
                skipped_lines: 0,
                refused_events: losses.refused_events,
                altered_events: losses.altered_events,
                invalid_usage: self.invalid_usage,
                dropped_notifications: losses.dropped_notifications,
                undelivered_otlp: losses.undelivered_otlp,
                undelivered_statsd: losses.undelivered_statsd,
                undelivered_webhook: losses.undelivered_webhook,
            },
        }
    }
}

fn shared<Row: PartialEq>(row: Row, earlier: Option<&Arc<Row>>) -> Arc<Row> {
    earlier.filter(|earlier| ***earlier == row).map_or_else(|| Arc::new(row), Arc::clone)
}

pub fn cost_per_minute(totals: &Metrics, elapsed_ms: u64) -> Option<f64> {
    totals
        .estimated_cost
        .filter(|_| elapsed_ms >= MIN_RATE_MS as u64)
        .map(|cost| cost * 60_000.0 / elapsed_ms as f64)
}

/// Keeps the costliest prompts, by tokens where the cost is unknown.
pub fn rank_prompts(ranked: &mut Vec<PromptRow>, new: Option<PromptRow>) {
    let Some(new) = new else { return };
    let weight = |row: &PromptRow| (row.cost.unwrap_or(0.0), row.tokens);
    let rank = ranked.partition_point(|row| weight(row) >= weight(&new));
    ranked.insert(rank, new);
    ranked.truncate(COSTLIEST_PROMPTS);
}
