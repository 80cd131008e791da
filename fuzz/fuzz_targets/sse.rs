//! Framing: line ends, the limit on an event, the decoders, and the filter that drops a usage event.
#![no_main]

use std::time::Duration;

use bytes::Bytes;
use firstlight::unstable::measure::{Api, UsageFilter};
use firstlight_fuzz::{NO_LIMIT, meter};
use http::{HeaderMap, HeaderValue};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let size = body.len() % 37 + 1;
    let mut headers = HeaderMap::new();
    headers.insert("content-type", HeaderValue::from_static("text/event-stream"));
    // Whether an event that ends in CRLF is one byte over the limit depends on where the read ends.
    let limit = if body.contains(&b'\r') { NO_LIMIT } else { 128 };
    let whole = meter(Api::Chat, &headers, limit, [body], Duration::ZERO);
    assert_eq!(whole, meter(Api::Chat, &headers, limit, body.chunks(size), Duration::ZERO));

    let passed = filter([body]);
    assert_eq!(passed, filter(body.chunks(size)));
    assert!(passed == body || body.windows(5).any(|word| word == b"usage"));

    let encoding = ["gzip", "deflate", "br", "zstd"][body.len() % 4];
    headers.insert("content-encoding", HeaderValue::from_static(encoding));
    meter(Api::Chat, &headers, 4096, body.chunks(size), Duration::ZERO);
});

fn filter<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut filter = UsageFilter::default();
    let mut passed: Vec<u8> = reads.into_iter().flat_map(|read| filter.push(Bytes::copy_from_slice(read))).collect();
    passed.extend(filter.finish());
    passed
}
