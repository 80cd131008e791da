//! Why the system refused SQLite, which itself says only "unable to open database file" or "disk I/O error".
//!
//! Nothing here opens the file: closing any descriptor of it would release this process's locks.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;
use rustix::fs::{Access, access, statvfs};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use super::{Error, Problem};

/// A write that fails can leave about this much room unused.
const SLACK_BYTES: u64 = 256 << 10;

impl Problem {
    pub(super) fn while_reading(self, path: &Path) -> Error {
        let denial = self.is_from_the_system().then(|| denial(path, Access::READ_OK)).flatten();
        denial.map_or(self, |errno| Self::Unreadable(errno.into())).at(path)
    }

    pub(super) fn while_writing(self, path: &Path) -> Error {
        match self {
            Self::Io(cause) => Self::Unwritable(cause),
            Self::Sqlite(ref error) if self.is_from_the_system() => {
                Self::Unwritable(obstacle(path).map_or_else(|| io::Error::other(error.to_string()), Into::into))
            }
            other => other,
        }
        .at(path)
    }

    fn is_from_the_system(&self) -> bool {
        use ErrorCode::{CannotOpen, DiskFull, PermissionDenied, ReadOnly, SystemIoFailure};
        let Self::Sqlite(error) = self else { return false };
        matches!(error.sqlite_error_code(), Some(CannotOpen | DiskFull | PermissionDenied | ReadOnly | SystemIoFailure))
    }
}

fn obstacle(path: &Path) -> Option<Errno> {
    let path = std::path::absolute(path).ok()?;
    let dir = path.parent()?;
    let files = ["db", "db-wal", "db-shm"].map(|extension| path.with_extension(extension));
    let is_full = |disk: rustix::fs::StatVfs| {
        // Some file systems have no fixed number of files, and report none.
        disk.f_bavail.saturating_mul(disk.f_frsize) < SLACK_BYTES || (disk.f_files > 0 && disk.f_favail == 0)
    };
    let is_at_limit = |file: &PathBuf| {
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        getrlimit(Resource::Fsize).current.is_some_and(|limit| size + SLACK_BYTES > limit)
    };
    denial(dir, Access::WRITE_OK | Access::EXEC_OK)
        .or_else(|| files.iter().find_map(|file| denial(file, Access::READ_OK | Access::WRITE_OK)))
        .or_else(|| files.iter().any(|file| file.is_dir()).then_some(Errno::ISDIR))
        .or_else(|| statvfs(dir).is_ok_and(is_full).then_some(Errno::NOSPC))
        .or_else(|| files.iter().any(is_at_limit).then_some(Errno::FBIG))
}

fn denial(path: &Path, wanted: Access) -> Option<Errno> {
    access(path, wanted).err().filter(|&errno| errno != Errno::NOENT)
}

pub fn remedy(cause: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    match cause.kind() {
        PermissionDenied | ReadOnlyFilesystem => "Make the directory and its files writable",
        StorageFull | QuotaExceeded => "Free some space",
        FileTooLarge => "Raise the limit on a file's size (ulimit -f)",
        _ => "Make it writable or free some space",
    }
}
