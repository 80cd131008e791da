//! Connections to upstreams: reuse, stream limits, and the one case in which a request is sent twice.

use std::time::Duration;

use super::rig::*;

#[tokio::test]
async fn a_connection_is_dialled_once_and_used_again() {
    for back in each(PROTOCOLS) {
        let (proxy, mut upstream) = single(back, "").await;
        for _ in 0..3 {
            assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 0);
        }
        let records = proxy.ends_with(["ok"; 3]).await;
        assert_eq!(records.map(|record| record["attempts"][0]["tcp_ms"].is_number()), [true, false, false]);
    }
}

#[tokio::test]
async fn a_client_that_leaves_at_done_does_not_cost_the_connection() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let (mut call, mut answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    call.send(FINISH).await;
    answer.expect(FINISH).await;
    drop(answer);
    proxy.metric_reaches("firstlight_open_client_connections", 0.0).await;
    call.end().await;
    proxy.is_at_rest().await;
    assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 0);
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn an_upstream_that_never_ends_after_done_is_not_waited_for() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let (mut call, mut answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    call.send(FINISH).await;
    answer.expect(FINISH).await;
    drop(answer);
    call.cancelled().await;
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn no_request_waits_behind_a_stream_limit() {
    for back in each([HTTP2, HTTP2_TLS]) {
        let mut upstream = Upstream::with_quirks(back, Quirks { stream_limit: Some(2), ..Quirks::default() }).await;
        let proxy = Proxy::start(&upstream.table("a")).await;
        let mut client = proxy.client(HTTP2).await;
        let mut streams = Vec::new();
        for _ in 0..5 {
            streams.push(open_stream(&mut client, &mut upstream).await);
        }
        assert_eq!(upstream.connections(), 3);

        // A burst, which comes before any new connection has learned its limit.
        let mut burst = Vec::new();
        for _ in 0..10 {
            burst.push(client.send(chat::streamed()).await);
        }
        let mut calls = Vec::new();
        for _ in 0..10 {
            calls.push(upstream.next_whole().await);
        }
        futures_util::future::join_all(calls.into_iter().map(|call| call.stream("hello"))).await;
        futures_util::future::join_all(burst.into_iter().map(|pending| pending.whole())).await;
        futures_util::future::join_all(streams.into_iter().map(close_stream)).await;
        for record in proxy.ends_with(["ok"; 15]).await {
            assert_eq!(tries(&record), ["a ok"]);
        }
    }
}

#[tokio::test]
async fn after_goaway_open_streams_go_on_and_new_ones_go_elsewhere() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    let (mut call, mut answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    call.http2().go_away();
    call.send(token("two")).await;
    answer.expect(&token("two")).await;
    assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 1);
    assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 1);
    call.finish_stream().await;
    answer.whole().await;
    proxy.ends_with(["ok"; 3]).await;
}

#[tokio::test]
async fn a_request_that_a_reused_connection_turns_away_is_sent_again() {
    let file = || post("/v1/files", noise(100_000));
    for (back, refuses) in each([(HTTP1, false), (HTTP1_TLS, false), (HTTP2, false), (HTTP2, true)]) {
        let (proxy, mut upstream) = single(back, "").await;
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
        for request in [chat::streamed(), file()] {
            let pending = proxy.send(request).await;
            let first = upstream.next_whole().await;
            let (connection, body) = (first.connection, first.body.clone());
            if refuses {
                first.reset(Reason::REFUSED_STREAM)
            } else {
                first.hang_up().await
            }
            let second = upstream.next_whole().await;
            assert!(second.connection == connection + 1 && second.body == body);
            second.stream("hello").await;
            assert_eq!(pending.whole().await.text(), chat::stream_of("hello"));
        }
        for record in &proxy.ends_with(["ok"; 3]).await[1..] {
            assert_eq!(attempts(record, &["reason", "outcome"]), ["only unreachable", "reconnect ok"]);
        }
    }
}

#[tokio::test]
async fn a_request_that_may_have_been_taken_is_not_sent_again() {
    #[derive(Debug)]
    enum Case {
        AgainOnTheNewConnection,
        AfterAResponseByte,
        AfterMoreThanASecond,
        StreamReset,
    }
    use Case::*;
    for case in each([AgainOnTheNewConnection, AfterAResponseByte, AfterMoreThanASecond, StreamReset]) {
        let (proxy, mut upstream) = single(if matches!(case, StreamReset) { HTTP2 } else { HTTP1 }, "").await;
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
        let pending = proxy.send(chat::streamed()).await;
        let mut call = upstream.next_whole().await;
        match case {
            AgainOnTheNewConnection => {
                call.hang_up().await;
                call = upstream.next_whole().await;
            }
            AfterAResponseByte => call.socket().write_all(b"H").await.unwrap(),
            AfterMoreThanASecond => tokio::time::sleep(Duration::from_millis(1050)).await,
            StreamReset => {}
        }
        call.reset(Reason::INTERNAL_ERROR);
        pending.refused(502).await;
        proxy.ends_with(["ok", "unreachable"]).await;
        upstream.assert_no_call();
    }
}

#[tokio::test]
async fn a_connection_that_closed_while_idle_is_replaced() {
    for back in each(PROTOCOLS) {
        let (proxy, mut upstream) = single(back, "").await;
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
        upstream.controls.close_connections();
        assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 1);
        proxy.ends_with(["ok"; 2]).await;
    }
}

#[tokio::test]
async fn bytes_after_an_answer_never_reach_the_next_client() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let pending = proxy.send(get("/v1/files")).await;
    let mut call = upstream.next().await;
    let answer = "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nmine";
    call.socket().write_all(answer.repeat(2).as_bytes()).await.unwrap();
    assert_eq!(pending.whole().await.text(), "mine");
    assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 1);
    proxy.ends_with(["ok"; 2]).await;
}
