use super::*;
use crate::wire::testing::SAMPLES;

fn filtered(body: &str, read_size: usize) -> String {
    let mut filter = UsageFilter::default();
    let reads = body.as_bytes().chunks(read_size).map(Bytes::copy_from_slice);
    let mut passed: Vec<u8> = reads.flat_map(|read| filter.push(read)).collect();
    passed.extend(filter.finish());
    String::from_utf8(passed).unwrap()
}

#[test]
fn drops_exactly_the_usage_event_however_the_stream_is_cut() {
    let (_, body) = SAMPLES[0];
    let wanted: String = body.split_inclusive("\n\n").filter(|event| !event.contains("usage")).collect();
    for line_end in ["\n", "\r\n", "\r"] {
        for size in (1..40).chain([333, body.len() * 2]) {
            assert_eq!(filtered(&body.replace('\n', line_end), size), wanted.replace('\n', line_end), "{size}");
        }
    }
}

#[test]
fn keeps_whatever_says_more_than_usage() {
    for body in [
        "data: {\"choices\":[{\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":1}}\n\n",
        "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":1},\"error\":\"x\"}\n\n",
        "data: {\"choices\":[],\"prompt_filter_results\":[]}\n\ndata: {\"cut",
        "{\"choices\":[],\"usage\":{\"prompt_tokens\":1}}\n\n",
    ] {
        assert_eq!([filtered(body, 1), filtered(body, 1000)], [body, body]);
    }
}

#[test]
fn passes_whole_events_uncopied_and_holds_little() {
    let event = Bytes::from_static(b"data: {}\n\n");
    let mut filter = UsageFilter::default();
    assert_eq!(filter.push(event.clone()).as_ptr(), event.as_ptr());
    assert!(filter.push(vec![b'a'; MAX_HELD].into()).is_empty());
    assert_eq!(filter.push("a".into()).len(), MAX_HELD + 1);
}
