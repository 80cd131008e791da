//! A report from start to end: which records, which question, and what the reader must know about the data.

mod scan;
#[cfg(test)]
pub mod tests;

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::scan::{Counting, Seen};
use super::compare::{Comparison, Side};
use super::document::{Block, Document, counted};
use super::filter::Filter;
use super::group::{Dimension, Groups};
use super::input::Input;
use super::matrix::add_matrix;
use super::period::{Coverage, Period, show_time};
use super::rank::{Ranking, Use};
use super::summary::Summary;
use super::trace::Chains;
use super::upstreams::Upstreams;
use crate::history;
use crate::measure::{Record, Source};

/// A full group takes about 40 KiB.
const MOST_GROUPS: usize = 4_000;

const SIMULATED: &str = "These figures are simulated: `firstlight demo` made them up. They describe no real provider.";

#[derive(Clone, Debug)]
pub struct Query {
    pub input: Input,
    pub sources: Vec<Source>,
    pub period: Period,
    pub filter: Filter,
    pub by: Vec<Dimension>,
    pub zone: TimeZone,
}

#[derive(Clone, Debug)]
pub enum Question {
    Matrix,
    /// Lists this many traces.
    Traces(usize),
    Rank(Use),
    /// The baseline first. Nothing may be on both sides.
    Compare([(Period, Filter); 2]),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    History(#[from] history::Error),
    #[error(
        "there is no history in {} yet. Send traffic through `firstlight serve`, give the --data-dir that it uses, \
         or name request logs", .0.display()
    )]
    NoHistory(PathBuf),
    #[error("{0} is a directory. For the history in it, give --data-dir {0}; for request logs, name the files")]
    DirectoryAsLog(PathBuf),
    #[error("--data-dir takes a directory, and {0} is a file. To read it as a request log, name it without --data-dir")]
    FileAsDataDir(PathBuf),
    #[error("{file} is history's own file. Name its directory instead: --data-dir {dir}")]
    HistoryFile { file: PathBuf, dir: PathBuf },
    #[error("cannot read the request log {}: {error}", path.display())]
    Log { path: PathBuf, error: io::Error },
    #[error(
        "found no record in {logs}, only {}. A request log has one JSON object a line, as \
         `firstlight serve --request-log` writes it", counted(*lines, "other line")
    )]
    NoRecords { logs: String, lines: u64 },
    #[error("cannot use a temporary file for this many traces: {0}. Set TMPDIR, or shorten the period")]
    Spill(io::Error),
}

impl Query {
    pub fn answer(&self, question: &Question) -> Result<Document, Error> {
        match question {
            Question::Matrix => self.matrix(),
            Question::Traces(listed) => self.traces(*listed),
            Question::Rank(purpose) => self.rank(*purpose),
            Question::Compare(sides) => self.compare(sides),
        }
    }

    /// Visits the matching records, and returns what should be said about the input.
    pub fn records(&self, mut visit: impl FnMut(&Record)) -> Result<Vec<String>, Error> {
        let matching = |record: &Record| {
            if self.filter.matches(record) {
                visit(record);
            }
        };
        let mut notes = self.input.read(&self.sources, &self.period, matching)?.notes;
        notes.extend(self.input.is_simulated().then(|| SIMULATED.into()));
        Ok(notes)
    }

    fn matrix(&self) -> Result<Document, Error> {
        let mut groups = Groups::<Summary>::new(&self.by, self.zone.clone(), MOST_GROUPS);
        let (mut upstreams, counting) = (Upstreams::default(), self.counting());
        let seen = self.scan(&self.period, counting, |chosen| {
            chosen.for_each(counting, |record| groups.of(record).add(record));
            chosen.only_try().into_iter().for_each(|record| upstreams.add(record));
            chosen.tries.iter().for_each(|tried| upstreams.add_try(tried));
        })?;
        let split = split_note(&seen);
        Ok(self.document("Latency report", seen, |document| {
            add_matrix(document, &groups);
            document.notes.extend(split);
            upstreams.finish(document, &self.zone);
        }))
    }

    fn traces(&self, listed: usize) -> Result<Document, Error> {
        let mut chains = Chains::new(&self.by, self.zone.clone());
        let seen = self.scan(&self.period, Counting::Requests, |chosen| chains.add(chosen.request))?;
        let totals = chains.finish(listed).map_err(Error::Spill)?;
        Ok(self.document("Waits by trace", seen, |document| totals.add_to(document)))
    }

    fn rank(&self, purpose: Use) -> Result<Document, Error> {
        let mut ranking = Ranking::new(purpose, &self.by, self.zone.clone());
        let seen = self.scan(&self.period, Counting::Tries, |chosen| {
            chosen.only_try().into_iter().for_each(|record| ranking.add(record));
            chosen.tries.iter().for_each(|tried| ranking.add_try(tried));
        })?;
        Ok(self.document(&format!("Best for {}", purpose.name()), seen, |document| ranking.finish(document)))
    }

    fn compare(&self, sides: &[(Period, Filter); 2]) -> Result<Document, Error> {
        let [(before, _), (after, _)] = sides;
        let (mut comparison, mut covered) = (Comparison::new(&self.by, self.zone.clone()), [Coverage::default(); 2]);
        let (both, counting) = (before.start.min(after.start)..before.end.max(after.end), self.counting());
        let seen = self.scan(&both, counting, |chosen| {
            for (side, (period, filter)) in [Side::Before, Side::After].into_iter().zip(sides) {
                if period.contains(&chosen.request.time) && filter.matches(chosen.request) {
                    covered[side as usize].add(chosen.request.time);
                    chosen.for_each(counting, |record| comparison.add(side, record));
                }
            }
        })?;
        let mut document = Document::new("What changed");
        for ((name, coverage), (_, filter)) in ["Before", "After"].into_iter().zip(covered).zip(sides) {
            document.text(format!("{name}: {}{}.", coverage.describe(&self.zone), condition(filter)));
            document.fact(&name.to_lowercase(), coverage.to_json());
        }
        comparison.finish(&mut document);
        document.notes.extend(split_note(&seen));
        self.describe_input(&mut document, seen, covered.iter().any(|side| side.count == 0));
        Ok(document)
    }

    fn document(&self, title: &str, seen: Seen, body: impl FnOnce(&mut Document)) -> Document {
        let (mut document, is_empty) = (Document::new(title), seen.matched.count == 0);
        document.text(format!("Covers {}.", seen.matched.describe(&self.zone)));
        document.fact("coverage", seen.matched.to_json());
        let first_held = seen.reading.held.map(|(first, _)| first);
        if let Some(first) =
            first_held.filter(|&first| !is_empty && self.period.start != Timestamp::MIN && self.period.start < first)
        {
            let [asked, first] = [self.period.start, first].map(|time| show_time(time, &self.zone));
            document.note(format!("The period starts at {asked}, but the data goes back only to {first}."));
        }
        body(&mut document);
        self.describe_input(&mut document, seen, is_empty);
        document
    }

    fn describe_input(&self, document: &mut Document, seen: Seen, is_empty: bool) {
        let sources = self.sources.iter().map(|source| source.as_str()).collect::<Vec<_>>().join(" and ");
        let (input, is_simulated) = (self.input.describe(), self.input.is_simulated());
        document.fact("simulated", is_simulated);
        if is_simulated {
            // Above the figures, where it is not overlooked.
            document.blocks.insert(0, Block::Text(SIMULATED.into()));
        }
        document.note(format!("Source: {input} ({sources}{}).", condition(&self.filter)));
        if is_empty {
            document.note(match seen.reading.held {
                None => "It holds none. --source chooses among traffic, probe and bench.".into(),
                Some((first, last)) => {
                    let [first, last] = [first, last].map(|time| show_time(time, &self.zone));
                    format!("It holds records from {first} to {last}: check the period and the filters.")
                }
            });
        }
        if seen.not_inference > 0 {
            let calls = counted(seen.not_inference, "call");
            document.note(format!("Left out {calls} other than inference, such as model lists: see --api other."));
        }
        if self.by.iter().any(|dimension| dimension.is_time()) {
            let zone = self.zone.iana_name().unwrap_or("local");
            document.note(format!("Hours and days are in the {zone} time zone: --tz changes it."));
        }
        document.fact("skipped", seen.reading.skipped);
        document.notes.extend(seen.reading.notes);
    }
}

fn split_note(seen: &Seen) -> Option<String> {
    seen.has_split_requests.then(|| String::from(
        "Each try of a request that failed over or was hedged counts for its own upstream, on its own clock. For the \
         whole wait that the application saw, neither group nor filter by upstream or region.",
    ))
}

fn condition(filter: &Filter) -> String {
    filter.describe().map(|conditions| format!(", where {conditions}")).unwrap_or_default()
}
