//! SIGTERM, and what ends a drain early.

use rustix::process::Signal;

use super::rig::*;

async fn begin_drain(proxy: &Proxy, signal: Signal) {
    assert_eq!(proxy.ask_admin("/readyz").await.0, 200);
    proxy.signal(signal);
    until("failing /readyz", async || (proxy.ask_admin("/readyz").await.0 == 503).then_some(())).await;
}

fn outcomes(proxy: &Proxy) -> Vec<Value> {
    proxy.log(REQUEST_LOG).iter().map(|record| record["outcome"].clone()).collect()
}

#[tokio::test]
async fn open_requests_finish_and_their_records_are_flushed() {
    let mut upstream = Upstream::start(HTTP1).await;
    let mut proxy = Launch::new(&upstream.table("a")).env("FIRSTLIGHT_WORKERS", "3").start().await;
    let (mut http1, mut http2) = (proxy.client(HTTP1).await, proxy.client(HTTP2).await);
    let streams = [open_stream(&mut http1, &mut upstream).await, open_stream(&mut http2, &mut upstream).await];
    let waiting = proxy.send(chat::unstreamed()).await;
    let call = upstream.next_whole().await;
    let mut idle = raw(&proxy, "").await;

    begin_drain(&proxy, Signal::TERM).await;
    assert_eq!(proxy.ask_admin("/healthz").await.0, 200);
    assert_eq!(read_until_closed(&mut idle).await, "");
    call.json(200, chat::WHOLE).await;
    assert_eq!(waiting.whole().await.text(), chat::WHOLE);
    for stream in streams {
        close_stream(stream).await;
    }
    assert_eq!(proxy.exit().await.code(), Some(0));
    assert_eq!(outcomes(&proxy), ["ok"; 3]);
}

#[tokio::test]
async fn a_slow_reader_gets_the_end_of_its_answer_during_a_drain() {
    for front in each([HTTP1, HTTP2]) {
        let (mut proxy, mut upstream) = single(HTTP2, "").await;
        let pending = proxy.client(front).await.send(get("/v1/files/f/content")).await;
        let file = "x".repeat(300_000);
        upstream.next().await.json(200, &file).await;
        let answer = pending.head().await;
        proxy.signal(Signal::TERM);
        assert!(answer.whole().await.text() == file);
        assert_eq!(proxy.exit().await.code(), Some(0));
        assert_eq!(outcomes(&proxy), ["ok"]);
    }
}

#[tokio::test]
async fn a_second_signal_or_drain_timeout_cuts_what_is_open() {
    for (limit, second_signal) in each([("5m", true), ("100ms", false)]) {
        let (mut proxy, mut upstream) = single(HTTP1, &format!("[limits]\ndrain_timeout = '{limit}'")).await;
        let (_call, http1) = open_stream(&mut proxy.client(HTTP1).await, &mut upstream).await;
        let (_call, http2) = open_stream(&mut proxy.client(HTTP2).await, &mut upstream).await;
        let waiting = proxy.send(chat::streamed()).await;
        let _call = upstream.next_whole().await;
        if second_signal {
            begin_drain(&proxy, Signal::INT).await;
        }
        proxy.signal(Signal::TERM);
        assert_eq!(proxy.exit().await.code(), Some(0));
        tokio::join!(http1.broken(), http2.broken());
        assert!(!waiting.try_head().await.is_ok_and(|answer| answer.status == 200));
        assert_eq!(outcomes(&proxy), ["shutdown"; 3]);
    }
}
