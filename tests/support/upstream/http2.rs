//! An HTTP/2 server on the h2 crate itself, which can reset, refuse and fall silent.

use std::future::{pending, poll_fn};

use bytes::Bytes;
use h2::server::{Builder, SendResponse};
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderMap, Response};
use tokio::sync::{mpsc, oneshot};

use super::Connection;
use super::call::{Call, Wire};
use crate::support::net::Io;

pub struct Exchange {
    pub remote: Remote,
    request: RecvStream,
    respond: SendResponse<Bytes>,
    answer: Option<SendStream<Bytes>>,
}

/// Gives orders to a whole connection.
#[derive(Clone)]
pub struct Remote(mpsc::UnboundedSender<Order>);

enum Order {
    GoAway,
    HangUp,
    FallSilent,
}

impl Remote {
    /// Sends GOAWAY. Open streams go on.
    pub fn go_away(&self) {
        let _ = self.0.send(Order::GoAway);
    }

    /// Keeps the socket open, and never reads or writes again.
    pub fn fall_silent(&self) {
        let _ = self.0.send(Order::FallSilent);
    }
}

pub(super) async fn serve(io: Box<dyn Io>, stream_limit: Option<u32>, connection: Connection) -> Option<()> {
    let mut builder = Builder::new();
    builder.initial_connection_window_size(1 << 30).max_pending_accept_reset_streams(usize::MAX);
    builder.max_concurrent_streams(stream_limit.unwrap_or(100));
    let mut server = builder.handshake::<_, Bytes>(io).await.ok()?;
    let (remote, mut orders) = mpsc::unbounded_channel();
    loop {
        let (request, respond) = tokio::select! {
            biased;
            order = orders.recv() => match order? {
                Order::GoAway => {
                    server.graceful_shutdown();
                    continue;
                }
                Order::HangUp => return None,
                Order::FallSilent => pending().await,
            },
            accepted = server.accept() => accepted?.ok()?,
            () = connection.closing.cancelled() => return None,
        };
        let (head, request) = request.into_parts();
        let call = Call {
            method: head.method,
            target: head.uri.path_and_query()?.to_string(),
            host: head.uri.authority()?.to_string(),
            headers: head.headers,
            body: Vec::new(),
            connection: connection.number,
            wire: Wire::Http2(Exchange { remote: Remote(remote.clone()), request, respond, answer: None }),
        };
        connection.calls.send(call).ok()?;
    }
}

fn map_of(fields: &[(&str, &str)]) -> HeaderMap {
    fields.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

/// Bytes that say when h2 has let go of them. A reset would discard what it still holds.
struct Tracked {
    bytes: Vec<u8>,
    _held: oneshot::Sender<()>,
}

impl AsRef<[u8]> for Tracked {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Exchange {
    pub async fn read_piece(&mut self, body: &mut Vec<u8>) -> Option<bool> {
        let Some(piece) = self.request.data().await.transpose().ok()? else { return Some(false) };
        let _ = self.request.flow_control().release_capacity(piece.len());
        body.extend_from_slice(&piece);
        Some(true)
    }

    pub fn head(&mut self, status: u16, headers: &[(&str, &str)], for_head: bool) {
        let mut response = Response::builder().status(status).body(()).unwrap();
        *response.headers_mut() = map_of(headers);
        self.answer = self.respond.send_response(response, for_head || matches!(status, 204 | 304)).ok();
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        let Some(answer) = &mut self.answer else { return };
        let (held, released) = oneshot::channel();
        let _ = answer.send_data(Bytes::from_owner(Tracked { bytes: bytes.into(), _held: held }), false);
        tokio::select! {
            _ = released => {}
            () = self.was_reset() => {}
        }
    }

    pub fn end(self, trailers: &[(&str, &str)]) {
        let Some(mut answer) = self.answer else { return };
        let _ = match trailers {
            [] => answer.send_data(Bytes::new(), true),
            _ => answer.send_trailers(map_of(trailers)),
        };
    }

    pub fn reset(mut self, reason: Reason) {
        self.respond.send_reset(reason);
    }

    /// The stream is kept until then, because dropping it would send a reset first.
    pub async fn hang_up(self) {
        let _ = self.remote.0.send(Order::HangUp);
        self.remote.0.closed().await;
    }

    pub async fn was_reset(&mut self) {
        let _ = match &mut self.answer {
            Some(answer) => poll_fn(|cx| answer.poll_reset(cx)).await,
            None => poll_fn(|cx| self.respond.poll_reset(cx)).await,
        };
    }
}
