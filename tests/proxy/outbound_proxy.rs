//! `HTTPS_PROXY` and `NO_PROXY`.

use super::rig::*;

/// A proxy that is told to use the returned listener as its outbound proxy.
async fn behind_proxy(upstream: &Upstream, variable: &str, exempt: &str) -> (Proxy, TcpListener) {
    let outbound = TcpListener::bind(ANY_PORT).await.unwrap();
    let url = format!("http://user:hunter2@{}", outbound.local_addr().unwrap());
    (Launch::new(&upstream.table("a")).env(variable, &url).env("NO_PROXY", exempt).start().await, outbound)
}

#[tokio::test]
async fn an_https_upstream_is_reached_through_one_tunnel() {
    for (back, variable) in each([(HTTP1_TLS, "HTTPS_PROXY"), (HTTP2_TLS, "https_proxy")]) {
        let mut upstream = Upstream::start(back).await;
        let (proxy, outbound) = behind_proxy(&upstream, variable, "other.example").await;
        let pending = proxy.send(chat::streamed().with("authorization", "Bearer mine")).await;
        let (mut tunnel, _) = soon("tunnel", outbound.accept()).await.unwrap();
        let asked = read_through(&mut tunnel, "\r\n\r\n").await;
        assert!(asked.starts_with(&format!("CONNECT {} HTTP/1.1\r\n", upstream.address)), "{asked}");
        assert_has(&asked, "Basic dXNlcjpodW50ZXIy");
        assert!(!asked.contains("mine"));
        tunnel.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await.unwrap();
        let mut onward = TcpStream::connect(upstream.address).await.unwrap();
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut tunnel, &mut onward).await });

        let call = upstream.next_whole().await;
        assert_eq!((call.header("authorization"), call.header("proxy-authorization")), (Some("Bearer mine"), None));
        call.stream("hello").await;
        assert_eq!(pending.whole().await.text(), chat::stream_of("hello"));
        assert_eq!(round_trip(&proxy, &mut upstream, chat::streamed()).await, 0);
        proxy.ends_with(["ok"; 2]).await;
    }
}

#[tokio::test]
async fn exempt_hosts_and_plain_http_go_direct() {
    for (back, exempt) in
        each([(HTTP1_TLS, "a.example, 127.0.0.1"), (HTTP1_TLS, "127.0.0.0/8"), (HTTP1_TLS, "*"), (HTTP1, "")])
    {
        let mut upstream = Upstream::start(back).await;
        // Nothing answers at the outbound proxy.
        let (proxy, _outbound) = behind_proxy(&upstream, "HTTPS_PROXY", exempt).await;
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
        proxy.ends_with(["ok"]).await;
    }
}

#[tokio::test]
async fn a_refused_tunnel_is_named_and_not_bypassed() {
    let upstream = Upstream::start(HTTP1_TLS).await;
    let (proxy, outbound) = behind_proxy(&upstream, "HTTPS_PROXY", "").await;
    let pending = proxy.send(chat::streamed()).await;
    let (mut tunnel, _) = soon("tunnel", outbound.accept()).await.unwrap();
    read_through(&mut tunnel, "\r\n\r\n").await;
    tunnel.write_all(b"HTTP/1.1 407 Who\r\ncontent-length: 2\r\n\r\nno").await.unwrap();
    let message = pending.refused(502).await;
    assert_has(&message, "HTTPS_PROXY");
    assert_has(&message, "407");
    proxy.says("407").await;
    assert!(!(message + &proxy.output()).contains("hunter2"));
    proxy.ends_with(["unreachable"]).await;
    assert_eq!(upstream.connections(), 0);
}
