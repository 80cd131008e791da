//! Changing the database: adding batches, and deleting the oldest.

use std::borrow::Borrow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use super::{Error, Problem, codec, file};
use crate::config::Retention;
use crate::measure::{Record, Source};

/// Bounds what a reader decodes for one record, and what pruning deletes beyond need.
const RECORDS_PER_BATCH: usize = 512;

/// Bounds one round of pruning, so that lowering a limit by gigabytes never holds up new records.
const PRUNED_BYTES_PER_ROUND: i64 = 8 << 20;
const PRUNED_BATCHES_PER_ROUND: usize = 5_000;

pub struct Store {
    connection: Connection,
    path: PathBuf,
    inode: u64,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let path = file::path_in(dir);
        let open = || Ok((file::open_for_writing(&path)?, path.metadata()?.ino()));
        let (connection, inode) = open().map_err(|problem: Problem| problem.while_writing(&path))?;
        Ok(Self { connection, path, inode })
    }

    /// Writes to a file that was deleted or moved away would succeed, and be seen by nobody.
    pub fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| metadata.ino() == self.inode)
    }

    /// Stores all of the records or none.
    pub fn insert(&mut self, records: &[impl Borrow<Record>]) -> Result<(), Error> {
        self.change(|transaction| {
            let mut insert = transaction.prepare_cached(
                "INSERT INTO batches (source, oldest, newest, count, encoding, records) VALUES (?, ?, ?, ?, ?, ?)",
            )?;
            // Chunk by chunk, so that each record is fetched from memory once.
            for chunk in records.chunks(RECORDS_PER_BATCH) {
                for &source in Source::ALL {
                    let batch: Vec<&Record> =
                        chunk.iter().map(Borrow::borrow).filter(|record| record.source == source).collect();
                    let times = || batch.iter().map(|record| record.time.as_microsecond());
                    let (Some(oldest), Some(newest)) = (times().min(), times().max()) else { continue };
                    let (count, bytes) = (batch.len() as i64, codec::encode(&batch));
                    insert.execute(params![source.as_str(), oldest, newest, count, codec::ENCODING, bytes])?;
                }
            }
            Ok(())
        })
    }

    /// Deletes some of what `retention` no longer allows, and says whether more may be left.
    ///
    /// Benchmark runs are small and were paid for, so they do not age, and are the last to go for size.
    pub fn prune(&mut self, retention: Retention, now: Timestamp) -> Result<bool, Error> {
        let max_age = i64::try_from(retention.max_age.as_micros()).unwrap_or(i64::MAX);
        let cutoff = now.as_microsecond().saturating_sub(max_age);
        let max_bytes = i64::try_from(retention.max_bytes).unwrap_or(i64::MAX);
        self.change(|transaction| {
            let at_first = used_bytes(transaction)?;
            let mut unfinished = true;
            for _ in 0..PRUNED_BATCHES_PER_ROUND {
                let used = used_bytes(transaction)?;
                let oldest = match (oldest(transaction, Source::Traffic)?, oldest(transaction, Source::Probe)?) {
                    (None, None) if used > max_bytes => oldest(transaction, Source::Bench)?,
                    (traffic, probe) => traffic.into_iter().chain(probe).min(),
                };
                let Some((_, id)) = oldest.filter(|&(newest, _)| used > max_bytes || newest < cutoff) else {
                    unfinished = false;
                    break;
                };
                transaction.prepare_cached("DELETE FROM batches WHERE id = ?")?.execute([id])?;
                if at_first - used > PRUNED_BYTES_PER_ROUND {
                    break;
                }
            }
            // Each step of this statement gives one free page back to the disk.
            transaction
                .prepare_cached("PRAGMA incremental_vacuum")?
                .query_map([], |_| Ok(()))?
                .try_for_each(|step| step)?;
            Ok(unfinished)
        })
    }

    fn change<T>(&mut self, work: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T, Error> {
        let attempt = || {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // A newer instance in the same directory may have migrated the file since it was opened.
            file::version(&transaction, file::MIGRATIONS.len())?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|problem: Problem| problem.while_writing(&self.path))
    }
}

fn used_bytes(connection: &Connection) -> rusqlite::Result<i64> {
    let sql = "SELECT (page_count - freelist_count) * page_size
               FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    connection.prepare_cached(sql)?.query_row([], |row| row.get(0))
}

/// The newest time in a source's oldest batch, and that batch's id.
fn oldest(connection: &Connection, source: Source) -> rusqlite::Result<Option<(i64, i64)>> {
    let sql = "SELECT newest, id FROM batches WHERE source = ? ORDER BY newest LIMIT 1";
    connection.prepare_cached(sql)?.query_map([source.as_str()], |row| row.try_into())?.next().transpose()
}
