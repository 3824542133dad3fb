use std::io::{self, Write};

use super::*;

/// Repeats its bytes without end.
struct Endless(Cursor<Vec<u8>>);

impl Read for Endless {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.0.position() == self.0.get_ref().len() as u64 {
            self.0.set_position(0);
        }
        self.0.read(out)
    }
}

fn endless(head: impl Into<Vec<u8>>, repeated: impl Into<Vec<u8>>) -> Scanner {
    let reader = Cursor::new(head.into()).chain(Endless(Cursor::new(repeated.into())));
    Scanner::from_reader("log", Box::new(reader))
}

fn file_with(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// The file as it is mapped, and as it is copied because a runtime could shorten it.
fn read_ahead(file: &Path) -> [Scanner; 2] {
    [false, true].map(|may_shrink| {
        let lines = Lines::of_file(File::open(file).unwrap(), Access::Closed, may_shrink).unwrap();
        Scanner::new("log".into(), lines).skim(reads_usage)
    })
}

fn large_record(n: u64, bytes: usize) -> String {
    tool(n, &format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes))) + "\n"
}

#[test]
fn reading_ahead_and_streaming_agree_on_every_kind_of_file() {
    let small = format!("{}\njunk\n{}", usage(1), usage(2));
    // The middle record starts in one stretch, after some that hold no line's start.
    let large = large_record(1, 2 * stretches::SPAN_BYTES) + &large_record(2, 9) + &usage(3);
    let wide = utf16_bytes(&small, u16::to_le_bytes);
    let frames = [pack(usage(1) + "\n"), pack(usage(2))].concat();
    for (bytes, count) in
        [(pack(&wide), 2), (wide, 2), (frames, 2), (small.into(), 2), (large.into(), 3), (vec![], 0)]
    {
        let file = file_with(&bytes);
        let [mapped, copied] = read_ahead(file.path());
        let streamed = Scanner::open(file.path(), Access::Stream).unwrap().skim(reads_usage);
        let [streamed, mapped, copied] = [streamed, mapped, copied].map(|mut scanner| {
            let found = drain(&mut scanner).unwrap();
            assert_eq!(scanner.progress(), (bytes.len() as u64, Some(bytes.len() as u64)));
            (found, scanner.skipped().clone())
        });
        assert_eq!(streamed.0.len(), count);
        assert!(streamed == mapped && streamed == copied);
    }
}

#[test]
fn no_line_is_lost_or_doubled_where_two_stretches_meet() {
    let tail = format!("{}\n\njunk\n{}\r\n{}", usage(2), pretty(&usage(3)), usage(4));
    let pretty_start = tail.find("{\n").unwrap();
    for short_by in [0, 1, 2, 3, pretty_start + 9, tail.len(), tail.len() + 1, tail.len() + 2] {
        let padding = stretches::SPAN_BYTES + 1 - short_by - large_record(1, 0).len();
        let file = file_with(large_record(1, padding) + &tail);
        for mut scanner in read_ahead(file.path()) {
            let lines: Vec<_> = drain(&mut scanner).unwrap().iter().map(|record| record.line).collect();
            assert_eq!((lines, scanner.skipped().lines.clone()), (vec![1, 2, 5, 15], vec![4]), "{short_by}");
        }
    }
}

#[test]
fn a_line_past_the_limit_is_refused_when_it_is_read_ahead() {
    let file = file_with(usage(1) + "\n");
    file.as_file().set_len(2 * MAX_LINE_BYTES as u64).unwrap();
    for scanner in read_ahead(file.path()) {
        assert!(refusal(scanner).contains("line 2 is longer than the limit"));
    }
}

#[test]
fn a_transcript_that_is_shortened_while_it_is_read_ahead_ends_there() {
    let folder = tempfile::tempdir().unwrap();
    let (path, line) = (folder.path().join("events.jsonl"), usage(1) + "\n");
    std::fs::write(&path, line.clone() + &large_record(2, 2 * stretches::SPAN_BYTES)).unwrap();
    let mut scanner = Scanner::open(&path, Access::Closed).unwrap();
    std::fs::write(&path, line).unwrap();
    assert_eq!(drain(&mut scanner).unwrap().len(), 1);
}

#[test]
fn a_followed_file_holds_an_unfinished_line_back() {
    let mut file = file_with("");
    let mut scanner = Scanner::open(file.path(), Access::Stream).unwrap().follow();
    let record = usage(1) + "\n";
    for (part, count) in [("", 0), (&record[..2], 0), (&record[2..30], 0), (&record[30..], 1), (&record, 1)] {
        file.write_all(part.as_bytes()).unwrap();
        assert_eq!(drain(&mut scanner).unwrap().len(), count);
    }
    assert_eq!(scanner.skipped().count, 0);
}

#[cfg(unix)]
#[test]
fn a_fifo_reads_even_when_mapping_is_asked_for() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::scope(|scope| {
        scope.spawn(|| std::fs::write(&path, pack(usage(1))).unwrap());
        let mut scanner = Scanner::open(&path, Access::Closed).unwrap();
        assert_eq!((drain(&mut scanner).unwrap().len(), scanner.progress().1), (1, None));
    });
}

#[test]
fn a_missing_file_and_a_folder_are_named() {
    let dir = tempfile::tempdir().unwrap();
    let said = |path: &Path| Scanner::open(path, Access::Closed).err().unwrap().to_string();
    assert!(said(&dir.path().join("gone.jsonl")).ends_with("gone.jsonl: no such file"));
    assert_eq!(
        said(dir.path()),
        format!("{} is a folder, not a log or a Copilot or Claude session", dir.path().display())
    );
}

#[test]
fn a_file_without_a_record_is_not_a_log() {
    let summary = pretty(&format!(r#"{{"events":[{}]}}"#, usage(1)));
    let texts = ["# Notes\n", "x", "\n", r#"{"type":"module"}"#, &summary].map(scanner);
    for scanner in
        texts.into_iter().chain([endless("", [0; 4096]), endless("", "some words, ".repeat(99) + "\n")])
    {
        assert!(refusal(scanner).starts_with("log is not a log"));
    }
    for empty in [vec![], "\u{feff}".into(), pack("")] {
        assert_eq!(outline(empty), " []");
    }
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let scanner = endless(usage(1) + "\n", vec![b'x'; 1 << 16]);
    assert_eq!(refusal(scanner), "log: line 2 is longer than the limit of 64 MiB");
}

#[test]
fn a_truncated_archive_gives_the_records_before_the_cut() {
    let log = (1..=9000).map(usage).collect::<Vec<_>>().join("\n");
    let archive = pack(&log);
    let mut cut = scanner(&archive[..archive.len() / 2]);
    let found = drain(&mut cut).unwrap();
    assert!((1000..9000).contains(&found.len()));
    assert!(found.iter().all(|record| record.text == usage(record.line)));
    assert_eq!(cut.skipped().count, 1);
    assert_eq!(outline([&pack(usage(1) + "\n"), &archive[..9]].concat()), "e1@1 [2]");
    assert!(refusal(scanner(&archive[..9])).contains("ends before its first record"));
}

#[test]
fn a_corrupt_archive_and_a_huge_window_are_refused() {
    assert!(
        refusal(scanner([pack(usage(1)), b"not a frame".into()].concat())).contains("archive is corrupt")
    );
    let window_of_2_gib = [0x28, 0xB5, 0x2F, 0xFD, 0, 21 << 3, 0, 0, 0];
    assert!(refusal(scanner(window_of_2_gib)).contains("window is past the limit of 128 MiB"));
}

#[test]
fn an_archive_that_unpacks_without_end_is_refused() {
    let filler = endless(pack(usage(1) + "\n"), pack(" ".repeat(1 << 20) + "\n"));
    assert!(refusal(filler).contains("16 MiB that hold no record"));

    let mut source = archive::Source::new(Box::new(Endless(Cursor::new(pack(vec![b'x'; 1 << 20])))));
    let mut out = vec![0; 1 << 20];
    let cause = std::iter::repeat_with(|| source.read(&mut out)).find_map(Result::err);
    assert!(matches!(cause, Some(Cause::ArchiveTooLarge)));
}

#[test]
fn a_gzip_archive_reads_across_its_members_and_up_to_a_cut() {
    let members = [gzip(usage(1) + "\n"), gzip(usage(2) + "\n")].concat();
    assert_eq!(outline(&members), "e1@1 e2@2 []");
    assert_eq!(outline(gzip(utf16_bytes(&usage(1), u16::to_le_bytes))), "e1@1 []");
    assert_eq!(outline(&members[..members.len() - 3]), "e1@1 e2@2 [3]");
    assert!(refusal(scanner(&members[..12])).contains("ends before its first record"));
}

#[test]
fn a_gzip_archive_is_refused_where_a_zstd_one_would_be() {
    let mut altered = gzip(usage(1));
    let checksum = altered.len() - 8;
    altered[checksum] ^= 1;
    assert!(refusal(scanner(altered)).contains("archive is corrupt"));
    let filler = endless(gzip(usage(1) + "\n"), gzip(" ".repeat(1 << 20) + "\n"));
    assert!(refusal(filler).contains("16 MiB that hold no record"));
}

#[test]
fn the_items_of_an_array_are_records_and_what_they_quote_is_not() {
    let (one, two) = (usage(1), quoting(2));
    assert_eq!(outline(format!("[{one},{two}]")), "e1@1 e2@1 []");
    assert_eq!(outline(format!("[\n{one},\n{two}\n]\n")), "e1@2 e2@3 []");
    assert_eq!(outline(format!("[{one}]\n[]\n[ {two} ]")), "e1@1 e2@3 []");
    assert_eq!(outline(format!("[{one},\n{two},\n")), "e1@1 e2@2 [2]");
    assert_eq!(outline(format!("[warn] low disk\n{one}\n")), "e1@2 [1]");
}
