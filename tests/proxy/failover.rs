//! Which failures move a request to the next upstream, and what the client gets when all fail.

use super::rig::*;
use crate::support::client::Pending;

async fn b_answers(proxy: Proxy, pending: Pending, b: &mut Upstream, first_outcome: &str) {
    let call = b.next_whole().await;
    assert_eq!(call.text(), chat::body("m", "hi"));
    call.stream("from b").await;
    let answer = pending.whole().await;
    assert_eq!((answer.status, answer.upstream(), answer.text()), (200, Some("b"), &*chat::stream_of("from b")));
    let [record] = proxy.ends_with(["ok"]).await;
    assert_eq!(tries(&record), [&format!("a {first_outcome}"), "b ok"]);
    assert!(record["upstream"] == "b" && record["attempts"][1]["reason"] == "failover");
    // The record has the client's whole wait; the attempt has only its own.
    assert!(record["ttft_ms"].as_f64() > record["attempts"][1]["ttft_ms"].as_f64());
}

#[tokio::test]
async fn a_status_that_blames_the_upstream_moves_on() {
    let held = "api_key_env = 'KEY'";
    for (status, key) in each([(408, ""), (429, ""), (500, ""), (529, ""), (401, held), (403, held), (404, held)]) {
        let (proxy, mut a, mut b) = pair(key, A_THEN_B).await;
        let pending = proxy.send(chat::streamed()).await;
        a.next_whole().await.json(status, "{}").await;
        b_answers(proxy, pending, &mut b, "http_error").await;
    }
}

#[tokio::test]
async fn a_status_that_blames_the_client_is_final_and_ejects_nobody() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    for status in each([400, 401, 403, 404, 413, 422].repeat(2)) {
        let pending = proxy.send(chat::streamed()).await;
        a.next_whole().await.json(status, "yours").await;
        let answer = pending.whole().await;
        assert_eq!((answer.status, answer.text()), (status, "yours"));
    }
    proxy.ends_with(["http_error"; 12]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn a_failure_before_the_first_token_moves_on_unseen() {
    let errs = format!("{ROLE}{}", chat::ERROR);
    for (sent, then, outcome) in each([
        (None, "hang up", "unreachable"),
        (Some(ROLE), "hang up", "truncated"),
        (Some(ROLE), "end", "truncated"),
        (Some(""), "end", "truncated"),
        (Some(&errs), "end", "stream_error"),
        (Some(&errs), "stay", "stream_error"),
    ]) {
        let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
        let pending = proxy.send(chat::streamed()).await;
        let mut call = a.next_whole().await;
        if let Some(sent) = sent {
            call.begin_stream(sent).await;
        }
        let failing = async {
            match then {
                "hang up" => call.hang_up().await,
                "end" => call.end().await,
                _ => call.cancelled().await,
            }
        };
        tokio::join!(failing, b_answers(proxy, pending, &mut b, outcome));
    }
}

#[tokio::test]
async fn an_error_whose_body_never_comes_does_not_hold_the_failover_up() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.head(503, &[("content-length", "100")]).await;
    b_answers(proxy, pending, &mut b, "http_error").await;
}

#[tokio::test]
async fn a_dead_upstream_fails_no_request_because_failed_dials_are_free() {
    let ((_socket, dead), mut b) = (closed_port(), Upstream::start(HTTP1).await);
    let proxy = Proxy::start(&format!("[upstreams.a]\nurl = 'http://{dead}'\n{}{A_THEN_B}", b.table("b"))).await;
    for _ in 0..30 {
        round_trip(&proxy, &mut b, chat::streamed()).await;
    }
    assert_eq!(proxy.metric("firstlight_upstream_ejected{upstream=\"a\"").await, 1.0);
    let records = proxy.ends_with(["ok"; 30]).await;
    assert_eq!(tries(&records[0]), ["a unreachable", "b ok"]);
    assert!(records.iter().any(|record| tries(record) == ["b ok"]));
}

#[tokio::test]
async fn if_all_fail_the_client_gets_the_last_real_answer() {
    for (b_answers, status, upstream) in each([(true, 503, "b"), (false, 429, "a")]) {
        let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
        let pending = proxy.send(chat::streamed()).await;
        a.next_whole().await.json(429, "a").await;
        let call = b.next_whole().await;
        if b_answers {
            call.json(503, "b").await
        } else {
            call.hang_up().await
        }
        let answer = pending.whole().await;
        assert_eq!((answer.status, answer.upstream(), answer.text()), (status, Some(upstream), upstream));
        let [record] = proxy.ends_with(["http_error"]).await;
        assert!(record["status"] == status && record["upstream"] == upstream);
    }
}

#[tokio::test]
async fn the_last_error_passes_whole_however_late_its_body_is() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    a.next_whole().await.json(500, "a").await;
    let mut call = b.next_whole().await;
    call.head(503, &[]).await;
    call.send("early, ").await;
    let answer = pending.head().await;
    call.send("late").await;
    call.end().await;
    assert_eq!(answer.whole().await.text(), "early, late");
    proxy.ends_with(["http_error"]).await;
}

#[tokio::test]
async fn a_pool_that_is_all_down_is_still_tried() {
    let ((_a, a), (_b, b)) = (closed_port(), closed_port());
    let proxy = Proxy::start(&format!("[upstreams.a]\nurl = 'http://{a}'\n[upstreams.b]\nurl = 'http://{b}'")).await;
    for _ in 0..20 {
        assert_has(&proxy.send(chat::streamed()).await.refused(502).await, "refused");
    }
    for record in proxy.ends_with(["unreachable"; 20]).await {
        assert!(!tries(&record).is_empty());
    }
}

#[tokio::test]
async fn a_fallback_is_used_only_when_the_pool_cannot_answer() {
    let (proxy, mut a, mut b) = pair("", &format!("{ROUTE_TO_A}fallback = ['b']")).await;
    for _ in 0..9 {
        round_trip(&proxy, &mut a, chat::streamed()).await;
    }
    let pending = proxy.send(chat::unstreamed()).await;
    a.next_whole().await.json(500, "{}").await;
    b.next_whole().await.json(200, chat::WHOLE).await;
    assert_eq!(pending.whole().await.text(), chat::WHOLE);
    let [.., last] = proxy.ends_with(["ok"; 10]).await;
    assert_eq!(last["attempts"][1]["reason"], "fallback");
}

#[tokio::test]
async fn retry_after_rests_an_upstream_for_the_key_that_hit_its_limit() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let from = |key| chat::streamed().with("authorization", key);
    let pending = proxy.send(from("Bearer greedy")).await;
    let mut call = a.next_whole().await;
    call.head(429, &[("retry-after", "50")]).await;
    call.end().await;
    b.next_whole().await.stream("hello").await;
    pending.whole().await;
    round_trip(&proxy, &mut b, from("Bearer greedy")).await;
    round_trip(&proxy, &mut a, from("Bearer modest")).await;
    proxy.ends_with(["ok"; 3]).await;
}

#[tokio::test]
async fn an_upstream_that_answers_at_once_with_a_web_page_loses_its_traffic() {
    for status in each([200, 302]) {
        let (proxy, mut a, mut b) = pair("", "").await;
        let mut pages = 0;
        for _ in 0..30 {
            let pending = proxy.send(chat::streamed()).await;
            tokio::select! {
                mut call = a.next() => {
                    pages += 1;
                    call.read_body().await;
                    call.head(status, &[("content-type", "text/html")]).await;
                    call.send("<html>Please sign in</html>").await;
                    call.end().await;
                }
                mut call = b.next() => {
                    call.read_body().await;
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                    call.stream("hello").await;
                }
            }
            pending.whole().await;
        }
        assert!(pages < 15, "{pages} of 30 requests got the page");
    }
}

#[tokio::test]
async fn a_finish_with_no_output_is_an_answer() {
    let (proxy, mut a, mut b) = pair("", &format!("{A_THEN_B}max_hold = '10m'")).await;
    let filtered = "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"content_filter\"}]}\n\n";
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.begin_stream(filtered).await;
    pending.head().await.expect(filtered).await;
    proxy.ends_with(["ok"]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn one_clients_limit_or_bad_prompt_inside_a_stream_ejects_nobody() {
    for code in each([429, 400]) {
        let (proxy, mut a, mut b) = pair("pass_client_key = true", A_THEN_B).await;
        round_trip(&proxy, &mut a, chat::streamed()).await;
        for client in 0..6 {
            let pending = proxy.send(chat::streamed().with("authorization", &format!("Bearer {client}"))).await;
            a.next_whole().await.begin_stream(format!("data: {{\"error\":{{\"code\":{code}}}}}\n\n")).await;
            b.next_whole().await.stream("hello").await;
            pending.whole().await;
        }
        round_trip(&proxy, &mut a, chat::streamed()).await;
        assert!(!proxy.output().contains("ejected"));
    }
}

#[tokio::test]
async fn an_ejection_a_return_and_a_refused_key_are_logged() {
    let (proxy, mut a, _b) = pair("api_key_env = 'KEY'", ROUTE_TO_A).await;
    round_trip(&proxy, &mut a, chat::streamed()).await;
    for status in [401, 503, 503, 503, 503] {
        let pending = proxy.send(chat::streamed()).await;
        a.next_whole().await.json(status, "{}").await;
        pending.whole().await;
    }
    round_trip(&proxy, &mut a, chat::streamed()).await;
    proxy.says("upstream a: it refused the proxy's key with 401").await;
    proxy.says("upstream a: ejected for the model \"m\" after failures in a row (the last: http_error 503)").await;
    proxy.says("upstream a: back in use for the model \"m\"").await;
}
