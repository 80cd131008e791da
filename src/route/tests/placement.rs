//! Where a request may go: `serves`, fallbacks, `max_in_flight`, and calls that are not balanced.

use super::*;
use crate::config::Pattern;

/// `a` and `b`, with `c` as their fallback.
fn with_fallback() -> Config {
    let mut config = pool("abc", Objective::Ttft);
    (config.routes[0].upstreams, config.routes[0].fallback) = (vec![0, 1], vec![2]);
    config
}

#[test]
fn a_model_goes_only_where_it_is_served() {
    let mut config = pool("ab", Objective::Ttft);
    config.upstreams[0].serves = vec![Pattern("llama".into())];
    config.upstreams[1].serves = vec![Pattern("gpt-*".into())];
    let mut rig = Rig::new(&config);
    let (plan, choice) = rig.begin(&Demand { model: Some("gpt-5"), ..ask() });
    assert_eq!((choice.upstream.as_str(), choice.reason, plan.has_alternatives()), ("b", Reason::Only, false));
    assert_eq!(rig.router.begin(&ask(), rig.now).unwrap_err(), Refusal::NoUpstreamServesModel);
}

#[test]
fn a_fallback_is_used_only_when_no_other_can_answer() {
    let mut rig = Rig::new(&with_fallback());
    assert!((0..200).all(|_| rig.serve(&ask(), |name| if name == "c" { 1 } else { 5000 }).0 != "c"));

    let (mut plan, first) = rig.begin(&ask());
    rig.end(first, &refused(429, Some(60)));
    let second = rig.next(&mut plan, Next::Failover).unwrap();
    assert_eq!(rig.end(second, &refused(429, Some(60))).1, Reason::Failover);
    let third = rig.next(&mut plan, Next::Failover).unwrap();
    assert_eq!(rig.answer(third, 1), ("c".into(), Reason::Fallback));
    assert_eq!(rig.serve(&ask(), |_| 1), ("c".into(), Reason::Fallback));
    rig.pass(60_000);
    assert_ne!(rig.peek(&ask()), "c");
}

#[test]
fn a_fallback_gets_no_hedges() {
    let mut config = with_fallback();
    (config.routes[0].upstreams, config.routes[0].hedge_budget) = (vec![0], Some(1.0));
    let mut rig = Rig::new(&config);
    let (mut plan, _) = rig.begin(&ask());
    assert!(rig.next(&mut plan, Next::Hedge).is_none());
}

#[test]
fn max_in_flight_spills_over_and_then_refuses() {
    let mut config = with_fallback();
    config.upstreams.iter_mut().for_each(|upstream| upstream.max_in_flight = Some(2));
    let mut rig = Rig::new(&config);
    let mut open: Vec<Choice> = (0..6).map(|_| rig.begin(&ask()).1).collect();
    assert_eq!(
        open.iter().map(|choice| choice.upstream == "c").collect::<Vec<_>>(),
        [false, false, false, false, true, true]
    );
    assert_eq!(
        (rig.router.begin(&ask(), rig.now).unwrap_err(), rig.view(0).health),
        (Refusal::AllFull, Condition::Full)
    );

    let (freed, _) = rig.answer(open.remove(0), 100);
    let (_, choice) = rig.begin(&ask());
    assert_eq!((choice.upstream, choice.in_flight), (freed, 1));
}

#[test]
fn a_lone_upstream_gets_every_request_whatever_its_health() {
    let mut rig = Rig::new(&pool("a", Objective::Ttft));
    for report in [refused(500, None), refused(429, Some(60)), ended(Outcome::Unreachable)] {
        (0..10).for_each(|_| assert_eq!(rig.fail(&ask(), &report), "a"));
    }
}

#[test]
fn calls_that_are_not_balanced_go_where_they_must() {
    let mut rig = Rig::new(&with_fallback());
    rig.count_to_a(&ask(), waits(900, 100));
    let (plan, first) = rig.begin(&Demand { placement: Placement::First, ..ask() });
    assert_eq!((first.upstream.as_str(), first.reason, plan.has_alternatives()), ("a", Reason::Pinned, false));

    let probe = Demand { route: "", placement: Placement::Exactly("c"), ..ask() };
    assert_eq!(rig.serve(&probe, |_| 100), ("c".into(), Reason::Only));
    assert_eq!((rig.view(2).predictions[0].samples, rig.view(2).share), (1, Some(0.0)));
}
