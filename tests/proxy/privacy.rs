//! Keys, prompts and answers appear in no log at any level, and in no metric or file.

use std::path::Path;

use super::rig::*;

/// Every private value in this test holds it.
const MARK: &str = "s3cr3t";

fn written_under(dir: &Path) -> Vec<(String, Vec<u8>)> {
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => written_under(&path),
        false => vec![(path.display().to_string(), std::fs::read(path).unwrap())],
    };
    std::fs::read_dir(dir).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

#[tokio::test]
async fn nothing_private_is_written_anywhere() {
    let (mut a, mut b) = (Upstream::start(HTTP2_TLS).await, Upstream::start(HTTP1).await);
    let config =
        format!("{}api_key_env = 'KEY'\n{}{A_THEN_B}[clients.bot]\nkey_env = 'BOT'", a.table("a"), b.table("b"));
    let launch = Launch::new(&config).env("KEY", "held-s3cr3t").env("BOT", "bot-s3cr3t");
    let launch = launch.env("FIRSTLIGHT_LOG", "trace").env("RUST_LOG", "trace").env("FIRSTLIGHT_NO_HISTORY", "false");
    let mut proxy = launch.start().await;
    let private = |path: &str, key: &str| {
        let request = post(&format!("{path}?key=query-s3cr3t&q=s3cr3t"), chat::body("m", "prompt s3cr3t"));
        request.with("x-api-key", key).with("authorization", "Bearer own-s3cr3t").with("cookie", "c=s3cr3t")
    };
    let error = r#"{"error":{"message":"s3cr3t","type":"server_error"}}"#;

    for front in [HTTP1, HTTP2] {
        let pending = proxy.client(front).await.send(private(chat::PATH, "bot-s3cr3t")).await;
        a.next_whole().await.stream("answer s3cr3t").await;
        pending.whole().await;
    }
    let pending = proxy.send(private(chat::PATH, "bot-s3cr3t")).await;
    let mut call = a.next_whole().await;
    call.begin_stream(format!("data: not JSON s3cr3t\n\n{}data: {error}\n\n", token(MARK))).await;
    call.end().await;
    pending.whole().await;

    let pending = proxy.send(private(chat::PATH, "bot-s3cr3t")).await;
    a.next_whole().await.json(500, error).await;
    b.next_whole().await.socket().write_all(b"not HTTP s3cr3t\r\n\r\n").await.unwrap();
    pending.whole().await;

    let mut shown = proxy.send(private(chat::PATH, "wrong-s3cr3t")).await.refused(401).await;
    shown += &proxy.send(private("/v1/s3cr3t", "bot-s3cr3t")).await.refused(403).await;
    read_until_closed(&mut raw(&proxy, "s3cr3t s3cr3t s3cr3t\r\n\r\n").await).await;
    proxy.write(CONFIG, &format!("{config}\nkey = pasted-s3cr3t"));
    assert!(!proxy.reload().await);
    proxy.write(CONFIG, &config);

    for path in ["/metrics", "/api/routes"] {
        let (status, text) = proxy.ask_admin(path).await;
        assert_eq!(status, 200);
        shown += &text;
    }
    assert!(!shown.contains(MARK), "{shown}");
    proxy.stop().await;
    assert_eq!(proxy.log(REQUEST_LOG).len(), 6);
    for (name, bytes) in written_under(&proxy.path("")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(MARK), "{name} holds something private");
    }
}
