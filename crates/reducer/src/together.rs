//! Several logs as one snapshot, for a view of runs that go on side by side.

use observe_model::snapshot::{BatchState, Snapshot};

use super::State;
use super::ledger::Ledger;
use super::view::{cost_per_minute, rank_prompts};

/// Each part is a state and its snapshot. A diagnostic keeps its id for as long as its part keeps its place.
/// Also gives, for each of the agents, the index of its part.
pub fn together<'a>(parts: impl IntoIterator<Item = (&'a State, Snapshot)>) -> (Snapshot, Vec<usize>) {
    let (mut ledger, mut began, mut ended) = (Ledger::default(), i64::MAX, i64::MIN);
    let parts: Vec<_> = parts.into_iter().collect();
    // An observer's log of a session has all that the runtime's transcript has, so the transcript is left out.
    let logs: Vec<_> =
        parts.iter().map(|(state, _)| *state).filter(|state| state.current.is_none()).collect();
    let is_logged = |state: &State| {
        state.current.is_some()
            && logs.iter().any(|log| state.by_id.keys().all(|id| log.by_id.contains_key(id)))
    };
    let mut owners = Vec::new();
    let snapshots = parts.into_iter().enumerate().filter(|(_, (state, _))| !is_logged(state)).map(
        |(place, (state, mut snapshot))| {
            owners.resize(owners.len() + snapshot.agents.len(), place);
            ledger.merge(&state.ledger_so_far());
            // Counted back from its end, since a run that was resumed a week later has not run for that week.
            if let Some(end) = state.clock.time_of_day() {
                (began, ended) = (began.min(end - snapshot.elapsed_ms as i64), ended.max(end));
            }
            snapshot.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.id += (place as u64) << 32);
            snapshot
        },
    );
    let all = snapshots.reduce(join).unwrap_or_default();
    let (totals, elapsed_ms) = (ledger.metrics(), ended.saturating_sub(began).max(0) as u64);
    (Snapshot { cost_per_minute: cost_per_minute(&totals, elapsed_ms), totals, elapsed_ms, ..all }, owners)
}

fn join(mut all: Snapshot, next: Snapshot) -> Snapshot {
    all.started_at = all.started_at.into_iter().chain(next.started_at).min();
    all.batch_id = format!("{}, {}", all.batch_id, next.batch_id);
    if all.state == BatchState::Finished || next.state == BatchState::Live {
        all.state = next.state;
    }
    let rates = all.recent_cost_per_minute.into_iter().chain(next.recent_cost_per_minute);
    all.recent_cost_per_minute = rates.reduce(|a, b| a + b);
    all.agents.extend(next.agents);
    all.sessions.extend(next.sessions);
    all.interrupted_sessions.extend(next.interrupted_sessions);
    all.diagnostics.extend(next.diagnostics);
    all.failure = all.failure.into_iter().chain(next.failure).min_by_key(|failure| failure.ts);
    next.costliest_prompts.into_iter().for_each(|row| rank_prompts(&mut all.costliest_prompts, Some(row)));
    all.build = all.build.or(next.build);
    all.budgets.extend(next.budgets);
    let quotas = all.quota.into_iter().chain(next.quota);
    all.quota = quotas.min_by(|a, b| a.remaining_percentage.total_cmp(&b.remaining_percentage));
    for warning in next.warnings {
        if !all.warnings.contains(&warning) {
            all.warnings.push(warning);
        }
    }
    let (sum, more) = (&mut all.health, next.health);
    for (sum, more) in [
        (&mut sum.dropped_events, more.dropped_events),
        (&mut sum.skipped_lines, more.skipped_lines),
        (&mut sum.refused_events, more.refused_events),
        (&mut sum.altered_events, more.altered_events),
        (&mut sum.invalid_usage, more.invalid_usage),
        (&mut sum.dropped_notifications, more.dropped_notifications),
        (&mut sum.undelivered_otlp, more.undelivered_otlp),
        (&mut sum.undelivered_statsd, more.undelivered_statsd),
        (&mut sum.undelivered_webhook, more.undelivered_webhook),
    ] {
        *sum = sum.saturating_add(more);
    }
    all
}
