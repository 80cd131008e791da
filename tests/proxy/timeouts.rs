//! The timeouts for upstreams. Where an answer must beat one, it is long enough for a busy machine.

use std::time::Duration;

use super::rig::*;

#[tokio::test]
async fn an_upstream_that_sends_no_head_gives_a_504_that_names_the_setting() {
    let (proxy, _upstream) =
        single(HTTP2, &format!("{ROUTE_TO_A}first_token_timeout = '100ms'\nresponse_timeout = '100ms'")).await;
    for (request, setting) in [(chat::streamed(), "first_token_timeout"), (chat::unstreamed(), "response_timeout")] {
        assert_has(&proxy.send(request).await.refused(504).await, setting);
    }
    proxy.ends_with(["timeout"; 2]).await;
}

#[tokio::test]
async fn keep_alives_do_not_put_off_first_token_timeout() {
    let (proxy, mut upstream) = single(HTTP1, &format!("{ROUTE_TO_A}first_token_timeout = '1s'")).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = upstream.next_whole().await;
    call.begin_stream(ROLE).await;
    tokio::spawn(async move {
        loop {
            call.send(": still here\n\n").await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    soon("timeout", pending.head().await.broken()).await;
    proxy.ends_with(["timeout"]).await;
}

#[tokio::test]
async fn a_timeout_that_the_user_set_moves_on() {
    let settings = "first_token_timeout = '1.5s'\nresponse_timeout = '1.5s'";
    let times_out = async |request, sent: &str| {
        let (proxy, mut a, mut b) = pair("", &format!("{A_THEN_B}{settings}")).await;
        let pending = proxy.send(request).await;
        let mut call = a.next_whole().await;
        if !sent.is_empty() {
            call.begin_stream(sent).await;
        }
        call.cancelled().await;
        b.next_whole().await.json(200, chat::WHOLE).await;
        assert_eq!(pending.whole().await.text(), chat::WHOLE);
        let [record] = proxy.ends_with(["ok"]).await;
        assert_eq!(tries(&record), ["a timeout", "b ok"]);
    };
    tokio::join!(times_out(chat::streamed(), ""), times_out(chat::streamed(), ROLE), times_out(chat::unstreamed(), ""));
}

#[tokio::test]
async fn idle_timeout_breaks_a_stream_that_has_begun() {
    for (front, back) in each([(HTTP1, HTTP2), (HTTP2, HTTP1)]) {
        let (proxy, mut upstream) = single(back, &format!("{ROUTE_TO_A}idle_timeout = '100ms'")).await;
        let (call, answer) = open_stream(&mut proxy.client(front).await, &mut upstream).await;
        call.cancelled().await;
        assert_eq!(answer.broken().await.text(), token("one"));
        proxy.ends_with(["timeout"]).await;
    }
}

#[tokio::test]
async fn a_timeout_applies_to_its_own_phase_only() {
    let routes = "[[routes]]\nname = 'one'\nprefix = '/one'\nupstreams = ['a']\nidle_timeout = '50ms'\n\
        first_token_timeout = '5m'\nresponse_timeout = '50ms'\n\
        [[routes]]\nname = 'two'\nprefix = '/two'\nupstreams = ['a']\nidle_timeout = '50ms'\nfirst_token_timeout = '50ms'";
    let (proxy, mut upstream) = single(HTTP1, routes).await;
    let streamed = proxy.send(post("/one/v1/chat/completions", chat::body("m", "hi"))).await;
    let mut thinking = upstream.next_whole().await;
    thinking.begin_stream(ROLE).await;
    let unstreamed = proxy.send(post("/two/v1/chat/completions", "{\"model\":\"m\"}")).await;
    let working = upstream.next_whole().await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert_eq!(proxy.metric("firstlight_requests_in_flight").await, 2.0);
    drop((streamed, unstreamed));
    tokio::join!(thinking.cancelled(), working.cancelled());
    proxy.ends_with(["client_abort"; 2]).await;
}

#[tokio::test]
async fn connect_timeout_covers_the_tls_handshake() {
    let mute = TcpListener::bind(ANY_PORT).await.unwrap();
    let url = format!("https://{}", mute.local_addr().unwrap());
    let config = format!("[upstreams.a]\nurl = '{url}'\nca_file = 'ca.pem'\n[limits]\nconnect_timeout = '100ms'");
    let proxy = Proxy::start(&config).await;
    assert_has(&proxy.send(chat::streamed()).await.refused(502).await, "connect_timeout");
    proxy.ends_with(["unreachable"]).await;
}
