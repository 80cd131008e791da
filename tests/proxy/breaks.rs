//! A broken stream reaches the client broken, after every byte that came before the break.

use super::rig::*;

#[tokio::test]
async fn a_closed_connection_breaks_the_answer_after_its_last_byte() {
    let sent = format!("{ROLE}{}data: {{\"cho", token("one"));
    for (front, back) in version_pairs().chain(each([(HTTP1_TLS, HTTP1_TLS), (HTTP2_TLS, HTTP2_TLS)])) {
        let (proxy, mut upstream) = single(back, if front.tls { TLS } else { "" }).await;
        let pending = proxy.client(front).await.send(chat::streamed()).await;
        let mut call = upstream.next_whole().await;
        call.begin_stream(&sent).await;
        call.hang_up().await;
        assert_eq!(pending.head().await.broken().await.text(), sent);
        let [record] = proxy.ends_with(["truncated"]).await;
        assert!(record["ttft_ms"].is_number() && record["status"] == 200);
    }
}

#[tokio::test]
async fn a_reset_stream_is_broken_whatever_the_reason() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    for front in each([HTTP1, HTTP2]) {
        for reason in each([Reason::INTERNAL_ERROR, Reason::CANCEL, Reason::REFUSED_STREAM, Reason::NO_ERROR]) {
            let (mut call, answer) = open_stream(&mut proxy.client(front).await, &mut upstream).await;
            call.send(token("two")).await;
            call.reset(reason);
            assert_eq!(answer.broken().await.text(), token("one") + &token("two"));
        }
    }
    proxy.ends_with(["truncated"; 8]).await;
    assert_eq!(upstream.connections(), 1);
}

#[tokio::test]
async fn a_break_straight_after_the_head_still_delivers_the_head() {
    for front in each([HTTP1, HTTP2]) {
        let (proxy, mut upstream) = single(HTTP1, "").await;
        let pending = proxy.client(front).await.send(chat::streamed()).await;
        let mut call = upstream.next_whole().await;
        call.begin_stream("").await;
        call.hang_up().await;
        let answer = pending.head().await.broken().await;
        assert_eq!((answer.status, answer.text()), (200, ""));
        proxy.ends_with(["truncated"]).await;
    }
}

#[tokio::test]
async fn a_slow_reader_gets_every_byte_before_the_break() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let pending = proxy.client(front).await.send(get("/v1/files/f/content")).await;
        let mut call = upstream.next().await;
        // More than the client's window, and less than the proxy's, so the break is there before the client reads.
        let sent = noise(400 << 10);
        call.head(200, &[]).await;
        let mut answer = pending.head().await;
        let sending = async {
            call.send(&sent).await;
            call.reset(Reason::INTERNAL_ERROR);
        };
        let reading = async {
            loop {
                tokio::time::sleep(std::time::Duration::from_millis(3)).await;
                match answer.read_piece().await {
                    Some(true) => {}
                    ending => return ending,
                }
            }
        };
        assert_eq!(tokio::join!(sending, reading).1, None, "it ended cleanly");
        assert!(answer.body == sent, "{} of {} bytes came", answer.body.len(), sent.len());
        proxy.ends_with(["truncated"]).await;
    }
}

#[tokio::test]
async fn an_answer_shorter_than_its_length_is_broken() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let pending = proxy.client(front).await.send(chat::unstreamed()).await;
        let mut call = upstream.next_whole().await;
        call.head(200, &[("content-type", "application/json"), ("content-length", "100")]).await;
        call.send("{\"choices\":").await;
        call.hang_up().await;
        assert_eq!(pending.head().await.broken().await.text(), "{\"choices\":");
        proxy.ends_with(["truncated"]).await;
    }
}

#[tokio::test]
async fn nothing_is_added_to_a_stream_that_ends_unfinished_or_in_an_error() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    for rest in [String::new(), format!("{}{FINISH}", chat::ERROR)] {
        let (mut call, answer) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
        call.send(&rest).await;
        call.end().await;
        assert_eq!(answer.whole().await.text(), token("one") + &rest);
    }
    proxy.ends_with(["truncated", "stream_error"]).await;
}

#[tokio::test]
async fn what_is_no_answer_becomes_a_502() {
    let (proxy, mut upstream) = single(HTTP1, "").await;
    let unasked_upgrade = "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: other\r\n\r\n";
    for sent in each(["", "SSH-2.0-OpenSSH\r\n", "HTTP/1.1 200 OK\r\ncontent-ty", unasked_upgrade]) {
        let pending = proxy.send(chat::streamed()).await;
        let mut call = upstream.next_whole().await;
        call.socket().write_all(sent.as_bytes()).await.unwrap();
        call.hang_up().await;
        assert_has(&pending.refused(502).await, "upstream a");
    }
    proxy.ends_with(["unreachable"; 4]).await;
    upstream.assert_no_call();
}
