//! A request that is ready to be sent, and the few changes that each upstream's settings make to it.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Method, Request, Version};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};

use super::credentials;
use super::deadline::Timeouts;
use super::exchange::Exchange;
use super::intake::Share;
use super::refusal::Refusal;
use super::settings::Upstream;
use super::upload::Upload;
use crate::upstream::RequestBody;
use crate::wire::{self, Edits, Facts, Spliced};

pub const IDENTITY: HeaderValue = HeaderValue::from_static("identity");

/// Dropped when an answer is committed, and the request's body with it.
pub struct Call<'a> {
    pub exchange: &'a Arc<Exchange>,
    pub method: Method,
    pub version: Version,
    /// Without the route's prefix.
    pub path: &'a str,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: Payload,
    pub facts: Facts,
    pub websocket: bool,
    pub timeouts: Timeouts,
}

pub enum Payload {
    Whole(Bytes),
    Upload(Upload),
}

pub struct Outgoing {
    pub request: Request<RequestBody>,
    /// The answer will have a usage event that the client did not ask for.
    pub added_usage: bool,
    /// For a body that had to be decompressed to be edited.
    pub share: Option<Share>,
}

impl Call<'_> {
    pub fn upload(&self) -> Option<&Upload> {
        if let Payload::Upload(upload) = &self.body { Some(upload) } else { None }
    }

    pub fn can_be_sent_again(&self) -> bool {
        self.upload().is_none_or(Upload::can_start_over)
    }

    pub async fn outgoing(&self, upstream: &Upstream) -> Result<Outgoing, Refusal> {
        let settings = &upstream.config;
        let (mut headers, mut query) = (self.headers.clone(), self.query.clone());
        if !settings.pass_client_key {
            credentials::remove_all(&mut headers, &mut query);
        }
        if let Some(key) = &settings.key {
            headers.insert(&key.header, key.value.clone());
        }

        let rename = self.facts.model.as_ref().and_then(|model| settings.models.get(model)?.name.as_deref());
        let renamed_path = rename.and_then(|name| wire::rename_in_path(self.path, &self.facts, name));
        let path = renamed_path.as_deref().unwrap_or(self.path);
        let uri = upstream.target.uri(path, query.as_deref()).map_err(|_| Refusal::BadPath)?;

        let (mut added_usage, mut share) = (false, None);
        let body = match &self.body {
            Payload::Upload(upload) => upload.reader().boxed_unsync(),
            Payload::Whole(body) if rename.is_none() && !settings.request_usage => {
                Full::new(body.clone()).map_err(|never: Infallible| match never {}).boxed_unsync()
            }
            Payload::Whole(body) => {
                let spliced = self.splice(body, Edits { model: rename, request_usage: settings.request_usage }).await;
                let length: usize = spliced.pieces.iter().map(Bytes::len).sum();
                added_usage = spliced.added_usage;
                if added_usage {
                    headers.insert(ACCEPT_ENCODING, IDENTITY);
                }
                if spliced.decoded {
                    headers.remove(CONTENT_ENCODING);
                    let limit = self.exchange.settings.config.limits.buffered_bodies;
                    if !share.insert(Share::of(&self.exchange.proxy.shared.buffered)).grow(length, limit) {
                        return Err(Refusal::BuffersFull(limit));
                    }
                }
                if length > 0 {
                    headers.insert(CONTENT_LENGTH, length.into());
                    StreamBody::new(stream::iter(spliced.pieces).map(|piece| Ok(Frame::data(piece)))).boxed_unsync()
                } else {
                    RequestBody::default()
                }
            }
        };

        let mut request = Request::new(body);
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = uri;
        *request.version_mut() = self.version;
        *request.headers_mut() = headers;
        Ok(Outgoing { request, added_usage, share })
    }

    /// Editing a compressed body means decompressing it, which is no work for a worker thread.
    async fn splice(&self, body: &Bytes, edits: Edits<'_>) -> Spliced {
        if !self.headers.contains_key(CONTENT_ENCODING) {
            return wire::splice(body, &self.facts, edits);
        }
        let (compressed, facts) = (body.clone(), self.facts.clone());
        let (model, request_usage) = (edits.model.map(String::from), edits.request_usage);
        let splice = move || wire::splice(&compressed, &facts, Edits { model: model.as_deref(), request_usage });
        let unchanged = |_| Spliced { pieces: [body.clone()].into(), ..Spliced::default() };
        tokio::task::spawn_blocking(splice).await.unwrap_or_else(unchanged)
    }
}
