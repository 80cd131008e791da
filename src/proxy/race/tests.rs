use std::cell::RefCell;
use std::rc::Rc;

use tokio::time::{Instant, sleep};

use super::*;

/// Milliseconds until the verdict, the answer (none: unreachable), and what it asks for next.
type Script = (u64, Option<&'static str>, Option<Next>);

#[derive(Debug, PartialEq)]
struct Run {
    answer: Option<&'static str>,
    took_ms: u128,
    asked_for: Vec<Next>,
}

async fn run(scripts: &[Script], hedge_after_ms: Option<u64>) -> Run {
    let (start, asked_for, alive) = (Instant::now(), RefCell::new(Vec::new()), Rc::new(()));
    let mut runners = scripts.iter().map(|&(ms, answer, next)| {
        let alive = alive.clone();
        let attempt = Box::pin(async move {
            sleep(Duration::from_millis(ms)).await;
            drop(alive);
            let standing = if next == Some(Next::Search) { Standing::NotFound } else { Standing::Answer };
            answer.map_or(Verdict::refused(Refusal::AllFull, next), |it| Verdict { answer: Ok(it), next, standing })
        });
        Runner { attempt, hedge_after: hedge_after_ms.map(Duration::from_millis) }
    });
    let first = runners.next().unwrap();
    let answer = race(first, |why| {
        asked_for.borrow_mut().push(why);
        runners.next()
    })
    .await;
    assert_eq!(Rc::strong_count(&alive), 1, "an attempt outlived the race");
    Run { answer: answer.ok(), took_ms: start.elapsed().as_millis(), asked_for: asked_for.into_inner() }
}

const FAILOVER: Option<Next> = Some(Next::Failover);

#[tokio::test(start_paused = true)]
async fn a_failure_moves_the_request_on() {
    let got =
        run(&[(10, None, Some(Next::FailedDial)), (20, Some("503"), FAILOVER), (30, Some("c"), None)], None).await;
    assert_eq!(got, Run { answer: Some("c"), took_ms: 60, asked_for: vec![Next::FailedDial, Next::Failover] });
}

#[tokio::test(start_paused = true)]
async fn if_all_fail_the_last_real_answer_stands() {
    let got = run(&[(1, Some("500"), FAILOVER), (1, Some("429"), FAILOVER), (1, None, FAILOVER)], None).await;
    assert_eq!(got.answer, Some("429"));
    assert_eq!(run(&[(1, None, FAILOVER), (1, None, FAILOVER)], None).await.answer, None);
}

#[tokio::test(start_paused = true)]
async fn a_final_failure_ends_the_race() {
    let got = run(&[(5, None, None), (1, Some("b"), None)], None).await;
    assert_eq!(got, Run { answer: None, took_ms: 5, asked_for: vec![] });
}

#[tokio::test(start_paused = true)]
async fn a_late_attempt_is_hedged_once_and_the_faster_wins() {
    let got = run(&[(3000, Some("a"), None), (250, Some("b"), None), (1, Some("c"), None)], Some(100)).await;
    assert_eq!(got, Run { answer: Some("b"), took_ms: 350, asked_for: vec![Next::Hedge] });
    assert_eq!(run(&[(120, Some("a"), None), (250, Some("b"), None)], Some(100)).await.answer, Some("a"));
}

#[tokio::test(start_paused = true)]
async fn a_failed_hedge_leaves_the_first_attempt_running() {
    let got = run(&[(500, Some("a"), None), (10, Some("503"), FAILOVER), (1, Some("c"), None)], Some(100)).await;
    assert_eq!(got, Run { answer: Some("a"), took_ms: 500, asked_for: vec![Next::Hedge] });
}

#[tokio::test(start_paused = true)]
async fn not_found_never_hides_an_upstream_that_failed_to_say() {
    let not_found = (1, Some("404"), Some(Next::Search));
    assert_eq!(run(&[(1, Some("429"), FAILOVER), not_found], None).await.answer, Some("429"));
    assert_eq!(run(&[not_found, (1, None, FAILOVER), not_found], None).await.answer, None);
    assert_eq!(run(&[not_found, not_found], None).await.answer, Some("404"));
}
