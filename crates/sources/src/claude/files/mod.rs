//! Claude Code's folder of transcripts. It is only ever read.
//!
//! ```text
//! projects/<the working folder, dashed>/<session>.jsonl
//!                                      /<session>/subagents/agent-<id>.jsonl, with an agent-<id>.meta.json
//!                                      /agent-<id>.jsonl, where version 2.0 has sub-agents
//! sessions/<pid>.json                  while that process runs
//! ```

mod forks;
mod presence;
mod rows;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::{fs, io};

use observe_json::Envelope;

use crate::disk::each_line;
use crate::fields::Fields;
use crate::{Files, Place, Presence, TranscriptFile, Translator};

const PROJECTS: &str = "projects";
/// The sub-agents of a workflow lie in folders of their own.
const SUBAGENT_DEPTH: u32 = 3;

pub struct Projects;

impl Files for Projects {
    fn sessions_in(&self, home: &Path) -> PathBuf {
        home.join(PROJECTS)
    }

    fn list(&self, sessions: &Path) -> io::Result<Vec<TranscriptFile>> {
        let file = |log: PathBuf| {
            let about = fs::metadata(&log).ok().filter(|about| about.is_file() && about.len() > 0)?;
            Some(TranscriptFile {
                id: stem(&log).filter(|_| !is_subagents(&log))?.into(),
                modified: about.modified().ok()?,
                bytes: about.len(),
                log,
            })
        };
        let projects = fs::read_dir(sessions)?.flatten();
        Ok(projects.flat_map(|project| entries(&project.path())).filter_map(file).collect())
    }

    fn has_worked_in(&self, log: &Path, wanted: &dyn Fn(&Place) -> bool) -> bool {
        first_value(log, "cwd").is_some_and(|dir| wanted(&Place { dir, repository: None }))
    }

    fn transcript_in(&self, folder: &Path) -> Option<PathBuf> {
        folder.join("subagents").is_dir().then(|| folder.with_added_extension("jsonl"))
    }

    fn is_transcript(&self, path: &Path) -> bool {
        home_of(path).is_some()
    }

    fn presence(&self, log: &Path) -> Presence {
        presence::of(log)
    }

    fn is_row(&self, line: &Envelope) -> bool {
        rows::is_row(line)
    }

    fn translator(&self, log: Option<&Path>) -> Option<Box<dyn Translator>> {
        Some(Box::new(rows::Rows::new(log)))
    }

    fn companions(&self, log: &Path) -> Vec<PathBuf> {
        // A transcript may have been compressed where it lay.
        let id = log.file_name().and_then(|name| name.to_str()?.split_once(".jsonl")).map(|(id, _)| id);
        let mut found = Vec::new();
        if let Some(id) = id.filter(|_| log.is_file()) {
            find_subagents(&log.with_file_name(id).join("subagents"), SUBAGENT_DEPTH, &mut found);
            if first_value(log, "version").is_some_and(|version| version.starts_with("2.0.")) {
                let beside = log.parent().into_iter().flat_map(entries).filter(|path| is_subagents(path));
                found.extend(
                    beside.filter(|path| first_value(path, "sessionId").is_some_and(|owner| owner == id)),
                );
            }
        }
        found.sort();
        found
    }

    fn own_files(&self, log: &Path) -> Vec<PathBuf> {
        self.companions(log).into_iter().flat_map(|file| notes_of(&file).into_iter().chain([file])).collect()
    }
}

/// The file that says what a sub-agent was started as.
fn notes_of(subagents: &Path) -> Option<PathBuf> {
    Some(subagents.with_extension("meta.json")).filter(|notes| notes.is_file())
}

fn find_subagents(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    for path in entries(folder) {
        if is_subagents(&path) {
            found.push(path);
        } else if depth > 1 && path.is_dir() {
            find_subagents(&path, depth - 1, found);
        }
    }
}

fn is_subagents(path: &Path) -> bool {
    stem(path).is_some_and(|name| name.starts_with("agent-")) && path.is_file()
}

/// From the first row that has this key.
fn first_value(log: &Path, key: &str) -> Option<String> {
    let mut value = None;
    each_line(log, |line| {
        value = Fields::parse(line, None).string(key).map(String::from);
        if value.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    value
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn stem(log: &Path) -> Option<&str> {
    log.file_name()?.to_str()?.strip_suffix(".jsonl")
}

/// The runtime's folder, for a session's transcript that lies in it.
fn home_of(log: &Path) -> Option<&Path> {
    log.parent()?.parent().filter(|folder| folder.ends_with(PROJECTS))?.parent()
}
