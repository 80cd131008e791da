//! Reading records back, while any number of writers go on.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, Row};

use super::codec::{self, Damaged};
use super::{Error, Problem, file};
use crate::measure::{Record, Source};

/// The stored records of one source. It holds no connection between calls, and a missing file reads as empty.
#[derive(Clone, Debug)]
pub struct Reader {
    path: PathBuf,
    source: Source,
}

/// How far [`Reader::follow`] has come. The default is the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    after: Option<i64>,
}

const BATCHES: &str = "SELECT newest, count, encoding, records FROM batches
                       WHERE source = ? AND newest >= ? AND oldest <= ? ORDER BY newest";

impl Reader {
    /// Reads production traffic. Fails on a file that is newer, damaged or someone else's.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let reader = Self { path: file::path_in(dir.as_ref()), source: Source::Traffic };
        reader.read(|_| Ok(()))?;
        Ok(reader)
    }

    /// Reads probes or benchmark runs instead.
    pub fn of(&self, source: Source) -> Self {
        Self { path: self.path.clone(), source }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Visits the records whose `time` is in `range`, roughly oldest first. Returns how many were unreadable.
    pub fn scan(&self, range: Range<Timestamp>, mut visit: impl FnMut(&Record)) -> Result<u64, Error> {
        self.read(|connection| {
            let mut statement = connection.prepare(BATCHES)?;
            let mut rows = statement.query(self.selecting(&range))?;
            let (mut record, mut unreadable) = (Record::default(), 0);
            while let Some(row) = rows.next()? {
                unreadable += decode(row, &range, &mut record, &mut visit)?;
            }
            Ok(unreadable)
        })
    }

    /// Visits about `limit` records in `range` that were stored after `cursor`, and says whether that was all of them.
    ///
    /// It goes by the order of storing, because a long request is stored minutes after its `time`.
    pub fn follow(
        &self,
        range: Range<Timestamp>,
        cursor: &mut Cursor,
        limit: usize,
        mut visit: impl FnMut(&Record),
    ) -> Result<bool, Error> {
        let has_more = self.read(|connection| {
            let (source, from, to) = self.selecting(&range);
            let last: i64 = connection.query_row("SELECT ifnull(max(id), 0) FROM batches", [], |row| row.get(0))?;
            // A cursor past the end belongs to a file that has since been replaced.
            let after = match cursor.after.filter(|&after| after <= last) {
                Some(after) => after,
                None => {
                    let sql = "SELECT ifnull(min(id) - 1, ?) FROM batches INDEXED BY batches_by_time
                               WHERE source = ? AND newest >= ?";
                    connection.query_row(sql, (last, source, from), |row| row.get(0))?
                }
            };
            let mut statement = connection.prepare(
                "SELECT id, count, encoding, records FROM batches NOT INDEXED
                 WHERE id > ? AND id <= ? AND source = ? AND newest >= ? AND oldest <= ? ORDER BY id",
            )?;
            let mut rows = statement.query((after, last, source, from, to))?;
            let (mut record, mut visited) = (Record::default(), 0);
            while let Some(row) = rows.next()? {
                decode(row, &range, &mut record, |record| {
                    visited += 1;
                    visit(record);
                })?;
                cursor.after = Some(row.get(0)?);
                if visited >= limit {
                    return Ok(true);
                }
            }
            cursor.after = Some(last);
            Ok(false)
        })?;
        Ok(!has_more)
    }

    /// The times of the first and the last record, to the microsecond. `None` if there is none.
    pub fn coverage(&self) -> Result<Option<RangeInclusive<Timestamp>>, Error> {
        // A long request is stored after shorter ones that began later, so the first batch need not hold the first.
        let sql = "SELECT (SELECT min(oldest) FROM
                               (SELECT oldest FROM batches WHERE source = ?1 ORDER BY newest LIMIT 10000)),
                          (SELECT max(newest) FROM batches WHERE source = ?1)";
        self.read(|connection| {
            let (first, last) = connection.query_row(sql, [self.source.as_str()], |row| row.try_into())?;
            let time = |micros: Option<i64>| Timestamp::from_microsecond(micros?).ok();
            Ok(time(first).zip(time(last)).map(|(first, last)| first..=last))
        })
    }

    fn selecting(&self, range: &Range<Timestamp>) -> (&'static str, i64, i64) {
        (self.source.as_str(), range.start.as_microsecond(), range.end.as_microsecond())
    }

    fn read<T: Default>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let attempt = || {
            if !self.path.try_exists()? {
                return Ok(T::default());
            }
            let (mut connection, version) = file::inspect(&self.path)?;
            if version == 0 {
                return Ok(T::default());
            }
            file::migrate(&mut connection, file::MIGRATIONS)?;
            Ok(query(&connection)?)
        };
        attempt().map_err(|problem: Problem| problem.while_reading(&self.path))
    }
}

/// Visits one batch's records in `range`, and returns how many of its records were unreadable.
fn decode(
    row: &Row,
    range: &Range<Timestamp>,
    record: &mut Record,
    mut visit: impl FnMut(&Record),
) -> rusqlite::Result<u64> {
    let mut read = 0;
    let decoded = match (row.get(2)?, row.get_ref(3)?.as_blob()) {
        (codec::ENCODING, Ok(bytes)) => codec::decode(bytes, record, |record| {
            read += 1;
            if range.contains(&record.time) {
                visit(record);
            }
        }),
        _ => Err(Damaged),
    };
    Ok(if decoded.is_ok() { 0 } else { (row.get::<_, i64>(1)? - read).max(1).unsigned_abs() })
}
