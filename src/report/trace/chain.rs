//! The sums over one trace's calls.

use crate::measure::{Record, TokenSource};
use crate::report::summary::is_error;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChainKey {
    pub group: usize,
    /// Inline at the length of a W3C trace id.
    pub trace: smallvec::SmallVec<[u8; 32]>,
}

/// Counts are floats too, so that a chain is one array of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Chain {
    /// In Unix milliseconds.
    pub start_ms: f64,
    pub end_ms: f64,
    pub calls: f64,
    pub errors: f64,
    pub wait_ms: f64,
    pub visible_wait_ms: f64,
    pub e2e_ms: f64,
    pub cost_usd: f64,
    /// Calls with a cost, and calls with estimated counts.
    pub priced: f64,
    pub estimated: f64,
}

impl Chain {
    pub fn of(record: &Record) -> Self {
        let (start_ms, e2e_ms) = (record.time.as_millisecond() as f64, record.e2e_ms.unwrap_or(0.0));
        Self {
            start_ms,
            end_ms: start_ms + e2e_ms,
            calls: 1.0,
            errors: is_error(record.outcome).into(),
            wait_ms: record.ttft_ms.unwrap_or(e2e_ms),
            visible_wait_ms: record.ttfv_ms.unwrap_or(e2e_ms),
            e2e_ms,
            cost_usd: record.cost_usd.unwrap_or(0.0),
            priced: record.cost_usd.is_some().into(),
            estimated: (record.token_source == Some(TokenSource::Estimated)).into(),
        }
    }

    pub fn join(&mut self, other: &Self) {
        let (start_ms, end_ms) = (self.start_ms.min(other.start_ms), self.end_ms.max(other.end_ms));
        let mut other = *other;
        self.numbers().into_iter().zip(other.numbers()).for_each(|(ours, theirs)| *ours += *theirs);
        (self.start_ms, self.end_ms) = (start_ms, end_ms);
    }

    pub fn numbers(&mut self) -> [&mut f64; 10] {
        let Self { start_ms, end_ms, calls, errors, wait_ms, visible_wait_ms, e2e_ms, cost_usd, priced, estimated } =
            self;
        [start_ms, end_ms, calls, errors, wait_ms, visible_wait_ms, e2e_ms, cost_usd, priced, estimated]
    }
}
