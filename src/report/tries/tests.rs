use serde_json::{Value, json};

use super::*;
use crate::report::query::tests::{answer, pick, query};
use crate::report::synthetic::{Provider, Traffic};
use crate::report::{Dimension, Filter, Query, Question, Use};

const EAST: Provider = Provider { fixed_ms: 100.0, ..Provider::TYPICAL };
const WEST: Provider = Provider { upstream: "west", fixed_ms: 200.0, ..EAST };

/// The same answer, started a second late because a first try at `east` came to `outcome`.
fn rescued(mut record: Record, outcome: Outcome) -> Record {
    let reason = if outcome == Outcome::Cancelled { Reason::Hedge } else { Reason::Failover };
    (record.attempts[0].reason, record.attempts[0].start_ms) = (reason, 1_000.0);
    record.attempts.insert(0, Attempt { upstream: "east".into(), outcome, e2e_ms: 1_000.0, ..Attempt::default() });
    let [ttft_ms, ttfv_ms, e2e_ms] = [record.ttft_ms, record.ttfv_ms, record.e2e_ms].map(|ms| Some(ms? + 1_000.0));
    let e2e_tps = record.output_tokens.zip(e2e_ms).map(|(tokens, ms)| tokens as f64 / ms * 1e3);
    Record { ttft_ms, ttfv_ms, e2e_ms, e2e_tps, ..record }
}

/// 400 requests, sent first to `east` and `west` in turn. Half of `east`'s come to `outcome`, starting with the first.
fn troubled(traffic: &mut Traffic, outcome: Outcome) -> Vec<Record> {
    let request = |at: usize| {
        let record = traffic.request(if at % 4 == 2 { &EAST } else { &WEST }, 200, 1.0);
        if at.is_multiple_of(4) { rescued(record, outcome) } else { record }
    };
    (0..400).map(request).collect()
}

#[test]
fn a_lost_hedge_counts_for_the_upstream_that_was_late_and_its_wait_not_for_the_rescuer() {
    let records = troubled(&mut Traffic::new(1), Outcome::Cancelled);
    for by in [Dimension::Upstream, Dimension::Region] {
        let report = answer(&records, query(&[by]), &Question::Matrix);
        let keys = ["requests", "errors", "no_token", "hedged", "lost_hedges", "input_tokens"];
        assert_eq!(pick(&report["groups"][0], &keys), json!([200, 0, 100, 100, 100, 20_000]));
        assert_eq!(pick(&report["groups"][1], &keys), json!([300, 0, 0, 0, null, 60_000]));
        assert!(report["groups"][1]["ttft_p95_ms"].as_f64().unwrap() < 600.0);
        assert_eq!(report["coverage"]["requests"], 400);
        assert_eq!(
            pick(&report["failovers"][0], &["upstream", "lost_hedges", "lost_share"]),
            json!(["east", 100, 0.5])
        );
    }
}

#[test]
fn a_model_keeps_the_whole_wait_unless_an_upstream_is_asked_about() {
    let records = troubled(&mut Traffic::new(1), Outcome::Timeout);
    let row = |upstreams: &[&str]| {
        let filter = Filter::default().with(Dimension::Upstream, upstreams.iter().copied());
        answer(&records, Query { filter, ..query(&[Dimension::Model]) }, &Question::Matrix)["groups"][0].clone()
    };
    let (all, east, west) = (row(&[]), row(&["east"]), row(&["west"]));
    let keys = ["requests", "error_rate", "retry_rate"];
    assert_eq!(
        [&all, &east, &west].map(|row| pick(row, &keys)),
        [json!([400, 0, 0.25]), json!([200, 0.5, 0.5]), json!([300, 0, 0])]
    );
    assert!(all["ttft_p95_ms"].as_f64() > Some(1_000.0) && west["ttft_p95_ms"].as_f64() < Some(600.0));
}

#[test]
fn the_answering_try_has_the_figures_that_it_would_have_had_alone() {
    let alone = Traffic::new(1).request(&WEST, 200, 1.0);
    let own = tries(&rescued(alone.clone(), Outcome::Timeout), &Regions::default()).last().unwrap().record;
    assert_eq!((own.ttft_ms, own.ttfv_ms, own.e2e_ms), (alone.ttft_ms, alone.ttfv_ms, alone.e2e_ms));
    assert!((own.e2e_tps.unwrap() - alone.e2e_tps.unwrap()).abs() < 0.001);
}

#[test]
fn an_upstream_that_hedges_keep_rescuing_is_not_the_best() {
    let records = troubled(&mut Traffic::new(1), Outcome::Cancelled);
    for purpose in [Use::Voice, Use::Chat, Use::Batch] {
        let report = answer(&records, query(&[Dimension::Upstream]), &Question::Rank(purpose));
        let rows = [0, 1].map(|at| pick(&report["ranking"][at], &["upstream", "requests", "miss_rate", "lost_hedges"]));
        assert_eq!(report["winner"]["upstream"], "west");
        assert_eq!(rows, [json!(["west", 200, 0, null]), json!(["east", 200, 0.5, 100])]);
    }
}

#[test]
fn a_first_try_that_beat_its_hedge_counts_with_its_own_time_and_the_hedge_not_at_all() {
    let mut traffic = Traffic::new(1);
    let mut hedged = || {
        let mut record = traffic.request(&EAST, 200, 20.0);
        let (reason, outcome) = (Reason::Hedge, Outcome::Cancelled);
        record.attempts.push(Attempt { upstream: "west".into(), reason, outcome, e2e_ms: 5.0, ..Attempt::default() });
        record
    };
    let records: Vec<Record> = (0..20).map(|_| hedged()).collect();
    let [matrix, ranking] = [(Question::Matrix, "groups"), (Question::Rank(Use::Voice), "ranking")]
        .map(|(question, table)| answer(&records, query(&[Dimension::Upstream]), &question)[table].clone());
    assert_eq!(pick(&matrix[0], &["requests", "hedged", "lost_hedges"]), json!([20, 20, 0]));
    assert_eq!(pick(&ranking[0], &["matched", "miss_rate", "within_target"]), json!([20, 0, 0]));
    assert!(matrix[1].is_null() && ranking[1].is_null());
}

#[test]
fn a_comparison_blames_the_upstream_that_failed_and_not_its_rescuer() {
    for (outcome, figure) in [(Outcome::Timeout, "error_rate"), (Outcome::Cancelled, "no_token_rate")] {
        let mut traffic = Traffic::new(1);
        let mut records: Vec<Record> = (0..400).map(|at| traffic.request(&[EAST, WEST][at % 2], 200, 1.0)).collect();
        let (start, split) = (records[0].time, traffic.now);
        records.extend(troubled(&mut traffic, outcome));
        let question = Question::Compare([start..split, split..traffic.now].map(|period| (period, Filter::default())));
        for by in [Dimension::Upstream, Dimension::Region] {
            let report = answer(&records, query(&[by]), &question);
            let changed =
                report["changes"].as_array().unwrap().iter().filter(|row| row["verdict"] != "no clear change");
            let changed: Value = changed.map(|row| pick(row, &[&by.name(), "figure", "after", "verdict"])).collect();
            assert_eq!(changed, json!([["east", figure, 0.5, "worse"]]));
            assert_eq!(report["after"]["requests"], 400);
        }
    }
}
