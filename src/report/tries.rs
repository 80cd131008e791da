//! Attempts as records of their own. A request's record names only the upstream that answered, with the whole wait:
//! one that failed or lost a hedge would look flawless, and its rescuer slow.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::group::prompt_tokens;
use super::summary::{is_error, lost_to_hedge};
use crate::measure::{Attempt, Outcome, Reason, Record, Text};

const MOST_UPSTREAMS: usize = 1_000;

/// One of a request's several attempts.
pub struct Try {
    /// On the attempt's own clock. Its `attempts` are this one and the next, which tells if it was retried or hedged.
    pub record: Record,
    /// It was no failover and no hedge.
    pub is_first: bool,
    /// The application saw its ending.
    pub is_ending: bool,
}

/// The attempts that say something about their upstream. None for a request with only one: that is its own try.
pub fn tries<'a>(record: &'a Record, regions: &'a Regions) -> impl Iterator<Item = Try> + 'a {
    let attempts = if record.attempts.len() > 1 { &record.attempts[..] } else { &[] };
    let is_named = |attempt: &Attempt| {
        Some(&attempt.upstream) == record.upstream.as_ref() && attempt.outcome != Outcome::Cancelled
    };
    let ending = attempts.iter().rposition(|attempt| is_named(attempt) && attempt.outcome == record.outcome);
    let ending = ending.or_else(|| attempts.iter().rposition(is_named));
    let telling = (0..attempts.len()).filter(move |&at| Some(at) == ending || is_telling(&attempts[at..]));
    telling.enumerate().map(move |(earlier, at)| {
        let (attempt, is_ending) = (&attempts[at], Some(at) == ending);
        let mut own = if is_ending { as_answered(record, attempt) } else { as_passed_on(record, attempt, regions) };
        own.attempts.push(Attempt { ttft_ms: own.ttft_ms, ..attempt.clone() });
        own.attempts.extend(attempts.get(at + 1).cloned());
        Try { record: own, is_first: earlier == 0, is_ending }
    })
}

/// Whether the first of `attempts`, whose ending the application never saw, is its upstream's doing.
fn is_telling(attempts: &[Attempt]) -> bool {
    let [attempt, later @ ..] = attempts else { return false };
    let was_stale = later.first().is_some_and(|next| next.reason == Reason::Reconnect);
    let was_search = matches!(attempt.status, Some(400 | 404)) && attempt.reason == Reason::Pinned;
    match attempt.outcome {
        outcome if is_error(outcome) => !was_stale && !was_search,
        // A hedge starts late, so it can lose, or be left by the client, however quick its upstream is.
        Outcome::Cancelled => lost_to_hedge(attempts),
        _ => attempt.reason != Reason::Hedge,
    }
}

fn as_answered(record: &Record, attempt: &Attempt) -> Record {
    let since_start = |ms: Option<f64>| ms.map(|ms| ms - attempt.start_ms);
    let e2e_ms = Some(attempt.e2e_ms).filter(|&ms| ms > 0.0).or(since_start(record.e2e_ms));
    let shortened_by = record.e2e_ms.zip(e2e_ms).map(|(whole, own)| whole / own);
    Record {
        ttfb_ms: attempt.ttfb_ms.or(since_start(record.ttfb_ms)),
        ttft_ms: attempt.ttft_ms.or(since_start(record.ttft_ms)),
        ttfv_ms: attempt.ttfv_ms.or(since_start(record.ttfv_ms)),
        last_token_ms: since_start(record.last_token_ms),
        e2e_ms,
        e2e_tps: record.e2e_tps.zip(shortened_by).map(|(tps, factor)| tps * factor),
        attempts: Default::default(),
        ..record.clone()
    }
}

/// Keeps what was asked. Counts, speed and cost belong to the attempt that answered.
fn as_passed_on(record: &Record, attempt: &Attempt, regions: &Regions) -> Record {
    let Record {
        id,
        time,
        source,
        route,
        app,
        trace_id,
        client_retry,
        api,
        stream,
        model,
        reasoning_effort,
        run,
        case,
        ..
    } = record.clone();
    let asked = Record { id, time, source, route, app, trace_id, client_retry, run, case, ..Record::default() };
    Record {
        api,
        stream,
        model,
        reasoning_effort,
        estimated_prompt_tokens: prompt_tokens(record),
        upstream: Some(attempt.upstream.clone()),
        region: regions.0.get(&attempt.upstream).cloned().flatten(),
        outcome: attempt.outcome,
        status: attempt.status,
        ttfb_ms: attempt.ttfb_ms,
        ttft_ms: attempt.ttft_ms,
        ttfv_ms: attempt.ttfv_ms,
        e2e_ms: Some(attempt.e2e_ms),
        ..asked
    }
}

/// Each upstream's region, learned from the records that name it, since an attempt does not.
#[derive(Default)]
pub struct Regions(BTreeMap<Text, Option<Text>>);

impl Regions {
    pub fn learn(&mut self, record: &Record) {
        let Some(upstream) = &record.upstream else { return };
        let is_news = self.0.get(upstream).is_none_or(|known| known.is_none() && record.region.is_some());
        if is_news && self.0.len() < MOST_UPSTREAMS {
            self.0.insert(upstream.clone(), record.region.clone());
        }
    }

    pub fn knows_all_of(&self, record: &Record) -> bool {
        record.attempts.len() <= 1 || record.attempts.iter().all(|attempt| self.0.contains_key(&attempt.upstream))
    }
}
