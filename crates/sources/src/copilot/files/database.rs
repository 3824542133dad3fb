//! The Copilot CLI's `session-store.db`, which has a row for each model call, also for those that a rewind erased.
//!
//! The database is in WAL mode, and an ordinary reader would create files beside it and take locks that the CLI
//! has to wait for. So it is read with no lock at all, and read again if the CLI moved its pages meanwhile.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use observe_model::text::plain;
use observe_model::usage::{Call, Money, StoredCall, Tokens};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Row};

use crate::Rules;
use crate::copilot::NAMES;
use crate::copilot::usage::with_reasoning;
use crate::price::Route;

pub const FILE_NAME: &str = "session-store.db";
const TRIES: usize = 4;
const WAL_HEADER_BYTES: u64 = 32;

/// The calls of each session, oldest first.
pub type Calls = HashMap<String, Vec<CallRow>>;

/// It is neither priced nor redacted, since a report may have its session's figures already.
#[derive(Clone, Hash)]
pub struct CallRow {
    pub id: i64,
    ts: i64,
    subagent: Option<String>,
    model: String,
    is_compaction: bool,
    tokens: Tokens,
    nano_credits: u64,
    duration_ms: u64,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    All,
    /// Those of one session that come after this row.
    Session(&'a str, i64),
}

/// The error is the end of a sentence about the database.
pub fn read(path: &Path, wanted: Wanted) -> Result<Calls, String> {
    for _ in 0..TRIES {
        let before = Stamp::of(path);
        let calls = open(path, !before.wal_header.is_empty()).and_then(|database| select(&database, wanted));
        if Stamp::of(path) == before {
            return calls.map_err(|error| format!("can't be read ({})", plain(&error.to_string(), 120)));
        }
    }
    Err("kept changing while it was read".into())
}

/// Changes with each write to the database.
pub fn version(path: &Path) -> [Option<(u64, SystemTime)>; 2] {
    [size_and_time(path), size_and_time(&wal_path(path))]
}

/// The database and its WAL, as far as they exist.
pub fn files(path: &Path) -> Vec<PathBuf> {
    [path.into(), wal_path(path)].into_iter().filter(|file| file.exists()).collect()
}

/// While this stays the same, the CLI has only appended to the WAL, which disturbs no reader.
#[derive(PartialEq)]
struct Stamp {
    main: Option<(u64, SystemTime)>,
    wal_header: Vec<u8>,
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let mut wal_header = Vec::new();
        // Without a WAL, the main file holds everything.
        let _ = File::open(wal_path(path))
            .and_then(|wal| wal.take(WAL_HEADER_BYTES).read_to_end(&mut wal_header));
        Self { main: size_and_time(path), wal_header }
    }
}

fn size_and_time(path: &Path) -> Option<(u64, SystemTime)> {
    let about = fs::metadata(path).ok()?;
    Some((about.len(), about.modified().ok()?))
}

fn wal_path(path: &Path) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.into()).into_os_string();
    name.push("-wal");
    name.into()
}

fn open(path: &Path, has_wal: bool) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // SQLite deletes a WAL that it finds beside an empty file.
    if !has_wal || size_and_time(path).is_none_or(|(size, _)| size == 0) {
        // An immutable database is read without its WAL, so none is created.
        let file = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        return Connection::open_with_flags(
            format!("file:{file}?immutable=1"),
            flags | OpenFlags::SQLITE_OPEN_URI,
        );
    }
    // Under this VFS every lock is pretended. An exclusive one makes SQLite index the WAL in its own memory
    // rather than in the shared file, and the CLI never sees it.
    let lockless = if cfg!(windows) { "win32-none" } else { "unix-none" };
    let database = Connection::open_with_flags_and_vfs(path, flags, lockless)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    database.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    Ok(database)
}

fn select(database: &Connection, wanted: Wanted) -> rusqlite::Result<Calls> {
    const COLUMNS: &str = "rowid, session_id, created_at, coalesce(agent_id, parent_tool_call_id), model, initiator, \
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, total_nano_aiu, \
        duration_ms";
    let filter = if matches!(wanted, Wanted::All) { "" } else { "WHERE session_id = ? AND rowid > ?" };
    let mut query =
        database.prepare(&format!("SELECT {COLUMNS} FROM assistant_usage_events {filter} ORDER BY rowid"))?;
    let mut rows = match wanted {
        Wanted::All => query.query(())?,
        Wanted::Session(id, after) => query.query((id, after))?,
    };
    let mut calls = Calls::new();
    while let Some(row) = rows.next()? {
        calls.entry(row.get(1)?).or_default().push(CallRow::of(row)?);
    }
    Ok(calls)
}

impl CallRow {
    /// The columns are those of [`select`].
    fn of(row: &Row) -> rusqlite::Result<Self> {
        let number =
            |column| row.get(column).map(|number: Option<f64>| number.unwrap_or(0.0).clamp(0.0, 9e15) as u64);
        let ts = parse_time(row.get_ref(2)?.as_str()?).map_err(|error| {
            rusqlite::Error::FromSqlConversionFailure(2, rusqlite::types::Type::Text, error.into())
        })?;
        let tokens = Tokens {
            input: number(6)?,
            output: number(7)?,
            cache_read: number(8)?,
            cache_write: number(9)?,
            reasoning: number(10)?,
        };
        Ok(Self {
            id: row.get(0)?,
            ts,
            subagent: row.get(3)?,
            model: row.get(4)?,
            is_compaction: row.get_ref(5)?.as_str_or_null()? == Some("compaction"),
            tokens: with_reasoning(tokens, false),
            nano_credits: number(11)?,
            duration_ms: number(12)?,
        })
    }

    pub fn priced(self, rules: &Rules) -> StoredCall {
        let Self { ts, subagent, model, is_compaction, tokens, nano_credits, duration_ms, .. } = self;
        let name = |text: &str| plain(&rules.redactor.inner_name(text), 200);
        let (subagent, shown_model) =
            (subagent.as_deref().map(name).filter(|id| !id.is_empty()), name(&model));
        let billed = (nano_credits > 0).then_some(Money(nano_credits));
        let call =
            Call { model: Some(model), tokens, has_usage: tokens.total() > 0, billed, ..Call::default() };
        let price = rules.pricer.price(&call, &Route::through(NAMES.seller), ts);
        StoredCall { ts, subagent, model: shown_model, compaction: is_compaction, tokens, duration_ms, price }
    }
}

/// The CLI writes a time in UTC with its zone, and the column's default writes one without.
fn parse_time(text: &str) -> Result<i64, jiff::Error> {
    let zoneless = |_| TimeZone::UTC.to_timestamp(text.parse()?);
    text.parse::<Timestamp>().or_else(zoneless).map(Timestamp::as_millisecond)
}
