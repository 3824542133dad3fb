//! Cleanups in real processes: this test binary, run again.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::{env, thread};

use super::*;

const DIR: &str = "RETENTION_TEST_DIR";
const PAUSE_AT: &str = "RETENTION_TEST_PAUSE_AT";

/// Cleans a folder, saying what happens. At the given step it waits for its input to close.
#[test]
#[ignore = "the other tests here run it as their child process"]
fn child() {
    let Some(dir) = env::var_os(DIR) else { return };
    let say = |line: &str| writeln!(io::stdout(), "\n{line}").unwrap();
    at_step(&env::var(PAUSE_AT).unwrap(), move || {
        say("paused");
        io::stdin().read_to_end(&mut Vec::new()).map(drop)
    });
    let on_progress = &|progress: Progress| {
        if matches!(progress, Progress::Waiting) {
            say("waiting");
        }
    };
    let report = cleanup(&Folder::at(dir.into()), &defaults(), Task { on_progress, ..task() });
    say(&format!("{} actions, {} errors", report.actions.len(), report.errors.len()));
}

struct Cleaner(Child, BufReader<std::process::ChildStdout>);

impl Cleaner {
    fn start(logs: &Logs, pause_at: &str) -> Self {
        Self::start_with(Command::new(env::current_exe().unwrap()), logs, pause_at)
    }

    fn start_with(mut command: Command, logs: &Logs, pause_at: &str) -> Self {
        let (_crate, module) = module_path!().split_once("::").unwrap();
        command.args(["--ignored", "--exact", &format!("{module}::child")]);
        command.env(DIR, logs.folder.path()).env(PAUSE_AT, pause_at);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn until(mut self, line: &str) -> Self {
        let said: Vec<_> =
            (&mut self.1).lines().map(Result::unwrap).take_while(|said| said != line).collect();
        assert!(!said.concat().contains("test result"), "it ended without saying {line:?}: {said:?}");
        self
    }

    fn resume(mut self) -> Self {
        drop(self.0.stdin.take());
        self
    }
}

impl Drop for Cleaner {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// A folder with the crashed batch `b`, whose cleanup was killed at the step.
fn after_a_kill_at(step: &str) -> Logs {
    let logs = Logs::new();
    logs.put("b.jsonl", log(5000), 2);
    drop(Cleaner::start(&logs, step).until("paused"));
    logs
}

#[test]
fn killed_at_any_step_it_leaves_a_whole_copy_and_the_next_run_finishes() {
    for step in STEPS {
        let logs = after_a_kill_at(step);
        assert!(logs.path(".observe-cleanup.lock").exists(), "{step}: it was killed in mid-run");
        assert_eq!(logs.records("b"), log(5000), "{step}");

        logs.clean();
        assert_eq!(logs.names(), ["b-summary.json", "b.jsonl.zst"], "{step}");
        assert_eq!(logs.records("b"), log(5000), "{step}");
    }
}

#[test]
fn a_batch_reopened_after_a_kill_at_any_step_keeps_every_record() {
    for step in STEPS {
        let logs = after_a_kill_at(step);
        drop(append(&logs.folder, "b", b"{}\n"));

        logs.clean_with(&Policy { compress_after: Duration::ZERO, ..defaults() });
        assert_eq!(logs.names(), ["b-summary.json", "b.jsonl.zst"], "{step}");
        assert_eq!(logs.records("b"), [log(5000), b"{}\n".into()].concat(), "{step}");
    }
}

#[test]
fn a_second_cleanup_waits_for_the_first_and_takes_over_if_it_dies() {
    for is_killed in [false, true] {
        let logs = Logs::new();
        logs.put_batch("a", &log(3000), 3);
        logs.put_batch("b", &log(2000), 2);
        let first = Cleaner::start(&logs, "writing").until("paused");
        let second = Cleaner::start(&logs, "").until("waiting");
        if is_killed {
            drop(first);
            second.until("3 actions, 0 errors");
        } else {
            first.resume().until("2 actions, 0 errors");
            second.until("0 actions, 0 errors");
        }
        assert_eq!(logs.names(), ["a-summary.json", "a.jsonl.zst", "b-summary.json", "b.jsonl.zst"]);
        assert_eq!((logs.records("a"), logs.records("b")), (log(3000), log(2000)));
    }
}

#[test]
fn a_cleanup_that_waits_for_another_can_be_cancelled() {
    let logs = Logs::with_batch(1);
    let _first = Cleaner::start(&logs, "created").until("paused");
    let cancel = &AtomicBool::new(false);
    let on_progress = &|_: Progress| cancel.store(true, Ordering::Relaxed);
    let report = cleanup(&logs.folder, &defaults(), Task { cancel, on_progress, ..task() });
    assert!(cancel.load(Ordering::Relaxed) && report.actions.is_empty() && report.errors.is_empty());
}

#[test]
fn a_writer_that_comes_during_the_swap_waits_and_gets_the_whole_log() {
    let logs = Logs::with_batch(100);
    let cleaner = Cleaner::start(&logs, "renamed").until("paused");
    assert!(!BatchLock::is_live(&logs.folder, &id("b")));
    thread::scope(|scope| {
        scope.spawn(|| drop(append(&logs.folder, "b", b"{}\n")));
        cleaner.resume().until("1 actions, 0 errors");
    });
    assert_eq!(logs.names(), ["b-summary.json", "b.jsonl"]);
    assert_eq!(logs.records("b"), [log(100), b"{}\n".into()].concat());
}

#[cfg(unix)]
#[test]
fn a_write_that_the_system_refuses_leaves_the_log_and_no_draft() {
    let logs = Logs::with_batch(5000);
    let before = logs.contents();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap "" XFSZ; ulimit -f 8; exec "$0" "$@""#]).arg(env::current_exe().unwrap());
    Cleaner::start_with(limited, &logs, "").until("0 actions, 1 errors");
    assert_eq!(logs.contents(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_500_mb_log_is_archived_in_a_tenth_of_that_memory() {
    let logs = Logs::with_batch(1000);
    // The rest is a hole, which reads as zeros and costs the test no disk.
    let file = File::options().write(true).open(logs.path("b.jsonl")).unwrap();
    file.set_len(500_000_000).unwrap();
    file.set_modified(logs.start - days(2)).unwrap();

    let cleaner = Cleaner::start(&logs, "removed").until("paused");
    let status = fs::read_to_string(format!("/proc/{}/status", cleaner.0.id())).unwrap();
    let peak_kb: u64 =
        status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse().unwrap();
    assert!(peak_kb < 50_000, "{peak_kb} kB");
}
