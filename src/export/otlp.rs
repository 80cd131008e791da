//! Records to an OpenTelemetry collector, as OTLP over HTTP, on a thread of its own.

mod proto;
mod sampler;
mod settings;
mod spans;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use prost::Message;
use tokio::runtime::Runtime;

use super::TraceContext;
use crate::config;
use crate::measure::{Record, Source};
use crate::queue::Queue;
use crate::upstream::{Pool, Target};
use sampler::Sampler;
pub use settings::Settings;
use spans::Traced;

const PAUSE: Duration = Duration::from_millis(100);
const TRIES: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_ANSWER: usize = 64 << 10;

/// The side that requests see.
pub struct Tracer {
    pub queue: Arc<Queue<Traced>>,
    sampler: Sampler,
}

pub struct Exporter {
    queue: Arc<Queue<Traced>>,
    settings: Settings,
    target: Target,
    uri: Uri,
    pool: Pool,
    /// The last export failed. Until one succeeds, each has one try and no further warning.
    failing: bool,
}

struct Failure {
    cause: String,
    /// `None` where another try cannot help; otherwise the least that the collector asked us to wait.
    retry_after: Option<Duration>,
}

pub fn new(settings: Settings) -> Result<(Tracer, Exporter), String> {
    let url = &settings.endpoint;
    let mut origin = url.clone().into_parts();
    origin.path_and_query = Some(http::uri::PathAndQuery::from_static("/"));
    let collector = config::Upstream {
        name: "for traces".into(),
        url: Uri::from_parts(origin).map_err(|error| error.to_string())?,
        roots: settings.roots.clone(),
        ..config::Upstream::default()
    };
    let target = Target::new(&collector, settings.timeout)?;
    let uri = target.uri(url.path(), url.query()).map_err(|error| error.to_string())?;
    let queue = Arc::new(Queue::new(settings.queue_size));
    let tracer = Tracer { queue: queue.clone(), sampler: settings.sampler };
    Ok((tracer, Exporter { queue, settings, target, uri, pool: Pool::default(), failing: false }))
}

impl Tracer {
    pub fn submit(&self, record: &Arc<Record>, context: TraceContext) {
        let trace_id = context.parent.as_ref().map_or_else(rand::random, |parent| parent.trace_id);
        if record.source == Source::Traffic && self.sampler.keeps(trace_id, context.parent.as_ref()) {
            self.queue.push(Traced { record: record.clone(), trace_id, parent: context.parent });
        }
    }
}

impl Exporter {
    /// Runs until the queue is closed and empty.
    pub fn run(mut self, runtime: &Runtime) {
        let mut waiting: Vec<Traced> = Vec::new();
        let mut last_export = Instant::now();
        while let Some(more) = self.queue.next_batch(PAUSE.min(self.settings.delay)) {
            waiting.extend(more);
            let spans: usize = waiting.iter().map(Traced::span_count).sum();
            if spans >= self.settings.batch_size || last_export.elapsed() >= self.settings.delay {
                runtime.block_on(self.export(&std::mem::take(&mut waiting)));
                last_export = Instant::now();
            }
        }
        runtime.block_on(self.export(&waiting));
    }

    async fn export(&mut self, mut rest: &[Traced]) {
        while !rest.is_empty() {
            let (batch, later) = rest.split_at(fitting(rest, self.settings.batch_size));
            let result = self.deliver(batch).await;
            let was_failing = std::mem::replace(&mut self.failing, result.is_err());
            let collector = self.settings.endpoint.authority().map_or("", |authority| authority.as_str());
            match result {
                Ok(()) if was_failing => tracing::info!("the collector at {collector} is taking traces again"),
                Ok(()) => {}
                Err((lost, cause)) => {
                    if !was_failing {
                        tracing::warn!(
                            "traces for the collector at {collector} are being dropped and counted: {cause}. \
                             Requests are not affected"
                        );
                    }
                    self.queue.count_dropped(lost as u64);
                }
            }
            rest = later;
        }
    }

    /// The error has the number of requests whose spans were lost, and why.
    async fn deliver(&self, batch: &[Traced]) -> Result<(), (usize, String)> {
        let lost = |cause: String| (batch.len(), cause);
        let request = self.request(batch).map_err(|error| lost(error.to_string()))?;
        let deadline = tokio::time::Instant::now() + self.settings.timeout;
        let mut tries = 0;
        loop {
            let Ok(result) = tokio::time::timeout_at(deadline, self.post(request.clone())).await else {
                return Err(lost(format!(
                    "it did not answer in {}",
                    humantime::format_duration(self.settings.timeout)
                )));
            };
            let failure = match result {
                Ok(refused) if refused.rejected_spans <= 0 => return Ok(()),
                Ok(proto::PartialSuccess { rejected_spans, error_message }) => {
                    let requests = batch.len().min(rejected_spans as usize);
                    return Err((requests, format!("it refused {rejected_spans} spans, saying {error_message:.200}")));
                }
                Err(failure) => failure,
            };
            let backoff = (FIRST_BACKOFF * 2_u32.pow(tries)).mul_f64(rand::random_range(0.5..1.0));
            tries += 1;
            let time_left = deadline.saturating_duration_since(tokio::time::Instant::now());
            match failure.retry_after.map(|asked| asked.max(backoff)) {
                Some(wait) if wait < time_left && tries < TRIES && !self.failing => tokio::time::sleep(wait).await,
                _ => return Err(lost(failure.cause)),
            }
        }
    }

    fn request(&self, batch: &[Traced]) -> io::Result<Request<Bytes>> {
        let mut body = spans::export_request(&self.settings.resource, batch).encode_to_vec();
        let mut headers = self.settings.headers.clone();
        if self.settings.gzip {
            let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packer.write_all(&body)?;
            body = packer.finish()?;
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(concat!("firstlight/", env!("CARGO_PKG_VERSION"))));
        let mut request = Request::new(Bytes::from(body));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (Method::POST, self.uri.clone(), headers);
        Ok(request)
    }

    async fn post(&self, request: Request<Bytes>) -> Result<proto::PartialSuccess, Failure> {
        let sent = self.pool.send(&self.target, request).await;
        let (response, _) =
            sent.map_err(|error| Failure { cause: error.to_string(), retry_after: Some(Duration::ZERO) })?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, LONGEST_ANSWER).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
        if head.status.is_success() {
            return Ok(proto::ExportResponse::decode(body)
                .ok()
                .and_then(|answer| answer.partial_success)
                .unwrap_or_default());
        }
        let advice = match head.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check OTEL_EXPORTER_OTLP_HEADERS",
            StatusCode::NOT_FOUND => "; check the endpoint, whose path usually ends in /v1/traces",
            _ => "",
        };
        let asked = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let transient = matches!(head.status.as_u16(), 429 | 502..=504);
        let retry_after = transient.then(|| Duration::from_secs(asked.unwrap_or(0)));
        Err(Failure { cause: format!("it answered {}{advice}", head.status), retry_after })
    }
}

/// How many of these requests make up one batch. A request's spans stay together.
fn fitting(requests: &[Traced], spans: usize) -> usize {
    let totals = requests.iter().scan(0, |total, traced| {
        *total += traced.span_count();
        Some(*total)
    });
    totals.take_while(|total| *total <= spans).count().max(1)
}

#[cfg(test)]
mod tests;
