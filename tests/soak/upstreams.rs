//! Upstreams that play their part of the script.

use std::sync::Arc;
use std::time::Duration;

use h2::Reason;
use tokio::io::AsyncWriteExt;

use super::audit::Audit;
use super::script::{Fate, Kind, Reply, UPSTREAMS, number_in};
use crate::support::upstream::{Call, Upstream};

pub async fn serve(mut upstream: Upstream, index: usize, audit: Arc<Audit>) {
    while let Some(call) = upstream.calls.recv().await {
        let audit = audit.clone();
        tokio::spawn(async move {
            // A panic here is a wait that never ended, such as for a cancellation.
            if let Err(panic) = tokio::spawn(answer(call, index, audit.clone())).await {
                audit.fault(format!("upstream {}: {panic}", UPSTREAMS[index].0));
            }
        });
    }
}

async fn answer(mut call: Call, index: usize, audit: Arc<Audit>) {
    let (name, protocol) = UPSTREAMS[index];
    let number = number_in(&call.header("traceparent").unwrap()[3..]);
    audit.reached_upstream(number);
    if !call.read_body().await {
        return;
    }
    let has_own_key = call.header("authorization").is_some_and(|key| key.starts_with(&format!("Bearer {name}-")));
    if !has_own_key || call.body != audit.script.request_body(number).as_bytes() {
        audit.fault(format!("request {number} reached {name} with the wrong key or body"));
    }

    let Reply { fate, status, pieces } = audit.script.reply(number, index);
    audit.count(format!("upstream: {fate:?}"));
    match fate {
        Fate::Late => tokio::time::sleep(Duration::from_millis(150)).await,
        Fate::GoesAway if protocol.http2 => call.http2().go_away(),
        Fate::GarbageHead if !protocol.http2 => drop(call.socket().write_all(b"\x00\xffnot HTTP\r\n\r\n").await),
        _ => {}
    }
    if let Some(status) = status {
        let is_stream = status == 200 && audit.script.ask(number).kind == Kind::Streamed;
        let mut headers = vec![("content-type", if is_stream { "text/event-stream" } else { "application/json" })];
        let length = (pieces.iter().map(Vec::len).sum::<usize>() + usize::from(fate.breaks_off())).to_string();
        headers.extend((!is_stream).then_some(("content-length", &*length)));
        headers.extend((fate == Fate::Throttled).then_some(("retry-after-ms", "20")));
        headers.extend((fate == Fate::GoesAway && !protocol.http2).then_some(("connection", "close")));
        call.head(status, &headers).await;
        for piece in pieces {
            call.send(piece).await;
            tokio::task::yield_now().await;
        }
    }
    match fate {
        Fate::Refuses => call.reset(Reason::REFUSED_STREAM),
        Fate::Resets => call.reset(Reason::INTERNAL_ERROR),
        Fate::GarbageHead => call.reset(Reason::PROTOCOL_ERROR),
        Fate::HangsUp => call.hang_up().await,
        Fate::Stalls => call.cancelled().await,
        _ => call.end().await,
    }
}
