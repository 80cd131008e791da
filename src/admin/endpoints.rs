//! What each path of the admin port answers.

use std::convert::identity;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use http::request::Parts;
use http::{Method, StatusCode};
use tokio::sync::Mutex;

use super::State;
use super::access::{self, Exposure};
use super::reply::{self, Reply};
use crate::export::Metrics;
use crate::queue::lock;

pub struct Endpoints {
    state: State,
    exposure: Exposure,
    scrapes: Lane<Arc<Metrics>>,
}

impl Endpoints {
    pub fn new(state: State, exposure: Exposure) -> io::Result<Self> {
        Ok(Self { scrapes: Lane::new(state.metrics.clone()), state, exposure })
    }

    pub fn header_timeout(&self) -> Duration {
        self.state.config.load().limits.header_timeout
    }

    pub async fn answer(&self, request: &Parts) -> Reply {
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
                self.scrapes
                    .run(request, |metrics| reply::content(StatusCode::OK, content_type, metrics.render()))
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
            _ => reply::error(StatusCode::NOT_FOUND, "no such path: try /, /metrics, /healthz, /readyz or /api/routes"),
        }
    }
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
