//! Opening the database: where it is, whose it is, and bringing its schema up to date.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::Problem;

/// Step `n` takes a file from schema version `n` to `n + 1`. Add steps; never change one.
pub const MIGRATIONS: &[&str] = &["
    CREATE TABLE batches (
        id       INTEGER PRIMARY KEY AUTOINCREMENT,
        source   TEXT NOT NULL,    -- traffic, probe or bench
        oldest   INTEGER NOT NULL, -- the earliest and the latest `time` within, in Unix microseconds
        newest   INTEGER NOT NULL,
        count    INTEGER NOT NULL,
        encoding INTEGER NOT NULL,
        records  BLOB NOT NULL
    ) STRICT;
    CREATE INDEX batches_by_time ON batches (source, newest, oldest);
"];

/// With a write-ahead log, readers never block the writer, and a commit survives the process without an fsync.
const SETTINGS: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA cache_size = -1024;
";

/// "FLGT", in the header of every history file.
const APPLICATION_ID: i64 = 0x464c_4754;

/// Long enough for another instance's write or pruning, which take milliseconds.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub fn path_in(dir: &Path) -> PathBuf {
    dir.join("history.db")
}

/// Connects to an existing file and gives its schema version, without changing it.
pub fn inspect(path: &Path) -> Result<(Connection, usize), Problem> {
    let has_log = path.with_extension("db-wal").exists();
    let open = |name: &Path, flags| {
        let connection = Connection::open_with_flags(name, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // The last connection to close folds the log into the file, which is not ours to do yet.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
        let version = version(&connection, MIGRATIONS.len())?;
        Ok((connection, version))
    };
    let path = std::path::absolute(path)?;
    match open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX) {
        // On a read-only disk SQLite cannot create its log. Without a log, the file alone is complete.
        Err(Problem::Sqlite(_)) if !has_log => {
            let name = percent_encoding::percent_encode(
                path.as_os_str().as_encoded_bytes(),
                percent_encoding::NON_ALPHANUMERIC,
            );
            let uri = format!("file:{name}?immutable=1");
            open(uri.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
        }
        opened => opened,
    }
}

/// Connects for writing, creating the file or migrating it as needed.
pub fn open_for_writing(path: &Path) -> Result<Connection, Problem> {
    if path.exists() {
        inspect(path)?;
    } else if let Some(dir) = path.parent() {
        std::fs::create_dir_all(dir)?;
    }
    let mut connection = Connection::open(std::path::absolute(path)?)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // When two instances create the file at once, SQLite refuses one of them without waiting.
    let started = Instant::now();
    while let Err(error) = connection.execute_batch(SETTINGS) {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > BUSY_TIMEOUT {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    migrate(&mut connection, MIGRATIONS)?;
    Ok(connection)
}

/// Runs the missing steps in one transaction, so a failure or a crash leaves the old version whole.
pub fn migrate(connection: &mut Connection, steps: &[&str]) -> Result<(), Problem> {
    if version(connection, steps.len())? == steps.len() {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Asked again under the lock: another instance may have got there first.
    for step in &steps[version(&transaction, steps.len())?..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", steps.len() as i64)?;
    Ok(transaction.commit()?)
}

/// The file's schema version, if it is ours and at most `known`. An empty file has version 0.
pub fn version(connection: &Connection, known: usize) -> Result<usize, Problem> {
    let (found, application, tables): (i64, i64, i64) = connection
        .prepare_cached(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
             FROM pragma_user_version, pragma_application_id",
        )?
        .query_row([], |row| row.try_into())?;
    match usize::try_from(found) {
        Ok(version) if version > known => Err(Problem::Newer { found, known }),
        Ok(version) if application == APPLICATION_ID || (version, tables) == (0, 0) => Ok(version),
        _ => Err(Problem::Unrecognised),
    }
}
