use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::measure::{Attempt, Outcome, Reason, TokenSource};
use crate::report::Format;
use crate::report::synthetic::{Provider, Traffic, failed};
use crate::wire::Api;

pub fn query(by: &[Dimension]) -> Query {
    let (input, sources) = (Input::Logs(Vec::new()), vec![Source::Traffic]);
    Query { input, sources, period: history::ALL_TIME, filter: Filter::default(), by: by.to_vec(), zone: TimeZone::UTC }
}

/// Stores the records, and gives the report on them as JSON.
pub fn answer(records: &[Record], query: Query, question: &Question) -> Value {
    let (dir, mut json) = (tempfile::tempdir().unwrap(), Vec::new());
    history::append(dir.path(), records).unwrap();
    let query = Query { input: Input::History(dir.path().into()), ..query };
    query.answer(question).unwrap().write(Format::Json, &mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

fn one() -> Record {
    Traffic::new(1).request(&Provider::TYPICAL, 500, 1.0)
}

pub fn pick(row: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|&key| row[key].clone()).collect()
}

#[test]
fn failures_stand_beside_the_percentiles_and_not_in_them() {
    let ok = |ms: f64| Record { ttft_ms: Some(ms), e2e_ms: Some(10.0 * ms), cost_usd: Some(0.01), ..one() };
    let records = [
        Record { cached_tokens: Some(100), tool_calls: Some(4), invalid_tool_calls: Some(1), ..ok(100.0) },
        Record { token_source: Some(TokenSource::Estimated), ..ok(300.0) },
        Record { outcome: Outcome::Truncated, ..ok(200.0) },
        Record { outcome: Outcome::ClientAbort, ..failed(one()) },
        failed(one()),
    ];
    let row = &answer(&records, query(&[Dimension::Model]), &Question::Matrix)["groups"][0];
    assert_eq!(pick(row, &["requests", "error_rate", "client_abort_rate", "no_token"]), json!([5, 0.4, 0.2, 2]));
    assert_eq!(pick(row, &["ttft_p50_ms", "e2e_p50_ms", "cost_per_success_usd"]), json!([200, 2000, 0.015]));
    assert_eq!(pick(row, &["cache_hit_rate", "invalid_tool_calls", "estimated"]), json!([0.333333333, 1, 1]));
    let marks = |mark: &str, key: &str| row[mark].as_array().unwrap().contains(&key.into());
    assert!(
        marks("too_few_samples", "ttft_p99_ms")
            && marks("from_estimates", "tps_p50")
            && !marks("from_estimates", "ttft_p50_ms")
    );
}

#[test]
fn figures_are_marked_as_estimates_from_2_percent_of_the_counts() {
    let (start, by) = (one().time, [Dimension::Model]);
    let sides = [Timestamp::MIN..start, start..Timestamp::MAX].map(|period| (period, Filter::default()));
    for (requests, is_marked) in [(50, true), (51, false)] {
        let mut records = vec![Record { trace_id: Some("t".into()), ..one() }; requests];
        records[0].token_source = Some(TokenSource::Estimated);
        for question in
            [Question::Matrix, Question::Rank(Use::Voice), Question::Compare(sides.clone()), Question::Traces(1)]
        {
            let report = answer(&records, query(&by), &question).to_string();
            assert_eq!(report.contains(r#""from_estimates":[""#), is_marked, "{question:?}");
        }
    }
}

#[test]
fn the_demos_history_is_called_simulated_in_every_report_and_format() {
    let dir = tempfile::tempdir().unwrap();
    let query = Query { input: Input::History(dir.path().into()), ..query(&[Dimension::Model]) };
    crate::demo::prepare_data_dir(Some(dir.path())).unwrap();
    history::append(dir.path(), &[one()]).unwrap();
    let sides = [(); 2].map(|()| (history::ALL_TIME, Filter::default()));
    for question in [Question::Matrix, Question::Rank(Use::Voice), Question::Compare(sides), Question::Traces(1)] {
        let (document, said) = (query.answer(&question).unwrap(), "figures are simulated");
        for (format, said) in [
            (Format::Table, said),
            (Format::Markdown, said),
            (Format::Html, said),
            (Format::Json, r#""simulated": true"#),
        ] {
            let mut written = Vec::new();
            document.write(format, &mut written).unwrap();
            assert!(String::from_utf8(written).unwrap().contains(said), "{question:?} as {format:?}");
        }
    }
    assert_eq!(query.records(|_| {}).unwrap(), [SIMULATED]);
    assert_eq!(answer(&[one()], query, &Question::Matrix)["simulated"], false);
}

#[test]
fn probes_bench_runs_and_other_calls_stay_out_unless_asked_for() {
    let records = [
        one(),
        Record { source: Source::Probe, ..one() },
        Record { source: Source::Bench, ..one() },
        Record { api: Api::Other, ..one() },
    ];
    let count = |query| answer(&records, query, &Question::Matrix)["coverage"]["requests"].clone();
    let all = Query { sources: Source::ALL.to_vec(), ..query(&[Dimension::Api]) };
    assert_eq!([count(query(&[Dimension::Model])), count(all)], [1, 4]);
}

#[test]
fn every_dimension_names_its_group() {
    let record = Record {
        time: "2026-01-05T23:30:00Z".parse().unwrap(),
        app: Some("bot".into()),
        reasoning_effort: Some("low".into()),
        input_tokens: Some(4_001),
        cached_tokens: Some(1_000),
        output_tokens: Some(300),
        in_flight: Some(4),
        ..one()
    };
    let by: Vec<Dimension> = <Dimension as clap::ValueEnum>::value_variants().to_vec();
    let report =
        answer(&[record], Query { zone: TimeZone::fixed(jiff::tz::offset(9)), ..query(&by) }, &Question::Matrix);
    let expected = json!({
        "model": "chat", "upstream": "east", "region": "east", "route": "default", "app": "bot", "prompt": "16k",
        "output": "300", "load": "4 to 15", "cache": "partial", "effort": "low", "hour": "08:00", "weekday": "Tue",
        "day": "2026-01-06", "trace": null, "api": "chat", "outcome": "ok", "run": null, "case": null,
    });
    assert_eq!(by.iter().map(|by| (by.name(), report["groups"][0][by.name()].clone())).collect::<Value>(), expected);
}

#[test]
fn groups_past_the_limit_share_one_row() {
    let mut groups = Groups::<u32>::new(&[Dimension::Model], TimeZone::UTC, 2);
    ["b", "a", "c", "d", "a"]
        .into_iter()
        .for_each(|model| *groups.of(&Record { model: Some(model.into()), ..one() }) += 1);
    let counts: Vec<_> =
        groups.sorted().iter().map(|(key, count)| format!("{} {count}", key[0].text().unwrap())).collect();
    assert_eq!(
        (counts, groups.overflow_note().is_some()),
        (["a 2", "b 1", "(the rest) 2"].map(String::from).into(), true)
    );
}

#[test]
fn filters_and_the_period_choose_the_records_and_the_report_says_what_it_covers() {
    let mut traffic = Traffic::new(1);
    let records: Vec<Record> = (0..300).map(|_| traffic.mixed()).collect();
    let filter = Filter::default().with(Dimension::Upstream, ["us-*", "eu"]).with(Dimension::Model, ["chat"]);
    let period = records[0].time.checked_sub(SignedDuration::from_hours(24)).unwrap()..records[200].time;
    let is_chosen =
        |record: &&Record| record.model.as_deref() == Some("chat") && record.upstream.as_deref() != Some("asia");
    let chosen: Vec<&Record> = records[..200].iter().filter(is_chosen).collect();
    let report = answer(&records, Query { filter, period, ..query(&[Dimension::Model]) }, &Question::Matrix);
    assert_eq!(
        report["coverage"],
        json!({"requests": chosen.len(), "first": chosen[0].time, "last": chosen.last().unwrap().time})
    );
    assert!(report["notes"].to_string().contains("goes back only to 2026-01-05 00:00:00 UTC"));
}

#[test]
fn the_wait_is_split_into_dialling_network_fixed_part_and_prefill() {
    let request = |at: u32| {
        let (uncached, dial) = (u64::from(at % 10) * 2_000, at.is_multiple_of(4).then_some(30.0));
        let spike = if at.is_multiple_of(23) { 5_000.0 } else { 0.0 };
        let mut record = Record { input_tokens: Some(uncached + 7_000), cached_tokens: Some(7_000), ..one() };
        let ttft_ms = Some(2.0 * dial.unwrap_or(0.0) + 30.0 + 200.0 + uncached as f64 * 0.025 + spike);
        record.attempts[0] =
            Attempt { tcp_ms: dial, tls_ms: dial, rtt_ms: Some(30.0), ttft_ms, ..record.attempts[0].clone() };
        record
    };
    let report = answer(&(0..100).map(request).collect::<Vec<_>>(), query(&[Dimension::Hour]), &Question::Matrix);
    let keys = ["dial_rate", "dial_mean_ms", "network_p50_ms", "fixed_ms", "prefill_ms_per_1k"];
    assert_eq!(pick(&report["waits"][0], &keys), json!([0.25, 60, 30, 200, 25]));
}

#[test]
fn prompts_of_one_size_give_no_prefill_figure() {
    let mut traffic = Traffic::new(1);
    let records: Vec<Record> = (0..200).map(|at| traffic.request(&Provider::TYPICAL, 500 + at % 20, 1.0)).collect();
    let report = answer(&records, query(&[Dimension::Model]), &Question::Matrix);
    assert_eq!(pick(&report["waits"][0], &["fixed_ms", "prefill_ms_per_1k"]), json!([null, null]));
}

#[test]
fn a_failure_that_a_failover_hid_is_shown_and_a_stale_connection_is_not() {
    let after = |upstream: &str, reason| {
        let mut record = one();
        record.attempts[0].reason = reason;
        record.attempts.insert(
            0,
            Attempt { upstream: upstream.into(), outcome: Outcome::Unreachable, e2e_ms: 70.0, ..Attempt::default() },
        );
        record
    };
    let report = answer(
        &[after("west", Reason::Failover), after("east", Reason::Reconnect)],
        query(&[Dimension::Model]),
        &Question::Matrix,
    );
    let rows: Vec<Value> = report["failovers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| pick(row, &["upstream", "failed_tries", "time_lost_ms"]))
        .collect();
    assert_eq!((rows, &report["groups"][0]["retry_rate"]), (vec![json!(["west", 1, 70])], &json!(1)));
}

#[test]
fn a_trace_adds_up_its_calls() {
    let call = |second, ttft_ms, e2e_ms| {
        let time = Timestamp::from_second(second).unwrap();
        Record { time, trace_id: Some("t".into()), ttft_ms, e2e_ms: Some(e2e_ms), ..one() }
    };
    let records = [call(10, Some(300.0), 1_000.0), call(12, None, 700.0), call(15, Some(200.0), 500.0), one()];
    let report = answer(&records, query(&[Dimension::Trace]), &Question::Traces(5));
    assert_eq!(
        pick(&report["traces"][0], &["trace", "calls", "wait_ms", "e2e_ms", "span_ms"]),
        json!(["t", 3, 1200, 2200, 5500])
    );
    assert!(report["notes"].to_string().contains("1 request sent without a traceparent"));
}
