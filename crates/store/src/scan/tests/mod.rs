mod damage;
mod files;
mod properties;

use std::io::Cursor;

use super::*;

fn usage(n: u64) -> String {
    let ts = 1000 + n * 10;
    format!(r#"{{"ts":{ts},"agent":"Kane","session":"s","type":"usage","id":"e{n}","data":{{"n":{n}}}}}"#)
}

fn tool(n: u64, data: &str) -> String {
    let ts = 1000 + n * 10;
    format!(r#"{{"ts":{ts},"agent":"Kane","session":"s","type":"tool","id":"e{n}","data":{data}}}"#)
}

/// A record whose payload holds the earlier record 0 in every way that a tool's output can.
fn quoting(n: u64) -> String {
    let old = usage(0);
    let text = serde_json::to_string(&format!("{old}\n{old} é😀 }}{{")).unwrap();
    tool(n, &format!(r#"{{"text":{text},"event":{old},"ok":true,"all":[-1.5,{old},{old}],"last":{old}}}"#))
}

fn runtime(n: u64, data: &str) -> String {
    format!(
        r#"{{"type":"usage","data":{data},"id":"e{n}","timestamp":"2026-01-01T00:00:{n:02}Z","parentId":null}}"#
    )
}

fn pretty(record: &str) -> String {
    serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(record).unwrap()).unwrap()
}

fn utf16_bytes(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn pack(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 3).unwrap()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut packer, bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

fn scanner(bytes: impl AsRef<[u8]>) -> Scanner {
    Scanner::from_reader("log", Box::new(Cursor::new(bytes.as_ref().to_vec())))
}

fn reads_usage(kind: &str) -> bool {
    kind == "usage"
}

#[derive(Debug, Clone, PartialEq)]
struct Found {
    line: u64,
    id: String,
    kind: String,
    text: String,
}

/// Also checks that each record that is read is what the strict parser makes of its text.
fn drain(scanner: &mut Scanner) -> Result<Vec<Found>, ScanError> {
    let (mut found, reads) = (Vec::new(), scanner.lines.reads);
    while let Some((line, record)) = scanner.next_record()? {
        if reads(&record.type_name) {
            assert_eq!(Envelope::parse(record.text).as_ref(), Some(&record));
            assert!(!record.text.contains('\n'));
        }
        let id = record.id.as_deref().unwrap_or_default().to_owned();
        found.push(Found { line, id, kind: record.type_name.into_owned(), text: record.text.to_owned() });
    }
    Ok(found)
}

/// Each record as `id@line`, then the damaged lines. Skimming must give the same.
fn outline(bytes: impl AsRef<[u8]>) -> String {
    let [strict, skimmed] = [scanner(&bytes), scanner(&bytes).skim(reads_usage)].map(|mut scanner| {
        let found = drain(&mut scanner).unwrap();
        let records: Vec<_> = found.iter().map(|record| format!("{}@{}", record.id, record.line)).collect();
        format!("{} {:?}", records.join(" "), scanner.skipped().lines)
    });
    assert_eq!(strict, skimmed, "{}", String::from_utf8_lossy(bytes.as_ref()));
    strict
}

fn ids(bytes: impl AsRef<[u8]>) -> Vec<String> {
    drain(&mut scanner(bytes)).unwrap().into_iter().map(|record| record.id).collect()
}

fn refusal(mut scanner: Scanner) -> String {
    loop {
        match scanner.next_record() {
            Ok(record) => assert!(record.is_some(), "the log was read to its end"),
            Err(error) => return error.to_string(),
        }
    }
}
