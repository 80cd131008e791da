//! Requests of the proxy's own, for `bench` and probes. They take the same path and meter as a client's.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Version};
use http_body_util::BodyExt;
use tokio::sync::oneshot;

use super::call::{Call, Payload};
use super::deadline::Timeouts;
use super::dispatch::dispatch;
use super::exchange::Exchange;
use super::{Exposure, Proxy, Settings, Shared};
use crate::config::{Config, Route};
use crate::export::Metrics;
use crate::measure::{Outcome, Record, Source, Text};
use crate::route::{Placement, Router};
use crate::wire::{Api, Endpoint, Facts};

/// Enough of a failed answer to tell which parameter a server rejected.
const MAX_ERROR_TEXT: usize = 4096;

/// Clones share their connections, and must stay on one runtime.
#[derive(Clone)]
pub struct Direct(Arc<Proxy>);

/// One POST of JSON. The upstream's key, renames and prices apply as they do to traffic.
pub struct Order<'a> {
    pub upstream: &'a str,
    /// As a client would write it, such as `/v1/chat/completions`.
    pub path: &'a str,
    pub body: Bytes,
    pub source: Source,
    pub run: Option<Text>,
    pub case: Option<Text>,
    /// For the first token, and for each piece after it.
    pub timeout: Duration,
    /// A 400 or 422 may only mean that the server wants another form, so its record reaches no sink.
    pub has_other_forms: bool,
}

pub struct Sent {
    pub record: Record,
    /// The start of an answer that is not 2xx, or the proxy's own error. It can echo a key, so it must not be stored.
    pub error: Option<String>,
}

impl Direct {
    /// Without a running proxy: records go nowhere but to the caller.
    pub fn standalone(config: Config) -> Result<Self, String> {
        let router = Arc::new(Mutex::new(Router::new(&config, rand::random())));
        let metrics = Metrics::new(&config, router.clone());
        let settings = Settings::new(Arc::new(config), Exposure::default())?;
        Ok(Self::within(Arc::new(Shared::new(settings, router, metrics, None))))
    }

    /// The router learns from these requests, and their records reach every sink.
    pub fn within(shared: Arc<Shared>) -> Self {
        Self(Proxy::new(shared))
    }

    pub async fn send(&self, order: Order<'_>) -> Sent {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("firstlight/", env!("CARGO_PKG_VERSION"))));
        let exchange = Exchange::begin(self.0.clone(), &headers);
        let api = if let Endpoint::Inference(api) = Endpoint::of(&Method::POST, order.path) { api } else { Api::Other };
        let facts = Facts::scan(api, order.path, &headers, &order.body, exchange.settings.config.limits.request_body);

        let (copy_to, record) = oneshot::channel();
        {
            let mut ledger = exchange.ledger();
            ledger.describe(&facts);
            (ledger.record.source, ledger.record.run, ledger.record.case) = (order.source, order.run, order.case);
            (ledger.copy_to, ledger.started) = (Some(copy_to), Instant::now());
        }
        let limit = Some(order.timeout);
        let route =
            Route { first_token_timeout: limit, idle_timeout: limit, response_timeout: limit, ..Route::default() };
        let call = Call {
            exchange: &exchange,
            method: Method::POST,
            version: Version::HTTP_11,
            path: order.path,
            query: None,
            headers,
            body: Payload::Whole(order.body),
            timeouts: Timeouts::of(&route, facts.stream),
            facts,
            websocket: false,
        };
        let error = read_answer(&call, order.upstream).await;
        let is_refused = matches!(exchange.ledger().record.status, Some(400 | 422));
        exchange.ledger().is_withheld = order.has_other_forms && is_refused;
        drop(call);
        drop(exchange);
        Sent { record: record.await.unwrap_or_default(), error }
    }
}

async fn read_answer(call: &Call<'_>, upstream: &str) -> Option<String> {
    let mut answer = match dispatch(call, "", Placement::Exactly(upstream)).await {
        Ok(answer) => answer,
        Err(refusal) => {
            call.exchange.ledger().end_untried(Outcome::Rejected);
            return Some(refusal.to_string());
        }
    };
    call.exchange.respond(&mut answer);
    let mut error = (!answer.status().is_success()).then(Vec::new);
    while let Some(Ok(frame)) = answer.body_mut().frame().await {
        if let (Some(error), Some(piece)) = (&mut error, frame.data_ref()) {
            error.extend(piece.iter().take(MAX_ERROR_TEXT - error.len()));
        }
    }
    error.map(|text| String::from_utf8_lossy(&text).into_owned())
}
