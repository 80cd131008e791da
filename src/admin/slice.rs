//! What is kept of one slice of time.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::measure::{Attempt, Outcome, Reason, Record, Text};
use crate::report::Summary;

const SAMPLES_PER_SLICE: usize = 200;

#[derive(Default)]
pub struct Slice {
    /// Requests, as their applications saw them.
    pub total: Summary,
    pub cells: BTreeMap<Pair, Cell>,
    /// Those with the lowest hashes, which makes an even sample that can be merged.
    pub samples: BTreeMap<u64, Sample>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub model: Option<Text>,
    pub upstream: Text,
}

/// Attempts, each on its own clock, so that an upstream is not blamed for another's failure and cannot hide its own.
#[derive(Default)]
pub struct Cell {
    pub summary: Summary,
    pub reasons: BTreeMap<Reason, u64>,
}

pub struct Sample {
    pub pair: Pair,
    pub prompt_tokens: u64,
    pub ttft_ms: f64,
    pub cached: bool,
}

impl Slice {
    /// Adds one of a record's attempts, under a model name that may stand for many.
    pub fn add_attempt(&mut self, record: &Record, index: usize, model: Option<Text>) {
        let attempt = &record.attempts[index];
        let own;
        let seen = if record.attempts.len() == 1 {
            record
        } else {
            own = on_its_own(record, attempt);
            &own
        };
        let pair = Pair { model, upstream: attempt.upstream.clone() };
        let hash = xxh3_64_with_seed(record.id.as_bytes(), index as u64);
        let is_sampled = self.samples.len() < SAMPLES_PER_SLICE || self.samples.keys().next_back() > Some(&hash);
        let prompt_tokens = record.input_tokens.or(record.estimated_prompt_tokens).filter(|&tokens| tokens > 0);
        if let (true, Some(ttft_ms), Some(prompt_tokens)) = (is_sampled, seen.ttft_ms, prompt_tokens) {
            let cached = seen.cached_tokens > Some(0);
            self.keep(hash, Sample { pair: pair.clone(), prompt_tokens, ttft_ms, cached });
        }
        let cell = self.cells.entry(pair).or_default();
        cell.summary.add(seen);
        *cell.reasons.entry(attempt.reason).or_default() += 1;
    }

    pub fn merge(&mut self, other: Self) {
        self.total.merge(&other.total);
        for (pair, cell) in other.cells {
            self.cells.entry(pair).or_default().merge(&cell);
        }
        other.samples.into_iter().for_each(|(hash, sample)| self.keep(hash, sample));
    }

    fn keep(&mut self, hash: u64, sample: Sample) {
        self.samples.insert(hash, sample);
        if self.samples.len() > SAMPLES_PER_SLICE {
            self.samples.pop_last();
        }
    }
}

impl Cell {
    pub fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        add_reasons(&mut self.reasons, &other.reasons);
    }
}

pub fn add_reasons(sum: &mut BTreeMap<Reason, u64>, more: &BTreeMap<Reason, u64>) {
    for (&reason, count) in more {
        *sum.entry(reason).or_default() += count;
    }
}

/// The record as it would be if this had been its only attempt. Counts and speeds belong to the one that answered.
fn on_its_own(record: &Record, attempt: &Attempt) -> Record {
    let answered = record.upstream.as_ref() == Some(&attempt.upstream)
        && attempt.outcome != Outcome::Cancelled
        && (attempt.outcome == Outcome::Ok || attempt.ttft_ms.is_some());
    Record {
        stream: record.stream,
        outcome: attempt.outcome,
        status: attempt.status,
        ttft_ms: attempt.ttft_ms,
        ttfv_ms: attempt.ttfv_ms,
        e2e_ms: Some(attempt.e2e_ms),
        attempts: Default::default(),
        ..if answered { record.clone() } else { Record::default() }
    }
}
