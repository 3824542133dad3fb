//! Claude Code's folder of transcripts. It is only ever read.
//!
//! ```text
//! projects/<the working folder, dashed>/<session>.jsonl
//!                                      /<session>/subagents/agent-<id>.jsonl, with an agent-<id>.meta.json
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
                id: stem(&log)?.into(),
                modified: about.modified().ok()?,
                bytes: about.len(),
                log,
            })
        };
        let projects = fs::read_dir(sessions)?.flatten();
        Ok(projects.flat_map(|project| entries(&project.path())).filter_map(file).collect())
    }

    fn has_worked_in(&self, log: &Path, wanted: &dyn Fn(&Place) -> bool) -> bool {
        let mut dir = None;
        each_line(log, |line| {
            dir = Fields::parse(line, None).string("cwd").map(String::from);
            if dir.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        dir.is_some_and(|dir| wanted(&Place { dir, repository: None }))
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
        if let Some(id) = id {
            find_subagents(&log.with_file_name(id).join("subagents"), SUBAGENT_DEPTH, &mut found);
        }
        found.sort();
        found
    }
}

fn find_subagents(folder: &Path, depth: u32, found: &mut Vec<PathBuf>) {
    for path in entries(folder) {
        if stem(&path).is_some_and(|name| name.starts_with("agent-")) && path.is_file() {
            found.push(path);
        } else if depth > 1 && path.is_dir() {
            find_subagents(&path, depth - 1, found);
        }
    }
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
