use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::wire::testing::*;

const HI: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n";

fn cut<'a>(mut body: &'a [u8], sizes: &[usize]) -> Vec<&'a [u8]> {
    let reads = sizes.iter().cycle().map(|&size| body.split_off(..size.min(body.len())).unwrap());
    reads.take_while(|read| !read.is_empty()).collect()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_split_line_ending_and_encoding_gives_the_same_events(
        (api, body) in prop::sample::select(&SAMPLES[..]),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        encoding in prop::option::of(prop::sample::select(&ENCODINGS[..])),
        sizes in prop::collection::vec(prop_oneof![1..4usize, 1..400usize], 1..8),
    ) {
        let plain = format!("\u{feff}{}", body.replace('\n', line_end)).into_bytes();
        let (headers, bytes) = encoding.map_or((HeaderMap::new(), plain.clone()), |name| compress(name, &plain));
        prop_assert_eq!(hear(api, &headers, cut(&bytes, &sizes)), hear_all(api, body));
    }
}

#[test]
fn reads_every_legal_spelling_of_an_event() {
    let spellings = [
        HI.replace("data: ", "data:"),
        HI.replace(":[", ":\ndata: ["),
        format!("id: 1\n: note\nevent: message\nretry: 5\n{HI}"),
        format!("data: {{oops\n\n\n\n{HI}"),
        HI.trim_end().into(),
    ];
    for body in spellings {
        assert_eq!(hear_all(Api::Chat, &body).events, ["Text Hi"], "{body:?}");
    }
}

#[test]
fn an_event_counts_only_once_its_blank_line_has_come() {
    let (mut answer, mut heard) = (Answer::new(Api::Chat, true, &HeaderMap::new(), LIMIT), Heard::default());
    answer.feed(&HI.as_bytes()[..HI.len() - 1], &mut heard);
    assert!(heard.events.is_empty());
    answer.feed(b"\n", &mut heard);
    assert_eq!(heard.events, ["Text Hi"]);
}

#[test]
fn a_flushed_event_is_read_before_the_compressed_stream_ends() {
    use std::io::Write;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(HI.repeat(3000).as_bytes()).and_then(|()| encoder.flush()).unwrap();
    let mut heard = Heard::default();
    Answer::new(Api::Chat, true, &headers(&[("content-encoding", "GZIP")]), LIMIT).feed(encoder.get_ref(), &mut heard);
    assert_eq!(heard.events.len(), 3000);
}

#[test]
fn the_first_bytes_outrank_the_content_type() {
    for (content_type, body, is_streamed, is_understood) in [
        ("text/event-stream", "\n  \n{\"error\":\"x\"}", false, true),
        ("application/json", HI, true, true),
        ("Text/Event-Stream; charset=utf-8", ": wait\n\n", true, true),
        ("text/event-stream", "data: {\"token\":\"Hi\"}\n\n", true, false),
        ("text/event-stream", "<html>", false, false),
    ] {
        let mut answer = Answer::new(Api::Chat, true, &headers(&[("content-type", content_type)]), LIMIT);
        answer.feed(body.as_bytes(), &mut Heard::default());
        answer.end(&mut Heard::default());
        assert_eq!((answer.is_streamed(), answer.is_understood()), (is_streamed, is_understood), "{body}");
    }
}

#[test]
fn an_oversized_event_is_skipped_and_reading_goes_on() {
    let body = [HI, &HI.replace("Hi", &"a".repeat(300)), HI].concat();
    for size in [1, 70, 1000] {
        let (mut answer, mut heard) = (Answer::new(Api::Chat, true, &HeaderMap::new(), 200), Heard::default());
        for read in body.as_bytes().chunks(size) {
            answer.feed(read, &mut heard);
            assert!(answer.framing.buffered() <= 200);
        }
        assert_eq!(heard.events, ["Text Hi", "Gap", "Text Hi"]);
        assert_eq!(answer.skipped(), Some("too_large"));
    }
}

#[test]
fn large_work_is_left_as_a_backlog() {
    let event = data(json!({"padding": "a".repeat(INLINE_WORK + 1), "choices": [{"text": "Hi"}]}));
    let whole = event.strip_prefix("data: ").unwrap();
    let (packed_headers, packed) = compress("zstd", event.as_bytes());
    for (headers, body) in
        [(&HeaderMap::new(), event.as_bytes()), (&HeaderMap::new(), whole.as_bytes()), (&packed_headers, &packed)]
    {
        let (mut answer, mut heard) = (Answer::new(Api::Completions, true, headers, LIMIT), Heard::default());
        body.chunks(300_000).for_each(|read| answer.feed(read, &mut heard));
        answer.end(&mut heard);
        assert!(answer.has_backlog() && heard.events.is_empty());
        answer.catch_up(&mut heard);
        assert!(!answer.has_backlog());
        assert_eq!(heard.events, ["Text Hi"]);
    }
}

#[test]
fn gives_up_on_bombs_and_on_what_it_cannot_decode() {
    let cases = [
        (compress("zstd", &b": ping\n\n".repeat(100_000)), "too_large"),
        (compress("br", &[b' '; 800_000]), "too_large"),
        ((headers(&[("content-encoding", "gzip")]), HI.into()), "corrupt_encoding"),
        ((headers(&[("content-encoding", "gzip, br")]), HI.into()), "unknown_encoding"),
    ];
    for ((headers, body), reason) in cases {
        let mut answer = Answer::new(Api::Chat, true, &headers, 1000);
        answer.feed(&body, &mut Heard::default());
        assert_eq!((answer.skipped(), answer.is_blind(), answer.has_backlog()), (Some(reason), true, false));
    }
}
