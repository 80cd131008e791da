//! Who gets a request while everyone is healthy, and what the router says about it.

use super::*;
use crate::config::{Model, Prices, Slo};
use crate::route::kind::MOST_KINDS;

/// `a` is the cheapest, and each after it costs more.
fn priced(names: &str, slo: Slo) -> Rig {
    let mut config = pool(names, Objective::Cost);
    config.routes[0].slo = slo;
    for (upstream, input) in config.upstreams.iter_mut().zip([1.0, 2.0, 3.0]) {
        let prices = Prices { input, cached_input: input, cache_write: input, output: input };
        upstream.models.insert("m".into(), Model { name: None, prices: Some(prices) });
    }
    Rig::new(&config)
}

fn ttft_p95(millis: u64) -> Slo {
    Slo { ttft_p95: Some(Duration::from_millis(millis)), ..Slo::default() }
}

#[test]
fn order_ignores_speed() {
    assert_eq!(Rig::new(&pool("ab", Objective::Order)).count_to_a(&ask(), waits(900, 100)), 100);
}

#[test]
fn cost_takes_the_cheapest_that_meets_the_slo_and_follows_changes() {
    let mut rig = priced("ab", ttft_p95(500));
    rig.count_to_a(&ask(), waits(350, 100));
    assert_eq!(rig.count_to_a(&ask(), waits(350, 100)), 100);
    assert!(rig.count_to_a(&ask(), waits(1500, 100)) <= 8);
    rig.count_to_a(&ask(), waits(350, 100));
    assert!(rig.count_to_a(&ask(), waits(350, 100)) >= 95);
}

#[test]
fn cost_passes_over_the_fastest_for_a_cheaper_one_that_is_fast_enough() {
    let mut rig = priced("abc", ttft_p95(500));
    let wait = |name: &str| [900, 300, 50][usize::from(name.as_bytes()[0] - b'a')];
    assert!((0..200).filter(|_| rig.serve(&ask(), wait).0 == "b").count() >= 180);
}

#[test]
fn cost_takes_the_fastest_when_none_meets_the_slo() {
    assert!(priced("ab", ttft_p95(100)).count_to_a(&ask(), waits(900, 400)) <= 6);
}

#[test]
fn cost_without_an_slo_takes_the_cheapest() {
    assert_eq!(priced("ab", Slo::default()).count_to_a(&ask(), waits(9000, 100)), 100);
}

#[test]
fn every_kind_of_slo_is_judged() {
    let (half_a_second, none) = (Some(Duration::from_millis(500)), Slo::default());
    assert!(priced("ab", Slo { ttfv_p95: half_a_second, ..none }).count_to_a(&ask(), waits(900, 100)) <= 6);
    // An answer streams for 200 ms.
    assert!(priced("ab", Slo { e2e_p95: half_a_second, ..none }).count_to_a(&ask(), waits(450, 50)) <= 12);

    let mut rig = priced("ab", Slo { tps_p5: Some(50.0), ..none });
    let mut serve = || {
        let (_, choice) = rig.begin(&ask());
        let tps = if choice.upstream == "a" { 20 } else { 200 };
        rig.router.first_token(&choice.ticket, rig.now);
        rig.pass(20_000 / tps);
        rig.end(choice, &Report { tps: Some(tps as f64), ..ANSWERED }).0
    };
    assert!((0..100).filter(|_| serve() == "a").count() <= 6);
}

#[test]
fn tps_is_not_fooled_by_an_answer_that_comes_in_one_burst() {
    let mut rig = Rig::new(&pool("ab", Objective::Tps));
    let mut serve = || {
        let (_, choice) = rig.begin(&ask());
        if choice.upstream == "b" {
            return rig.answer(choice, 100).0;
        }
        rig.pass(2000);
        rig.router.first_token(&choice.ticket, rig.now);
        rig.end(choice, &Report { tps: None, ..ANSWERED }).0
    };
    assert!((0..100).filter(|_| serve() == "a").count() <= 3);
}

#[test]
fn models_and_efforts_are_learned_apart() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    assert!(rig.count_to_a(&ask(), waits(100, 400)) >= 95);
    assert!(rig.count_to_a(&Demand { model: Some("other"), ..ask() }, waits(400, 100)) <= 5);
    assert!(rig.count_to_a(&Demand { reasoning_effort: Some("high"), ..ask() }, waits(9000, 3000)) <= 5);
    assert!(rig.count_to_a(&ask(), waits(100, 400)) >= 95);
}

#[test]
fn a_recovery_seen_by_one_model_brings_the_others_back() {
    let (mut rig, rare) = (Rig::new(&pool("ab", Objective::Ttft)), Demand { model: Some("rare"), ..ask() });
    for a in [100, 2000] {
        rig.count_to_a(&rare, waits(a, 300));
        rig.count_to_a(&ask(), waits(a, 300));
    }
    while rig.count_to_a(&ask(), waits(100, 300)) < 90 {}
    assert!(rig.count_to_a(&rare, waits(100, 300)) >= 90);
}

#[test]
fn a_dial_is_left_out_of_what_is_learned_and_added_back_while_no_connection_is_open() {
    let mut rig = Rig::new(&pool("a", Objective::Ttft));
    for _ in 0..50 {
        let (_, choice) = rig.begin(&ask());
        rig.router.dialled(&choice.ticket, Duration::from_millis(300));
        rig.answer(choice, 400);
    }
    let [warm, cold] =
        [true, false].map(|is_warm| rig.begin(&Demand { warm: &|_| is_warm, ..ask() }).1.predicted.unwrap());
    assert!((98..=104).contains(&warm.as_millis()) && (398..=404).contains(&cold.as_millis()), "{warm:?} {cold:?}");
}

#[test]
fn made_up_model_names_push_out_only_each_other() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    rig.count_to_a(&ask(), waits(100, 400));
    let (mut plan, evicted) = rig.begin(&Demand { model: Some("evicted while open"), ..ask() });
    for number in 0..2000 {
        let junk = Demand { model: Some(&format!("junk {number}")), ..ask() };
        // Some servers accept any name.
        if number % 2 == 0 {
            rig.serve(&junk, waits(1, 1)).0
        } else {
            rig.fail(&junk, &refused(404, None))
        };
    }
    assert_eq!(rig.router.kinds.iter().count(), MOST_KINDS);
    let a = rig.view(0);
    assert_eq!((a.predictions[0].model.as_deref(), a.health), (Some("m"), Condition::Healthy));
    assert!(a.predictions[0].samples >= 95);

    let second = rig.next(&mut plan, Next::Failover).unwrap();
    rig.answer(evicted, 100);
    rig.answer(second, 100);
    assert_eq!(rig.view(0).in_flight + rig.view(1).in_flight, 0);
}

#[test]
fn the_explanation_gives_predictions_shares_and_health() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    assert_eq!((rig.view(0).share, rig.router.idle_for("a", "m", rig.now)), (None, None));
    rig.count_to_a(&ask(), waits(100, 400));
    let json = serde_json::to_value(rig.router.explain(rig.now)).unwrap();
    let (a, b) = (&json["routes"][0]["upstreams"][0], &json["routes"][0]["upstreams"][1]);
    assert_eq!(
        (&a["name"], &a["health"], &a["predictions"][0]["tps"]),
        (&"a".into(), &"healthy".into(), &100.0.into())
    );
    for (figure, expected) in [
        (&a["share"], 0.97),
        (&a["predictions"][0]["ttft_ms"], 100.0),
        (&a["predictions"][0]["ttfv_ms"], 100.0),
        (&a["predictions"][0]["e2e_ms"], 300.0),
        (&b["predictions"][0]["ttft_ms"], 420.0),
    ] {
        assert!((figure.as_f64().unwrap() / expected - 1.0).abs() < 0.05, "{figure} should be near {expected}");
    }
    assert_eq!(rig.router.idle_for("a", "m", rig.now), Some(Duration::from_millis(300)));
}

#[test]
fn a_reload_keeps_what_was_learned_and_open_requests_keep_their_route() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    rig.count_to_a(&ask(), waits(100, 400));
    let (mut plan, open) = rig.begin(&ask());
    rig.router.reconfigure(&pool("ca", Objective::Ttft));
    assert_eq!((rig.view(1).in_flight, rig.view(1).predictions[0].samples > 90), (1, true));
    assert_eq!(rig.end(open, &refused(500, None)).0, "a");
    assert_eq!(rig.next(&mut plan, Next::Failover).unwrap().upstream, "b");
    assert!(rig.next(&mut plan, Next::Failover).is_none());
    let names: Vec<Text> = rig.router.upstream_states(rig.now).into_iter().map(|state| state.name).collect();
    assert_eq!(names, ["c", "a"]);
}
