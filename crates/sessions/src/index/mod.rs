//! The SQLite index. Each use first reads what the logs have gained since the last one; a running session never
//! touches it. Any fault is mended by starting afresh.

mod digest;

use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};

use crate::platform::{open_private, path_bytes, path_from};
use crate::sessions::LogFile;
use crate::{Error, Result, Sessions, State, Summary};
use digest::Digest;

const SCHEMA_VERSION: i64 = 2;
/// How long to wait for another process that is bringing the index up to date.
const BUSY_PATIENCE: Duration = Duration::from_secs(10);

/// Runs `read` on an index that is up to date.
pub(crate) fn query<T>(sessions: &Sessions, read: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T> {
    let (files, cleared) = (sessions.files()?, sessions.stats_cleared_at()?.unwrap_or(0));
    let attempt = |connection: rusqlite::Result<Connection>| {
        let mut connection = connection?;
        connection.busy_timeout(BUSY_PATIENCE)?;
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        prepare(&transaction, cleared)?;
        refresh(&transaction, sessions, &files, cleared)?;
        let value = read(&transaction)?;
        transaction.commit()?;
        Ok::<_, rusqlite::Error>(value)
    };
    let path = sessions.data_folder().join("sessions.sqlite");
    for _ in 0..2 {
        // With no session there is nothing to index, and looking leaves no file behind.
        // SQLite would make the file readable by all. Closing a file drops the process's locks on it, so one that is
        // there is left alone.
        let create = || open_private(&path, OpenOptions::new().write(true).create_new(true));
        if !path.exists() && (files.is_empty() || create().is_err()) {
            break;
        }
        match attempt(Connection::open(&path)) {
            Ok(value) => return Ok(value),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => break,
            Err(error) => {
                tracing::warn!("rebuilding {}: {error}", path.display());
                let _ = (fs::remove_file(&path), fs::remove_file(path.with_extension("sqlite-journal")));
            }
        }
    }
    // A full or read-only disk makes listing slower, and no worse.
    attempt(Connection::open_in_memory()).map_err(|error| Error::Index(error.to_string()))
}

fn prepare(index: &Connection, cleared: u64) -> rusqlite::Result<()> {
    match index.pragma_query_value(None, "user_version", |row| row.get(0))? {
        SCHEMA_VERSION => {}
        0 => {
            index.execute_batch(include_str!("schema.sql"))?;
            index.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        }
        _ => return Err(rusqlite::Error::InvalidQuery),
    }
    let known = index.query_row("SELECT time FROM cleared", [], |row| unsigned(row, 0))?;
    if cleared != known {
        index.execute_batch("DELETE FROM spend; DELETE FROM tools; DELETE FROM activity")?;
        // Those with anything left to count are read again.
        index.execute("DELETE FROM sessions WHERE time > ?", [signed(cleared)])?;
        index.execute("UPDATE cleared SET time = ?", [signed(cleared)])?;
    }
    Ok(())
}

fn refresh(index: &Connection, sessions: &Sessions, files: &[LogFile], cleared: u64) -> rusqlite::Result<()> {
    let mut known: HashMap<String, (u64, i64)> = index
        .prepare("SELECT id, bytes, modified FROM sessions")?
        .query_map([], |row| Ok((row.get(0)?, (unsigned(row, 1)?, row.get(2)?))))?
        .collect::<rusqlite::Result<_>>()?;
    let forget = |id: &str| index.prepare_cached("DELETE FROM sessions WHERE id = ?")?.execute([id]);
    for file in files {
        let mut digest = match known.remove(&file.id) {
            Some(seen) if seen == (file.bytes, file.modified) => continue,
            Some((bytes, _)) if bytes < file.bytes => Digest::load(index, &file.id)?,
            _ => Digest::default(),
        };
        let path = sessions.log_path(&file.id);
        if !digest.fits(&path) {
            digest = Digest::default();
        }
        if digest.is_fresh() {
            forget(&file.id)?;
        }
        match digest.read(&path, cleared) {
            Ok(()) => digest.save(index, file)?,
            Err(error) => tracing::warn!("cannot index {}: {error}", path.display()),
        }
    }
    known.keys().try_for_each(|deleted| forget(deleted).map(drop))
}

pub(crate) fn summaries(index: &Connection, folder: Option<&Path>, words: &str) -> rusqlite::Result<Vec<Summary>> {
    let summary = |row: &Row<'_>| {
        Ok(Summary {
            id: row.get(0)?,
            folder: path_from(row.get(1)?),
            time: unsigned(row, 2)?,
            tokens: unsigned(row, 3)?,
            title: row.get(4)?,
            state: if row.get(5)? { State::Interrupted } else { State::Done },
            bytes: unsigned(row, 6)?,
            is_working: false,
            progress: serde_json::from_str(&row.get::<_, String>(7)?).unwrap_or_default(),
        })
    };
    let mut summaries: Vec<_> = index
        .prepare(
            "SELECT id, folder, time, tokens, title, unfinished, bytes, progress FROM sessions
             WHERE title IS NOT NULL AND (?1 IS NULL OR folder = ?1) ORDER BY time DESC, modified DESC",
        )?
        .query_map([folder.map(path_bytes)], summary)?
        .collect::<rusqlite::Result<_>>()?;
    for word in words.to_lowercase().split_whitespace() {
        let matching: HashSet<String> = index
            .prepare_cached("SELECT session FROM texts WHERE instr(text, ?)")?
            .query_map([word], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        summaries.retain(|summary| matching.contains(&summary.id));
    }
    Ok(summaries)
}

/// SQLite has no unsigned integers, and a server can claim any number of tokens.
pub(crate) fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(crate) fn unsigned(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(|number: i64| u64::try_from(number).unwrap_or(0))
}
