//! An HTTP/1.1 connection that is driven by whichever task is using it.
//!
//! A task of its own would add a hop through the scheduler to every chunk.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use futures_util::task::AtomicWaker;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{RequestBody, SendError, Socket};

/// Bounds the read buffer, which never shrinks, and with it a response's head.
const MAX_BUFFER: usize = 128 << 10;

pub(super) struct Connection {
    sender: SendRequest<RequestBody>,
    /// `None` once the connection has ended.
    driver: Option<BoxFuture<'static, hyper::Result<()>>>,
    signal: Arc<Signal>,
    waker: Waker,
}

impl Connection {
    pub async fn handshake(socket: Socket) -> hyper::Result<Self> {
        let signal = Arc::new(Signal::default());
        let socket = TokioIo::new(Listening { socket, signal: signal.clone() });
        let (sender, driver) = Builder::new().max_buf_size(MAX_BUFFER).handshake(socket).await?;
        let waker = Waker::from(signal.clone());
        waker.wake_by_ref();
        Ok(Self { sender, driver: Some(Box::pin(driver.with_upgrades())), signal, waker })
    }

    pub async fn send(&mut self, request: Request<RequestBody>) -> Result<Response<Incoming>, SendError> {
        self.signal.heard.store(false, Ordering::Relaxed);
        let mut response = pin!(self.sender.try_send_request(request));
        poll_fn(|cx| self.drive(cx, |cx| response.as_mut().poll(cx))).await.map_err(|mut error| SendError {
            refused: error.take_message().is_some(),
            silent: !self.signal.heard.load(Ordering::Relaxed),
            cause: error.into_error(),
        })
    }

    /// Runs the connection until `wanted`, which only the connection can make ready, is ready.
    pub fn drive<T>(&mut self, cx: &mut Context<'_>, mut wanted: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        loop {
            if self.signal.state.swap(DRIVING, Ordering::AcqRel) & WOKEN != 0 {
                self.step();
            }
            let result = wanted(&mut Context::from_waker(Waker::noop()));
            if result.is_pending() {
                self.signal.user.register(cx.waker());
            }
            let woken_meanwhile = self.signal.state.fetch_and(!DRIVING, Ordering::AcqRel) & WOKEN != 0;
            if result.is_ready() || !woken_meanwhile {
                return result;
            }
        }
    }

    /// Catches up with the socket, and says whether a request could be sent now.
    pub fn is_idle(&mut self) -> bool {
        self.signal.user.take();
        // A step can ask for one more, to take up the next request.
        for _ in 0..2 {
            if self.signal.state.swap(0, Ordering::AcqRel) & WOKEN != 0 {
                self.step();
            }
        }
        self.driver.is_some() && self.sender.is_ready()
    }

    fn step(&mut self) {
        // An error also reaches the response or its body, which is where it is handled.
        let mut cx = Context::from_waker(&self.waker);
        self.driver.take_if(|driver| driver.as_mut().poll(&mut cx).is_ready());
    }
}

const WOKEN: u8 = 1;
const DRIVING: u8 = 2;

/// The connection's waker. It spares the user's task the wake-ups that the task itself causes.
#[derive(Default)]
struct Signal {
    state: AtomicU8,
    user: AtomicWaker,
    /// Whether a byte has arrived since the last request was sent.
    heard: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(WOKEN, Ordering::AcqRel) & DRIVING == 0 {
            self.user.wake();
        }
    }
}

/// Tells a connection that closed in silence from one that broke inside a head; hyper's error is the same for both.
struct Listening {
    socket: Socket,
    signal: Arc<Signal>,
}

impl AsyncRead for Listening {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let result = Pin::new(&mut self.socket).poll_read(cx, buf);
        if buf.filled().len() > before {
            self.signal.heard.store(true, Ordering::Relaxed);
        }
        result
    }
}

impl AsyncWrite for Listening {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(cx, buf)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, bufs: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
