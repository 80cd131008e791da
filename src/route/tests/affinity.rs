//! Stored state and conversations, here and across replicas.

use std::sync::mpsc;

use super::*;

fn follow_up(id: &str) -> Demand<'_> {
    Demand { placement: Placement::Stored(id), ..ask() }
}

fn turn(conversation: u64, number: u64) -> Demand<'static> {
    Demand { conversation: Some(conversation), prompt_tokens: 4000 + 100 * number, ..ask() }
}

/// Makes a stored response on `b`.
fn store_on_b(rig: &mut Rig, id: &str) {
    let (_, choice) = rig.begin(&Demand { placement: Placement::Exactly("b"), ..ask() });
    rig.router.remember(&choice.ticket, id);
    rig.answer(choice, 10);
}

#[test]
fn stored_state_stays_where_it_was_made_however_that_fares() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    store_on_b(&mut rig, "resp_1");
    (0..20).for_each(|_| assert_eq!(rig.fail(&follow_up("resp_1"), &refused(500, None)), "b"));
    let (plan, choice) = rig.begin(&follow_up("resp_1"));
    assert_eq!((choice.reason, plan.has_alternatives(), plan.is_searching()), (Reason::Pinned, false, false));
    assert_eq!(rig.router.home_of("resp_1"), Some("b"));
}

#[test]
fn unknown_stored_state_is_searched_for_once_at_no_cost_to_anyone() {
    let mut rig = Rig::new(&pool("abc", Objective::Ttft));
    for number in 0..50 {
        let id = format!("resp_{number}");
        let (mut plan, mut choice) = rig.begin(&follow_up(&id));
        for missing in ["a", "b"] {
            assert_eq!((plan.is_searching(), rig.end(choice, &refused(404, None)).0.as_str()), (true, missing));
            choice = rig.next(&mut plan, Next::Search).unwrap();
        }
        rig.answer(choice, 10);
        assert_eq!(rig.peek(&follow_up(&id)), "c");
    }
    assert_eq!(rig.router.explain(rig.now).routes[0].retries_left, 20);
}

#[test]
fn conversations_stay_home_among_equals_and_leave_a_slow_one() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    let homes: Vec<Text> = (0..10).map(|conversation| rig.serve(&turn(conversation, 0), waits(200, 200)).0).collect();
    assert!(homes.contains(&"a".into()) && homes.contains(&"b".into()));
    for number in 1..10 {
        rig.serve(&ask(), waits(200, 200));
        for (conversation, home) in (0..).zip(&homes) {
            assert_eq!(rig.serve(&turn(conversation, number), waits(200, 200)), (home.clone(), Reason::Affinity));
        }
    }
    let at_a = (10..20).flat_map(|number| (0..10).map(move |conversation| turn(conversation, number)));
    assert!(at_a.filter(|demand| rig.serve(demand, waits(2000, 200)).0 == "a").count() <= 6);
}

#[test]
fn a_conversation_is_forgotten_with_its_cache() {
    let mut rig = Rig::new(&pool("ab", Objective::Ttft));
    rig.serve(&turn(1, 0), waits(200, 200));
    rig.pass(CACHE_LIFE.as_millis() as u64);
    assert_ne!(rig.serve(&turn(1, 1), waits(200, 200)).1, Reason::Affinity);
}

#[test]
fn one_prompt_sent_again_and_again_pins_nothing() {
    for (prompt_tokens, most) in [(50, 6), (5000, 30)] {
        for slow_and_fast in [(600, 200), (200, 600)] {
            let mut rig = Rig::new(&pool("ab", Objective::Ttft));
            let same = Demand { conversation: Some(1), prompt_tokens, ..ask() };
            let to_a = rig.count_to_a(&same, waits(slow_and_fast.0, slow_and_fast.1));
            assert!(if slow_and_fast.0 > slow_and_fast.1 { to_a } else { 100 - to_a } <= most, "{to_a}");
        }
    }
}

#[test]
fn another_replica_can_act_on_the_news() {
    let (mut here, (sender, news)) = (Rig::new(&pool("abc", Objective::Ttft)), mpsc::channel());
    here.router.set_outbox(Some(Box::new(move |news| sender.send(news).unwrap())));
    store_on_b(&mut here, "resp_1");
    let (home, _) = here.serve(&turn(7, 0), waits(200, 200));
    let limited = Demand { model: Some("limited"), ..ask() };
    here.fail(&Demand { placement: Placement::First, ..limited }, &refused(429, Some(30)));

    let mut there = Rig::new(&pool("cba", Objective::Ttft));
    assert!(
        there.router.would_ask_for_stored(stored_key("resp_1"))
            && there.router.would_ask_for_conversation(7, there.now)
    );
    news.try_iter().for_each(|news| there.router.absorb(&news, there.now));
    assert!(
        !there.router.would_ask_for_stored(stored_key("resp_1"))
            && !there.router.would_ask_for_conversation(7, there.now)
    );
    assert_eq!([there.peek(&follow_up("resp_1")), there.peek(&turn(7, 1))], ["b", home.as_str()]);
    assert!((0..20).all(|_| there.peek(&limited) != "a"));
}
