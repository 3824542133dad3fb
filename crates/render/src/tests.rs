use observe_config::budget::BudgetAction;
use std::sync::Arc;

use observe_model::budget::{BudgetLevel, BudgetRow, BudgetUnit};
use observe_model::metrics::{CostSource, Metrics};
use observe_model::own::Warning;
use observe_model::record::Quota;
use observe_model::snapshot::{
    AgentRow, Cause, CompactionRow, ContextUse, Diagnostic, Snapshot, Status, TimeSplit, UNATTRIBUTED,
};
use observe_model::steps::{Step, StepKind};
use observe_model::text::is_unsafe;
use observe_model::usage::PriceSource;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unicode_width::UnicodeWidthChar;

use super::table::Size;
use super::{Line, Style, Surface, View, status, table, timeline};

const STATUSES: [Status; 13] = [
    Status::Waiting,
    Status::Thinking,
    Status::Planning,
    Status::Tool,
    Status::Delegating,
    Status::Permission,
    Status::UserInput,
    Status::Retrying,
    Status::Compacting,
    Status::Completed,
    Status::Failed,
    Status::Aborted,
    Status::Interrupted,
];

fn billed(input_tokens: u64) -> Metrics {
    let cost = input_tokens as f64 / 400_000.0;
    Metrics {
        input_tokens,
        output_tokens: input_tokens / 10,
        api_calls: 1,
        estimated_cost: Some(cost),
        cost_source: CostSource::Billed,
        priced_by: vec![PriceSource::Credits],
        billed_credits: Some(cost * 100.0),
        cache_hit_rate: Some(0.62),
        ..Metrics::default()
    }
}

fn agent(name: &str, status: Status, activity: Option<&str>, tokens: u64) -> AgentRow {
    AgentRow {
        agent_name: name.into(),
        session_id: name.into(),
        subagent_id: None,
        parent_name: None,
        depth: 0,
        task: None,
        custom_agent: None,
        status,
        activity: activity.map(Into::into),
        has_unattributed_usage: false,
        busy_ms: STATUSES[1..9].contains(&status).then_some(42_000),
        model: None,
        context: (tokens > 0).then_some(ContextUse {
            tokens,
            limit: 128_000,
            utilization: tokens as f64 / 128_000.0,
        }),
        metrics: if tokens > 0 { billed(tokens) } else { Metrics::default() },
        tool_calls: 0,
        time: TimeSplit::default(),
        slowest_tools: Vec::new(),
        compactions: Vec::new(),
    }
}

fn diagnostic(session: &str, message: &str) -> Diagnostic {
    Diagnostic {
        id: 1,
        ts: 0,
        agent_name: session.into(),
        session_id: session.into(),
        subagent_name: None,
        cause: Cause::Permission,
        message: message.into(),
        cleared_at: None,
        waited_ms: None,
        elapsed_ms: 31_000,
        last_event: String::new(),
        last_event_ago_ms: 0,
        pending_tools: Vec::new(),
        model: None,
        context: None,
        compacting: false,
        tokens_so_far: 0,
        repeats: None,
        history: None,
    }
}

fn batch(agents: Vec<AgentRow>) -> Snapshot {
    Snapshot {
        elapsed_ms: 83_000,
        totals: billed(222_600),
        cost_per_minute: Some(0.2),
        recent_cost_per_minute: Some(0.4023),
        agents: agents.into_iter().map(Arc::new).collect(),
        ..Snapshot::default()
    }
}

fn troubled_team() -> Snapshot {
    let mut snapshot = batch(vec![
        agent("Ripley", Status::Delegating, Some("テスト係"), 85_760),
        AgentRow {
            depth: 1,
            parent_name: Some("Ripley".into()),
            ..agent("テスト係", Status::Tool, Some("bash: npm test -- --watch=false --coverage"), 12_400)
        },
        agent("Dallas 🚀", Status::Permission, Some("rm -rf build"), 120_300),
        agent("Hockney", Status::Completed, None, 4_140),
        agent("Scribe", Status::Waiting, None, 0),
    ]);
    Arc::make_mut(&mut snapshot.agents[0]).compactions.push(CompactionRow {
        ts: 5,
        success: true,
        automatic: true,
        duration_ms: 4200,
        tokens_removed: Some(31_000),
        messages_removed: Some(18),
        cost: Some(0.021),
    });
    snapshot.diagnostics.push(diagnostic(
        "Dallas 🚀",
        "Dallas has waited 31s for permission (rm -rf build); approve or deny it.",
    ));
    let reset_date = Some("2027-01-01T00:00:00Z".into());
    snapshot.quota =
        Some(Quota { name: "premium".into(), remaining_percentage: 12.0, reset_date, low: true });
    snapshot.warnings =
        vec![Warning::new("quota_low", "19% is left."), Warning::new("log_unwritable", "The disk is full.")];
    snapshot.health.dropped_events = 1200;
    snapshot
}

fn shown(snapshot: &Snapshot, columns: usize, rows: usize) -> String {
    Line::paint_all(&table::lines(snapshot, Size { columns, rows }), Style::Plain)
}

#[test]
fn the_table_gives_up_detail_as_the_terminal_narrows() {
    insta::assert_snapshot!(
        "widths",
        [120, 80, 40].map(|columns| shown(&troubled_team(), columns, 30)).join("\n")
    );
}

#[test]
fn a_short_terminal_keeps_what_matters_most() {
    insta::assert_snapshot!(
        "heights",
        [12, 8, 4, 1].map(|rows| shown(&troubled_team(), 80, rows)).join("\n")
    );
}

#[test]
fn every_status_has_its_own_icon_of_two_columns() {
    let icons: std::collections::BTreeSet<_> = STATUSES.map(|status| status::look(status).0).into();
    assert_eq!(icons.iter().filter(|icon| icon.width() == Some(2)).count(), STATUSES.len());
    let agents = STATUSES.map(|status| agent(&format!("{status:?}"), status, None, 1000));
    insta::assert_snapshot!("statuses", shown(&batch(agents.into()), 60, 30));
}

#[test]
fn of_more_agents_than_rows_those_that_need_a_look_are_shown_below_their_parents() {
    let mut agents: Vec<_> =
        (0..50).map(|index| agent(&format!("agent-{index}"), Status::Completed, None, 1000)).collect();
    agents[3].status = Status::Failed;
    (agents[8].status, agents[8].depth) = (Status::UserInput, 1);
    insta::assert_snapshot!("crowd", shown(&batch(agents), 80, 10));
}

#[test]
fn unattributed_usage_is_not_counted_among_the_completed_agents_left_out() {
    let mut agents = vec![agent("Ash", Status::Completed, None, 1000); 20];
    (agents[1].subagent_id, agents[1].depth) = (Some(UNATTRIBUTED.into()), 1);
    let table = shown(&batch(agents), 80, 10);
    assert!(table.contains(" completed, 1 unattributed\n"), "{table}");
}

#[test]
fn unknown_usage_and_cost_are_not_shown_as_zero() {
    let mut snapshot = batch(vec![agent("Ash", Status::Completed, None, 0)]);
    snapshot.totals = Metrics { api_calls: 2, calls_without_usage: 2, ..Metrics::default() };
    (Arc::make_mut(&mut snapshot.agents[0]).metrics, snapshot.recent_cost_per_minute) =
        (snapshot.totals.clone(), None);
    let table = shown(&snapshot, 100, 30);
    assert!(table.contains("cost tracking unavailable") && !table.contains(['0', '$']), "{table}");
}

#[test]
fn without_a_terminal_each_change_is_told_once() {
    let (mut view, mut snapshot) = (View::default(), troubled_team());
    let mut tell =
        |snapshot: &Snapshot, is_last| view.frame(snapshot, None, Surface::default(), is_last).lines;
    let first = tell(&snapshot, false);
    snapshot.elapsed_ms += 5000;
    assert_eq!(tell(&snapshot, false), [""; 0]);
    let stopped = Arc::make_mut(&mut snapshot.agents[2]);
    (stopped.status, stopped.activity) = (Status::Aborted, None);
    snapshot.diagnostics[0].cleared_at = Some(1);
    insta::assert_snapshot!("changes", [first, tell(&snapshot, true)].concat().join("\n"));
}

fn step(row: &AgentRow, kind: StepKind, offset_ms: u64, duration_ms: u64) -> Step {
    Step {
        offset_ms,
        duration_ms,
        kind,
        agent_name: row.agent_name.clone(),
        session_id: row.session_id.clone(),
        detail: row.activity.clone(),
        ..Step::default()
    }
}

#[test]
fn a_lane_shows_what_held_its_agent_up_where_steps_overlap() {
    let mut snapshot = batch(vec![agent("Ripley", Status::Completed, None, 1000)]);
    Arc::make_mut(&mut snapshot.agents[0]).time = TimeSplit {
        model_ms: 20_000,
        tools_ms: 10_001,
        people_ms: 30_000,
        compaction_ms: 10_000,
        ..TimeSplit::default()
    };
    let steps = [
        (StepKind::Model, 0, 20_000),
        (StepKind::Compaction, 10_000, 20_000),
        (StepKind::Tool, 30_000, 40_000),
        (StepKind::Person, 30_000, 30_000),
        (StepKind::Tool, 80_000, 1),
    ];
    let steps =
        steps.map(|(kind, offset_ms, duration_ms)| step(&snapshot.agents[0], kind, offset_ms, duration_ms));
    let drawn =
        [80, 40].map(|width| Line::paint_all(&timeline::waterfall(&snapshot, &steps, width), Style::Plain));
    insta::assert_snapshot!("waterfall", drawn.join("\n"));
}

#[test]
fn a_budget_is_shown_once_it_is_near_and_told_once_at_each_level() {
    let at = |spent, level| {
        let (agent_name, unit, action) = (Some("Ripley".into()), BudgetUnit::Usd, BudgetAction::Abort);
        let budget = BudgetRow {
            is_subagent: false,
            agent_name,
            unit,
            limit: 5.0,
            spent: Some(spent),
            mark: "~",
            has_unmeasured_calls: true,
            level,
            action,
        };
        let ripley =
            AgentRow { custom_agent: Some("lead".into()), ..agent("Ripley", Status::Thinking, None, 1000) };
        Snapshot { budgets: vec![budget], ..batch(vec![ripley]) }
    };
    let steps = [
        at(1.0, BudgetLevel::Ok),
        at(4.1, BudgetLevel::Warning),
        at(4.5, BudgetLevel::Warning),
        at(5.2, BudgetLevel::Exceeded),
    ];
    assert!(!shown(&steps[0], 100, 20).contains("budget"));
    assert!(shown(&steps[0], 100, 20).contains("Ripley (lead)"));
    assert!(shown(&steps[2], 100, 20).contains("Ripley has used ~$4.50, 90% of its budget of $5.00."));
    let mut view = View::default();
    let told = steps.iter().flat_map(|step| view.frame(step, None, Surface::default(), false).lines);
    assert_eq!(told.filter(|line| line.contains("budget")).count(), 2);
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = [
        "\u{1b}[2J",
        "\u{1b}]0;",
        "\u{9b}",
        "\r\n",
        "\u{202e}",
        "\u{2066}",
        "日本",
        "👩\u{200d}💻",
        "e\u{301}",
        " ",
        "word",
    ];
    let piece = prop_oneof![
        prop::sample::select(pieces.to_vec()).prop_map(String::from),
        any::<char>().prop_map(String::from)
    ];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

fn any_batch() -> impl Strategy<Value = Snapshot> {
    let tokens = prop_oneof![0..200_000_u64, any::<u64>()];
    let row = (hostile_text(), prop::sample::select(STATUSES.to_vec()), hostile_text(), tokens, 0..5_u32)
        .prop_map(|(name, status, activity, tokens, depth)| AgentRow {
            depth,
            ..agent(&name, status, Some(&activity), tokens)
        });
    (prop::collection::vec(row, 0..20), prop::collection::vec(hostile_text(), 0..6)).prop_map(
        |(agents, texts)| Snapshot {
            diagnostics: texts.iter().map(|text| diagnostic(text, text)).collect(),
            warnings: texts.iter().map(|text| Warning::new("any", text)).collect(),
            quota: texts.first().map(|text| Quota {
                name: text.clone(),
                remaining_percentage: 1.0,
                reset_date: Some(text.clone()),
                low: true,
            }),
            ..batch(agents)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_waterfall_fits_its_terminal_and_holds_only_text(
        batch in any_batch(),
        times in prop::array::uniform3(prop_oneof![0..100_000_u64, 0..250_000_000_000_000_u64]),
        columns in 0..250_usize,
    ) {
        let snapshot = Snapshot { elapsed_ms: times[0], ..batch };
        let steps: Vec<_> = snapshot.agent_rows().map(|row| step(row, StepKind::Tool, times[1], times[2])).collect();
        let lines = timeline::waterfall(&snapshot, &steps, columns);
        prop_assert!(lines.iter().all(|line| line.width() <= columns));
        for line in lines.into_iter().chain(steps.iter().map(timeline::step_line)) {
            prop_assert!(!line.paint(Style::Plain).contains(is_unsafe));
        }
    }

    #[test]
    fn a_table_fits_its_terminal_and_holds_only_text(snapshot in any_batch(), columns in 0..160_usize, rows in 0..40_usize) {
        let table = shown(&snapshot, columns, rows);
        prop_assert!(table.matches('\n').count() <= rows);
        for line in table.split('\n') {
            prop_assert!(line.chars().filter_map(UnicodeWidthChar::width).sum::<usize>() <= columns, "{line}");
            prop_assert!(!line.contains(is_unsafe), "{line:?}");
        }
        let changes = View::default().frame(&snapshot, None, Surface::default(), true);
        prop_assert!(!changes.lines.concat().contains(is_unsafe));
    }
}
