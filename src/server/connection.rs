//! A client's connection, until its protocol is known.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::client_socket::ClientSocket;
use super::worker::Seat;
use super::{http1, http2};
use crate::upstream::Socket;

/// Finds a client that vanished during a long wait, whose request would otherwise be paid for to the end.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(10)).with_retries(3);

pub async fn serve(stream: std::net::TcpStream, seat: Seat) {
    let worker = seat.0.clone();
    let (limits, tls) = {
        let config = &worker.proxy.shared.settings.load().config;
        (config.limits, config.listener_tls.clone())
    };
    // Each stage is boxed, so that an open connection holds the memory of only the stage that it is in.
    let opened = Box::pin(async {
        tokio::select! {
            biased;
            opened = tokio::time::timeout(limits.header_timeout, open(stream, tls.map(TlsAcceptor::from))) => opened.ok(),
            () = worker.drain.begins() => None,
        }
    });
    match opened.await {
        Some(Ok((socket, is_http2))) => {
            let socket = ClientSocket::new(socket, seat, limits.client_timeout);
            if is_http2 {
                Box::pin(http2::serve(socket, &worker, &limits)).await;
            } else {
                tokio::spawn(http1::serve(socket, worker.clone(), &limits));
            }
        }
        // Health checks connect and hang up, which is no fault.
        Some(Err(error)) if error.kind() == io::ErrorKind::InvalidData => {
            worker.proxy.shared.metrics.refused_connection("tls");
            tracing::debug!("a client's TLS handshake failed: {error}");
        }
        Some(Err(_)) | None => {}
    }
}

/// The socket, and whether its client speaks HTTP/2.
async fn open(stream: std::net::TcpStream, tls: Option<TlsAcceptor>) -> io::Result<(Socket, bool)> {
    let stream = TcpStream::from_std(stream)?;
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    if let Some(acceptor) = tls {
        let socket = Socket::Tls(Box::new(acceptor.accept(Socket::Plain(stream)).await?.into()));
        let is_http2 = socket.negotiated_http2();
        return Ok((socket, is_http2));
    }
    let is_http2 = starts_with_http2_preface(&stream).await?;
    Ok((Socket::Plain(stream), is_http2))
}

async fn starts_with_http2_preface(stream: &TcpStream) -> io::Result<bool> {
    const START: &[u8] = b"PRI ";
    let mut seen = [0; START.len()];
    loop {
        let count = stream.peek(&mut seen).await?;
        if count == 0 || count == START.len() || !START.starts_with(&seen[..count]) {
            return Ok(seen == START);
        }
        // Peeked bytes keep the socket readable, so there is no event to wait for.
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
