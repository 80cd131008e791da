//! Stored responses stay where they were made.

use super::rig::*;

const MADE: &str = r#"{"id":"resp_1","object":"response","status":"completed","output":[]}"#;

fn follow_up() -> Request<Body> {
    post("/v1/responses", r#"{"model":"m","previous_response_id":"resp_1","input":"more"}"#)
}

async fn answered_by(proxy: &Proxy, upstream: &mut Upstream, request: Request<Body>, status: u16) {
    let pending = proxy.send(request).await;
    upstream.next_whole().await.json(status, MADE).await;
    assert_eq!(pending.whole().await.status, status);
}

#[tokio::test]
async fn calls_about_a_response_go_to_its_maker_and_nowhere_else() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(post("/v1/responses", r#"{"model":"m","input":"hi"}"#)).await;
    a.next_whole().await.json(500, "{}").await;
    b.next_whole().await.json(200, MADE).await;
    pending.whole().await;
    answered_by(&proxy, &mut b, follow_up(), 200).await;
    answered_by(&proxy, &mut b, get("/v1/responses/resp_1"), 200).await;
    answered_by(&proxy, &mut b, follow_up(), 500).await;
    let records = proxy.ends_with(["ok", "ok", "ok", "http_error"]).await;
    for record in &records[1..] {
        assert_eq!(attempts(record, &["upstream", "reason"]), ["b pinned"]);
    }
    a.assert_no_call();
}

#[tokio::test]
async fn after_a_restart_the_upstreams_are_asked_in_order_and_the_home_is_remembered() {
    for (status, request) in [(400, follow_up()), (404, get("/v1/responses/resp_1"))] {
        let (proxy, mut a, mut b) = pair("", "").await;
        let pending = proxy.send(request).await;
        a.next_whole().await.json(status, "{}").await;
        b.next_whole().await.json(200, MADE).await;
        assert_eq!(pending.whole().await.text(), MADE);
        answered_by(&proxy, &mut b, follow_up(), 200).await;
        proxy.ends_with(["ok"; 2]).await;
        a.assert_no_call();
    }
}

#[tokio::test]
async fn a_response_can_be_cancelled_while_it_streams_on_a_route_chosen_by_model() {
    let routes = "[[routes]]\nname = 'm'\nmodels = ['m']\nupstreams = ['b']\n[[routes]]\nupstreams = ['a']";
    let (proxy, mut a, mut b) = pair("", routes).await;
    let pending = proxy.send(post("/v1/responses", r#"{"model":"m","stream":true,"background":true}"#)).await;
    let mut call = b.next_whole().await;
    // A model can reason for minutes before its first token, and that is when users cancel.
    let created = "data: {\"type\":\"response.created\",\"response\":{\"id\":\"resp_1\",\"status\":\"queued\"}}\n\n";
    call.begin_stream(created).await;
    let mut answer = pending.head().await;
    answer.expect(created).await;

    let cancelling = proxy.send(post("/v1/responses/resp_1/cancel", "")).await;
    tokio::select! {
        call = b.next_whole() => call.json(200, MADE).await,
        _ = a.next() => panic!("the call went to an upstream that does not have the response"),
    }
    cancelling.whole().await;
    drop(answer);
    proxy.ends_with(["ok", "client_abort"]).await;
}

#[tokio::test]
async fn after_a_restart_a_response_is_found_on_a_route_chosen_by_model() {
    let routes = "[[routes]]\nname = 'm'\nmodels = ['m']\nupstreams = ['b']\n[[routes]]\nupstreams = ['a']";
    let (proxy, mut a, mut b) = pair("", routes).await;
    let pending = proxy.send(get("/v1/responses/resp_1")).await;
    tokio::spawn(async move { a.next().await.json(404, "{}").await });
    tokio::spawn(async move { b.next().await.json(200, MADE).await });
    assert_eq!(pending.whole().await.text(), MADE);
    proxy.ends_with(["ok"]).await;
}

const UNKNOWN: &str = r#"{"error":{"code":"previous_response_not_found"}}"#;

#[tokio::test]
async fn a_real_fault_at_the_home_outranks_not_found_elsewhere() {
    let (proxy, mut a, mut b) = pair("", "").await;
    let too_long = r#"{"error":{"code":"context_length_exceeded"}}"#;
    let pending = proxy.send(follow_up()).await;
    a.next_whole().await.json(400, too_long).await;
    b.next_whole().await.json(400, UNKNOWN).await;
    assert_eq!(pending.whole().await.text(), too_long);
    let [record] = proxy.ends_with(["http_error"]).await;
    assert_eq!(record["upstream"], "a");
}

#[tokio::test]
async fn a_search_that_could_not_ask_a_full_upstream_does_not_say_not_found() {
    let (proxy, mut a, mut b) = pair("max_in_flight = 1", A_THEN_B).await;
    let mut client = proxy.client(HTTP1).await;
    let filling = open_stream(&mut client, &mut a).await;
    let pending = proxy.send(follow_up()).await;
    b.next_whole().await.json(400, UNKNOWN).await;
    assert_has(pending.whole().await.text(), "upstreams_full");
    close_stream(filling).await;
    proxy.ends_with(["rejected", "ok"]).await;
}

#[tokio::test]
async fn queued_background_responses_are_not_failures() {
    let (proxy, mut a, _b) = pair("", A_THEN_B).await;
    for _ in 0..7 {
        let pending = proxy.send(post("/v1/responses", r#"{"model":"m","background":true}"#)).await;
        a.next_whole().await.json(200, r#"{"id":"resp_1","status":"queued"}"#).await;
        pending.whole().await;
    }
    proxy.ends_with(["ok"; 7]).await;
}
