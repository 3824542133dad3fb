//! A failing disk, a cancel, and a writer that comes back, each at every step.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use super::*;

#[test]
fn a_full_disk_at_any_step_loses_nothing_and_spares_the_other_logs() {
    for step in STEPS {
        let logs = Logs::new();
        logs.put("a.jsonl", log(3000), 3);
        logs.put("b.jsonl", log(1), 2);
        at_step(step, || Err(io::ErrorKind::StorageFull.into()));
        let report = cleanup(&logs.folder, &defaults(), task());
        assert_eq!(report.errors.len(), 1, "{step}");
        assert_eq!(report.errors[0].batch_id.as_deref(), Some("a"));
        assert_eq!(actions(&report).last().unwrap(), "Archive b.jsonl");
        assert_eq!(logs.records("a"), log(3000), "{step}");
        assert!(!logs.names().concat().contains("tmp"), "{step}");

        logs.clean();
        assert_eq!(
            logs.names(),
            ["a-summary.json", "a.jsonl.zst", "b-summary.json", "b.jsonl.zst"],
            "{step}"
        );
    }
}

#[test]
fn an_archive_that_the_disk_damaged_is_never_published() {
    for damage in
        [|bytes: &mut Vec<u8>| bytes[500] ^= 1, |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() - 1)]
    {
        let logs = Rc::new(Logs::with_batch(500));
        let (before, disk) = (logs.contents(), Rc::clone(&logs));
        at_step("synced", move || {
            let (name, (mut bytes, _)) =
                disk.contents().into_iter().find(|(name, _)| name.contains("tmp")).unwrap();
            damage(&mut bytes);
            fs::write(disk.path(&name), bytes)
        });
        assert_eq!(cleanup(&logs.folder, &defaults(), task()).errors.len(), 1);
        assert_eq!(logs.contents(), before);
    }
}

#[test]
fn a_log_that_cannot_be_summarized_is_not_archived_but_is_deleted_when_asked() {
    let logs = Logs::new();
    logs.put("b.jsonl", log(1), 2);
    let task = Task { summarize: &|_| Err("unreadable".into()), ..task() };
    let report = cleanup(&logs.folder, &defaults(), task);
    assert!(report.errors[0].message.ends_with("b.jsonl: unreadable"), "{report:?}");
    assert_eq!(logs.names(), ["b.jsonl"]);
    let report = cleanup(&logs.folder, &Policy { delete_after: Some(days(1)), ..defaults() }, task);
    assert_eq!((actions(&report), report.errors.len()), (vec!["Delete b.jsonl".into()], 1));
}

#[test]
fn no_newer_log_is_deleted_in_place_of_one_that_would_not_go() {
    let logs = Logs::new();
    logs.put_batch("old", &log(100), 3);
    logs.put_batch("new", &log(100), 2);
    at_step("deleting", || Err(io::ErrorKind::PermissionDenied.into()));
    let policy = Policy { compress_after: days(9), max_size: Some(logs.size() - 7), ..defaults() };
    let report = cleanup(&logs.folder, &policy, task());
    assert_eq!((report.actions.len(), report.errors.len(), report.over_limit_bytes), (0, 1, 7));
}

#[test]
fn a_cancel_at_any_step_stops_within_a_block_and_leaves_no_mess() {
    for step in STEPS {
        let logs = Logs::new();
        logs.put("a.jsonl", log(5000), 3);
        logs.put("b.jsonl", log(1), 2);
        let (cancel, late) = (Arc::new(AtomicBool::new(false)), Cell::new(0));
        let flag = Arc::clone(&cancel);
        at_step(step, move || {
            flag.store(true, Ordering::Relaxed);
            Ok(())
        });
        let on_progress = &|_: Progress| late.set(late.get() + u32::from(cancel.load(Ordering::Relaxed)));
        let policy = Policy { max_size: Some(0), ..defaults() };
        let report = cleanup(&logs.folder, &policy, Task { cancel: &cancel, on_progress, ..task() });
        assert!(report.errors.is_empty() && late.get() <= 1, "{step}: {report:?}");
        assert_eq!(logs.records("a"), log(5000), "{step}");
        assert!(logs.path("b.jsonl").exists() && !logs.names().concat().contains("observe"), "{step}");
    }
}

#[test]
fn a_batch_reopened_before_the_swap_keeps_its_log() {
    let deleting = Policy { delete_after: Some(days(1)), ..defaults() };
    let cases = STEPS[..7].iter().map(|&step| (step, defaults())).chain([("deleting", deleting)]);
    for (step, policy) in cases {
        for stays in [true, false] {
            let logs = Logs::new();
            logs.put("b.jsonl", [&log(3000), &b"{\"torn"[..]].concat(), 2);
            let (folder, held) = (logs.folder.clone(), Rc::new(Cell::new(None)));
            let holder = Rc::clone(&held);
            at_step(step, move || {
                holder.set(Some(append(&folder, "b", b"{}\n")).filter(|_| stays));
                Ok(())
            });
            assert_eq!(logs.clean_with(&policy).skipped.len(), 1, "{step}");
            assert_eq!(logs.contents()["b.jsonl"].0, [log(3000), b"{}\n".into()].concat(), "{step}");
            assert!(!logs.names().concat().contains("zst"), "{step}");
        }
    }
}

#[test]
fn a_writer_that_keeps_reopening_loses_nothing_to_cleanups_that_keep_archiving() {
    let logs = Logs::with_batch(0);
    let mut expected = log(0);
    thread::scope(|scope| {
        let cleaner = scope.spawn(|| {
            let policy = Policy { compress_after: Duration::ZERO, ..defaults() };
            let mut archived = 0;
            while archived < 10 {
                let report = logs.clean_with(&policy);
                archived += report.actions.iter().filter(|done| done.action == ActionKind::Archive).count();
            }
        });
        for n in (0_u64..).take_while(|_| !cleaner.is_finished()) {
            let line = format!("{{\"n\":{n}}}\n");
            drop(append(&logs.folder, "b", line.as_bytes()));
            expected.extend(line.bytes());
            // Come back at each stage in turn: at once, during the packing, during the swap and after it.
            let stage = ["b.jsonl", "b.jsonl.gate", "b.jsonl.zst"][(n % 3) as usize];
            while !(logs.path(stage).exists() || logs.path("b.jsonl.zst").exists() || cleaner.is_finished()) {
                thread::yield_now();
            }
        }
    });
    assert_eq!(logs.records("b"), expected);
}
