//! What the fuzz targets share. Beyond not panicking, they check that no split of a body changes its record.

use std::time::{Duration, Instant};

use firstlight::unstable::measure::{Api, Ending, Facts, Meter, Record};
use http::HeaderMap;

pub const NO_LIMIT: usize = 1 << 20;

pub fn check_reader(api: Api, body: &[u8]) {
    let headers = HeaderMap::new();
    let whole = meter(api, &headers, NO_LIMIT, [body], Duration::ZERO);
    // A template applies only to an event that lies within one read, so this also checks it against the full reader.
    assert_eq!(whole, meter(api, &headers, NO_LIMIT, body.chunks(3), Duration::ZERO));

    let paced = meter(api, &headers, NO_LIMIT, body.split_inclusive(|&byte| byte == b'\n'), Duration::from_millis(30));
    assert!(paced.ttfv_ms.is_none() || paced.ttft_ms.is_some() && paced.ttft_ms <= paced.ttfv_ms, "{paced:?}");
    assert!(paced.ttfv_ms <= paced.last_token_ms && paced.last_token_ms <= paced.e2e_ms, "{paced:?}");
    assert!(paced.reasoning_tokens <= paced.output_tokens && paced.invalid_tool_calls <= paced.tool_calls, "{paced:?}");
    let figures = [paced.tps, paced.e2e_tps, paced.cost_usd, paced.provider_queue_ms, paced.provider_prefill_ms];
    assert!(figures.into_iter().flatten().all(|figure| figure.is_finite() && figure >= 0.0), "{paced:?}");
}

/// The record of a 200 whose body arrives as `reads`, `gap` apart.
pub fn meter<'a>(
    api: Api,
    headers: &HeaderMap,
    limit: usize,
    reads: impl IntoIterator<Item = &'a [u8]>,
    gap: Duration,
) -> Record {
    let facts = Facts::scan(api, "/m:streamGenerateContent", &HeaderMap::new(), br#"{"stream":true}"#, limit);
    let mut meter = Meter::new(&facts, 200, headers, limit);
    let started = Instant::now();
    let mut now = started;
    for read in reads {
        now += gap;
        meter.feed(read, now);
        meter.catch_up();
    }
    let mut record = Record::default();
    meter.finish(Ending::Clean, started, now, None, &mut record);
    record
}
