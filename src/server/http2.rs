//! Serving a client that speaks HTTP/2.

use std::cell::Cell;
use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use http::Response;
use http_body::{Body, Frame, SizeHint};
use hyper::rt::Executor;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::sync::{mpsc, watch};
use tokio::time::{Sleep, sleep, timeout};

use super::client_socket::ClientSocket;
use super::worker::Worker;
use crate::config::Limits;
use crate::proxy::{Broken, Reply, forward};

const MAX_STREAMS: u32 = 1000;
/// What one upload can make the proxy hold while its upstream is slow to take it.
const STREAM_WINDOW: u32 = 256 << 10;
/// More than all streams' windows together, so that one stream never holds up another.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_SEND_BUFFER: usize = 64 << 10;
/// How long a client has to acknowledge the end of a connection with no open stream.
const FAREWELL: Duration = Duration::from_secs(1);

tokio::task_local! {
    /// While a stream waits for its client to take a frame: that frame's number.
    static UNTAKEN: Cell<Option<u64>>;
}

pub async fn serve(socket: ClientSocket, worker: &Worker, limits: &Limits) {
    let (proxy, (open, mut watched)) = (worker.proxy.clone(), watch::channel(0));
    let open = Arc::new(open);
    let service = service_fn({
        let open = open.clone();
        move |request| {
            let stream = OpenStream::new(&open);
            let deliver = |response: Response<Reply>| response.map(|reply| Delivery::new(reply, stream));
            Box::pin(forward(proxy.clone(), request).map(deliver).never_error())
        }
    });
    let mut connection = pin!(
        Builder::new(Streams { client_timeout: limits.client_timeout })
            .timer(TokioTimer::new())
            .max_concurrent_streams(MAX_STREAMS)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(MAX_SEND_BUFFER)
            .max_header_list_size(u32::try_from(limits.request_headers).unwrap_or(u32::MAX))
            .auto_date_header(false)
            .serve_connection(TokioIo::new(socket), service)
    );
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = idle_for(&mut watched, limits.header_timeout) => {}
        () = worker.drain.begins() => {}
    }
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        biased;
        _ = connection => {}
        () = idle_for(&mut watched, FAREWELL) => {}
    }
}

async fn idle_for(open_streams: &mut watch::Receiver<usize>, limit: Duration) {
    while open_streams.wait_for(|&count| count == 0).await.is_ok() {
        if timeout(limit, open_streams.changed()).await.is_err() {
            return;
        }
    }
}

/// Counts a stream as open on its connection.
struct OpenStream(Arc<watch::Sender<usize>>);

impl OpenStream {
    fn new(count: &Arc<watch::Sender<usize>>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count.clone())
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// Runs each stream as a task, and ends one whose client has stopped reading. A body cannot do that for itself,
/// because it is not polled while the client's window is shut.
#[derive(Clone)]
struct Streams {
    client_timeout: Duration,
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let (limit, mut stream) = (self.client_timeout, Box::pin(stream));
        let mut waiting: Option<(u64, Pin<Box<Sleep>>)> = None;
        let watched = poll_fn(move |cx| {
            if stream.as_mut().poll(cx).is_ready() {
                return Poll::Ready(());
            }
            let untaken = UNTAKEN.with(Cell::get);
            if untaken != waiting.as_ref().map(|(frame, _)| *frame) {
                waiting = untaken.map(|frame| (frame, Box::pin(sleep(limit))));
            }
            waiting.as_mut().map_or(Poll::Pending, |(_, timer)| timer.as_mut().poll(cx))
        });
        tokio::spawn(UNTAKEN.scope(Cell::new(None), watched));
    }
}

/// A reset discards the frames queued before it, so the stream stays open until h2 has let go of every piece.
struct Delivery {
    reply: Reply,
    frames: u64,
    /// Every piece holds a copy. `None` once the reply has no more.
    unsent: Option<mpsc::Sender<Infallible>>,
    all_sent: mpsc::Receiver<Infallible>,
    _stream: OpenStream,
}

struct Piece {
    bytes: Bytes,
    _unsent: Option<mpsc::Sender<Infallible>>,
}

impl Delivery {
    fn new(reply: Reply, stream: OpenStream) -> Self {
        let (unsent, all_sent) = mpsc::channel(1);
        Self { reply, frames: 0, unsent: Some(unsent), all_sent, _stream: stream }
    }
}

impl Body for Delivery {
    type Data = Piece;
    type Error = Broken;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Piece>, Broken>>> {
        let this = self.get_mut();
        UNTAKEN.with(|untaken| untaken.set(None));
        let mut next = ready!(Pin::new(&mut this.reply).poll_frame(cx));
        if this.frames == 0 && matches!(next, Some(Err(Broken))) {
            // An empty piece behind the head shows when the head has left. The reply fails again when next asked.
            next = Some(Ok(Frame::data(Bytes::new())));
        }
        this.frames += u64::from(this.unsent.is_some());
        UNTAKEN.with(|untaken| untaken.set(Some(this.frames)));
        if let Some(Ok(frame)) = next {
            return Poll::Ready(Some(Ok(frame.map_data(|bytes| Piece { bytes, _unsent: this.unsent.clone() }))));
        }
        this.unsent = None;
        ready!(this.all_sent.poll_recv(cx));
        Poll::Ready(next.map(|_| Err(Broken)))
    }

    fn size_hint(&self) -> SizeHint {
        self.reply.size_hint()
    }

    /// Only for a response with no body: any other must outlive its last piece.
    fn is_end_stream(&self) -> bool {
        self.frames == 0 && self.reply.is_end_stream()
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.remaining()
    }

    fn chunk(&self) -> &[u8] {
        self.bytes.chunk()
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}
