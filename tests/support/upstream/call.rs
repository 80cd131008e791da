//! One request at the upstream, in either version of HTTP. What is sent to a proxy that has left is lost in silence.

use h2::Reason;
use http::{HeaderMap, Method};

use super::{http1, http2};
use crate::support::chat;
use crate::support::wait::soon;

/// Dropping it breaks the answer off.
pub struct Call {
    pub method: Method,
    /// The path and query.
    pub target: String,
    pub host: String,
    pub headers: HeaderMap,
    /// What has been read so far.
    pub body: Vec<u8>,
    /// Which of the upstream's connections brought it, counted from zero.
    pub connection: usize,
    pub(super) wire: Wire,
}

pub(super) enum Wire {
    Http1(http1::Exchange),
    Http2(http2::Exchange),
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// Whether there was more of the body; `None` if it broke off.
    async fn read_piece(&mut self) -> Option<bool> {
        match &mut self.wire {
            Wire::Http1(exchange) => soon("request body", exchange.read_piece(&mut self.body)).await,
            Wire::Http2(exchange) => soon("request body", exchange.read_piece(&mut self.body)).await,
        }
    }

    pub async fn read_up_to(&mut self, length: usize) {
        while self.body.len() < length {
            assert_eq!(self.read_piece().await, Some(true), "the body ended after {} bytes", self.body.len());
        }
    }

    /// Reads the rest of the body, and says whether it ended cleanly.
    pub async fn read_body(&mut self) -> bool {
        loop {
            match self.read_piece().await {
                Some(true) => {}
                ending => return ending.is_some(),
            }
        }
    }

    pub async fn head(&mut self, status: u16, headers: &[(&str, &str)]) {
        match &mut self.wire {
            Wire::Http1(exchange) => exchange.head(status, headers, self.method == Method::HEAD).await,
            Wire::Http2(exchange) => exchange.head(status, headers, self.method == Method::HEAD),
        }
    }

    /// Returns once the bytes have gone to the socket.
    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        match &mut self.wire {
            _ if bytes.as_ref().is_empty() => {}
            Wire::Http1(exchange) => soon("room to send", exchange.send(bytes.as_ref())).await,
            Wire::Http2(exchange) => soon("room to send", exchange.send(bytes.as_ref())).await,
        }
    }

    pub async fn end(self) {
        self.end_with_trailers(&[]).await;
    }

    pub async fn end_with_trailers(self, trailers: &[(&str, &str)]) {
        match self.wire {
            Wire::Http1(exchange) => exchange.end(trailers).await,
            Wire::Http2(exchange) => exchange.end(trailers),
        }
    }

    /// The head of an event stream, and its first bytes.
    pub async fn begin_stream(&mut self, bytes: impl AsRef<[u8]>) {
        self.head(200, &[("content-type", "text/event-stream")]).await;
        self.send(bytes).await;
    }

    pub async fn finish_stream(mut self) {
        self.send(chat::FINISH).await;
        self.end().await;
    }

    /// Answers with [`chat::stream_of`].
    pub async fn stream(mut self, text: &str) {
        self.begin_stream(chat::stream_of(text)).await;
        self.end().await;
    }

    pub async fn json(mut self, status: u16, body: &str) {
        self.head(status, &[("content-type", "application/json"), ("content-length", &body.len().to_string())]).await;
        self.send(body).await;
        self.end().await;
    }

    /// Resets an HTTP/2 stream. HTTP/1.1 can only close its connection.
    pub fn reset(self, reason: Reason) {
        if let Wire::Http2(exchange) = self.wire {
            exchange.reset(reason);
        }
    }

    /// Closes the whole connection without a word.
    pub async fn hang_up(self) {
        if let Wire::Http2(exchange) = self.wire {
            exchange.hang_up().await;
        }
    }

    /// Waits until the proxy has given the request up.
    pub async fn cancelled(mut self) {
        match &mut self.wire {
            Wire::Http1(exchange) => soon("cancellation", exchange.closed()).await,
            Wire::Http2(exchange) => soon("cancellation", exchange.was_reset()).await,
        }
    }

    /// The connection's own bytes.
    pub fn socket(&mut self) -> &mut http1::Socket {
        let Wire::Http1(exchange) = &mut self.wire else { panic!("this needs HTTP/1.1") };
        &mut exchange.socket
    }

    pub fn http2(&self) -> http2::Remote {
        let Wire::Http2(exchange) = &self.wire else { panic!("this needs HTTP/2") };
        exchange.remote.clone()
    }
}
