//! An application's side: requests, and answers that are read only as far as the test says.

use std::error::Error;
use std::net::SocketAddr;

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderMap, HeaderName, Method, Request};
use http_body::Frame;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::net::{AUTHORITY, Authority, Io, Protocol};
use super::wait::soon;

pub type BoxError = Box<dyn Error + Send + Sync>;
pub type Body = BoxBody<Bytes, h2::Error>;

pub fn request(method: Method, target: &str, body: impl Into<Bytes>) -> Request<Body> {
    let body = Full::new(body.into()).map_err(|never| match never {}).boxed();
    Request::builder().method(method).uri(target).body(body).unwrap()
}

pub fn get(target: &str) -> Request<Body> {
    request(Method::GET, target, "")
}

pub fn post(target: &str, body: impl Into<Bytes>) -> Request<Body> {
    request(Method::POST, target, body)
}

/// A POST of unknown length, whose body ends when the [`Feed`] is dropped.
pub fn upload(target: &str) -> (Feed, Request<Body>) {
    let (sender, mut pieces) = mpsc::unbounded_channel();
    let body = StreamBody::new(futures_util::stream::poll_fn(move |cx| pieces.poll_recv(cx)));
    (Feed(sender), Request::post(target).body(body.boxed()).unwrap())
}

pub struct Feed(mpsc::UnboundedSender<Result<Frame<Bytes>, h2::Error>>);

impl Feed {
    pub fn send(&self, bytes: impl Into<Bytes>) {
        let _ = self.0.send(Ok(Frame::data(bytes.into())));
    }

    /// Resets an HTTP/2 stream, or closes an HTTP/1.1 connection.
    pub fn break_off(self, reason: h2::Reason) {
        let _ = self.0.send(Err(reason.into()));
    }
}

pub trait With {
    fn with(self, name: &str, value: &str) -> Self;
}

impl With for Request<Body> {
    fn with(mut self, name: &str, value: &str) -> Self {
        self.headers_mut().append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }
}

/// One connection.
pub struct Client {
    sender: Sender,
    address: SocketAddr,
    protocol: Protocol,
}

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Client {
    pub async fn connect(address: SocketAddr, protocol: Protocol) -> Result<Self, BoxError> {
        Self::trusting(&AUTHORITY, address, protocol).await
    }

    pub async fn trusting(authority: &Authority, address: SocketAddr, protocol: Protocol) -> Result<Self, BoxError> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let io: Box<dyn Io> = match protocol.tls {
            true => Box::new(authority.connector(protocol).connect(address.ip().into(), stream).await?),
            false => Box::new(stream),
        };
        let sender = if protocol.http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.initial_stream_window_size(64 << 10).initial_connection_window_size(1 << 30);
            let (sender, connection) = builder.handshake(TokioIo::new(io)).await?;
            tokio::spawn(connection);
            Sender::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(TokioIo::new(io)).await?;
            tokio::spawn(connection);
            Sender::Http1(sender)
        };
        Ok(Self { sender, address, protocol })
    }

    /// Another handle to an HTTP/2 connection.
    pub fn share(&self) -> Option<Self> {
        let Sender::Http2(sender) = &self.sender else { return None };
        Some(Self { sender: Sender::Http2(sender.clone()), ..*self })
    }

    /// Waits until the connection can take a request, and says whether it ever will.
    pub async fn ready(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender) => soon("free connection", sender.ready()).await.is_ok(),
            Sender::Http2(sender) => sender.ready().await.is_ok(),
        }
    }

    pub async fn send(&mut self, mut request: Request<Body>) -> Pending {
        self.ready().await;
        let host = request.headers_mut().remove(HOST).unwrap_or(self.address.to_string().parse().unwrap());
        match &mut self.sender {
            Sender::Http1(sender) => {
                request.headers_mut().insert(HOST, host);
                Pending::spawn(sender.send_request(request))
            }
            Sender::Http2(sender) => {
                let scheme = if self.protocol.tls { "https" } else { "http" };
                *request.uri_mut() = format!("{scheme}://{}{}", host.to_str().unwrap(), request.uri()).parse().unwrap();
                Pending::spawn(sender.send_request(request))
            }
        }
    }
}

/// A request that is on its way. Dropping it is leaving.
pub struct Pending(AbortOnDropHandle<hyper::Result<http::Response<Incoming>>>);

impl Pending {
    fn spawn(response: impl Future<Output = hyper::Result<http::Response<Incoming>>> + Send + 'static) -> Self {
        Self(AbortOnDropHandle::new(tokio::spawn(response)))
    }

    pub async fn try_head(self) -> hyper::Result<Answer> {
        let (head, incoming) = soon("response head", self.0).await.unwrap()?.into_parts();
        let (status, headers) = (head.status.as_u16(), head.headers);
        Ok(Answer { status, headers, body: Vec::new(), trailers: HeaderMap::new(), incoming })
    }

    pub async fn head(self) -> Answer {
        self.try_head().await.unwrap()
    }

    pub async fn whole(self) -> Answer {
        self.head().await.whole().await
    }

    /// Checks that this is one of the proxy's own errors, and returns its message.
    pub async fn refused(self, status: u16) -> String {
        let answer = self.whole().await;
        assert_eq!(answer.status, status, "{}", answer.text());
        answer.own_error().unwrap_or_else(|| panic!("not the proxy's error: {:?} {}", answer.headers, answer.text()))
    }
}

/// Dropping it is leaving.
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// What has been read so far.
    pub body: Vec<u8>,
    pub trailers: HeaderMap,
    incoming: Incoming,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn upstream(&self) -> Option<&str> {
        self.header("x-firstlight-upstream")
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// The message, if the body is an error in OpenAI's shape.
    pub fn own_error(&self) -> Option<String> {
        let body: Value = serde_json::from_slice(&self.body).ok()?;
        let is_shaped = body["error"]["type"].is_string() && self.header("content-type") == Some("application/json");
        body["error"]["message"].as_str().filter(|_| is_shaped).map(String::from)
    }

    /// Whether there was more; `None` if the answer broke off.
    pub async fn read_piece(&mut self) -> Option<bool> {
        let Some(frame) = soon("more of the answer", self.incoming.frame()).await.transpose().ok()? else {
            return Some(false);
        };
        match frame.into_data() {
            Ok(piece) => self.body.extend_from_slice(&piece),
            Err(frame) => self.trailers = frame.into_trailers().unwrap(),
        }
        Some(true)
    }

    /// Checks that exactly this comes next, without waiting for what follows it.
    pub async fn expect(&mut self, text: &str) {
        let start = self.body.len();
        while self.body.len() < start + text.len() {
            assert_eq!(self.read_piece().await, Some(true), "the answer ended after {} bytes", self.body.len());
        }
        assert_eq!(&self.text()[start..], text);
    }

    /// Reads the rest, and says whether it ended cleanly.
    pub async fn read_rest(&mut self) -> bool {
        loop {
            match self.read_piece().await {
                Some(true) => {}
                ending => return ending.is_some(),
            }
        }
    }

    pub async fn whole(mut self) -> Self {
        assert!(self.read_rest().await, "the answer broke off after {} bytes", self.body.len());
        self
    }

    pub async fn broken(mut self) -> Self {
        assert!(!self.read_rest().await, "the answer ended cleanly after {} bytes", self.body.len());
        self
    }
}
