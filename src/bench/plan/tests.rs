use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::config::from_toml;

fn plan(runs: usize, concurrency: &[usize], warm_cache: bool) -> Plan {
    let config = from_toml(
        r#"upstreams.a = { url = "http://h", models.m = { input_price = 2, cache_write_price = 4, output_price = 10 } }
           upstreams.b = { url = "http://h", serves = ["m"] }"#,
    );
    let prompt = Prompt { max_input_tokens: 1000, ..Prompt::from_user("Hello", 500) };
    Plan {
        targets: Target::all(&config.unwrap().upstreams, &["m".into(), "n".into()]).unwrap(),
        workloads: vec![Workload { name: "w".into(), prompts: vec![prompt] }],
        concurrency: concurrency.to_vec(),
        runs,
        warm_up: 1,
        warm_cache,
    }
}

#[test]
fn a_model_is_asked_only_where_it_is_served() {
    let labels: Vec<_> = plan(1, &[1], false).targets.iter().map(Target::label).collect();
    assert_eq!(labels, ["m on a", "m on b", "n on a"]);
}

#[test]
fn every_round_has_every_target_and_none_always_goes_first() {
    let turns = plan(300, &[1], false).turns(&mut SmallRng::seed_from_u64(1));
    let mut first = [0; 3];
    for (round, turns) in turns.chunks(3).enumerate() {
        assert_eq!(turns.iter().map(|turn| 1 << turn.target).sum::<u32>(), 0b111);
        assert!(turns.iter().all(|turn| turn.runs == (round..round + 1)));
        first[turns[0].target] += 1;
    }
    assert!(first.iter().all(|count| (70..130).contains(count)), "{first:?}");
}

#[test]
fn the_turns_hold_exactly_the_requests_that_were_announced() {
    let plan = plan(20, &[1, 4, 32], true);
    let turns = plan.turns(&mut SmallRng::seed_from_u64(2));
    assert_eq!((plan.measured_requests(), plan.warm_up_requests()), (3 * 2 * (20 + 20 + 32), 3 * 32));
    assert_eq!(turns.iter().map(|turn| turn.runs.len()).sum::<usize>(), plan.measured_requests());
    assert!(turns.iter().all(|turn| turn.runs.len() % turn.case.concurrency == 0));
    for pair in turns.chunks(2) {
        assert_eq!(pair[1], Turn { case: Case { warm: true, ..pair[0].case }, ..pair[0].clone() });
    }
}

#[test]
fn the_cost_bound_takes_the_dearest_input_price_and_full_answers() {
    let plan = Plan { warm_up: 0, ..plan(10, &[1], false) };
    assert!((plan.most_cost(&plan.targets[0]).unwrap() - 10.0 * (0.004 + 0.005)).abs() < 1e-12);
    assert_eq!(plan.most_cost(&plan.targets[1]), None);
}

#[test]
fn a_run_has_a_bounded_size() {
    assert!(plan(60_000, &[1], false).within_bounds().is_ok() && plan(70_000, &[1], false).within_bounds().is_err());
}
