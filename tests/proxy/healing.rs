//! Troubles that give a clear cause, and pass without a restart.

use std::io::{BufRead, BufReader};

use super::rig::*;

#[tokio::test]
async fn running_out_of_descriptors() {
    let mut upstream = Upstream::start(HTTP1).await;
    let mut limited = tokio::process::Command::new("/bin/sh");
    limited.args(["-c", "ulimit -n 64 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_firstlight")]);
    let proxy = Launch::by(limited, &upstream.table("a")).start().await;
    let mut client = proxy.client(HTTP2).await;
    let stream = open_stream(&mut client, &mut upstream).await;

    let mut crowd = Vec::new();
    for _ in 0..80 {
        crowd.push(raw(&proxy, "").await);
    }
    proxy.says("ulimit -n").await;
    assert_has(&client.send(chat::streamed()).await.refused(502).await, "open files");
    close_stream(stream).await;

    drop(crowd);
    proxy.metric_reaches("firstlight_open_client_connections", 1.0).await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    assert!(proxy.metric("firstlight_refused_connections_total{reason=\"descriptors\"").await >= 1.0);
    proxy.ends_with(["unreachable", "ok", "ok"]).await;
}

#[tokio::test]
async fn an_expired_or_untrusted_certificate() {
    let (proxy, mut upstream) = single(HTTP2_TLS, "").await;
    for (identity, cause) in [(AUTHORITY.issue(EXPIRED), "expired"), (Authority::new("other").issue(VALID), "ca_file")]
    {
        upstream.controls.present(&identity);
        assert_has(&proxy.send(chat::streamed()).await.refused(502).await, cause);
    }
    proxy.says("expired").await;
    upstream.assert_no_call();
    upstream.controls.present(&IDENTITY);
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.ends_with(["unreachable", "unreachable", "ok"]).await;
}

#[tokio::test]
async fn without_ca_file_the_systems_roots_are_trusted() {
    let mut upstream = Upstream::start(HTTP2_TLS).await;
    let config = format!("[upstreams.a]\nurl = 'https://{}/v1'", upstream.address);
    let proxy = Launch::new(&config).env("SSL_CERT_FILE", "ca.pem").start().await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn a_name_that_does_not_resolve() {
    // A label of more than 63 bytes does not fit in a DNS query, so none is sent.
    let proxy = Proxy::start(&format!("[upstreams.a]\nurl = 'http://{}.invalid/v1'", "x".repeat(70))).await;
    assert_has(&proxy.send(chat::streamed()).await.refused(502).await, "DNS");
    proxy.says("DNS").await;
    proxy.ends_with(["unreachable"]).await;
}

#[tokio::test]
async fn an_upstream_that_is_not_up_yet() {
    let (socket, address) = closed_port();
    let proxy = Proxy::start(&format!("[upstreams.a]\nurl = 'http://{address}/v1'")).await;
    for _ in 0..9 {
        assert_has(&proxy.send(get("/v1/models")).await.refused(502).await, "refused");
    }
    let listener = socket.listen(1).unwrap();
    let pending = proxy.send(get("/v1/models")).await;
    let (mut stream, _) = soon("dial", listener.accept()).await.unwrap();
    read_through(&mut stream, "\r\n\r\n").await;
    stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    assert_eq!(pending.whole().await.status, 204);
    proxy.ends_with(std::array::from_fn::<_, 10, _>(|at| if at < 9 { "unreachable" } else { "ok" })).await;
}

#[tokio::test]
async fn a_blocked_standard_output() {
    const REQUESTS: usize = 150;
    let mut upstream = Upstream::start(HTTP1).await;
    let (reader, writer) = std::io::pipe().unwrap();
    let mut proxy = Launch::new(&upstream.table("a")).env("FIRSTLIGHT_REQUEST_LOG", "-").stdout(writer).start().await;
    // Their lines are more than a pipe holds.
    for _ in 0..REQUESTS {
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
    }
    proxy.says("blocked").await;
    let reading = std::thread::spawn(|| BufReader::new(reader).lines().map(Result::unwrap).collect::<Vec<_>>());
    proxy.stop().await;
    let lines = reading.join().unwrap();
    assert_eq!(lines.len(), REQUESTS);
    assert!(lines.iter().all(|line| serde_json::from_str::<Value>(line).unwrap()["outcome"] == "ok"));
}

#[tokio::test]
async fn a_closed_standard_output() {
    let mut upstream = Upstream::start(HTTP1).await;
    let (_, writer) = std::io::pipe().unwrap();
    let mut proxy = Launch::new(&upstream.table("a")).env("FIRSTLIGHT_REQUEST_LOG", "-").stdout(writer).start().await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.metric_reaches("firstlight_dropped_records_total", 1.0).await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.stop().await;
}

#[tokio::test]
#[ignore = "takes 20 s: that long the proxy gives a connection to answer a ping"]
async fn a_silently_dead_http2_connection() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    let (call, answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    call.http2().fall_silent();
    assert_has(&proxy.send(chat::streamed()).await.refused(502).await, "timed out");
    answer.broken().await;
    assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 1);
}
