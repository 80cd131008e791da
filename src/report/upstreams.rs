//! What the standard report says of each model on each upstream, however its matrix is grouped.

use std::cmp::Reverse;

use jiff::tz::TimeZone;

use super::document::{Chart, Column, Document, Table, Unit};
use super::estimate::Mean;
use super::group::{Dimension, Groups, cells, label};
use super::summary::{is_error, share};
use super::timeline::Timeline;
use super::tries::Try;
use super::wait::Wait;
use crate::measure::{Outcome, Record};

const MOST_PAIRS: usize = 100;
const MOST_LINES: usize = 8;

pub struct Upstreams(Groups<Pair>);

#[derive(Default)]
struct Pair {
    tries: u64,
    wait: Wait,
    timeline: Timeline,
    /// How long each failed attempt took, of those whose request was tried again.
    failures: Mean,
    lost_hedges: u64,
}

impl Default for Upstreams {
    fn default() -> Self {
        Self(Groups::new(&[Dimension::Model, Dimension::Upstream], TimeZone::UTC, MOST_PAIRS))
    }
}

impl Upstreams {
    /// `record` is a try whose ending the application saw.
    pub fn add(&mut self, record: &Record) {
        // Names that no upstream accepted must not use up the limit.
        if record.status.is_some_and(|status| matches!(status, 400..=404)) || record.upstream.is_none() {
            return;
        }
        let pair = self.0.of(record);
        pair.tries += 1;
        if let Some(ttft) = record.ttft_ms {
            pair.wait.add(record);
            pair.timeline.add(record.time, ttft);
        }
    }

    pub fn add_try(&mut self, Try { record, is_ending, .. }: &Try) {
        if *is_ending {
            return self.add(record);
        }
        let pair = self.0.of(record);
        pair.tries += 1;
        pair.lost_hedges += u64::from(record.outcome == Outcome::Cancelled);
        if is_error(record.outcome) {
            pair.failures.add(record.e2e_ms.unwrap_or(0.0));
        }
    }

    /// Adds the tables `waits` and `failovers`, and a chart over time.
    pub fn finish(&self, document: &mut Document, zone: &TimeZone) {
        let mut waits = Table::new("waits", "Where the wait for the first token goes", self.0.columns());
        waits.columns.extend(Wait::columns());
        let mut failovers =
            Table::new("failovers", "Failed and late tries that the proxy made up for with another", self.0.columns());
        failovers.columns.extend([
            Column::new("failed_tries", "failed\ntries", Unit::Count),
            Column::new("failed_share", "share of\nits tries", Unit::Share),
            Column::new("time_lost_ms", "time lost\neach", Unit::Millis),
            Column::new("lost_hedges", "lost to\na hedge", Unit::Count),
            Column::new("lost_share", "share of\nits tries", Unit::Share),
        ]);
        let mut pairs = self.0.sorted();
        for (key, pair) in &pairs {
            waits.rows.extend(pair.wait.cells().map(|figures| [cells(key), figures].concat()));
            let (failed, lost) = (pair.failures.count(), pair.lost_hedges);
            let figures = vec![
                failed.into(),
                share(failed, pair.tries).into(),
                pair.failures.value().into(),
                lost.into(),
                share(lost, pair.tries).into(),
            ];
            failovers.rows.extend((failed + lost > 0).then(|| [cells(key), figures].concat()));
        }
        pairs.sort_by_key(|(_, pair)| Reverse(pair.tries));
        let series = pairs.iter().map(|(key, pair)| (label(key), pair.timeline.medians()));
        let series = series.filter(|(_, points)| points.len() > 1).take(MOST_LINES).collect();
        let title = "Time to first token over time: p50 of the busiest models and upstreams".into();
        document.chart(Chart::Lines { title, unit: Unit::Millis, zone: zone.clone(), series });
        if !waits.rows.is_empty() {
            document.note(Wait::EXPLANATION);
        }
        document.table(waits);
        document.table(failovers);
        if self.0.overflow_note().is_some() {
            document.note(format!("The wait is broken down for the first {MOST_PAIRS} pairs of model and upstream."));
        }
    }
}
