//! Whole runs against simulated providers. Their timing is checked by `.ci/checks/bench.sh`.

use std::time::Duration;

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::plan::Case;
use super::*;
use crate::config::{HeldKey, Upstream, from_toml};
use crate::measure::{Outcome, Record, Source};
use crate::proxy::{Direct, Sent};
use crate::report::{Document, Format};
use crate::sim;

fn plan_for(upstreams: &[Upstream], runs: usize) -> Plan {
    Plan {
        targets: Target::all(upstreams, &["sim".into()]).unwrap(),
        workloads: vec![Workload { name: "long".into(), prompts: vec![Prompt::of_length(2000)] }],
        concurrency: vec![1],
        runs,
        warm_up: 1,
        warm_cache: false,
    }
}

fn provider() -> sim::Provider {
    sim::Provider { models: vec![sim::Model::default()], ..Default::default() }
}

async fn run(providers: Vec<sim::Provider>, adjust: impl FnOnce(Plan) -> Plan) -> Result<Vec<Sample>, String> {
    let running: Vec<_> = providers.into_iter().map(|provider| provider.start().unwrap()).collect();
    let lines = running.iter().enumerate().map(|(index, sim)| format!("upstreams.u{index}.url = '{}'\n", sim.url()));
    let config = from_toml(&lines.collect::<String>()).unwrap();
    let plan = adjust(plan_for(&config.upstreams, 4));
    let (run, progress, mut samples) = (Run::new("here".into(), Timestamp::now()), ProgressBar::hidden(), Vec::new());
    let runner = Runner::new(&plan, &run, Direct::standalone(config).unwrap(), Duration::from_secs(60), &progress);
    runner.run(|sample| samples.push(sample)).await.map(|()| samples)
}

fn as_json(document: &Document) -> Value {
    let mut written = Vec::new();
    document.write(Format::Json, &mut written).unwrap();
    serde_json::from_slice(&written).unwrap()
}

#[tokio::test]
async fn every_dialect_is_found_with_or_without_a_warm_up() {
    for warm_up in [0, 1] {
        let refusing = [vec![], vec!["stream_options"], vec!["max_tokens"], vec!["max_tokens", "stream_options"]];
        let providers = refusing.map(|unsupported| sim::Provider { unsupported, ..provider() });
        let samples = run(providers.into(), |plan| Plan { warm_up, concurrency: vec![2], ..plan }).await.unwrap();
        assert_eq!(samples.len(), 16);
        for Sample { record, target, .. } in samples {
            assert_eq!((record.outcome, record.source), (Outcome::Ok, Source::Bench));
            assert_eq!(record.token_source.unwrap().as_str(), ["reported", "estimated"][target % 2]);
            assert_eq!((record.case.as_deref(), record.app.as_deref()), (Some("long x2"), Some("here")));
        }
    }
}

#[tokio::test]
async fn a_prompt_that_every_dialect_fails_on_does_not_spoil_the_next() {
    let picky = sim::Provider { unsupported: vec!["max_tokens", "top_p"], ..provider() };
    let mut refused = Prompt::tiny();
    refused.options.insert("top_p".into(), 1.into());
    let workloads = vec![Workload { name: "own".into(), prompts: vec![refused, Prompt::tiny()] }];
    let samples = run(vec![picky], |plan| Plan { workloads, warm_up: 0, ..plan }).await.unwrap();
    let statuses: Vec<_> = samples.iter().map(|sample| sample.record.status.unwrap()).collect();
    assert_eq!(statuses, [400, 200, 400, 200]);
}

#[tokio::test]
async fn cold_requests_miss_the_cache_and_their_warm_twins_hit_it() {
    let samples =
        run(vec![provider()], |plan| Plan { warm_cache: true, concurrency: vec![1, 2], ..plan }).await.unwrap();
    assert_eq!(samples.len(), 16);
    for Sample { record, case, .. } in samples {
        assert_eq!(record.cached_tokens > Some(1000), case.warm, "{record:?}");
        assert!(record.input_tokens.unwrap().abs_diff(2000) < 40, "{:?}", record.input_tokens);
    }
}

#[tokio::test]
async fn failures_are_counted_and_never_retried() {
    let noise = Some(sim::Noise { seed: 7, tail: 1.0, failures: 0.5, invalid_tool_calls: 0.0 });
    let samples = run(vec![sim::Provider { noise, ..provider() }], |plan| Plan { runs: 60, ..plan }).await.unwrap();
    let failed = samples.iter().filter(|sample| sample.record.outcome != Outcome::Ok).count();
    assert!(samples.len() == 60 && (20..=40).contains(&failed), "{failed}");
    assert!(samples.iter().any(|sample| sample.record.status == Some(429)));
    assert!(
        samples.iter().all(|sample| sample.record.attempts.len() == 1 && sample.record.outcome != Outcome::Rejected)
    );
}

#[tokio::test]
async fn a_run_stops_early_only_if_no_target_can_work() {
    let without_the_model = sim::Provider::default;
    assert!(
        run(vec![without_the_model()], |plan| plan).await.is_err_and(|error| error.contains("nothing was measured"))
    );
    assert_eq!(run(vec![without_the_model(), provider()], |plan| plan).await.unwrap().len(), 8);
}

/// Results in which each target's run `n` is what its function makes of `n`.
fn results_of(runs: usize, targets: [fn(f64) -> Record; 2]) -> Value {
    let plan = plan_for(&["a", "b"].map(|name| Upstream { name: name.into(), ..Upstream::default() }), 20);
    let case = Case { workload: 0, concurrency: 1, warm: false };
    let sample = |target: usize, n| Sample { target, case, record: targets[target](n as f64), busy: Duration::ZERO };
    let samples: Vec<_> = (0..runs).flat_map(|n| [sample(0, n), sample(1, n)]).collect();
    as_json(&Results::new(&plan, &samples).document(&Run::new("here".into(), Timestamp::UNIX_EPOCH)))
}

fn winners(results: &Value) -> Value {
    results["winners"].as_array().unwrap().iter().map(|row| json!([row["figure"], row["upstream"]])).collect()
}

fn answer(ttft: f64, tps: f64, cost: f64) -> Record {
    let (ttft_ms, e2e) = (Some(ttft), ttft + 100_000.0 / tps);
    let (e2e_ms, e2e_tps) = (Some(e2e), Some(100_000.0 / e2e));
    Record {
        stream: true,
        ttft_ms,
        ttfv_ms: ttft_ms,
        tps: Some(tps),
        e2e_ms,
        e2e_tps,
        cost_usd: Some(cost),
        ..Record::default()
    }
}

#[test]
fn each_figure_has_its_own_winner_or_none() {
    let results = results_of(20, [|n| answer(200.0 + n, 100.0, 0.002), |n| answer(700.0 + n, 200.0, 0.001)]);
    assert_eq!(winners(&results), json!([["first token", "a"], ["speed", "b"], ["total time", null], ["cost", "b"]]));
    assert_eq!((&results["location"], &results["interrupted"]), (&json!("here"), &json!(false)));
}

#[test]
fn a_target_that_mostly_fails_wins_nothing_by_being_quick_when_it_works() {
    let flaky = |n: f64| match n as u32 % 5 {
        0 => answer(10.0, 900.0, 0.001),
        _ => Record {
            stream: true,
            outcome: Outcome::HttpError,
            status: Some(429),
            e2e_ms: Some(1.0),
            ..Record::default()
        },
    };
    let results = results_of(20, [flaky, |_| answer(700.0, 50.0, 0.001)]);
    assert_eq!(winners(&results), json!([["first token", "b"], ["speed", "b"], ["total time", "b"], ["cost", null]]));
    assert_eq!((&results["groups"][0]["errors"], &results["groups"][0]["rate_limited"]), (&json!(16), &json!(16)));
}

#[test]
fn a_verdict_says_when_a_target_that_it_names_mostly_failed() {
    let limited = |n: f64| match n {
        ..3.0 => answer(100.0, 50.0, 0.001),
        _ => Record { stream: true, outcome: Outcome::HttpError, status: Some(429), ..Record::default() },
    };
    let results = results_of(8, [|_| answer(100.0, 50.0, 0.001), limited]);
    assert_eq!(results["winners"][0]["verdict"], "no clear winner: sim on a leads sim on b (failed 5 of 8)");
}

#[test]
fn a_run_cut_short_says_so_and_names_no_winner_on_too_little() {
    let results = results_of(3, [|_| answer(100.0, 200.0, 0.001), |_| answer(900.0, 20.0, 0.009)]);
    assert_eq!(results["interrupted"], true);
    assert!(winners(&results).as_array().unwrap().iter().all(|row| row[1].is_null()));
}

#[test]
fn the_announcement_warns_of_a_gate_that_has_too_few_runs() {
    let gate = ["ttft_p95>500ms", "ttft_p50>1s"].map(|text| text.parse().unwrap());
    let notes = |runs| announce(&plan_for(&[Upstream::default()], runs), &gate).notes;
    assert!(
        matches!(&notes(20)[..], [note] if note.contains("too few for ttft_p95>500ms") && note.contains("--runs 72"))
    );
    assert_eq!(notes(72), [""; 0]);
}

#[test]
fn a_failure_is_explained_without_echoing_a_key() {
    let key = Some(HeldKey { header: http::header::AUTHORIZATION, value: "Bearer hunter2".parse().unwrap() });
    let explain = |message: &str| {
        let record = Record { outcome: Outcome::HttpError, status: Some(400), ..Record::default() };
        let sent = Sent { record, error: Some(json!({"error": {"message": message}}).to_string()) };
        failure(&sent, &Upstream { key: key.clone(), ..Upstream::default() })
    };
    assert_eq!(explain("No such model\u{1b}[2J"), "status 400: `No such model\u{fffd}[2J`");
    assert_eq!([explain("hunter2 is wrong"), explain("Incorrect API key: hu***r2")], ["status 400"; 2]);

    let record = Record { outcome: Outcome::Unreachable, ..Record::default() };
    let sent = Sent { record, error: Some("connection refused".into()) };
    assert_eq!(failure(&sent, &Upstream::default()), "unreachable: `connection refused`");
}
