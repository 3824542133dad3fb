//! Runs the full-screen view for `watch` and `replay`: takes the keys, reads what the open page needs, and draws.

mod details;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use observe_model::build::BuildSnapshot;
use observe_model::metrics::Metrics;
use observe_model::snapshot::Snapshot;
use observe_reducer::story::{Detail, Subject};
use observe_render::build::{self, Extent, Origin};
use observe_render::screen::{Body, Page, Scene, Screen};
use observe_render::table::Size;
use observe_render::{Line, Style, View};

use self::details::{Details, Topic};
use super::Outcome;
use super::context::Context;
use crate::jobs::work::to_json;

/// The four views of a build need about this many rows. In a shorter terminal they scroll.
const BUILD_ROWS: usize = 40;

/// What a command has to show at one moment.
#[derive(Default)]
pub struct Showing {
    pub snapshot: Snapshot,
    pub caption: String,
    pub logs: Vec<ShownLog>,
    /// For each of the snapshot's agents, the index of its log and who it is there.
    pub rows: Vec<(usize, Subject)>,
    pub build: BuildPage,
}

#[derive(Default)]
pub enum BuildPage {
    /// The snapshot's build, if it has one.
    #[default]
    Logged,
    /// One that is made of transcripts. It is read only while its page is open.
    Found(Option<Box<(BuildSnapshot, Metrics)>>),
}

#[derive(Clone)]
pub struct ShownLog {
    pub path: PathBuf,
    /// It changes whenever the log has been read again from its start.
    pub pass: u64,
    pub reach: Reach,
}

/// How much of a log the table shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// All that has been written so far.
    Live,
    /// That many of its lines.
    Lines(u64),
    /// All of it, and its run is over.
    Whole,
}

/// What the user has asked of the command itself. Only a replay acts on all of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Quit,
    Pause,
    Step,
    Faster,
    Slower,
}

impl Action {
    fn of(key: &str) -> Option<Self> {
        Some(match key {
            "q" | "Q" => Self::Quit,
            "space" => Self::Pause,
            "right" | "." => Self::Step,
            "+" | "=" => Self::Faster,
            "-" | "_" => Self::Slower,
            _ => return None,
        })
    }
}

pub struct FullScreen<'a> {
    context: &'a Context<'a>,
    screen: Screen,
    /// The chosen agent, with its log. Its row moves as others come.
    chosen: Option<(PathBuf, Subject)>,
    details: Option<Details>,
    note: Option<String>,
    /// The table that was last sent to be left on the screen.
    last: String,
}

impl<'a> FullScreen<'a> {
    /// `None` where nobody could see it or press a key.
    pub fn new(context: &'a Context<'a>) -> Option<Self> {
        let terminal = context.terminal();
        let (screen, chosen, details, note, last) = Default::default();
        context.is_full_screen.set(terminal.is_interactive && terminal.has_keys);
        context.is_full_screen.get().then_some(Self { context, screen, chosen, details, note, last })
    }

    pub fn page(&self) -> Page {
        self.screen.page
    }

    /// Forgets the latest note, such as that nothing runs yet.
    pub fn clear_note(&mut self) {
        self.note = None;
    }

    /// Shows this for `length`, or until the user does what the command must act on. `keys` are the command's own,
    /// each with what it does.
    pub fn run_for(
        &mut self,
        length: Duration,
        showing: &Showing,
        keys: &[(&'static str, &'static str)],
    ) -> Outcome<Option<Action>> {
        let (context, deadline) = (self.context, Instant::now() + length);
        self.note = context.take_note().or(self.note.take());
        let note = self.note.clone();
        let has_build = showing.snapshot.build.is_some() || matches!(showing.build, BuildPage::Found(_));
        let scene = Scene {
            snapshot: &showing.snapshot,
            caption: &showing.caption,
            note: note.as_deref(),
            has_build,
            keys,
        };
        let identity = |(log, subject): &(usize, Subject)| (showing.logs[*log].path.clone(), subject.clone());
        let row = showing.rows.iter().position(|row| Some(identity(row)) == self.chosen);
        self.screen.chosen = row.unwrap_or(self.screen.chosen).min(showing.rows.len().saturating_sub(1));
        self.keep_last(showing)?;
        loop {
            let is_behind = self.draw(showing, &scene)?;
            let mut wait =
                if is_behind { Duration::ZERO } else { deadline.saturating_duration_since(Instant::now()) };
            // All the keys that have come are taken before the next drawing, so that a held key doesn't lag.
            while let Some(key) = context.outlet.next_key(std::mem::take(&mut wait))? {
                if let Some(action) = Action::of(&key) {
                    return Ok(Some(action));
                }
                self.screen.press(&key, &scene);
                self.chosen = showing.rows.get(self.screen.chosen).map(identity);
            }
            if Instant::now() >= deadline {
                return Ok(None);
            }
        }
    }

    /// Returns whether the open page has more to read.
    fn draw(&mut self, showing: &Showing, scene: &Scene) -> Outcome<bool> {
        let terminal = self.context.terminal();
        let size = Size { columns: terminal.columns, rows: terminal.rows };
        let (columns, row) = (Screen::body_columns(size), showing.rows.get(self.screen.chosen));
        let topic = match (self.screen.page, row) {
            (Page::Story, Some((_, subject))) => Some(Topic::Story(
                subject.clone(),
                if self.screen.is_full { Detail::Full } else { Detail::Brief },
            )),
            (Page::Timeline, _) => Some(Topic::Timeline),
            _ => None,
        };
        let wanted = topic.zip(showing.logs.get(row.map_or(0, |(log, _)| *log)));
        let earlier = self.details.take();
        self.details =
            wanted.as_ref().map(|(topic, log)| Details::of(topic, log, earlier, &self.context.rules));
        let of_build;
        let (body, is_behind) = if let Some((details, (_, log))) = self.details.as_mut().zip(wanted) {
            details.body(
                log.reach,
                showing.snapshot.agent_rows().nth(self.screen.chosen),
                columns,
                &self.context.rules,
            )
        } else {
            of_build = if self.screen.page == Page::Build {
                build_body(showing, columns, size.rows)
            } else {
                Body::default()
            };
            (&of_build, false)
        };
        let changes = self.screen.draw(scene, body, size, Style::new(terminal.color));
        if !changes.is_empty() {
            self.context.outlet.send("screen", changes)?;
        }
        Ok(is_behind)
    }

    /// JS keeps the table to leave behind, since a signal ends this thread's output at once.
    fn keep_last(&mut self, Showing { snapshot, caption, logs, .. }: &Showing) -> Outcome {
        if logs.is_empty() {
            return Ok(());
        }
        let frame =
            to_json(&View::default().frame(snapshot, Some(Line::dim(caption)), self.context.surface(), true));
        if frame != self.last {
            self.context.outlet.send("last", frame.clone())?;
            self.last = frame;
        }
        Ok(())
    }
}

impl Drop for FullScreen<'_> {
    fn drop(&mut self) {
        // If the work was cancelled, JS restores the terminal by itself.
        let _ = self.context.outlet.send("leave", "");
    }
}

fn build_body(showing: &Showing, columns: usize, rows: usize) -> Body {
    let found = match &showing.build {
        BuildPage::Logged => {
            showing.snapshot.build.as_ref().map(|build| (build, &showing.snapshot.totals, Origin::Log))
        }
        BuildPage::Found(found) => {
            found.as_deref().map(|(build, totals)| (build, totals, Origin::Transcripts))
        }
    };
    let extent = Extent::Rows(rows.saturating_sub(3).max(BUILD_ROWS));
    let views = found.map(|(build, totals, origin)| {
        build::views(totals, build, origin, columns, extent, &TimeZone::system())
    });
    Body { lines: views.unwrap_or_else(|| vec![Line::dim("No work of a build yet")]), ..Body::default() }
}
