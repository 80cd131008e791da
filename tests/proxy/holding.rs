//! What commits a pool's answer. After that there is no second try.

use super::rig::*;

#[tokio::test]
async fn the_first_token_or_max_hold_or_64_kib_commits() {
    let padding = format!(": {}\n\n", "x".repeat(1020)).repeat(64);
    for (max_hold, sent) in [("5m", format!("{ROLE}{}", token("one"))), ("100ms", ROLE.into()), ("5m", padding)] {
        println!("{max_hold} and {} bytes", sent.len());
        let (proxy, mut a, mut b) = pair("", &format!("{A_THEN_B}max_hold = '{max_hold}'")).await;
        let pending = proxy.send(chat::streamed()).await;
        let mut call = a.next_whole().await;
        call.begin_stream(&sent).await;
        let mut answer = pending.head().await;
        answer.expect(&sent).await;
        call.hang_up().await;
        assert_eq!(answer.broken().await.body.len(), sent.len());
        let [record] = proxy.ends_with(["truncated"]).await;
        assert_eq!(tries(&record), ["a truncated"]);
        b.assert_no_call();
    }
}

#[tokio::test]
async fn a_preamble_just_under_64_kib_is_still_held() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.begin_stream(format!(": {}\n\n", "x".repeat(1020)).repeat(63)).await;
    call.hang_up().await;
    b.next_whole().await.stream("from b").await;
    assert_eq!(pending.whole().await.text(), chat::stream_of("from b"));
    proxy.ends_with(["ok"]).await;
}

#[tokio::test]
async fn an_answer_that_finishes_without_a_token_is_an_answer() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.begin_stream(ROLE).await;
    call.finish_stream().await;
    assert_eq!(pending.whole().await.text(), [ROLE, FINISH].concat());
    proxy.ends_with(["ok"]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn an_error_after_the_first_token_reaches_the_client() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    let mut call = a.next_whole().await;
    call.begin_stream(token("one") + chat::ERROR).await;
    call.end().await;
    assert_eq!(pending.whole().await.text(), token("one") + chat::ERROR);
    proxy.ends_with(["stream_error"]).await;
    b.assert_no_call();
}

#[tokio::test]
async fn if_every_stream_fails_the_last_passes_as_it_was() {
    let (proxy, mut a, mut b) = pair("", A_THEN_B).await;
    let pending = proxy.send(chat::streamed()).await;
    for (upstream, sent) in [(&mut a, chat::ERROR), (&mut b, ROLE)] {
        let mut call = upstream.next_whole().await;
        call.begin_stream(sent).await;
        call.hang_up().await;
    }
    let answer = pending.head().await.broken().await;
    assert_eq!((answer.upstream(), answer.text()), (Some("b"), ROLE));
    let [record] = proxy.ends_with(["truncated"]).await;
    assert_eq!(tries(&record), ["a stream_error", "b truncated"]);
}
