//! Failed attempts as records of their own. A failover hides them: the request's record names the upstream that came
//! to the rescue, and the one that failed would look flawless.

use std::collections::HashMap;

use super::summary::is_error;
use crate::measure::{Attempt, Reason, Record, Text};

const MOST_UPSTREAMS: usize = 1_000;

/// Learns each upstream's region from the records that it is shown, since an attempt does not name one.
#[derive(Default)]
pub struct FailedTries {
    regions: HashMap<Text, Text>,
}

impl FailedTries {
    /// The failed attempts whose ending the application never saw.
    pub fn passed_on<'a>(&'a mut self, record: &'a Record) -> impl Iterator<Item = Record> + 'a {
        self.learn(record);
        let count = if record.attempts.len() > 1 { record.attempts.len() } else { 0 };
        let is_the_ending = |attempt: &Attempt| {
            Some(&attempt.upstream) == record.upstream.as_ref() && attempt.outcome == record.outcome
        };
        let ending = record.attempts[..count].iter().rposition(is_the_ending);
        (0..count).filter(move |&at| Some(at) != ending).filter_map(|at| self.failed(record, at))
    }

    /// The first of several attempts, if it failed.
    pub fn first(&mut self, record: &Record) -> Option<Record> {
        self.learn(record);
        if record.attempts.len() > 1 { self.failed(record, 0) } else { None }
    }

    fn learn(&mut self, record: &Record) {
        if let (Some(upstream), Some(region)) = (&record.upstream, &record.region)
            && self.regions.len() < MOST_UPSTREAMS
            && !self.regions.contains_key(upstream)
        {
            self.regions.insert(upstream.clone(), region.clone());
        }
    }

    fn failed(&self, record: &Record, at: usize) -> Option<Record> {
        let attempt = &record.attempts[at];
        let was_stale = record.attempts.get(at + 1).is_some_and(|next| next.reason == Reason::Reconnect);
        let was_search = matches!(attempt.status, Some(400 | 404)) && attempt.reason == Reason::Pinned;
        (is_error(attempt.outcome) && !was_stale && !was_search).then(|| Record {
            upstream: Some(attempt.upstream.clone()),
            region: self.regions.get(&attempt.upstream).cloned(),
            outcome: attempt.outcome,
            status: attempt.status,
            ttft_ms: None,
            ttfv_ms: None,
            e2e_ms: Some(attempt.e2e_ms),
            attempts: smallvec::smallvec![attempt.clone()],
            ..record.clone()
        })
    }
}
