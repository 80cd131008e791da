//! Serving a client that speaks HTTP/1.1.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body::{Body, Frame, SizeHint};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::client_socket::{ClientSocket, Orders};
use super::worker::Worker;
use crate::config::Limits;
use crate::proxy::{Broken, Reply, UnreadBody, forward};

/// Bounds hyper's buffers, which a large prompt would otherwise grow for the life of the connection.
const MAX_BUFFER: usize = 64 << 10;

pub async fn serve(socket: ClientSocket, worker: &Worker, limits: &Limits) {
    let orders = socket.orders();
    let service = service_fn(|request| {
        let orders = orders.clone();
        // Boxed, or hyper would keep room for this future for as long as the connection lives.
        Box::pin(forward(worker.proxy.clone(), request).map(move |response| {
            orders.linger.store(response.extensions().get::<UnreadBody>().is_some(), Ordering::Relaxed);
            Ok::<_, Infallible>(response.map(|reply| Delivery { reply, orders }))
        }))
    });
    let mut connection = pin!(
        Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits.header_timeout)
            .max_header_size(limits.request_headers)
            .max_buf_size(limits.request_headers.max(MAX_BUFFER))
            // Copying a chunk frees the upstream's read buffer for the next; keeping it would cost a new buffer.
            .writev(false)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(socket), service)
            .with_upgrades()
    );

    // The drain's future takes a lock, so it is polled once, to be woken by it, and not with every chunk.
    let mut drain = pin!(worker.drain.begins());
    let (mut subscribed, mut draining) = (false, false);
    let ended = poll_fn(|cx| {
        if !std::mem::replace(&mut subscribed, true) {
            let _ = drain.as_mut().poll(cx);
        }
        let result = connection.as_mut().poll(cx);
        if result.is_pending() && worker.drain.has_begun() && !std::mem::replace(&mut draining, true) {
            connection.as_mut().graceful_shutdown();
            return connection.as_mut().poll(cx);
        }
        result
    });
    match ended.await {
        Err(error) if error.is_parse_too_large() => worker.proxy.shared.metrics.refused_connection("headers"),
        Err(error) if error.is_parse() => worker.proxy.shared.metrics.refused_connection("malformed"),
        // Any other end is in the record of the request that it cut, if there was one.
        _ => {}
    }
}

/// hyper discards what it has not yet written when a body fails, so the socket does the breaking instead.
struct Delivery {
    reply: Reply,
    orders: Arc<Orders>,
}

impl Body for Delivery {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match ready!(Pin::new(&mut self.reply).poll_frame(cx)).transpose() {
            Ok(frame) => Poll::Ready(frame.map(Ok)),
            Err(Broken) => {
                if !self.orders.break_off.swap(true, Ordering::Relaxed) {
                    cx.waker().wake_by_ref();
                }
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.reply.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.reply.size_hint()
    }
}
