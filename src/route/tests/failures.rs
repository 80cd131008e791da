//! Ejection, cooldowns, budgets and hedges.

use super::*;

fn in_order() -> Rig {
    Rig::new(&pool("ab", Objective::Order))
}

fn eject_a(rig: &mut Rig) {
    (0..5).for_each(|_| assert_eq!(rig.fail(&ask(), &refused(500, None)), "a"));
    assert_eq!((rig.peek(&ask()).as_str(), rig.view(0).health), ("b", Condition::Ejected));
}

#[test]
fn an_ejected_upstream_gets_one_trial_after_each_pause_and_pauses_double() {
    let mut rig = in_order();
    rig.serve(&ask(), waits(10, 10));
    eject_a(&mut rig);
    for pause in [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000] {
        rig.pass(pause * 7 / 10);
        assert_eq!(rig.peek(&ask()), "b");
        rig.pass(pause * 3 / 10);
        let (_, trial) = rig.begin(&ask());
        assert_eq!((rig.peek(&ask()).as_str(), rig.view(0).health), ("b", Condition::Trial));
        assert_eq!(rig.end(trial, &refused(500, None)), ("a".into(), Reason::Explore));
    }
    rig.pass(30_000);
    assert_eq!(rig.count_to_a(&ask(), waits(10, 10)), 100);
    assert!(!rig.router.upstream_states(rig.now)[0].ejected);
}

#[test]
fn a_trial_whose_client_leaves_makes_way_for_another() {
    let mut rig = in_order();
    rig.serve(&ask(), waits(10, 10));
    eject_a(&mut rig);
    rig.pass(1000);
    assert_eq!([(); 2].map(|()| rig.fail(&ask(), &ended(Outcome::ClientAbort))), ["a", "a"]);
}

#[test]
fn slow_failures_at_a_low_rate_are_not_tried_by_every_request() {
    let mut rig = in_order();
    let mut request = || {
        let (_, choice) = rig.begin(&ask());
        let went_to = if choice.upstream == "b" {
            rig.answer(choice, 100)
        } else {
            rig.pass(5000);
            rig.end(choice, &ended(Outcome::Unreachable))
        };
        rig.pass(60_000);
        went_to.0
    };
    assert!((6..=12).contains(&(0..120).filter(|_| request() == "a").count()));
}

#[test]
fn errors_eject_one_model_and_no_connection_ejects_them_all() {
    let (mut rig, other) = (in_order(), Demand { model: Some("other"), ..ask() });
    (0..5).for_each(|_| assert_eq!(rig.fail(&ask(), &refused(500, None)), "a"));
    assert_eq!([rig.peek(&ask()), rig.peek(&other)], ["b", "a"]);

    let mut rig = in_order();
    (0..3).for_each(|_| assert_eq!(rig.fail(&ask(), &ended(Outcome::Unreachable)), "a"));
    assert_eq!(rig.peek(&other), "b");
}

#[test]
fn errors_across_real_models_eject_the_whole_upstream() {
    let (mut rig, models) = (in_order(), ["1", "2", "3", "4", "5", "6", "7"]);
    let demands = models.map(|model| Demand { model: Some(model), ..ask() });
    demands.iter().for_each(|demand| drop(rig.serve(demand, waits(10, 10))));
    assert_eq!(demands.map(|demand| rig.fail(&demand, &refused(503, None))), ["a", "a", "a", "a", "a", "a", "b"]);
}

#[test]
fn answers_that_keep_breaking_eject_although_they_begin_well() {
    let mut rig = in_order();
    for _ in 0..5 {
        let (_, choice) = rig.begin(&ask());
        rig.router.first_token(&choice.ticket, rig.now);
        rig.end(choice, &ended(Outcome::Truncated));
    }
    assert_eq!(rig.peek(&ask()), "b");
}

#[test]
fn a_client_s_own_mistakes_do_not_count() {
    let mut rig = in_order();
    for report in [refused(400, None), refused(422, Some(30)), ended(Outcome::ClientAbort), ended(Outcome::Cancelled)] {
        (0..20).for_each(|_| assert_eq!(rig.fail(&ask(), &report), "a"));
    }
}

#[test]
fn retry_after_is_honoured_for_that_model_and_is_capped() {
    for (asked, pause) in [(30, 30_000), (u64::MAX, 3_600_000)] {
        let mut rig = in_order();
        rig.serve(&ask(), waits(10, 10));
        rig.fail(&ask(), &refused(429, Some(asked)));
        rig.pass(pause - 1);
        assert_eq!([rig.peek(&ask()), rig.peek(&Demand { model: Some("other"), ..ask() })], ["b", "a"]);
        assert_eq!((rig.view(0).health, rig.view(0).available_in_ms), (Condition::CoolingDown, Some(1.0)));

        let (mut plan, _) = rig.begin(&ask());
        assert!(rig.next(&mut plan, Next::Failover).is_none());
        rig.pass(2);
        assert_eq!(rig.peek(&ask()), "a");
    }
}

#[test]
fn one_client_s_limit_is_its_own() {
    let mut config = pool("ab", Objective::Order);
    config.upstreams.iter_mut().for_each(|upstream| (upstream.key, upstream.pass_client_key) = (None, true));
    let mut rig = Rig::new(&config);
    let client = |credential| Demand { credential, ..ask() };
    for credential in 1..50 {
        let report = [refused(429, Some(30)), refused(429, None), refused(401, None)][credential as usize % 3];
        assert_eq!(rig.fail(&client(credential), &report), "a");
    }
    assert_eq!([3, 4, 5, 99].map(|credential| rig.peek(&client(credential))), ["b", "b", "a", "a"]);

    // An overload is everyone's.
    rig.fail(&client(99), &refused(503, Some(30)));
    assert_eq!(rig.peek(&client(100)), "b");
}

#[test]
fn a_total_outage_still_tries_one_and_spends_only_the_budget() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    let mut retries = 0;
    for _ in 0..100 {
        let (mut plan, first) = rig.begin(&ask());
        rig.end(first, &refused(503, None));
        retries +=
            rig.next(&mut plan, Next::Failover).map(|second| rig.end(second, &refused(503, None))).iter().count();
    }
    assert_eq!(retries, 39, "20 at the start, and 0.2 for each request but the first, when the bucket was full");

    let (mut plan, first) = rig.begin(&ask());
    rig.end(first, &ended(Outcome::Unreachable));
    let left = rig.router.explain(rig.now).routes[0].retries_left;
    assert!(rig.next(&mut plan, Next::FailedDial).is_some());
    assert_eq!(rig.router.explain(rig.now).routes[0].retries_left, left);
}

#[test]
fn order_leaves_a_flaky_upstream_before_the_budget_runs_out() {
    let mut rig = in_order();
    for number in 0..500 {
        let (mut plan, mut choice) = rig.begin(&ask());
        if choice.upstream == "a" && number % 2 == 0 {
            rig.end(choice, &refused(500, None));
            choice = rig.next(&mut plan, Next::Failover).expect("a retry");
        }
        rig.answer(choice, 10);
    }
}

#[test]
fn at_one_request_a_minute_an_upstream_that_always_refuses_never_uses_up_the_retries() {
    for (passes_key, report) in
        [(true, refused(429, None)), (false, refused(429, Some(5))), (false, refused(500, None))]
    {
        let mut config = pool("ab", Objective::Order);
        if passes_key {
            (config.upstreams[0].key, config.upstreams[0].pass_client_key) = (None, true);
        }
        let mut rig = Rig::new(&config);
        for _ in 0..200 {
            let (mut plan, mut choice) = rig.begin(&ask());
            if choice.upstream == "a" {
                rig.end(choice, &report);
                choice = rig.next(&mut plan, Next::Failover).expect("a retry");
            }
            rig.answer(choice, 60_000);
        }
        assert!(rig.router.explain(rig.now).routes[0].retries_left >= 3);
    }
}

fn hedging(budget: f64) -> Rig {
    let mut config = pool("ab", Objective::Order);
    config.routes[0].hedge_budget = Some(budget);
    Rig::new(&config)
}

#[test]
fn hedges_are_earned_by_requests_and_capped() {
    let hedges = |rig: &mut Rig, requests: usize| {
        let mut plans: Vec<Plan> = (0..requests).map(|_| rig.begin(&ask()).0).collect();
        plans.iter_mut().filter_map(|plan| rig.next(plan, Next::Hedge)).filter(|it| it.reason == Reason::Hedge).count()
    };
    assert_eq!([9, 10, 500].map(|requests| hedges(&mut hedging(0.1), requests)), [0, 1, 10]);
    assert_eq!((hedges(&mut hedging(0.5), 10), hedges(&mut in_order(), 500)), (5, 0));
}

#[test]
fn a_hedge_waits_until_the_first_token_is_late_for_that_upstream() {
    for usual in [200, 20_000] {
        let mut rig = hedging(0.1);
        rig.count_to_a(&ask(), waits(usual, usual));
        let after = rig.begin(&ask()).1.hedge_after.unwrap().as_millis() as u64;
        assert!((usual * 12 / 10..usual * 15 / 10).contains(&after), "{after}");

        let (mut plan, choice) = rig.begin(&Demand { hedgeable: false, ..ask() });
        assert!(choice.hedge_after.is_none() && rig.next(&mut plan, Next::Hedge).is_none());
    }
    assert_eq!(in_order().begin(&ask()).1.hedge_after, None);
}

#[test]
fn last_resorts_during_a_pause_do_not_lengthen_it() {
    let mut rig = Rig::new(&pool("a", Objective::Order));
    rig.serve(&ask(), waits(10, 10));
    (0..50).for_each(|_| drop(rig.fail(&ask(), &refused(503, None))));
    assert!(rig.view(0).available_in_ms.unwrap() <= 1000.0);
}

#[test]
fn a_standby_that_nothing_needs_does_not_stay_ejected() {
    let mut config = pool("ab", Objective::Ttft);
    (config.routes[0].upstreams, config.routes[0].fallback) = (vec![0], vec![1]);
    let mut rig = Rig::new(&config);
    rig.serve(&ask(), waits(10, 10));
    (0..10).for_each(|_| drop(rig.fail(&ask(), &refused(503, None))));
    let ejected = |rig: &Rig| rig.router.upstream_states(rig.now).iter().map(|it| it.ejected).collect::<Vec<_>>();
    assert_eq!(ejected(&rig), [true, true]);
    rig.pass(1000);
    assert_eq!(rig.count_to_a(&ask(), waits(10, 10)), 100);
    assert_eq!(ejected(&rig), [false, false]);
}

#[test]
fn an_upstream_that_lacks_one_api_keeps_the_others() {
    let (mut rig, responses) = (in_order(), Demand { api: crate::wire::Api::Responses, ..ask() });
    rig.serve(&ask(), waits(10, 10));
    (0..5).for_each(|_| assert_eq!(rig.fail(&responses, &refused(404, None)), "a"));
    assert_eq!([rig.peek(&responses), rig.peek(&ask())], ["b", "a"]);
    assert_eq!((rig.view(0).health, rig.view(0).predictions[0].failure_rate), (Condition::Healthy, 0.0));
    rig.pass(1000);
    assert_eq!(rig.count_to_a(&responses, waits(10, 10)), 100);
}

#[test]
fn a_mistyped_model_leaves_half_of_the_retries() {
    let mut rig = in_order();
    for _ in 0..100 {
        let (mut plan, first) = rig.begin(&Demand { model: Some("typo"), ..ask() });
        rig.end(first, &refused(404, None));
        rig.next(&mut plan, Next::NotServed).map(|second| rig.end(second, &refused(404, None)));
    }
    assert!((9..=10).contains(&rig.router.explain(rig.now).routes[0].retries_left));
}

#[test]
fn a_held_key_that_never_worked_shows_as_an_ejection() {
    let mut rig = in_order();
    (0..5).for_each(|_| assert_eq!(rig.fail(&ask(), &refused(401, None)), "a"));
    assert_eq!(rig.view(0).health, Condition::Ejected);
}
