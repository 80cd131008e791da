//! What the standard report says of each model on each upstream, however its matrix is grouped.

use std::cmp::Reverse;

use jiff::tz::TimeZone;

use super::document::{Chart, Column, Document, Table, Unit};
use super::estimate::Mean;
use super::group::{Dimension, Groups, cells, label};
use super::summary::share;
use super::timeline::Timeline;
use super::wait::Wait;
use crate::measure::Record;

const MOST_PAIRS: usize = 100;
const MOST_LINES: usize = 8;

pub struct Upstreams(Groups<Pair>);

#[derive(Default)]
struct Pair {
    requests: u64,
    wait: Wait,
    timeline: Timeline,
    /// How long each failed attempt took, of those whose request was tried again.
    failures: Mean,
}

impl Default for Upstreams {
    fn default() -> Self {
        Self(Groups::new(&[Dimension::Model, Dimension::Upstream], TimeZone::UTC, MOST_PAIRS))
    }
}

impl Upstreams {
    pub fn add(&mut self, record: &Record) {
        // Names that no upstream accepted must not use up the limit.
        if record.status.is_some_and(|status| matches!(status, 400..=404)) || record.upstream.is_none() {
            return;
        }
        let pair = self.0.of(record);
        pair.requests += 1;
        if let Some(ttft) = record.ttft_ms {
            pair.wait.add(record);
            pair.timeline.add(record.time, ttft);
        }
    }

    pub fn add_failure(&mut self, attempt: &Record) {
        self.0.of(attempt).failures.add(attempt.e2e_ms.unwrap_or(0.0));
    }

    /// Adds the tables `waits` and `failovers`, and a chart over time.
    pub fn finish(&self, document: &mut Document, zone: &TimeZone) {
        let mut waits = Table::new("waits", "Where the wait for the first token goes", self.0.columns());
        waits.columns.extend(Wait::columns());
        let mut failovers =
            Table::new("failovers", "Failed tries that the proxy made up for with another", self.0.columns());
        failovers.columns.extend([
            Column::new("failed_tries", "failed\ntries", Unit::Count),
            Column::new("failed_share", "share of\nits tries", Unit::Share),
            Column::new("time_lost_ms", "time lost\neach", Unit::Millis),
        ]);
        let mut pairs = self.0.sorted();
        for (key, pair) in &pairs {
            waits.rows.extend(pair.wait.cells().map(|figures| [cells(key), figures].concat()));
            let failed = pair.failures.count();
            let figures =
                vec![failed.into(), share(failed, failed + pair.requests).into(), pair.failures.value().into()];
            failovers.rows.extend((failed > 0).then(|| [cells(key), figures].concat()));
        }
        pairs.sort_by_key(|(_, pair)| Reverse(pair.requests));
        let series = pairs.iter().map(|(key, pair)| (label(key), pair.timeline.medians()));
        let series = series.filter(|(_, points)| points.len() > 1).take(MOST_LINES).collect();
        let title = "Time to first token over time: p50 of the busiest models and upstreams".into();
        document.chart(Chart::Lines { title, unit: Unit::Millis, zone: zone.clone(), series });
        if !waits.rows.is_empty() {
            document.note(Wait::EXPLANATION);
        }
        if !failovers.rows.is_empty() {
            document.note("A request that was tried again counts for the upstream that answered, with its whole wait.");
        }
        document.table(waits);
        document.table(failovers);
        if self.0.overflow_note().is_some() {
            document.note(format!("The wait is broken down for the first {MOST_PAIRS} pairs of model and upstream."));
        }
    }
}
