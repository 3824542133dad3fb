use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use tempfile::{TempDir, tempdir};

use super::*;

fn batch() -> (TempDir, Folder, BatchId) {
    let root = tempdir().unwrap();
    let folder = Folder::at(root.path().to_owned());
    (root, folder, BatchId::parse("b").unwrap())
}

#[test]
fn a_batch_has_one_writer_and_its_lock_leaves_nothing_behind() {
    let (_root, folder, id) = batch();
    assert!(!BatchLock::is_live(&folder, &id));
    let lock = BatchLock::for_writing(&folder, &id).unwrap().unwrap();
    assert!(BatchLock::is_live(&folder, &id));
    assert!(BatchLock::for_writing(&folder, &id).unwrap().is_none());
    drop(lock);
    assert!(!BatchLock::is_live(&folder, &id));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_reader_stopped_in_mid_probe_does_not_keep_a_writer_out() {
    let (_root, folder, id) = batch();
    let probe = File::create(folder.file(&id, LOCK)).unwrap();
    probe.lock_shared().unwrap();
    let _lock = BatchLock::for_writing(&folder, &id).unwrap().unwrap();
    assert!(BatchLock::is_live(&folder, &id));
}

#[test]
fn a_lock_whose_file_was_deleted_does_not_remove_its_successors() {
    let (_root, folder, id) = batch();
    let old = BatchLock::for_writing(&folder, &id).unwrap().unwrap();
    fs::remove_file(folder.file(&id, LOCK)).unwrap();
    let _new = BatchLock::for_writing(&folder, &id).unwrap().unwrap();
    drop(old);
    assert!(BatchLock::is_live(&folder, &id));
}

#[test]
fn racing_writers_never_overlap_while_a_reader_probes() {
    let (_root, folder, id) = batch();
    let (writing, turns) = (AtomicBool::new(false), AtomicU32::new(0));
    thread::scope(|scope| {
        let write = || {
            while turns.load(SeqCst) < 300 {
                let Some(_lock) = BatchLock::for_writing(&folder, &id).unwrap() else {
                    thread::yield_now();
                    continue;
                };
                turns.fetch_add(1, SeqCst);
                assert!(!writing.swap(true, SeqCst));
                assert!(BatchLock::is_live(&folder, &id));
                writing.store(false, SeqCst);
            }
        };
        let writers = [scope.spawn(write), scope.spawn(write), scope.spawn(write)];
        while !writers.iter().all(thread::ScopedJoinHandle::is_finished) {
            BatchLock::is_live(&folder, &id);
        }
    });
}
