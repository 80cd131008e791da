use serde_json::json;

use super::*;
use crate::measure::Ending;
use crate::measure::testing::*;
use crate::wire::Api;
use crate::wire::testing::{LIMIT, SAMPLES, data};

fn word() -> String {
    text(" the")
}

#[test]
fn speed_leaves_out_the_wait_the_tail_and_what_came_first() {
    let record = Run::chat().at(400, word()).then(50, word()).at(2000, usage(51, None)).done();
    assert_eq!(record.tps, Some(100.0));
    let record = Run::chat().at(400, word().repeat(30)).then(50, word()).done();
    assert_eq!((record.tps, record.output_tokens), (Some(100.0), Some(80)));
}

#[test]
fn speed_counts_tokens_not_events() {
    let record = Run::chat().then(6, text(&" the".repeat(20))).done();
    assert_eq!((record.tps, record.output_tokens, record.input_tokens), (Some(2000.0), Some(120), Some(7)));
    assert_eq!(record.token_source, Some(TokenSource::Estimated));
}

#[test]
fn one_burst_has_no_speed() {
    assert_eq!(Run::chat().then(3, word().repeat(40)).done().tps, None);
}

#[test]
fn speed_is_that_of_one_choice() {
    let second = data(json!({"choices": [{"index": 1, "delta": {"content": " the"}}]}));
    assert_eq!(Run::chat().then(51, word() + &second).then(1, usage(102, None)).done().tps, Some(100.0));
}

#[test]
fn speed_counts_reasoning_only_where_it_was_streamed_in_full() {
    let speed = |reasoning: Run, usage: String| reasoning.at(1000, word()).then(50, word()).then(1, usage).done().tps;
    let full = || Run::chat().at(0, thought(" the")).then(24, thought(" the"));
    assert_eq!(speed(full(), usage(76, Some(25))), Some(50.0), "in full");
    assert_eq!(speed(full(), usage(76, Some(0))), Some(50.0), "in full, but counted as zero");
    assert_eq!(speed(Run::chat(), usage(951, Some(900))), Some(100.0), "hidden");
    assert_eq!(speed(full(), usage(951, Some(900))), Some(100.0), "summarised");
    assert_eq!(speed(full(), usage(951, None)), Some(100.0), "summarised, and not counted apart");
    let sealed = Run::chat().at(0, delta(json!({"reasoning_details": [{"data": "x"}]})));
    assert_eq!(speed(sealed, usage(951, None)), Some(100.0), "hidden, and not counted apart");
}

#[test]
fn a_count_that_output_has_overtaken_gives_way_to_an_estimate() {
    let start = data(json!({"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}));
    let word = data(json!({"type": "content_block_delta", "delta": {"text": " the"}}));
    let record = Run::new(Api::Messages, 200, LIMIT).at(1, start).then(40, word).end(Ending::ClientLeft);
    assert_eq!((record.input_tokens, record.output_tokens), (Some(9), Some(40)));
    assert_eq!(record.token_source, Some(TokenSource::Estimated));
}

#[test]
fn a_whole_answer_without_usage_is_estimated() {
    let answer = json!({"choices": [{"message": {"content": " the".repeat(40)}}], "usage": {"prompt_tokens": 9, "completion_tokens": 0}});
    let record = Run::chat().at(100, answer.to_string()).end(Ending::Clean);
    assert_eq!((record.output_tokens, record.token_source), (Some(40), Some(TokenSource::Estimated)));
    assert_eq!((record.e2e_tps, record.tps, record.ttft_ms), (Some(400.0), None, None));
}

#[test]
fn a_failure_before_any_output_has_no_counts() {
    let record = Run::chat().at(1, text("")).end(Ending::Timeout);
    assert_eq!((record.input_tokens, record.output_tokens, record.token_source), (None, None, None));
}

#[test]
fn each_kind_of_token_has_its_price() {
    let (api, body) = SAMPLES[2];
    let mut run = Run::new(api, 200, LIMIT).at(1, body);
    run.prices = Some(Prices { input: 1.0, cached_input: 0.1, cache_write: 10.0, output: 100.0 });
    assert_eq!(run.end(Ending::Clean).cost_usd, Some((6.0 + 2.0 + 40.0 + 1200.0) / 1e6));

    assert_eq!(Run::chat().at(1, usage(5, None)).done().cost_usd, None);
    let billed = data(json!({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25}}));
    assert_eq!(Run::chat().at(1, billed).done().cost_usd, Some(0.25));
}
