//! Records to SQLite, and back. `docs/history.md` describes the stored format.

mod cause;
mod codec;
mod file;
mod reader;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};

pub use reader::{Cursor, Reader};
pub use writer::{Trouble, Writer};

use crate::measure::Record;

/// The range that holds every record.
#[cfg(any(test, feature = "unstable-internals"))]
pub const ALL_TIME: std::ops::Range<jiff::Timestamp> = jiff::Timestamp::MIN..jiff::Timestamp::MAX;

/// `$XDG_DATA_HOME/firstlight`, or else `~/.local/share/firstlight`.
pub fn default_dir() -> Result<PathBuf, Error> {
    // The XDG specification says to ignore a relative path.
    let xdg = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let base = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    Ok(base.ok_or(Error::NoHome)?.join("firstlight"))
}

/// Stores records at once, and deletes nothing: how much to keep is the proxy's setting.
pub fn append(dir: &Path, records: &[Record]) -> Result<(), Error> {
    store::Store::open(dir)?.insert(records)
}

/// Why history cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no directory for history: neither XDG_DATA_HOME nor HOME is set; give --data-dir")]
    NoHome,
    #[error("history in {}: {problem}", path.display())]
    File { path: PathBuf, problem: Problem },
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(
        "it has schema version {found}, and this firstlight knows only up to {known}. It was left untouched: \
         upgrade firstlight, or give another --data-dir"
    )]
    Newer { found: i64, known: usize },
    #[error("the file is damaged, or is not firstlight's; move it away to start a new one")]
    Unrecognised,
    #[error("{0}. {remedy}, or use --data-dir or --no-history", remedy = cause::remedy(.0))]
    Unwritable(std::io::Error),
    #[error("{0}. Make it readable, or give another --data-dir")]
    Unreadable(std::io::Error),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::NotADatabase | rusqlite::ErrorCode::DatabaseCorrupt) => Self::Unrecognised,
            _ => Self::Sqlite(error),
        }
    }
}

impl Problem {
    fn at(self, path: &Path) -> Error {
        Error::File { path: path.to_owned(), problem: self }
    }
}

impl Error {
    fn is_newer(&self) -> bool {
        matches!(self, Self::File { problem: Problem::Newer { .. }, .. })
    }

    /// Another process holds the lock, so the same write can succeed later.
    fn is_busy(&self) -> bool {
        let Self::File { problem: Problem::Sqlite(error), .. } = self else { return false };
        error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
    }
}
