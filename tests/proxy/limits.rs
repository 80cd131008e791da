//! Past a limit comes a quick, clear refusal, and the proxy goes on serving.

use super::rig::*;

fn of_length(length: usize) -> String {
    chat::body("m", &"x".repeat(length - chat::body("m", "").len()))
}

#[tokio::test]
async fn request_body_is_exact_whether_or_not_a_length_is_declared() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nrequest_body = '8 KiB'").await;
    round_trip(&proxy, &mut upstream, post(chat::PATH, of_length(8192))).await;
    for front in each([HTTP1, HTTP2]) {
        let (feed, undeclared) = upload(chat::PATH);
        feed.send(of_length(8193));
        for request in [post(chat::PATH, of_length(8193)), undeclared] {
            assert_has(&proxy.client(front).await.send(request).await.refused(413).await, "request_body");
        }
    }
    proxy.ends_with(["ok", "rejected", "rejected", "rejected", "rejected"]).await;
    upstream.assert_no_call();
}

#[tokio::test]
async fn a_client_that_sends_everything_before_it_reads_still_gets_its_413() {
    let (proxy, _upstream) = single(HTTP1, "[limits]\nrequest_body = '8 KiB'").await;
    let head =
        |more| format!("POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 20000000\r\n{more}\r\n", chat::PATH);
    for sent in [head("") + &" ".repeat(20_000_000), head("expect: 100-continue\r\n")] {
        assert!(read_until_closed(&mut raw(&proxy, &sent).await).await.starts_with("HTTP/1.1 413 "));
    }
    proxy.ends_with(["rejected"; 2]).await;
}

#[tokio::test]
async fn buffered_bodies_refuses_while_full_and_is_freed_at_the_commit() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nrequest_body = '64 KiB'\nbuffered_bodies = '100 KiB'").await;
    let large = || post(chat::PATH, of_length(60_000));
    let pending = proxy.send(large()).await;
    let mut call = upstream.next_whole().await;
    assert_has(&proxy.send(large()).await.refused(503).await, "buffered_bodies");
    round_trip(&proxy, &mut upstream, chat::streamed()).await;

    call.begin_stream(token("one")).await;
    let answer = pending.head().await;
    round_trip(&proxy, &mut upstream, large()).await;
    close_stream((call, answer)).await;
    proxy.ends_with(["rejected", "ok", "ok", "ok"]).await;
}

#[tokio::test]
async fn request_headers_bounds_a_head() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let padded = |count| (0..count).fold(chat::streamed(), |request, _| request.with("x-pad", &"x".repeat(4000)));
    for front in each([HTTP1, HTTP2]) {
        assert_eq!(proxy.client(front).await.send(padded(17)).await.whole().await.status, 431);
        let pending = proxy.client(front).await.send(padded(15)).await;
        let call = upstream.next_whole().await;
        assert_eq!(call.headers.get_all("x-pad").iter().count(), 15);
        call.stream("hello").await;
        pending.whole().await;
    }
    assert!(proxy.metric("firstlight_refused_connections_total{reason=\"headers\"").await >= 1.0);
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn header_timeout_closes_a_connection_that_brings_no_request() {
    let (proxy, _upstream) = single(HTTP1, "[limits]\nheader_timeout = '200ms'").await;
    let mut clients = Vec::new();
    for sent in ["", "P", "POST /v1/chat/completions HTTP/1.1\r\nhost: loc", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"] {
        clients.push(raw(&proxy, sent).await);
    }
    for client in &mut clients {
        read_until_closed(client).await;
    }
    proxy.metric_reaches("firstlight_open_client_connections", 0.0).await;
    proxy.ends_with([]).await;
}

#[tokio::test]
async fn a_quiet_stream_outlives_the_timeouts_for_clients() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nheader_timeout = '1s'\nclient_timeout = '1s'").await;
    let mut streams = Vec::new();
    for front in [HTTP1, HTTP2] {
        streams.push(open_stream(&mut proxy.client(front).await, &mut upstream).await);
    }
    read_until_closed(&mut raw(&proxy, "").await).await;
    for stream in streams {
        close_stream(stream).await;
    }
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn past_measured_event_bytes_pass_and_the_skip_is_counted() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nmeasured_event = '4 KiB'").await;
    let long = "x".repeat(300_000);
    let pending = proxy.send(chat::streamed()).await;
    let (_, answer) = tokio::join!(upstream.next_whole().await.stream(&long), pending.whole());
    assert!(answer.text() == chat::stream_of(&long));
    let whole = chat::WHOLE.replace("hello", &long);
    let pending = proxy.send(chat::unstreamed()).await;
    let (_, answer) = tokio::join!(upstream.next_whole().await.json(200, &whole), pending.whole());
    assert!(answer.text() == whole);
    proxy.metric_reaches("firstlight_skipped_measurements_total", 2.0).await;
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn an_event_too_large_for_a_worker_to_read_is_still_measured() {
    let (proxy, mut a, _b) = pair("", A_THEN_B).await;
    let long = "word ".repeat(400_000);
    let pending = proxy.send(chat::streamed()).await;
    let (_, answer) = tokio::join!(a.next_whole().await.stream(&long), pending.whole());
    assert!(answer.text() == chat::stream_of(&long));
    let [record] = proxy.ends_with(["ok"]).await;
    assert!(record["ttft_ms"].is_number() && record["output_tokens"].as_u64() > Some(100_000));
}

#[tokio::test]
async fn labelled_models_bounds_the_labels_and_takes_only_accepted_names() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nlabelled_models = 2").await;
    let pending = proxy.send(chat::for_model("typo")).await;
    upstream.next_whole().await.json(404, "{}").await;
    pending.whole().await;
    for model in ["one", "two", "three"] {
        round_trip(&proxy, &mut upstream, chat::for_model(model)).await;
    }
    proxy.is_at_rest().await;
    for (model, count) in each([("typo", 0.0), ("one", 1.0), ("two", 1.0), ("three", 0.0), ("other", 2.0)]) {
        assert_eq!(proxy.metric(&format!("firstlight_requests_total{{model=\"{model}\"")).await, count);
    }
    let [.., last] = proxy.ends_with(["http_error", "ok", "ok", "ok"]).await;
    assert_eq!(last["model"], "three");
}

#[tokio::test]
async fn past_the_connection_cap_a_client_is_told_why() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nclient_connections = 2").await;
    let stream = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    let idle = raw(&proxy, "").await;
    for _ in 0..10 {
        // As most SDKs do: the head and the body in two writes, and only then a read.
        let mut client =
            raw(&proxy, "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n").await;
        soon("answer", client.readable()).await.unwrap();
        client.write_all(b"{}").await.unwrap();
        let answer = read_until_closed(&mut client).await;
        assert!(answer.starts_with("HTTP/1.1 503 ") && answer.contains("connections"), "{answer}");
    }
    assert_eq!(proxy.metric("firstlight_refused_connections_total{reason=\"limit\"").await, 10.0);
    drop(idle);
    proxy.metric_reaches("firstlight_open_client_connections", 1.0).await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    close_stream(stream).await;
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn what_is_not_http_is_refused_and_counted() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let two_lengths = "POST /v1/files HTTP/1.1\r\nhost: localhost\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nab";
    for sent in each(["\u{1}\u{2} nonsense\r\n\r\n", two_lengths]) {
        assert!(read_until_closed(&mut raw(&proxy, sent).await).await.starts_with("HTTP/1.1 400 "));
    }
    proxy.metric_reaches("firstlight_refused_connections_total{reason=\"malformed\"", 2.0).await;
    proxy.ends_with([]).await;
    upstream.assert_no_call();
}

#[tokio::test]
async fn a_compressed_body_that_is_edited_counts_at_its_full_size() {
    let (proxy, mut upstream) =
        single(HTTP1, "request_usage = true\n[limits]\nrequest_body = '1 MiB'\nbuffered_bodies = '1 MiB'").await;
    let compressed = || {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut encoder, chat::body("m", &"a".repeat(600_000)).as_bytes()).unwrap();
        let mut request = post(chat::PATH, encoder.finish().unwrap());
        request.headers_mut().insert("content-encoding", "gzip".parse().unwrap());
        request
    };
    let first = proxy.send(compressed()).await;
    let call = upstream.next_whole().await;
    assert_has(call.text(), "include_usage");
    assert_has(&proxy.send(compressed()).await.refused(503).await, "buffered_bodies");
    call.stream("hello").await;
    first.whole().await;
    proxy.ends_with(["rejected", "ok"]).await;
}
