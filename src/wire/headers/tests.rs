use super::*;
use crate::wire::testing::{compress, headers};

fn wait_ms(status: u16, headers: &HeaderMap, body: &[u8]) -> Option<u128> {
    retry_after(status, headers, body, "2027-01-01T00:00:00Z".parse().unwrap()).map(|wait| wait.as_millis())
}

#[test]
fn reads_every_form_of_a_wait() {
    let cases: [(&[_], _); 14] = [
        (&[("retry-after-ms", "250"), ("retry-after", "1")], Some(250)),
        (&[("retry-after", "1.5")], Some(1500)),
        (&[("retry-after", "Fri, 01 Jan 2027 00:00:07 GMT")], Some(7000)),
        (&[("retry-after", "Thu, 31 Dec 2026 00:00:00 GMT")], Some(0)),
        (&[("retry-after", "99999999")], Some(86_400_000)),
        (&[("retry-after", "-1")], None),
        (&[("retry-after", "NaN"), ("retry-after-ms", "1e300")], None),
        (&[("x-ratelimit-reset-requests", "5ms")], Some(5)),
        (&[("x-ratelimit-reset-requests", "2m59.56s"), ("x-ratelimit-reset-tokens", "8.64s")], Some(179_560)),
        (
            &[
                ("x-ratelimit-reset-requests", "6m0s"),
                ("x-ratelimit-remaining-requests", "9"),
                ("x-ratelimit-reset-tokens", "3"),
            ],
            Some(3000),
        ),
        (
            &[
                ("anthropic-ratelimit-tokens-reset", "2027-01-01T00:00:04Z"),
                ("anthropic-ratelimit-tokens-remaining", "0"),
            ],
            Some(4000),
        ),
        (&[("x-ratelimit-reset", "1798761602")], Some(2000)),
        (&[("x-ratelimit-reset", "1798761602500")], Some(2500)),
        (&[], None),
    ];
    for (pairs, wanted) in cases {
        assert_eq!(wait_ms(429, &headers(pairs), b""), wanted, "{pairs:?}");
        assert_eq!(wait_ms(200, &headers(pairs), b""), None);
    }
    assert_eq!(wait_ms(500, &headers(&[("x-ratelimit-reset", "5")]), b""), None);
}

#[test]
fn reads_geminis_delay_from_the_body() {
    let body = br#"[{"error":{"details":[{"links":[]},{"retryDelay":"26.5s"}]}}]"#;
    assert_eq!(wait_ms(429, &HeaderMap::new(), body), Some(26_500));
    let (headers, packed) = compress("gzip", body);
    assert_eq!(wait_ms(429, &headers, &packed), Some(26_500));
}

#[test]
fn reads_the_providers_id_and_timings() {
    let found = ProviderHeaders::of(&headers(&[
        ("apim-request-id", "gateway"),
        ("x-request-id", "req_1"),
        ("x-queue-time", "12"),
        ("fireworks-server-time-to-first-token", "0.25"),
    ]));
    assert_eq!(
        (found.request_id.unwrap(), found.queue_ms, found.prefill_ms),
        ("req_1".into(), Some(12.0), Some(250.0))
    );
}
