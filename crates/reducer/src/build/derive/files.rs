//! File emissions. Writes are held back for a while, so that a series of edits to one file makes one emission.

use foldhash::HashSet;
use observe_model::emission::{Body, Draft, FileFields, FileMetadata, FileStep};
use xxhash_rust::xxh3::xxh3_64;

use super::DeriveContext;
use super::session::{MAX_LISTED, Session};

const HOLD_MS: i64 = 10_000;
const MAX_HELD: usize = 100;
const MAX_KNOWN: usize = 100_000;

/// The files that this run has read or written. A tool that writes a whole file may not say whether it was there.
#[derive(Default)]
pub struct KnownFiles(HashSet<u64>);

impl KnownFiles {
    /// Notes what a tool did to a file, and returns whether the file was known to exist before that.
    pub fn note(&mut self, step: FileStep, path: &str) -> bool {
        let hash = xxh3_64(path.as_bytes());
        let was_known = self.0.remove(&hash);
        if step != FileStep::FileDeleted && self.0.len() < MAX_KNOWN {
            self.0.insert(hash);
        }
        was_known
    }
}

#[derive(Default)]
pub struct Writes {
    held: Vec<FileFields>,
    due_at: i64,
}

impl Session {
    /// `path` as seen from the session's folder, if it lies within it.
    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        let within = self.cwd.as_ref().and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix(['/', '\\']));
        within.or_else(|| path.strip_prefix("./")).unwrap_or(path)
    }

    pub fn note_file(&mut self, event: FileStep, path: &str, changes: FileMetadata, cx: &mut DeriveContext) {
        let fields = describe(event, self.relative(path), changes);
        if event != FileStep::FileRead && self.files_modified.len() < MAX_LISTED {
            self.files_modified.insert(fields.path.clone());
        }
        if matches!(event, FileStep::FileRead | FileStep::FileDeleted) {
            if event == FileStep::FileDeleted {
                self.release_writes(cx);
            }
            return self.emit(Body::File(fields), cx);
        }
        let Writes { held, due_at } = &mut self.writes;
        if held.is_empty() {
            *due_at = cx.now + HOLD_MS;
        }
        match held.iter_mut().find(|earlier| earlier.path == fields.path) {
            Some(earlier) => {
                merge(earlier.metadata.get_or_insert_default(), &fields.metadata.unwrap_or_default());
            }
            None => held.push(fields),
        }
        if held.len() >= MAX_HELD {
            self.release_writes(cx);
        }
    }

    /// A command that names a file for removal has likely removed it.
    pub fn guess_removal(&self, path: &str, cx: &mut DeriveContext) {
        let fields = describe(FileStep::FileDeleted, self.relative(path), FileMetadata::default());
        cx.known_files.note(FileStep::FileDeleted, &fields.path);
        self.emit(Draft::from(Body::File(fields)).inferred(), cx);
    }

    pub fn release_due_writes(&mut self, cx: &mut DeriveContext) {
        if cx.now >= self.writes.due_at {
            self.release_writes(cx);
        }
    }

    pub fn release_writes(&mut self, cx: &mut DeriveContext) {
        for fields in std::mem::take(&mut self.writes.held) {
            self.emit(Body::File(fields), cx);
        }
    }
}

/// A sum with an unknown part is unknown.
fn merge(earlier: &mut FileMetadata, later: &FileMetadata) {
    let sum = |a: Option<u32>, b: Option<u32>| a?.checked_add(b?);
    earlier.lines_added = sum(earlier.lines_added, later.lines_added);
    earlier.lines_removed = sum(earlier.lines_removed, later.lines_removed);
    earlier.size = later.size;
}

fn describe(event: FileStep, path: &str, changes: FileMetadata) -> FileFields {
    let lower = path.to_lowercase();
    let name = lower.rsplit(['/', '\\']).next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_test =
        lower.split(['/', '\\', '.', '_', '-']).any(|word| ["test", "tests", "e2e"].contains(&word))
            || name.contains(".spec.");
    let is_config = name.starts_with('.')
        || name.contains("config.")
        || ["toml", "yaml", "yml", "ini", "cfg"].contains(&extension)
        || ["package.json", "dockerfile", "makefile"].contains(&name);
    let metadata = FileMetadata {
        language: language(extension).map(Into::into),
        is_test: Some(is_test),
        is_config: Some(is_config),
        ..changes
    };
    FileFields { event, path: path.into(), metadata: Some(metadata), ..Default::default() }
}

fn language(extension: &str) -> Option<&str> {
    Some(match extension {
        "ts" | "tsx" | "mts" | "cts" => "typescript",
        "js" | "jsx" | "mjs" | "cjs" => "javascript",
        "py" => "python",
        "rs" => "rust",
        "rb" => "ruby",
        "cs" => "csharp",
        "kt" => "kotlin",
        "cc" | "cpp" | "hpp" => "cpp",
        "sh" | "bash" => "shell",
        "md" => "markdown",
        "yml" => "yaml",
        "c" | "css" | "go" | "html" | "java" | "json" | "php" | "scss" | "sql" | "svelte" | "swift"
        | "toml" | "vue" | "yaml" => extension,
        _ => return None,
    })
}
