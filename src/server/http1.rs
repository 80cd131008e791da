//! Serving a client that speaks HTTP/1.1.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body::{Body, Frame, SizeHint};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};

use super::client_socket::{ClientSocket, Signals};
use super::worker::Worker;
use crate::config::Limits;
use crate::proxy::{Broken, Reply, UnreadBody, forward};

/// Bounds hyper's buffers, which a large prompt would otherwise grow for the life of the connection.
const MAX_BUFFER: usize = 64 << 10;

/// The future holds the connection itself. As a task of its own it is one block of memory, and at a stream's pace each
/// further pointer would be a cache miss on every chunk.
pub fn serve(socket: ClientSocket, worker: Arc<Worker>, limits: &Limits) -> impl Future<Output = ()> + use<> {
    let (signals, proxy) = (socket.signals(), worker.proxy.clone());
    let service = service_fn(move |request| {
        let signals = signals.clone();
        // Boxed, or hyper would keep room for this future for as long as the connection lives.
        Box::pin(forward(proxy.clone(), request).map(move |response| {
            signals.linger.store(response.extensions().get::<UnreadBody>().is_some(), Ordering::Relaxed);
            Ok::<_, Infallible>(response.map(|reply| Delivery { reply, signals, has_broken: false }))
        }))
    });
    let mut connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.header_timeout)
        .max_header_size(limits.request_headers)
        .max_buf_size(limits.request_headers.max(MAX_BUFFER))
        // Copying a chunk frees the upstream's read buffer for the next; keeping it would cost a new buffer.
        .writev(false)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades();

    // The drain's future takes a lock, so it is polled once, to be woken by it, and not with every chunk.
    let mut drain = Box::pin(worker.drain.begins());
    let (mut subscribed, mut draining) = (false, false);
    poll_fn(move |cx| {
        if !std::mem::replace(&mut subscribed, true) {
            let _ = drain.as_mut().poll(cx);
        }
        let mut result = connection.poll_unpin(cx);
        if result.is_pending() && worker.drain.has_begun() && !std::mem::replace(&mut draining, true) {
            Pin::new(&mut connection).graceful_shutdown();
            result = connection.poll_unpin(cx);
        }
        result.map(|ended| match ended {
            Err(error) if error.is_parse_too_large() => worker.proxy.shared.metrics.refused_connection("headers"),
            Err(error) if error.is_parse() => worker.proxy.shared.metrics.refused_connection("malformed"),
            // Any other end is in the record of the request that it cut, if there was one.
            _ => {}
        })
    })
}

/// hyper discards what it has not yet written when a body fails, so a failure is held back until all has left.
struct Delivery {
    reply: Reply,
    signals: Arc<Signals>,
    has_broken: bool,
}

impl Body for Delivery {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        match ready!(Pin::new(&mut self.reply).poll_frame(cx)) {
            // hyper flushes before it asks again.
            Some(Err(Broken)) if !std::mem::replace(&mut self.has_broken, true) => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            Some(Err(Broken)) if self.signals.is_behind.load(Ordering::Relaxed) => Poll::Pending,
            frame => Poll::Ready(frame),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.reply.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.reply.size_hint()
    }
}
