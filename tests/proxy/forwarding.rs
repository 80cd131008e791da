//! What passes, passes untouched and at once.

use std::io::Write;

use super::rig::*;

fn sorted(headers: &http::HeaderMap) -> Vec<String> {
    let mut lines: Vec<_> = headers.iter().collect();
    lines.sort_by_key(|(name, _)| name.as_str());
    lines.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect()
}

#[tokio::test]
async fn bytes_and_headers_pass_between_any_two_protocols() {
    let asked = "{ \"stream\" : true,\r\n\t\"model\":\"m\", \"n\":1.0, \"messages\":[{\"content\":\"\\u00e9é\"}] }\n";
    let pieces =
        [": comment\r\n\r\n", ROLE, "data:{\"choices\":[{\"delta\":", "{\"content\":\"é\"}}]}\r\n\r\n", FINISH];
    for (front, back) in each(PROTOCOLS.into_iter().flat_map(|front| PROTOCOLS.map(|back| (front, back)))) {
        let (proxy, mut upstream) = single(back, if front.tls { TLS } else { "" }).await;
        let request = post("/v1/chat/completions?b=%2f&&a", asked).with("authorization", "Bearer mine");
        let pending = proxy.client(front).await.send(request.with("x-twice", "2").with("x-twice", "1")).await;

        let mut call = upstream.next_whole().await;
        assert_eq!((&call.method, &*call.target, call.text()), (&Method::POST, "/v1/chat/completions?b=%2f&&a", asked));
        assert_eq!(call.host, upstream.address.to_string());
        let length = format!("content-length: {}", asked.len());
        assert_eq!(sorted(&call.headers), ["authorization: Bearer mine", &length, "x-twice: 2", "x-twice: 1"]);

        call.head(200, &[("content-type", "text/event-stream"), ("set-cookie", "b=2"), ("set-cookie", "a=1")]).await;
        let mut answer = pending.head().await;
        for piece in pieces {
            call.send(piece).await;
            answer.expect(piece).await;
        }
        call.end().await;
        let mut answer = answer.whole().await;
        assert_eq!(answer.text(), pieces.concat());
        let id = answer.headers.remove("x-firstlight-id").unwrap();
        answer.headers.remove("transfer-encoding");
        assert_eq!(
            sorted(&answer.headers),
            ["content-type: text/event-stream", "set-cookie: b=2", "set-cookie: a=1", "x-firstlight-upstream: a"]
        );

        let [record] = proxy.ends_with(["ok"]).await;
        assert_eq!(record["id"], id.to_str().unwrap());
        assert_eq!(attempts(&record, &["upstream", "reason", "status"]), ["a only 200"]);
        assert_eq!(record["attempts"][0]["tls_ms"].is_number(), back.tls);
        let times = ["ttfb_ms", "ttft_ms", "last_token_ms", "e2e_ms"].map(|field| record[field].as_f64().unwrap());
        assert!(times.is_sorted(), "{times:?}");
    }
}

#[tokio::test]
async fn hop_by_hop_headers_stop_at_the_proxy() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let hops = [("connection", "x-hop"), ("x-hop", "1"), ("keep-alive", "timeout=5"), ("upgrade", "h2c")];
    let request = get("/v1/files").with("proxy-authorization", "Basic eA==").with("x-kept", "1");
    let pending = proxy.send(hops.iter().fold(request, |request, (name, value)| request.with(name, value))).await;
    let mut call = upstream.next().await;
    assert_eq!(sorted(&call.headers), ["x-kept: 1"]);
    call.head(200, &hops).await;
    call.end().await;
    let answer = pending.whole().await;
    assert_eq!(hops.map(|(name, _)| answer.header(name)), [None; 4]);
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn trailers_follow_the_body() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let pending = proxy.client(front).await.send(chat::streamed().with("te", "trailers")).await;
        let mut call = upstream.next_whole().await;
        call.head(200, &[("content-type", "text/event-stream"), ("trailer", "x-checksum")]).await;
        call.send(chat::stream_of("hello")).await;
        call.end_with_trailers(&[("x-checksum", "7")]).await;
        let answer = pending.whole().await;
        assert_eq!(
            (answer.text(), sorted(&answer.trailers)),
            (&*chat::stream_of("hello"), vec!["x-checksum: 7".into()])
        );
        proxy.ends_with(["ok"]).await;
    }
}

#[tokio::test]
async fn answers_without_a_body_keep_their_length_and_both_connections() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let mut client = proxy.client(front).await;
        let cases = [("HEAD", 200, Some("1234")), ("DELETE", 204, None), ("GET", 304, None), ("GET", 200, Some("0"))];
        for (method, status, length) in each(cases) {
            let pending = client.send(request(method.parse().unwrap(), "/v1/files/f", "")).await;
            let mut call = upstream.next_whole().await;
            assert_eq!((call.method.as_str(), call.connection, call.headers.len()), (method, 0, 0));
            call.head(status, length.map(|length| ("content-length", length)).as_slice()).await;
            call.end().await;
            let answer = pending.whole().await;
            assert_eq!((answer.status, answer.header("content-length"), answer.text()), (status, length, ""));
        }
        proxy.ends_with(["ok"; 4]).await;
    }
}

#[tokio::test]
async fn a_compressed_answer_passes_as_it_is_and_is_measured() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(chat::stream_of("hello").as_bytes()).unwrap();
    for body in [encoder.finish().unwrap(), noise(500)] {
        let pending = proxy.send(chat::streamed().with("accept-encoding", "gzip, br")).await;
        let mut call = upstream.next_whole().await;
        assert_eq!(call.header("accept-encoding"), Some("gzip, br"));
        call.head(200, &[("content-type", "text/event-stream"), ("content-encoding", "gzip")]).await;
        call.send(&body).await;
        call.end().await;
        assert_eq!(pending.whole().await.body, body);
    }
    let [sound, corrupt] = proxy.ends_with(["ok"; 2]).await;
    assert!(sound["ttft_ms"].is_number() && corrupt["ttft_ms"].is_null());
}

#[tokio::test]
async fn errors_and_redirects_are_passed_on_and_sent_once() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let mut elsewhere = Upstream::start(HTTP1).await;
    let location = format!("http://{}/v1/chat/completions", elsewhere.address);
    for status in each([307, 400, 429, 500]) {
        let pending = proxy.send(post(chat::PATH, "not JSON")).await;
        let mut call = upstream.next_whole().await;
        assert_eq!(call.text(), "not JSON");
        call.head(status, &[("location", &location), ("retry-after", "30")]).await;
        call.send("<html>").await;
        call.end().await;
        let answer = pending.whole().await;
        assert_eq!((answer.status, answer.header("location"), answer.text()), (status, Some(&*location), "<html>"));
    }
    proxy.ends_with(["ok", "http_error", "http_error", "http_error"]).await;
    upstream.assert_no_call();
    elsewhere.assert_no_call();
}

#[tokio::test]
async fn the_admin_ports_paths_belong_to_the_upstream_on_the_listen_port() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    for path in ["/", "/metrics", "/healthz", "/api/routes"] {
        let pending = proxy.send(get(path)).await;
        let call = upstream.next().await;
        assert_eq!(call.target, format!("/v1{path}"));
        call.json(200, "{}").await;
        assert_eq!(pending.whole().await.text(), "{}");
    }
    proxy.ends_with(["ok"; 4]).await;
}

#[tokio::test]
async fn http_1_0_is_served_on_both_sides() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let body = chat::body("m", "hi");
    let mut client =
        raw(&proxy, &format!("POST {} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", chat::PATH, body.len())).await;
    let mut call = upstream.next_whole().await;
    let answer = format!("HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}", chat::stream_of("hello"));
    call.socket().write_all(answer.as_bytes()).await.unwrap();
    call.hang_up().await;
    let received = read_until_closed(&mut client).await;
    assert_eq!(received.split_once("\r\n\r\n").unwrap().1, chat::stream_of("hello"));
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn the_record_says_who_asked() {
    let (proxy, mut upstream) = single(HTTP1, "region = 'north'").await;
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let pending = proxy.send(chat::unstreamed().with("traceparent", parent).with("x-stainless-retry-count", "2")).await;
    let call = upstream.next_whole().await;
    assert_eq!(call.header("traceparent"), Some(parent));
    call.json(200, chat::WHOLE).await;
    assert_eq!(pending.whole().await.text(), chat::WHOLE);
    // The line is written while the proxy runs, not only when it stops.
    until("record", async || proxy.log(REQUEST_LOG).pop()).await;
    let [record] = proxy.ends_with(["ok"]).await;
    let fields = ["trace_id", "client_retry", "region", "model", "stream", "status", "finish_reason", "ttft_ms"];
    assert_eq!(
        Value::from(fields.map(|field| record[field].clone())),
        serde_json::json!(["0af7651916cd43dd8448eb211c80319c", 2, "north", "m", false, 200, "stop", null])
    );
}
