//! Judges a request against its route's service-level objectives, exactly and whatever the buckets are.

use std::time::Duration;

use crate::config::Slo;
use crate::measure::{Outcome, Record};

/// Each objective that applies to this request, and whether the request missed it.
pub fn verdicts(slo: &Slo, record: &Record) -> impl Iterator<Item = (&'static str, bool)> {
    let first_output = |limit: Option<Duration>, waited: Option<f64>| {
        let applies = record.ttft_ms.is_some() || ended_without_token(record);
        missed(limit.filter(|_| applies)?, waited, record)
    };
    let finished_after = record.e2e_ms.filter(|_| record.outcome == Outcome::Ok);
    [
        ("ttft_p95", first_output(slo.ttft_p95, record.ttft_ms)),
        ("ttfv_p95", first_output(slo.ttfv_p95, record.ttfv_ms)),
        ("e2e_p95", slo.e2e_p95.and_then(|limit| missed(limit, finished_after, record))),
        ("tps_p5", slo.tps_p5.zip(record.tps).map(|(least, speed)| speed < least)),
    ]
    .into_iter()
    .filter_map(|(name, missed)| Some((name, missed?)))
}

/// Whether a streamed request is known to have had no token. A good answer that could not be read may have had one.
pub fn ended_without_token(record: &Record) -> bool {
    let unread = record.outcome == Outcome::Ok && record.finish_reason.is_none() && record.output_tokens.is_none();
    record.stream && record.ttft_ms.is_none() && !unread
}

/// What never came is a miss, unless the client left before it was late: then there is no verdict.
fn missed(limit: Duration, waited_ms: Option<f64>, record: &Record) -> Option<bool> {
    let late = |millis: f64| millis > limit.as_secs_f64() * 1000.0;
    match waited_ms {
        Some(waited) => Some(late(waited)),
        None if record.outcome == Outcome::ClientAbort && !record.e2e_ms.is_some_and(late) => None,
        None => Some(true),
    }
}
