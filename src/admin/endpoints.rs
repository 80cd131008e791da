//! What each path of the admin port answers.

use std::convert::identity;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use http::request::Parts;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::Mutex;

use super::access::{self, Exposure};
use super::overview::Overview;
use super::query::Query;
use super::reply::{self, Reply};
use super::source::Source;
use super::view::View;
use super::views::{self, Views};
use super::{State, assets};
use crate::export::Metrics;
use crate::export::Scraper;
use crate::measure::{Record, Text};
use crate::queue::lock;

pub struct Endpoints {
    state: State,
    exposure: Exposure,
    scrapes: Lane<Arc<Metrics>>,
    queries: Lane<Views>,
}

impl Endpoints {
    pub fn new(state: State, exposure: Exposure) -> io::Result<Self> {
        let views = Views::new(Source::start(&state)?);
        Ok(Self { scrapes: Lane::new(state.metrics.clone()), queries: Lane::new(views), state, exposure })
    }

    pub fn header_timeout(&self) -> Duration {
        self.state.config.load().limits.header_timeout
    }

    pub async fn answer(&self, request: &Parts, peer: IpAddr) -> Reply {
        if request.method != Method::GET && request.method != Method::HEAD {
            let message = format!("the admin port only answers GET; model calls go to {}", self.state.base_url);
            return reply::error(StatusCode::METHOD_NOT_ALLOWED, &message);
        }
        match request.uri.path() {
            "/healthz" => reply::text(StatusCode::OK, "ok\n"),
            "/readyz" if self.state.ready.load(Ordering::Relaxed) => reply::text(StatusCode::OK, "ready\n"),
            "/readyz" => reply::text(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
            "/metrics" => {
                let content_type = "text/plain; version=0.0.4; charset=utf-8";
                let scraper = Scraper::of(peer, request);
                self.scrapes
                    .run(request, move |metrics| {
                        reply::content(StatusCode::OK, content_type, metrics.render_for(scraper))
                    })
                    .await
            }
            _ => {
                let token = self.state.config.load().admin_token.clone();
                match access::check(&request.headers, self.exposure, token.as_ref()) {
                    Ok(()) => self.answer_guarded(request).await,
                    Err(denial) => reply::error(denial.status(), &denial.to_string()),
                }
            }
        }
    }

    async fn answer_guarded(&self, request: &Parts) -> Reply {
        match request.uri.path() {
            "/api/routes" => {
                let explanation = lock(&self.state.router).explain(Instant::now());
                reply::json(&explanation)
            }
            "/api/status" => self.status(request).await,
            "/api/overview" => {
                self.query(request, |view, query, complete, now| {
                    reply::json(&Overview::of(view, query.by, complete, now))
                })
                .await
            }
            "/api/requests" => {
                self.query(request, |view, query, complete, now| {
                    reply::json(&Requests { complete, requests: view.requests(query.only_troubled, query.limit, now) })
                })
                .await
            }
            path => assets::find(path).unwrap_or_else(|| {
                let message = format!("no such path on the admin port; model calls go to {}", self.state.base_url);
                reply::error(StatusCode::NOT_FOUND, &message)
            }),
        }
    }

    async fn status(&self, request: &Parts) -> Reply {
        let mut status = Status {
            version: env!("CARGO_PKG_VERSION"),
            base_url: self.state.base_url.clone(),
            simulated: self.state.simulated,
            history: self.state.history_dir.is_some(),
            history_error: None,
            unstored_requests: 0,
            upstreams: self.state.config.load().upstreams.iter().map(|upstream| upstream.name.clone()).collect(),
            last_request: None,
        };
        let job = move |views: &mut Views| {
            // If history cannot be read, the queries say why.
            status.last_request = views.source.last_request().unwrap_or_default();
            (status.history_error, status.unstored_requests) = (views.source.write_failure(), views.source.unstored());
            reply::json(&status)
        };
        self.queries.run(request, job).await
    }

    async fn query(&self, request: &Parts, answer: fn(&View, &Query, bool, Timestamp) -> Reply) -> Reply {
        let query = match Query::parse(request.uri.query().unwrap_or_default()) {
            Ok(query) => query,
            Err(message) => return reply::error(StatusCode::BAD_REQUEST, &message),
        };
        let job = move |views: &mut Views| {
            let now = Timestamp::now();
            match views.refreshed(&query.selection, now) {
                Ok((view, complete)) => answer(view, &query, complete, now),
                Err(error) => reply::error(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()),
            }
        };
        self.queries.run(request, job).await
    }

    pub async fn close_idle_views(&self) {
        loop {
            tokio::time::sleep(views::IDLE).await;
            self.queries.0.lock().await.close_idle();
        }
    }
}

#[derive(Serialize)]
struct Status {
    version: &'static str,
    base_url: String,
    simulated: bool,
    history: bool,
    history_error: Option<String>,
    unstored_requests: u64,
    upstreams: Vec<Text>,
    last_request: Option<Timestamp>,
}

#[derive(Serialize)]
struct Requests<'a> {
    complete: bool,
    requests: Vec<&'a Record>,
}

/// One kind of heavy work, done one job at a time on another thread. Health checks and other lanes never wait for it.
/// The cap on connections bounds its queue, and a client that leaves gives up its place.
struct Lane<T>(Arc<Mutex<T>>);

impl<T: Send + 'static> Lane<T> {
    fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    async fn run(&self, request: &Parts, job: impl FnOnce(&mut T) -> Reply + Send + 'static) -> Reply {
        let mut turn = self.0.clone().lock_owned().await;
        let encode = if reply::accepts_gzip(&request.headers) { reply::gzipped } else { identity };
        let done = tokio::task::spawn_blocking(move || encode(job(&mut turn))).await;
        done.unwrap_or_else(|_| reply::error(StatusCode::INTERNAL_SERVER_ERROR, "the answer failed; see the log"))
    }
}

#[cfg(test)]
mod tests;
