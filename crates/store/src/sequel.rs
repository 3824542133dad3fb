//! A batch whose log can be read but not added to goes on in a sequel: `<id>-2`, say, whose log begins with an
//! `observe.sequel` record and a copy of the old log. From then on the sequel stands for the batch.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use observe_model::own::Own;

use super::batch_id::BatchId;
use super::files::{Draft, failed};
use super::folder::{Folder, GZIPPED};
use super::lock::BatchLock;
use super::scan::{Access, Scanner};

/// The last of `id-2`, `id-3` and so on that is tried when a batch can't be ours.
const LAST_SIBLING: u32 = 64;

/// `<id>-2`, `<id>-3` and so on. Where that would be too long, a generated id stands in.
pub(crate) fn siblings(id: &BatchId) -> impl Iterator<Item = BatchId> {
    (2..=LAST_SIBLING)
        .map(move |number| BatchId::parse(&format!("{id}-{number}")).unwrap_or_else(|_| BatchId::generate()))
}

/// The last in the chain of sequels that starts at `id`; `None` if the batch has no sequel.
pub fn latest(folder: &Folder, id: &BatchId) -> Option<BatchId> {
    let next = |id: &BatchId| {
        let mut taken = siblings(id).map_while(|sibling| Some((folder.records_path(&sibling)?, sibling)));
        taken.find(|(log, _)| original(log) == Some(id.to_string())).map(|(_, sibling)| sibling)
    };
    std::iter::successors(next(id), next).last()
}

/// The batch that a log is the sequel of.
fn original(log: &Path) -> Option<String> {
    let mut scanner = Scanner::open(log, Access::Stream).ok()?;
    let (_, first) = scanner.next_record().ok()??;
    match Own::parse(&first.type_name, first.data)? {
        Own::Sequel { of } => Some(of),
        _ => None,
    }
}

/// Makes the batch's sequel, and returns its id. `None` if an observer is writing the batch, or no name is free.
pub(crate) fn start(folder: &Folder, id: &BatchId) -> io::Result<Option<BatchId>> {
    folder.prepare()?;
    let Some(_lock) = BatchLock::for_writing(folder, id)? else { return Ok(None) };
    for sibling in siblings(id) {
        if let Some(_lock) = BatchLock::for_writing(folder, &sibling)?
            && folder.records_path(&sibling).is_none()
        {
            let opening = Own::Sequel { of: id.to_string() };
            copy(&folder.log_path(id), &folder.log_path(&sibling), Some(opening))?;
            return Ok(Some(sibling));
        }
    }
    Ok(None)
}

/// If the batch's records exist only as `<id>.jsonl.gz`, unpacks that into its log. The caller holds its lock.
pub(crate) fn unpack_gzipped(folder: &Folder, id: &BatchId) -> io::Result<()> {
    let gzipped = folder.records_path(id).filter(|path| *path == folder.file(id, GZIPPED));
    gzipped.map_or(Ok(()), |path| copy(&path, &folder.log_path(id), None))
}

/// Writes the records of a log, however it is stored, as plain lines. `opening` goes before the first.
fn copy(source: &Path, target: &Path, mut opening: Option<Own>) -> io::Result<()> {
    let mut scanner = Scanner::open(source, Access::Stream).map_err(io::Error::other)?;
    let draft = Draft::of(target)?;
    let (mut out, mut lines, mut ts) = (BufWriter::new(&draft.file), Vec::new(), 0);
    while let Some((_, record)) = scanner.next_record().map_err(io::Error::other)? {
        ts = record.ts.unwrap_or(ts);
        if let Some(own) = opening.take() {
            own.write_line(ts, "", "", &mut lines);
        }
        writeln!(lines, "{}", record.text)?;
        out.write_all(&lines).map_err(failed("write", target))?;
        lines.clear();
    }
    if scanner.skipped().count > 0 {
        Own::Loss {}.write_line(ts, "", "", &mut lines);
    }
    let written = out.write_all(&lines).and_then(|()| out.flush()).and_then(|()| draft.file.sync_all());
    written.map_err(failed("write", target))?;
    drop(out);
    draft.publish()
}
