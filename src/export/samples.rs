//! Typical records, for tests and benchmarks.

use smallvec::smallvec;

use crate::measure::{Attempt, Reason, Record, TokenSource};
use crate::wire::Api;

/// Model `m` on upstream `a`: the first token after 300 ms, the end after 1.3 s.
pub fn streamed() -> Record {
    let attempt = Attempt {
        upstream: "a".into(),
        reason: Reason::Best,
        status: Some(200),
        predicted_ms: Some(250.0),
        rtt_ms: Some(12.0),
        ttfb_ms: Some(40.0),
        ttft_ms: Some(300.0),
        ttfv_ms: Some(300.0),
        e2e_ms: 1300.0,
        ..Attempt::default()
    };
    Record {
        id: "r1".into(),
        time: jiff::Timestamp::constant(1_800_000_000, 0),
        route: Some("default".into()),
        client_retry: Some(0),
        api: Api::Chat,
        stream: true,
        model: Some("m".into()),
        upstream: Some("a".into()),
        status: Some(200),
        finish_reason: Some("stop".into()),
        ttfb_ms: Some(300.0),
        ttft_ms: Some(300.0),
        ttfv_ms: Some(300.0),
        e2e_ms: Some(1300.0),
        tps: Some(99.0),
        max_gap_ms: Some(35.0),
        input_tokens: Some(500),
        cached_tokens: Some(128),
        output_tokens: Some(100),
        token_source: Some(TokenSource::Reported),
        cost_usd: Some(0.25),
        attempts: smallvec![attempt],
        ..Record::default()
    }
}

/// The same answer, after upstream `b` took 2 s to say 503.
#[cfg(test)]
pub fn failed_over() -> Record {
    let record = streamed();
    let failed = Attempt {
        upstream: "b".into(),
        reason: Reason::Best,
        outcome: crate::measure::Outcome::HttpError,
        status: Some(503),
        dns_ms: Some(1.0),
        tcp_ms: Some(20.0),
        tls_ms: Some(45.0),
        e2e_ms: 2000.0,
        ..Attempt::default()
    };
    let answered = Attempt { reason: Reason::Failover, start_ms: 2000.0, ..record.attempts[0].clone() };
    let waited = Some(2300.0);
    let attempts = smallvec![failed, answered];
    Record { ttfb_ms: waited, ttft_ms: waited, ttfv_ms: waited, e2e_ms: Some(3300.0), attempts, ..record }
}
