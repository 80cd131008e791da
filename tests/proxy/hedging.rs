//! Racing a second upstream when the first token is late.

use super::rig::*;

/// Requests that teach the router what is late, and earn it a hedge. A stall of the machine can hedge any of them.
const WARM_UP: usize = 30;

async fn warmed_up() -> (Proxy, Upstream, Upstream) {
    let (proxy, mut a, b) = pair("", &format!("{A_THEN_B}hedge = true\nhedge_budget = 1.0")).await;
    for _ in 0..WARM_UP {
        round_trip(&proxy, &mut a, chat::streamed()).await;
    }
    (proxy, a, b)
}

/// The calls that one late request makes.
async fn both_calls(a: &mut Upstream, b: &mut Upstream) -> (Call, Call) {
    let first = a.next_whole().await;
    loop {
        let mut hedge = b.next().await;
        if hedge.header("x-late").is_some() && hedge.read_body().await {
            return (first, hedge);
        }
    }
}

fn late() -> Request<Body> {
    chat::streamed().with("x-late", "1")
}

async fn last_record(mut proxy: Proxy) -> Value {
    proxy.stop().await;
    let mut records = proxy.log(REQUEST_LOG);
    assert_eq!(records.len(), WARM_UP + 1);
    records.pop().unwrap()
}

#[tokio::test]
async fn the_first_token_wins_and_the_loser_is_cancelled_at_once() {
    for (winner, outcomes) in each([("a", ["a ok", "b cancelled"]), ("b", ["a cancelled", "b ok"])]) {
        let (proxy, mut a, mut b) = warmed_up().await;
        let pending = proxy.send(late()).await;
        let (first, hedge) = both_calls(&mut a, &mut b).await;
        let (mut won, mut lost) = if winner == "a" { (first, hedge) } else { (hedge, first) };
        lost.begin_stream(ROLE).await;
        won.begin_stream(token("one")).await;
        lost.cancelled().await;
        let answer = pending.head().await;
        assert_eq!(answer.upstream(), Some(winner));
        close_stream((won, answer)).await;
        let record = last_record(proxy).await;
        assert_eq!(tries(&record), outcomes);
        assert!(
            record["outcome"] == "ok" && record["upstream"] == winner && record["attempts"][1]["reason"] == "hedge"
        );
    }
}

#[tokio::test]
async fn a_hedge_that_fails_leaves_the_first_attempt_running() {
    let (proxy, mut a, mut b) = warmed_up().await;
    let pending = proxy.send(late()).await;
    let (first, hedge) = both_calls(&mut a, &mut b).await;
    hedge.json(500, "{}").await;
    proxy.metric_reaches("firstlight_upstream_in_flight", 1.0).await;
    first.stream("from a").await;
    assert_eq!(pending.whole().await.text(), chat::stream_of("from a"));
    assert_eq!(tries(&last_record(proxy).await), ["a ok", "b http_error"]);
}

#[tokio::test]
async fn a_client_that_leaves_cancels_both() {
    let (proxy, mut a, mut b) = warmed_up().await;
    let pending = proxy.send(late()).await;
    let (first, hedge) = both_calls(&mut a, &mut b).await;
    drop(pending);
    tokio::join!(first.cancelled(), hedge.cancelled());
    assert_eq!(last_record(proxy).await["outcome"], "client_abort");
}

#[tokio::test]
async fn a_call_with_side_effects_is_not_hedged() {
    let (proxy, mut a, mut b) = warmed_up().await;
    let mut waiting = Vec::new();
    for field in [r#""background":true"#, r#""tools":[{"type":"web_search"}]"#, r#""previous_response_id":"resp_1""#] {
        let body = format!(r#"{{"model":"m","stream":true,"input":"hi",{field}}}"#);
        waiting.push((proxy.send(post("/v1/responses", body).with("x-late", "1")).await, a.next_whole().await));
    }
    // Those have waited longer than this one, whose hedge is the first to come.
    let _pending = proxy.send(late()).await;
    let (_first, hedge) = both_calls(&mut a, &mut b).await;
    assert_eq!(hedge.target, chat::PATH);
    b.assert_no_call();
}
