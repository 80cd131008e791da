//! Prefixes, routes by model, and the settings that edit an exchange.

use super::rig::*;

const USAGE: &str = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":11,\"completion_tokens\":7}}\n\n";

#[tokio::test]
async fn a_prefix_decides_first_and_then_the_first_route_that_takes_the_model() {
    let routes = "[[routes]]\nname = 'gpt'\nmodels = ['gpt-*']\nupstreams = ['a']\n\
        [[routes]]\nname = 'voice'\nprefix = '/voice'\nupstreams = ['b']\n\
        [[routes]]\nname = 'open'\nmodels = ['llama', 'gpt-oss']\nupstreams = ['b']";
    let (proxy, mut a, mut b) = pair("", routes).await;
    let pending = proxy.send(post("/voice/v1/chat/completions?x=1", chat::body("gpt-5", "hi"))).await;
    let call = b.next_whole().await;
    assert_eq!(call.target, "/v1/chat/completions?x=1");
    call.stream("hello").await;
    pending.whole().await;
    round_trip(&proxy, &mut a, chat::for_model("gpt-oss")).await;
    round_trip(&proxy, &mut b, chat::for_model("llama")).await;
    proxy.send(chat::for_model("unknown")).await.refused(404).await;
    let records = proxy.ends_with(["ok", "ok", "ok", "rejected"]).await;
    assert_eq!(
        records.each_ref().map(|record| record["route"].as_str()),
        [Some("voice"), Some("gpt"), Some("open"), None]
    );
}

#[tokio::test]
async fn a_model_goes_only_to_upstreams_that_serve_it() {
    let (mut a, mut b) = (Upstream::start(HTTP1).await, Upstream::start(HTTP1).await);
    let proxy = Proxy::start(&format!("{}serves = ['gpt-*']\n{}serves = ['llama']", a.table("a"), b.table("b"))).await;
    round_trip(&proxy, &mut b, chat::for_model("llama")).await;
    let pending = proxy.send(chat::for_model("gpt-5")).await;
    a.next_whole().await.json(500, "{}").await;
    assert_eq!(pending.whole().await.status, 500);
    assert_has(&proxy.send(chat::for_model("other")).await.refused(404).await, "serves");
    proxy.ends_with(["ok", "http_error", "rejected"]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn each_upstream_gets_its_own_name_for_the_model_and_every_other_byte() {
    let (mut a, mut b) = (Upstream::start(HTTP2).await, Upstream::start(HTTP1).await);
    let (table_a, table_b) = (a.table("a"), b.table("b"));
    let config =
        format!("{table_a}models.chat.name = 'a-much-longer-name'\n{table_b}models.chat.name = 'b'\n{A_THEN_B}");
    let proxy = Proxy::start(&config).await;
    let body = |model| {
        format!("{{\"metadata\":{{\"model\":\"chat\"}},\n \"model\" : \"{model}\", \"stream\":true, \"n\":1.0}}")
    };
    let pending = proxy.send(post(chat::PATH, body("chat"))).await;
    let call = a.next_whole().await;
    assert_eq!(call.text(), body("a-much-longer-name"));
    call.json(500, "{}").await;
    let call = b.next_whole().await;
    assert_eq!(call.text(), body("b"));
    call.stream("hello").await;
    pending.whole().await;
    let [record] = proxy.ends_with(["ok"]).await;
    assert_eq!(record["model"], "chat");
}

#[tokio::test]
async fn a_model_in_the_path_is_renamed_there() {
    let (proxy, mut upstream) = single(HTTP1, "models.chat.name = 'gemini-2.5'").await;
    let pending = proxy.send(post("/v1/models/chat:generateContent", "{\"contents\":[]}")).await;
    let call = upstream.next_whole().await;
    assert_eq!((&*call.target, call.text()), ("/v1/models/gemini-2.5:generateContent", "{\"contents\":[]}"));
    call.json(400, "{}").await;
    pending.whole().await;
    proxy.ends_with(["http_error"]).await;
}

#[tokio::test]
async fn the_model_list_gains_the_renames() {
    let (proxy, mut upstream) = single(HTTP1, "models.chat.name = 'llama'").await;
    for front in each([HTTP1, HTTP2]) {
        let pending = proxy.client(front).await.send(get("/v1/models")).await;
        upstream.next().await.json(200, r#"{"object":"list","data":[{"id":"llama","object":"model"}]}"#).await;
        let list: Value = serde_json::from_slice(&pending.whole().await.body).unwrap();
        let mut ids: Vec<_> =
            list["data"].as_array().unwrap().iter().map(|model| model["id"].as_str().unwrap()).collect();
        ids.sort_unstable();
        assert_eq!(ids, ["chat", "llama"]);
    }
    let pending = proxy.send(get("/v1/models")).await;
    upstream.next().await.json(200, "not a list").await;
    assert_eq!(pending.whole().await.text(), "not a list");
    proxy.ends_with(["ok"; 3]).await;
}

#[tokio::test]
async fn the_model_list_has_the_renames_that_its_prefix_can_reach_on_any_route() {
    let (mut a, b) = (Upstream::start(HTTP1).await, Upstream::start(HTTP1).await);
    let renames = ["chat", "voice", "unserved", "unrouted"].map(|name| format!("models.{name}.name = 'llama'\n"));
    let routes = "[[routes]]\nname = 'open'\nmodels = ['chat', 'unserved']\nupstreams = ['b']\n\
        [[routes]]\nname = 'rest'\nupstreams = ['a']\n\
        [[routes]]\nname = 'voice-gpt'\nprefix = '/voice'\nmodels = ['gpt-*']\nupstreams = ['a']\n\
        [[routes]]\nname = 'voice-open'\nprefix = '/voice'\nmodels = ['voice']\nupstreams = ['b']";
    let serves = "serves = ['chat', 'voice', 'unrouted']\n";
    let proxy = Proxy::start(&[&a.table("a"), &b.table("b"), serves, &renames.concat(), routes].concat()).await;
    for (path, wanted) in each([("/v1/models", ["gpt-5", "chat"]), ("/voice/v1/models", ["gpt-5", "voice"])]) {
        let pending = proxy.send(get(path)).await;
        a.next().await.json(200, r#"{"data":[{"id":"gpt-5"}]}"#).await;
        let list: Value = serde_json::from_slice(&pending.whole().await.body).unwrap();
        assert_eq!(list["data"].as_array().unwrap().iter().map(|model| &model["id"]).collect::<Vec<_>>(), wanted);
    }
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn request_usage_gets_exact_counts_and_hides_the_event_from_a_client_that_did_not_ask() {
    let (proxy, mut upstream) = single(HTTP1, "request_usage = true").await;
    let asking = r#"{"model":"m","stream":true,"stream_options":{"include_usage":true},"messages":[]}"#;
    let (finish, done) = FINISH.split_at(FINISH.find("data: [DONE]").unwrap());
    for (body, passed) in each([(&*chat::body("m", "hi"), ""), (asking, USAGE)]) {
        let pending = proxy.send(post(chat::PATH, body.to_owned()).with("accept-encoding", "gzip")).await;
        let mut call = upstream.next_whole().await;
        assert_eq!(serde_json::from_slice::<Value>(&call.body).unwrap()["stream_options"]["include_usage"], true);
        if body == asking {
            assert_eq!(call.text(), asking);
        } else {
            assert_eq!(call.header("accept-encoding"), Some("identity"));
        }
        call.begin_stream(token("one")).await;
        let mut answer = pending.head().await;
        answer.expect(&token("one")).await;
        for piece in [finish, &USAGE[..20], &USAGE[20..], done] {
            call.send(piece).await;
        }
        call.end().await;
        assert_eq!(answer.whole().await.text(), [&token("one"), finish, passed, done].concat());
    }
    for record in proxy.ends_with(["ok"; 2]).await {
        assert!(record["input_tokens"] == 11 && record["output_tokens"] == 7 && record["token_source"] == "reported");
    }
}

#[tokio::test]
async fn request_usage_keeps_no_byte_from_a_broken_stream() {
    let (proxy, mut upstream) = single(HTTP1, "request_usage = true").await;
    let (mut call, answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
    call.send("data: {\"choi").await;
    call.hang_up().await;
    assert_eq!(answer.broken().await.text(), token("one") + "data: {\"choi");
    proxy.ends_with(["truncated"]).await;
}

#[tokio::test]
async fn other_paths_go_to_the_first_upstream_only() {
    let (proxy, mut a, mut b) = pair("", "").await;
    for _ in 0..5 {
        let pending = proxy.send(get("/v1/files")).await;
        a.next().await.json(500, "{}").await;
        assert_eq!(pending.whole().await.status, 500);
    }
    proxy.ends_with(["http_error"; 5]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn max_in_flight_spills_over_then_refuses_and_frees_its_places() {
    let (proxy, mut a, mut b) = pair("max_in_flight = 1", A_THEN_B).await;
    let mut client = proxy.client(HTTP2).await;
    let on_a = open_stream(&mut client, &mut a).await;
    let (call, answer) = open_stream(&mut client, &mut b).await;
    assert_has(&proxy.send(chat::streamed()).await.refused(503).await, "max_in_flight");
    drop(answer);
    call.cancelled().await;
    round_trip(&proxy, &mut b, chat::streamed()).await;
    close_stream(on_a).await;
    round_trip(&proxy, &mut a, chat::streamed()).await;
    proxy.ends_with(["rejected", "client_abort", "ok", "ok", "ok"]).await;
}
