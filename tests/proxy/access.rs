//! What a request can reach with the proxy's keys.

use super::rig::*;

async fn holding_a_key(more: &str) -> (Proxy, Upstream) {
    let upstream = Upstream::start(HTTP1).await;
    let config = format!("{}api_key_env = 'KEY'\n{more}", upstream.table("a"));
    (Launch::new(&config).env("KEY", "held").start().await, upstream)
}

fn written(line: &str) -> Request<Body> {
    let (method, target) = line.split_once(' ').unwrap();
    request(method.parse().unwrap(), target, "")
}

#[tokio::test]
async fn a_held_key_reaches_inference_stored_responses_the_model_list_and_allowed_paths() {
    let (proxy, mut upstream) = holding_a_key("allow_paths = ['/v1/audio/*']").await;
    for line in each([
        "POST /v1/embeddings",
        "POST /v1/messages",
        "POST /v1beta/models/g:streamGenerateContent?alt=sse",
        "GET /v1/responses/resp_1",
        "POST /v1/responses/resp_1/cancel",
        "GET /v1/models",
        "POST /v1/audio/speech",
    ]) {
        let pending = proxy.send(written(line)).await;
        upstream.next_whole().await.json(418, "{}").await;
        assert_eq!(pending.whole().await.status, 418);
    }
    proxy.ends_with(["http_error"; 7]).await;
}

#[tokio::test]
async fn a_held_key_reaches_nothing_else() {
    let (proxy, mut upstream) = holding_a_key("allow_paths = ['/v1/audio/*']").await;
    for line in each([
        "GET /v1/files",
        "POST /v1/fine_tuning/jobs",
        "DELETE /v1/models/ft:gpt:mine",
        "GET /v1/chat/completions",
        "GET /v1/files?x=/v1/models",
        "GET /v1/files;/models",
        "GET /v1/files%3F/models",
        "POST /v1/audiobooks",
    ]) {
        assert_has(&proxy.send(written(line)).await.refused(403).await, "allow_paths");
    }
    proxy.ends_with(["rejected"; 8]).await;
    upstream.assert_no_call();
}

#[tokio::test]
async fn no_path_climbs_out_of_the_base_path() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    for front in each([HTTP1, HTTP2]) {
        for path in
            each(["/../admin", "/v1/%2e%2E/admin", "/v1/..%2Fadmin", "/v1/..\\admin", "/v1/..;/admin", "/v1/.."])
        {
            proxy.client(front).await.send(get(path)).await.refused(400).await;
        }
    }
    proxy.ends_with(["rejected"; 12]).await;
    upstream.assert_no_call();
}

#[tokio::test]
async fn a_request_cannot_choose_its_host() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let other = Upstream::start(HTTP1).await;
    let host = other.address;
    for target in each([format!("http://{host}/v1/files"), format!("//{host}/v1/files"), format!("/@{host}/v1/files")])
    {
        let mut client = raw(&proxy, &format!("GET {target} HTTP/1.1\r\nhost: {host}\r\n\r\n")).await;
        let call = upstream.next().await;
        assert_eq!(call.host, upstream.address.to_string());
        assert!(call.target.starts_with("/v1/"), "{}", call.target);
        call.json(200, "[]").await;
        read_through(&mut client, "[]").await;
    }
    let mut client = raw(&proxy, &format!("CONNECT {host} HTTP/1.1\r\nhost: {host}\r\n\r\n")).await;
    assert_has(&read_through(&mut client, "\r\n").await, " 400 ");
    drop(client);
    proxy.ends_with(["ok", "ok", "ok", "rejected"]).await;
    assert_eq!(other.connections(), 0);
}

#[tokio::test]
async fn a_web_page_cannot_spend_a_held_key() {
    let (proxy, mut upstream) = holding_a_key("").await;
    for front in each([HTTP1, HTTP2]) {
        for (name, value) in each([("origin", "https://page.example"), ("origin", "null"), ("host", "page.example:80")])
        {
            proxy.client(front).await.send(chat::streamed().with(name, value)).await.refused(403).await;
        }
    }
    upstream.assert_no_call();
    round_trip(&proxy, &mut upstream, chat::streamed().with("host", "localhost:7380")).await;
    proxy.ends_with(["rejected", "rejected", "rejected", "rejected", "rejected", "rejected", "ok"]).await;
}

#[tokio::test]
async fn a_web_page_may_use_its_own_key() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    round_trip(&proxy, &mut upstream, chat::streamed().with("origin", "https://page.example")).await;
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn the_admin_port_answers_a_foreign_host_with_metrics_and_health_only() {
    let (proxy, _upstream) = single(HTTP1, "").await;
    for (path, status) in
        each([("/metrics", 200), ("/healthz", 200), ("/readyz", 200), ("/", 403), ("/api/routes", 403)])
    {
        let mut client = Client::connect(proxy.admin, HTTP1).await.unwrap();
        assert_eq!(client.send(get(path).with("host", "page.example")).await.whole().await.status, status);
    }
    proxy.ends_with([]).await;
}
