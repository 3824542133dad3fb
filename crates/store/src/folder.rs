//! The log folder: where it is, making it safely, and the files of each batch in it.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use observe_config::Settings;
use observe_config::git::enclosing_worktree;
use observe_config::team::{FormerLogs, is_team_folder, is_team_logs};

use super::batch_id::BatchId;
pub use super::files::is_same_file;
use super::files::{Draft, failed, open_if_present, open_regular, remove_if_present, sync_folder};
use super::scan::is_plain;
use super::tail;

pub(super) const LOG: &str = ".jsonl";
pub(super) const ARCHIVE: &str = ".jsonl.zst";
/// A log that somebody has packed with `gzip`. It is read as an archive is, and never cleaned up.
pub(super) const GZIPPED: &str = ".jsonl.gz";
pub(super) const SUMMARY: &str = "-summary.json";

/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

#[derive(Debug, Clone)]
pub struct Folder {
    dir: PathBuf,
    /// The folder in which release 0.1 keeps logs, if it differs. Batches there are read and reopened in place, but no
    /// new batch goes there.
    former: Option<FormerLogs>,
    /// Whether this process created the folder. If so, `prepare` puts its `.gitignore` back when that goes missing.
    created: Arc<AtomicBool>,
}

/// The regular files that bear a batch's name. Their content has not been looked at.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BatchFiles {
    pub id: BatchId,
    /// Where both a log and an archive exist, the log is the one to read.
    pub log: Option<PathBuf>,
    pub archive: Option<PathBuf>,
    pub summary: Option<PathBuf>,
    /// When the log was last written; failing that the archive's time, then the summary's.
    pub modified: SystemTime,
    /// The size of all these files together.
    pub bytes: u64,
}

impl Folder {
    /// The folder at an absolute path. Touches nothing.
    #[expect(clippy::needless_pass_by_value, reason = "the folder owns its path; callers hand theirs over")]
    pub fn at(dir: PathBuf) -> Self {
        // This drops a trailing slash, which would make `is_symlink` follow a link instead of reporting it.
        Self { dir: dir.components().collect(), former: None, created: Arc::default() }
    }

    pub fn of(settings: &Settings) -> Self {
        if let Some(dir) = &settings.dir {
            return Self::at(dir.clone());
        }
        let is_safe = |former: &FormerLogs| refuse_cloned_links(&former.dir, &mut { MAX_LINKS }).is_ok();
        Self { former: settings.team.former_logs().filter(is_safe), ..Self::at(settings.team.logs()) }
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn log_path(&self, id: &BatchId) -> PathBuf {
        self.file(id, LOG)
    }

    pub(super) fn archive_path(&self, id: &BatchId) -> PathBuf {
        self.file(id, ARCHIVE)
    }

    pub fn summary_path(&self, id: &BatchId) -> PathBuf {
        self.file(id, SUMMARY)
    }

    /// The log or archive that holds a batch's records, if it has any.
    pub fn records_path(&self, id: &BatchId) -> Option<PathBuf> {
        let holds_records =
            |path: &_| fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
        [LOG, ARCHIVE, GZIPPED].into_iter().map(|suffix| self.file(id, suffix)).find(holds_records)
    }

    pub(super) fn file(&self, id: &BatchId, suffix: &str) -> PathBuf {
        self.dir_of(id).join(format!("{id}{suffix}"))
    }

    /// The folder that holds a batch's files, or will.
    pub(super) fn dir_of(&self, id: &BatchId) -> &Path {
        let holds = |dir: &Path| {
            [LOG, ARCHIVE, GZIPPED, SUMMARY].iter().any(|end| dir.join(format!("{id}{end}")).is_file())
        };
        match &self.former {
            // If another team uses the former folder and both folders have this batch, the one in ours wins.
            Some(former) if holds(&former.dir) && !(former.is_another_teams && holds(&self.dir)) => {
                &former.dir
            }
            _ => &self.dir,
        }
    }

    /// Each folder that may hold batches.
    pub(super) fn dirs(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&*self.dir).chain(self.former.as_ref().map(|former| &*former.dir))
    }

    /// Makes the folder (0700) if it is missing. A folder that we made, and any team's `logs`, gets a `.gitignore` that
    /// ignores all of it. Call this before taking a lock, and again after the folder was deleted.
    pub(super) fn prepare(&self) -> io::Result<()> {
        self.refuse_cloned_links()?;
        if let Some(parent) = self.dir.parent() {
            fs::create_dir_all(parent).map_err(failed("create", &self.dir))?;
        }
        let builder = &mut DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
        match builder.create(&self.dir) {
            Ok(()) => {
                #[cfg(windows)]
                super::owner_only::restrict(&self.dir);
                self.created.store(true, Ordering::Relaxed);
            }
            Err(_) if self.dir.is_dir() => {}
            Err(error) => return Err(failed("create the folder", &self.dir)(error)),
        }
        if self.created.load(Ordering::Relaxed) || is_team_logs(&self.dir) {
            ignore_everything(&self.dir.join(".gitignore"))?;
        }
        Ok(())
    }

    pub(super) fn refuse_cloned_links(&self) -> io::Result<()> {
        refuse_cloned_links(&self.dir, &mut { MAX_LINKS }).map_err(failed("use the log folder", &self.dir))
    }

    /// Fails for a log that was saved in a form that lines can't be added to, though it can be read.
    pub(super) fn check_appendable(&self, id: &BatchId) -> Result<(), String> {
        let mut head = Vec::new();
        // An error is ignored here, since reading the log's records reports it.
        if let Ok(Some(log)) = open_if_present(&self.log_path(id)) {
            let _ = log.take(4).read_to_end(&mut head);
        }
        if is_plain(&head) { Ok(()) } else { Err("its log is compressed or UTF-16, not plain UTF-8".into()) }
    }

    /// Opens the log to read (from its start) and append, ending with a whole line. An archived
    /// batch is unpacked first. The caller holds the batch's lock.
    pub(super) fn open_log(&self, id: &BatchId) -> io::Result<File> {
        let path = self.log_path(id);
        let is_absent = match fs::symlink_metadata(&path) {
            Ok(log) => log.is_file() && log.len() == 0,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if is_absent {
            self.restore(id)?;
        }
        // Mending needs a separate handle, since on Windows one in append mode can't truncate the file.
        let log = open_regular(&path, OpenOptions::new().read(true).write(true).create(true))?;
        tail::mend(&log).map_err(failed("mend the end of", &path))?;
        open_regular(&path, OpenOptions::new().read(true).append(true))
    }

    /// Turns the archive, if any, back into the log. One of the two is whole at every moment.
    fn restore(&self, id: &BatchId) -> io::Result<()> {
        let path = self.archive_path(id);
        let Some(archive) = open_if_present(&path)? else { return Ok(()) };
        let draft = Draft::of(&self.log_path(id))?;
        zstd::stream::copy_decode(archive, &draft.file)
            .and_then(|()| draft.file.sync_all())
            .map_err(failed("unpack", &path))?;
        draft.publish()?;
        sync_folder(self.dir_of(id))?;
        // If this fails, the archive is only a second copy, which the next cleanup replaces.
        let _ = remove_if_present(&path);
        Ok(())
    }

    /// Replaces the summary in one step: a reader sees the old one or the new one.
    pub(super) fn write_summary(&self, id: &BatchId, json: &[u8]) -> io::Result<()> {
        let path = self.summary_path(id);
        let mut draft = Draft::of(&path)?;
        draft.file.write_all(json).and_then(|()| draft.file.sync_all()).map_err(failed("write", &path))?;
        draft.publish()
    }

    /// The batches here, going by file names alone, newest first. A missing folder has none.
    pub fn batches(&self) -> io::Result<Vec<BatchFiles>> {
        let mut batches = BTreeMap::new();
        for (dir, name, metadata) in self.regular_files()? {
            let Some((id, suffix)) = split_name(&name, &[LOG, ARCHIVE, GZIPPED, SUMMARY]) else { continue };
            if self.dir_of(&id) != dir {
                continue;
            }
            let modified = metadata.modified()?;
            let batch = batches.entry(id.clone()).or_insert(BatchFiles {
                id,
                log: None,
                archive: None,
                summary: None,
                modified,
                bytes: 0,
            });
            if suffix == LOG || (suffix != SUMMARY && batch.log.is_none()) {
                batch.modified = modified;
            }
            batch.bytes += metadata.len();
            *match suffix {
                LOG => &mut batch.log,
                GZIPPED if self.archive_path(&batch.id).exists() => continue,
                ARCHIVE | GZIPPED => &mut batch.archive,
                _ => &mut batch.summary,
            } = Some(dir.join(name));
        }
        let mut batches: Vec<_> = batches.into_values().collect();
        self.join_respelled(&mut batches);
        batches.sort_by(|a, b| (b.modified, &b.id).cmp(&(a.modified, &a.id)));
        Ok(batches)
    }

    /// Where the file system ignores letter case, a batch that was reopened as `NIGHTLY` has its summary under that
    /// name and its log under `nightly`.
    fn join_respelled(&self, batches: &mut Vec<BatchFiles>) {
        let is_respelled = |batch: &mut BatchFiles| {
            let has_records = || [LOG, ARCHIVE].iter().any(|suffix| self.file(&batch.id, suffix).exists());
            batch.log.is_none() && batch.archive.is_none() && has_records()
        };
        let lowercase = |batch: &BatchFiles| batch.id.to_string().to_lowercase();
        for summary in batches.extract_if(.., is_respelled).collect::<Vec<_>>() {
            match batches.iter_mut().find(|batch| lowercase(batch) == lowercase(&summary)) {
                Some(batch) => (batch.summary, batch.bytes) = (summary.summary, batch.bytes + summary.bytes),
                None => batches.push(summary),
            }
        }
    }

    /// The folder, name and metadata of every regular file in [`Self::dirs`].
    pub(super) fn regular_files(&self) -> io::Result<Vec<(&Path, String, fs::Metadata)>> {
        let mut files = Vec::new();
        for dir in self.dirs() {
            let entries = match fs::read_dir(dir) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entries => entries.map_err(failed("list", dir))?,
            };
            for entry in entries {
                let entry = entry.map_err(failed("list", dir))?;
                // A file may go while we list. On Windows the listing's own sizes and times can be stale.
                if let (Ok(name), Ok(metadata)) =
                    (entry.file_name().into_string(), entry.path().symlink_metadata())
                    && metadata.is_file()
                {
                    files.push((dir, name, metadata));
                }
            }
        }
        Ok(files)
    }
}

/// Splits a file's name into a batch id and one of the suffixes.
pub(super) fn split_name(name: &str, suffixes: &[&'static str]) -> Option<(BatchId, &'static str)> {
    suffixes.iter().find_map(|&suffix| Some((BatchId::parse(name.strip_suffix(suffix)?).ok()?, suffix)))
}

/// Fails if the path has a symbolic link that could have come with a repository: one inside a worktree, or one named
/// like a team's folder or its `logs` (a downloaded copy has no `.git`). Any other is the user's, and is followed.
fn refuse_cloned_links(path: &Path, links_left: &mut u32) -> io::Result<()> {
    for link in path.ancestors().filter(|step| step.is_symlink()) {
        let parent = link.parent().unwrap_or(link).canonicalize()?;
        if is_team_folder(link) || is_team_logs(link) || enclosing_worktree(&parent).is_some() {
            return Err(io::Error::other(format!(
                "{} is a symbolic link, which could have come with the repository; \
                 remove it, or set `dir` to the real folder",
                link.display()
            )));
        }
        *links_left = links_left.checked_sub(1).ok_or_else(|| io::Error::other("too many symbolic links"))?;
        let target: PathBuf = parent.join(fs::read_link(link)?).components().collect();
        refuse_cloned_links(&target, links_left)?;
    }
    Ok(())
}

/// Makes `*` the deciding rule of a `.gitignore`, keeping whatever else it says.
fn ignore_everything(path: &Path) -> io::Result<()> {
    let mut bytes = Vec::new();
    if let Some(mut file) = open_if_present(path)? {
        file.read_to_end(&mut bytes).map_err(failed("read", path))?;
    }
    let text = String::from_utf8_lossy(&bytes);
    // The last rule that matches wins. An exception for a dot file, such as `!.gitkeep`, lets no log in.
    let mut rules = text.lines().map(str::trim_end);
    if rules.rfind(|rule| *rule == "*" || (rule.starts_with('!') && !rule.starts_with("!."))) == Some("*") {
        return Ok(());
    }
    let rule = if text.is_empty() || text.ends_with('\n') { "*\n" } else { "\n*\n" };
    let mut file = open_regular(path, OpenOptions::new().append(true).create(true))?;
    file.write_all(rule.as_bytes()).map_err(failed("write", path))
}

#[cfg(test)]
mod tests;
