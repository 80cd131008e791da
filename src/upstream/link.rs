//! One exchange on a connection of either version.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{COOKIE, HOST};
use http::{HeaderMap, HeaderValue, Request, Response, Uri, Version};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;

use super::{Pool, SendError, Target, http1, http2};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type RequestBody = UnsyncBoxBody<Bytes, BoxError>;

/// The right to send one request at once. Dropping it, or the response's body, cancels the request.
pub struct Link {
    pub(super) connection: Connection,
    pub(super) origin: Origin,
    pub(super) pool: Pool,
}

pub(super) enum Connection {
    Http1(http1::Connection),
    Http2(http2::Connection),
}

/// How a connection came to be.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub target: u64,
    pub dialled_at: Instant,
    pub round_trip: Option<Duration>,
}

impl Link {
    pub fn round_trip(&self) -> Option<Duration> {
        self.origin.round_trip
    }

    /// `request` has only a path and query. Its host is always the target's.
    pub async fn send(
        mut self,
        target: &Target,
        mut request: Request<RequestBody>,
    ) -> Result<Response<ResponseBody>, SendError> {
        let response = match &mut self.connection {
            Connection::Http1(connection) => {
                if std::mem::replace(request.version_mut(), Version::HTTP_11) == Version::HTTP_2 {
                    join_cookies(request.headers_mut());
                }
                request.headers_mut().insert(HOST, target.host_header.clone());
                connection.send(request).await?
            }
            Connection::Http2(connection) => {
                let mut uri = std::mem::take(request.uri_mut()).into_parts();
                (uri.scheme, uri.authority) = (Some(target.scheme.clone()), Some(target.authority.clone()));
                *request.uri_mut() = Uri::from_parts(uri).unwrap_or_default();
                *request.version_mut() = Version::HTTP_2;
                request.headers_mut().remove(HOST);
                connection.send(request).await.inspect_err(|error| {
                    if error.refused {
                        self.pool.retire(self.origin.target, connection);
                    }
                })?
            }
        };
        Ok(response.map(|incoming| ResponseBody { incoming, link: Returning(Some(self)) }))
    }
}

/// HTTP/2 lets a client split its cookies over several fields; HTTP/1.1 allows one.
fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<_> = headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(COOKIE, joined);
    }
}

pub struct ResponseBody {
    // Dropped first, which tells the connection that nobody waits for more.
    incoming: Incoming,
    link: Returning,
}

impl ResponseBody {
    /// Whether leaving the rest unread would cost the connection.
    pub fn occupies_connection(&self) -> bool {
        matches!(self.link.0, Some(Link { connection: Connection::Http1(_), .. })) && !self.is_end_stream()
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { incoming, link } = self.get_mut();
        match &mut link.0 {
            Some(Link { connection: Connection::Http1(connection), .. }) => {
                connection.drive(cx, |cx| Pin::new(&mut *incoming).poll_frame(cx))
            }
            _ => Pin::new(incoming).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}

struct Returning(Option<Link>);

impl Drop for Returning {
    fn drop(&mut self) {
        if let Some(Link { connection: Connection::Http1(mut connection), origin, pool }) = self.0.take()
            && connection.is_idle()
        {
            pool.keep(Connection::Http1(connection), origin);
        }
    }
}
