use std::time::Duration;

use tempfile::{TempDir, tempdir};

use super::*;

fn id(name: &str) -> BatchId {
    BatchId::parse(name).unwrap()
}

fn prepared() -> (TempDir, Folder) {
    let root = tempdir().unwrap();
    let folder = Folder::at(root.path().join("out/logs"));
    folder.prepare().unwrap();
    (root, folder)
}

fn rules(folder: &Folder) -> Option<String> {
    fs::read_to_string(folder.path().join(".gitignore")).ok()
}

#[test]
fn a_folder_we_made_ignores_itself_again_after_it_was_deleted_or_emptied() {
    let (_root, folder) = prepared();
    fs::remove_dir_all(folder.path()).unwrap();
    assert_eq!(folder.batches().unwrap(), []);
    folder.prepare().unwrap();
    fs::remove_file(folder.path().join(".gitignore")).unwrap();
    folder.prepare().unwrap();
    folder.prepare().unwrap();
    assert_eq!(rules(&folder).unwrap(), "*\n");
}

#[test]
fn of_existing_folders_only_squad_logs_is_made_to_ignore_itself() {
    let root = tempdir().unwrap();
    let own = Folder::at(root.path().to_owned());
    own.prepare().unwrap();
    assert_eq!(rules(&own), None);

    let squad = Folder::at(root.path().join(".squad/logs"));
    fs::create_dir_all(squad.path()).unwrap();
    for (before, after) in
        [("*.tmp", "*.tmp\n*\n"), ("*\n!*.jsonl\n", "*\n!*.jsonl\n*\n"), ("*\r\n!.gitkeep", "*\r\n!.gitkeep")]
    {
        fs::write(squad.path().join(".gitignore"), before).unwrap();
        squad.prepare().unwrap();
        assert_eq!(rules(&squad).unwrap(), after);
    }
}

#[test]
fn reopening_mends_the_tail_and_appends() {
    let (_root, folder) = prepared();
    let record = format!("{{\"a\":\"{}\"}}", "x".repeat(200_000));
    let zeros = "\0".repeat(200_000);
    for (before, kept) in [
        (String::new(), String::new()),
        ("{}\n".into(), "{}\n".into()),
        ("{\"a\":".into(), String::new()),
        ("{}\n{\"a\":{}".into(), "{}\n".into()),
        ("{}\n{\"a\":1.".into(), "{}\n".into()),
        ("{\n  \"a\": 1\n}".into(), "{\n  \"a\": 1\n}\n".into()),
        ("\u{feff}{}".into(), "\u{feff}{}\n".into()),
        ("{}\r{}\r".into(), "{}\r{}\r\n".into()),
        (format!("{{\"a\":\"torn{record}"), format!("{{\"a\":\"torn{record}\n")),
        (format!("{{}}\n{zeros}"), "{}\n".into()),
        (format!("{{}}\n{}{zeros}", &record[..150_000]), "{}\n".into()),
        (format!("{{}}\n{record}"), format!("{{}}\n{record}\n")),
        (format!("{record}{zeros}"), format!("{record}\n")),
    ] {
        fs::write(folder.log_path(&id("b")), &before).unwrap();
        let mut log = folder.open_log(&id("b")).unwrap();
        assert_eq!(io::read_to_string(&log).unwrap(), kept);
        log.write_all(b"next\n").unwrap();
        assert_eq!(fs::read_to_string(folder.log_path(&id("b"))).unwrap(), kept + "next\n");
    }
}

#[test]
fn reopening_unpacks_an_archive_and_leaves_a_damaged_one_alone() {
    let (_root, folder) = prepared();
    let packed = zstd::encode_all(&b"{\"n\":1}\n"[..], 3).unwrap();
    let archive = folder.archive_path(&id("b"));
    fs::write(&archive, &packed[..packed.len() - 2]).unwrap();
    assert!(folder.open_log(&id("b")).unwrap_err().to_string().contains("b.jsonl.zst"));
    assert_eq!(folder.regular_files().unwrap().len(), 2, "the archive and the .gitignore");

    fs::write(&archive, packed).unwrap();
    // An empty log must not hide it.
    fs::write(folder.log_path(&id("b")), "").unwrap();
    assert_eq!(io::read_to_string(folder.open_log(&id("b")).unwrap()).unwrap(), "{\"n\":1}\n");
    assert!(!archive.exists());
}

#[test]
fn a_deleted_or_replaced_log_is_noticed() {
    let (_root, folder) = prepared();
    let (log, path) = (folder.open_log(&id("b")).unwrap(), folder.log_path(&id("b")));
    assert!(is_same_file(&log, &path));
    fs::remove_file(&path).unwrap();
    assert!(!is_same_file(&log, &path));
    fs::write(&path, "").unwrap();
    assert!(!is_same_file(&log, &path));
}

#[test]
fn batches_are_listed_newest_first_by_their_logs_time() {
    let (_root, folder) = prepared();
    let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    for (name, time) in [("a.jsonl", 100), ("a-summary.json", 900), ("b.jsonl.zst", 200), ("notes.md", 300)] {
        let mut file = File::create(folder.path().join(name)).unwrap();
        file.write_all(b"123").unwrap();
        file.set_modified(at(time)).unwrap();
    }
    fs::create_dir(folder.path().join("c.jsonl")).unwrap();
    let batches = folder.batches().unwrap();
    let seen: Vec<_> = batches.iter().map(|b| (b.id.clone(), b.modified, b.bytes)).collect();
    assert_eq!(seen, [(id("b"), at(200), 3), (id("a"), at(100), 6)]);
    assert_eq!(batches[0].archive, Some(folder.archive_path(&id("b"))));
    assert_eq!(batches[1].summary, Some(folder.summary_path(&id("a"))));
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn the_folder_and_its_files_are_private() {
        let (_root, folder) = prepared();
        folder.open_log(&id("b")).unwrap();
        folder.write_summary(&id("b"), b"{}").unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(folder.path()), 0o700);
        assert_eq!(mode(&folder.log_path(&id("b"))), 0o600);
        assert_eq!(mode(&folder.summary_path(&id("b"))), 0o600);
    }

    #[test]
    fn a_link_that_could_have_been_cloned_is_refused() {
        for (link, dir, in_git) in [
            (".squad", ".squad/logs", false),
            (".squad/logs", ".squad/logs/", false),
            (".ai-team/logs", ".ai-team/logs", false),
            (".squad/logs/.gitignore", ".squad/logs", false),
            ("out", "out/deep/logs", true),
        ] {
            let (repo, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
            let link = repo.path().join(link);
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            if in_git {
                fs::create_dir(repo.path().join(".git")).unwrap();
            }
            symlink(elsewhere.path(), &link).unwrap();
            let error = Folder::at(repo.path().join(dir)).prepare().unwrap_err().to_string();
            assert!(error.contains("symbolic link") && error.contains(link.to_str().unwrap()), "{error}");
            assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
        }
    }

    #[test]
    fn a_users_own_link_is_followed_but_not_into_a_cloned_one() {
        let root = tempdir().unwrap();
        let at = |path| root.path().join(path);
        fs::create_dir_all(at("repo/.git")).unwrap();
        symlink("repo", at("mine")).unwrap();
        Folder::at(at("mine/.squad/logs")).prepare().unwrap();
        assert!(at("repo/.squad/logs").is_dir());

        symlink("..", at("repo/out")).unwrap();
        symlink("repo/out", at("also-mine")).unwrap();
        assert!(Folder::at(at("also-mine/logs")).prepare().is_err());
    }

    #[test]
    fn a_link_in_place_of_a_batchs_file_is_never_written_through() {
        let (root, folder) = prepared();
        let other = root.path().join("other");
        fs::write(&other, "mine").unwrap();
        symlink(&other, folder.log_path(&id("b"))).unwrap();
        symlink(&other, folder.summary_path(&id("b"))).unwrap();
        assert_eq!(folder.batches().unwrap(), []);
        assert!(folder.open_log(&id("b")).unwrap_err().to_string().contains("symbolic link"));
        folder.write_summary(&id("b"), b"{}").unwrap();
        assert_eq!(fs::read_to_string(other).unwrap(), "mine");
    }
}
