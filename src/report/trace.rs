//! The waits of an agent's chain of calls, added up by trace.

mod chain;
mod spill;
#[cfg(test)]
mod tests;

use std::io;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::chain::{Chain, ChainKey};
use self::spill::Spill;
use super::distribution::Distribution;
use super::document::{Cell, Chart, Column, Document, Table, Unit, counted};
use super::group::{Dimension, Groups, cells, label};
use super::summary::rests_on_estimates;
use crate::measure::Record;

const MOST_GROUPS: usize = 2_000;
/// About 200,000 calls. Past it, they wait in temporary files.
const BYTES_IN_MEMORY: usize = 24 << 20;

pub struct Chains {
    /// By every dimension but the trace.
    groups: Groups<Spread>,
    zone: TimeZone,
    spill: io::Result<Spill>,
    untraced: u64,
}

/// How the chains of one group are spread.
#[derive(Default)]
struct Spread {
    calls: Distribution,
    wait: Distribution,
    busy: Distribution,
}

pub struct Totals {
    groups: Groups<Spread>,
    zone: TimeZone,
    slowest: Vec<(ChainKey, Chain)>,
    untraced: u64,
}

impl Chains {
    pub fn new(by: &[Dimension], zone: TimeZone) -> Self {
        let others: Vec<Dimension> = by.iter().copied().filter(|&dimension| dimension != Dimension::Trace).collect();
        let groups = Groups::new(&others, zone.clone(), MOST_GROUPS);
        Self { groups, zone, spill: Ok(Spill::new(BYTES_IN_MEMORY)), untraced: 0 }
    }

    pub fn add(&mut self, record: &Record) {
        let Some(trace) = &record.trace_id else { return self.untraced += 1 };
        if let Ok(spill) = &mut self.spill
            && let Err(error) = spill.write(self.groups.place_of(record), trace, Chain::of(record))
        {
            self.spill = Err(error);
        }
    }

    /// Keeps the `listed` chains with the longest waits.
    pub fn finish(self, listed: usize) -> io::Result<Totals> {
        let Self { mut groups, zone, spill, untraced } = self;
        let mut slowest: Vec<(ChainKey, Chain)> = Vec::new();
        let cut = |slowest: &mut Vec<(ChainKey, Chain)>| {
            slowest.sort_by(|a, b| b.1.wait_ms.total_cmp(&a.1.wait_ms).then_with(|| a.0.cmp(&b.0)));
            slowest.truncate(listed);
            slowest.last().map_or(0.0, |(_, chain)| chain.wait_ms)
        };
        let mut shortest_listed = 0.0;
        spill?.drain(|key, chain| {
            if let Some((_, spread)) = groups.at(key.group) {
                spread.calls.add(chain.calls);
                spread.wait.add(chain.wait_ms);
                spread.busy.add(chain.e2e_ms);
            }
            if chain.wait_ms >= shortest_listed {
                slowest.push((key, chain));
            }
            if slowest.len() > 2 * listed {
                shortest_listed = cut(&mut slowest);
            }
        })?;
        cut(&mut slowest);
        Ok(Totals { groups, zone, slowest, untraced })
    }
}

impl Totals {
    /// Adds the tables `traces` and `chains`, and a chart.
    pub fn add_to(mut self, document: &mut Document) {
        let count: u64 = self.groups.sorted().iter().map(|(_, spread)| spread.wait.count()).sum();
        let (listed, traces) = (self.slowest.len(), counted(count, "trace"));
        let title = if count > listed as u64 {
            format!("The {listed} longest waits among {traces}")
        } else {
            format!("{traces}, longest wait first")
        };
        let time = |key, label| Column::new(key, label, Unit::Millis);
        let mut table = Table::new("traces", title, self.groups.columns());
        table.columns.extend([
            Dimension::Trace.column(),
            Column::new("start", "start", Unit::Text),
            Column::new("calls", "calls", Unit::Count),
            Column::new("errors", "errors", Unit::Count),
            time("wait_ms", "waits for\nany output"),
            time("visible_wait_ms", "waits for\nthe answer"),
            time("e2e_ms", "time in\ncalls"),
            time("span_ms", "start\nto end"),
            Column::new("cost_usd", "cost", Unit::Usd),
        ]);
        for (key, chain) in &self.slowest {
            let mut row = self.groups.at(key.group).map(|(key, _)| cells(key)).unwrap_or_default();
            let start = Timestamp::from_millisecond(chain.start_ms as i64).ok();
            row.push(String::from_utf8_lossy(&key.trace).as_ref().into());
            row.push(start.map(|start| self.zone.to_datetime(start).strftime("%F %T").to_string()).into());
            let span = chain.end_ms - chain.start_ms;
            row.extend(
                [chain.calls, chain.errors, chain.wait_ms, chain.visible_wait_ms, chain.e2e_ms, span].map(Cell::from),
            );
            let is_estimated = rests_on_estimates(chain.estimated as u64, chain.calls as u64);
            row.push(Cell::from((chain.priced > 0.0).then_some(chain.cost_usd)).estimated_if(is_estimated));
            table.rows.push(row);
        }
        document.table(table);
        self.add_spread(document);
        document.note("A call that was not streamed, or got no token, counts as a wait from start to end. Calls that ran side by side are added all the same.");
        if self.untraced > 0 {
            document.note(format!("Left out {} sent without a traceparent header.", counted(self.untraced, "request")));
        }
        document.notes.extend(self.groups.overflow_note());
    }

    fn add_spread(&self, document: &mut Document) {
        let mut table = Table::new("chains", "All traces: each one's calls added up", self.groups.columns());
        table.columns.extend([
            Column::new("traces", "traces", Unit::Count),
            Column::new("calls_p50", "calls\np50", Unit::Count),
        ]);
        for (key, label) in [("wait", "waits"), ("e2e", "in calls")] {
            let column = |p| Column::new(format!("{key}_{p}_ms"), format!("{label}\n{p}"), Unit::Millis);
            table.columns.extend(["p50", "p95", "p99"].map(column));
        }
        let mut rows = Vec::new();
        for (key, spread) in self.groups.sorted() {
            let [waits, busy] = [&spread.wait, &spread.busy].map(|times| times.quantiles([0.5, 0.95, 0.99]));
            let mut row = cells(key);
            row.extend([spread.wait.count().into(), spread.calls.quantile(0.5).into()]);
            row.extend(waits.into_iter().chain(busy).map(Cell::from));
            table.rows.push(row);
            let name = if key.is_empty() { "all traces".into() } else { label(key) };
            rows.push((name, waits.iter().flatten().map(|wait| wait.value).collect()));
        }
        document.table(table);
        let (title, legend) = ("A trace's waits for output, added up".into(), vec!["p50", "p95", "p99"]);
        document.chart(Chart::Ranges { title, unit: Unit::Millis, legend, rows, target: None });
    }
}
