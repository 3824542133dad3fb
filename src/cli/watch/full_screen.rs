//! `watch` in full screen. A table whose logs have ended stays, until the user quits or another batch begins.

use std::sync::Arc;

use observe_model::text::{counted, short_id};
use observe_reducer::story::Subject;
use observe_render::screen::Page;

use super::table::{Feed, Followed, Look, Sharing, Table};
use crate::cli::Outcome;
use crate::cli::screen::{Action, BuildPage, FullScreen, Reach, Showing, ShownLog};
use crate::cli::transcripts::build::FoundBuild;
use crate::jobs::follow::POLL;

/// The caption names this many batches at most.
const MAX_NAMED: usize = 3;

pub fn run(table: &mut Table, mut screen: FullScreen) -> Outcome {
    let context = table.context;
    let transcripts = context.transcripts.as_ref().filter(|_| FoundBuild::is_here(context));
    let mut build: Option<FoundBuild> = None;
    loop {
        let was_waiting = table.running() == 0;
        let sharing = if screen.page() == Page::Agents { Sharing::Together } else { Sharing::KeepAll };
        if table.join(sharing)? && was_waiting {
            screen.clear_note();
        }
        table.poll()?;
        let mut showing = if table.followed.is_empty() { Showing::default() } else { showing(table)? };
        if let Some(transcripts) = transcripts {
            build = match build.take() {
                _ if screen.page() != Page::Build => None,
                None => Some(FoundBuild::of_all(transcripts, None, true, context)?),
                open => open,
            };
            let found = build.as_mut().map(|build| build.poll(context)).transpose()?;
            showing.build = BuildPage::Found(found.flatten().map(Box::new));
        }
        if screen.run_for(POLL, &showing, &[])? == Some(Action::Quit) {
            break;
        }
    }
    drop(screen);
    if table.running() > 0 {
        return Ok(());
    }
    table.empty()?;
    if matches!(table.feed, Feed::Named(_)) { table.alarm.verdict() } else { Ok(()) }
}

fn showing(table: &mut Table) -> Outcome<Showing> {
    let Look { mut snapshot, owners, caption, is_last } = table.look()?;
    let rows = owners.iter().zip(&snapshot.agents).map(|(&log, row)| (log, Subject::of(row))).collect();
    let ids: Vec<_> =
        table.followed.iter().map(|log| short_id(log.follower.reading().state.origin().0)).collect();
    // As a rule, the agents of different logs have the same names.
    if ids.len() > 1 {
        for (row, &log) in snapshot.agents.iter_mut().zip(&owners).filter(|(row, _)| row.depth == 0) {
            let row = Arc::make_mut(row);
            row.custom_agent.take_if(|custom| custom.eq_ignore_ascii_case(&row.agent_name));
            row.agent_name = format!("{} {}", row.agent_name, ids[log]);
        }
    }
    let names = if ids.len() > MAX_NAMED { counted(ids.len() as u64, "log") } else { ids.join(", ") };
    let caption = match table.feed {
        Feed::Sessions(_) => caption,
        _ if is_last => format!("Ended · {names}"),
        _ => format!("Watching {names}"),
    };
    let log = |log: &Followed| ShownLog {
        path: log.follower.path.clone(),
        pass: log.follower.rereads,
        reach: if log.follower.end().is_some() { Reach::Whole } else { Reach::Live },
    };
    Ok(Showing {
        snapshot,
        caption,
        logs: table.followed.iter().map(log).collect(),
        rows,
        build: BuildPage::Logged,
    })
}
