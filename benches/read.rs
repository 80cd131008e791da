//! What it costs to scan a request, and to read and meter an answer.
//!
//!     cargo bench --features unstable-internals --bench read

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::Criterion;
use firstlight::unstable::measure::{Api, Ending, Facts, Meter, Record};
use http::HeaderMap;

const LIMIT: usize = 8 << 20;
const WORDS: [&str; 7] = [" the", " function", " calls", " itself", ",", " until", "\\n"];
const CHAT_HEAD: &str = concat!(
    r#"data: {"id":"chatcmpl-C9x8yZq1w2e3r4t5y6u7i8o9p0aSd","object":"chat.completion.chunk","created":1798000000,"#,
    r#""model":"m","service_tier":"default","system_fingerprint":"fp_0123456789","choices":[{"index":0,"delta":"#,
);

/// Events as providers send them. `TEXT`, `PAD`, `GAP` and `N` differ from each to the next.
const STREAMS: [(&str, Api, &[&str]); 5] = [
    (
        "chat",
        Api::Chat,
        &[CHAT_HEAD, r#"{"content":"TEXT"},"logprobs":null,"finish_reason":null}],"obfuscation":"PAD"}"#],
    ),
    (
        "chat with running usage",
        Api::Chat,
        &[CHAT_HEAD, r#"{"content":"TEXT"}}],"usage":{"prompt_tokens":9,"completion_tokens":N}}"#],
    ),
    (
        "responses",
        Api::Responses,
        &[
            "event: response.output_text.delta\n",
            r#"data: {"type":"response.output_text.delta","sequence_number":N,"item_id":"msg_0123456789abcdef01234567","#,
            r#""output_index":0,"content_index":0,"delta":"TEXT","logprobs":[],"obfuscation":"PAD"}"#,
        ],
    ),
    (
        "messages",
        Api::Messages,
        &[
            "event: content_block_delta\n",
            r#"data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"TEXT"}GAP}"#,
        ],
    ),
    (
        "gemini",
        Api::Gemini,
        &[
            r#"data: {"candidates": [{"content": {"parts": [{"text": "TEXT"}],"role": "model"},"index": 0}],"#,
            r#""usageMetadata": {"promptTokenCount": 9,"candidatesTokenCount": N},"modelVersion": "m"}"#,
        ],
    ),
];

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    println!("a meter is {} bytes", size_of::<Meter>());
    for (name, api, pattern) in STREAMS {
        read_events(&mut criterion, name, api, &pattern.concat());
    }
    read_whole_answer(&mut criterion);
    scan_requests(&mut criterion);
    criterion.final_summary();
}

fn read_events(criterion: &mut Criterion, name: &str, api: Api, pattern: &str) {
    let fill = |index: usize| {
        let event = pattern.replace("TEXT", WORDS[index % 7]).replace("PAD", &"k3Jd9QpZx7Lm"[..1 + index % 11]);
        event.replace("GAP", &" ".repeat(index % 5)).replace('N', &index.to_string()) + "\n\n"
    };
    let events: Vec<String> = (1..=770).map(fill).collect();
    let mut meter = Meter::new(&facts(api, &request(100, true)), 200, &HeaderMap::new(), LIMIT);
    let (mut events, mut now) = (events.iter().cycle(), Instant::now());
    let mut read_one = || {
        now += Duration::from_millis(10);
        meter.feed(black_box(events.next().map_or(&[], String::as_bytes)), now);
    };

    (0..1000).for_each(|_| read_one());
    let allocations = allocation_counter::measure(|| (0..10_000).for_each(|_| read_one())).count_total;
    assert_eq!(allocations, 0, "reading 10,000 {name} events allocated");
    criterion.bench_function(&format!("event/{name}"), |bencher| bencher.iter(&mut read_one));
    assert_eq!(meter.last_output(), Some(now), "the last {name} event was not read");
}

fn read_whole_answer(criterion: &mut Criterion) {
    let message = format!(r#"{{"role":"assistant","content":"{}"}}"#, WORDS.concat().repeat(20));
    let answer = format!(
        r#"{{"id":"chatcmpl-1","object":"chat.completion","created":1798000000,"model":"m","choices":[{{"index":0,
        "message":{message},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":500,"completion_tokens":140}}}}"#
    );
    let (facts, now) = (facts(Api::Chat, &request(100, false)), Instant::now());
    let headers = HeaderMap::from_iter([(http::header::CONTENT_LENGTH, answer.len().into())]);
    criterion.bench_function("whole answer of 140 tokens", |bencher| {
        bencher.iter(|| {
            let (mut meter, mut record) = (Meter::new(&facts, 200, &headers, LIMIT), Record::default());
            meter.feed(black_box(answer.as_bytes()), now);
            meter.finish(Ending::Clean, now, now, None, &mut record);
            assert_eq!(record.output_tokens, Some(140));
        });
    });
}

fn scan_requests(criterion: &mut Criterion) {
    let turn = format!(r#"{{"role":"user","content":"{}"}}"#, prompt(2_000));
    let conversation = format!(r#"{{"messages":[{}],"model":"m"}}"#, vec![turn; 200].join(","));
    for (name, body) in
        [("2 KB", request(2_000, true)), ("400 KB", request(400_000, true)), ("400 KB in 200 turns", conversation)]
    {
        assert_eq!(facts(Api::Chat, &body).model.as_deref(), Some("m"));
        criterion
            .bench_function(&format!("request/{name}"), |bencher| bencher.iter(|| facts(Api::Chat, black_box(&body))));
    }
}

fn facts(api: Api, body: &str) -> Facts {
    Facts::scan(api, "/v1/chat/completions", &HeaderMap::new(), body.as_bytes(), LIMIT)
}

/// The model comes last, so that the whole prompt must be skipped to find it.
fn request(prompt_bytes: usize, stream: bool) -> String {
    format!(r#"{{"messages":[{{"role":"user","content":"{}"}}],"model":"m","stream":{stream}}}"#, prompt(prompt_bytes))
}

fn prompt(bytes: usize) -> String {
    let line = r#"Explain \"recursion\" in 200 words, and say when a loop is the better choice.\n"#;
    line.repeat(bytes / line.len() + 1)
}
