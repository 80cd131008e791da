//! An HTTP/2 connection that knows whether it has room for another stream.

use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};

use super::{RequestBody, SendError, Socket};
use crate::queue::lock;

/// Bounds how many requests one lost packet or one broken connection can hurt.
const MAX_STREAMS: usize = 256;
/// What one slow client can make the proxy hold.
const STREAM_WINDOW: u32 = 512 << 10;
/// Far more than all streams' windows together, so that slow clients can never use it up. h2 also derives from it how
/// many small frames may go unread.
const CONNECTION_WINDOW: u32 = 1 << 30;
/// A connection that is silent for this long is pinged, and closed if it stays silent for as long again.
const PING_AFTER: Duration = Duration::from_secs(10);

type Dispatcher = http2::Connection<TokioIo<Socket>, RequestBody, TokioExecutor>;

/// Every clone beyond the first stands for one open stream.
#[derive(Clone)]
pub(super) struct Connection(Arc<Shared>);

struct Shared {
    sender: SendRequest<RequestBody>,
    /// Shared with the task that runs it, because only it knows the peer's current stream limit.
    dispatcher: Arc<Mutex<Dispatcher>>,
}

impl Connection {
    pub async fn handshake(socket: Socket) -> hyper::Result<Self> {
        let (sender, dispatcher) = Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            // Until the peer's settings arrive, only the request that dialled may count on a place.
            .initial_max_send_streams(1)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(128 << 10)
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER)
            .keep_alive_while_idle(true)
            .handshake(TokioIo::new(socket))
            .await?;
        let dispatcher = Arc::new(Mutex::new(dispatcher));
        let running = dispatcher.clone();
        tokio::spawn(poll_fn(move |cx| Pin::new(&mut *lock(&running)).poll(cx)));
        Ok(Self(Arc::new(Shared { sender, dispatcher })))
    }

    pub async fn send(&self, request: Request<RequestBody>) -> Result<Response<Incoming>, SendError> {
        self.0.sender.clone().try_send_request(request).await.map_err(|mut error| {
            let unsent = error.take_message().is_some();
            let cause = error.into_error();
            let from_h2 = cause.source().and_then(|source| source.downcast_ref::<h2::Error>());
            // A peer's GOAWAY fails only the streams past the last one that it promises to process.
            let declined = from_h2.is_some_and(|error| {
                error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
            });
            let stream_was_reset = from_h2.is_some_and(h2::Error::is_reset);
            SendError { refused: unsent || declined || cause.is_canceled(), silent: !stream_was_reset, cause }
        })
    }

    pub fn open_streams(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }

    /// A request past the peer's limit would wait inside h2, and that wait would pass for the provider's.
    pub fn has_room(&self) -> bool {
        self.open_streams() < lock(&self.0.dispatcher).current_max_send_streams().min(MAX_STREAMS)
    }

    pub fn is_closed(&self) -> bool {
        self.0.sender.is_closed()
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
