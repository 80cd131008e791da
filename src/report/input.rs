//! Where a report's records come from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::document::counted;
use super::logs;
use super::period::{Coverage, Period};
use super::query::Error;
use crate::history::Reader;
use crate::measure::{Record, Source};

#[derive(Clone, Debug)]
pub enum Input {
    /// A data directory.
    History(PathBuf),
    Logs(Vec<PathBuf>),
}

/// What reading found, beside the records that were asked for.
#[derive(Debug, Default)]
pub struct Reading {
    /// The times of the first and the last record that the input has from those sources, in any period.
    pub held: Option<(Timestamp, Timestamp)>,
    pub skipped: u64,
    pub notes: Vec<String>,
}

impl Input {
    pub fn read(&self, sources: &[Source], period: &Period, mut visit: impl FnMut(&Record)) -> Result<Reading, Error> {
        let (mut reading, mut held) = (Reading::default(), Coverage::default());
        match self {
            Self::History(dir) => {
                if dir.is_file() {
                    return Err(misplaced_history(dir).unwrap_or_else(|| Error::FileAsDataDir(dir.clone())));
                }
                let reader = Reader::open(dir)?;
                if !reader.exists() {
                    return Err(Error::NoHistory(dir.clone()));
                }
                for reader in
                    Source::ALL.iter().filter(|source| sources.contains(source)).map(|&source| reader.of(source))
                {
                    reading.skipped += reader.scan(period.clone(), &mut visit)?;
                    reader
                        .coverage()?
                        .iter()
                        .flat_map(|span| [*span.start(), *span.end()])
                        .for_each(|end| held.add(end));
                }
                let damaged = counted(reading.skipped, "damaged record");
                reading.notes.extend((reading.skipped > 0).then(|| format!("Skipped {damaged} in history.")));
            }
            Self::Logs(paths) => {
                if let Some(error) = paths.iter().find_map(|path| misplaced_history(path)) {
                    return Err(error);
                }
                if let Some(dir) = paths.iter().find(|path| path.is_dir() && path.as_os_str() != "-") {
                    return Err(Error::DirectoryAsLog(dir.clone()));
                }
                let (mut seen, mut records) = (HashSet::new(), 0);
                // Overlapping patterns in a shell must not count a file twice.
                for path in paths.iter().filter(|&path| seen.insert(path.canonicalize().unwrap_or(path.clone()))) {
                    let tally = logs::read_file(path, |record| {
                        if sources.contains(&record.source) {
                            held.add(record.time);
                            if period.contains(&record.time) {
                                visit(record);
                            }
                        }
                    });
                    let tally = tally.map_err(|error| Error::Log { path: path.clone(), error })?;
                    let (name, lines) = (path.display(), counted(tally.skipped, "torn or foreign line"));
                    reading.notes.extend(
                        tally.first_skipped.map(|first| format!("Skipped {lines} in {name}, from line {first} on.")),
                    );
                    reading.notes.extend(tally.cut_short.map(|why| format!("Read {name} only up to a break: {why}.")));
                    reading.skipped += tally.skipped;
                    records += tally.records;
                }
                if records == 0 && reading.skipped > 0 {
                    return Err(Error::NoRecords { logs: self.describe(), lines: reading.skipped });
                }
            }
        }
        Ok(Reading { held: held.span, ..reading })
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::History(dir) if crate::demo::is_simulated(dir))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::History(dir) => format!("the history in {}", dir.display()),
            Self::Logs(paths) => match &paths[..] {
                [path] if path.as_os_str() == "-" => "standard input".into(),
                [path] => path.display().to_string(),
                _ => counted(paths.len() as u64, "request log"),
            },
        }
    }
}

/// The error for naming history's own file, where its directory is wanted.
fn misplaced_history(path: &Path) -> Option<Error> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    (path.ends_with("history.db") && path.is_file()).then(|| Error::HistoryFile { file: path.into(), dir: dir.into() })
}
