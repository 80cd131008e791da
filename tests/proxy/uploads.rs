//! Request bodies: an inference request is read whole, and any other passes piece by piece.

use super::rig::*;

#[tokio::test]
async fn an_upload_passes_piece_by_piece_whatever_its_size() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "[limits]\nrequest_body = '4 KiB'").await;
        let (feed, request) = upload("/v1/files");
        let pending = proxy.client(front).await.send(request).await;
        let file = noise(2 << 20);
        feed.send(file[..10].to_vec());
        let mut call = upstream.next().await;
        call.read_up_to(10).await;
        feed.send(file[10..].to_vec());
        drop(feed);
        assert!(call.read_body().await && call.body == file);
        call.json(200, "{}").await;
        assert_eq!(pending.whole().await.text(), "{}");
        proxy.ends_with(["ok"]).await;
    }
}

#[tokio::test]
async fn an_answer_can_flow_while_its_upload_does() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let (feed, request) = upload("/v1/audio/transcriptions");
        let pending = proxy.client(front).await.send(request).await;
        feed.send("one");
        let mut call = upstream.next().await;
        call.read_up_to(3).await;
        call.begin_stream("heard one").await;
        let mut answer = pending.head().await;
        answer.expect("heard one").await;
        feed.send("two");
        drop(feed);
        assert!(call.read_body().await);
        assert_eq!(call.text(), "onetwo");
        call.end().await;
        answer.whole().await;
        proxy.ends_with(["ok"]).await;
    }
}

#[tokio::test]
async fn an_upstreams_refusal_overtakes_the_upload() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let (feed, request) = upload("/v1/files");
        let pending = proxy.client(front).await.send(request).await;
        feed.send("the start");
        upstream.next().await.json(413, "too large").await;
        let answer = pending.whole().await;
        assert_eq!((answer.status, answer.text()), (413, "too large"));
        drop(feed);
        proxy.ends_with(["http_error"]).await;
    }
}

#[tokio::test]
async fn a_broken_upload_reaches_the_upstream_broken() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        for reason in each([Reason::CANCEL, Reason::NO_ERROR]) {
            let (feed, request) = upload("/v1/files");
            let mut client = proxy.client(front).await;
            let _pending = client.send(request).await;
            feed.send("half a file");
            let mut call = upstream.next().await;
            call.read_up_to(11).await;
            feed.break_off(reason);
            assert!(!call.read_body().await, "half a file passed for a whole one");
        }
        proxy.ends_with(["client_abort"; 2]).await;
    }
}

#[tokio::test]
async fn a_large_prompt_of_unknown_length_arrives_whole() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let body = chat::body("m", &"word ".repeat(300_000));
        let (feed, request) = upload(chat::PATH);
        let pending = proxy.client(front).await.send(request).await;
        body.as_bytes().chunks(100_000).for_each(|piece| feed.send(piece.to_vec()));
        drop(feed);
        let call = upstream.next_whole().await;
        assert!(call.text() == body);
        call.stream("hello").await;
        pending.whole().await;
        let [record] = proxy.ends_with(["ok"]).await;
        assert_eq!(record["model"], "m");
    }
}

#[tokio::test]
async fn a_client_that_expects_100_continue_is_told_to_go_on() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    for path in each([chat::PATH, "/v1/files"]) {
        let head =
            format!("POST {path} HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n");
        let mut client = raw(&proxy, &head).await;
        assert_has(&read_through(&mut client, "\r\n\r\n").await, "HTTP/1.1 100 ");
        client.write_all(b"{}").await.unwrap();
        let mut call = upstream.next().await;
        call.head(100, &[]).await;
        assert!(call.read_body().await);
        assert_eq!(call.text(), "{}");
        call.json(200, chat::WHOLE).await;
        assert!(read_through(&mut client, chat::WHOLE).await.starts_with("HTTP/1.1 200 "));
    }
    proxy.ends_with(["ok"; 2]).await;
}
