use serde_json::{Value, json};

use super::*;
use crate::measure::{Attempt, Reason};
use crate::report::Question;
use crate::report::query::tests::{answer, pick, query};
use crate::report::synthetic::{Provider, Traffic, failed};

const EAST: Provider = Provider::TYPICAL;
const WEST: Provider = Provider { upstream: "west", ..EAST };

fn requests(provider: Provider, count: usize, prompt_tokens: u64) -> Vec<Record> {
    let mut traffic = Traffic::new(prompt_tokens + provider.upstream.bytes().map(u64::from).sum::<u64>());
    (0..count).map(|_| traffic.request(&provider, prompt_tokens, 1.0)).collect()
}

fn rank(purpose: Use, records: &[Vec<Record>]) -> Value {
    answer(&records.concat(), query(&[Dimension::Upstream]), &Question::Rank(purpose))
}

fn best(purpose: Use, records: &[Vec<Record>]) -> Value {
    rank(purpose, records)["winner"]["upstream"].clone()
}

#[test]
fn each_use_has_its_own_winner() {
    let thinker = Provider { upstream: "thinker", fixed_ms: 80.0, reasoning_ms: 2_000.0, ..EAST };
    let talker = Provider { upstream: "talker", fixed_ms: 150.0, ..EAST };
    let worker = Provider { upstream: "worker", fixed_ms: 600.0, tps: 500.0, usd_per_million: 1.0, ..EAST };
    let records = [thinker, talker, worker].map(|provider| requests(provider, 200, 200));
    assert_eq!(
        [Use::Voice, Use::Chat, Use::Batch].map(|purpose| best(purpose, &records)),
        ["talker", "thinker", "worker"]
    );
    assert_eq!(rank(Use::Voice, &records)["ranking"][0]["meets_target"], "yes");
}

#[test]
fn equal_candidates_and_thin_data_have_no_clear_winner() {
    let slow = Provider { fixed_ms: 900.0, ..WEST };
    for records in
        [[requests(EAST, 300, 200), requests(WEST, 300, 200)], [requests(EAST, 15, 200), requests(slow, 15, 200)]]
    {
        let report = rank(Use::Voice, &records);
        assert!(report["winner"].is_null() && report["findings"][0].as_str().unwrap().starts_with("No clear winner"));
    }
}

#[test]
fn the_faster_candidate_wins_although_it_got_the_long_prompts() {
    let slow = Provider { fixed_ms: 420.0, ..WEST };
    let records =
        [requests(EAST, 300, 200), requests(EAST, 700, 12_000), requests(slow, 950, 200), requests(slow, 50, 12_000)];
    assert_eq!(best(Use::Chat, &records), "east");
}

#[test]
fn cache_hits_do_not_flatter_a_candidate() {
    let cached = |record: Record| Record { cached_tokens: Some(8_000), ttfv_ms: Some(50.0), ..record };
    let slow = Provider { fixed_ms: 1_200.0, ..WEST };
    let records = [
        requests(EAST, 100, 8_000),
        requests(slow, 100, 8_000),
        requests(slow, 2_500, 8_000).into_iter().map(cached).collect(),
    ];
    assert_eq!(best(Use::Voice, &records), "east");
}

#[test]
fn a_candidate_with_unlike_prompts_is_listed_but_not_ranked() {
    let odd = Provider { upstream: "odd", ..EAST };
    let report = rank(Use::Chat, &[requests(EAST, 50, 200), requests(WEST, 50, 200), requests(odd, 200, 9_000)]);
    assert_eq!((&report["ranking"][2]["upstream"], &report["ranking"][2]["rank"]), (&"odd".into(), &Value::Null));
}

#[test]
fn a_failover_counts_against_the_upstream_that_failed_and_not_its_rescuer() {
    let rescued = |mut record: Record| {
        record.attempts[0].reason = Reason::Failover;
        record.attempts.insert(0, Attempt { upstream: "west".into(), outcome: Outcome::Timeout, ..Attempt::default() });
        Record { ttfv_ms: Some(30_000.0), ..record }
    };
    let quick = Provider { fixed_ms: 50.0, ..WEST };
    let report = rank(
        Use::Voice,
        &[
            requests(EAST, 100, 200),
            requests(quick, 150, 200),
            requests(EAST, 50, 200).into_iter().map(rescued).collect(),
        ],
    );
    assert_eq!(report["winner"]["upstream"], "east");
    assert!(report["ranking"][0]["ttfv_p95_ms"].as_f64().unwrap() < 1_000.0);
    assert_eq!(report["ranking"][1]["miss_rate"], 0.25);
}

#[test]
fn only_the_upstreams_failures_are_misses() {
    let ending = |status, outcome, waited| {
        let record = failed(requests(EAST, 1, 200).remove(0));
        vec![Record { status, outcome, e2e_ms: Some(waited), ..record }]
    };
    let misses = [ending(Some(429), Outcome::HttpError, 5.0), ending(None, Outcome::ClientAbort, 900.0)];
    let others = [ending(Some(400), Outcome::HttpError, 5.0), ending(None, Outcome::ClientAbort, 100.0)];
    let report = rank(Use::Voice, &[requests(EAST, 98, 200), misses.concat(), others.concat()]);
    assert_eq!(report["ranking"][0]["miss_rate"], 0.02);
}

#[test]
fn stalls_lose_a_chat_that_starts_sooner() {
    let stalling = requests(Provider { fixed_ms: 100.0, ..WEST }, 100, 200)
        .into_iter()
        .map(|record| Record { max_gap_ms: Some(1_500.0), ..record });
    assert_eq!(best(Use::Chat, &[requests(EAST, 100, 200), stalling.collect()]), "east");
}

#[test]
fn batch_weighs_cost_against_time_and_goes_by_time_without_prices() {
    let dear = Provider { tps: 160.0, usd_per_million: 20.0, ..WEST };
    let records = [requests(EAST, 100, 200), requests(dear, 100, 200)];
    let report = rank(Use::Batch, &records);
    assert_eq!(report["winner"]["upstream"], "east");
    assert_eq!(report["findings"].as_array().unwrap()[1..], ["The fastest is west. The cheapest is east."]);
    let unpriced =
        records.map(|records| records.into_iter().map(|record| Record { cost_usd: None, ..record }).collect());
    assert_eq!(best(Use::Batch, &unpriced), "west");
}

#[test]
fn the_best_model_is_named_even_if_its_upstreams_are_level() {
    let slow = Provider { model: "slow", fixed_ms: 900.0, ..EAST };
    let records = [EAST, WEST, slow].map(|provider| requests(provider, 100, 200)).concat();
    let report = answer(&records, query(&[Dimension::Model, Dimension::Upstream]), &Question::Rank(Use::Chat));
    assert_eq!((&report["winner"], &report["best_model"]), (&Value::Null, &"chat".into()));
    assert_eq!(report["findings"][0], "The best model for chat is chat, over all its rows. The next is slow.");
}

/// `east` is quicker with short prompts, and far slower with long ones.
fn mostly_won_by_west(short: usize, long: usize) -> Vec<Record> {
    let east = Provider { fixed_ms: 50.0, prefill_ms_per_1k: 400.0, ..EAST };
    let west = Provider { prefill_ms_per_1k: 5.0, ..WEST };
    [east, west].map(|provider| [requests(provider, short, 300), requests(provider, long, 10_000)].concat()).concat()
}

#[test]
fn newcomers_with_only_short_prompts_do_not_take_the_long_ones_from_the_others() {
    for (short, long, newcomers, each) in
        [(100, 900, 1, 10), (850, 150, 1, 10), (100, 900, 3, 10), (100, 900, 1, 3_000)]
    {
        let mut records = vec![mostly_won_by_west(short, long)];
        let names = &["x", "y", "z"][..newcomers];
        records.extend(names.iter().map(|&upstream| requests(Provider { upstream, ..EAST }, each, 300)));
        let report = rank(Use::Voice, &records);
        assert_eq!(report["winner"]["upstream"], "west", "{short} {long} {newcomers} {each}");
        let rows = [1, 2].map(|at| pick(&report["ranking"][at], &["rank", "upstream", "matched"]));
        assert_eq!(rows, [json!([2, "east", 1_000]), json!([null, "x", each])]);
        assert!(report["notes"].to_string().contains(&format!("traffic has: {}.", names.join(", "))));
    }
}

#[test]
fn two_candidates_with_little_in_common_are_compared_on_that_and_the_rest_is_named() {
    let slow = Provider { fixed_ms: 900.0, ..WEST };
    let records =
        [requests(EAST, 100, 200), requests(EAST, 900, 9_000), requests(slow, 100, 200), requests(slow, 300, 900)];
    let report = rank(Use::Chat, &records);
    assert_eq!(pick(&report["ranking"][0], &["upstream", "requests", "matched"]), json!(["east", 1_000, 100]));
    assert_eq!(
        report["findings"][1],
        "The ranking leaves out 1,200 requests of kinds that not every ranked candidate has, most often uncached \
         prompts of 8,001 to 16,000 tokens. east loses the most: 90.0% of its successful requests."
    );
}

#[test]
fn a_candidate_with_too_few_samples_is_sorted_last_but_still_casts_doubt() {
    let (lucky, slow) = (Provider { upstream: "lucky", fixed_ms: 50.0, ..EAST }, Provider { fixed_ms: 900.0, ..WEST });
    let report = rank(Use::Voice, &[requests(EAST, 200, 200), requests(slow, 200, 200), requests(lucky, 20, 200)]);
    assert_eq!([0, 1, 2].map(|at| report["ranking"][at]["upstream"].clone()), ["east", "west", "lucky"]);
    let finding = report["findings"][0].as_str().unwrap();
    assert!(report["winner"].is_null() && finding.contains("east leads") && finding.contains("lucky may be better"));
}
