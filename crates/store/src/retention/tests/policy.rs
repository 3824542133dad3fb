//! What is archived, what is deleted, and what is never touched.

use serde_json::json;

use super::*;

fn delete_everything() -> Policy {
    Policy {
        compress_after: Duration::ZERO,
        delete_after: Some(Duration::ZERO),
        max_size: Some(0),
        summaries: true,
    }
}

#[test]
fn by_default_an_old_log_is_archived_byte_for_byte_with_its_time_and_nothing_is_deleted() {
    let logs = Logs::new();
    let damaged = [&log(5000), &b"\xff\xfe\r\n{\"torn\0\0"[..]].concat();
    logs.put_batch("old", &damaged, 4000);
    logs.put_batch("new", &log(1), 0);
    let (size, time) = (logs.size(), logs.contents()["old.jsonl"].1);

    let report = logs.clean();
    assert_eq!(logs.names(), ["new-summary.json", "new.jsonl", "old-summary.json", "old.jsonl.zst"]);
    assert_eq!(logs.records("old"), damaged);
    let (archive, archive_time) = &logs.contents()["old.jsonl.zst"];
    assert_eq!(*archive_time, time);
    assert_eq!(archive[4] & 0b100, 0b100, "the frame has a checksum");
    assert_eq!(
        serde_json::to_value(report).unwrap(),
        json!({
            "dir": logs.folder.path(), "dryRun": false, "skipped": [], "errors": [],
            "actions": [{ "action": "archive", "batchId": "old", "file": "old.jsonl",
                          "bytesBefore": damaged.len(), "bytesAfter": archive.len() }],
            "freedBytes": size - logs.size(), "overLimitBytes": 0,
        })
    );
    assert_eq!(logs.clean().actions, []);
}

#[test]
fn a_missing_folder_is_not_an_error_and_is_not_made() {
    let logs = Logs::new();
    let report = cleanup(&Folder::at(logs.path("none")), &delete_everything(), task());
    assert_eq!(report.errors, []);
    assert!(!logs.path("none").exists());
}

#[test]
fn a_crashed_batch_gets_its_summary_first_also_after_it_was_reopened() {
    let logs = Logs::new();
    logs.put("crashed.jsonl", log(1), 3);
    logs.put("reopened.jsonl", log(1), 2);
    logs.put("reopened-summary.json", r#"{"batchId":"stale","totals":{},"agents":[]}"#, 5);
    assert_eq!(
        actions(&logs.clean()),
        [
            "Summarize crashed-summary.json",
            "Archive crashed.jsonl",
            "Summarize reopened-summary.json",
            "Archive reopened.jsonl"
        ]
    );
    let contents = logs.contents();
    assert_eq!(contents["reopened-summary.json"], (SUMMARY.into(), contents["reopened.jsonl.zst"].1));
}

#[test]
fn deleting_by_age_goes_by_the_logs_time_and_keeps_summaries_unless_asked() {
    let logs = Logs::new();
    logs.put_batch("archived", &log(1), 50);
    logs.put_batch("recent", &log(1), 29);
    logs.clean();
    logs.put("crashed.jsonl", log(1), 31);

    let policy = Policy { delete_after: Some(days(30)), ..defaults() };
    let report = logs.clean_with(&policy);
    assert_eq!(
        actions(&report),
        ["Delete archived.jsonl.zst", "Summarize crashed-summary.json", "Delete crashed.jsonl"]
    );
    assert_eq!(report.actions[0].reason, Some(DeleteReason::DeleteAfter));
    logs.clean_with(&Policy { summaries: true, ..policy });
    assert_eq!(logs.names(), ["recent-summary.json", "recent.jsonl.zst"]);
}

#[test]
fn a_size_limit_archives_first_then_deletes_only_the_oldest_as_the_dry_run_said() {
    for summaries in [false, true] {
        let logs = Logs::new();
        for (name, age) in [("z", 9), ("a", 8), ("m", 7)] {
            logs.put(&format!("{name}.jsonl"), log(2000), age);
        }
        logs.put("a.jsonl.zst.0123abcd.observe-tmp", "half", 0);
        logs.put("big.bin", vec![0; 500_000], 99);
        let max_size = Some(packed(&log(2000)).len() as u64 * 5 / 2);
        let policy = Policy { max_size, summaries, ..defaults() };

        let (before, size) = (logs.contents(), logs.size());
        let plan = cleanup(&logs.folder, &policy, Task { dry_run: true, ..task() });
        assert_eq!(logs.contents(), before);
        let report = logs.clean_with(&policy);
        assert_eq!(report, CleanupReport { dry_run: false, ..plan });
        assert_eq!(report.freed_bytes, size - logs.size());
        let mut left = vec!["a-summary.json", "a.jsonl.zst", "big.bin", "m-summary.json", "m.jsonl.zst"];
        left.extend((!summaries).then_some("z-summary.json"));
        assert_eq!(logs.names(), left);
    }
}

#[test]
fn a_live_batch_is_left_alone_however_old() {
    let logs = Logs::new();
    logs.put_batch("b", &log(1), 999);
    logs.put("b-summary.json.0123abcd.observe-tmp", "being written", 999);
    let _lock = BatchLock::for_writing(&logs.folder, &id("b")).unwrap().unwrap();
    let before = logs.contents();
    assert_eq!(skipped(&logs.clean()), ["Live b.jsonl"]);
    let report = logs.clean_with(&delete_everything());
    assert_eq!(skipped(&report), ["Live b.jsonl"]);
    assert_eq!(report.over_limit_bytes, (log(1).len() + SUMMARY.len()) as u64);
    assert_eq!(logs.contents(), before);
}

#[test]
fn files_that_only_look_like_ours_are_never_touched() {
    let logs = Logs::new();
    let foreign = [
        "",
        "notes",
        r#"{"type":"session.start","data":{},"id":"1","timestamp":"2026-01-01T00:00:00Z"}"#,
        r#"{"ts":"2026-01-01","agent":"a","session":"s","type":"note","data":{}}"#,
        r#"{"ts":1,"agent":"a","session":"s","type":"note"}"#,
        r#"{"ts":1,"agent":"a","session":7,"type":"note","data":{}}"#,
        r#"{"ts":1,"agent":"a","session":"s","type":"note","data":"text"}"#,
        r#"[1,"a","s","note",{}]"#,
        r#"["b",{},[]]"#,
        &format!("my excerpt:\n{HEADER}"),
    ];
    for (n, content) in foreign.iter().enumerate() {
        logs.put(&format!("log{n}.jsonl"), content, 99);
        logs.put(&format!("packed{n}.jsonl.zst"), packed(content.as_bytes()), 99);
        logs.put(&format!("plain{n}.jsonl.zst"), content, 99);
        logs.put(&format!("notes{n}-summary.json"), content, 99);
    }
    for name in ["copy.jsonl.bak", "b.jsonl.tmp", "b.jsonl.lock", "b.md.0123abcd.observe-tmp"] {
        logs.put(name, log(1), 99);
    }
    fs::create_dir(logs.path("folder.jsonl")).unwrap();
    let before = logs.contents();
    assert_eq!(logs.clean().actions, []);
    assert_eq!(logs.clean_with(&delete_everything()).skipped.len(), foreign.len() * 4);
    assert_eq!(logs.contents(), before);
}

#[test]
fn a_log_without_a_header_is_ours_and_a_persons_file_named_as_its_summary_is_kept() {
    let logs = Logs::new();
    logs.put("b.jsonl", &log(2)[HEADER.len()..], 2);
    logs.put("b-summary.json", "my notes", 3);
    assert_eq!(actions(&logs.clean()), ["Archive b.jsonl"]);
    assert_eq!(logs.contents()["b-summary.json"].0, b"my notes");
}

#[test]
fn an_archive_beside_its_log_is_replaced_only_if_the_log_holds_all_of_it() {
    let whole = packed(&log(3000));
    for (archive, is_replaced) in [
        (packed(&log(5)), true),
        (whole[..whole.len() / 2].to_vec(), true),
        (packed(&log(3001)), false),
        (packed(&log(5)[HEADER.len()..]), false),
        (b"someone else's file".to_vec(), false),
    ] {
        let logs = Logs::with_batch(3000);
        logs.put("b.jsonl.zst", &archive, 2);
        let before = logs.contents();
        let report = cleanup(&logs.folder, &defaults(), task());
        if is_replaced {
            assert_eq!(logs.names(), ["b-summary.json", "b.jsonl.zst"]);
            assert_eq!(logs.records("b"), log(3000));
        } else {
            assert!(report.errors[0].message.contains("holds something else"), "{report:?}");
            assert_eq!(logs.contents(), before);
        }
    }
}

#[cfg(unix)]
#[test]
fn nothing_is_touched_through_a_link() {
    use std::os::unix::fs::symlink;
    let (logs, elsewhere) = (Logs::new(), Logs::new());
    elsewhere.put_batch("b", &log(1), 99);
    let before = elsewhere.contents();
    logs.put("real.jsonl", log(1), 99);
    for link in ["b.jsonl", "real.jsonl.zst", "real-summary.json"] {
        symlink(elsewhere.path("b.jsonl"), logs.path(link)).unwrap();
    }
    fs::create_dir(logs.path(".squad")).unwrap();
    symlink(elsewhere.folder.path(), logs.path(".squad/logs")).unwrap();

    for folder in [&logs.folder, &Folder::at(logs.path(".squad/logs"))] {
        let report = cleanup(folder, &defaults(), task());
        assert!(report.errors[0].message.contains("symbolic link"), "{report:?}");
    }
    assert_eq!(actions(&logs.clean_with(&delete_everything())), ["Delete real.jsonl"]);
    assert_eq!(elsewhere.contents(), before);
}
