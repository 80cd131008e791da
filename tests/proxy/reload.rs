//! SIGHUP.

use super::rig::*;

#[tokio::test]
async fn new_requests_follow_the_new_file_while_open_streams_go_on() {
    let (proxy, mut old) = single(HTTP2, "").await;
    let mut new = Upstream::start(HTTP1).await;
    let mut client = proxy.client(HTTP2).await;
    let before = open_stream(&mut client, &mut old).await;
    proxy.write(CONFIG, &new.table("b"));
    assert!(proxy.reload().await);
    close_stream(open_stream(&mut client, &mut new).await).await;
    close_stream(before).await;
    let records = proxy.ends_with(["ok"; 2]).await;
    assert_eq!(records.map(|record| record["upstream"].clone()), ["b", "a"]);
}

#[tokio::test]
async fn a_changed_address_takes_effect_despite_a_warm_connection() {
    let (proxy, mut old) = single(HTTP1, "").await;
    let mut new = Upstream::start(HTTP1).await;
    round_trip(&proxy, &mut old, chat::streamed()).await;
    proxy.write(CONFIG, &new.table("a"));
    assert!(proxy.reload().await);
    round_trip(&proxy, &mut new, chat::streamed()).await;
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_one_in_force() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let good = upstream.table("a");
    for (bad, cause) in each([
        (format!("{good}max_inflight = 3"), "line 3"),
        (format!("{good}api_key_file = 'missing.key'"), "missing.key"),
        (format!("{good}[tls]\ncert_file = 'ca.pem'\nkey_file = 'key.pem'"), "key"),
        (String::new(), "upstream"),
    ]) {
        let said = proxy.output().len();
        proxy.write(CONFIG, &bad);
        assert!(!proxy.reload().await);
        until("cause in the log", async || proxy.output()[said..].contains(cause).then_some(())).await;
        round_trip(&proxy, &mut upstream, chat::streamed()).await;
    }
    proxy.write(CONFIG, &good);
    assert!(proxy.reload().await);
    proxy.ends_with(["ok"; 4]).await;
}

#[tokio::test]
async fn what_the_router_has_learned_and_warm_connections_stay() {
    let (proxy, mut a, mut b) = pair("api_key_env = 'KEY'", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.head(429, &[("retry-after", "50")]).await;
    call.end().await;
    b.next_whole().await.stream("hello").await;
    pending.whole().await;
    assert!(proxy.reload().await);
    assert_eq!(round_trip(&proxy, &mut b, chat::streamed()).await, 0);
    assert_eq!(proxy.metric("firstlight_requests_total").await, 2.0);
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn a_request_can_fail_over_across_a_reload() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let call = a.next_whole().await;
    proxy.write(CONFIG, &b.table("b"));
    assert!(proxy.reload().await);
    call.json(500, "{}").await;
    b.next_whole().await.stream("hello").await;
    assert_eq!(pending.whole().await.upstream(), Some("b"));
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn rotated_keys_take_effect_on_open_connections() {
    let mut upstream = Upstream::start(HTTP1).await;
    let config = upstream.table("a") + "api_key_file = 'held.key'\n[clients.bot]\nkey_file = 'bot.key'";
    let proxy = Launch::new(&config).file("held.key", "held-1\n").file("bot.key", "bot-1\n").start().await;
    let mut client = proxy.client(HTTP2).await;
    for round in [1, 2] {
        let pending = client.send(chat::streamed().with("x-api-key", &format!("bot-{round}"))).await;
        let call = upstream.next_whole().await;
        assert_eq!(call.header("authorization"), Some(&*format!("Bearer held-{round}")));
        call.stream("hello").await;
        pending.whole().await;
        proxy.write("held.key", "held-2\n");
        proxy.write("bot.key", "bot-2\n");
        assert!(proxy.reload().await);
    }
    client.send(chat::streamed().with("x-api-key", "bot-1")).await.refused(401).await;
    proxy.ends_with(["ok", "ok", "rejected"]).await;
}

#[tokio::test]
async fn a_rotated_certificate_is_presented_to_new_connections() {
    let (proxy, mut upstream) = single(HTTP1, TLS).await;
    let before = open_stream(&mut proxy.client(HTTP2_TLS).await, &mut upstream).await;
    let authority = Authority::new("new");
    let identity = authority.issue(VALID);
    proxy.write("cert.pem", &identity.cert_pem);
    proxy.write("key.pem", &identity.key_pem);
    assert!(proxy.reload().await);
    assert!(Client::connect(proxy.listen, HTTP1_TLS).await.is_err());
    let mut client = Client::trusting(&authority, proxy.listen, HTTP1_TLS).await.unwrap();
    close_stream(open_stream(&mut client, &mut upstream).await).await;
    close_stream(before).await;
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn a_withdrawn_authority_is_no_longer_trusted() {
    let (proxy, mut upstream) = single(HTTP2_TLS, "").await;
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    let authority = Authority::new("new");
    proxy.write("ca.pem", &authority.pem());
    assert!(proxy.reload().await);
    assert_has(&proxy.send(chat::streamed()).await.refused(502).await, "certificate");
    upstream.controls.present(&authority.issue(VALID));
    round_trip(&proxy, &mut upstream, chat::streamed()).await;
    proxy.ends_with(["ok", "unreachable", "ok"]).await;
}

#[tokio::test]
async fn the_request_log_is_reopened_even_if_the_file_is_bad() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    round_trip(&proxy, &mut upstream, chat::for_model("before")).await;
    until("record", async || proxy.log(REQUEST_LOG).pop()).await;
    std::fs::rename(proxy.path(REQUEST_LOG), proxy.path("rotated")).unwrap();
    proxy.write(CONFIG, "[");
    assert!(!proxy.reload().await);
    round_trip(&proxy, &mut upstream, chat::for_model("after")).await;
    until("record", async || proxy.log(REQUEST_LOG).pop()).await;
    assert_eq!(proxy.log("rotated").len(), 1);
    let [record] = proxy.ends_with(["ok"]).await;
    assert_eq!(record["model"], "after");
}
