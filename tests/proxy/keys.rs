//! Which keys reach which upstream.

use super::rig::*;

const PRIVATE_HEADERS: [&str; 7] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key", "cookie", "openai-organization", "openai-project"];
const CLIENTS: &str = "\n[clients.bot]\nkey_env = 'BOT'\n[clients.batch]\nkey_env = 'BATCH'\n";

fn with_every_credential(model: &str) -> Request<Body> {
    let request = post("/v1/chat/completions?key=mine&alt=sse", chat::body(model, "hi"));
    PRIVATE_HEADERS.iter().fold(request, |request, name| request.with(name, "mine"))
}

/// The target and the credentials with which a request reaches this upstream.
async fn arrives(proxy: &Proxy, upstream: &mut Upstream, request: Request<Body>) -> (String, Vec<String>) {
    let pending = proxy.send(request).await;
    let call = upstream.next_whole().await;
    let values =
        |name| call.headers.get_all(name).iter().map(move |value| format!("{name}: {}", value.to_str().unwrap()));
    let seen = (call.target.clone(), PRIVATE_HEADERS.into_iter().flat_map(values).collect());
    call.stream("hello").await;
    pending.whole().await;
    seen
}

async fn with_clients(upstream: &Upstream, more: &str) -> Proxy {
    let launch = Launch::new(&format!("{}{more}{CLIENTS}", upstream.table("a")));
    launch.env("BOT", "bot-key").env("BATCH", "batch-key").env("KEY", "held").start().await
}

#[tokio::test]
async fn an_upstream_gets_its_held_key_alone_or_else_the_clients() {
    let all = PRIVATE_HEADERS.map(|name| format!("{name}: mine")).to_vec();
    for (settings, query, credentials) in each([
        ("api_key_env = 'KEY'", "alt=sse", vec!["authorization: Bearer held".into()]),
        ("api_key_file = 'key.txt'\napi_key_header = 'api-key'", "alt=sse", vec!["api-key: filed".into()]),
        ("pass_client_key = false", "alt=sse", vec![]),
        ("", "key=mine&alt=sse", all),
    ]) {
        let mut upstream = Upstream::start(HTTP1).await;
        let launch = Launch::new(&(upstream.table("a") + settings)).env("KEY", "held").file("key.txt", "filed\r\n");
        let proxy = launch.start().await;
        let seen = arrives(&proxy, &mut upstream, with_every_credential("m")).await;
        assert_eq!(seen, (format!("{}?{query}", chat::PATH), credentials));
        proxy.ends_with(["ok"]).await;
    }
}

#[tokio::test]
async fn a_held_key_does_not_follow_a_failover() {
    let (mut a, mut b) = (Upstream::start(HTTP1).await, Upstream::start(HTTP1).await);
    let config = format!("{}api_key_env = 'KEY'\napi_key_header = 'api-key'\n{}{A_THEN_B}", a.table("a"), b.table("b"));
    let proxy = Launch::new(&config).env("KEY", "held").start().await;
    let pending = proxy.send(chat::streamed().with("authorization", "Bearer mine")).await;
    let first = a.next_whole().await;
    assert_eq!((first.header("api-key"), first.header("authorization")), (Some("held"), None));
    first.json(503, "{}").await;
    let second = b.next_whole().await;
    assert_eq!((second.header("api-key"), second.header("authorization")), (None, Some("Bearer mine")));
    second.stream("hello").await;
    pending.whole().await;
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn a_client_key_is_taken_from_wherever_an_sdk_puts_it_and_goes_no_further() {
    let mut upstream = Upstream::start(HTTP1).await;
    let proxy = with_clients(&upstream, "").await;
    for request in [
        chat::streamed().with("authorization", "Bearer bot-key"),
        chat::streamed().with("x-api-key", "bot-key"),
        chat::streamed().with("api-key", "bot-key").with("authorization", "Bearer bot-key"),
        chat::streamed().with("x-goog-api-key", "bot-key"),
        post("/v1/chat/completions?key=batch-key", chat::body("m", "hi")),
    ] {
        assert_eq!(arrives(&proxy, &mut upstream, request).await, (chat::PATH.into(), vec![]));
    }
    let records = proxy.ends_with(["ok"; 5]).await;
    assert_eq!(records.map(|record| record["app"].clone()), ["bot", "bot", "bot", "bot", "batch"]);
}

#[tokio::test]
async fn with_clients_listed_nobody_else_gets_through() {
    let mut upstream = Upstream::start(HTTP1).await;
    let proxy = with_clients(&upstream, "api_key_env = 'KEY'").await;
    proxy.send(get("/v1/models")).await.refused(401).await;
    for key in each(["Bearer ", "Bearer bot-ke", "Bearer bot-key2", "Bearer BOT-KEY", "Bearer held"]) {
        proxy.send(chat::streamed().with("authorization", key)).await.refused(401).await;
    }
    upstream.assert_no_call();
    // A page that has a client key is no stranger.
    let request = chat::streamed().with("authorization", "Bearer bot-key").with("origin", "https://app.example");
    assert_eq!(arrives(&proxy, &mut upstream, request).await.1, ["authorization: Bearer held"]);
    proxy.ends_with(["rejected", "rejected", "rejected", "rejected", "rejected", "rejected", "ok"]).await;
}
