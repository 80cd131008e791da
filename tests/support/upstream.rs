//! An upstream that does nothing by itself: the test takes each call, and answers it step by step.

mod call;
mod http1;
mod http2;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use self::call::Call;
use super::net::{ANY_PORT, IDENTITY, Identity, Io, Protocol};
use super::wait::soon;

pub struct Upstream {
    pub address: SocketAddr,
    pub calls: mpsc::UnboundedReceiver<Call>,
    pub controls: Arc<Controls>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, Default)]
pub struct Quirks {
    pub stream_limit: Option<u32>,
    /// Closes connections with a TCP reset.
    pub resets: bool,
}

pub struct Controls {
    protocol: Protocol,
    quirks: Quirks,
    tls: Mutex<TlsAcceptor>,
    accepted: AtomicUsize,
    closing: Mutex<CancellationToken>,
}

/// One accepted connection.
#[derive(Clone)]
struct Connection {
    number: usize,
    calls: mpsc::UnboundedSender<Call>,
    closing: CancellationToken,
}

impl Upstream {
    pub async fn start(protocol: Protocol) -> Self {
        Self::with_quirks(protocol, Quirks::default()).await
    }

    pub async fn with_quirks(protocol: Protocol, quirks: Quirks) -> Self {
        let listener = TcpListener::bind(ANY_PORT).await.unwrap();
        let address = listener.local_addr().unwrap();
        let tls = Mutex::new(IDENTITY.acceptor(protocol));
        let controls = Arc::new(Controls { protocol, quirks, tls, accepted: 0.into(), closing: Mutex::default() });
        let (sender, calls) = mpsc::unbounded_channel();
        let accepting = tokio::spawn(accept(listener, controls.clone(), sender));
        Self { address, calls, controls, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Its table in a configuration file. More keys can follow.
    pub fn table(&self, name: &str) -> String {
        let (scheme, setting) = match self.controls.protocol {
            Protocol { tls: true, .. } => ("https", "ca_file = 'ca.pem'\n"),
            Protocol { http2: true, .. } => ("http", "h2c = true\n"),
            _ => ("http", ""),
        };
        format!("[upstreams.{name}]\nurl = '{scheme}://{}/v1'\n{setting}", self.address)
    }

    /// The next call, as soon as its head has come.
    pub async fn next(&mut self) -> Call {
        soon("call at the upstream", self.calls.recv()).await.unwrap()
    }

    /// The next call, and its whole body.
    pub async fn next_whole(&mut self) -> Call {
        let mut call = self.next().await;
        assert!(call.read_body().await, "the request's body broke off");
        call
    }

    pub fn assert_no_call(&mut self) {
        assert_eq!(self.calls.try_recv().ok().map(|call| call.target), None, "the upstream was called");
    }

    pub fn connections(&self) -> usize {
        self.controls.accepted.load(Ordering::Relaxed)
    }
}

impl Controls {
    /// Uses another certificate for new connections.
    pub fn present(&self, identity: &Identity) {
        *self.tls.lock().unwrap() = identity.acceptor(self.protocol);
    }

    /// Closes idle HTTP/1.1 connections, and all HTTP/2 ones.
    pub fn close_connections(&self) {
        std::mem::take(&mut *self.closing.lock().unwrap()).cancel();
    }
}

async fn accept(listener: TcpListener, controls: Arc<Controls>, calls: mpsc::UnboundedSender<Call>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let number = controls.accepted.fetch_add(1, Ordering::Relaxed);
        let connection = Connection { number, calls: calls.clone(), closing: controls.closing.lock().unwrap().clone() };
        tokio::spawn(serve(stream, controls.clone(), connection));
    }
}

async fn serve(stream: TcpStream, controls: Arc<Controls>, connection: Connection) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    socket2::SockRef::from(&stream).set_linger(controls.quirks.resets.then_some(Duration::ZERO)).ok()?;
    let acceptor = controls.tls.lock().unwrap().clone();
    let io: Box<dyn Io> =
        if controls.protocol.tls { Box::new(acceptor.accept(stream).await.ok()?) } else { Box::new(stream) };
    if controls.protocol.http2 {
        http2::serve(io, controls.quirks.stream_limit, connection).await
    } else {
        http1::serve(tokio::io::BufReader::new(io), connection).await
    }
}
