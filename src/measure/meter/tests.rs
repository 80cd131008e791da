use serde_json::json;

use super::*;
use crate::measure::testing::*;
use crate::wire::testing::{LIMIT, SAMPLES, data};

/// The first, the first visible and the last output, with one event every 100 ms.
fn clocks(events: &[String]) -> [Option<f64>; 3] {
    let record = (1..).zip(events).fold(Run::chat(), |run, (step, event)| run.at(100 * step, event)).done();
    [record.ttft_ms, record.ttfv_ms, record.last_token_ms]
}

fn stop(choice: u32) -> String {
    data(json!({"choices": [{"index": choice, "delta": {}, "finish_reason": "stop"}]}))
}

#[test]
fn only_output_stops_the_clocks() {
    let role = delta(json!({"role": "assistant", "content": ""}));
    let events = [role.clone(), ": ping\n\n".into(), thought("Hm"), text("\n\u{3000}"), text("Hi"), text("!"), stop(0)];
    assert_eq!(clocks(&events), [Some(300.0), Some(500.0), Some(600.0)]);
    assert_eq!(clocks(&[thought("Hm")]), [Some(100.0), None, Some(100.0)]);
    assert_eq!(clocks(&[role]), [None; 3]);
}

#[test]
fn a_leading_think_block_is_not_visible_wherever_its_tags_are_split() {
    let visible = |pieces: &[&str]| clocks(&pieces.iter().map(|piece| text(piece)).collect::<Vec<_>>())[1];
    assert_eq!(visible(&["\n<th", "ink>a < b<</", "think>\n", "Hi"]), Some(400.0));
    assert_eq!(visible(&["<", "think>Hm</think>Hi"]), Some(200.0));
    assert_eq!(visible(&["<think>", "never closed"]), None);
    assert_eq!(visible(&["<t", "able>"]), Some(100.0));
    assert_eq!(visible(&["<"]), Some(100.0));
    assert_eq!(visible(&["Hi <think>"]), Some(100.0));
}

#[test]
fn a_gap_is_between_outputs_whatever_comes_between() {
    let record = Run::chat().at(500, text("a")).at(510, text("b")).at(700, ": ping\n\n").at(900, text("c")).done();
    assert_eq!((record.max_gap_ms, record.e2e_ms), (Some(390.0), Some(910.0)));
    assert_eq!(Run::chat().at(500, text("a")).done().max_gap_ms, None);
}

#[test]
fn every_form_of_every_api_gives_the_same_figures() {
    for (index, (api, body)) in SAMPLES.into_iter().enumerate() {
        let record = Run::new(api, 200, LIMIT).at(400, body).end(Ending::Clean);
        assert_eq!((record.outcome, record.served_model.as_deref()), (Outcome::Ok, Some("m-1")), "{body}");
        assert_eq!([record.input_tokens, record.cached_tokens, record.output_tokens], [30, 20, 12].map(Some), "{body}");
        assert_eq!((record.tool_calls, record.invalid_tool_calls), (Some(1), Some(0)), "{body}");
        assert_eq!((record.token_source, record.e2e_tps), (Some(TokenSource::Reported), Some(30.0)), "{body}");
        assert_eq!(record.ttft_ms, (index < 5).then_some(400.0), "{body}");
    }
}

#[test]
fn the_outcome_weighs_what_was_said_against_how_it_ended() {
    let error = data(json!({"error": "overloaded"}));
    let second_choice = data(json!({"choices": [{"index": 1, "delta": {"content": "b"}}]}));
    for (body, ending, wanted) in [
        (text("a") + &stop(0), Ending::Broken, Outcome::Ok),
        (text("a") + DONE, Ending::ClientLeft, Outcome::Ok),
        (text("data: {\"error\":1} [DONE]"), Ending::ClientLeft, Outcome::ClientAbort),
        (stop(0) + &error + DONE, Ending::Clean, Outcome::StreamError),
        (text("a"), Ending::Clean, Outcome::Truncated),
        (String::new(), Ending::Clean, Outcome::Truncated),
        (second_choice + &stop(0), Ending::Clean, Outcome::Truncated),
        (text("a"), Ending::Timeout, Outcome::Timeout),
        (text("a"), Ending::Shutdown, Outcome::Shutdown),
        (stop(0), Ending::Cancelled, Outcome::Cancelled),
        ("{\"choices\":[".into(), Ending::Broken, Outcome::Truncated),
        ("<html>".into(), Ending::Clean, Outcome::Ok),
        (data(json!({"token": "a"})), Ending::Clean, Outcome::Ok),
    ] {
        assert_eq!(Run::chat().at(1, &body).end(ending).outcome, wanted, "{body} {ending:?}");
    }
}

#[test]
fn a_refusal_has_no_figures_but_its_duration() {
    let record = Run::new(Api::Chat, 429, LIMIT).at(5, text("a")).end(Ending::Clean);
    assert_eq!(record, Record { outcome: Outcome::HttpError, e2e_ms: Some(5.0), ..Record::default() });
}

#[test]
fn a_slow_client_voids_speeds_and_gaps_but_not_the_first_token() {
    let mut run = Run::chat().then(50, text(" the"));
    run.meter.client_held_back();
    let record = run.done();
    assert_eq!([record.tps, record.e2e_tps, record.max_gap_ms, record.ttft_ms], [None, None, None, Some(10.0)]);
}

#[test]
fn what_a_skipped_event_could_have_changed_is_unknown() {
    let huge = text(&"a".repeat(500));
    let record = Run::new(Api::Chat, 200, 200).then(9, text("a")).then(1, &huge).end(Ending::Clean);
    assert_eq!(
        (record.outcome, record.ttft_ms, record.tps, record.output_tokens),
        (Outcome::Ok, Some(10.0), None, None)
    );
    let record = Run::new(Api::Chat, 200, 200).then(1, &huge).then(9, text("a")).then(1, usage(99, None)).done();
    assert_eq!((record.ttft_ms, record.output_tokens), (None, Some(99)));
}

#[test]
fn a_backlog_keeps_the_time_at_which_it_arrived() {
    let mut run = Run::chat().at(100, data(json!({"pad": "a".repeat(2 << 20), "choices": [{"text": "Hi"}]})));
    assert!(run.meter.has_backlog() && run.meter.first_output().is_none());
    run.meter.catch_up();
    assert_eq!(run.at(900, DONE).end(Ending::Clean).ttft_ms, Some(100.0));
}

#[test]
fn counts_tool_calls_and_those_whose_arguments_are_not_json() {
    let call = |index: u32, id: &str, name: &str, arguments: &str| {
        delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    };
    let counts = |events: &[String]| {
        let record = Run::chat().at(1, events.concat()).end(Ending::Broken);
        (record.tool_calls.unwrap(), record.invalid_tool_calls.unwrap())
    };
    let interleaved = [call(0, "a", "f", "{"), call(1, "b", "g", "{'x'"), call(0, "", "", "}"), call(1, "", "", ":1}")];
    assert_eq!(counts(&interleaved), (2, 1));
    assert_eq!(counts(&[call(0, "a", "f", "{"), call(0, "a", "f", "}"), stop(0)]), (1, 0), "a repeated name");
    assert_eq!(counts(&[call(0, "a", "f", ""), call(0, "", "f", "{}"), stop(0)]), (1, 0), "repeated without its id");
    assert_eq!(counts(&[call(0, "", "f", "{}"), call(0, "", "g", "{}"), stop(0)]), (2, 0), "a shared index");
    assert_eq!(counts(&[call(0, "a", "f", ""), stop(0)]), (1, 0), "no arguments");
    assert_eq!(counts(&[call(0, "a", "f", "{"), stop(0)]), (1, 1), "left open by the model");
    assert_eq!(counts(&[call(0, "a", "f", "{")]), (1, 0), "cut by the network");
    assert_eq!(counts(&(0..100).map(|index| call(index, "a", "f", "x")).collect::<Vec<_>>()), (100, 100));
}

#[test]
fn keeps_what_the_provider_says_of_itself() {
    let times = data(json!({"choices": [], "time_info": {"queue_time": 0.002, "prompt_time": 0.03}}));
    let record = Run::chat().at(1, SAMPLES[0].1).at(2, times).end(Ending::Clean);
    let labels = [record.provider_request_id, record.fingerprint, record.service_tier, record.finish_reason];
    assert_eq!(labels.map(Option::unwrap), ["c1", "fp", "default", "tool_calls"]);
    assert_eq!((record.provider_queue_ms, record.provider_prefill_ms), (Some(2.0), Some(30.0)));

    let stored = |(api, body)| Run::new(api, 200, LIMIT).at(1, body).meter.stored_ids().cloned().collect::<Vec<_>>();
    assert_eq!([stored(SAMPLES[0]), stored(SAMPLES[1])], [vec![], vec!["resp_1", "conv_1"]]);
}
