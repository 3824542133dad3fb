//! What a command is given: the settings, the terminal, and the ways to write and to wait.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use observe_config::Settings;
use observe_model::text::is_unsafe;
use observe_render::table::Size;
use observe_render::{Frame, Line, Style, Surface};
use observe_sources::Rules;
use observe_store::folder::Folder;
use observe_store::transcripts::Transcripts;
use serde::{Deserialize, Serialize};

use super::{Outcome, Program, Stop};
use crate::jobs::work::{Outlet, to_json};

/// Work that takes less time than this shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(300);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// Where standard output goes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terminal {
    /// Whether frames can be painted: false for a pipe, a file and `TERM=dumb`.
    pub is_interactive: bool,
    /// Whether standard input is a terminal too.
    pub has_keys: bool,
    /// Without a terminal, `COLUMNS` or a default.
    pub columns: usize,
    pub rows: usize,
    pub color: bool,
}

pub struct Context<'a> {
    pub settings: Settings,
    pub rules: Rules,
    pub folder: Folder,
    /// Set by a source's flag. Commands then read the runtime's transcripts instead of the log folder.
    pub transcripts: Option<Transcripts>,
    /// Those of each source whose flag was given. Only `report` takes several.
    pub all_transcripts: Vec<Transcripts>,
    pub program: Program,
    pub outlet: &'a Outlet,
    pub is_full_screen: Cell<bool>,
    terminal: Terminal,
    next_progress: Cell<Instant>,
    latest_note: RefCell<Option<String>>,
}

impl<'a> Context<'a> {
    /// Also writes any problems in the settings to standard error.
    pub fn new(mut settings: Settings, terminal: Terminal, outlet: &'a Outlet) -> Outcome<Self> {
        let rules = Rules::new(&mut settings).map_err(Stop::Usage)?;
        let next_progress = Cell::new(Instant::now() + PROGRESS_AFTER);
        let context = Self {
            folder: Folder::of(&settings),
            transcripts: None,
            all_transcripts: Vec::new(),
            program: Program::default(),
            settings,
            rules,
            outlet,
            terminal,
            next_progress,
            is_full_screen: Cell::new(false),
            latest_note: RefCell::default(),
        };
        context.settings.problems.iter().try_for_each(|problem| context.note(problem))?;
        Ok(context)
    }

    /// The terminal as it is now, since its window may have been resized.
    pub fn terminal(&self) -> Terminal {
        serde_json::from_str(&self.outlet.input()).unwrap_or(self.terminal)
    }

    /// Writes to standard output, adding nothing. Waits while the pipe is full.
    pub fn write(&self, text: impl Into<String>) -> Outcome {
        Ok(self.outlet.send("stdout", text)?)
    }

    pub fn write_lines(&self, lines: &[Line]) -> Outcome {
        self.write(Line::paint_all(lines, Style::new(self.terminal().color)))
    }

    pub fn write_json(&self, value: &impl Serialize) -> Outcome {
        self.write(serde_json::to_string_pretty(value).expect("plain data") + "\n")
    }

    /// For a command that prints one value after another.
    pub fn write_json_line(&self, value: &impl Serialize) -> Outcome {
        self.write(to_json(value) + "\n")
    }

    /// Writes one line to standard error, prefixed with the program's name.
    pub fn note(&self, message: &str) -> Outcome {
        self.latest_note.replace(Some(message.into()));
        Ok(self.outlet.send("stderr", note_line(message))?)
    }

    /// Says what the command waits for. In full screen that is only shown, since it would be stale afterwards.
    pub fn note_waiting(&self, what: &str, hint: &str) -> Outcome {
        if self.is_full_screen.get() {
            self.latest_note.replace(Some(format!("Waiting for {what}{hint}")));
            return Ok(());
        }
        self.note(&format!("waiting for {what} (Ctrl-C ends){hint}"))
    }

    /// The latest note, if there has been one since the last call. Standard error is out of sight in full screen.
    pub fn take_note(&self) -> Option<String> {
        self.latest_note.take()
    }

    /// Ends the command with a line for each reason, if there is any.
    pub fn stop_with(&self, stop: fn(String) -> Stop, mut reasons: Vec<String>) -> Outcome {
        let Some(last) = reasons.pop() else { return Ok(()) };
        reasons.iter().try_for_each(|reason| self.note(reason))?;
        Err(stop(last))
    }

    /// What frames are rendered for. One row is left for the cursor.
    pub fn surface(&self) -> Surface {
        let Terminal { is_interactive, columns, rows, color, .. } = self.terminal();
        Surface { size: is_interactive.then_some(Size { columns, rows: rows.max(2) - 1 }), color }
    }

    /// Paints a frame over the previous one, unless that was a final frame. Without a terminal, it writes the lines.
    pub fn frame(&self, frame: &Frame) -> Outcome {
        if self.terminal.is_interactive {
            Ok(self.outlet.send("frame", to_json(frame))?)
        } else if frame.lines.is_empty() {
            Ok(())
        } else {
            self.write(frame.lines.join("\n") + "\n")
        }
    }

    /// Shows how far long work has come, if standard error is a terminal. It may be called at any rate,
    /// and the next output clears it.
    pub fn progress(&self, doing: &str, (done_bytes, total_bytes): (u64, Option<u64>)) -> Outcome {
        let now = Instant::now();
        if now < self.next_progress.get() {
            return Ok(self.outlet.check()?);
        }
        self.next_progress.set(now + PROGRESS_EVERY);
        let amount = match total_bytes {
            Some(total) if total > 0 => format!("{}%", (done_bytes * 100 / total).min(100)),
            _ => format!("{} MB", done_bytes / 1_000_000),
        };
        Ok(self.outlet.send("progress", format!("{doing}: {amount}"))?)
    }

    /// The callback for a long read. It shows the progress, and returns false after Ctrl-C.
    pub fn go_on(&self) -> impl Fn(u64, Option<u64>) -> bool {
        |done, total| self.progress("Reading", (done, total)).is_ok()
    }

    /// Ends early on Ctrl-C.
    pub fn sleep(&self, duration: Duration) -> Outcome {
        Ok(self.outlet.sleep(duration)?)
    }
}

/// A message may quote a file's name or content, so it loses whatever could act on a terminal.
pub fn note_line(message: &str) -> String {
    format!("squad-observe: {}\n", message.replace(is_unsafe, "\u{fffd}"))
}
