//! A slow client slows only its own stream, is not taken for a slow upstream, and is not waited for for ever.

use std::time::Duration;

use super::rig::*;

/// Sends tokens until the upstream is held up for a while. Returns their bytes' count, and the send that is still under way.
async fn flood(proxy: &Proxy, mut call: Call) -> (usize, impl Future<Output = Call> + use<>) {
    const LIMIT: usize = 64 << 20;
    // Mostly a comment, which costs a debug build little to read.
    let piece = format!(": {}\n\n{}", "x".repeat(64 << 10), token("word"));
    for count in 1..LIMIT / piece.len() {
        let sent = piece.clone();
        let mut sending = Box::pin(async move {
            call.send(sent).await;
            call
        });
        // A proxy that answers others meanwhile is holding back, and not just short of processor time.
        let held_up = async {
            for _ in 0..5 {
                tokio::time::sleep(Duration::from_millis(30)).await;
                read_until_closed(&mut raw(proxy, "not HTTP\r\n\r\n").await).await;
            }
        };
        tokio::select! {
            biased;
            free = &mut sending => call = free,
            () = held_up => return (count * piece.len(), sending),
        }
    }
    panic!("the proxy took {LIMIT} bytes that its client was not reading");
}

#[tokio::test]
async fn a_slow_reader_slows_only_itself_and_gives_no_speed_sample() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let mut client = proxy.client(front).await;
        let (call, slow) = open_stream(&mut client, &mut upstream).await;
        let (flooded, sending) = flood(&proxy, call).await;

        let mut neighbour = match client.share() {
            Some(shared) => shared,
            None => proxy.client(front).await,
        };
        close_stream(open_stream(&mut neighbour, &mut upstream).await).await;
        assert_eq!(upstream.connections(), if back.http2 { 1 } else { 2 });

        let (_, slow) = tokio::join!(async { sending.await.finish_stream().await }, slow.whole());
        assert_eq!(slow.body.len(), token("one").len() + flooded + FINISH.len());
        let [_, slow] = proxy.ends_with(["ok"; 2]).await;
        assert!(slow["ttft_ms"].is_number() && slow["tps"].is_null() && slow["max_gap_ms"].is_null(), "{slow}");
    }
}

#[tokio::test]
async fn a_slow_upstream_does_give_a_speed_sample() {
    for (front, back) in version_pairs() {
        let (proxy, mut upstream) = single(back, "").await;
        let (mut call, mut answer) = open_stream(&mut proxy.client(front).await, &mut upstream).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        call.send(token(" two") + FINISH).await;
        answer.expect(&(token(" two") + FINISH)).await;
        call.end().await;
        answer.whole().await;
        let [record] = proxy.ends_with(["ok"]).await;
        assert!(record["tps"].is_number() && record["max_gap_ms"].as_f64() >= Some(100.0), "{record}");
    }
}

#[tokio::test]
async fn many_small_unread_events_do_not_cost_the_shared_connection() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    let mut client = proxy.client(HTTP2).await;
    let neighbour = open_stream(&mut client, &mut upstream).await;
    let (mut call, slow) = open_stream(&mut client, &mut upstream).await;
    call.send(format!(": {}\n\n", "x".repeat(200 << 10))).await;
    for _ in 0..3000 {
        call.send(":\n").await;
    }
    close_stream(neighbour).await;
    tokio::join!(call.finish_stream(), slow.whole());
    proxy.ends_with(["ok"; 2]).await;
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped_and_not_blamed_on_the_upstream() {
    for (front, back) in each([(HTTP1, HTTP2), (HTTP2, HTTP1)]) {
        let (proxy, mut upstream) = single(back, "[limits]\nclient_timeout = '500ms'").await;
        let mut client = proxy.client(front).await;
        let (mut call, answer) = open_stream(&mut client, &mut upstream).await;
        call.send(format!(": {}\n\n", "x".repeat(64 << 10)).repeat(400)).await;
        call.cancelled().await;
        answer.broken().await;
        proxy.ends_with(["client_abort"]).await;
    }
}

#[tokio::test]
async fn a_client_that_stops_sending_is_told_so() {
    let (proxy, mut upstream) = single(HTTP1, "[limits]\nclient_timeout = '200ms'").await;
    let stalls = async |front, path| {
        let (feed, request) = upload(path);
        feed.send("{");
        assert_has(&proxy.client(front).await.send(request).await.refused(400).await, "client_timeout");
    };
    tokio::join!(stalls(HTTP1, chat::PATH), stalls(HTTP2, chat::PATH));
    upstream.assert_no_call();
    tokio::join!(stalls(HTTP1, "/v1/files"), stalls(HTTP2, "/v1/files"));
    assert!(!upstream.next().await.read_body().await);
    proxy.ends_with(["rejected", "rejected", "client_abort", "client_abort"]).await;
}

#[tokio::test]
async fn an_upload_that_its_upstream_does_not_read_holds_up_no_other() {
    let (proxy, mut upstream) = single(HTTP2, "").await;
    let mut client = proxy.client(HTTP2).await;
    let (feed, request) = upload("/v1/files");
    feed.send(noise(4 << 20));
    let stuck = client.send(request).await;
    let unread = upstream.next().await;
    close_stream(open_stream(&mut client, &mut upstream).await).await;
    drop((stuck, feed));
    unread.cancelled().await;
    proxy.ends_with(["ok", "client_abort"]).await;
}

#[tokio::test]
async fn a_clients_pauses_do_not_count_against_the_upstreams_timeout() {
    let (proxy, mut upstream) = single(HTTP1, &format!("{ROUTE_TO_A}response_timeout = '2s'")).await;
    let pause = || tokio::time::sleep(std::time::Duration::from_millis(2500));
    let (feed, request) = upload("/v1/files");
    feed.send("first");
    let uploading = proxy.send(request).await;
    let mut upload = upstream.next().await;

    let downloading = proxy.client(HTTP2).await.send(chat::unstreamed()).await;
    let mut download = upstream.next_whole().await;
    download.head(200, &[]).await;
    let sending = async {
        download.send(noise(2 << 20)).await;
        download.end().await;
    };
    let reading = async {
        let answer = downloading.head().await;
        pause().await;
        drop(feed);
        assert!(upload.read_body().await);
        upload.json(200, "{}").await;
        assert_eq!(uploading.whole().await.status, 200);
        answer.whole().await;
    };
    tokio::join!(sending, reading);
    proxy.ends_with(["ok"; 2]).await;
}
