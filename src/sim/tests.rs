use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::script::{Author, Script};
use super::*;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn provider(model: Model) -> Provider {
    Provider { models: vec![model], ..Provider::default() }
}

fn ask(prompt: &str) -> Value {
    json!({"model": "sim", "stream": true, "messages": [{"role": "user", "content": prompt}]})
}

fn script(provider: Provider, request: &Value) -> Script {
    Author::new(provider).write(request, Duration::ZERO).unwrap()
}

/// Each event's delta, with its due time in milliseconds.
fn deltas(script: &Script) -> Vec<(u128, Value)> {
    let events = script.events(Duration::ZERO).into_iter();
    events
        .map(|piece| {
            let event: Value = serde_json::from_str(&piece.text.lines().next().unwrap()["data: ".len()..]).unwrap();
            (piece.due.as_micros().div_ceil(1000), event["choices"][0]["delta"].clone())
        })
        .collect()
}

#[test]
fn without_noise_every_time_is_the_models_own() {
    let model = Model { first_token: ms(200), tokens_per_second: 500.0, reasoning_tokens: 1500, ..Model::default() };
    let deltas = deltas(&script(Provider { distance: ms(38), ..provider(model) }, &ask("")));
    let times = |field: &str| -> Vec<u128> {
        let with_output = deltas.iter().filter(|(_, delta)| delta[field].as_str().is_some_and(|text| !text.is_empty()));
        with_output.map(|(due, _)| *due).collect()
    };
    assert_eq!(times("reasoning_content")[0], 238);
    assert_eq!((times("content")[0], times("content").pop().unwrap()), (3238, 3238 + 98));
}

#[test]
fn only_what_is_not_cached_takes_prefill_time() {
    let mut author = Author::new(provider(Model { prefill: ms(125), ..Model::default() }));
    let mut send = |prompt: &str| {
        let script = author.write(&ask(prompt), Duration::ZERO).unwrap();
        (script.prompt_tokens, script.cached_tokens, script.first_token)
    };
    let opening = "word".repeat(2048);
    assert_eq!(send(&opening), (2048, 0, ms(256)));
    assert_eq!(send(&(opening.clone() + &"more".repeat(1000))), (3048, 2048, ms(125)));
    assert_eq!(send(&format!("new {opening}")).1, 0);
}

#[test]
fn noise_has_the_median_and_the_tail_that_were_asked_for() {
    let noise = Some(Noise { seed: 1, tail: 2.15, failures: 0.0, invalid_tool_calls: 0.0 });
    let mut author = Author::new(Provider { noise, ..provider(Model { first_token: ms(1000), ..Model::default() }) });
    let request = ask("");
    let mut waits: Vec<_> = (0..10_000).map(|_| author.write(&request, Duration::ZERO).unwrap().first_token).collect();
    waits.sort();
    assert!(waits[5000].abs_diff(ms(1000)) < ms(30) && waits[9500].abs_diff(ms(2150)) < ms(90));
}

#[test]
fn a_brownout_ends_and_comes_back() {
    let brownout = Some(Brownout { begins: ms(10), lasts: ms(5), period: ms(100), queueing: ms(900), refusals: 0.0 });
    let mut author = Author::new(Provider { brownout, ..provider(Model::default()) });
    let waits = [9, 10, 14, 15, 109, 110].map(|uptime| author.write(&ask(""), ms(uptime)).unwrap().first_token);
    assert_eq!(waits, [0, 900, 900, 0, 0, 900].map(ms));
}

#[test]
fn a_tool_calls_arguments_add_up_to_json() {
    let mut request = ask("");
    request["tools"] = json!([{"type": "function", "function": {"name": "search"}}]);
    let deltas = deltas(&script(provider(Model { tokens_per_second: 200.0, ..Model::default() }), &request));
    let arguments: String =
        deltas.iter().filter_map(|(_, delta)| delta["tool_calls"][0]["function"]["arguments"].as_str()).collect();
    assert_eq!(deltas[1].1["tool_calls"][0]["function"]["name"], "search");
    assert!(serde_json::from_str::<Value>(&arguments).unwrap()["text"].is_string());
}

#[test]
fn it_answers_over_http() {
    let running = Provider { unsupported: vec!["max_tokens"], ..provider(Model::default()) }.start().unwrap();
    let send = |start: &str, body: Value| {
        let mut socket = TcpStream::connect(running.url().split('/').nth(2).unwrap()).unwrap();
        let body = body.to_string();
        write!(socket, "{start} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        answer
    };
    let chat = |body| send("POST /v1/chat/completions", body);
    assert!(send("GET /v1/models", json!({})).contains(r#""id":"sim""#));
    assert!(chat(ask("")).ends_with("data: [DONE]\n\n") && !chat(ask("")).contains("usage"));
    let with_usage = chat(json!({"model": "sim", "stream": true, "stream_options": {"include_usage": true}}));
    assert!(with_usage.contains(r#""completion_tokens":50"#));
    let cut = chat(json!({"model": "sim", "max_completion_tokens": 2}));
    assert!(cut.contains(r#""content":" This text""#) && cut.contains(r#""finish_reason":"length""#));
    assert!(chat(json!({"model": "sim", "max_tokens": 2})).starts_with("HTTP/1.0 400"));
    assert!(chat(json!({"model": "other"})).starts_with("HTTP/1.0 404"));
}
