//! A client's socket, with the ways of ending that hyper does not offer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

use super::worker::Seat;
use crate::upstream::Socket;

/// How long the rest of a refused request is read and discarded.
const LINGER: Duration = Duration::from_secs(5);

pub struct ClientSocket {
    socket: Socket,
    _seat: Seat,
    signals: Arc<Signals>,
    /// A copy of the signal, which spares each chunk a look at it.
    is_behind: bool,
    client_timeout: Duration,
    /// Runs while a write is blocked.
    blocked: Option<Pin<Box<Sleep>>>,
    /// Runs once the writing side is closed.
    lingering: Option<Pin<Box<Sleep>>>,
}

/// What a response and the socket that hyper owns tell each other.
#[derive(Default)]
pub struct Signals {
    /// Some of what was written has not left. The task is woken when it has.
    pub is_behind: AtomicBool,
    /// The client may still be sending. Closing on unread bytes sends a reset, which can destroy the response.
    pub linger: AtomicBool,
}

impl ClientSocket {
    pub fn new(socket: Socket, seat: Seat, client_timeout: Duration) -> Self {
        Self {
            socket,
            _seat: seat,
            signals: Arc::default(),
            is_behind: false,
            client_timeout,
            blocked: None,
            lingering: None,
        }
    }

    pub fn signals(&self) -> Arc<Signals> {
        self.signals.clone()
    }

    /// Fails a write that has been blocked for `client_timeout`.
    fn watch<T>(&mut self, cx: &mut Context<'_>, result: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if result.is_ready() {
            self.blocked = None;
            return result;
        }
        self.is_behind = true;
        self.signals.is_behind.store(true, Ordering::Relaxed);
        let limit = self.client_timeout;
        ready!(self.blocked.get_or_insert_with(|| Box::pin(tokio::time::sleep(limit))).as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_discard(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut space = [0; 16 << 10];
        while self.lingering.as_mut().is_some_and(|timer| timer.as_mut().poll(cx).is_pending()) {
            let mut discarded = ReadBuf::new(&mut space);
            if ready!(Pin::new(&mut self.socket).poll_read(cx, &mut discarded)).is_err()
                || discarded.filled().is_empty()
            {
                break;
            }
        }
        Poll::Ready(())
    }
}

impl AsyncRead for ClientSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for ClientSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.socket).poll_write(cx, buf);
        self.watch(cx, result)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, bufs: &[IoSlice]) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.socket).poll_write_vectored(cx, bufs);
        self.watch(cx, result)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper flushes only when its own buffer is empty.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = Pin::new(&mut self.socket).poll_flush(cx);
        // An empty flush succeeds even while writes are blocked, so only a pending one says anything.
        if result.is_pending() {
            return self.watch(cx, result);
        }
        if std::mem::take(&mut self.is_behind) {
            self.signals.is_behind.store(false, Ordering::Relaxed);
            cx.waker().wake_by_ref();
        }
        result
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.lingering.is_none() {
            let result = Pin::new(&mut self.socket).poll_shutdown(cx);
            ready!(self.watch(cx, result))?;
            self.lingering = self.signals.linger.load(Ordering::Relaxed).then(|| Box::pin(tokio::time::sleep(LINGER)));
        }
        self.poll_discard(cx).map(Ok)
    }
}
