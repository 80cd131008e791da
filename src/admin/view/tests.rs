use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::admin::overview::Overview;
use crate::measure::Attempt;

/// A multiple of every step.
const START: i64 = 10_000 * 172_800;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(START + second).unwrap()
}

fn view(range_seconds: u64) -> View {
    View::new(Selection { range: Duration::from_secs(range_seconds), ..Selection::default() })
}

fn attempt(upstream: &str, ttft_ms: f64) -> Attempt {
    Attempt { upstream: upstream.into(), ttft_ms: Some(ttft_ms), e2e_ms: ttft_ms + 100.0, ..Attempt::default() }
}

fn record(second: i64, model: &str, upstream: &str, ttft_ms: f64) -> Record {
    Record {
        id: format!("{second}-{model}-{upstream}-{ttft_ms}").into(),
        time: at(second),
        api: Api::Chat,
        stream: true,
        model: Some(model.into()),
        upstream: Some(upstream.into()),
        ttft_ms: Some(ttft_ms),
        input_tokens: Some(1000),
        attempts: [attempt(upstream, ttft_ms)].into(),
        ..Record::default()
    }
}

/// `east` times out after 2 s, and `west` then takes 100 ms.
fn failed_over() -> Record {
    let timed_out = Attempt { outcome: Outcome::Timeout, ttft_ms: None, e2e_ms: 2000.0, ..attempt("east", 0.0) };
    let rescue = Attempt { reason: Reason::Failover, start_ms: 2000.0, ..attempt("west", 100.0) };
    Record { attempts: vec![timed_out, rescue].into(), tps: Some(80.0), ..record(0, "m", "west", 2100.0) }
}

fn overview(view: &View, second: i64) -> Value {
    serde_json::to_value(Overview::of(view, None, true, at(second))).unwrap()
}

fn pick<const N: usize>(value: &Value, pointers: [&str; N]) -> Value {
    pointers.iter().map(|pointer| value.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_failover_is_the_applications_wait_and_the_first_upstreams_failure() {
    let mut view = view(3600);
    view.add(&failed_over(), at(3));
    let overview = overview(&view, 3);
    let figures = |row| pick(row, ["/requests", "/errors", "/no_token", "/ttft_ms/0/value", "/tps/0/value"]);
    assert_eq!(figures(&overview["total"]), json!([1, 0, 0, 2100.0, 80.0]));
    assert_eq!(figures(&overview["leaderboard"][0]), json!([1, 1, 1, null, null]));
    assert_eq!(figures(&overview["leaderboard"][1]), json!([1, 0, 0, 100.0, 80.0]));
    assert_eq!(overview["traffic"][1], json!({"upstream": "west", "attempts": [1], "reasons": {"failover": 1}}));
}

#[test]
fn an_upstreams_view_holds_the_requests_that_it_failed() {
    let mut view = View::new(Selection { upstream: Some("east".into()), ..view(3600).selection });
    view.add(&failed_over(), at(3));
    view.add(&record(1, "m", "west", 50.0), at(3));
    let pointers = ["/total/requests", "/leaderboard/0/upstream", "/leaderboard/1", "/choices/upstream"];
    assert_eq!(pick(&overview(&view, 3), pointers), json!([1, "east", null, ["east", "west"]]));
    assert_eq!(view.requests(true, 10, at(3)), [&failed_over()]);
}

#[test]
fn a_stale_connection_or_a_search_is_not_the_upstreams_failure() {
    let stale = Attempt { outcome: Outcome::Unreachable, ttft_ms: None, ..attempt("east", 0.0) };
    let search = Attempt { outcome: Outcome::HttpError, status: Some(404), reason: Reason::Pinned, ..stale.clone() };
    for (first, reason) in [(stale, Reason::Reconnect), (search, Reason::Pinned)] {
        let attempts = vec![first, Attempt { reason, ..attempt("east", 90.0) }].into();
        let mut view = view(3600);
        view.add(&Record { attempts, ..record(0, "m", "east", 91.0) }, at(1));
        let pointers = ["/total/retried", "/leaderboard/0/requests", "/leaderboard/0/errors"];
        assert_eq!(pick(&overview(&view, 1), pointers), json!([1, 1, 0]));
    }
}

#[test]
fn slices_grow_with_the_data_and_lose_nothing() {
    let mut view = view(30 * 86_400);
    let mut steps = Vec::new();
    for (count, second) in (1..).zip([0, 9, 179, 181, 3600, 29 * 86_400]) {
        view.add(&record(second, "m", "east", 100.0), at(second));
        let overview = overview(&view, second);
        assert!(overview["times"].as_array().unwrap().len() <= SLICES as usize);
        assert_eq!(overview["total"]["requests"], count);
        steps.push(view.step);
    }
    assert_eq!(steps, [2, 2, 2, 6, 60, 43_200]);
}

#[test]
fn what_leaves_the_range_leaves_every_figure() {
    let mut view = view(60);
    view.add(&record(1, "old", "east", 9000.0), at(1));
    view.add(&record(30, "new", "east", 100.0), at(30));
    view.advance(at(62));
    let pointers = ["/total/requests", "/total/ttft_ms/2/value", "/leaderboard/1", "/since"];
    assert_eq!(pick(&overview(&view, 62), pointers), json!([1, 100.0, null, at(30)]));
    assert_eq!(view.requests(false, 10, at(62)).len(), 1);
    view.advance(at(1000));
    assert_eq!(pick(&overview(&view, 1000), ["/times", "/total/ttft_ms/0"]), json!([[], null]));
}

#[test]
fn made_up_models_neither_grow_a_view_nor_crowd_out_real_ones() {
    let mut view = view(3600);
    for index in 0..3000 {
        let unknown = record(index / 20, &format!("typo-{}", index % 500), ["a", "b", "c"][index as usize % 3], 1.0);
        view.add(&Record { outcome: Outcome::HttpError, ..unknown }, at(index / 20));
    }
    view.add(&record(150, "real", "a", 100.0), at(150));
    let overview = overview(&view, 150);
    let rows = overview["leaderboard"].as_array().unwrap();
    assert!(view.cells() <= CELLS && rows.len() <= 3 * (MODELS + 1));
    assert!(rows.iter().any(|row| row["model"] == "real") && rows.iter().any(|row| row["model"] == "other"));
    assert_eq!(rows.iter().map(|row| row["requests"].as_u64().unwrap()).sum::<u64>(), 3001);
    assert_eq!(view.requests(true, usize::MAX, at(150)).len(), RECENT_REQUESTS);
}

#[test]
fn lines_are_upstreams_only_while_there_is_one_model() {
    let mut view = view(3600);
    view.add(&record(0, "m", "east", 100.0), at(0));
    assert_eq!(pick(&overview(&view, 0), ["/by", "/series/0/name"]), json!(["upstream", "east"]));
    view.add(&record(0, "n", "east", 100.0), at(0));
    assert_eq!(pick(&overview(&view, 0), ["/by", "/series/1/name"]), json!(["model", "n"]));
}

#[test]
fn a_line_has_a_tail_only_with_enough_samples_and_leaves_cache_hits_out_of_its_medians() {
    let mut view = view(3600);
    (0..=100).for_each(|index| view.add(&record(0, "m", "east", 100.0 + f64::from(index)), at(5)));
    view.add(&Record { cached_tokens: Some(900), ..record(4, "m", "east", 5.0) }, at(5));
    let series = &overview(&view, 5)["series"][0];
    let spreads = json!([{"p50": 150.0, "thin": false, "tail": 195.0}, null, {"p50": 5.0, "thin": true, "tail": null}]);
    assert_eq!(pick(series, ["/points/0/ttft_ms", "/points/1", "/points/2/ttft_ms"]), spreads);
    assert_eq!(series["prompt_medians"], json!([{"prompt_tokens": 1000, "ttft_ms": 150.0, "cached": false}]));
    // 100 ms up to 10^(2 + 1/16), which is 115.5.
    assert_eq!(pick(series, ["/histograms/ttft_ms/1/from", "/histograms/ttft_ms/1/count"]), json!([100.0, 16]));
}

#[test]
fn other_calls_and_records_from_the_future_are_left_out() {
    let mut view = view(3600);
    view.add(&Record { api: Api::Other, ..record(0, "m", "east", 1.0) }, at(0));
    view.add(&record(86_400, "m", "east", 1.0), at(0));
    assert_eq!(overview(&view, 0)["total"]["requests"], 0);
}
