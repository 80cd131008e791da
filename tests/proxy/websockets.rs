//! After an upgrade, bytes pass both ways.

use super::rig::*;

const UPGRADE: &str = "GET /v1/realtime?model=voice HTTP/1.1\r\nhost: localhost\r\nconnection: keep-alive, Upgrade\r\n\
    upgrade: websocket\r\nsec-websocket-key: abc\r\nsec-websocket-version: 13\r\n\r\n";

async fn upgraded(proxy: &Proxy, upstream: &mut Upstream) -> (TcpStream, Call) {
    let mut client = raw(proxy, UPGRADE).await;
    let mut call = upstream.next().await;
    assert_eq!((call.header("upgrade"), call.header("sec-websocket-key")), (Some("websocket"), Some("abc")));
    // The first frame comes in the same packet as the head.
    let accepted =
        "HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: xyz\r\n\r\nhello";
    call.socket().write_all(accepted.as_bytes()).await.unwrap();
    call.socket().flush().await.unwrap();
    let head = read_through(&mut client, "\r\n\r\nhello").await.to_lowercase();
    for part in ["http/1.1 101", "upgrade: websocket", "connection: upgrade", "accept: xyz", "x-firstlight-upstream: a"]
    {
        assert_has(&head, part);
    }
    (client, call)
}

#[tokio::test]
async fn frames_pass_until_either_side_closes() {
    for (back, client_closes) in each([(HTTP1, true), (HTTP1, false), (HTTP1_TLS, true), (HTTP1_TLS, false)]) {
        let (proxy, mut upstream) = single(back, "").await;
        let (mut client, mut call) = upgraded(&proxy, &mut upstream).await;
        client.write_all(b"ping").await.unwrap();
        assert_eq!(read_through(call.socket(), "ping").await, "ping");
        call.send("pong").await;
        assert_eq!(read_through(&mut client, "pong").await, "pong");
        if client_closes {
            drop(client);
            call.cancelled().await;
        } else {
            call.hang_up().await;
            assert_eq!(read_until_closed(&mut client).await, "");
            drop(client);
        }
        let [record] = proxy.ends_with(["ok"]).await;
        assert!(record["status"] == 101 && record["model"] == "voice");
    }
}

#[tokio::test]
async fn a_socket_is_let_go_when_its_client_has_gone_even_if_the_upstream_stays() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nclient_timeout = '500ms'").await;
    let (client, _call) = upgraded(&proxy, &mut upstream).await;
    drop(client);
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn a_declined_upgrade_is_an_ordinary_answer() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let mut client = raw(&proxy, UPGRADE).await;
    upstream.next().await.json(401, "who?").await;
    assert!(read_through(&mut client, "who?").await.starts_with("HTTP/1.1 401 "));
    proxy.ends_with(["http_error"]).await;
}
