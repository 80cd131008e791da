//! When the client leaves, the upstream's request is cancelled, whatever it was doing.

use super::rig::*;

#[tokio::test]
async fn leaving_before_the_head_or_the_first_token_or_the_end() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        for sent in each([None, Some(ROLE.into()), Some(token("one"))]) {
            // An HTTP/2 client keeps its connection, and only resets the stream.
            let mut client = proxy.client(front).await;
            let pending = client.send(chat::streamed()).await;
            let mut call = upstream.next_whole().await;
            if let Some(sent) = sent {
                call.begin_stream(&sent).await;
                pending.head().await.expect(&sent).await;
            } else {
                drop(pending);
            }
            call.cancelled().await;
        }
        let records = proxy.ends_with(["client_abort"; 3]).await;
        let seen = records.map(|record| (record["status"].as_u64(), record["ttft_ms"].is_number()));
        assert_eq!(seen, [(None, false), (Some(200), false), (Some(200), true)]);
    }
}

#[tokio::test]
async fn leaving_in_the_middle_of_the_prompt_sends_nothing() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    for (front, reason) in each([(HTTP1, Reason::CANCEL), (HTTP2, Reason::CANCEL), (HTTP2, Reason::NO_ERROR)]) {
        let (feed, request) = upload(chat::PATH);
        let mut client = proxy.client(front).await;
        let _pending = client.send(request).await;
        feed.send("{\"model\":");
        proxy.metric_reaches("firstlight_requests_in_flight", 1.0).await;
        feed.break_off(reason);
        proxy.is_at_rest().await;
    }
    proxy.ends_with(["client_abort"; 3]).await;
    upstream.assert_no_call();
}

#[tokio::test]
async fn leaving_during_the_dial() {
    let mute = TcpListener::bind(ANY_PORT).await.unwrap();
    let url = format!("https://{}", mute.local_addr().unwrap());
    let proxy =
        Proxy::start(&format!("[upstreams.a]\nurl = '{url}'\nca_file = 'ca.pem'\n[limits]\nconnect_timeout = '5m'"))
            .await;
    let pending = proxy.send(chat::streamed()).await;
    let (mut dialled, _) = soon("dial", mute.accept()).await.unwrap();
    drop(pending);
    read_until_closed(&mut dialled).await;
    proxy.ends_with(["client_abort"]).await;
}

#[tokio::test]
async fn leaving_while_the_upstream_is_slow_to_take_the_prompt() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    let pending = proxy.send(post(chat::PATH, chat::body("m", &"word ".repeat(100_000)))).await;
    let call = upstream.next().await;
    drop(pending);
    call.cancelled().await;
    proxy.ends_with(["client_abort"]).await;
}

#[tokio::test]
async fn leaving_while_a_pool_holds_the_answer_tries_no_other_upstream() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.begin_stream(ROLE).await;
    drop(pending);
    call.cancelled().await;
    let [record] = proxy.ends_with(["client_abort"]).await;
    assert_eq!(tries(&record), ["a client_abort"]);
    b.assert_no_call();
}

#[tokio::test]
async fn leaving_during_a_failover_is_not_recorded_as_the_first_failure() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    a.next_whole().await.json(500, "{}").await;
    let call = b.next_whole().await;
    drop(pending);
    call.cancelled().await;
    let [record] = proxy.ends_with(["client_abort"]).await;
    assert_eq!(tries(&record), ["a http_error", "b client_abort"]);
    assert!(record["status"].is_null());
}

#[tokio::test]
async fn a_request_that_arrives_together_with_its_clients_close_has_a_record() {
    let (proxy, _upstream) = single(HTTP1, "").await;
    let body = chat::body("m", "hi");
    let request =
        format!("POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", chat::PATH, body.len());
    // Stopped, the proxy finds both waiting when it next reads.
    proxy.signal(rustix::process::Signal::STOP);
    for _ in 0..3 {
        drop(raw(&proxy, &request).await);
    }
    proxy.signal(rustix::process::Signal::CONT);
    proxy.metric_reaches("firstlight_requests_total", 3.0).await;
    proxy.ends_with(["client_abort"; 3]).await;
}
