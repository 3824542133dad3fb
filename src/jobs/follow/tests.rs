use std::fs::{self, OpenOptions};
use std::io::Write;

use observe_config::{Host, Options, Settings};
use observe_model::own::{Header, Own};
use observe_model::snapshot::{BatchState, Cause, Snapshot};
use observe_sources::Rules;
use observe_store::batch_id::BatchId;
use observe_store::folder::Folder;
use observe_store::lock::BatchLock;

use super::{End, Follower};

const START: i64 = 1_700_000_000_000;
const HOUR: i64 = 3_600_000;

/// A live log in which one agent has just started a command, and its follower.
struct Run {
    follower: Follower,
    lock: Option<BatchLock>,
    now: i64,
    _dir: tempfile::TempDir,
}

fn own(ts: i64, own: &Own) -> String {
    let mut line = Vec::new();
    own.write_line(ts, "", "", &mut line);
    String::from_utf8(line).unwrap()
}

fn opening(agent: &str) -> String {
    let event = |kind: &str, data: &str| {
        format!(r#"{{"ts":{START},"agent":"{agent}","session":"s","type":"{kind}","data":{data}}}"#) + "\n"
    };
    own(START, &Own::Start(Header { slow_after_ms: 30_000, ..Header::default() }))
        + &event("user.message", r#"{"content":"go"}"#)
        + &event("tool.execution_start", r#"{"toolName":"bash","toolCallId":"1"}"#)
}

impl Run {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (folder, id) = (Folder::at(dir.path().into()), BatchId::parse("run").unwrap());
        let lock = BatchLock::for_writing(&folder, &id).unwrap();
        fs::write(folder.log_path(&id), opening("Ripley")).unwrap();
        let host = Host { cwd: dir.path().into(), ..Host::default() };
        let rules = Rules::new(&mut Settings::resolve(Options::default(), host).unwrap()).unwrap();
        let follower = Follower::open(&folder.log_path(&id), rules, START).unwrap();
        Self { follower, lock, now: START, _dir: dir }
    }

    fn append(&self, text: &str) {
        let mut log = OpenOptions::new().append(true).open(&self.follower.path).unwrap();
        log.write_all(text.as_bytes()).unwrap();
    }

    /// Polls once a second.
    fn wait(&mut self, seconds: u32) -> Snapshot {
        for _ in 0..seconds {
            self.now += 1000;
            self.follower.poll(self.now, &|_, _| true).unwrap();
        }
        self.follower.reading().snapshot()
    }
}

#[test]
fn a_stall_is_explained_though_the_log_is_silent() {
    let mut run = Run::new();
    assert_eq!(run.wait(29).diagnostics, []);
    assert_eq!(run.wait(5).diagnostics[0].cause, Cause::Tool);
}

#[test]
fn a_sleep_of_both_processes_is_at_no_moment_a_stall() {
    let mut run = Run::new();
    run.wait(2);
    run.now += HOUR;
    assert_eq!(run.wait(2).diagnostics, []);
    run.append(&own(run.now, &Own::Clock { ms: HOUR }));
    let after = run.wait(5);
    assert_eq!((after.diagnostics.len(), after.elapsed_ms), (0, 8500));
}

#[test]
fn what_looked_like_a_stall_is_taken_back_when_the_writer_tells_of_its_sleep() {
    let mut run = Run::new();
    assert_eq!(run.wait(60).diagnostics.len(), 1);
    run.append(&own(run.now, &Own::Clock { ms: 59_000 }));
    let after = run.wait(1);
    assert_eq!((after.diagnostics.len(), after.elapsed_ms), (0, 1500));
}

#[test]
fn a_pause_of_the_watcher_alone_is_real_time() {
    let mut run = Run::new();
    run.wait(1);
    run.now += HOUR;
    assert_eq!(run.wait(5).diagnostics.len(), 1);
}

#[test]
fn a_writer_that_died_ends_as_of_its_last_record() {
    let mut run = Run::new();
    run.append(r#"{"ts":17"#);
    assert_eq!(run.wait(40).health.skipped_lines, 0);
    run.lock = None;
    let last = run.wait(1);
    assert_eq!(run.follower.end(), Some(End::Stopped));
    assert_eq!((last.state, last.elapsed_ms, last.health.skipped_lines), (BatchState::Crashed, 0, 1));
}

#[test]
fn a_log_that_is_replaced_or_written_over_is_read_anew() {
    let mut run = Run::new();
    let path = run.follower.path.clone();
    let names =
        |run: &mut Run| run.wait(1).agent_rows().map(|row| row.agent_name.clone()).collect::<Vec<_>>();
    assert_eq!(names(&mut run), ["Ripley"]);
    for name in ["Ash", "A name that is longer"] {
        fs::write(&path, opening(name)).unwrap();
        assert_eq!(names(&mut run), [name]);
    }
    fs::write(path.with_extension("new"), opening("Dallas")).unwrap();
    fs::rename(path.with_extension("new"), &path).unwrap();
    assert_eq!(names(&mut run), ["Dallas"]);
}

#[test]
fn a_deleted_log_is_not_called_a_crash() {
    let mut run = Run::new();
    run.wait(1);
    fs::remove_file(&run.follower.path).unwrap();
    run.lock = None;
    assert_eq!(run.wait(3).state, BatchState::Live);
    assert_eq!(run.follower.end(), Some(End::Deleted));
}
